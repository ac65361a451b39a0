#include "miosafs/local/jail/init.h"
#include "miosafs/local/limits.h"

#include <errno.h>
#include <glib-unix.h>
#include <pty.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <termios.h>

#define HANGUP_GRACE_MS 3000

/* Freed once it has ended and the server has closed its socket. */
struct jail_process {
    GPid pid; /* leads its own session; 0 once it has ended */
    int socket;
    bool has_terminal;
    int outputs[REPORT_FDS]; /* kept open, so that no writer meets SIGPIPE when the server leaves */
    guint kill_timer;
    bool timed_out;
};

static GHashTable *running; /* by pid */

static void free_if_over(struct jail_process *process) {
    if (process->pid == 0 && process->socket < 0)
        g_free(process);
}

static gboolean on_time_up(void *context) {
    struct jail_process *process = context;
    process->kill_timer = 0;
    process->timed_out = true;
    kill(-process->pid, SIGKILL);
    return G_SOURCE_REMOVE;
}

static gboolean discard_output(int fd, GIOCondition condition G_GNUC_UNUSED,
                               void *unused G_GNUC_UNUSED) {
    static char bytes[64 * 1024];
    if (read(fd, bytes, sizeof bytes) != 0)
        return G_SOURCE_CONTINUE;
    close(fd);
    return G_SOURCE_REMOVE;
}

static gboolean on_given_up(int socket G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                            void *context) {
    struct jail_process *process = context;
    fd_clear(&process->socket);
    if (!process->has_terminal)
        for (size_t i = 0; i < REPORT_FDS; i++)
            g_unix_fd_add(process->outputs[i], G_IO_IN | G_IO_HUP, discard_output, NULL);
    else if (process->pid && !process->kill_timer)
        process->kill_timer = g_timeout_add(HANGUP_GRACE_MS, on_time_up, process);
    free_if_over(process);
    return G_SOURCE_REMOVE;
}

void init_reap_processes(void) {
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        struct jail_process *process = running ? g_hash_table_lookup(running, &pid) : NULL;
        if (!process)
            continue;
        g_hash_table_remove(running, &pid);
        process->pid = 0;
        if (process->kill_timer)
            g_source_remove(process->kill_timer);
        struct jail_report end = REPORT_OF(0);
        if (WIFEXITED(status))
            end.exit_code = WEXITSTATUS(status);
        else
            end.exit_code = process->timed_out ? EXIT_TIMED_OUT : 128 + WTERMSIG(status);
        if (process->socket >= 0)
            report_send(process->socket, end);
        free_if_over(process);
    }
}

/* Runs between fork and exec: undoes what the server and init changed for themselves. */
static void prepare_child(void *context) {
    const struct jail_request *request = context;
    setsid();
    if (request->kind == JAIL_TERMINAL)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MIN(files.rlim_cur, FD_SETSIZE);
    setrlimit(RLIMIT_NOFILE, &files);
}

static int errno_of_spawn(const GError *error) {
    switch (error->code) {
    case G_SPAWN_ERROR_CHDIR:
        return ENOTDIR;
    case G_SPAWN_ERROR_TOO_BIG:
        return E2BIG;
    case G_SPAWN_ERROR_NOENT:
    case G_SPAWN_ERROR_NOTDIR:
    case G_SPAWN_ERROR_ACCES:
    case G_SPAWN_ERROR_NOEXEC:
        return ENOEXEC;
    default:
        return EAGAIN;
    }
}

static bool open_terminal(const struct jail_request *request, int *master, int *slave) {
    struct termios modes;
    if (openpty(master, slave, NULL, NULL, &request->size) != 0 || tcgetattr(*slave, &modes) != 0)
        return false;
    modes.c_iflag |= IUTF8;
    return tcsetattr(*slave, TCSANOW, &modes) == 0;
}

/* Returns an errno, or 0 with the descriptors for the server in `fds`. */
static int spawn(const struct jail_request *request, GPid *pid, int fds[REPORT_FDS]) {
    bool piped = request->kind == JAIL_EXEC;
    int slave = -1;
    g_autoptr(GError) error = NULL;
    int code = 0;
    if (g_hash_table_size(running) >= MAX_PROCESSES_PER_JAIL)
        code = EAGAIN;
    else if (!piped && !open_terminal(request, &fds[0], &slave))
        code = errno == ENOSPC ? EAGAIN : errno;
    else if (!g_spawn_async_with_pipes_and_fds(
                 request->path, (const char *const *)request->arguments,
                 (const char *const *)request->environment,
                 G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH_FROM_ENVP, prepare_child,
                 (void *)request, slave, slave, slave, NULL, NULL, 0, pid, NULL,
                 piped ? &fds[0] : NULL, piped ? &fds[1] : NULL, &error))
        code = errno_of_spawn(error);
    fd_clear(&slave);
    for (size_t i = 0; i < REPORT_FDS; i++)
        if (fds[i] >= 0)
            g_unix_set_fd_nonblocking(fds[i], TRUE, NULL);
    return code;
}

void init_start_process(const struct jail_request *request, int socket) {
    if (!running)
        running = g_hash_table_new(g_int_hash, g_int_equal);
    GPid pid = 0;
    struct jail_report start = REPORT_OF(0);
    start.error = spawn(request, &pid, start.fds);
    if (start.error)
        report_close_fds(&start);
    report_send(socket, start);
    if (start.error) {
        close(socket);
        return;
    }
    /* Only the server holds the master, so that its closing hangs the terminal up. */
    bool has_terminal = request->kind == JAIL_TERMINAL;
    if (has_terminal)
        report_close_fds(&start);

    struct jail_process *process = g_new(struct jail_process, 1);
    *process = (struct jail_process){.pid = pid,
                                     .socket = socket,
                                     .has_terminal = has_terminal,
                                     .outputs = {start.fds[0], start.fds[1]}};
    g_hash_table_insert(running, &process->pid, process);
    if (request->timeout_seconds)
        process->kill_timer = g_timeout_add(request->timeout_seconds * 1000, on_time_up, process);
    g_unix_fd_add(socket, G_IO_IN | G_IO_HUP, on_given_up, process);
}
