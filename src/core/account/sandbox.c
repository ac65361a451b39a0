#include "miosafs/core/account/sandbox.h"

#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"
#include "miosafs/core/account/events.h"
#include "miosafs/core/env/env.h"

#include <errno.h>

/* Beyond the time for which an unused channel lingers. */
#define CHANNEL_PROOF_MS 30000
#define GONE_LINGER_MS 60000

/* The service's words, but for "changing". */
static const char *const phase_names[] = {
    [SANDBOX_RUNNING] = "running",   [SANDBOX_PAUSED] = "paused", [SANDBOX_STOPPED] = "stopped",
    [SANDBOX_CHANGING] = "changing", [SANDBOX_BROKEN] = "error",  [SANDBOX_GONE] = "destroyed",
};

static enum sandbox_phase phase_of(const struct api_sandbox *facts) {
    for (enum sandbox_phase phase = 0; phase < G_N_ELEMENTS(phase_names); phase++) {
        if (g_strcmp0(phase_names[phase], facts->state) == 0)
            return phase == SANDBOX_RUNNING && facts->ready == 0 ? SANDBOX_CHANGING : phase;
    }
    return SANDBOX_CHANGING;
}

static void forget_names(struct account *account) {
    g_clear_pointer(&account->by_name, g_hash_table_unref);
}

static void forget(void *context) {
    struct sandbox *sandbox = context;
    sandbox->forgotten = true;
    waitlist_wake(&sandbox->sessions, NULL);
    forget_names(sandbox->account);
    g_hash_table_remove(sandbox->account->by_id, sandbox->facts->id);
}

static void enter_phase(struct sandbox *sandbox, enum sandbox_phase phase, uint64_t asked) {
    bool is_listed = sandbox->facts_tick > 0;
    sandbox->facts_tick = asked;
    sandbox->facts_at = clock_ms();
    if (phase == sandbox->phase)
        return;
    if (phase == SANDBOX_GONE && is_listed)
        events_announce(sandbox, "destroyed", NULL);
    if (phase == SANDBOX_GONE || sandbox->phase == SANDBOX_GONE)
        forget_names(sandbox->account);
    if (phase == SANDBOX_GONE && sandbox->account->state == ACCOUNT_OPEN)
        timer_start(&sandbox->forget_timer, GONE_LINGER_MS, forget, sandbox);
    else
        timer_stop(&sandbox->forget_timer);
    if (is_listed)
        trace("sandbox sandbox=%s phase=%s", sandbox->facts->id, phase_names[phase]);
    sandbox->phase = phase;
    sandbox->resumes += phase == SANDBOX_RUNNING;
    sandbox->changes++;
    waitlist_wake(&sandbox->phase_changed, NULL);
}

struct sandbox *sandbox_create(struct account *account, struct api_sandbox *facts, uint64_t asked) {
    struct sandbox *sandbox = g_rc_box_new0(struct sandbox);
    sandbox->account = account;
    sandbox->facts = facts;
    sandbox->found_tick = account->ticks;
    forget_names(account);
    enter_phase(sandbox, phase_of(facts), asked);
    return sandbox;
}

struct sandbox *sandbox_ref(struct sandbox *sandbox) {
    return g_rc_box_acquire(sandbox);
}

static void clear(void *memory) {
    struct sandbox *sandbox = memory;
    env_destroy(sandbox->env);
    g_datalist_clear(&sandbox->parts);
    error_log_finish(&sandbox->errors);
    api_sandbox_destroy(sandbox->facts);
    g_free(sandbox->directory);
}

void sandbox_unref(struct sandbox *sandbox) {
    if (sandbox)
        g_rc_box_release_full(sandbox, clear);
}

void sandbox_announce_created(struct sandbox *sandbox) {
    const struct api_sandbox *facts = sandbox->facts;
    if (sandbox->phase != SANDBOX_GONE)
        events_announce(sandbox, "created",
                        (struct event_key[]){TEXT_KEY("name", facts->name),
                                             TEXT_KEY("state", facts->state),
                                             TEXT_KEY("size", facts->size),
                                             {0}});
}

static void announce_change(struct sandbox *sandbox, const char *event, const char *key,
                            const char *old, const char *new) {
    char previous[32];
    g_snprintf(previous, sizeof previous, "previous_%s", key);
    if (g_strcmp0(old, new) != 0)
        events_announce(sandbox, event,
                        (struct event_key[]){TEXT_KEY(key, new), TEXT_KEY(previous, old), {0}});
}

