/* rename, always_on, idle, and the timeouts that kept commands raise. */
#include "errand.h"
#include "miosafs/base/text.h"
#include "verb.h"

#define LANE "settings"
#define HOURS_A_MONTH 730

static errand_step send_timeout;

static struct api_setting setting_of(const struct errand *errand) {
    const struct errand_order *order = &errand->order;
    struct api_setting setting = {order->words[0], -1, -1, -1};
    if (order->number < 0)
        setting.always_on = order->is_on;
    else if (order->begin == send_timeout)
        setting.timeout_sec = order->number;
    else if (!setting.name)
        setting.idle_timeout_sec = order->number;
    return setting;
}

/* What the service accepts and does not show counts as set. */
static bool is_set(const struct errand *errand) {
    const struct api_sandbox *facts = errand->sandbox->facts;
    struct api_setting setting = setting_of(errand);
    if (setting.name)
        return g_strcmp0(facts->name, setting.name) == 0;
    int64_t shown = setting.always_on >= 0     ? facts->always_on
                    : setting.timeout_sec >= 0 ? facts->timeout_sec
                                               : facts->idle_timeout_sec;
    return shown < 0 ? !errand->refusal.code
                     : shown == MAX(setting.always_on, errand->order.number);
}

static void on_rate_known(struct errand *errand, struct api_result *result) {
    double rate = result->fault ? NAN : result->usage.running_rate_cents_per_hour;
    struct fault note;
    fault_set(&note, 0, "write `always_on 0` to undo that",
              "the sandbox no longer times out, which costs about $%s a month",
              text_of_figure(rate * HOURS_A_MONTH / 100, 2).text);
    if (!isnan(rate))
        sandbox_report(errand->sandbox, "ctl", &note);
    errand_end(errand, NULL);
}

static void look(struct errand *errand);

static void on_looked(struct errand *errand, struct api_result *result) {
    sandbox_learn(errand->sandbox, g_steal_pointer(&result->sandbox), errand->asked);
    if (!is_set(errand))
        errand_doubt(errand, look, "the service has accepted the setting, and not applied it");
    else if (setting_of(errand).always_on == 1)
        errand->call = api_get_usage(errand->api, errand->id, errand_glance(errand, on_rate_known));
    else
        errand_end(errand, NULL);
}

static void look(struct errand *errand) {
    errand->call = api_get_sandbox(errand->api, errand->id, errand_look(errand, on_looked));
}

static void on_sent(struct errand *errand, struct api_result *result G_GNUC_UNUSED) {
    sandbox_distrust_facts(errand->sandbox);
    look(errand);
}

static void send_setting(struct errand *errand) {
    struct api_setting setting = setting_of(errand);
    errand->call =
        api_update_sandbox(errand->api, errand->id, &setting, errand_change(errand, on_sent));
}

/* `extend` is the documented way, but it is not known to leave a sleeping sandbox asleep. */
static void send_timeout(struct errand *errand) {
    if (sandbox_is_running(errand->sandbox, &(struct fault){0}))
        errand->call = api_change_sandbox(errand->api, errand->id, API_EXTEND, errand->order.number,
                                          errand_change(errand, on_sent));
    else
        send_setting(errand);
}

bool lifecycle_foresee_rename(struct sandbox *sandbox, const char *name, struct fault *fault) {
    const struct sandbox *namesake = lifecycle_find_namesake(sandbox->account, name);
    if (namesake && namesake != sandbox)
        *fault = lifecycle_name_taken(name);
    return !namesake || namesake == sandbox;
}

/* The service may allow two of a name, which would rename both directories. */
static void on_listed(struct waiter *step, const struct fault *fault) {
    struct errand *errand = CONTAINER_OF(step, struct errand, step);
    struct fault taken;
    if (fault || !lifecycle_foresee_rename(errand->sandbox, errand->order.words[0], &taken))
        errand_end(errand, fault ? fault : &taken);
    else
        send_setting(errand);
}

static void list_first(struct errand *errand) {
    bool seems_free =
        lifecycle_foresee_rename(errand->sandbox, errand->order.words[0], &(struct fault){0});
    errand->step.wake = on_listed;
    account_refresh(errand->sandbox->account, seems_free ? FACTS_FRESH_MS : 0, true, &errand->step);
}

void lifecycle_rename(struct sandbox *sandbox, const char *name, struct waiter *waiter) {
    errand_start(sandbox, &(struct errand_order){list_first, LANE, .words = {name}}, waiter);
}

void lifecycle_set_always_on(struct sandbox *sandbox, bool is_on, struct waiter *waiter) {
    errand_start(
        sandbox,
        &(struct errand_order){send_setting, LANE, .number = -1, .is_on = is_on, .undoes = !is_on},
        waiter);
}

void lifecycle_set_idle(struct sandbox *sandbox, int64_t seconds, struct waiter *waiter) {
    errand_start(sandbox, &(struct errand_order){send_setting, LANE, .number = seconds}, waiter);
}

void lifecycle_set_timeout(struct sandbox *sandbox, enum timeout_kind kind, int64_t seconds,
                           struct waiter *waiter) {
    errand_start(sandbox,
                 &(struct errand_order){kind == TIMEOUT_MAIN ? send_timeout : send_setting, LANE,
                                        .number = seconds, .undoes = true},
                 waiter);
}
