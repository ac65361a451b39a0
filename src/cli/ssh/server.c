/* The connection: its handshake, its requests, and the loop that serves its channels. */
#include "miosafs/cli/common/log.h"
#include "proxy.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

/* OpenSSH says that nobody reads a command's output only to a server whose name begins so. */
#define BANNER "OpenSSH_compatible miosafs_" MIOSAFS_VERSION
#define HANDSHAKE_SEC 60L
#define SIGN_OF_LIFE_MS 100
/* libssh reads 4 KiB at a time. After this much, the channels get their turn. */
#define READ_TURN (256 * 1024)

static struct ssh_counter_struct traffic;

static ssh_session shake_hands(int socket, ssh_key host_key, struct fault *fault) {
    ssh_bind bind = ssh_bind_new();
    ssh_session ssh = ssh_new();
    ssh_bind_options_set(bind, SSH_BIND_OPTIONS_PROCESS_CONFIG, &(bool){false});
    ssh_bind_options_set(bind, SSH_BIND_OPTIONS_BANNER, BANNER);
    ssh_bind_options_set(bind, SSH_BIND_OPTIONS_IMPORT_KEY, host_key);
    /* The client is on this machine, and the mount compresses what leaves it. */
    ssh_options_set(ssh, SSH_OPTIONS_COMPRESSION, "none");
    ssh_options_set(ssh, SSH_OPTIONS_TIMEOUT, &(long){HANDSHAKE_SEC});
    bool is_accepted = ssh_bind_accept_fd(bind, ssh, socket) == SSH_OK;
    if (!is_accepted || ssh_handle_key_exchange(ssh) != SSH_OK) {
        fault_set(fault, EPROTO, "", "ssh's handshake failed: %s",
                  is_accepted ? ssh_get_error(ssh) : ssh_get_error(bind));
        g_clear_pointer(&ssh, ssh_free);
    }
    ssh_bind_free(bind);
    return ssh;
}

static bool open_session(struct proxy *proxy, ssh_message request) {
    struct proxy_channel *channel = channel_create(proxy, PROXY_COMMAND, PROXY_IDLE);
    ssh_channel ssh = channel ? ssh_message_channel_request_open_reply_accept(request) : NULL;
    if (ssh)
        channel_adopt(channel, ssh);
    else if (channel)
        channel_destroy(channel);
    return ssh != NULL;
}

/* A channel that is not found may have been freed, so its request gets no answer. */
static void take_channel_request(struct proxy *proxy, ssh_message request) {
    for (const GList *link = proxy->channels.head; link; link = link->next) {
        struct proxy_channel *channel = link->data;
        if (channel->ssh != ssh_message_channel_request_channel(request))
            continue;
        bool is_taken = channel->kind < PROXY_FORWARD && session_take_request(channel, request);
        if (channel->state != PROXY_CLOSING)
            (is_taken ? ssh_message_channel_request_reply_success
                      : ssh_message_reply_default)(request);
    }
}

/* Whoever can start this process can use the mount, so any way to log in succeeds. */
static void take_message(struct proxy *proxy, ssh_message message) {
    int type = ssh_message_type(message), subtype = ssh_message_subtype(message);
    bool opens = type == SSH_REQUEST_CHANNEL_OPEN;
    if (type == SSH_REQUEST_GLOBAL) {
        g_queue_push_tail(&proxy->requests, message);
        return;
    }
    if (opens && subtype == SSH_CHANNEL_DIRECT_TCPIP && forward_open(proxy, message))
        return;
    if (type == SSH_REQUEST_AUTH)
        ssh_message_auth_reply_success(message, 0);
    else if (type == SSH_REQUEST_CHANNEL)
        take_channel_request(proxy, message);
    else if (!opens || subtype != SSH_CHANNEL_SESSION || !open_session(proxy, message))
        ssh_message_reply_default(message);
    ssh_message_free(message);
}

/* It leaves no message in libssh's queue. */
static void take_messages(struct proxy *proxy) {
    uint64_t start = traffic.in_bytes;
    for (;;) {
        uint64_t before = traffic.in_bytes;
        ssh_message message = ssh_message_get(proxy->ssh);
        if (message)
            take_message(proxy, message);
        else if (traffic.in_bytes == before || traffic.in_bytes - start >= READ_TURN)
            return;
    }
}

static bool is_connected(const struct proxy *proxy) {
    return ssh_is_connected(proxy->ssh) &&
           !(ssh_get_status(proxy->ssh) & (SSH_CLOSED | SSH_CLOSED_ERROR));
}

static void step_channels(struct proxy *proxy, void (*step)(struct proxy_channel *channel)) {
    for (const GList *link = proxy->channels.head, *next; link; link = next) {
        next = link->next;
        step(link->data);
    }
}

static bool is_wanted(const struct pollfd *one) {
    return one->fd >= 0 && one->events;
}

