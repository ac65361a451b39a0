#include "miosafs/base/trace.h"
#include "miosafs/core/guest/channel/channel.h"
#include "ports_private.h"

#include <errno.h>
#include <unistd.h>
#include <uv.h>

#define FORWARDS_MAX 256 /* of one sandbox */
#define REFUSED_USERS_MAX 16
#define UNKNOWN_USER ((uid_t) - 1)
#define DESCRIPTORS_WAIT_MS 100

struct forward_listener {
    uv_poll_t poll; /* first, as closing it frees the whole */
    int fd;
    struct forward *forward;
    struct timer retry;
};

/* It holds its sandbox. */
struct forward {
    struct sandbox *sandbox;
    struct forwarded_port ports;
    struct forward_listener *listeners[2]; /* IPv4 and IPv6; NULL for none */
    uid_t refused[REFUSED_USERS_MAX];      /* each has had its one line in `errors` */
    size_t refused_count;
    struct waiter ending, phase_changed;
    GList link;
};

static GQueue *forwards_of(struct sandbox *sandbox) {
    return part_get_zeroed(&sandbox->parts, "forwards", sizeof(GQueue));
}

static struct forward *find(struct sandbox *sandbox, int port) {
    for (const GList *link = forwards_of(sandbox)->head; link; link = link->next) {
        if (((struct forward *)link->data)->ports.port == port)
            return link->data;
    }
    return NULL;
}

void forwards_list(struct sandbox *sandbox, GArray *ports) {
    for (const GList *link = forwards_of(sandbox)->head; link; link = link->next)
        g_array_append_val(ports, ((struct forward *)link->data)->ports);
}

/* Once for each user, or a stranger's loop could push every other line out of `errors`. */
static void report_refusal(struct forward *forward, uid_t user) {
    for (size_t i = 0; i < forward->refused_count; i++) {
        if (forward->refused[i] == user)
            return;
    }
    if (forward->refused_count == REFUSED_USERS_MAX)
        return;
    forward->refused[forward->refused_count++] = user;
    struct fault fault;
    g_autofree char *cure = g_strdup_printf(
        "%s, or admit every user with `forward %d %d any`",
        user == UNKNOWN_USER ? "keep it open until the server answers" : "connect as the owner",
        forward->ports.port, forward->ports.local);
    if (user == UNKNOWN_USER)
        fault_set(&fault, EACCES, cure,
                  "a client closed its connection before its user was known, and was refused "
                  "(said only once)");
    else
        fault_set(&fault, EACCES, cure, "a connection from user %u was refused (said only once)",
                  user);
    connection_report(forward->sandbox, &(struct guest_socket){.port = forward->ports.port},
                      &fault);
}

static bool admit(struct forward *forward, int fd) {
    uid_t user;
    if (forward->ports.users == FORWARD_ANY)
        return true;
    if (!peer_find_user(fd, &user))
        user = UNKNOWN_USER;
    /* Root can reach it anyway, and WSL2 passes Windows' connections on as root. */
    if (user == geteuid() || user == 0)
        return true;
    report_refusal(forward, user);
    return false;
}

static void on_connection(uv_poll_t *poll, int status, int events);

static void listen_again(void *listener) {
    uv_poll_start(listener, UV_READABLE, on_connection);
}

static void on_connection(uv_poll_t *poll, int status G_GNUC_UNUSED, int events G_GNUC_UNUSED) {
    struct forward_listener *listener = (void *)poll;
    struct forward *forward = listener->forward;
    int fd = socket_accept(listener->fd);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
        uv_poll_stop(poll);
        timer_start(&listener->retry, DESCRIPTORS_WAIT_MS, listen_again, listener);
    }
    if (fd < 0)
        return;
    if (!admit(forward, fd)) {
        socket_reset(fd);
        return;
    }
    struct fault fault;
    struct guest_socket target = {.port = forward->ports.port};
    struct connection *connection = connection_open(forward->sandbox, &target, &fault);
    if (connection) {
        relay_start(fd, connection);
    } else {
        connection_report(forward->sandbox, &target, &fault);
        socket_reset(fd);
    }
}

/* `fd` listens. */
static bool can_restrict(int fd, enum forward_users users, struct fault *fault) {
    return users == FORWARD_ANY || peer_find_user(fd, &(uid_t){0}) ||
           fault_set(fault, ENOTSUP,
                     "load the module tcp_diag, use tcp/, or admit every user with `any`",
                     "the kernel does not tell whose a connection is");
}

