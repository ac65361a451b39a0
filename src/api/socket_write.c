/* What is written to a terminal's socket and when: input, resizes, pings, and flow control. */
#include "socket_private.h"

#include <errno.h>
#include <stdlib.h>

/* The service's limit is unknown, and the vendor's own client sends a terminal no more. */
#define FRAME_MAX 4096
/* An idle terminal keeps no larger buffer. */
#define SMALL 4096
/* Then other terminals get a turn. */
#define FRAMES_PER_TURN 32
#define DRAIN_CHECK_MS 20
#define DRAINED_BELOW (32 * 1024)
/* More than a tty takes unread. A server that holds input back cannot see a ping behind it. */
#define INPUT_SURELY_TAKEN 4096

struct resize {
    uint64_t position;
    int cols, rows;
};

static bool is_live(const struct api_socket *socket) {
    return socket->phase == SOCKET_UPGRADED || socket->phase == SOCKET_OPEN;
}

/* Nothing is noticed while the socket is not read, so the kernel is asked. */
static void notice_finished_peer(struct api_socket *socket) {
    socket->writer.peer_finished |=
        socket_stream_tcp_info(socket->stream).tcpi_state != TCP_ESTABLISHED;
}

static bool has_frames(const struct api_socket *socket) {
    const struct socket_writer *out = &socket->writer;
    return !out->broken && !out->peer_finished &&
           (out->ping_due || out->pong || api_socket_backlog(socket) > 0);
}

static void update_watch(struct api_socket *socket) {
    struct socket_writer *out = &socket->writer;
    bool reading = !out->paused || out->peer_finished ||
                   (out->overdrawing && out->overdraft < SOCKET_OVERDRAFT_MAX);
    if (!is_live(socket))
        return;
    if (!reading)
        out->ping_unanswered = false; /* its answer cannot be read */
    out->reading = reading;
    socket_stream_watch(socket->stream, reading,
                        out->owes_sent_event ||
                            (has_frames(socket) && !timer_is_running(&out->drain_timer)));
}

static void on_keepalive(void *context);

static void make_next_frame(struct api_socket *socket, uint32_t mask) {
    struct socket_writer *out = &socket->writer;
    const struct resize *resize = g_queue_peek_head(&out->resizes);
    if (out->pong) {
        g_autoptr(GBytes) pong = g_steal_pointer(&out->pong);
        websocket_append_frame(out->frames, WEBSOCKET_PONG, g_bytes_get_data(pong, NULL),
                               g_bytes_get_size(pong), mask);
    } else if (out->ping_due) {
        out->ping_due = false;
        /* It may follow a drain, whose output was no answer to it. */
        out->ping_unanswered = out->reading;
        timer_start(&out->keepalive_timer, socket->api->config.keepalive_ms, on_keepalive, socket);
        websocket_append_frame(out->frames, WEBSOCKET_PING, "?", 1, mask);
    } else if (resize && resize->position == out->position) {
        g_autofree char *text = g_strdup_printf("{\"type\":\"resize\",\"cols\":%d,\"rows\":%d}",
                                                resize->cols, resize->rows);
        websocket_append_frame(out->frames, WEBSOCKET_TEXT, text, strlen(text), mask);
        g_free(g_queue_pop_head(&out->resizes));
    } else if (out->input->len > out->input_sent) {
        size_t size = MIN(out->input->len - out->input_sent, FRAME_MAX);
        if (resize)
            size = MIN(size, resize->position - out->position);
        websocket_append_frame(out->frames, WEBSOCKET_BINARY, out->input->data + out->input_sent,
                               size, mask);
        out->input_sent += size;
        out->position += size;
        out->sent_since_pong += size;
    }
}

static void discard_sent_input(struct socket_writer *out) {
    if (out->input_sent == out->input->len && out->input_sent > SMALL) {
        g_byte_array_unref(out->input);
        out->input = g_byte_array_new();
        out->input_sent = 0;
    } else if (out->input_sent > out->input->len / 2) {
        g_byte_array_remove_range(out->input, 0, (guint)out->input_sent);
        out->input_sent = 0;
    }
}

