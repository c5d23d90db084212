// Escaping, and the progress bar.
#include "clients/cli/terminal.h"

#include "clients/cli/program.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

enum { BAR_WIDTH = 30, EXIT_INTERRUPTED = 128 + SIGINT };
static const double redraw_seconds = 0.1;

static bool is_control(wchar_t c) {
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

// The daemon's text is UTF-8, whatever the user's locale; `main` sets LC_CTYPE to match.
static void write_escaped(FILE *out, const char *text, size_t size, const char *allowed) {
    for (const char *end = text + size; text < end; text += size) {
        wchar_t c = (unsigned char)*text;
        size = c < 0x80 ? 1 : mbrtowc(&c, text, (size_t)(end - text), &(mbstate_t){0});
        if (size > 4) {
            fputs("\ufffd", out);
            size = 1;
        } else if (is_control(c) && !(*text && strchr(allowed, *text))) {
            fprintf(out, "\\u%04x", (unsigned)c);
        } else {
            fwrite(text, 1, size, out);
        }
    }
}

const char *plain(const char *text) {
    char *escaped = NULL;
    size_t size;
    FILE *out = open_memstream(&escaped, &size);
    if (out) {
        write_escaped(out, text, strlen(text), "");
        fclose(out);
    }
    return held(escaped);
}

int plain_width(const char *text) {
    int width = 0;
    wchar_t c;
    size_t size;
    for (; (size = mbrtowc(&c, text, strlen(text), &(mbstate_t){0})) >= 1 && size <= 4;
         text += size)
        width += wcwidth(c) < 0 ? 1 : wcwidth(c);
    return width;
}

void print_plain_lines(const char *text, size_t size) {
    write_escaped(stdout, text, size, "\t\n");
}

void print_json_text(const char *text) {
    size_t size = strlen(text);
    if (isatty(STDOUT_FILENO))
        print_plain_lines(text, size);
    else
        fputs(text, stdout);
    if (size && text[size - 1] != '\n')
        putchar('\n');
}

static bool bar_is_shown;
static double bar_drawn_at;
static char farewell[256];

static void leave_job_running(int signal) {
    (void)signal;
    (void)!write(STDERR_FILENO, farewell, strlen(farewell));
    _exit(EXIT_INTERRUPTED);
}

void progress_show(void *unused, const char *job, double fraction) {
    (void)unused;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
    if (bar_drawn_at == 0)
        bar_drawn_at = now; // a quick transfer shows no bar
    if (!job && now - bar_drawn_at < redraw_seconds)
        return;
    bar_drawn_at = now;
    job = job ? plain(job) : NULL;
    if (job && !bar_is_shown) {
        snprintf(farewell, sizeof farewell,
                 "\nThe job goes on. See: flyball wait %.40s, or flyball cancel %.40s\n", job, job);
        signal(SIGINT, leave_job_running);
    }
    bar_is_shown = true;
    fraction = fmin(fmax(fraction, 0), 1);
    char bar[BAR_WIDTH + 1] = {0};
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < (int)(fraction * BAR_WIDTH) ? '#' : '.';
    fprintf(stderr, "\r[%s] %3.0f%% %s\033[K", bar, floor(100 * fraction), job ? job : "");
}

void progress_clear(void) {
    if (bar_is_shown) {
        fputs("\r\033[K", stderr);
        signal(SIGINT, SIG_DFL);
    }
    bar_is_shown = false;
    bar_drawn_at = 0;
}
