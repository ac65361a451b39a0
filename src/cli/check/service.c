/* The shapes of the service's replies, and the life of the check's sandbox. */
#include "check_private.h"
#include "miosafs/cli/mount/daemon.h"
#include "miosafs/core/lifecycle/lifecycle.h"

#include <errno.h>

#define ROUND_TRIPS 5
/* How long a create whose reply was lost may take to show. */
#define LATE_CREATE_MS 10000
#define LIST_AGAIN_MS 1000
#define DESTROY_TRIES 3
#define DESTROY_OUTAGE_TIMEOUTS 2

static void on_local_ready(void *context, const char *url, const char *key) {
    struct check *check = context;
    check->account = daemon_create_account(&check->setup, url, key);
    check->local_start.waiter.wake(&check->local_start.waiter, NULL);
}

static void on_local_ended(void *context, const struct fault *fault) {
    struct check *check = context;
    if (check->account)
        api_abandon(check->account->api, fault);
    check->local_start.waiter.wake(&check->local_start.waiter, fault);
}

static bool reach_server(struct check *check) {
    const struct setup *setup = &check->setup;
    if (!setup->is_local) {
        check->account =
            daemon_create_account(setup, setup->credentials.base_url, setup->credentials.key);
        return true;
    }
    awaited_waiter(&check->local_start);
    check->local = local_server_start(
        setup->state_dir, &(struct local_server_events){on_local_ready, on_local_ended, check});
    return awaited_succeeds(check, &check->local_start);
}

enum verdict try_service(struct check *check) {
    if (!reach_server(check))
        return find_failure(check, VERDICT_FAILED);
    for (int i = 0; i < ROUND_TRIPS; i++) {
        int64_t began_us = g_get_monotonic_time();
        if (!ASK(check, api_check_key))
            return find_failure(check, VERDICT_FAILED);
        double took_ms = (double)(g_get_monotonic_time() - began_us) / 1000;
        check->round_trip_ms = i == 0 ? took_ms : MIN(check->round_trip_ms, took_ms);
    }
    return find(check, VERDICT_OK, "%s takes the key; miosafs " MIOSAFS_VERSION,
                check->account->settings.server);
}

enum verdict try_rate_headers(struct check *check) {
    int64_t limit = api_status(check->account->api).rate_limit;
    if (limit > 0)
        return find(check, VERDICT_OK, "%" G_GINT64_FORMAT " requests in a window", limit);
    return find(check, check->setup.is_local ? VERDICT_OK : VERDICT_DIFFERS, "it names no limit");
}

enum verdict try_listing(struct check *check) {
    if (!AWAIT(check, account_refresh, check->account, 0, true) ||
        !ask_raw(check, "GET", "/sandboxes?limit=1", NULL))
        return find_failure(check, VERDICT_FAILED);
    const json_t *page = check->answer.json;
    if (json_is_boolean(json_object_get(json_object_get(page, "meta"), "has_next_page")))
        return find(check, VERDICT_OK, "pages say whether another follows");
    return find(check, VERDICT_DIFFERS, "%s",
                json_object_get(page, "page") ? "pages give a total" : "there are no pages");
}

static const char *shape_of(const struct answer *answer, const char **code) {
    const json_t *body = answer->json;
    const json_t *error = json_object_get(body, "error");
    const json_t *first = json_array_get(json_object_get(body, "errors"), 0);
    *code = json_string_value(json_object_get(json_is_object(error) ? error
                                              : first               ? first
                                                                    : body,
                                              "code"));
    if (!body)
        return *answer->text ? "it is no JSON" : "it is empty";
    if (json_is_object(error))
        return json_object_get(error, "message") ? NULL : "it has no message";
    return error   ? "`error` is a text"
           : first ? "it has a list of `errors`"
           : *code ? "its code is at the top"
                   : "it has no code";
}

enum verdict try_error_body(struct check *check) {
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *path = g_strconcat("/sandboxes/", id, NULL);
    if (!ask_raw(check, "GET", path, NULL))
        return find_failure(check, VERDICT_FAILED);
    if (check->answer.result.http_status != 404)
        return find(check, VERDICT_DIFFERS, "an unknown sandbox gives HTTP %ld",
                    check->answer.result.http_status);
    const char *code, *shape = shape_of(&check->answer, &code);
    bool is_lower = code && g_ascii_islower(*code);
    if (!shape && !is_lower && code && check->answer.has_request_id)
        return find(check, VERDICT_OK, "a 404 has a code, a message and a request id");
    return find(check, VERDICT_DIFFERS, "in a 404's body, %s%s%s",
                shape ? shape : "`error` is an object",
                is_lower ? ", and codes are in lower case" : "",
                check->answer.has_request_id ? "" : ", and it has no request id");
}

