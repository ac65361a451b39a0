#include "miosafs/local/relay.h"

#include "miosafs/base/timer.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/loop.h"

#include <errno.h>
#include <libwebsockets.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

enum {
    OUTPUT_FRAME_BYTES = 16 * 1024,
    /* More than a PTY holds. What comes later is from background jobs, which may never end. */
    OUTPUT_AFTER_EXIT_BYTES = 256 * 1024,
    FAREWELL_MS = 5000,
    HELD_CHECK_MS = 500,
    HELD_CHECKS_PER_HEARTBEAT = 20,
    CLOSE_SANDBOX_NOT_RUNNING = 4009,
};

enum phase {
    PHASE_LIVE,
    PHASE_DRAINING, /* the shell has ended; its last output is being sent */
    PHASE_HUNG_UP,  /* the PTY is closed; the close frame is still to be sent */
    PHASE_CLOSING,  /* waiting for the client's close, however slowly it reads */
};

/* A part of a message from the client that the PTY has not taken yet. */
struct input {
    struct winsize size; /* of a resize, which has no bytes */
    size_t length;
    size_t written;
    char bytes[];
};

struct relay {
    struct lws *wsi;
    struct relay_ends ends;
    enum phase phase;
    struct watch pty, channel;
    bool pty_deserted; /* no process has its other side open */
    bool output_waits; /* so the socket is watched, not the PTY */

    GQueue inputs; /* while there are any, the socket is not read */
    struct timer held;
    unsigned held_checks;
    size_t message_bytes;
    GString *text; /* of an unfinished text message */

    int exit_code;
    size_t drained_bytes;
    uint16_t close_code;
    struct timer farewell; /* runs once the terminal is deleted or its guest is gone */
};

static void update(struct relay *relay);

bool relay_refuse_handshake(struct refusal *refusal) {
    return refuse(refusal, 400, "UPGRADE_REQUIRED",
                  "this route takes a WebSocket with the subprotocol " RELAY_PROTOCOL);
}

static int pty_of(const struct relay *relay) {
    return relay->ends.job->fds[0];
}

static bool has_ended(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) > 0;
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
            return (written < 0 && errno != EAGAIN) || has_ended(pty_of(relay));
        input->written += (size_t)written;
    }
    return true;
}

static void hang_up(struct relay *relay, uint16_t close_code) {
    if (relay->phase >= PHASE_HUNG_UP)
        return;
    relay->phase = PHASE_HUNG_UP;
    watch_stop(&relay->pty);
    fd_clear(&relay->ends.job->fds[0]);
    relay->close_code = close_code;
}

/* libwebsockets then meets the end of the stream, and closes as it does for any lost client. */
static void cut_off(void *context) {
    struct relay *relay = context;
    shutdown(lws_get_socket_fd(relay->wsi), SHUT_RDWR);
    hang_up(relay, LWS_CLOSE_STATUS_GOINGAWAY);
    update(relay);
}

/* The client's pings and its leaving are both stuck behind its input. */
static void check_held_client(void *context) {
    struct relay *relay = context;
    if (has_ended(lws_get_socket_fd(relay->wsi))) {
        cut_off(relay);
        return;
    }
    if (++relay->held_checks >= HELD_CHECKS_PER_HEARTBEAT)
        lws_callback_on_writable(relay->wsi);
    timer_start(&relay->held, HELD_CHECK_MS, check_held_client, relay);
}

static void on_pty(void *context, int events) {
    struct relay *relay = context;
    if (events & UV_READABLE)
        relay->output_waits = true;
    update(relay);
}

static void on_channel(void *context, int events G_GNUC_UNUSED) {
    struct relay *relay = context;
    struct report end;
    if (report_receive(relay->ends.job->channel, &end)) {
        report_close_fds(&end);
        relay->exit_code = end.exit_code;
        if (relay->phase == PHASE_LIVE)
            relay->phase = PHASE_DRAINING;
    } else {
        watch_stop(&relay->channel);
        timer_start(&relay->farewell, FAREWELL_MS, cut_off, relay);
        hang_up(relay, *relay->ends.deleted ? LWS_CLOSE_STATUS_NORMAL : CLOSE_SANDBOX_NOT_RUNNING);
    }
    update(relay);
}

/* Delivers what input it can, and waits for whatever lets something move again. */
static void update(struct relay *relay) {
    while (relay->inputs.head && deliver(relay, relay->inputs.head->data))
        g_free(g_queue_pop_head(&relay->inputs));
    bool held = relay->inputs.length > 0;
    if (held != timer_is_running(&relay->held)) {
        lws_rx_flow_control(relay->wsi, !held);
        if (held)
            timer_start(&relay->held, HELD_CHECK_MS, check_held_client, relay);
        else
            timer_stop(&relay->held);
    }
    bool live = relay->phase == PHASE_LIVE;
    int events = (relay->output_waits ? 0 : UV_READABLE) | (held ? UV_WRITABLE : 0);
    watch_set(&relay->pty, pty_of(relay), live && !relay->pty_deserted ? events : 0, on_pty, relay);
    if (live ? relay->output_waits : relay->phase != PHASE_CLOSING)
        lws_callback_on_writable(relay->wsi);
}

