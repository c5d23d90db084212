// Preloaded into the daemon, it makes any job that multiplies large matrices crash, as a bug would.
#include <stddef.h>

void cblas_dgemm(void);

static int *volatile nowhere = NULL;

void cblas_dgemm(void) {
    *nowhere = 1;
}