/* The service may have ignored the name, or made two. */
static struct sandbox *find_own_except(struct check *check, const struct sandbox *other) {
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(check->account);
    for (guint i = 0; i < sandboxes->len; i++) {
        struct sandbox *sandbox = sandboxes->pdata[i];
        const char *name = sandbox->facts->name;
        if (sandbox != other && sandbox->phase != SANDBOX_GONE &&
            (sandbox->was_made_here || g_strcmp0(name, check->name) == 0 ||
             g_strcmp0(name, check->copy_name) == 0))
            return sandbox;
    }
    return NULL;
}

static struct sandbox *find_own(struct check *check) {
    return find_own_except(check, NULL);
}

static bool is_outcome_unknown(int code) {
    return code == EIO || code == ETIMEDOUT || code == EHOSTUNREACH;
}

/* A signal does not interrupt it, or the sandbox might appear after the clean-up. */
static bool create(struct check *check, const char *size) {
    struct api_blueprint blueprint = {check->name, .size = size, .timeout_sec = CHECK_TIMEOUT_SEC,
                                      .persistent = -1};
    check->may_have_created = check->is_uninterruptible = true;
    bool is_made = AWAIT(check, lifecycle_create, check->account, &blueprint, NULL);
    check->create_is_unconfirmed = is_outcome_unknown(check->fault.code);
    return is_made;
}

enum verdict try_create(struct check *check) {
    int64_t began = clock_ms();
    uint64_t requests = api_status(check->account->api).requests;
    if (!create(check, "xs") &&
        (check->fault.code != EINVAL || find_own(check) || !create(check, NULL)))
        return find_failure(check, VERDICT_FAILED);
    if (!find_own(check))
        return find(check, VERDICT_FAILED, "it is not listed under its name");
    check->sandbox = sandbox_ref(find_own(check));
    requests = api_status(check->account->api).requests - requests;
    return find(check, VERDICT_OK, "%s was ready after %.1f s and %u requests", check->name,
                (double)(clock_ms() - began) / 1000, (unsigned)requests);
}

enum verdict try_envelope(struct check *check) {
    if (!refresh_facts(check) || !ask_raw(check, "GET", "~", NULL))
        return find_failure(check, VERDICT_FAILED);
    if (json_is_object(json_object_get(check->answer.json, "data")))
        return find(check, VERDICT_OK, "objects come inside `data`");
    return find(check, check->setup.is_local ? VERDICT_OK : VERDICT_DIFFERS, "objects come bare");
}

enum verdict try_fields(struct check *check) {
    const struct api_sandbox *facts = check->sandbox->facts;
    bool has_size = check->setup.is_local ||
                    (facts->cpu_count >= 0 && facts->memory_mb >= 0 && facts->disk_size_mb >= 0);
    const struct {
        const char *name;
        bool is_there;
    } fields[] = {
        {"ready", facts->ready >= 0},
        {"persistent", facts->persistent >= 0},
        {"always_on", facts->always_on >= 0},
        {"the timeout that was asked for", facts->timeout_sec == CHECK_TIMEOUT_SEC},
        {"timeout_remaining_ms", facts->timeout_remaining_ms >= 0},
        {"the size in figures", has_size},
    };
    g_autoptr(GString) missing = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (!fields[i].is_there)
            g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", fields[i].name);
    }
    return missing->len ? find(check, VERDICT_DIFFERS, "a sandbox lacks %s", missing->str)
                        : find(check, VERDICT_OK, "a sandbox has all that `status` shows");
}

enum verdict try_runtime(struct check *check) {
    const char *runtime = check->sandbox->facts->runtime;
    return find(check, sandbox_runs_soma(check->sandbox) ? VERDICT_DIFFERS : VERDICT_OK, "%.40s",
                runtime ? runtime : "not named");
}

static bool list(struct check *check) {
    wait_out_outage(check, DESTROY_OUTAGE_TIMEOUTS);
    return AWAIT(check, account_refresh, check->account, 0, true);
}

static bool destroy(struct check *check, struct sandbox *sandbox) {
    for (int i = 0; i < DESTROY_TRIES; i++) {
        bool is_up = wait_out_outage(check, DESTROY_OUTAGE_TIMEOUTS);
        if (AWAIT(check, lifecycle_change, sandbox, API_DESTROY, 0) || !is_up)
            break;
    }
    return !check->fault.code;
}