static void check_drained(void *context);

static void check_drained_later(struct api_socket *socket) {
    int64_t two_round_trips_ms = socket_stream_tcp_info(socket->stream).tcpi_rtt / 500;
    timer_start(&socket->writer.drain_timer, DRAIN_CHECK_MS + two_round_trips_ms, check_drained,
                socket);
}

static void check_drained(void *context) {
    struct api_socket *socket = context;
    struct socket_writer *out = &socket->writer;
    if (!is_live(socket))
        return;
    /* On a busy machine, this timer may come before the socket's turn to be read. */
    size_t drained = out->overdraft - out->overdraft_checked;
    if (out->reading && drained + socket_stream_unread(socket->stream) >= DRAINED_BELOW) {
        out->overdraft_checked = out->overdraft;
        check_drained_later(socket);
        return;
    }
    notice_finished_peer(socket);
    out->ping_due = out->ping_due && out->reading;
    update_watch(socket);
}

/* Whether it is safe to write now. If not, a writable event follows once it is. */
static bool drain_first(struct api_socket *socket) {
    struct socket_writer *out = &socket->writer;
    if (out->paused && !out->overdrawing) {
        out->overdrawing = true;
        out->overdraft = out->overdraft_checked = 0;
        check_drained_later(socket);
    }
    return !timer_is_running(&out->drain_timer);
}

static void make_frames(struct api_socket *socket) {
    uint32_t masks[FRAMES_PER_TURN];
    size_t count = MIN(api_socket_backlog(socket) / FRAME_MAX + 3, FRAMES_PER_TURN);
    arc4random_buf(masks, count * sizeof *masks);
    for (size_t i = 0; i < count; i++)
        make_next_frame(socket, masks[i]);
    discard_sent_input(&socket->writer);
}

/* After a failure the reading ends the socket, once it has delivered what arrived. */
static void send_frames(struct api_socket *socket) {
    struct socket_writer *out = &socket->writer;
    size_t sent = 0;
    ssize_t count = 1;
    while (sent < out->frames->len &&
           (count = socket_stream_write(socket->stream, out->frames->data + sent,
                                        out->frames->len - sent)) > 0)
        sent += (size_t)count;
    out->broken = count < 0;
    g_byte_array_remove_range(out->frames, 0, (guint)sent);
    if (sent > SMALL && api_socket_backlog(socket) == 0)
        g_free(g_byte_array_steal(out->frames, NULL));
}

/* Writes directly, without waiting for a writable event: that would double a keystroke's cost. */
static void flush(struct api_socket *socket) {
    struct socket_writer *out = &socket->writer;
    if (has_frames(socket) && drain_first(socket)) {
        /* Writers wait only behind a large backlog, which any flush may be the one to clear. */
        out->owes_sent_event |= api_socket_backlog(socket) > SMALL;
        if (out->frames->len == 0)
            make_frames(socket);
        send_frames(socket);
    }
    update_watch(socket);
}

void writer_resume(struct api_socket *socket) {
    if (!is_live(socket))
        return;
    flush(socket);
    if (socket->writer.owes_sent_event) {
        socket->writer.owes_sent_event = false;
        socket->events->sent(socket->context);
        update_watch(socket);
    }
}

void writer_answer_ping(struct api_socket *socket, const void *bytes, size_t size) {
    g_bytes_unref(socket->writer.pong);
    socket->writer.pong = g_bytes_new(bytes, size);
}

void writer_send_close(struct api_socket *socket, int code) {
    websocket_append_close(socket->writer.frames, code, arc4random());
    send_frames(socket);
}

