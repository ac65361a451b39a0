#include "channel_rig.h"

#include "../../src/core/guest/channel/program.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

struct channel_rig rig;

/* The linker takes these in place of base/timer.c and program.c. */
struct uv_timer_s {
    struct timer *timer;
    int64_t due_at;
};

static int64_t now_ms = 1000000;
static GList *timers; /* in the order in which they fall due */
static char *nonce;

int64_t clock_ms(void) {
    return now_ms;
}

static int is_later(const void *new, const void *old) {
    return ((const struct uv_timer_s *)new)->due_at >= ((const struct uv_timer_s *)old)->due_at;
}

void timer_start(struct timer *timer, int64_t delay_ms, void (*expired)(void *), void *context) {
    timer_stop(timer);
    *timer = (struct timer){g_new(struct uv_timer_s, 1), expired, context};
    *timer->handle = (struct uv_timer_s){timer, now_ms + MAX(delay_ms, 0)};
    timers = g_list_insert_sorted(timers, timer->handle, is_later);
}

void timer_stop(struct timer *timer) {
    timers = g_list_remove(timers, timer->handle);
    g_clear_pointer(&timer->handle, g_free);
}

bool timer_is_running(const struct timer *timer) {
    return timer->handle != NULL;
}

bool program_is_installed(struct account *unused G_GNUC_UNUSED, struct fault *fault G_GNUC_UNUSED) {
    return true;
}

char *program_script(struct account *unused G_GNUC_UNUSED, const char *new_nonce,
                     const char *how G_GNUC_UNUSED, const char *greeting G_GNUC_UNUSED) {
    g_free(nonce);
    nonce = g_strdup(new_nonce);
    return g_strdup("");
}

