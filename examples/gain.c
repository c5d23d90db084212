// The C library in a page: the LQR gain of a cart, from the daemon at $FLYBALL_URL.
//
//     cc gain.c $(pkg-config --cflags --libs flyball)
#include <flyball.h>

int main(void) {
    const double A[] = {1, 0.1, 0, 1}, B[] = {0.005, 0.1};
    double K[2];

    Flyball *client = flyball_new(NULL);
    if (!client)
        return 1;
    json_t *request =
        json_pack("{s:s, s:{s:o, s:o, s:i, s:i}}", "type", "riccati", "params", "A",
                  flyball_matrix(2, 2, A), "B", flyball_matrix(2, 1, B), "Q", 1, "R", 1);
    json_t *reply = flyball_run(client, request);
    bool solved =
        flyball_read_matrix(json_object_get(json_object_get(reply, "result"), "K"), 1, 2, K);
    if (solved)
        printf("force = -%g position - %g speed\n", K[0], K[1]);
    else
        fprintf(stderr, "%s\n", flyball_error(client)->detail);

    json_decref(reply);
    json_decref(request);
    flyball_free(client);
    return !solved;
}
