// From the library's errors to messages and exit codes, and transfers to and from files.
#include "clients/cli/daemon.h"

#include "clients/cli/terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const daemon_collections[] = {"jobs", "datasets", "markets", "learners", NULL};

static _Noreturn void die_of_error(const Call *call) {
    const FlyballError *error = flyball_error(call->client);
    progress_clear();
    if (error->failure == FLYBALL_LOCAL)
        die(EXIT_FILE, "%s", error->detail);
    if (error->failure == FLYBALL_UNREACHABLE)
        die(EXIT_UNREACHABLE, "%s. Start flyballd, or say where it is with FLYBALL_URL%s.",
            error->detail, strstr(error->detail, "certificate") ? " and --cacert" : "");
    if (call->json)
        print_json_text(flyball_reply_text(call->client));
    die(error->http_status == 404 ? EXIT_NOT_FOUND : EXIT_REFUSED, "%s%s (%s%s%s)", error->detail,
        error->http_status == 401 ? " This command sends $FLYBALL_TOKEN." : "", error->code,
        *error->job ? ", " : "", error->job);
}

json_t *daemon_checked(const Call *call, json_t *reply) {
    if (!reply)
        die_of_error(call);
    progress_clear();
    return held_json(reply);
}

json_t *daemon_call(const Call *call, const char *method, const char *path, const json_t *body) {
    return daemon_checked(call, flyball_call(call->client, method, path, body));
}

const char *daemon_reply_text(const Call *call) {
    return text_of("%s", flyball_reply_text(call->client));
}

const char *daemon_locate(const Call *call, const char *id, json_t **resource) {
    // Ids are opaque, so every collection may be asked; but the first letter is a good guess.
    size_t count = sizeof daemon_collections / sizeof *daemon_collections - 1, first = 0;
    while (first < count && *daemon_collections[first] != *id)
        first++;
    for (size_t i = 0; i < count && *id; i++) {
        const char *path = PATH("/v1/{}/{}", daemon_collections[(first + i) % count], id);
        *resource = held_json(flyball_call(call->client, "GET", path, NULL));
        const FlyballError *error = flyball_error(call->client);
        if (*resource)
            return path;
        if (error->failure != FLYBALL_REFUSED || error->http_status != 404)
            die_of_error(call);
    }
    die(EXIT_NOT_FOUND, "nothing has the id \"%s\"; see flyball list", id);
}

json_t *daemon_upload(const Call *call, const char *file, const char *name) {
    bool is_input = strcmp(file, "-") == 0;
    FILE *in = is_input ? stdin : fopen(file, "rb");
    if (!in)
        die(EXIT_FILE, "cannot read %s: %s", file, strerror(errno));
    if (!name && !is_input)
        name = plain(basename(file));
    json_t *dataset = flyball_upload(call->client, in, name);
    if (!is_input)
        fclose(in);
    return daemon_checked(call, dataset);
}

static void download_to_terminal(const Call *call, const char *path) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    bool arrived = out && flyball_download(call->client, path, out);
    if (!out || fclose(out) != 0)
        die(EXIT_FILE, "the reply is too large to show; name a file with -o");
    held(text);
    if (!arrived)
        die_of_error(call);
    progress_clear();
    print_plain_lines(text, size);
}

static char *unfinished_file;

static void remove_unfinished_file(void) {
    if (unfinished_file)
        unlink(unfinished_file);
}

static void stop_download(int number) {
    remove_unfinished_file();
    _exit(128 + number);
}

// Beside `target`, with the permissions that it has or would get.
static FILE *open_unfinished_file(const char *target, const struct stat *existing,
                                  bool is_private) {
    char *name = text_of("%s.XXXXXX", target);
    int descriptor = mkstemp(name);
    if (descriptor < 0)
        return NULL;
    unfinished_file = name;
    atexit(remove_unfinished_file);
    signal(SIGINT, stop_download);
    signal(SIGTERM, stop_download);
    mode_t mask = umask(0);
    umask(mask);
    if (!is_private)
        fchmod(descriptor, existing ? existing->st_mode & 0777 : 0666 & ~mask);
    return fdopen(descriptor, "wb");
}

static void download_to_file(const Call *call, const char *path, const char *file,
                             bool is_private) {
    struct stat existing;
    bool exists = stat(file, &existing) == 0, is_device = exists && !S_ISREG(existing.st_mode);
    char *target = realpath(file, NULL); // through a link, not over it
    target = target ? held(target) : text_of("%s", file);
    FILE *out = is_device ? fopen(file, "wb")
                          : open_unfinished_file(target, exists ? &existing : NULL, is_private);
    if (!out)
        die(EXIT_FILE, "cannot write %s: %s", file, strerror(errno));
    if (!flyball_download(call->client, path, out))
        die_of_error(call);
    if (fflush(out) != 0 || (is_private && !is_device && fsync(fileno(out)) != 0) ||
        fclose(out) != 0 || (!is_device && rename(unfinished_file, target) != 0))
        die(EXIT_FILE, "cannot write %s: %s", file, strerror(errno));
    unfinished_file = NULL;
}

void daemon_download(const Call *call, const char *path, const char *file, bool is_private) {
    if (file && strcmp(file, "-") != 0)
        download_to_file(call, path, file, is_private);
    else if (isatty(STDOUT_FILENO))
        download_to_terminal(call, path);
    else if (!flyball_download(call->client, path, stdout))
        die_of_error(call);
    progress_clear();
}