void sandbox_learn(struct sandbox *sandbox, struct api_sandbox *facts, uint64_t asked) {
    if (asked < sandbox->facts_tick || sandbox->forgotten || sandbox->was_destroyed ||
        !g_str_equal(facts->id, sandbox->facts->id)) {
        api_sandbox_destroy(facts);
        return;
    }
    if (g_strcmp0(facts->name, sandbox->facts->name) != 0)
        forget_names(sandbox->account);
    struct api_sandbox *old = sandbox->facts;
    bool was_gone = sandbox->phase == SANDBOX_GONE;
    sandbox->facts = facts;
    if (!was_gone && phase_of(facts) != SANDBOX_GONE) {
        announce_change(sandbox, "renamed", "name", old->name, facts->name);
        announce_change(sandbox, "state", "state", old->state, facts->state);
    }
    api_sandbox_destroy(old);
    enter_phase(sandbox, phase_of(facts), asked);
    if (was_gone)
        sandbox_announce_created(sandbox);
}

void sandbox_learn_gone(struct sandbox *sandbox, uint64_t asked) {
    if (asked >= sandbox->facts_tick)
        enter_phase(sandbox, SANDBOX_GONE, asked);
}

void sandbox_note_output(struct sandbox *sandbox) {
    sandbox->output_tick = ++sandbox->account->ticks;
}

void sandbox_expire_files(struct sandbox *sandbox) {
    sandbox->files_expired_ticks[0] = sandbox->files_expired_ticks[1] = ++sandbox->account->ticks;
}

void sandbox_distrust_facts(struct sandbox *sandbox) {
    sandbox->facts_tick = ++sandbox->account->ticks;
    sandbox->facts_at = clock_ms() - FACTS_FRESH_MS;
    sandbox->changes++;
}

static void ask(struct sandbox *sandbox);

static void end_refresh(struct sandbox *sandbox, const struct fault *fault) {
    bool was_overtaken = sandbox->refresh_tick < sandbox->facts_tick &&
                         clock_ms() - sandbox->facts_at >= FACTS_FRESH_MS;
    if (!fault && was_overtaken) {
        ask(sandbox);
    } else {
        sandbox->refresh_is_reserved = false;
        waitlist_wake(&sandbox->refreshed, fault);
    }
    sandbox_unref(sandbox);
}

static void on_relisted(struct waiter *relisted, const struct fault *fault) {
    struct sandbox *sandbox = CONTAINER_OF(relisted, struct sandbox, relisted);
    g_autofree struct fault *doubtful_404 = g_steal_pointer(&sandbox->doubtful_404);
    end_refresh(sandbox, fault ? doubtful_404 : NULL);
}

static void on_refreshed(void *context, struct api_result *result) {
    struct sandbox *sandbox = context;
    const struct fault *fault = result->fault;
    sandbox->refresh = NULL;
    if (!fault) {
        sandbox_learn(sandbox, g_steal_pointer(&result->sandbox), sandbox->refresh_tick);
    } else if (fault->code == ENOENT) {
        sandbox_learn_gone(sandbox, sandbox->refresh_tick);
        fault = NULL;
    } else if (result->http_status == 404) {
        sandbox->doubtful_404 = g_memdup2(fault, sizeof *fault);
        sandbox->relisted.wake = on_relisted;
        account_refresh(sandbox->account, 0, sandbox->refresh_is_reserved, &sandbox->relisted);
        return;
    }
    end_refresh(sandbox, fault);
}

static void ask(struct sandbox *sandbox) {
    struct api_terms terms = {
        .done = on_refreshed,
        .context = sandbox_ref(sandbox),
        .reserved = sandbox->refresh_is_reserved,
    };
    sandbox->refresh_tick = ++sandbox->account->ticks;
    sandbox->refresh = api_get_sandbox(sandbox->account->api, sandbox->facts->id, &terms);
}

void sandbox_promote_refresh(struct sandbox *sandbox) {
    sandbox->refresh_is_reserved = true;
    api_call_promote(sandbox->refresh);
}

void sandbox_refresh(struct sandbox *sandbox, int64_t max_age_ms, bool reserved,
                     struct waiter *waiter) {
    if (sandbox->phase == SANDBOX_GONE || clock_ms() - sandbox->facts_at < max_age_ms) {
        waiter->wake(waiter, NULL);
        return;
    }
    waitlist_add(&sandbox->refreshed, waiter);
    if (reserved)
        sandbox_promote_refresh(sandbox);
    if (!sandbox->refresh && !sandbox->doubtful_404)
        ask(sandbox);
}