/* After a create or fork whose outcome is unknown, it may take a while to be listed. */
static void await_late(struct check *check, bool is_unconfirmed) {
    int64_t end = clock_ms() + is_unconfirmed * LATE_CREATE_MS;
    while (list(check) && !find_own_except(check, check->sandbox) && clock_ms() < end)
        wait_for(check, NULL, LIST_AGAIN_MS);
}

static enum verdict examine_copy(struct check *check, const struct sandbox *copy) {
    if (!ASK(check, api_exec, copy->facts->id, &(struct api_exec){TICKER_RUNS, EXEC_SEC}))
        return find_failure(check, VERDICT_FAILED);
    if (check->answer.result.exit.timed_out)
        return find(check, VERDICT_FAILED, "a command in the copy does not end");
    return check->answer.result.exit.code == 0
               ? find(check, VERDICT_DIFFERS, "a copy holds the source's processes too")
               : find(check, VERDICT_OK, "a copy holds only the disk, and no process");
}

/* As with a create, no signal interrupts it. The trial `destroy` removes any copy that is left. */
enum verdict try_fork(struct check *check) {
    struct api_blueprint blueprint = {check->copy_name, .timeout_sec = CHECK_TIMEOUT_SEC,
                                      .persistent = -1};
    if (sandbox_runs_soma(check->sandbox))
        return find(check, VERDICT_SKIPPED, "this runtime has none");
    if (!start_ticker(check) || check->is_interrupted)
        return find_failure(check, VERDICT_SKIPPED);
    check->is_uninterruptible = true;
    bool is_made = AWAIT(check, lifecycle_create, check->account, &blueprint, check->sandbox);
    struct fault refusal = check->fault;
    if (!is_made)
        await_late(check, is_outcome_unknown(refusal.code));
    struct sandbox *copy = find_own_except(check, check->sandbox);
    enum verdict verdict;
    if (copy)
        sandbox_ref(copy);
    if (!is_made)
        verdict =
            find_fault(check, refusal.code == EDQUOT ? VERDICT_SKIPPED : VERDICT_FAILED, &refusal);
    else if (copy)
        verdict = examine_copy(check, copy);
    else
        verdict = find(check, VERDICT_FAILED, "the copy is not listed");
    if (copy)
        destroy(check, copy);
    else if (is_outcome_unknown(refusal.code))
        g_string_append(check->finding, "; the copy is not listed, but may have been made");
    sandbox_unref(copy);
    ask_exec(check, "rm -f " TICKS);
    return verdict;
}

enum verdict try_destroy(struct check *check) {
    if (!check->may_have_created)
        return find(check, VERDICT_SKIPPED, "nothing was made");
    trial_terminal_delete(check, &check->terminal);
    if (!check->sandbox)
        await_late(check, check->create_is_unconfirmed);
    if (!check->sandbox && !find_own(check))
        return check->create_is_unconfirmed
                   ? find(check, VERDICT_FAILED, "%s is not listed, but may have been made",
                          check->name)
                   : find(check, VERDICT_SKIPPED, "nothing was made");
    if (!check->sandbox)
        check->sandbox = sandbox_ref(find_own(check));
    struct sandbox *own = sandbox_ref(check->sandbox);
    for (int i = 0; own && i < DESTROY_TRIES && destroy(check, own); i++) {
        sandbox_unref(own);
        list(check);
        own = find_own(check) ? sandbox_ref(find_own(check)) : NULL;
    }
    if (!own)
        return find(check, VERDICT_OK, "%s is gone", check->name);
    find_failure(check, VERDICT_FAILED);
    g_string_append_printf(check->finding, "; %s is left", sandbox_directory(own));
    sandbox_unref(own);
    return VERDICT_FAILED;
}

enum verdict try_destroyed(struct check *check) {
    if (!check->sandbox->was_destroyed || !ask_raw(check, "GET", "~", NULL))
        return find(check, VERDICT_SKIPPED, "it needs `destroy`");
    return check->answer.result.http_status == 404
               ? find(check, VERDICT_OK, "a destroyed sandbox gives 404")
               : find(check, VERDICT_DIFFERS, "a destroyed sandbox gives HTTP %ld",
                      check->answer.result.http_status);
}

enum verdict try_round_trip(struct check *check) {
    return find(check, VERDICT_OK, "%.1f ms, the shortest of %d requests", check->round_trip_ms,
                ROUND_TRIPS);
}
