#include "miosafs/local/service/handlers.h"
#include "miosafs/local/service/snapshots.h"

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
