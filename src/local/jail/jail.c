#include "miosafs/local/jail/jail.h"

#include "miosafs/local/jail/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct jail {
    GPid bubblewrap;
    int control;
};

/* Out of reach of the user's terminal and of its signals. */
static void leave_session(void *unused G_GNUC_UNUSED) {
    setsid();
}

/* Init is run through a descriptor: it needs no path, and an upgrade cannot change it under us. */
static bool spawn_bubblewrap(char **words, int control, int log, GPid *pid,
                             struct local_error *error) {
    int sources[] = {control, open("/proc/self/exe", O_PATH | O_CLOEXEC)};
    const int targets[] = {INIT_CONTROL_FD, INIT_PROGRAM_FD};
    if (sources[1] < 0)
        return refuse_errno(error, errno, "cannot open /proc/self/exe");
    const char *no_variables[] = {NULL};
    g_autoptr(GError) cause = NULL;
    bool spawned = g_spawn_async_with_pipes_and_fds(
        "/", (const char *const *)words, no_variables,
        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, leave_session,
        NULL, -1, -1, log, sources, targets, G_N_ELEMENTS(targets), pid, NULL, NULL, NULL, &cause);
    close(sources[1]);
    return spawned || refuse(error, 502, "SANDBOX_BOOT_FAILED", "%s", cause->message);
}

static bool await_init(int control, int log, struct local_error *error) {
    struct jail_report ready;
    if (report_receive(control, &ready))
        return true;
    char words[200] = "";
    if (pread(log, words, sizeof words - 1, 0) <= 0)
        g_strlcpy(words, "no answer from inside", sizeof words);
    return refuse(error, 502, "SANDBOX_BOOT_FAILED", "bubblewrap cannot make a sandbox (%s)",
                  g_strstrip(words));
}

struct jail *jail_start(const struct jail_layout *layout, struct local_error *error) {
    g_auto(GStrv) words = jail_prepare(layout, error);
    if (!words)
        return NULL;
    int ends[2];
    int log = memfd_create("bubblewrap", MFD_CLOEXEC);
    if (log < 0 || !message_socket_pair(ends)) {
        refuse_errno(error, errno, "cannot start the sandbox");
        fd_clear(&log);
        return NULL;
    }
    struct jail *jail = g_new0(struct jail, 1);
    jail->control = ends[0];
    bool spawned = spawn_bubblewrap(words, ends[1], log, &jail->bubblewrap, error);
    close(ends[1]);
    if (!spawned || !await_init(jail->control, log, error)) {
        if (spawned)
            kill(jail->bubblewrap, SIGKILL);
        g_clear_pointer(&jail, jail_stop);
    }
    close(log);
    return jail;
}

/* Closing would not do: a child that another thread has just forked holds a copy. */
void jail_end(const struct jail *jail) {
    shutdown(jail->control, SHUT_RDWR);
}

void jail_stop(struct jail *jail) {
    if (!jail)
        return;
    jail_end(jail);
    close(jail->control);
    if (jail->bubblewrap)
        TEMP_FAILURE_RETRY(waitpid(jail->bubblewrap, NULL, 0));
    g_free(jail);
}

bool jail_is_alive(const struct jail *jail) {
    struct pollfd control = {.fd = jail->control};
    return poll(&control, 1, 0) <= 0;
}

/* 0 if it has none, and -1 if the kernel does not tell. */
static long first_child(long pid) {
    g_autofree char *path = g_strdup_printf("/proc/%ld/task/%ld/children", pid, pid);
    g_autofree char *children = NULL;
    return g_file_get_contents(path, &children, NULL, NULL) ? strtol(children, NULL, 10) : -1;
}

bool jail_is_empty(const struct jail *jail) {
    long init = first_child(jail->bubblewrap);
    return init > 0 && first_child(init) == 0;
}

char *jail_proc_path(const struct jail *jail) {
    long init = first_child(jail->bubblewrap);
    return init > 0 ? g_strdup_printf("/proc/%ld/root/proc", init) : NULL;
}

bool jail_refuse_path(struct local_error *error, int code, const char *path) {
    const char *cause = g_strerror(code);
    switch (code) {
    case ENOENT:
        return refuse(error, 404, "FILE_NOT_FOUND", "%s: %s", cause, path);
    case EACCES:
    case EPERM:
    case EROFS:
    case EISDIR:
    case ENOTDIR:
    case ELOOP:
    case ENXIO:
    case ENAMETOOLONG:
        return refuse(error, 400, "INVALID_PATH", "%s: %s", cause, path);
    default:
        return refuse(error, 500, "INTERNAL_ERROR", "%s: %s", cause, path);
    }
}

static bool refuse_request(struct local_error *error, int code,
                           const struct jail_request *request) {
    if (request->arguments && (code == ENOEXEC || code == E2BIG))
        return refuse(error, 422, "VALIDATION_ERROR", "cannot run %s: %s", request->arguments[0],
                      code == E2BIG ? g_strerror(code) : "no such program in the sandbox");
    if (code == EAGAIN)
        return refuse(error, 429, "SANDBOX_LIMIT_REACHED",
                      "the sandbox has run out of processes, terminals or descriptors");
    return jail_refuse_path(error, code, request->path);
}

bool jail_submit(struct jail *jail, const struct jail_request *request,
                 struct jail_operation *operation, struct local_error *error) {
    struct jail_request whole = *request;
    g_auto(GStrv) environment =
        jail_environment(request->environment, request->kind == JAIL_TERMINAL);
    whole.environment = environment;
    int socket = jail_request_send(jail->control, &whole);
    if (socket < 0)
        return refuse_errno(error, errno, "cannot reach the sandbox");
    struct jail_report report;
    bool answered = report_receive(socket, &report);
    *operation = (struct jail_operation){socket, {report.fds[0], report.fds[1]}};
    if (answered && !report.error)
        return true;
    jail_finish(operation);
    if (answered)
        return refuse_request(error, report.error, request);
    return refuse(error, 502, "AGENT_UNAVAILABLE", "the sandbox does not answer");
}

static bool await_copy(struct jail_output *output, struct local_error *error) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) complaint = g_string_new(NULL);
    enum jail_output_event event;
    while ((event = output_next(output, text)) < OUTPUT_EXITED)
        if (event == OUTPUT_STDERR && complaint->len < sizeof error->message)
            g_string_append(complaint, text->str);
    return (event == OUTPUT_EXITED && output->exit_code == 0) ||
           refuse(error, 422, "FORK_FAILED", "cannot copy the files: %s",
                  g_strchomp(complaint->str));
}

bool jail_copy_files(const char *origin, const char *directory, struct local_error *error) {
    struct jail *jail = jail_start(&(struct jail_layout){directory, "copy", origin}, error);
    if (!jail)
        return false;
    struct jail_request request = {.kind = JAIL_EXEC, .path = g_strdup("/")};
    jail_request_run_script(&request, JAIL_COPY_SCRIPT);
    struct jail_output output = {.client = -1};
    bool copied = jail_submit(jail, &request, &output.operation, error);
    if (copied) {
        copied = await_copy(&output, error);
        jail_finish(&output.operation);
    }
    jail_request_clear(&request);
    jail_stop(jail);
    return copied;
}