static void trace_state(const struct forward *forward, const char *state) {
    trace("forward sandbox=%s port=%d local=%d state=%s", forward->sandbox->facts->id,
          forward->ports.port, forward->ports.local, state);
}

static void destroy(struct forward *forward) {
    trace_state(forward, "closed");
    for (size_t i = 0; i < G_N_ELEMENTS(forward->listeners) && forward->listeners[i]; i++) {
        timer_stop(&forward->listeners[i]->retry);
        uv_close((uv_handle_t *)forward->listeners[i], (uv_close_cb)g_free);
        close(forward->listeners[i]->fd);
    }
    waiter_leave(&forward->ending);
    waiter_leave(&forward->phase_changed);
    g_queue_unlink(forwards_of(forward->sandbox), &forward->link);
    sandbox_unref(forward->sandbox);
    g_free(forward);
}

static void on_ending(struct waiter *ending, const struct fault *unused G_GNUC_UNUSED) {
    destroy(CONTAINER_OF(ending, struct forward, ending));
}

static void on_phase_changed(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct forward *forward = CONTAINER_OF(waiter, struct forward, phase_changed);
    if (forward->sandbox->phase == SANDBOX_GONE)
        destroy(forward);
    else
        waitlist_add(&forward->sandbox->phase_changed, waiter);
}

static void create(struct sandbox *sandbox, struct forwarded_port ports, const int fds[2]) {
    struct forward *forward = g_new(struct forward, 1);
    *forward = (struct forward){sandbox_ref(sandbox), ports, .ending.wake = on_ending,
                                .phase_changed.wake = on_phase_changed, .link.data = forward};
    waitlist_add(&sandbox->sessions, &forward->ending);
    waitlist_add(&sandbox->phase_changed, &forward->phase_changed);
    g_queue_push_tail_link(forwards_of(sandbox), &forward->link);
    for (size_t i = 0; i < G_N_ELEMENTS(forward->listeners) && fds[i] >= 0; i++) {
        struct forward_listener *listener = forward->listeners[i] =
            g_new(struct forward_listener, 1);
        *listener = (struct forward_listener){.fd = fds[i], .forward = forward};
        uv_poll_init(uv_default_loop(), &listener->poll, fds[i]);
        listen_again(listener);
    }
    trace_state(forward, "open");
}

static bool set_users(struct forward *forward, enum forward_users users, struct fault *fault) {
    if (!forward->listeners[0])
        return true;
    if (!can_restrict(forward->listeners[0]->fd, users, fault))
        return false;
    forward->ports.users = users;
    forward->refused_count = 0;
    return true;
}

static bool start_listening(struct forwarded_port *ports, int fds[2], struct fault *fault) {
    uint16_t local = (uint16_t)ports->local;
    if (!socket_listen_on_loopback(&local, fds))
        return fault_set(fault, errno, "give another local port, or 0 for a free one",
                         "cannot listen on port %d of this machine: %s", local, g_strerror(errno));
    ports->local = local;
    if (can_restrict(fds[0], ports->users, fault))
        return true;
    close(fds[0]);
    if (fds[1] >= 0)
        close(fds[1]);
    return false;
}

bool forward_add(struct sandbox *sandbox, struct forwarded_port wanted, struct fault *fault) {
    struct forward *old = find(sandbox, wanted.port);
    /* Listening would take the port from the sandbox's own server. */
    bool is_here = sandbox_is_local(sandbox) && wanted.local == wanted.port;
    int fds[2] = {-1, -1};
    if (old && (old->ports.local == wanted.local || (wanted.local == 0 && old->listeners[0])))
        return set_users(old, wanted.users, fault);
    if (sandbox->phase == SANDBOX_GONE)
        return sandbox_is_running(sandbox, fault);
    if (!old && forwards_of(sandbox)->length >= FORWARDS_MAX)
        return fault_set(fault, EMFILE, "unforward some", "the sandbox has %d forwards",
                         FORWARDS_MAX);
    if (!is_here && (!channel_is_usable(sandbox, fault) || !start_listening(&wanted, fds, fault)))
        return false;
    create(sandbox, wanted, fds);
    if (old)
        destroy(old);
    if (is_here) {
        fault_set(fault, 0, "connect to it directly",
                  "a local sandbox shares this machine's network, so its port %d is here already, "
                  "for every user",
                  wanted.port);
        sandbox_report(sandbox, "ctl", fault);
    }
    return true;
}

void forward_remove(struct sandbox *sandbox, int port) {
    struct forward *forward = find(sandbox, port);
    if (forward)
        destroy(forward);
}
