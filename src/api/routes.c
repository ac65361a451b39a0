/* Each call's method, path and body, and whether it may be repeated. */
#include "request.h"

#include <assert.h>
#include <jansson.h>
#include <string.h>

#define PAGE_SIZE 100

static char *dump(json_t *body) {
    assert(body); /* callers give valid UTF-8 */
    char *text = json_dumps(body, JSON_COMPACT);
    json_decref(body);
    return text;
}

static char *sandbox_path(const char *id, const char *rest) {
    return g_strconcat("/sandboxes/", id, rest, NULL);
}

/* Takes `path`. */
static struct api_call *get(struct api *api, char *path, decode_fn *decode,
                            const struct api_terms *terms) {
    return api_call_start(api, &(struct request){.method = "GET", .path = path, .decode = decode},
                          terms);
}

struct api_call *api_check_key(struct api *api, const struct api_terms *terms) {
    return get(api, g_strdup("/whoami"), decode_object, terms);
}

struct api_call *api_check_link(struct api *api, const struct api_terms *terms) {
    struct request request = {.method = "GET",
                              .path = g_strdup("/whoami"),
                              .decode = decode_object,
                              .is_link_check = true};
    return api_call_start(api, &request, terms);
}

struct api_call *api_list_sandboxes(struct api *api, int page, const struct api_terms *terms) {
    struct request request = {
        .method = "GET",
        .path =
            g_strdup_printf("/sandboxes?limit=%d&page=%d&include_errored=true", PAGE_SIZE, page),
        .decode = decode_page,
        .is_about_account = true,
    };
    return api_call_start(api, &request, terms);
}

struct api_call *api_get_sandbox(struct api *api, const char *id, const struct api_terms *terms) {
    return get(api, sandbox_path(id, ""), decode_sandbox, terms);
}

struct api_call *api_create_sandbox(struct api *api, const struct api_blueprint *blueprint,
                                    const struct api_terms *terms) {
    json_t *body = json_pack("{s:s, s:s*, s:s*}", "name", blueprint->name, "size", blueprint->size,
                             "template_id", blueprint->template_id);
    if (blueprint->timeout_sec >= 0)
        json_object_set_new(body, "timeout_sec", json_integer(blueprint->timeout_sec));
    if (blueprint->persistent >= 0)
        json_object_set_new(body, "persistent", json_boolean(blueprint->persistent));
    g_autofree char *rest = blueprint->snapshot_id
                                ? g_strconcat("/restore/", blueprint->snapshot_id, NULL)
                                : g_strdup("/fork");
    struct request request = {
        .method = "POST",
        .path =
            blueprint->fork_of ? sandbox_path(blueprint->fork_of, rest) : g_strdup("/sandboxes"),
        .json = dump(body),
        .idempotency_key = g_strdup(blueprint->idempotency_key),
        /* A restore is not known to heed the key. */
        .replay = blueprint->snapshot_id ? REPLAY_IF_INVITED : REPLAY_ALWAYS,
        .decode = decode_sandbox,
    };
    return api_call_start(api, &request, terms);
}

struct api_call *api_update_sandbox(struct api *api, const char *id,
                                    const struct api_setting *setting,
                                    const struct api_terms *terms) {
    json_t *body = json_pack("{s:s*}", "name", setting->name);
    if (setting->always_on >= 0)
        json_object_set_new(body, "always_on", json_boolean(setting->always_on));
    if (setting->idle_timeout_sec >= 0)
        json_object_set_new(body, "idle_timeout_sec", json_integer(setting->idle_timeout_sec));
    if (setting->timeout_sec >= 0)
        json_object_set_new(body, "timeout_sec", json_integer(setting->timeout_sec));
    struct request request = {
        .method = "PATCH",
        .path = sandbox_path(id, ""),
        .json = dump(body),
        .decode = decode_object,
    };
    return api_call_start(api, &request, terms);
}

