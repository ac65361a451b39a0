#include "miosafs/base/text.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/service/handlers.h"
#include "miosafs/procfs/listeners.h"
#include "miosafs/procfs/table.h"

#include <errno.h>

bool handle_whoami(struct local_call *call) {
    return http_reply_json(call->http, 200,
                           json_pack("{ssss}", "runtime", "local", "version", MIOSAFS_VERSION));
}

static bool get_positive(struct local_call *call, const char *name, int64_t *number) {
    const char *text = http_argument(&call->http->head, name);
    return !text || text_to_number(text, 1, G_MAXINT, number) ||
           refuse(call->error, 422, "VALIDATION_ERROR", "%s must be a number from 1", name);
}

bool handle_list(struct local_call *call) {
    int64_t page = 1;
    int64_t limit = 50;
    if (!get_positive(call, "page", &page) || !get_positive(call, "limit", &limit))
        return false;
    limit = MIN(limit, MAX_PAGE_ROWS);
    size_t total;
    json_t *rows = sandboxes_describe((size_t)((page - 1) * limit), (size_t)limit, &total);
    int pages = (int)(((int64_t)total + limit - 1) / limit);
    return http_reply_json(call->http, 200,
                           json_pack("{so s{si si si si sb}}", "data", rows, "meta", "page",
                                     (int)page, "limit", (int)limit, "total", (int)total,
                                     "total_pages", pages, "has_next_page", page < pages));
}

bool handle_show(struct local_call *call) {
    return http_reply_json(call->http, 200, sandbox_describe(call->sandbox));
}

bool handle_create(struct local_call *call) {
    struct local_sandbox_spec spec;
    struct local_sandbox *sandbox = NULL;
    if (request_parse_sandbox(call->body->str, call->body->len, &spec, call->error)) {
        spec.snapshot_id = call->route.name == ROUTE_RESTORE ? call->route.session_id : NULL;
        g_autofree char *request =
            g_strconcat(call->route.sandbox_id, call->route.session_id, call->body->str, NULL);
        g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, request, -1);
        spec.idempotency_key = http_header(&call->http->head, "idempotency-key");
        spec.request_digest = digest;
        sandbox = sandbox_create(&spec, call->sandbox, call->error);
    }
    sandbox_spec_clear(&spec);
    if (!sandbox)
        return false;
    http_reply_json(call->http, 201, sandbox_describe(sandbox));
    sandbox_unref(sandbox);
    return true;
}

bool handle_state_change(struct local_call *call) {
    static const enum local_sandbox_state wanted[] = {
        [ROUTE_PAUSE] = SANDBOX_PAUSED,
        [ROUTE_STOP] = SANDBOX_STOPPED,
        [ROUTE_RESUME] = SANDBOX_RUNNING,
        [ROUTE_DESTROY] = SANDBOX_DESTROYED,
    };
    bool changed = sandbox_change_state(call->sandbox, wanted[call->route.name], call->error);
    return changed && handle_show(call);
}

bool handle_update(struct local_call *call) {
    struct local_sandbox_spec spec;
    bool updated = request_parse_sandbox(call->body->str, call->body->len, &spec, call->error) &&
                   (spec.timeout_seconds || call->route.name == ROUTE_UPDATE ||
                    refuse(call->error, 400, "MISSING_PARAM", "timeout_sec is required")) &&
                   sandbox_update(call->sandbox, &spec, call->error);
    sandbox_spec_clear(&spec);
    return updated && handle_show(call);
}

bool handle_processes(struct local_call *call) {
    g_autofree char *proc = sandbox_proc_path(call->sandbox);
    size_t count = 0;
    g_autofree struct procfs_row *rows = proc ? procfs_table(proc, &count) : NULL;
    if (proc && !rows)
        return refuse_errno(call->error, errno, "cannot list the sandbox's processes");
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        g_autofree char *command = g_utf8_make_valid(rows[i].command, -1);
        json_array_append_new(list, json_pack("{si sf sI ss}", "pid", rows[i].pid, "cpu_percent",
                                              rows[i].cpu_permille / 10.0, "rss_kb",
                                              (json_int_t)(rows[i].resident_bytes / 1024),
                                              "command", command));
    }
    return http_reply_json(call->http, 200, json_pack("{sb so}", "live", true, "processes", list));
}

/* The network is this machine's, so only those count that one of its processes has. */
bool handle_listeners(struct local_call *call) {
    g_autofree char *proc = sandbox_proc_path(call->sandbox);
    g_autofree struct procfs_listener *rows = g_new(struct procfs_listener, PROCFS_LISTENERS_MAX);
    json_t *list = json_array();
    for (size_t i = 0, count = proc ? procfs_listeners(proc, rows) : 0; i < count; i++) {
        g_autofree char *name = g_utf8_make_valid(rows[i].process, -1);
        if (*name)
            json_array_append_new(
                list, json_pack("{si s{ss}}", "port", rows[i].port, "process", "name", name));
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it overlooks g_autofree */
    return http_reply_json(call->http, 200, json_pack("{so}", "ports", list));
}

bool handle_snapshot_list(struct local_call *call) {
    return http_reply_json(call->http, 200,
                           json_pack("{so}", "data", snapshots_describe(call->sandbox)));
}

bool handle_snapshot_create(struct local_call *call) {
    struct local_sandbox_spec spec;
    json_t *snapshot = request_parse_sandbox(call->body->str, call->body->len, &spec, call->error)
                           ? snapshot_create(call->sandbox, spec.comment, call->error)
                           : NULL;
    sandbox_spec_clear(&spec);
    return snapshot && http_reply_json(call->http, 201, json_pack("{so}", "data", snapshot));
}

bool handle_snapshot_delete(struct local_call *call) {
    return snapshot_delete(call->sandbox, call->route.session_id, call->error) &&
           http_reply_json(call->http, 200, json_pack("{sb}", "deleted", true));
}
