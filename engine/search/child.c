// Starts simulator processes and exchanges bytes with them.
#include "engine/search/child.h"

#include "engine/search/physics.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 100 };

static char *find_program(Context *cx) {
    char *folder = NEW_ARRAY(cx, char, PATH_MAX);
    char *slash =
        readlink("/proc/self/exe", folder, PATH_MAX - 1) > 0 ? strrchr(folder, '/') : NULL;
    const char *places[] = {"", "/../libexec/flyball"};
    for (size_t i = 0; slash && i < COUNT_OF(places); i++) {
        char *path =
            arena_printf(cx, "%.*s%s/flyball-mujoco", (int)(slash - folder), folder, places[i]);
        if (access(path, X_OK) == 0)
            return path;
    }
    fail(cx, ERROR_SIMULATOR,
         "MuJoCo tasks need flyball-mujoco, installed beside flyballd or in ../libexec/flyball");
}

// The child inherits no variable and no descriptor but standard error. It blocks the signals that
// stop a whole process group, so that its job is interrupted by the daemon and does not fail.
static int spawn(char *program, int socket, pid_t *pid) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGPROF);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    bool arranged = posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO) == 0 &&
                    posix_spawn_file_actions_adddup2(&files, socket, STDOUT_FILENO) == 0 &&
                    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1) == 0;
    char *arguments[] = {program, NULL}, *variables[] = {NULL};
    int error =
        arranged ? posix_spawn(pid, program, &files, &attributes, arguments, variables) : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

void child_start(Context *cx, Child *child) {
    char *program = find_program(cx);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        fail(cx, ERROR_SIMULATOR, "cannot connect to a simulator: %s", strerror(errno));
    pid_t pid = 0;
    int error = spawn(program, ends[1], &pid);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        fail(cx, ERROR_SIMULATOR, "cannot start flyball-mujoco: %s", strerror(error));
    }
    *child = (Child){pid, ends[0]};
}

// Returns the wait status.
static int reap(Child *child) {
    int status = 0;
    kill(child->pid, SIGKILL);
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(child->socket);
    child->pid = 0;
    return status;
}

void child_stop(Child *child) {
    if (child->pid)
        reap(child);
}

static _Noreturn void fail_dead(Context *cx, Child *child) {
    int status = reap(child);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF)
        fail(cx, ERROR_SIMULATOR, "MuJoCo took over %d seconds to load the model; simplify it",
             PHYSICS_LOAD_SECONDS);
    fail(cx, ERROR_SIMULATOR,
         "the simulator ended (%s %d): MuJoCo cannot run this model, or not within %d MB",
         WIFSIGNALED(status) ? "signal" : "status",
         WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), PHYSICS_MEMORY_MB);
}

// Takes what send or recv returned, and gives the bytes moved: none if it had to wait for `event`.
static size_t moved(Context *cx, Child *child, ssize_t result, short event) {
    if (result > 0)
        return (size_t)result;
    if (result == 0 || (errno != EAGAIN && errno != EINTR))
        fail_dead(cx, child);
    poll(&(struct pollfd){child->socket, event}, 1, POLL_MILLISECONDS);
    context_poll(cx);
    return 0;
}

void child_send(Context *cx, Child *child, const Bytes *pieces, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    // In one piece, the message wakes the child once.
    ArenaMark mark = arena_mark(cx);
    char *message = arena_reserve(cx, size, 1), *end = message;
    for (size_t i = 0; i < count; i++)
        if (pieces[i].size)
            end = mempcpy(end, pieces[i].data, pieces[i].size);
    for (size_t done = 0; done < size;) {
        ssize_t sent =
            send(child->socket, message + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        done += moved(cx, child, sent, POLLOUT);
    }
    arena_release(cx, mark);
}

void child_receive(Context *cx, Child *child, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t received = recv(child->socket, (char *)data + done, size - done, MSG_DONTWAIT);
        done += moved(cx, child, received, POLLIN);
    }
}
