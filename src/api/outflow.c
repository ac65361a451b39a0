/* What is written to a terminal's socket and when: input, resizes, pings, and flow control. */
#include "socket_private.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#define FRAME_MAX 4096
/* Then other terminals get a turn. */
#define FRAMES_PER_TURN 32
#define DRAIN_CHECK_MS 20
#define DRAINED_BELOW (32 * 1024)
/* More than a tty takes unread. A server that holds input back cannot see a ping behind it. */
#define INPUT_SURELY_TAKEN 4096
#define TCP_TRIES 3

struct resize {
    uint64_t position;
    int cols, rows;
};

static bool is_live(const struct api_socket *socket) {
    return socket->phase == SOCKET_UPGRADED || socket->phase == SOCKET_OPEN;
}

static struct tcp_info tcp_state(const struct api_socket *socket) {
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    getsockopt(lws_get_socket_fd(socket->wsi), IPPROTO_TCP, TCP_INFO, &info, &size);
    return info;
}

static void await_writable(struct api_socket *socket) {
    lws_callback_on_writable(socket->wsi);
    socket_guard_against_reset(socket);
}

static size_t unread_bytes(const struct api_socket *socket) {
    int size = 0;
    ioctl(lws_get_socket_fd(socket->wsi), FIONREAD, &size);
    return (size_t)size;
}

/* Nothing is noticed while the socket is not read, so the kernel is asked. */
static void notice_finished_peer(struct api_socket *socket) {
    if (tcp_state(socket).tcpi_state == TCP_ESTABLISHED)
        return;
    socket->outflow.peer_finished = true;
    socket_clear_error(lws_get_socket_fd(socket->wsi));
}

static void update_reading(void *context) {
    struct api_socket *socket = context;
    struct outflow *out = &socket->outflow;
    bool reading = !out->paused || out->peer_finished ||
                   (out->overdrawing && out->overdraft < SOCKET_OVERDRAFT_MAX);
    if (reading == out->reading || !is_live(socket))
        return;
    /* Paused in the middle of a TLS record, libwebsockets would spin on the rest of it. */
    if (!reading && socket->in_callback) {
        timer_start(&out->pause_timer, 0, update_reading, socket);
        return;
    }
    out->reading = reading;
    if (reading)
        notice_finished_peer(socket);
    else
        out->ping_unanswered = false; /* its answer cannot be read */
    lws_rx_flow_control(socket->wsi, reading);
    if (reading) /* wakes the library for what it has buffered */
        await_writable(socket);
}

static void send_frame(struct api_socket *socket, enum lws_write_protocol kind, const void *bytes,
                       size_t size) {
    unsigned char frame[LWS_PRE + FRAME_MAX];
    memcpy(frame + LWS_PRE, bytes, size);
    /* After a failure the library ends the connection, once it has delivered what arrived. */
    socket->outflow.broken = lws_write(socket->wsi, frame + LWS_PRE, size, kind) < 0;
}

static void on_keepalive(void *context);

static void send_next_frame(struct api_socket *socket) {
    struct outflow *out = &socket->outflow;
    const struct resize *resize = g_queue_peek_head(&out->resizes);
    if (out->ping_due) {
        out->ping_due = false;
        /* It may follow a drain, whose output was no answer to it. */
        out->ping_unanswered = out->reading;
        timer_start(&out->keepalive_timer, socket->api->config.keepalive_ms, on_keepalive, socket);
        send_frame(socket, LWS_WRITE_PING, "?", 1);
    } else if (resize && resize->position == out->position) {
        g_autofree char *text = g_strdup_printf("{\"type\":\"resize\",\"cols\":%d,\"rows\":%d}",
                                                resize->cols, resize->rows);
        send_frame(socket, LWS_WRITE_TEXT, text, strlen(text));
        g_free(g_queue_pop_head(&out->resizes));
    } else {
        size_t size = MIN(out->input->len - out->input_sent, FRAME_MAX);
        if (resize)
            size = MIN(size, resize->position - out->position);
        send_frame(socket, LWS_WRITE_BINARY, out->input->data + out->input_sent, size);
        out->input_sent += size;
        out->position += size;
        out->sent_since_pong += size;
    }
}