void sandbox_explain_delay(const struct sandbox *sandbox, struct fault *fault) {
    if (sandbox->refresh)
        api_call_explain_delay(sandbox->refresh, fault);
    else
        *fault = *sandbox->doubtful_404;
}

bool sandbox_is_proven_by_channel(const struct sandbox *sandbox) {
    return sandbox->has_open_channel &&
           clock_ms() - sandbox->facts_at < sandbox->account->settings.linger_ms + CHANNEL_PROOF_MS;
}

const struct runtime_traits *sandbox_runtime(const struct sandbox *sandbox) {
    static const struct runtime_traits soma = {4096, 3600, true, true, true};
    static const struct runtime_traits usual = {80 * 1024, .exec_timeout_max_sec = 86400};
    static const struct runtime_traits unknown = {4096, .exec_timeout_max_sec = 86400};
    if (sandbox_runs_soma(sandbox))
        return &soma;
    bool is_firecracker = g_strcmp0(sandbox->facts->runtime, "firecracker") == 0;
    return is_firecracker || sandbox_is_local(sandbox) ? &usual : &unknown;
}

bool sandbox_runs_soma(const struct sandbox *sandbox) {
    return g_strcmp0(sandbox->facts->runtime, "soma") == 0;
}

bool sandbox_is_local(const struct sandbox *sandbox) {
    return g_strcmp0(sandbox->facts->runtime, "local") == 0;
}

bool sandbox_is_persistent(const struct sandbox *sandbox) {
    int persistent = sandbox->facts->persistent;
    return persistent < 0 ? !sandbox_runs_soma(sandbox) : persistent;
}

const char *sandbox_state(const struct sandbox *sandbox) {
    if (sandbox->phase == SANDBOX_GONE)
        return "destroyed";
    return sandbox->facts->state ? sandbox->facts->state : "unknown";
}

bool sandbox_is_running(const struct sandbox *sandbox, struct fault *fault) {
    const char *state = sandbox_state(sandbox);
    switch (sandbox->phase) {
    case SANDBOX_RUNNING:
        return !sandbox->falling_asleep || fault_set(fault, EHOSTDOWN, "write `resume` to its ctl",
                                                     "the sandbox is being paused or stopped");
    case SANDBOX_GONE:
        return fault_set(fault, ENOENT, "create a new one", "the sandbox was destroyed");
    case SANDBOX_BROKEN:
        return fault_set(fault, EHOSTDOWN, "destroy it and create a new one",
                         "the sandbox is in state error");
    case SANDBOX_CHANGING:
        return fault_set(fault, EHOSTDOWN, "try again soon", "the sandbox is %s",
                         g_str_equal(state, "running") ? "not ready yet" : state);
    default:
        return fault_set(fault, EHOSTDOWN, "write `resume` to its ctl", "the sandbox is %s", state);
    }
}

int64_t sandbox_idle_limit_sec(const struct sandbox *sandbox) {
    const struct api_sandbox *facts = sandbox->facts;
    if (facts->always_on == 1)
        return -1;
    if (facts->idle_timeout_sec > 0 &&
        (facts->idle_timeout_sec < facts->timeout_sec || facts->timeout_sec <= 0))
        return facts->idle_timeout_sec;
    return facts->timeout_sec > 0 ? facts->timeout_sec : -1;
}

void sandbox_explain_end(const struct sandbox *sandbox, int64_t age_ms, struct fault *fault) {
    static const char cure[] = "before long work, write `extend SECONDS` to the sandbox's ctl";
    const struct api_sandbox *facts = sandbox->facts;
    const char *state = sandbox->phase == SANDBOX_RUNNING ? "stopping" : sandbox_state(sandbox);
    int64_t limit_sec = sandbox_idle_limit_sec(sandbox);
    bool is_idle_limit = limit_sec != facts->timeout_sec;
    bool has_passed = facts->timeout_remaining_ms == 0 || age_ms / 1000 + 1 >= limit_sec;
    if (sandbox->was_destroyed || sandbox->falling_asleep || sandbox->phase == SANDBOX_BROKEN)
        fault_set(fault, EHOSTDOWN, "look at its status", "the sandbox was %s", state);
    else if (limit_sec > 0 && has_passed)
        fault_set(fault, EHOSTDOWN, cure,
                  "the sandbox was %s, as its %stimeout of %" G_GINT64_FORMAT
                  " s passed; output is no activity, so long work needs `extend`",
                  state, is_idle_limit ? "idle " : "", limit_sec);
    else
        fault_set(fault, EHOSTDOWN, cure,
                  "the sandbox was %s: it was told to, or its timeout passed with no `extend`",
                  state);
}

