/* The calls that a service may lack: costs, lists, events, previews, snapshots and settings. */
#include "check_private.h"
#include "miosafs/core/lifecycle/lifecycle.h"

#include <errno.h>

#define EVENTS_MS 2000
#define UNUSED_PORT 47613

enum verdict try_usage(struct check *check) {
    if (!ASK_SANDBOX(check, api_get_usage))
        return find_failure(check, VERDICT_DIFFERS);
    const struct api_usage *usage = &check->answer.result.usage;
    if (isnan(usage->cost_cents) || isnan(usage->rate_cents_per_hour))
        return find(check, VERDICT_DIFFERS, "it lacks the %s",
                    isnan(usage->cost_cents) ? "cost" : "rate");
    return find(check, VERDICT_OK, "the sandbox costs %g cents an hour",
                usage->rate_cents_per_hour);
}

/* The figures are left out, as the output is for a bug report. */
enum verdict try_account_usage(struct check *check) {
    if (!ASK(check, api_get_credit))
        return find_failure(check, VERDICT_DIFFERS);
    double credit_cents = check->answer.result.usage.credit_cents;
    if (!ASK(check, api_get_spending))
        return find_failure(check, VERDICT_DIFFERS);
    return isnan(credit_cents) || isnan(check->answer.result.usage.cost_cents)
               ? find(check, VERDICT_DIFFERS, "the credit or this month's cost is missing")
               : find(check, VERDICT_OK, "the credit and this month's cost are given");
}

enum verdict try_usage_shape(struct check *check) {
    if (!ask_raw(check, "GET", API_SPENDING_PATH, NULL))
        return find_failure(check, VERDICT_SKIPPED);
    const json_t *body = check->answer.json;
    const json_t *data = json_object_get(body, "data");
    const json_t *results = json_object_get(json_is_object(data) ? data : body, "results");
    if (json_object_get(json_array_get(results, 0), "credit_cents"))
        return find(check, VERDICT_OK, "this month's cost comes in cents, in `results`");
    if (json_object_get(json_array_get(data, 0), "total_usd"))
        return find(check, VERDICT_DIFFERS, "this month's cost comes in dollars, in `data`");
    return find(check, VERDICT_SKIPPED, "it needs a row with a cost; see `account_usage`");
}

enum verdict try_processes(struct check *check) {
    if (!ASK_SANDBOX(check, api_list_processes))
        return find_failure(check, VERDICT_DIFFERS);
    return check->answer.result.is_old ? find(check, VERDICT_DIFFERS, "the list is not live")
                                       : find(check, VERDICT_OK, "they are listed");
}

enum verdict try_listeners(struct check *check) {
    return ASK_SANDBOX(check, api_list_listeners) ? find(check, VERDICT_OK, "they are listed")
                                                  : find_failure(check, VERDICT_DIFFERS);
}

static void on_event(void *context G_GNUC_UNUSED, const char *id G_GNUC_UNUSED) {
}

enum verdict try_events(struct check *check) {
    struct api_call *call =
        api_follow_events(check->account->api, on_event, answer_terms(&check->answer));
    if (wait_for(check, &check->answer.is_done, EVENTS_MS))
        return check->answer.fault.code ? find_fault(check, VERDICT_DIFFERS, &check->answer.fault)
                                        : find(check, VERDICT_DIFFERS, "the stream ends at once");
    api_call_cancel(call);
    answer_succeeds(check, &check->answer, call);
    return check->answer.result.http_status == 200
               ? find(check, VERDICT_OK, "the stream stays open")
               : find(check, VERDICT_DIFFERS, "no stream begins in %d s", EVENTS_MS / 1000);
}

/* Private, and of a port on which nothing listens. */
enum verdict try_previews(struct check *check) {
    if (!AWAIT(check, lifecycle_publish, check->sandbox, UNUSED_PORT, false))
        return find_failure(check, check->fault.code == EINVAL ? VERDICT_SKIPPED : VERDICT_FAILED);
    ask_raw(check, "GET", "~/previews", NULL);
    if (!AWAIT(check, lifecycle_unpublish, check->sandbox, UNUSED_PORT))
        return find_failure(check, VERDICT_FAILED);
    return json_is_array(json_object_get(check->answer.json, "data"))
               ? find(check, VERDICT_OK, "a private one comes and goes")
               : find(check, VERDICT_DIFFERS, "they are not listed in `data`");
}

enum verdict try_snapshots(struct check *check) {
    if (sandbox_runs_soma(check->sandbox))
        return find(check, VERDICT_SKIPPED, "this runtime has none");
    if (!ASK_SANDBOX(check, api_list_snapshots))
        return find_failure(check, api_result_is_unsupported(&check->answer.result)
                                       ? VERDICT_DIFFERS
                                       : VERDICT_FAILED);
    int64_t began = clock_ms();
    if (!AWAIT(check, lifecycle_snapshot, check->sandbox, "check"))
        return find_failure(check, VERDICT_FAILED);
    double took = (double)(clock_ms() - began) / 1000;
    if (ASK_SANDBOX(check, api_list_snapshots) && check->answer.result.rows->len == 1)
        check->snapshot = g_array_index(check->answer.result.rows, struct api_snapshot, 0);
    return AWAIT(check, lifecycle_unsnapshot, check->sandbox, "check")
               ? find(check, VERDICT_OK, "one was ready after %.1f s, and is deleted", took)
               : find_failure(check, VERDICT_FAILED);
}

enum verdict try_snapshot_keep(struct check *check) {
    if (!*check->snapshot.id)
        return find(check, VERDICT_SKIPPED, "no snapshot was listed");
    return *check->snapshot.expires_at
               ? find(check, VERDICT_DIFFERS, "a snapshot expires in spite of `keep`")
               : find(check, VERDICT_OK, "a snapshot that is taken with `keep` does not expire");
}

/* Longer than its timeout, so that it changes nothing. */
enum verdict try_settings(struct check *check) {
    return AWAIT(check, lifecycle_set_idle, check->sandbox, CHECK_TIMEOUT_SEC + 1)
               ? find(check, VERDICT_OK, "a new idle timeout shows")
               : find_failure(check, VERDICT_FAILED);
}

bool move_timeouts(struct check *check) {
    static const struct {
        enum timeout_kind kind;
        int64_t seconds;
    } steps[] = {
        {TIMEOUT_MAIN, CHECK_TIMEOUT_SEC - 1},
        {TIMEOUT_MAIN, CHECK_TIMEOUT_SEC},
        {TIMEOUT_IDLE, CHECK_TIMEOUT_SEC + 2},
        {TIMEOUT_IDLE, CHECK_TIMEOUT_SEC + 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        if (!AWAIT(check, lifecycle_set_timeout, check->sandbox, steps[i].kind, steps[i].seconds))
            return false;
    }
    return true;
}

enum verdict try_timeouts(struct check *check) {
    return move_timeouts(check)
               ? find(check, VERDICT_OK, "both can be raised and lowered while it runs")
               : find_failure(check, VERDICT_FAILED);
}
