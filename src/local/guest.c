#include "miosafs/local/guest.h"

#include "miosafs/local/init.h"
#include "miosafs/local/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct guest {
    GPid bubblewrap;
    int control;
};

/* Out of reach of the user's terminal and of its signals. */
static void leave_session(void *unused G_GNUC_UNUSED) {
    setsid();
}

/* Init is run through a descriptor: it needs no path, and an upgrade cannot change it under us. */
static bool spawn_bubblewrap(char **words, int control, int log, GPid *pid,
                             struct refusal *refusal) {
    int sources[] = {control, open("/proc/self/exe", O_PATH | O_CLOEXEC)};
    const int targets[] = {INIT_CONTROL_FD, INIT_PROGRAM_FD};
    if (sources[1] < 0)
        return refuse_errno(refusal, errno, "cannot open /proc/self/exe");
    const char *no_variables[] = {NULL};
    g_autoptr(GError) error = NULL;
    bool spawned = g_spawn_async_with_pipes_and_fds(
        "/", (const char *const *)words, no_variables,
        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, leave_session,
        NULL, -1, -1, log, sources, targets, G_N_ELEMENTS(targets), pid, NULL, NULL, NULL, &error);
    close(sources[1]);
    return spawned || refuse(refusal, 502, "SANDBOX_BOOT_FAILED", "%s", error->message);
}

static bool await_init(int control, int log, struct refusal *refusal) {
    struct report ready;
    if (report_receive(control, &ready))
        return true;
    char words[200] = "";
    if (pread(log, words, sizeof words - 1, 0) <= 0)
        g_strlcpy(words, "no answer from inside", sizeof words);
    return refuse(refusal, 502, "SANDBOX_BOOT_FAILED", "bubblewrap cannot make a sandbox (%s)",
                  g_strstrip(words));
}

struct guest *guest_start(const struct jail *jail, struct refusal *refusal) {
    g_auto(GStrv) words = jail_prepare(jail, refusal);
    if (!words)
        return NULL;
    int ends[2];
    int log = memfd_create("bubblewrap", MFD_CLOEXEC);
    if (log < 0 || !message_socket_pair(ends)) {
        refuse_errno(refusal, errno, "cannot start the sandbox");
        fd_clear(&log);
        return NULL;
    }
    struct guest *guest = g_new0(struct guest, 1);
    guest->control = ends[0];
    bool spawned = spawn_bubblewrap(words, ends[1], log, &guest->bubblewrap, refusal);
    close(ends[1]);
    if (!spawned || !await_init(guest->control, log, refusal)) {
        if (spawned)
            kill(guest->bubblewrap, SIGKILL);
        g_clear_pointer(&guest, guest_stop);
    }
    close(log);
    return guest;
}

void guest_stop(struct guest *guest) {
    if (!guest)
        return;
    /* Not only closed: a child that another thread has just forked holds a copy. */
    shutdown(guest->control, SHUT_RDWR);
    close(guest->control);
    if (guest->bubblewrap)
        TEMP_FAILURE_RETRY(waitpid(guest->bubblewrap, NULL, 0));
    g_free(guest);
}

bool guest_is_alive(const struct guest *guest) {
    struct pollfd control = {.fd = guest->control};
    return poll(&control, 1, 0) <= 0;
}

bool guest_refuse_path(struct refusal *refusal, int code, const char *path) {
    const char *cause = g_strerror(code);
    switch (code) {
    case ENOENT:
        return refuse(refusal, 404, "FILE_NOT_FOUND", "%s: %s", cause, path);
    case EACCES:
    case EPERM:
    case EROFS:
    case EISDIR:
    case ENOTDIR:
    case ELOOP:
    case ENXIO:
    case ENAMETOOLONG:
        return refuse(refusal, 400, "INVALID_PATH", "%s: %s", cause, path);
    default:
        return refuse(refusal, 500, "INTERNAL_ERROR", "%s: %s", cause, path);
    }
}

static bool refuse_order(struct refusal *refusal, int code, const struct order *order) {
    if (order->arguments && (code == ENOEXEC || code == E2BIG))
        return refuse(refusal, 422, "VALIDATION_ERROR", "cannot run %s: %s", order->arguments[0],
                      code == E2BIG ? g_strerror(code) : "no such program in the sandbox");
    if (code == EAGAIN)
        return refuse(refusal, 429, "SANDBOX_LIMIT_REACHED",
                      "the sandbox has run out of processes, terminals or descriptors");
    return guest_refuse_path(refusal, code, order->path);
}

bool guest_order(struct guest *guest, const struct order *order, struct job *job,
                 struct refusal *refusal) {
    struct order whole = *order;
    g_auto(GStrv) environment = jail_environment(order->environment, order->kind == ORDER_TERMINAL);
    whole.environment = environment;
    int channel = order_send(guest->control, &whole);
    if (channel < 0)
        return refuse_errno(refusal, errno, "cannot reach the sandbox");
    struct report report;
    bool answered = report_receive(channel, &report);
    *job = (struct job){channel, {report.fds[0], report.fds[1]}};
    if (answered && !report.error)
        return true;
    job_finish(job);
    if (answered)
        return refuse_order(refusal, report.error, order);
    return refuse(refusal, 502, "AGENT_UNAVAILABLE", "the sandbox does not answer");
}

void job_finish(struct job *job) {
    for (size_t i = 0; i < REPORT_FDS; i++)
        fd_clear(&job->fds[i]);
    fd_clear(&job->channel);
}

static bool await_copy(struct output *output, struct refusal *refusal) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) complaint = g_string_new(NULL);
    enum output_event event;
    while ((event = output_next(output, text)) < OUTPUT_EXITED)
        if (event == OUTPUT_STDERR && complaint->len < sizeof refusal->message)
            g_string_append(complaint, text->str);
    return (event == OUTPUT_EXITED && output->exit_code == 0) ||
           refuse(refusal, 422, "FORK_FAILED", "cannot copy the files: %s",
                  g_strchomp(complaint->str));
}

bool guest_copy_files(const char *origin, const char *directory, struct refusal *refusal) {
    struct guest *guest = guest_start(&(struct jail){directory, "copy", origin}, refusal);
    if (!guest)
        return false;
    struct order order = {.kind = ORDER_EXEC, .path = g_strdup("/")};
    order_run_script(&order, JAIL_COPY_SCRIPT);
    struct output output = {.client = -1};
    bool copied = guest_order(guest, &order, &output.job, refusal);
    if (copied) {
        copied = await_copy(&output, refusal);
        job_finish(&output.job);
    }
    order_clear(&order);
    guest_stop(guest);
    return copied;
}