struct api_call *api_change_sandbox(struct api *api, const char *id, enum api_change change,
                                    int64_t seconds, const struct api_terms *terms) {
    static const struct {
        const char *method, *path;
        enum replay_rule replay;
    } routes[] = {
        [API_PAUSE] = {"POST", "/pause", REPLAY_IF_INVITED},
        [API_STOP] = {"POST", "/stop", REPLAY_IF_INVITED},
        [API_RESUME] = {"POST", "/resume", REPLAY_IF_INVITED},
        [API_EXTEND] = {"POST", "/extend", REPLAY_ALWAYS}, /* it replaces, and does not add */
        [API_DESTROY] = {"DELETE", "", REPLAY_ALWAYS},
    };
    struct request request = {
        .method = routes[change].method,
        .path = sandbox_path(id, routes[change].path),
        .replay = routes[change].replay,
        .decode = change == API_EXTEND ? decode_object : NULL,
    };
    if (change == API_EXTEND)
        request.json = dump(json_pack("{s:I}", "timeout_sec", (json_int_t)seconds));
    else if (change != API_DESTROY)
        request.json = g_strdup("{}");
    return api_call_start(api, &request, terms);
}

struct api_call *api_get_usage(struct api *api, const char *id, const struct api_terms *terms) {
    return get(api, sandbox_path(id, "/usage"), decode_usage, terms);
}

struct api_call *api_get_credit(struct api *api, const struct api_terms *terms) {
    return get(api, g_strdup("/credits/balance"), decode_credit, terms);
}

struct api_call *api_get_spending(struct api *api, const struct api_terms *terms) {
    return get(api, g_strdup(API_SPENDING_PATH), decode_spending, terms);
}

struct api_call *api_list_processes(struct api *api, const char *id,
                                    const struct api_terms *terms) {
    return get(api, sandbox_path(id, "/top"), decode_processes, terms);
}

struct api_call *api_list_listeners(struct api *api, const char *id,
                                    const struct api_terms *terms) {
    return get(api, sandbox_path(id, "/ports"), decode_listeners, terms);
}

/* Takes `path` and `body`. These are not known to heed the key, so they are not repeated. */
static struct api_call *add(struct api *api, char *path, json_t *body, const char *key,
                            decode_fn *decode, const struct api_terms *terms) {
    struct request request = {.method = "POST",
                              .path = path,
                              .json = dump(body),
                              .idempotency_key = g_strdup(key),
                              .replay = REPLAY_IF_INVITED,
                              .decode = decode};
    return api_call_start(api, &request, terms);
}

static struct api_call *delete_row(struct api *api, const char *id, const char *collection,
                                   const char *row_id, const struct api_terms *terms) {
    g_autofree char *rest = g_strconcat(collection, "/", row_id, NULL);
    return api_call_start(
        api, &(struct request){.method = "DELETE", .path = sandbox_path(id, rest)}, terms);
}

struct api_call *api_list_previews(struct api *api, const char *id, const struct api_terms *terms) {
    return get(api, sandbox_path(id, "/previews"), decode_previews, terms);
}

struct api_call *api_create_preview(struct api *api, const char *id, int port, bool is_public,
                                    const char *idempotency_key, const struct api_terms *terms) {
    json_t *body =
        json_pack("{s:i, s:s}", "port", port, "visibility", is_public ? "public" : "private");
    return add(api, sandbox_path(id, "/previews"), body, idempotency_key, decode_previews, terms);
}

struct api_call *api_delete_preview(struct api *api, const char *id, const char *preview_id,
                                    const struct api_terms *terms) {
    return delete_row(api, id, "/previews", preview_id, terms);
}

struct api_call *api_list_snapshots(struct api *api, const char *id,
                                    const struct api_terms *terms) {
    return get(api, sandbox_path(id, "/snapshots"), decode_snapshots, terms);
}

struct api_call *api_create_snapshot(struct api *api, const char *id, const char *name,
                                     const char *idempotency_key, const struct api_terms *terms) {
    return add(api, sandbox_path(id, "/snapshots"),
               json_pack("{s:s, s:b}", "comment", name, "keep", true), idempotency_key,
               decode_snapshots, terms);
}

struct api_call *api_delete_snapshot(struct api *api, const char *id, const char *snapshot_id,
                                     const struct api_terms *terms) {
    return delete_row(api, id, "/snapshots", snapshot_id, terms);
}