static bool is_peer_dead(const struct api_socket *socket) {
    const struct socket_writer *out = &socket->writer;
    struct tcp_info tcp = socket_stream_tcp_info(socket->stream);
    bool unacknowledged = (tcp.tcpi_retransmits >= TCP_TRIES || tcp.tcpi_probes >= TCP_TRIES) &&
                          tcp.tcpi_last_ack_recv > socket->api->config.keepalive_ms;
    bool ping_may_be_held_back = out->sent_since_pong > INPUT_SURELY_TAKEN && !out->broken;
    /* After this process was stopped, the answer may be waiting. */
    return unacknowledged || (out->ping_unanswered && !ping_may_be_held_back &&
                              socket_stream_unread(socket->stream) == 0);
}

static void on_keepalive(void *context) {
    struct api_socket *socket = context;
    struct socket_writer *out = &socket->writer;
    if (!is_live(socket))
        return;
    if (is_peer_dead(socket)) {
        fault_set(&socket->fault, ETIMEDOUT, "check the network, and start a new terminal",
                  "the terminal's connection was lost: its server stopped answering pings");
        api_doubt_connections(socket->api, clock_ms() - socket->api->config.keepalive_ms);
        socket_end(socket);
        return;
    }
    timer_start(&out->keepalive_timer, socket->api->config.keepalive_ms, on_keepalive, socket);
    if (!out->reading) {
        notice_finished_peer(socket);
        update_watch(socket);
    }
    /* With the overdraft spent, only TCP's own probes watch the peer. */
    if (out->reading || !out->overdrawing) {
        out->ping_due = out->ping_unanswered = true;
        flush(socket);
    }
}

void writer_start(struct api_socket *socket) {
    struct socket_writer *out = &socket->writer;
    out->input = g_byte_array_new();
    out->frames = g_byte_array_new();
    out->reading = true;
    out->ping_due = true; /* its answer shows that no refusal is on its way */
    timer_start(&out->keepalive_timer, socket->api->config.keepalive_ms, on_keepalive, socket);
}

void writer_heard(struct api_socket *socket, size_t output_size, bool is_pong) {
    struct socket_writer *out = &socket->writer;
    out->ping_unanswered = false;
    if (is_pong)
        out->sent_since_pong = 0;
    if (out->overdrawing) {
        out->overdraft += output_size;
        update_watch(socket);
    }
}

void writer_finish(struct api_socket *socket) {
    struct socket_writer *out = &socket->writer;
    timer_stop(&out->drain_timer);
    timer_stop(&out->keepalive_timer);
    g_clear_pointer(&out->input, g_byte_array_unref);
    g_clear_pointer(&out->frames, g_byte_array_unref);
    g_clear_pointer(&out->pong, g_bytes_unref);
    g_queue_clear_full(&out->resizes, g_free);
}

void api_socket_write(struct api_socket *socket, const void *bytes, size_t size) {
    if (!is_live(socket))
        return;
    g_byte_array_append(socket->writer.input, bytes, (guint)size);
    flush(socket);
}

void api_socket_resize(struct api_socket *socket, int cols, int rows) {
    if (!is_live(socket))
        return;
    struct socket_writer *out = &socket->writer;
    uint64_t position = out->position + out->input->len - out->input_sent;
    struct resize *resize = g_queue_peek_tail(&out->resizes);
    if (!resize || resize->position != position) {
        resize = g_new(struct resize, 1);
        g_queue_push_tail(&out->resizes, resize);
    }
    *resize = (struct resize){position, cols, rows};
    flush(socket);
}

void api_socket_ping(struct api_socket *socket) {
    socket->writer.ping_due = true;
    if (is_live(socket))
        flush(socket);
}

size_t api_socket_backlog(const struct api_socket *socket) {
    const struct socket_writer *out = &socket->writer;
    if (!out->input)
        return 0;
    return out->frames->len + out->input->len - out->input_sent +
           out->resizes.length * sizeof(struct resize);
}

void api_socket_set_paused(struct api_socket *socket, bool paused) {
    struct socket_writer *out = &socket->writer;
    if (!is_live(socket) || paused == out->paused)
        return;
    out->paused = paused;
    out->overdrawing = false;
    if (!paused)
        notice_finished_peer(socket);
    update_watch(socket);
}
