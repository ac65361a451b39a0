/*
 * -R and -A. Each is a `reverse` that leads to an abstract socket of this process, so that no port
 * and no file is left. A child holds the `ctl` to which that is tied, so it ends however ssh does.
 */
#include "miosafs/base/text.h"
#include "miosafs/cli/common/log.h"
#include "miosafs/wire/socket.h"
#include "proxy.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define REVERSES_MAX 256
/* OpenSSH asks for its session right after its forwards. */
#define SESSION_WAIT_MS 500

enum proxy_reverse_state {
    PROXY_REVERSE_STARTING,
    PROXY_REVERSE_LISTENING,
    PROXY_REVERSE_ENDING, /* it has failed or was cancelled, and its child is yet to be reaped */
    PROXY_REVERSE_ENDED,
};

struct proxy_reverse {
    enum proxy_reverse_state state;
    char *address;       /* as the client has named it; or the agent's path in the guest */
    int port;            /* 0 for the agent, and until the guest has picked one */
    ssh_message request; /* that waits for it, or NULL */
    struct pollfd listener;
    struct proxy_child child;
};

static int find_port(const char *sandbox, const char *local) {
    g_autofree char *table = client_read(client_open(AT_FDCWD, sandbox, "reverses", O_RDONLY));
    g_auto(GStrv) rows = g_strsplit(table ? table : "", "\n", 0);
    for (char **row = rows; *row; row++) {
        if (strstr(*row, local))
            return (int)g_ascii_strtoll(*row, NULL, 10);
    }
    return 0;
}

/* Only a guest that runs can say whether it has the port. A session would wake it anyway. */
static bool wake_for_session(const char *sandbox, struct fault *fault) {
    return client_is_running(sandbox) ||
           poll(&(struct pollfd){CHILD_CONTROL, POLLIN, 0}, 1, SESSION_WAIT_MS) <= 0 ||
           client_wake(sandbox, fault);
}

static int hold(const char *sandbox, const char *guest, const char *local) {
    g_autofree char *line = g_strdup_printf("reverse %s %s tie\n", guest, local);
    gint64 now = g_get_real_time() / G_USEC_PER_SEC;
    struct fault fault;
    if (!wake_for_session(sandbox, &fault))
        return log_exit(&fault, CLIENT_FAILED);
    int ctl = client_open(AT_FDCWD, sandbox, "ctl", O_WRONLY);
    if (ctl < 0 || !client_write_all(ctl, line, strlen(line))) {
        client_fault(&fault, sandbox, "ctl", now, "the guest cannot listen at %s", guest);
        return log_exit(&fault, CLIENT_FAILED);
    }
    int port = find_port(sandbox, local);
    bool is_known = port > 0 || *guest == '/';
    return is_known && client_write_all(CHILD_CONTROL, (char *)&port, sizeof port) ? pause()
                                                                                   : CLIENT_FAILED;
}

static void stop(struct proxy_reverse *reverse) {
    if (reverse->child.pid)
        kill(reverse->child.pid, SIGKILL);
    child_finish(&reverse->child);
    child_close(&reverse->listener);
    reverse->state = reverse->child.pid ? PROXY_REVERSE_ENDING : PROXY_REVERSE_ENDED;
}

static struct proxy_reverse *create(struct proxy *proxy, const char *address, int port,
                                    const char *guest) {
    struct proxy_reverse *reverse = g_new(struct proxy_reverse, 1);
    g_autofree char *token = text_random_token();
    g_autofree char *local = g_strconcat("@miosafs-ssh-", token, NULL);
    union socket_address name;
    socket_at_path(local, &name);
    *reverse = (struct proxy_reverse){PROXY_REVERSE_STARTING, g_strdup(address), port,
                                      .listener = {socket_listen(&name), POLLIN, 0}};
    child_init(&reverse->child);
    g_queue_push_tail(&proxy->reverses, reverse);
    bool can_start = reverse->listener.fd >= 0 && proxy->reverses.length <= REVERSES_MAX;
    pid_t pid = can_start ? child_fork(&reverse->child, CHILD_HAS_NO_STREAMS) : -1;
    if (pid == 0)
        _exit(hold(proxy->sandbox, guest, local));
    reverse->child.control.events = POLLIN;
    if (pid < 0)
        stop(reverse);
    return reverse;
}

static void destroy(struct proxy *proxy, struct proxy_reverse *reverse) {
    g_queue_remove(&proxy->reverses, reverse);
    g_free(reverse->address);
    g_free(reverse);
}

static bool is_changing(const struct proxy_reverse *reverse) {
    return reverse->state == PROXY_REVERSE_STARTING || reverse->state == PROXY_REVERSE_ENDING;
}

