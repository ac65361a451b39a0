/* rename, always_on, idle, and the timeouts that kept commands raise. */
#include "edit.h"
#include "miosafs/base/text.h"

#define QUEUE "settings"
#define HOURS_A_MONTH 730

static verb_step_fn send_timeout;

static struct api_setting setting_of(const struct lifecycle_verb *verb) {
    const struct edit_arguments *arguments = &verb->edit.arguments;
    struct api_setting setting = {arguments->words[0], -1, -1, -1};
    if (arguments->number < 0)
        setting.always_on = arguments->is_on;
    else if (arguments->begin == send_timeout)
        setting.timeout_sec = arguments->number;
    else if (!setting.name)
        setting.idle_timeout_sec = arguments->number;
    return setting;
}

/* What the service accepts and does not show counts as set. */
static bool is_set(const struct lifecycle_verb *verb) {
    const struct api_sandbox *facts = verb->sandbox->facts;
    struct api_setting setting = setting_of(verb);
    if (setting.name)
        return g_strcmp0(facts->name, setting.name) == 0;
    int64_t shown = setting.always_on >= 0     ? facts->always_on
                    : setting.timeout_sec >= 0 ? facts->timeout_sec
                                               : facts->idle_timeout_sec;
    return shown < 0 ? !verb->refusal.code
                     : shown == MAX(setting.always_on, verb->edit.arguments.number);
}

static void on_rate_known(struct lifecycle_verb *verb, struct api_result *result) {
    double rate = result->fault ? NAN : result->usage.running_rate_cents_per_hour;
    struct fault note;
    fault_set(&note, 0, "write `always_on 0` to undo that",
              "the sandbox no longer times out, which costs about $%s a month",
              text_of_figure(rate * HOURS_A_MONTH / 100, 2).text);
    if (!isnan(rate))
        sandbox_report(verb->sandbox, "ctl", &note);
    verb_end(verb, NULL);
}

static void look(struct lifecycle_verb *verb);

static void on_looked(struct lifecycle_verb *verb, struct api_result *result) {
    sandbox_learn(verb->sandbox, g_steal_pointer(&result->sandbox), verb->asked);
    if (!is_set(verb)) {
        edit_verify_again(verb, look, "the service has accepted the setting, and not applied it");
    } else if (setting_of(verb).always_on == 1) {
        struct api_terms *terms = verb_call(verb, on_rate_known);
        terms->waits_for_budget = false; /* it is only for a note */
        verb->call = api_get_usage(verb->api, verb->id, terms);
    } else {
        verb_end(verb, NULL);
    }
}

static void look(struct lifecycle_verb *verb) {
    verb->call = api_get_sandbox(verb->api, verb->id, edit_read(verb, on_looked));
}

static void on_sent(struct lifecycle_verb *verb, struct api_result *result G_GNUC_UNUSED) {
    sandbox_distrust_facts(verb->sandbox);
    look(verb);
}

static void send_setting(struct lifecycle_verb *verb) {
    struct api_setting setting = setting_of(verb);
    verb->call = api_update_sandbox(verb->api, verb->id, &setting, edit_request(verb, on_sent));
}

/* `extend` is the documented call, but it is not known to leave a sleeping sandbox asleep. */
static void send_timeout(struct lifecycle_verb *verb) {
    if (sandbox_is_running(verb->sandbox, &(struct fault){0}))
        verb->call = api_change_sandbox(verb->api, verb->id, API_EXTEND,
                                        verb->edit.arguments.number, edit_request(verb, on_sent));
    else
        send_setting(verb);
}

bool lifecycle_precheck_rename(struct sandbox *sandbox, const char *name, struct fault *fault) {
    const struct sandbox *namesake = lifecycle_find_namesake(sandbox->account, name);
    if (namesake && namesake != sandbox)
        *fault = lifecycle_name_taken(name);
    return !namesake || namesake == sandbox;
}

/* The service may allow two of a name, which would rename both directories. */
static void on_listed(struct lifecycle_verb *verb, const struct fault *fault) {
    struct fault taken;
    if (fault || !lifecycle_precheck_rename(verb->sandbox, verb->edit.arguments.words[0], &taken))
        verb_end(verb, fault ? fault : &taken);
    else
        send_setting(verb);
}

static void list_first(struct lifecycle_verb *verb) {
    bool seems_free =
        lifecycle_precheck_rename(verb->sandbox, verb->edit.arguments.words[0], &(struct fault){0});
    account_refresh(verb->account, seems_free ? FACTS_FRESH_MS : 0, true,
                    verb_await(verb, on_listed));
}

void lifecycle_rename(struct sandbox *sandbox, const char *name, struct waiter *waiter) {
    edit_start(sandbox, &(struct edit_arguments){"rename", list_first, QUEUE, .words = {name}},
               waiter);
}

void lifecycle_set_always_on(struct sandbox *sandbox, bool is_on, struct waiter *waiter) {
    edit_start(sandbox,
               &(struct edit_arguments){"always_on", send_setting, QUEUE, .number = -1,
                                        .is_on = is_on, .undoes = !is_on},
               waiter);
}

void lifecycle_set_idle(struct sandbox *sandbox, int64_t seconds, struct waiter *waiter) {
    edit_start(sandbox, &(struct edit_arguments){"idle", send_setting, QUEUE, .number = seconds},
               waiter);
}

void lifecycle_set_timeout(struct sandbox *sandbox, enum timeout_kind kind, int64_t seconds,
                           struct waiter *waiter) {
    struct edit_arguments edits[] = {
        [TIMEOUT_MAIN] = {"timeout", send_timeout, QUEUE, .number = seconds, .undoes = true},
        [TIMEOUT_IDLE] = {"idle_timeout", send_setting, QUEUE, .number = seconds, .undoes = true},
    };
    edit_start(sandbox, &edits[kind], waiter);
}
