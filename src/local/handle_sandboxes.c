#include "miosafs/base/text.h"
#include "miosafs/local/handlers.h"
#include "miosafs/local/limits.h"

struct response *handle_whoami(struct call *call G_GNUC_UNUSED) {
    return response_of_json(json_pack("{ssss}", "runtime", "local", "version", MIOSAFS_VERSION));
}

static bool get_positive(struct call *call, const char *name, int64_t *number) {
    const char *text = call_argument(call, name);
    return !text || text_to_number(text, 1, G_MAXINT, number) ||
           refuse(&call->refusal, 422, "VALIDATION_ERROR", "%s must be a number from 1", name);
}

struct response *handle_list(struct call *call) {
    int64_t page = 1;
    int64_t limit = 50;
    if (!get_positive(call, "page", &page) || !get_positive(call, "limit", &limit))
        return NULL;
    limit = MIN(limit, MAX_PAGE_ROWS);
    size_t total;
    json_t *rows = sandboxes_describe((size_t)((page - 1) * limit), (size_t)limit, &total);
    int pages = (int)(((int64_t)total + limit - 1) / limit);
    return response_of_json(json_pack("{so s{si si si si sb}}", "data", rows, "meta", "page",
                                      (int)page, "limit", (int)limit, "total", (int)total,
                                      "total_pages", pages, "has_next_page", page < pages));
}

struct response *handle_show(struct call *call) {
    return response_of_json(sandbox_describe(call->sandbox));
}

struct response *handle_create(struct call *call) {
    struct sandbox_spec spec;
    struct sandbox *sandbox = NULL;
    if (request_parse_sandbox(call->body->str, call->body->len, &spec, &call->refusal)) {
        g_autofree char *request = g_strconcat(call->route.sandbox_id, call->body->str, NULL);
        g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, request, -1);
        struct idempotency idempotency = {call->idempotency_key, digest};
        sandbox = sandbox_create(&spec, call->sandbox, idempotency, &call->refusal);
    }
    sandbox_spec_clear(&spec);
    if (!sandbox)
        return NULL;
    call->status = 201;
    struct response *response = response_of_json(sandbox_describe(sandbox));
    sandbox_unref(sandbox);
    return response;
}

struct response *handle_state_change(struct call *call) {
    static const enum sandbox_state wanted[] = {
        [ROUTE_PAUSE] = SANDBOX_PAUSED,
        [ROUTE_STOP] = SANDBOX_STOPPED,
        [ROUTE_RESUME] = SANDBOX_RUNNING,
        [ROUTE_DESTROY] = SANDBOX_DESTROYED,
    };
    bool changed = sandbox_change_state(call->sandbox, wanted[call->route.name], &call->refusal);
    return changed ? handle_show(call) : NULL;
}

struct response *handle_extend(struct call *call) {
    struct sandbox_spec spec;
    bool extended =
        request_parse_sandbox(call->body->str, call->body->len, &spec, &call->refusal) &&
        (spec.timeout_seconds ||
         refuse(&call->refusal, 400, "MISSING_PARAM", "timeout_sec is required")) &&
        sandbox_extend(call->sandbox, spec.timeout_seconds, &call->refusal);
    sandbox_spec_clear(&spec);
    return extended ? handle_show(call) : NULL;
}
