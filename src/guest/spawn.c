#include "miosafs/guest/spawn.h"

#include "miosafs/guest/loop.h"
#include "miosafs/procfs/process.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#define NAME_MAX_BYTES 255

/* In thousandths of the guest's memory, as proc(5) has them. */
#define OOM_SCORE_SPARED (-999)
#define OOM_SCORE_MARGIN 10

static rlim_t usual_descriptors = RLIM_INFINITY;
static int children_oom_score;

static bool adjust_oom_score(int score) {
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    bool is_set = fd >= 0 && dprintf(fd, "%d\n", score) > 0;
    close(fd);
    return is_set;
}

void spawn_raise_limits(void) {
    char score[16];
    procfs_read("/proc", getpid(), "oom_score_adj", score, sizeof score);
    children_oom_score = (int)strtol(score, NULL, 10);
    /* Only a privileged process may lower its score. */
    if (!adjust_oom_score(MIN(OOM_SCORE_SPARED, children_oom_score)))
        children_oom_score += OOM_SCORE_MARGIN;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    usual_descriptors = files.rlim_cur;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

/* The first of `count` strings at `*at`, which it moves past them; NULL if there are too few. */
static const char *take_strings(const char **at, const char *end, uint64_t count) {
    const char *first = *at;
    for (; *at && count > 0; count--) {
        const char *nul = memchr(*at, '\0', (size_t)(end - *at));
        *at = nul ? nul + 1 : NULL;
    }
    return first;
}

bool spawn_parse(const struct wire_frame *frame, struct spawn_request *request) {
    const uint64_t *fields = request->fields = frame->fields;
    const char *at = frame->bytes, *end = at + frame->size;
    request->name = take_strings(&at, end, 1);
    request->directory = take_strings(&at, end, 1);
    request->arguments = take_strings(&at, end, fields[START_ARGUMENTS]);
    request->variables = take_strings(&at, end, fields[START_VARIABLES]);
    request->script = at;
    request->script_size = at ? (size_t)(end - at) : 0;
    return at && fields[START_ARGUMENTS] > 0 && fields[START_KIND] <= KIND_SOCKET &&
           strlen(request->name) <= NAME_MAX_BYTES;
}

/* Undoes what the holder, and the service before it, changed for themselves. */
static void become_ordinary(void) {
    setsid();
    adjust_oom_score(children_oom_score);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void set_variables(const char *at, const char *end) {
    for (; at < end; at += strlen(at) + 1) {
        if (strchr(at, '='))
            putenv((char *)at);
    }
}

static void set_environment(const struct spawn_request *request,
                            const struct spawn_inherited *inherited) {
    const struct variable_list *own = &inherited->environment, *old = &inherited->of_service;
    struct variable_list present = variables_read();
    clearenv();
    set_variables(own->strings, own->strings + own->size);
    for (size_t at = 0; present.strings && at < old->size; at += strlen(old->strings + at) + 1) {
        char *name = memory_copy(old->strings + at, strcspn(old->strings + at, "="));
        unsetenv(name);
        free(name);
    }
    if (present.strings)
        set_variables(present.strings, present.strings + present.size);
    unsetenv("TERM");
    set_variables(request->variables, request->script);
}

static bool enter(const char *directory) {
    return chdir(directory) == 0 || (mkdir(directory, 0777) == 0 && chdir(directory) == 0);
}

/* Returns, with errno, only if it could not get as far as running the program. */
static void run_child(const struct spawn_request *request, const struct spawn_inherited *inherited,
                      const int ends[3], const char *stored) {
    bool is_terminal = request->fields[START_KIND] == KIND_TERMINAL;
    become_ordinary();
    for (int stream = 0; stream < 3; stream++) {
        if (dup2(ends[stream], stream) < 0)
            return;
    }
    if (is_terminal)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    size_t count = (size_t)request->fields[START_ARGUMENTS];
    char **argv = memory_take((count + 2) * sizeof *argv);
    argv[0] = (char *)request->arguments;
    for (size_t i = 1; i < count; i++)
        argv[i] = argv[i - 1] + strlen(argv[i - 1]) + 1;
    bool is_ready = enter(request->directory) || is_terminal;
    if (is_ready && (request->script_size == 0 ||
                     (argv[count] = script_take(stored, request->script, request->script_size)))) {
        set_environment(request, inherited);
        struct rlimit files;
        getrlimit(RLIMIT_NOFILE, &files);
        files.rlim_cur = MIN(files.rlim_cur, usual_descriptors);
        setrlimit(RLIMIT_NOFILE, &files);
        if (request->fields[START_IS_OWN])
            fexecve(inherited->program, argv, environ);
        else
            execvp(argv[0], argv);
        int code = errno;
        dprintf(STDERR_FILENO, "%s: %s\n", argv[0], strerror(code));
        _exit(code == ENOENT ? 127 : 126);
    }
    free(argv);
}

static bool open_terminal(const struct spawn_request *request, int own[3], int ends[3]) {
    struct termios modes;
    struct winsize size = {.ws_row = (unsigned short)request->fields[START_ROWS],
                           .ws_col = (unsigned short)request->fields[START_COLS]};
    if (openpty(&own[1], &ends[0], NULL, NULL, &size) != 0 || tcgetattr(ends[0], &modes) != 0)
        return false;
    fcntl(own[1], F_SETFD, FD_CLOEXEC);
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    modes.c_iflag |= IUTF8;
    tcsetattr(ends[0], TCSANOW, &modes);
    return (own[0] = fcntl(own[1], F_DUPFD_CLOEXEC, 0)) >= 0 &&
           (ends[1] = fcntl(ends[0], F_DUPFD_CLOEXEC, 0)) >= 0 &&
           (ends[2] = fcntl(ends[0], F_DUPFD_CLOEXEC, 0)) >= 0;
}

static bool open_pipes(const struct spawn_request *request, int own[3], int ends[3]) {
    bool has_input = request->fields[START_HAS_INPUT] != 0;
    if (!has_input && (ends[0] = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0)
        return false;
    for (int stream = has_input ? 0 : 1; stream < 3; stream++) {
        int pair[2];
        bool is_for_cues = stream == STDERR_FILENO && request->fields[START_TAKES_CUES];
        if ((is_for_cues ? socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair)
                         : pipe2(pair, O_CLOEXEC)) != 0)
            return false;
        own[stream] = pair[stream == 0];
        ends[stream] = pair[stream != 0];
    }
    return true;
}

static void close_all(const int fds[], size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (fds[i] >= 0)
            close(fds[i]);
    }
}

bool spawn_run(const struct spawn_request *request, const struct spawn_inherited *inherited,
               struct spawned *spawned) {
    bool is_terminal = request->fields[START_KIND] == KIND_TERMINAL;
    int own[3] = {-1, -1, -1}, ends[4] = {-1, -1, -1, -1}, report[2] = {-1, -1};
    bool is_ready = descriptors_are_spare();
    char *stored = is_ready && request->script_size > 0
                       ? script_store(request->script, request->script_size, 0)
                       : NULL;
    is_ready = is_ready && (is_terminal ? open_terminal : open_pipes)(request, own, ends) &&
               pipe2(report, O_CLOEXEC) == 0;
    pid_t pid = is_ready ? fork() : -1;
    if (pid == 0) {
        run_child(request, inherited, ends, stored);
        _exit(write(report[1], &(int){errno}, sizeof(int)) < 0);
    }
    int code = pid < 0 ? errno : 0;
    ends[3] = report[1];
    close_all(ends, 4);
    char *script_path = pid > 0 && stored ? script_path_for(stored, pid) : NULL;
    if (pid > 0 && read(report[0], &code, sizeof code) <= 0)
        code = 0;
    close_all(report, 1);
    if (stored)
        unlink(stored);
    free(stored);
    if (code) {
        close_all(own, 3);
        free(script_path);
        errno = code;
        return false;
    }
    for (int stream = 0; stream < 3; stream++) {
        if (own[stream] >= 0)
            fcntl(own[stream], F_SETFL, O_NONBLOCK);
    }
    *spawned = (struct spawned){pid, own[0], {own[1], own[2]}, script_path};
    return true;
}

int spawn_resolve(const char *host) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        become_ordinary();
        dup2(ends[1], STDOUT_FILENO);
        execlp("getent", "getent", "ahosts", host, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    close_all(&ends[1], 1);
    close_all(&ends[0], pid < 0);
    return pid < 0 ? -1 : ends[0];
}

void spawn_drain(int fd) {
    if (fork() != 0)
        return;
    become_ordinary();
    fcntl(fd, F_SETFL, 0);
    dup2(fd, STDIN_FILENO);
    execlp("cat", "cat", (char *)NULL);
    _exit(EXIT_FAILURE);
}