bool sandbox_takes_work(const struct sandbox *sandbox, struct fault *fault) {
    return account_is_open(sandbox->account, fault) &&
           (sandbox->phase != SANDBOX_GONE || sandbox_is_running(sandbox, fault));
}

static void on_env_note(void *context, const struct fault *note) {
    sandbox_report(context, "env", note);
}

struct env *sandbox_env(struct sandbox *sandbox) {
    if (!sandbox->env)
        sandbox->env = env_create(sandbox->account->settings.state_dir, sandbox->facts->id,
                                  on_env_note, sandbox);
    return sandbox->env;
}

void sandbox_report(struct sandbox *sandbox, const char *path, const struct fault *fault) {
    g_autofree char *full_path = g_build_filename(sandbox_directory(sandbox), path, NULL);
    g_autoptr(GBytes) line = error_line(full_path, fault);
    error_log_add(&sandbox->errors, line);
    error_log_add(&sandbox->account->errors, line);
}

void sandbox_report_late(struct sandbox *sandbox, const char *path, const struct fault *fault) {
    sandbox_report(sandbox, path, fault);
    error_log_mark_late(&sandbox->errors);
    error_log_mark_late(&sandbox->account->errors);
}

void sandbox_clear_last_error(struct sandbox *sandbox) {
    if (sandbox->account->errors.late == sandbox->errors.late)
        error_log_clear_late(&sandbox->account->errors);
    error_log_clear_late(&sandbox->errors);
}

int64_t sandbox_time_left_ms(const struct sandbox *sandbox) {
    int64_t left = sandbox->facts->timeout_remaining_ms;
    if (left < 0 || sandbox->phase == SANDBOX_GONE)
        return -1;
    return sandbox->phase == SANDBOX_RUNNING ? MAX(left - (clock_ms() - sandbox->facts_at), 0)
                                             : left;
}

static void append_text(GString *out, const char *key, const char *text) {
    if (text && *text)
        text_append_field(out, key, "%s", text);
}

static void append_count(GString *out, const char *key, int64_t count, int64_t unit) {
    if (count >= 0)
        text_append_field(out, key, "%" G_GINT64_FORMAT, count * unit);
}

void sandbox_append_status(const struct sandbox *sandbox, GString *out) {
    const struct api_sandbox *facts = sandbox->facts;
    int64_t left_ms = sandbox_time_left_ms(sandbox);
    append_text(out, "id", facts->id);
    append_text(out, "name", facts->name);
    append_text(out, "state", sandbox_state(sandbox));
    append_count(out, "ready", sandbox->phase == SANDBOX_GONE ? 0 : facts->ready, 1);
    append_text(out, "size", facts->size);
    append_count(out, "cpu_count", facts->cpu_count, 1);
    append_count(out, "memory_bytes", facts->memory_mb, 1 << 20);
    append_count(out, "disk_bytes", facts->disk_size_mb, 1 << 20);
    append_text(out, "template", facts->template_id);
    append_text(out, "runtime", facts->runtime);
    append_count(out, "persistent", facts->persistent, 1);
    append_count(out, "always_on", facts->always_on, 1);
    append_count(out, "timeout_sec", facts->timeout_sec, 1);
    append_count(out, "idle_timeout_sec", facts->idle_timeout_sec, 1);
    append_count(out, "timeout_remaining_sec", left_ms < 0 ? -1 : left_ms / 1000, 1);
    g_autoptr(GDateTime) created =
        facts->created_at ? g_date_time_new_from_iso8601(facts->created_at, NULL) : NULL;
    if (created)
        append_text(out, "created_at", text_of_time(g_date_time_to_unix(created)).text);
}

GBytes *sandbox_status_json(const struct sandbox *sandbox) {
    GString *out = g_string_new(NULL);
    /* Once it is gone the service has no object, and its last one would say that it runs. */
    if (sandbox->phase == SANDBOX_GONE && phase_of(sandbox->facts) != SANDBOX_GONE)
        g_string_printf(out, "{\"id\":\"%s\",\"state\":\"destroyed\"}\n", sandbox->facts->id);
    else
        g_string_printf(out, "%s\n", sandbox->facts->json);
    return g_string_free_to_bytes(out);
}
