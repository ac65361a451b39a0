/* One of ssh's channels: its bytes in both directions, and its end. */
#include "proxy.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_SIZE (64 * 1024)
/* Beyond this, input stays with libssh, which then lets the client's window close. */
#define INPUT_MAX (64 * 1024)

static int on_data(ssh_session ssh G_GNUC_UNUSED, ssh_channel own G_GNUC_UNUSED, void *bytes,
                   uint32_t size, int is_stderr, void *context) {
    struct proxy_channel *channel = context;
    if (is_stderr)
        return (int)size;
    channel->unread = channel->input->len < INPUT_MAX ? 0 : size;
    if (channel->unread)
        return 0;
    g_byte_array_append(channel->input, bytes, size);
    return (int)size;
}

static void on_eof(ssh_session ssh G_GNUC_UNUSED, ssh_channel own G_GNUC_UNUSED, void *context) {
    ((struct proxy_channel *)context)->input_has_ended = true;
}

static void on_close(ssh_session ssh G_GNUC_UNUSED, ssh_channel own G_GNUC_UNUSED, void *context) {
    ((struct proxy_channel *)context)->is_closed_by_client = true;
}

static void on_agent(ssh_session ssh G_GNUC_UNUSED, ssh_channel own G_GNUC_UNUSED, void *context) {
    ((struct proxy_channel *)context)->wants_agent = true;
}

/* The same as sshd takes. */
static void on_signal(ssh_session ssh G_GNUC_UNUSED, ssh_channel own G_GNUC_UNUSED,
                      const char *name, void *context) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (g_str_equal(name, sigabbrev_np(numbers[i])))
            ((struct proxy_channel *)context)->signals |= 1U << numbers[i];
    }
}

struct proxy_channel *channel_create(struct proxy *proxy, enum proxy_channel_kind kind,
                                     enum proxy_channel_state state) {
    if (proxy->channels.length >= PROXY_CHANNELS_MAX)
        return NULL;
    struct proxy_channel *channel = g_new(struct proxy_channel, 1);
    *channel = (struct proxy_channel){
        proxy,
        kind,
        state,
        .callbacks = {sizeof channel->callbacks, channel, on_data, on_eof, on_close, on_signal,
                      .channel_auth_agent_req_function = on_agent},
        .input = g_byte_array_new(),
        .output = g_byte_array_new(),
        .link.data = channel,
    };
    child_init(&channel->child);
    g_queue_push_tail_link(&proxy->channels, &channel->link);
    return channel;
}

void channel_adopt(struct proxy_channel *channel, ssh_channel ssh) {
    channel->ssh = ssh;
    ssh_set_channel_callbacks(ssh, &channel->callbacks);
}

static void let_go(struct proxy_channel *channel) {
    if (channel->ssh) {
        ssh_remove_channel_callbacks(channel->ssh, &channel->callbacks);
        /* Else libssh gives up its close whenever the socket is full. */
        if (channel->is_closed_by_client)
            ssh_channel_send_eof(channel->ssh);
        ssh_channel_free(g_steal_pointer(&channel->ssh));
    }
    ssh_message_free(g_steal_pointer(&channel->request));
}

void channel_destroy(struct proxy_channel *channel) {
    assert(!channel->child.pid);
    let_go(channel);
    g_queue_unlink(&channel->proxy->channels, &channel->link);
    child_finish(&channel->child);
    g_byte_array_unref(channel->input);
    g_byte_array_unref(channel->output);
    g_strfreev(channel->variables);
    g_free(channel->command);
    g_free(channel->address);
    g_free(channel);
}

/* All of it, as libssh opens the whole window again after any read. */
static void take_unread(struct proxy_channel *channel) {
    uint32_t size = channel->unread;
    guint start = channel->input->len;
    if (size == 0)
        return;
    channel->unread = 0;
    g_byte_array_set_size(channel->input, start + size);
    if (ssh_channel_read(channel->ssh, channel->input->data + start, size, 0) == (int)size)
        return;
    /* The connection has ended, and a part must not pass for the whole. */
    g_byte_array_set_size(channel->input, start);
    channel->input_has_ended = false;
}

/* What nobody can read any more is dropped. Returns whether any was taken. */
static bool pass_input(struct proxy_channel *channel) {
    GByteArray *input = channel->input;
    struct pollfd *to = &channel->child.input;
    guint waiting = input->len;
    ssize_t count = waiting > 0 && to->fd >= 0 ? write(to->fd, input->data, waiting) : 0;
    if (count < 0 && errno != EAGAIN)
        child_close(to);
    g_byte_array_remove_range(input, 0, to->fd < 0 ? waiting : (guint)MAX(count, 0));
    if (input->len == 0)
        take_unread(channel);
    if (input->len == 0 && channel->input_has_ended && to->fd >= 0) {
        shutdown(to->fd, SHUT_WR);
        child_close(to);
    }
    return count > 0;
}

static bool can_send(const struct proxy_channel *channel) {
    return ssh_channel_window_size(channel->ssh) > 0 &&
           !(ssh_get_status(channel->proxy->ssh) & SSH_WRITE_PENDING);
}

static void send_output(struct proxy_channel *channel) {
    GByteArray *output = channel->output;
    uint32_t size = MIN(output->len, ssh_channel_window_size(channel->ssh));
    if (size == 0)
        return;
    int count = (channel->output_is_stderr ? ssh_channel_write_stderr
                                           : ssh_channel_write)(channel->ssh, output->data, size);
    g_byte_array_remove_range(output, 0, count < 0 ? output->len : (guint)count);
}

