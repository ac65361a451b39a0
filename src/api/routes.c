/* Each call's method, path and body, and whether it may be repeated. */
#include "request.h"

#include <jansson.h>
#include <string.h>

#define PAGE_SIZE 100

static char *dump(json_t *body) {
    g_assert(body); /* callers give valid UTF-8 */
    char *text = json_dumps(body, JSON_COMPACT);
    char *copy = g_strdup(text);
    free(text);
    json_decref(body);
    return copy;
}

static char *sandbox_path(const char *id, const char *rest) {
    return g_strconcat("/sandboxes/", id, rest, NULL);
}

static struct api_call *ask_who(struct api *api, bool is_link_check,
                                const struct api_terms *terms) {
    struct request request = {
        .method = "GET",
        .path = g_strdup("/whoami"),
        .decode = decode_object,
        .is_link_check = is_link_check,
    };
    return call_start(api, &request, terms);
}

struct api_call *api_check_key(struct api *api, const struct api_terms *terms) {
    return ask_who(api, false, terms);
}

struct api_call *api_check_link(struct api *api, const struct api_terms *terms) {
    return ask_who(api, true, terms);
}

struct api_call *api_list_sandboxes(struct api *api, int page, const struct api_terms *terms) {
    struct request request = {
        .method = "GET",
        .path =
            g_strdup_printf("/sandboxes?limit=%d&page=%d&include_errored=true", PAGE_SIZE, page),
        .decode = decode_page,
        .is_about_account = true,
    };
    return call_start(api, &request, terms);
}

struct api_call *api_get_sandbox(struct api *api, const char *id, const struct api_terms *terms) {
    struct request request = {
        .method = "GET",
        .path = sandbox_path(id, ""),
        .decode = decode_sandbox,
    };
    return call_start(api, &request, terms);
}

struct api_call *api_create_sandbox(struct api *api, const struct api_blueprint *blueprint,
                                    const struct api_terms *terms) {
    json_t *body = json_pack("{s:s, s:s*, s:s*}", "name", blueprint->name, "size", blueprint->size,
                             "template_id", blueprint->template_id);
    if (blueprint->timeout_sec >= 0)
        json_object_set_new(body, "timeout_sec", json_integer(blueprint->timeout_sec));
    if (blueprint->persistent >= 0)
        json_object_set_new(body, "persistent", json_boolean(blueprint->persistent));
    bool is_fork = blueprint->fork_of != NULL;
    struct request request = {
        .method = "POST",
        .path = is_fork ? sandbox_path(blueprint->fork_of, "/fork") : g_strdup("/sandboxes"),
        .json = dump(body),
        .idempotency_key = g_strdup(blueprint->idempotency_key),
        .decode = decode_sandbox,
        /* Only create is known to honour the key. */
        .replay = is_fork ? REPLAY_NEVER : REPLAY_ALWAYS,
    };
    return call_start(api, &request, terms);
}

struct api_call *api_change_sandbox(struct api *api, const char *id, enum api_change change,
                                    int64_t seconds, const struct api_terms *terms) {
    static const struct {
        const char *method, *path;
        enum replay replay;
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
    return call_start(api, &request, terms);
}

static struct request exec_request(const char *id, const char *route, const struct api_exec *exec) {
    return (struct request){
        .method = "POST",
        .path = sandbox_path(id, route),
        .json = dump(json_pack("{s:s, s:I}", "command", exec->command, "timeout",
                               (json_int_t)exec->timeout_sec)),
        .replay = REPLAY_NEVER,
    };
}

struct api_call *api_exec(struct api *api, const char *id, const struct api_exec *exec,
                          const struct api_terms *terms) {
    struct request request = exec_request(id, "/exec", exec);
    request.decode = decode_exec;
    return call_start(api, &request, terms);
}

struct api_call *api_exec_stream(struct api *api, const char *id, const struct api_exec *exec,
                                 api_output_fn *output, const struct api_terms *terms) {
    struct request request = exec_request(id, "/exec/stream", exec);
    request.sink = event_sink_create(output, terms->context);
    return call_start(api, &request, terms);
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
    return call_start(api, &request, terms);
}

struct api_call *api_delete_terminal(struct api *api, const char *id, const char *session_id,
                                     const struct api_terms *terms) {
    g_autofree char *escaped = g_uri_escape_string(session_id, NULL, FALSE);
    g_autofree char *rest = g_strconcat("/terminal/", escaped, NULL);
    return call_start(api, &(struct request){.method = "DELETE", .path = sandbox_path(id, rest)},
                      terms);
}

struct api_call *api_download(struct api *api, const char *id, const char *path, int fd,
                              const struct api_terms *terms) {
    g_autofree char *escaped = g_uri_escape_string(path, NULL, FALSE);
    g_autofree char *rest = g_strconcat("/fs/download?path=", escaped, NULL);
    struct request request = {
        .method = "GET",
        .path = sandbox_path(id, rest),
        .sink = file_sink_create(fd),
        .is_transfer = true,
    };
    return call_start(api, &request, terms);
}

struct api_call *api_upload(struct api *api, const char *id, const char *path, int fd,
                            int64_t offset, int64_t size, const struct api_terms *terms) {
    struct request request = {
        .method = "POST",
        .path = sandbox_path(id, "/fs/upload"),
        .upload = {.path = g_strdup(path), .fd = fd, .offset = offset, .size = size},
        .is_transfer = true,
    };
    return call_start(api, &request, terms);
}
