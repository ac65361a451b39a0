#include "miosafs/local/relay.h"

#include "miosafs/base/timer.h"
#include "miosafs/local/limits.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <wslay/wslay.h>

enum {
    OUTPUT_FRAME_BYTES = 16 * 1024,
    /* More than a PTY holds. What comes later is from background jobs, which may never end. */
    OUTPUT_AFTER_EXIT_BYTES = 256 * 1024,
    FAREWELL_MS = 5000,
    HEARTBEAT_MS = 10000,
    CLOSE_SANDBOX_NOT_RUNNING = 4009,
};

enum phase {
    PHASE_LIVE,
    PHASE_DRAINING, /* the shell has ended; its last output is being sent */
    PHASE_CLOSING,  /* the PTY is closed; waiting for the client's close, however slowly it reads */
};

/* A message from the client that the PTY has not taken yet. */
struct input {
    struct winsize size; /* of a resize, which has no bytes */
    size_t length;
    size_t written;
    uint8_t bytes[];
};

struct relay {
    struct relay_ends ends;
    wslay_event_context_ptr websocket;
    enum phase phase;
    GQueue inputs;
    bool pty_deserted; /* no process has its other side open */
    int exit_code;
    size_t drained_bytes;
    uint16_t close_code;   /* of a close frame that is still to be queued */
    int64_t give_up_at_ms; /* 0 until the terminal is deleted or its guest is gone */
};

static int pty_of(const struct relay *relay) {
    return relay->ends.job->fds[0];
}

