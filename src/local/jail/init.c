#include "miosafs/local/jail/init.h"

#include "miosafs/local/jail/layout.h"

#include <errno.h>
#include <glib-unix.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

static void require(bool succeeded, const char *action) {
    if (succeeded)
        return;
    perror(action);
    _exit(1);
}

static void give_up_privilege(void) {
    uid_t user = jail_uid();
    gid_t group = jail_gid();
    if (geteuid() == 0)
        require(setgroups(0, NULL) == 0 && setresgid(group, group, group) == 0 &&
                    setresuid(user, user, user) == 0,
                "cannot become the user nobody");
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    require(syscall(SYS_capset, &self, none) == 0, "cannot drop capabilities");
    /* The guest's processes have the same user, and must not trace init or use its descriptors. */
    require(prctl(PR_SET_DUMPABLE, 0) == 0, "cannot protect init");
    /* Namespaces do not hide the user's keyring. If this fails, so would the guest's use. */
    syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL);
}

/* On its own thread, so that the guest ends with the server whatever init is waiting for. */
static void *end_with_server(void *unused G_GNUC_UNUSED) {
    struct pollfd control = {.fd = INIT_CONTROL_FD};
    TEMP_FAILURE_RETRY(poll(&control, 1, -1));
    _exit(0);
}

static gboolean on_request(int control, GIOCondition condition G_GNUC_UNUSED,
                           void *unused G_GNUC_UNUSED) {
    struct jail_request request;
    int socket = jail_request_receive(control, &request);
    if (socket < 0) {
        /* The server sees the socket close. */
    } else if (request.kind == JAIL_READ) {
        init_read_file(&request, socket);
    } else if (request.kind == JAIL_WRITE) {
        init_write_file(&request, socket);
    } else if (request.kind == JAIL_EXEC || request.kind == JAIL_TERMINAL) {
        init_start_process(&request, socket);
    } else {
        (request.kind == JAIL_FREEZE ? init_freeze : init_thaw)();
        report_send(socket, REPORT_OF(0));
        close(socket);
    }
    jail_request_clear(&request);
    return G_SOURCE_CONTINUE;
}

static gboolean on_child_signal(int signals, GIOCondition condition G_GNUC_UNUSED,
                                void *unused G_GNUC_UNUSED) {
    struct signalfd_siginfo signal;
    if (read(signals, &signal, sizeof signal) > 0)
        init_reap_processes();
    return G_SOURCE_CONTINUE;
}

void init_run(void) {
    /* Anywhere else, freezing "every other process" would hit the user's own. */
    errno = EPERM;
    require(getpid() == 1, "miosafs-local: " INIT_ARGUMENT " is only for use inside a sandbox");
    close(INIT_PROGRAM_FD);
    prctl(PR_SET_NAME, "init");
    give_up_privilege();

    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_SETMASK, &child_signal, NULL);
    int signals = signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK);
    require(signals >= 0, "cannot watch processes");

    g_thread_unref(g_thread_new("lifetime", end_with_server, NULL));
    g_unix_fd_add(signals, G_IO_IN, on_child_signal, NULL);
    g_unix_fd_add(INIT_CONTROL_FD, G_IO_IN, on_request, NULL);
    require(report_send(INIT_CONTROL_FD, REPORT_OF(0)), "cannot reach the server");
    for (;;)
        g_main_context_iteration(NULL, TRUE);
}