struct api_call *api_follow_events(struct api *api, api_change_fn *changed,
                                   const struct api_terms *terms) {
    struct request request = {
        .method = "GET",
        .path = g_strdup("/events/stream?types=sandbox.*"),
        .replay = REPLAY_NEVER,
        .sink = event_sink_create(NULL, changed, terms->context),
        .is_transfer = true,
    };
    return api_call_start(api, &request, terms);
}

static struct request exec_request(const char *id, const char *route, const struct api_exec *exec) {
    return (struct request){
        .method = "POST",
        .path = sandbox_path(id, route),
        .json = dump(json_pack("{s:s, s:I}", "command", exec->command, "timeout",
                               (json_int_t)exec->timeout_sec)),
        .replay = REPLAY_NEVER,
        .is_exec = true,
    };
}

struct api_call *api_exec(struct api *api, const char *id, const struct api_exec *exec,
                          const struct api_terms *terms) {
    struct request request = exec_request(id, "/exec", exec);
    request.decode = decode_exec;
    return api_call_start(api, &request, terms);
}

struct api_call *api_exec_stream(struct api *api, const char *id, const struct api_exec *exec,
                                 api_output_fn *output, const struct api_terms *terms) {
    struct request request = exec_request(id, "/exec/stream", exec);
    request.sink = event_sink_create(output, NULL, terms->context);
    return api_call_start(api, &request, terms);
}

struct api_call *api_create_terminal(struct api *api, const char *id,
                                     const struct api_terminal *terminal,
                                     const struct api_terms *terms) {
    GPtrArray *secrets = g_ptr_array_new_with_free_func(g_free);
    json_t *arguments = json_array();
    json_t *variables = json_object();
    for (char *const *argument = terminal->argv + 1; *argument; argument++)
        json_array_append_new(arguments, json_string(*argument));
    for (char *const *assignment = terminal->assignments; *assignment; assignment++) {
        size_t name_size = strcspn(*assignment, "=");
        const char *value = *assignment + name_size + 1;
        json_object_setn_new(variables, *assignment, name_size, json_string(value));
        g_ptr_array_add(secrets, g_strdup(value));
    }
    struct request request = {
        .method = "POST",
        .path = sandbox_path(id, "/terminal"),
        .json = dump(json_pack("{s:i, s:i, s:s, s:s, s:o, s:o}", "cols", terminal->cols, "rows",
                               terminal->rows, "cwd", "/workspace", "command", terminal->argv[0],
                               "args", arguments, "env", variables)),
        .secrets = secrets,
        .decode = decode_session,
        .replay = REPLAY_IF_INVITED,
    };
    return api_call_start(api, &request, terms);
}

struct api_call *api_delete_terminal(struct api *api, const char *id, const char *session_id,
                                     const struct api_terms *terms) {
    g_autofree char *escaped = g_uri_escape_string(session_id, NULL, FALSE);
    g_autofree char *rest = g_strconcat("/terminal/", escaped, NULL);
    return api_call_start(api,
                          &(struct request){.method = "DELETE",
                                            .path = sandbox_path(id, rest),
                                            .takes_empty_404 = true},
                          terms);
}

struct api_call *api_ask_raw(struct api *api, const char *method, const char *path,
                             const char *json, const struct api_terms *terms) {
    struct request request = {.method = method,
                              .path = g_strdup(path),
                              .json = g_strdup(json),
                              .replay = REPLAY_NEVER,
                              .is_raw = true};
    return api_call_start(api, &request, terms);
}

struct api_call *api_download(struct api *api, const char *id, const char *path,
                              struct spool *spool, const struct api_terms *terms) {
    g_autofree char *escaped = g_uri_escape_string(path, NULL, FALSE);
    g_autofree char *rest = g_strconcat("/fs/download?path=", escaped, NULL);
    struct request request = {
        .method = "GET",
        .path = sandbox_path(id, rest),
        .sink = file_sink_create(spool),
        .is_transfer = true,
    };
    return api_call_start(api, &request, terms);
}

struct api_call *api_upload(struct api *api, const char *id, const char *path, int fd,
                            int64_t offset, int64_t size, const struct api_terms *terms) {
    struct request request = {
        .method = "POST",
        .path = sandbox_path(id, "/fs/upload"),
        .upload = {.path = g_strdup(path), .fd = fd, .offset = offset, .size = size},
        .is_transfer = true,
    };
    return api_call_start(api, &request, terms);
}