static void discard_sent_input(struct outflow *out) {
    if (out->input_sent == out->input->len && out->input_sent > FRAME_MAX) {
        g_byte_array_unref(out->input); /* an idle terminal keeps no large buffer */
        out->input = g_byte_array_new();
        out->input_sent = 0;
    } else if (out->input_sent > out->input->len / 2) {
        g_byte_array_remove_range(out->input, 0, (guint)out->input_sent);
        out->input_sent = 0;
    }
}

static bool has_frames(const struct api_socket *socket) {
    const struct outflow *out = &socket->outflow;
    return !out->broken && !out->peer_finished && (out->ping_due || api_socket_backlog(socket) > 0);
}

static void check_drained(void *context) {
    struct api_socket *socket = context;
    struct outflow *out = &socket->outflow;
    if (!is_live(socket))
        return;
    /* On a busy machine, this timer may come before the socket's turn to be read. */
    size_t drained = out->overdraft - out->overdraft_checked;
    if (out->reading && drained + unread_bytes(socket) >= DRAINED_BELOW) {
        out->overdraft_checked = out->overdraft;
        timer_start(&out->drain_timer, DRAIN_CHECK_MS + tcp_state(socket).tcpi_rtt / 500,
                    check_drained, socket);
        return;
    }
    notice_finished_peer(socket);
    out->ping_due = out->ping_due && out->reading;
    update_reading(socket);
    await_writable(socket);
}

/* Whether it is safe to write now. If not, a writable event follows once it is. */
static bool drain_first(struct api_socket *socket) {
    struct outflow *out = &socket->outflow;
    if (out->paused && !out->overdrawing) {
        out->overdrawing = true;
        out->overdraft = out->overdraft_checked = 0;
        update_reading(socket);
        timer_start(&out->drain_timer, DRAIN_CHECK_MS + tcp_state(socket).tcpi_rtt / 500,
                    check_drained, socket);
    }
    return !timer_is_running(&out->drain_timer);
}

/* Frames that are written while it is corked leave in few packets, not in one each. */
static void set_corked(const struct api_socket *socket, int corked) {
    setsockopt(lws_get_socket_fd(socket->wsi), IPPROTO_TCP, TCP_CORK, &corked, sizeof corked);
}

/* Writes directly, without waiting for a writable event: that would double a keystroke's cost. */
static void send_frames(struct api_socket *socket) {
    if (!has_frames(socket) || !drain_first(socket))
        return;
    bool is_bulk = api_socket_backlog(socket) > FRAME_MAX;
    if (is_bulk)
        set_corked(socket, true);
    for (int i = 0; i < FRAMES_PER_TURN && has_frames(socket) && !lws_partial_buffered(socket->wsi);
         i++)
        send_next_frame(socket);
    if (is_bulk)
        set_corked(socket, false);
    discard_sent_input(&socket->outflow);
    if (has_frames(socket))
        await_writable(socket);
}

static void flush(struct api_socket *socket) {
    if (socket->in_callback)
        await_writable(socket);
    else
        send_frames(socket);
}

void outflow_writable(struct api_socket *socket) {
    if (!is_live(socket))
        return;
    size_t backlog = api_socket_backlog(socket);
    send_frames(socket);
    if (api_socket_backlog(socket) < backlog)
        socket->events->sent(socket->context);
}

static bool is_peer_dead(const struct api_socket *socket) {
    const struct outflow *out = &socket->outflow;
    struct tcp_info tcp = tcp_state(socket);
    bool unacknowledged = (tcp.tcpi_retransmits >= TCP_TRIES || tcp.tcpi_probes >= TCP_TRIES) &&
                          tcp.tcpi_last_ack_recv > socket->api->config.keepalive_ms;
    bool ping_may_be_held_back = out->sent_since_pong > INPUT_SURELY_TAKEN && !out->broken;
    /* After this process was stopped, the answer may be waiting. */
    return unacknowledged ||
           (out->ping_unanswered && !ping_may_be_held_back && unread_bytes(socket) == 0);
}