/* The others are left out, since poll refuses a set that is larger than RLIMIT_NOFILE. */
static void poll_wanted(const GPtrArray *watched, int timeout_ms) {
    g_autofree struct pollfd *set = g_new(struct pollfd, watched->len);
    nfds_t count = 0;
    for (guint i = 0; i < watched->len; i++) {
        struct pollfd *one = watched->pdata[i];
        one->revents = 0;
        if (is_wanted(one))
            set[count++] = *one;
    }
    poll(set, count, timeout_ms);
    for (guint i = 0, next = 0; i < watched->len; i++) {
        struct pollfd *one = watched->pdata[i];
        if (is_wanted(one))
            one->revents = set[next++].revents;
    }
}

/* `socket` is -1 once the connection has ended. */
static void await_events(struct proxy *proxy, int socket, int children, int timeout_ms) {
    bool has_unsent = socket >= 0 && ssh_get_status(proxy->ssh) & SSH_WRITE_PENDING;
    struct pollfd own[] = {{socket, has_unsent ? POLLIN | POLLOUT : POLLIN, 0},
                           {children, POLLIN, 0}};
    g_autoptr(GPtrArray) watched = g_ptr_array_new();
    g_ptr_array_add(watched, &own[0]);
    g_ptr_array_add(watched, &own[1]);
    reverses_watch(proxy, watched);
    for (const GList *link = proxy->channels.head; link; link = link->next) {
        struct proxy_child *child = &((struct proxy_channel *)link->data)->child;
        int wait_ms = channel_watch(link->data);
        timeout_ms = (int)MIN((unsigned)timeout_ms, (unsigned)wait_ms);
        g_ptr_array_add(watched, &child->input);
        g_ptr_array_add(watched, &child->outputs[0]);
        g_ptr_array_add(watched, &child->outputs[1]);
        g_ptr_array_add(watched, &child->control);
    }
    poll_wanted(watched, timeout_ms);
    while (own[1].revents &&
           read(children, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)) > 0)
        continue;
}

/*
 * libssh answers a keepalive at once, and the client would take that for the answer to an earlier
 * request. It sends none while it hears from us. Returns the longest wait, or -1.
 */
static int put_off_keepalives(const struct proxy *proxy) {
    static int64_t due_at;
    if (proxy->requests.length == 0)
        return -1;
    if (g_get_monotonic_time() >= due_at) {
        ssh_send_ignore(proxy->ssh, "");
        due_at = g_get_monotonic_time() + SIGN_OF_LIFE_MS * G_TIME_SPAN_MILLISECOND;
    }
    return SIGN_OF_LIFE_MS;
}

static void serve(struct proxy *proxy, int socket) {
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &ended, NULL);
    int children = signalfd(-1, &ended, SFD_NONBLOCK);
    for (take_messages(proxy); is_connected(proxy); take_messages(proxy)) {
        uint64_t before = traffic.in_bytes;
        reverses_step(proxy);
        step_channels(proxy, channel_step);
        int wait_ms = put_off_keepalives(proxy);
        /* What libssh has read meanwhile may concern a channel that has had its turn. */
        await_events(proxy, socket, children, traffic.in_bytes == before ? wait_ms : 0);
    }
    step_channels(proxy, channel_abandon);
    reverses_end(proxy);
    for (step_channels(proxy, channel_step); proxy->channels.length > 0;
         step_channels(proxy, channel_step))
        await_events(proxy, -1, children, -1);
}

int proxy_serve(int socket, ssh_key host_key, const char *sandbox, const struct fault *refusal) {
    struct fault fault;
    struct stat directory;
    g_autoptr(GHashTable) reached = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct proxy proxy = {shake_hands(socket, host_key, &fault), sandbox, .reached = reached};
    if (!proxy.ssh)
        return log_exit(&fault, CLIENT_FAILED);
    if (refusal) {
        /* A master connection, for one, does not show this process's standard error. */
        g_autofree char *text = g_strdup_printf("miosafs: %s; %s", refusal->cause, refusal->cure);
        ssh_session_set_disconnect_message(proxy.ssh, text);
        ssh_message_free(ssh_message_get(proxy.ssh)); /* from here on the client only reads */
        ssh_set_fd_towrite(proxy.ssh);                /* or libssh closes before it has written */
        ssh_disconnect(proxy.ssh);
    } else {
        proxy.owner = stat(sandbox, &directory) == 0 ? directory.st_uid : geteuid();
        ssh_set_counters(proxy.ssh, &traffic, NULL);
        ssh_set_blocking(proxy.ssh, 0);
        fcntl(socket, F_SETFL, O_NONBLOCK);
        serve(&proxy, socket);
    }
    ssh_free(proxy.ssh);
    return refusal ? CLIENT_FAILED : 0;
}
