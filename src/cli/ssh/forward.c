/* A connection that the client wants the guest to make. Its child has a file in tcp/ open. */
#include "miosafs/cli/common/log.h"
#include "proxy.h"

#include <errno.h>
#include <unistd.h>

#define REACHED_MAX 256

static char *file_for(const char *host, int port) {
    g_autofree char *name =
        g_strdelimit(g_strdup(g_str_equal(host, "127.0.0.1") ? "localhost" : host), "/", '?');
    return g_strdup_printf(strchr(name, ':') ? "tcp/[%s]:%d" : "tcp/%s:%d", name, port);
}

/* What the server no longer takes is dropped, and its own end follows. */
static void *send_input(void *file) {
    if (client_copy(STDIN_FILENO, GPOINTER_TO_INT(file)))
        return GINT_TO_POINTER(ftruncate(GPOINTER_TO_INT(file), 0));
    close(STDIN_FILENO);
    return NULL;
}

/* ssh's own message can only say "administratively prohibited". */
static int explain(const char *sandbox, const char *name, gint64 since) {
    struct fault fault;
    client_fault(&fault, sandbox, name, since, "%s", name);
    return log_exit(&fault, CLIENT_FAILED);
}

static int connect_in_guest(const char *sandbox, const char *name, bool waits) {
    gint64 now = g_get_real_time() / G_USEC_PER_SEC;
    int file = client_open(AT_FDCWD, sandbox, name, waits ? O_RDWR : O_RDWR | O_NONBLOCK);
    if (file < 0 || fcntl(file, F_SETFL, 0) != 0 || !client_write_all(CHILD_CONTROL, "", 1))
        return explain(sandbox, name, now);
    GThread *input = g_thread_new("input", send_input, GINT_TO_POINTER(file));
    if (!client_copy(file, STDOUT_FILENO) && errno != EPIPE)
        return errno == ECONNRESET ? CLIENT_FAILED : explain(sandbox, name, now);
    close(STDOUT_FILENO);
    g_thread_join(input);
    return 0;
}

/*
 * OpenSSH has accepted its own client by now, and closes that whether we refuse or close. So where
 * the last connection was made, it is answered at once, and its first bytes travel with the
 * connection. That saves a round trip.
 */
bool forward_open(struct proxy *proxy, ssh_message request) {
    struct proxy_channel *channel = channel_create(proxy, PROXY_FORWARD, PROXY_CONNECTING);
    if (!channel)
        return false;
    channel->address = file_for(ssh_message_channel_request_open_destination(request),
                                ssh_message_channel_request_open_destination_port(request));
    bool waits =
        !proxy_serves_openssh(proxy) || !g_hash_table_contains(proxy->reached, channel->address);
    pid_t pid = child_fork(&channel->child, CHILD_SHARES_STDERR);
    if (pid == 0)
        _exit(connect_in_guest(proxy->sandbox, channel->address, waits));
    if (pid > 0)
        channel->request = request;
    else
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
    if (g_hash_table_size(channel->proxy->reached) >= REACHED_MAX)
        g_hash_table_remove_all(channel->proxy->reached);
    g_hash_table_add(channel->proxy->reached, g_strdup(channel->address));
    ssh_message_free(g_steal_pointer(&channel->request));
    channel_adopt(channel, ssh);
    channel->state = PROXY_FLOWING;
}