static void pass_output(struct proxy_channel *channel) {
    send_output(channel);
    for (size_t i = 0; i < 2 && channel->output->len == 0; i++) {
        struct pollfd *from = &channel->child.outputs[i];
        guint8 bytes[READ_SIZE];
        if (!from->revents)
            continue;
        /* No more than can leave, so that neither output waits behind the other. */
        size_t room = CLAMP(ssh_channel_window_size(channel->ssh), 1, sizeof bytes);
        ssize_t count = read(from->fd, bytes, room);
        if (count < 0 && errno != EAGAIN) /* a socket was reset */
            child_close(&channel->child.input);
        if (count == 0 || (count < 0 && errno != EAGAIN))
            child_close(from);
        g_byte_array_append(channel->output, bytes, (guint)MAX(count, 0));
        channel->output_is_stderr = i == 1;
        send_output(channel);
    }
}

static bool has_output(const struct proxy_channel *channel) {
    const struct pollfd *outputs = channel->child.outputs;
    return channel->output->len > 0 || outputs[0].fd >= 0 || outputs[1].fd >= 0;
}

static bool has_finished(struct proxy_channel *channel) {
    if (channel->kind == PROXY_ACCEPTED)
        return channel->child.input.fd < 0;
    if (child_is_running(&channel->child))
        return false;
    if (channel->kind == PROXY_FORWARD && channel->child.status != 0)
        g_hash_table_remove(channel->proxy->reached, channel->address);
    return true;
}

static void flow(struct proxy_channel *channel) {
    bool is_session = channel->kind < PROXY_FORWARD;
    if (is_session)
        session_send_signals(channel);
    pass_input(channel);
    pass_output(channel);
    if (has_output(channel))
        return;
    bool has_ended = has_finished(channel);
    if (has_ended && is_session)
        session_send_status(channel);
    if (has_ended || !is_session)
        ssh_channel_send_eof(channel->ssh);
    if (has_ended) {
        ssh_channel_close(channel->ssh);
        child_finish(&channel->child);
        channel->state = PROXY_CLOSING;
    }
}

/* A command's input stays open unless it had ended, so that it takes no part for the whole. */
void channel_abandon(struct proxy_channel *channel) {
    if (channel->state == PROXY_ABANDONED)
        return;
    if (channel->state == PROXY_QUEUED && channel->kind == PROXY_COMMAND)
        session_start(channel);
    bool has_grace = channel->state == PROXY_FLOWING && channel->kind != PROXY_TERMINAL;
    if (has_grace)
        take_unread(channel);
    let_go(channel);
    channel->input_has_ended |= channel->kind != PROXY_COMMAND;
    channel->state = PROXY_ABANDONED;
    channel->kill_at = g_get_monotonic_time() + (has_grace ? CLIENT_GRACE_US : 0);
    child_close(&channel->child.outputs[0]);
    child_close(&channel->child.outputs[1]);
}

/* A command's child knows when that has started, and so keeps its own time. */
static void linger(struct proxy_channel *channel) {
    struct proxy_child *child = &channel->child;
    if (pass_input(channel) && channel->kill_at)
        channel->kill_at = g_get_monotonic_time() + CLIENT_GRACE_US;
    bool is_over = g_get_monotonic_time() >= channel->kill_at;
    if (has_finished(channel) || (is_over && !child->pid)) {
        channel_destroy(channel);
    } else if (channel->kind == PROXY_COMMAND && (is_over || channel->input->len == 0)) {
        child_close(&child->control);
        channel->kill_at = 0;
    } else if (is_over && channel->kill_at) {
        kill(child->pid, SIGKILL);
        channel->kill_at = 0;
    }
}

static void await_client(struct proxy_channel *channel) {
    int outcome = reverse_open_channel(channel);
    if (outcome == SSH_OK)
        channel->state = PROXY_FLOWING;
    else if (outcome != SSH_AGAIN)
        channel_abandon(channel);
}

void channel_step(struct proxy_channel *channel) {
    if (channel->is_closed_by_client)
        channel_abandon(channel);
    if (channel->state == PROXY_QUEUED)
        session_start(channel);
    else if (channel->state == PROXY_CONNECTING)
        forward_answer(channel);
    else if (channel->state == PROXY_OPENING)
        await_client(channel);
    if (channel->state == PROXY_FLOWING)
        flow(channel);
    else if (channel->state == PROXY_ABANDONED)
        linger(channel);
}

int channel_watch(struct proxy_channel *channel) {
    struct proxy_child *child = &channel->child;
    bool reads = channel->state == PROXY_FLOWING && channel->output->len == 0 && can_send(channel);
    child->input.events = channel->input->len > 0 ? POLLOUT : 0;
    child->outputs[0].events = child->outputs[1].events = reads ? POLLIN : 0;
    child->control.events = channel->state == PROXY_CONNECTING ? POLLIN : 0;
    if (channel->state == PROXY_FLOWING && child->input.fd < 0 && channel->input->len > 0)
        return 0;
    if (channel->state != PROXY_ABANDONED || !channel->kill_at)
        return -1;
    return (int)(MAX(channel->kill_at - g_get_monotonic_time(), 0) / G_TIME_SPAN_MILLISECOND) + 1;
}