GString *program_delivery(struct account *unused G_GNUC_UNUSED, const char *same G_GNUC_UNUSED,
                          const char *machine G_GNUC_UNUSED, bool has_gzip G_GNUC_UNUSED) {
    return NULL;
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's names */
enum channel_state __real_channel_next_state(enum channel_state state, enum channel_event event);

enum channel_state __wrap_channel_next_state(enum channel_state state, enum channel_event event) {
    rig.seen[state][event] = true;
    return __real_channel_next_state(state, event);
}

int64_t __wrap_sandbox_idle_limit_sec(const struct sandbox *sandbox G_GNUC_UNUSED) {
    return IDLE_LIMIT_MS / 1000;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

void rig_run_next_timer(void) {
    cr_assert_not_null(timers, "nothing more will happen");
    const struct uv_timer_s *first = timers->data;
    struct timer *timer = first->timer;
    now_ms = MAX(now_ms, first->due_at);
    timer_stop(timer);
    timer->expired(timer->context);
}

void rig_run_for(int64_t ms) {
    int64_t end = now_ms + ms;
    while (timers && ((struct uv_timer_s *)timers->data)->due_at <= end)
        rig_run_next_timer();
    now_ms = end;
}

void rig_skip(int64_t ms) {
    now_ms += ms;
}

static struct guest_start stream_owner;
static bool sent[UINT8_MAX + 1];

static void take_bytes(struct guest_job *stream G_GNUC_UNUSED, const void *bytes, size_t size) {
    struct wire_frame frame;
    for (size_t at = 0, used;
         wire_decode((const uint8_t *)bytes + at, size - at, &frame, &used) == WIRE_DECODED;
         at += used)
        sent[frame.type] = true;
}

static size_t no_backlog(const struct guest_job *stream G_GNUC_UNUSED) {
    return 0;
}

static struct guest_job *open_stream(const struct guest_start *start,
                                     char *const *argv G_GNUC_UNUSED, int cols G_GNUC_UNUSED,
                                     int rows G_GNUC_UNUSED) {
    static const struct job_ops ops = {take_bytes, .backlog = no_backlog};
    static struct guest_job stream = {.ops = &ops};
    cr_assert_eq(rig.streams++, 0, "two connections at once");
    stream_owner = *start;
    return &stream;
}

static void close_stream(struct guest_job *stream G_GNUC_UNUSED, struct waiter *deleted,
                         bool can_wait G_GNUC_UNUSED) {
    rig.streams--;
    if (deleted)
        deleted->wake(deleted, NULL);
}

static int64_t heard_at;

static void ping(struct guest_job *stream G_GNUC_UNUSED) {
    if (!rig.is_silent)
        heard_at = now_ms + 1;
}

static int64_t silence_ms(const struct guest_job *stream G_GNUC_UNUSED) {
    return now_ms - heard_at;
}

static void print(const void *bytes, size_t size) {
    cr_assert_eq(rig.streams, 1, "there is no connection");
    heard_at = now_ms;
    stream_owner.events->output(stream_owner.context, false, bytes, size);
}

void rig_print_mark(const char *words) {
    g_autofree char *mark = g_strdup_printf("<%s:%s>", nonce, words);
    print(mark, strlen(mark));
}

void rig_send_frame(struct wire_frame frame) {
    g_autoptr(GByteArray) out = g_byte_array_new();
    stream_append_frame(out, &frame);
    print(out->data, out->len);
}

void rig_say_only_hello(void) {
    uint8_t pattern[WIRE_PATTERN_SIZE];
    wire_pattern(pattern);
    memset(sent, 0, sizeof sent);
    rig_print_mark("hi typed");
    rig_print_mark("ready");
    rig_send_frame((struct wire_frame){WIRE_HELLO, 1, .fields[HELLO_VERSION] = WIRE_VERSION,
                                       .bytes = pattern, .size = sizeof pattern});
}

void rig_say_hello(void) {
    uint8_t pattern[WIRE_PATTERN_SIZE];
    wire_pattern(pattern);
    rig_say_only_hello();
    rig_send_frame(
        (struct wire_frame){WIRE_PING, rig.channel->id, .bytes = pattern, .size = sizeof pattern});
}

void rig_end_stream(int code, bool never_started) {
    cr_assert_eq(rig.streams, 1, "there is no connection");
    stream_owner.events->ended(
        stream_owner.context,
        &(struct guest_end){&(struct fault){.code = code}, .never_started = never_started});
}

bool rig_was_sent(enum wire_type type) {
    return sent[type];
}

static void on_started(void *context G_GNUC_UNUSED) {
    rig.starts++;
}

static void on_sent(void *context G_GNUC_UNUSED) {
}

static void on_ended(void *context G_GNUC_UNUSED, const struct guest_end *end) {
    rig.ends++;
    rig.end = *end;
}

static const struct guest_events job_events = {on_started, .sent = on_sent, .ended = on_ended};

void rig_start_command(void) {
    struct guest_start start = {box, (char *[]){NULL}, &job_events, .id = 7, .name = "job"};
    g_autoptr(GBytes) text = g_bytes_new_static("true", 4);
    rig.job = channel_backend.start_command(&start, &(struct guest_script){.text = text});
}

void rig_open_terminal(void) {
    struct guest_start start = {box, (char *[]){NULL}, &job_events, .id = 7, .name = "0"};
    rig.job = channel_backend.open_terminal(&start, &(struct guest_terminal){80, 24, NULL});
    rig.job->outlasts_pause = true;
}

static void on_released(struct remote *remote G_GNUC_UNUSED, bool is_gone,
                        struct waiter *waiter G_GNUC_UNUSED) {
    rig.clean_ups += !is_gone;
}

static struct remote *track_remote(struct sandbox *sandbox G_GNUC_UNUSED,
                                   unsigned kind G_GNUC_UNUSED, const char *id G_GNUC_UNUSED) {
    static struct remote remote = {.released = on_released};
    return &remote;
}

void rig_start(void) {
    static const struct guest_transport transport = {open_stream, close_stream, ping, silence_ms};
    static const struct guest_backends backends = {&channel_backend, .transport = &transport};
    stand_in_start();
    account->settings.backends = &backends;
    account->settings.track_remote = track_remote;
    account->settings.reconnect_ms = 120000;
    account->settings.linger_ms = 300000;
    account->settings.keepalive_ms = 20000;
    rig = (struct channel_rig){.channel = channel_of(box)};
}

void rig_stop(void) {
    if (rig.job)
        channel_job_let_go(rig.job);
    stand_in_stop();
    g_clear_pointer(&nonce, g_free);
    cr_assert_eq(rig.streams, 0);
    cr_assert_null(timers);
}