static void queue_input(struct relay *relay, struct winsize size, const char *bytes,
                        size_t length) {
    struct input *input = g_malloc(sizeof *input + length);
    *input = (struct input){.size = size, .length = length};
    memcpy(input->bytes, bytes, length);
    g_queue_push_tail(&relay->inputs, input);
    sandbox_touch(relay->ends.sandbox);
}

static void receive_text(struct relay *relay, const char *bytes, size_t length) {
    if (!relay->text)
        relay->text = g_string_new(NULL);
    g_string_append_len(relay->text, bytes, (gssize)length);
    if (!lws_is_final_fragment(relay->wsi))
        return;
    g_autoptr(GString) text = g_steal_pointer(&relay->text);
    struct winsize size;
    if (request_parse_resize(text->str, text->len, &size))
        queue_input(relay, size, "", 0);
}

void relay_receive(struct relay *relay, const char *bytes, size_t length) {
    if (relay->phase != PHASE_LIVE)
        return;
    relay->message_bytes += length;
    if (relay->message_bytes + lws_remaining_packet_payload(relay->wsi) > MAX_FRAME_BYTES)
        hang_up(relay, LWS_CLOSE_STATUS_MESSAGE_TOO_LARGE);
    else if (!lws_frame_is_binary(relay->wsi))
        receive_text(relay, bytes, length);
    else if (length > 0)
        queue_input(relay, (struct winsize){0}, bytes, length);
    if (lws_is_final_fragment(relay->wsi))
        relay->message_bytes = 0;
    update(relay);
}

static size_t read_output(struct relay *relay, unsigned char *bytes) {
    ssize_t length = read(pty_of(relay), bytes, OUTPUT_FRAME_BYTES);
    if (length == 0 || (length < 0 && errno != EAGAIN))
        relay->pty_deserted = true;
    relay->output_waits = length > 0;
    return (size_t)MAX(length, 0);
}

/* Fills in the next frame, if one is due, and returns its length, or -1. */
static ssize_t next_frame(struct relay *relay, unsigned char *bytes,
                          enum lws_write_protocol *kind) {
    if (relay->phase == PHASE_CLOSING)
        return -1;
    /*
     * Not lws_close_reason: that closes the socket 5 s later, and anything a slow client then sends
     * draws a reset, which destroys the output that it has not read yet.
     */
    if (relay->phase == PHASE_HUNG_UP) {
        const uint8_t frame[] = {0x88, 2, (uint8_t)(relay->close_code >> 8),
                                 (uint8_t)relay->close_code};
        memcpy(bytes, frame, sizeof frame);
        relay->phase = PHASE_CLOSING;
        *kind = LWS_WRITE_HTTP;
        return sizeof frame;
    }
    if (relay->held_checks >= HELD_CHECKS_PER_HEARTBEAT) {
        relay->held_checks = 0;
        *kind = LWS_WRITE_PONG;
        return 0;
    }
    size_t length = relay->drained_bytes < OUTPUT_AFTER_EXIT_BYTES ? read_output(relay, bytes) : 0;
    if (relay->phase == PHASE_DRAINING)
        relay->drained_bytes += length;
    *kind = length > 0 ? LWS_WRITE_BINARY : LWS_WRITE_TEXT;
    if (length > 0)
        return (ssize_t)length;
    if (relay->phase == PHASE_LIVE)
        return -1;
    hang_up(relay, LWS_CLOSE_STATUS_NORMAL);
    return g_snprintf((char *)bytes, OUTPUT_FRAME_BYTES, "{\"type\":\"exit\",\"exit_code\":%d}",
                      relay->exit_code);
}

bool relay_write(struct relay *relay) {
    unsigned char buffer[LWS_PRE + OUTPUT_FRAME_BYTES];
    enum lws_write_protocol kind;
    ssize_t length = next_frame(relay, buffer + LWS_PRE, &kind);
    if (length >= 0 && lws_write(relay->wsi, buffer + LWS_PRE, (size_t)length, kind) < 0)
        return false;
    update(relay);
    return true;
}

/* libwebsockets answers a close, which is wrong only if that was the answer to ours. */
bool relay_hear_close(struct relay *relay) {
    bool is_answer = relay->phase == PHASE_CLOSING;
    hang_up(relay, LWS_CLOSE_STATUS_NORMAL);
    relay->phase = PHASE_CLOSING;
    update(relay);
    return !is_answer;
}

struct relay *relay_create(struct lws *wsi, struct relay_ends ends) {
    struct relay *relay = g_new(struct relay, 1);
    *relay = (struct relay){.wsi = wsi, .ends = ends};
    watch_set(&relay->channel, ends.job->channel, UV_READABLE, on_channel, relay);
    update(relay);
    return relay;
}

void relay_destroy(struct relay *relay) {
    if (!relay)
        return;
    watch_stop(&relay->pty);
    watch_stop(&relay->channel);
    timer_stop(&relay->held);
    timer_stop(&relay->farewell);
    g_queue_clear_full(&relay->inputs, g_free);
    if (relay->text)
        g_string_free(relay->text, TRUE);
    g_free(relay);
}