/* One that has failed is tried again for the next session. */
bool reverse_agent(struct proxy *proxy, const char **path) {
    if (!proxy->agent) {
        g_autofree char *token = text_random_token();
        g_autofree char *guest = g_strconcat("/tmp/miosafs-agent-", token, NULL);
        proxy->agent = create(proxy, guest, 0, guest);
    }
    if (is_changing(proxy->agent))
        return false;
    *path = proxy->agent->state == PROXY_REVERSE_LISTENING ? proxy->agent->address : NULL;
    if (!*path)
        destroy(proxy, g_steal_pointer(&proxy->agent));
    return true;
}

void reverses_allow_waking(const struct proxy *proxy) {
    for (const GList *link = proxy->reverses.head; link; link = link->next) {
        const struct proxy_reverse *reverse = link->data;
        if (reverse->state == PROXY_REVERSE_STARTING)
            send(reverse->child.control.fd, "", 1, 0);
    }
}

int reverse_open_channel(struct proxy_channel *channel) {
    if (!channel->port)
        return ssh_channel_open_auth_agent(channel->ssh);
    return ssh_channel_open_reverse_forward(channel->ssh, channel->address, channel->port,
                                            "127.0.0.1", 0);
}

/* Any user can connect to an abstract socket. Only the mount may. */
static void accept_connection(struct proxy *proxy, const struct proxy_reverse *reverse) {
    int fd = socket_accept(reverse->listener.fd);
    if (fd < 0)
        return;
    bool is_own = socket_has_own_peer(fd, proxy->owner);
    struct proxy_channel *channel =
        is_own ? channel_create(proxy, PROXY_ACCEPTED, PROXY_OPENING) : NULL;
    if (!channel) {
        close(fd);
        return;
    }
    channel->child.outputs[0].fd = fd;
    channel->child.input.fd = dup(fd);
    channel->address = g_strdup(reverse->address);
    channel->port = reverse->port;
    channel_adopt(channel, ssh_channel_new(proxy->ssh));
}

static void follow(struct proxy *proxy, struct proxy_reverse *reverse) {
    struct pollfd *control = &reverse->child.control;
    if (control->revents && read(control->fd, &reverse->port, sizeof reverse->port) > 0)
        reverse->state = PROXY_REVERSE_LISTENING;
    else if (control->revents)
        stop(reverse);
    if (reverse->state == PROXY_REVERSE_LISTENING && reverse->listener.revents)
        accept_connection(proxy, reverse);
    if (reverse->state == PROXY_REVERSE_ENDING && !child_is_running(&reverse->child))
        reverse->state = PROXY_REVERSE_ENDED;
}

/* The reverse that it waits for; NULL if it would cancel one that does not exist. */
static struct proxy_reverse *take_request(struct proxy *proxy, ssh_message request) {
    const char *address = ssh_message_global_request_address(request);
    int port = ssh_message_global_request_port(request);
    bool adds = ssh_message_subtype(request) == SSH_GLOBAL_REQUEST_TCPIP_FORWARD;
    for (const GList *link = proxy->reverses.head; link; link = link->next) {
        struct proxy_reverse *reverse = link->data;
        if (reverse->request == request)
            return reverse;
        if (!adds && reverse != proxy->agent && reverse->port == port &&
            g_str_equal(reverse->address, address)) {
            stop(reverse);
            return reverse;
        }
    }
    return adds ? create(proxy, address, port, text_of_figure(port, 0).text) : NULL;
}

/* False while it must wait. */
static bool answer(struct proxy *proxy, ssh_message request) {
    struct proxy_reverse *reverse = take_request(proxy, request);
    bool adds = ssh_message_subtype(request) == SSH_GLOBAL_REQUEST_TCPIP_FORWARD;
    if (reverse) {
        reverse->request = request;
        if (is_changing(reverse))
            return false;
        reverse->request = NULL;
    }
    if (reverse && adds == (reverse->state == PROXY_REVERSE_LISTENING))
        ssh_message_global_request_reply_success(request, (uint16_t)reverse->port);
    else
        ssh_message_reply_default(request);
    if (reverse && reverse->state == PROXY_REVERSE_ENDED)
        destroy(proxy, reverse);
    return true;
}

void reverses_step(struct proxy *proxy) {
    for (const GList *link = proxy->reverses.head; link; link = link->next)
        follow(proxy, link->data);
    while (proxy->requests.head && answer(proxy, proxy->requests.head->data))
        ssh_message_free(g_queue_pop_head(&proxy->requests));
}

void reverses_watch(struct proxy *proxy, GPtrArray *descriptors) {
    for (const GList *link = proxy->reverses.head; link; link = link->next) {
        struct proxy_reverse *reverse = link->data;
        g_ptr_array_add(descriptors, &reverse->child.control);
        if (reverse->state == PROXY_REVERSE_LISTENING)
            g_ptr_array_add(descriptors, &reverse->listener);
    }
}

void reverses_end(struct proxy *proxy) {
    g_queue_clear_full(&proxy->requests, (GDestroyNotify)ssh_message_free);
    proxy->agent = NULL;
    for (struct proxy_reverse *reverse; (reverse = g_queue_peek_head(&proxy->reverses));) {
        stop(reverse);
        destroy(proxy, reverse);
    }
}