static void on_keepalive(void *context) {
    struct api_socket *socket = context;
    struct outflow *out = &socket->outflow;
    if (!is_live(socket))
        return;
    if (is_peer_dead(socket)) {
        fault_set(&socket->fault, ETIMEDOUT, "check the network, and start a new terminal",
                  "the terminal's connection was lost: its server stopped answering pings");
        socket_end(socket);
        return;
    }
    timer_start(&out->keepalive_timer, socket->api->config.keepalive_ms, on_keepalive, socket);
    if (!out->reading) {
        notice_finished_peer(socket);
        update_reading(socket);
    }
    /* With the overdraft spent, only TCP's own probes watch the peer. */
    if (out->reading || !out->overdrawing) {
        out->ping_due = out->ping_unanswered = true;
        flush(socket);
    }
}

static void set_tcp_option(int fd, int level, int name, int64_t value) {
    int setting = (int)MAX(value, 1);
    setsockopt(fd, level, name, &setting, sizeof setting);
}

void outflow_start(struct api_socket *socket) {
    struct outflow *out = &socket->outflow;
    int64_t keepalive_ms = socket->api->config.keepalive_ms;
    int fd = lws_get_socket_fd(socket->wsi);
    set_tcp_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_tcp_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, keepalive_ms / 1000 + 1);
    set_tcp_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, keepalive_ms / 4000);
    set_tcp_option(fd, IPPROTO_TCP, TCP_KEEPCNT, TCP_TRIES);
    out->input = g_byte_array_new();
    out->reading = true;
    out->ping_due = true; /* its answer shows that no refusal is on its way */
    timer_start(&out->keepalive_timer, keepalive_ms, on_keepalive, socket);
    flush(socket);
}

void outflow_heard(struct api_socket *socket, size_t output_size, bool is_pong) {
    struct outflow *out = &socket->outflow;
    out->ping_unanswered = false;
    if (is_pong)
        out->sent_since_pong = 0;
    if (out->overdrawing) {
        out->overdraft += output_size;
        update_reading(socket);
    }
}

void outflow_finish(struct api_socket *socket) {
    struct outflow *out = &socket->outflow;
    timer_stop(&out->pause_timer);
    timer_stop(&out->drain_timer);
    timer_stop(&out->keepalive_timer);
    g_clear_pointer(&out->input, g_byte_array_unref);
    g_queue_clear_full(&out->resizes, g_free);
}

void api_socket_write(struct api_socket *socket, const void *bytes, size_t size) {
    if (!is_live(socket))
        return;
    g_byte_array_append(socket->outflow.input, bytes, (guint)size);
    flush(socket);
}

void api_socket_resize(struct api_socket *socket, int cols, int rows) {
    if (!is_live(socket))
        return;
    struct outflow *out = &socket->outflow;
    uint64_t position = out->position + out->input->len - out->input_sent;
    struct resize *resize = g_queue_peek_tail(&out->resizes);
    if (!resize || resize->position != position) {
        resize = g_new(struct resize, 1);
        g_queue_push_tail(&out->resizes, resize);
    }
    *resize = (struct resize){position, cols, rows};
    flush(socket);
}

size_t api_socket_backlog(const struct api_socket *socket) {
    const struct outflow *out = &socket->outflow;
    if (!out->input)
        return 0;
    return out->input->len - out->input_sent + out->resizes.length * sizeof(struct resize);
}

void api_socket_set_paused(struct api_socket *socket, bool paused) {
    struct outflow *out = &socket->outflow;
    if (!is_live(socket) || paused == out->paused)
        return;
    out->paused = paused;
    out->overdrawing = false;
    update_reading(socket);
}
