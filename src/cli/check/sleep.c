/* What keeps a sandbox awake, as `timeout_remaining_ms` shows it, and what wakes it. */
#include "check_private.h"
#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/core/lifecycle/lifecycle.h"

#include <errno.h>

/* The service may count in whole seconds. */
#define IDLE_MS 2500
#define SETTLING_MS 300 /* for a reset to show */
#define SLACK_MS 1200
#define PAUSE_MS 2000
#define FROZEN_GAP_SEC 1.5
#define LASTING_FILE "/var/tmp/miosafs-check"

struct clock_reading {
    int64_t left_ms, asked_at, answered_at;
};

static bool read_clock(struct check *check, struct clock_reading *reading) {
    wait_for(check, NULL, SETTLING_MS);
    reading->asked_at = clock_ms();
    bool is_read = refresh_facts(check);
    reading->answered_at = clock_ms();
    reading->left_ms = check->sandbox->facts->timeout_remaining_ms;
    if (!is_read)
        find_failure(check, VERDICT_SKIPPED);
    else if (reading->left_ms < 0)
        find(check, VERDICT_SKIPPED, "the time left is not given");
    return is_read && reading->left_ms >= 0;
}

/* Idles, acts, and sees whether that has reset the idle timer. False if there is no telling. */
static bool watch_clock(struct check *check, void (*act)(struct check *), bool *was_reset) {
    struct clock_reading before, after;
    if (!read_clock(check, &before))
        return false;
    wait_for(check, NULL, IDLE_MS);
    if (act)
        act(check);
    if (check->request_fault.code)
        find_fault(check, VERDICT_SKIPPED, &check->request_fault);
    if (check->request_fault.code || !read_clock(check, &after))
        return false;
    *was_reset = after.left_ms > before.left_ms - (after.asked_at - before.answered_at) + SLACK_MS;
    return true;
}

static enum verdict expect(struct check *check, void (*act)(struct check *), bool should_reset,
                           const char *what) {
    bool was_reset;
    if (!watch_clock(check, act, &was_reset))
        return VERDICT_SKIPPED;
    return find(check, was_reset == should_reset ? VERDICT_OK : VERDICT_FAILED,
                "%s %s the idle timer", what, was_reset ? "resets" : "does not reset");
}

enum verdict try_idle_clock(struct check *check) {
    bool was_reset;
    if (!watch_clock(check, NULL, &was_reset))
        return VERDICT_SKIPPED;
    return was_reset ? find(check, VERDICT_SKIPPED,
                            "the time left does not count down, or asking for it resets it")
                     : find(check, VERDICT_OK, "the time left counts down, with a terminal open");
}

static enum verdict expect_of_terminal(struct check *check, void (*act)(struct check *),
                                       bool should_reset, const char *what) {
    enum verdict verdict =
        check->terminal.has_ended ? VERDICT_SKIPPED : expect(check, act, should_reset, what);
    return check->terminal.has_ended ? find(check, VERDICT_SKIPPED, "the terminal has ended")
                                     : verdict;
}

static void await_output(struct check *check) {
    g_autoptr(GString) output G_GNUC_UNUSED = trial_terminal_answer(check, &check->terminal);
}

enum verdict try_idle_output(struct check *check) {
    trial_terminal_type(&check->terminal, "sleep 3");
    trial_terminal_await(check, &check->terminal, "<BEGIN>");
    return expect_of_terminal(check, await_output, false, "a terminal's output");
}

static void ping(struct check *check) {
    unsigned pongs = api_socket_traits(check->terminal.socket).pongs;
    api_socket_ping(check->terminal.socket);
    for (int i = 0; i < 50 && api_socket_traits(check->terminal.socket).pongs == pongs; i++)
        wait_for(check, NULL, POLL_MS);
}

enum verdict try_idle_pings(struct check *check) {
    return expect_of_terminal(check, ping, false, "a ping");
}

static void ask_for_reports(struct check *check) {
    static const char *const paths[] = {"~/usage", "~/previews", "~/snapshots"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        if (!ask_raw(check, "GET", paths[i], NULL))
            check->request_fault = check->fault;
        else if (check->answer.result.http_status == 429 || check->answer.result.http_status >= 500)
            fault_set(&check->request_fault, EIO, "", "%s gives HTTP %ld", paths[i] + 2,
                      check->answer.result.http_status);
    }
}

enum verdict try_idle_reports(struct check *check) {
    return expect(check, ask_for_reports, false, "asking for usage, previews and snapshots");
}

static void type(struct check *check) {
    g_autoptr(GString) output G_GNUC_UNUSED = trial_terminal_ask(check, &check->terminal, "true");
}

enum verdict try_idle_input(struct check *check) {
    return expect_of_terminal(check, type, true, "typing");
}

static bool has_sample;

static void on_sample(struct sandbox *sandbox G_GNUC_UNUSED, const char *text G_GNUC_UNUSED,
                      size_t size G_GNUC_UNUSED) {
    has_sample = true;
}

static void on_feed_ended(struct sandbox *sandbox G_GNUC_UNUSED,
                          const struct fault *fault G_GNUC_UNUSED, bool was_refused G_GNUC_UNUSED) {
}

static void await_sample(struct check *check) {
    has_sample = false;
    wait_for(check, &has_sample, check->account->settings.timeout_ms);
}

