/* A connection that the client wants the guest to make. Its child has a file in tcp/ open. */
#include "miosafs/cli/common/log.h"
#include "proxy.h"

#include <errno.h>
#include <unistd.h>

static char *file_for(const char *host, int port) {
    static const char *const loopback[] = {"localhost", "127.0.0.1", "::1", NULL};
    if (g_strv_contains(loopback, host))
        return g_strdup_printf("tcp/%d", port);
    g_autofree char *name = g_strdelimit(g_strdup(host), "/", '?');
    return g_strdup_printf(strchr(name, ':') ? "tcp/[%s]:%d" : "tcp/%s:%d", name, port);
}

/* What the server no longer takes is dropped, and its own end follows. */
static void *send_input(void *file) {
    if (client_copy(STDIN_FILENO, GPOINTER_TO_INT(file)))
        return GINT_TO_POINTER(ftruncate(GPOINTER_TO_INT(file), 0));
    close(STDIN_FILENO);
    return NULL;
}

static int connect_in_guest(const char *sandbox, const char *name) {
    gint64 now = g_get_real_time() / G_USEC_PER_SEC;
    int file = client_open(AT_FDCWD, sandbox, name, O_RDWR), code = errno;
    if (file < 0) {
        /* ssh's own message can only say "administratively prohibited". */
        struct fault fault;
        g_autofree char *reason = client_explain(sandbox, name, code, now);
        fault_set(&fault, code, "", "%s: %s", name, reason);
        return log_exit(&fault, CLIENT_FAILED);
    }
    if (!client_write_all(CHILD_CONTROL, "", 1))
        return CLIENT_FAILED;
    GThread *input = g_thread_new("input", send_input, GINT_TO_POINTER(file));
    if (!client_copy(file, STDOUT_FILENO) && errno != EPIPE)
        return CLIENT_FAILED;
    close(STDOUT_FILENO);
    g_thread_join(input);
    return 0;
}

bool forward_open(struct proxy *proxy, ssh_message request) {
    struct proxy_channel *channel = channel_create(proxy, PROXY_FORWARD, PROXY_CONNECTING);
    pid_t pid = channel ? child_fork(&channel->child, CHILD_SHARES_STDERR) : -1;
    if (pid == 0)
        _exit(connect_in_guest(
            proxy->sandbox, file_for(ssh_message_channel_request_open_destination(request),
                                     ssh_message_channel_request_open_destination_port(request))));
    if (pid > 0)
        channel->request = request;
    else if (channel)
        channel_destroy(channel);
    return pid > 0;
}

void forward_answer(struct proxy_channel *channel) {
    if (!channel->child.control.revents)
        return;
    ssh_channel ssh = read(channel->child.control.fd, &(char){0}, 1) == 1
                          ? ssh_message_channel_request_open_reply_accept(channel->request)
                          : NULL;
    if (!ssh) {
        ssh_message_reply_default(channel->request);
        channel_abandon(channel);
        return;
    }
    ssh_message_free(g_steal_pointer(&channel->request));
    channel_adopt(channel, ssh);
    channel->state = PROXY_FLOWING;
}