static ssize_t check_transfer(struct relay *relay, ssize_t length) {
    if (length > 0)
        return length;
    bool later = length < 0 && (errno == EAGAIN || errno == EINTR);
    wslay_event_set_error(relay->websocket,
                          later ? WSLAY_ERR_WOULDBLOCK : WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
}

static ssize_t receive_bytes(wslay_event_context_ptr websocket, uint8_t *bytes, size_t room,
                             int flags G_GNUC_UNUSED, void *context) {
    struct relay *relay = context;
    if (relay->inputs.length > 0) {
        wslay_event_set_error(websocket, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    if (relay->ends.early_length == 0)
        return check_transfer(relay, recv(relay->ends.socket, bytes, room, MSG_DONTWAIT));
    size_t length = MIN(room, relay->ends.early_length);
    memcpy(bytes, relay->ends.early, length);
    relay->ends.early += length;
    relay->ends.early_length -= length;
    return (ssize_t)length;
}

static ssize_t send_bytes(wslay_event_context_ptr websocket G_GNUC_UNUSED, const uint8_t *bytes,
                          size_t length, int flags, void *context) {
    struct relay *relay = context;
    int options = MSG_DONTWAIT | MSG_NOSIGNAL | (flags & WSLAY_MSG_MORE ? MSG_MORE : 0);
    return check_transfer(relay, send(relay->ends.socket, bytes, length, options));
}

static void on_message(wslay_event_context_ptr websocket G_GNUC_UNUSED,
                       const struct wslay_event_on_msg_recv_arg *message, void *context) {
    struct relay *relay = context;
    struct winsize size = {0};
    size_t length = message->opcode == WSLAY_BINARY_FRAME ? message->msg_length : 0;
    bool resizes = message->opcode == WSLAY_TEXT_FRAME &&
                   request_parse_resize((const char *)message->msg, message->msg_length, &size);
    if (!length && !resizes)
        return;
    struct input *input = g_malloc(sizeof *input + length);
    *input = (struct input){.size = size, .length = length};
    memcpy(input->bytes, message->msg, length);
    g_queue_push_tail(&relay->inputs, input);
    sandbox_touch(relay->ends.sandbox);
}

static void queue_message(struct relay *relay, uint8_t opcode, const void *bytes, size_t length) {
    wslay_event_queue_msg(relay->websocket, &(struct wslay_event_msg){opcode, bytes, length});
}

/* False if the PTY is full. Input that nobody can read any more is dropped. */
static bool deliver(struct relay *relay, struct input *input) {
    if (relay->phase != PHASE_LIVE || relay->pty_deserted)
        return true;
    if (input->length == 0)
        ioctl(pty_of(relay), TIOCSWINSZ, &input->size);
    while (input->written < input->length) {
        ssize_t written =
            write(pty_of(relay), input->bytes + input->written, input->length - input->written);
        if (written <= 0)
            return written < 0 && errno != EAGAIN;
        input->written += (size_t)written;
    }
    return true;
}

static void deliver_inputs(struct relay *relay) {
    while (relay->inputs.head && deliver(relay, relay->inputs.head->data))
        g_free(g_queue_pop_head(&relay->inputs));
}

static void hang_up(struct relay *relay, uint16_t close_code) {
    relay->phase = PHASE_CLOSING;
    fd_clear(&relay->ends.job->fds[0]);
    relay->close_code = close_code;
}

static void forward_output(struct relay *relay) {
    uint8_t bytes[OUTPUT_FRAME_BYTES];
    ssize_t length = read(pty_of(relay), bytes, sizeof bytes);
    if (length > 0)
        queue_message(relay, WSLAY_BINARY_FRAME, bytes, (size_t)length);
    else if (length == 0 || errno != EAGAIN)
        relay->pty_deserted = true;
    if (relay->phase != PHASE_DRAINING ||
        (length > 0 && (relay->drained_bytes += (size_t)length) < OUTPUT_AFTER_EXIT_BYTES))
        return;
    g_autofree char *frame =
        g_strdup_printf("{\"type\":\"exit\",\"exit_code\":%d}", relay->exit_code);
    queue_message(relay, WSLAY_TEXT_FRAME, frame, strlen(frame));
    hang_up(relay, WSLAY_CODE_NORMAL_CLOSURE);
}

static void hear_from_guest(struct relay *relay) {
    struct report end;
    if (report_receive(relay->ends.job->channel, &end)) {
        report_close_fds(&end);
        relay->exit_code = end.exit_code;
        if (relay->phase == PHASE_LIVE)
            relay->phase = PHASE_DRAINING;
        return;
    }
    relay->give_up_at_ms = clock_ms() + FAREWELL_MS;
    if (relay->phase != PHASE_CLOSING)
        hang_up(relay,
                *relay->ends.deleted ? WSLAY_CODE_NORMAL_CLOSURE : CLOSE_SANDBOX_NOT_RUNNING);
}

/* A close frame would overtake queued messages, so it waits for them. */
static bool flush(struct relay *relay) {
    if (wslay_event_send(relay->websocket) != 0)
        return false;
    if (!relay->close_code || wslay_event_want_write(relay->websocket))
        return true;
    wslay_event_queue_close(relay->websocket, relay->close_code, NULL, 0);
    relay->close_code = 0;
    return wslay_event_send(relay->websocket) == 0;
}

/* Waits until something can move, and moves it. False when the connection is over. */
static bool step(struct relay *relay) {
    bool sending = wslay_event_want_write(relay->websocket);
    bool open = wslay_event_want_read(relay->websocket);
    bool held = relay->inputs.length > 0;
    int64_t wait_ms = relay->give_up_at_ms ? relay->give_up_at_ms - clock_ms() : HEARTBEAT_MS;
    if ((!open && !sending) || wait_ms <= 0)
        return false;
    bool pty_wanted = relay->phase != PHASE_CLOSING && !relay->pty_deserted && (held || !sending);
    struct pollfd watched[] = {
        {relay->ends.socket,
         (short)((open && !held ? POLLIN : POLLRDHUP) | (sending ? POLLOUT : 0)), 0},
        {pty_wanted ? pty_of(relay) : -1, (short)((sending ? 0 : POLLIN) | (held ? POLLOUT : 0)),
         0},
        {relay->give_up_at_ms ? -1 : relay->ends.job->channel, POLLIN, 0},
    };
    bool early = open && !held && relay->ends.early_length > 0;
    if (early || (relay->phase == PHASE_DRAINING && !sending))
        wait_ms = 0;
    else if (!held && !relay->give_up_at_ms)
        wait_ms = -1;
    int ready = poll(watched, G_N_ELEMENTS(watched), (int)wait_ms);
    /* The client's pings are stuck behind its input, so show it that this end is alive. */
    if (ready == 0 && wait_ms > 0 && held && !sending)
        queue_message(relay, WSLAY_PONG, "", 0);

    if (watched[0].revents & (POLLRDHUP | POLLHUP | POLLERR))
        return false;
    if ((early || watched[0].revents & POLLIN) && wslay_event_recv(relay->websocket) != 0)
        return false;
    if (watched[2].revents)
        hear_from_guest(relay);
    bool has_output = relay->phase == PHASE_DRAINING ||
                      (relay->phase == PHASE_LIVE && watched[1].revents & (POLLIN | POLLHUP));
    if (has_output && !sending)
        forward_output(relay);
    /* A deserted PTY is always ready: with input left over, the poll would spin. */
    if (watched[1].revents & POLLHUP)
        g_queue_clear_full(&relay->inputs, g_free);
    deliver_inputs(relay);
    return flush(relay);
}

void relay_run(struct relay_ends ends) {
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = receive_bytes,
        .send_callback = send_bytes,
        .on_msg_recv_callback = on_message,
    };
    struct relay relay = {.ends = ends};
    if (wslay_event_context_server_init(&relay.websocket, &callbacks, &relay) != 0)
        return;
    wslay_event_config_set_max_recv_msg_length(relay.websocket, MAX_FRAME_BYTES);
    setsockopt(ends.socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    while (step(&relay))
        continue;
    fd_clear(&ends.job->fds[0]);
    g_queue_clear_full(&relay.inputs, g_free);
    wslay_event_context_free(relay.websocket);
}