enum verdict try_idle_feed(struct check *check) {
    static const struct channel_feed_events feed = {on_sample, on_feed_ended};
    enum verdict verdict;
    channel_feed(check->sandbox, &feed);
    await_sample(check);
    if (!has_sample)
        verdict = find(check, VERDICT_FAILED, "no sample comes");
    else if (check->has & HAS_CLOCK)
        verdict = expect(check, await_sample, false, "a feed");
    else
        verdict = find(check, VERDICT_SKIPPED, "samples come, but it needs `idle_clock`");
    channel_feed(check->sandbox, NULL);
    return verdict;
}

static enum verdict change(struct check *check, enum api_change wanted, const char *done) {
    int64_t began = clock_ms();
    return AWAIT(check, lifecycle_change, check->sandbox, wanted, 0)
               ? find(check, VERDICT_OK, "it %s after %.1f s", done,
                      (double)(clock_ms() - began) / 1000)
               : find_failure(check, VERDICT_FAILED);
}

bool start_ticker(struct check *check) {
    static const char ticker[] =
        "setsid sh -c 'for i in $(seq 600); do read -r t _ </proc/uptime; echo $t; sleep 0.1; "
        "[ -e " TICKS " ] || exit; done' >" TICKS " 2>&1 </dev/null & "
        "until [ -s " TICKS " ]; do sleep 0.1; done";
    return ask_exec(check, ticker);
}

enum verdict try_pause(struct check *check) {
    if (!sandbox_is_persistent(check->sandbox))
        return find(check, VERDICT_SKIPPED, "the sandbox is not persistent");
    start_ticker(check);
    return change(check, API_PAUSE, "was paused");
}

static bool is_awake(struct check *check) {
    if (!refresh_facts(check))
        check->request_fault = check->fault;
    return check->sandbox->phase != SANDBOX_PAUSED;
}

enum verdict try_asleep(struct check *check) {
    ask_for_reports(check);
    wait_for(check, NULL, PAUSE_MS / 2);
    if (is_awake(check))
        return find(check, VERDICT_FAILED,
                    "it runs after being asked for usage, previews and snapshots");
    if (!trial_terminal_create(check, &check->terminal, NULL) &&
        check->terminal.fault.code != EHOSTDOWN)
        check->request_fault = check->terminal.fault;
    trial_terminal_delete(check, &check->terminal);
    wait_for(check, NULL, PAUSE_MS / 2);
    if (is_awake(check))
        return find(
            check, VERDICT_FAILED,
            "it runs after being asked for a terminal, as a channel may do just after a pause");
    if (check->request_fault.code)
        return find_fault(check, VERDICT_SKIPPED, &check->request_fault);
    return find(check, VERDICT_OK, "asking for usage or a terminal does not wake it");
}

enum verdict try_resume(struct check *check) {
    return change(check, API_RESUME, "ran again");
}

enum verdict try_paused_processes(struct check *check) {
    if (!ask_exec(check, "sleep 1; cat " TICKS "; " TICKER_RUNS))
        return find_failure(check, VERDICT_SKIPPED);
    if (check->answer.result.exit.code != 0)
        return find(check, VERDICT_DIFFERS, "they do not outlast a pause");
    double first = 0, latest = 0, gap = 0;
    for (char *at = check->answer.text, *end; *at; at = end) {
        double tick = g_ascii_strtod(at, &end);
        if (end == at)
            break;
        first = first > 0 ? first : tick;
        gap = MAX(gap, latest > 0 ? tick - latest : 0);
        latest = tick;
    }
    /* A guest's clock may stand still too, and then there is no gap. */
    bool ran_on = gap < FROZEN_GAP_SEC && latest - first > PAUSE_MS / 1000.0 + 0.8;
    return ran_on ? find(check, VERDICT_DIFFERS, "they seem to run on during a pause")
                  : find(check, VERDICT_OK, "they stand still, and then go on");
}

enum verdict try_stop(struct check *check) {
    if (!sandbox_is_persistent(check->sandbox))
        return find(check, VERDICT_SKIPPED, "the sandbox is not persistent");
    if (!ask_exec(check, "echo written >" LASTING_FILE))
        return find_failure(check, VERDICT_SKIPPED);
    return change(check, API_STOP, "was stopped");
}

enum verdict try_stopped_timeouts(struct check *check) {
    bool has_moved = move_timeouts(check);
    if (check->sandbox->phase != SANDBOX_STOPPED)
        return find(check, VERDICT_FAILED, "it is %s after they were set",
                    sandbox_state(check->sandbox));
    return has_moved ? find(check, VERDICT_OK, "both can be set, and it stays stopped")
                     : find_failure(check, VERDICT_DIFFERS);
}

enum verdict try_stopped_files(struct check *check) {
    if (change(check, API_RESUME, "ran again") != VERDICT_OK)
        return VERDICT_FAILED;
    if (!ask_exec(check, "cat " LASTING_FILE " && exit; [ -w /var/tmp ] || echo refused"))
        return find_failure(check, VERDICT_SKIPPED);
    if (g_str_equal(check->answer.text, "written\n"))
        return find(check, VERDICT_OK, "/var/tmp outlasts a stop");
    return find(check, VERDICT_DIFFERS, "/var/tmp %s",
                *check->answer.text ? "cannot be written" : "does not outlast a stop");
}
