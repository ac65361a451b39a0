#include "miosafs/api/decode.h"

#include "json.h"

#define SESSION_ID_MAX 256
#define SANDBOX_JSON_MAX (1024 * 1024)

void api_sandbox_destroy(struct api_sandbox *sandbox) {
    if (!sandbox)
        return;
    g_free(sandbox->id);
    g_free(sandbox->name);
    g_free(sandbox->state);
    g_free(sandbox->size);
    g_free(sandbox->template_id);
    g_free(sandbox->runtime);
    g_free(sandbox->created_at);
    free(sandbox->json);
    g_free(sandbox);
}

void api_result_finish(struct api_result *result) {
    if (result->page.sandboxes)
        g_ptr_array_unref(result->page.sandboxes);
    api_sandbox_destroy(result->sandbox);
    g_free(result->session.id);
    g_free(result->session.url);
    g_free(result->session.token);
    g_bytes_unref(result->output);
    g_bytes_unref(result->error_output);
    if (result->rows)
        g_array_unref(result->rows);
}

bool api_result_is_unsupported(const struct api_result *result) {
    long status = result->http_status;
    return result->fault && (status == 403 || status == 404 || status == 405 || status == 501);
}

bool is_plain_id(const char *id) {
    size_t size = id ? strlen(id) : 0;
    return size > 0 && size <= API_ID_MAX && g_ascii_isalnum(id[0]) &&
           strspn(id, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_") == size;
}

bool is_session_id(const char *id) {
    return id && id[strspn(id, ".")] != '\0' && strlen(id) <= SESSION_ID_MAX;
}

bool decode_object(const char *body, size_t size, struct api_result *result G_GNUC_UNUSED) {
    json_auto_t *reply = parse_json(body, size);
    return json_is_object(reply);
}

static struct api_sandbox *read_sandbox(const json_t *object) {
    const char *id = string_member(object, "id");
    if (!is_plain_id(id))
        return NULL;
    struct api_sandbox *sandbox = g_new(struct api_sandbox, 1);
    *sandbox = (struct api_sandbox){
        .id = g_strdup(id),
        .name = g_strdup(string_member(object, "name")),
        .state = g_strdup(string_member(object, "state")),
        .size = g_strdup(string_member(object, "size")),
        .template_id = g_strdup(string_member(object, "template_id")),
        .runtime = g_strdup(string_member(object, "runtime")),
        .created_at = g_strdup(string_member(object, "created_at")),
        .json = json_dumps(object, JSON_COMPACT),
        .cpu_count = whole_member(object, "cpu_count"),
        .memory_mb = count_member(object, "memory_mb"),
        .disk_size_mb = count_member(object, "disk_size_mb"),
        .timeout_sec = count_member(object, "timeout_sec"),
        .idle_timeout_sec = count_member(object, "idle_timeout_sec"),
        .timeout_remaining_ms = count_member(object, "timeout_remaining_ms"),
        .ready = flag_member(object, "ready"),
        .persistent = flag_member(object, "persistent"),
        .always_on = flag_member(object, "always_on"),
    };
    if (!sandbox->json || strlen(sandbox->json) > SANDBOX_JSON_MAX)
        g_clear_pointer(&sandbox, api_sandbox_destroy);
    return sandbox;
}

bool decode_sandbox(const char *body, size_t size, struct api_result *result) {
    json_auto_t *reply = parse_json(body, size);
    result->sandbox = read_sandbox(unwrap(reply));
    return result->sandbox && result->sandbox->state;
}

/* Where any body will do, a captive portal's 200 must still not pass for the work being done. */
bool decode_acceptance(const char *body, size_t size, struct api_result *result) {
    size_t at = 0;
    while (at < size && !g_ascii_isgraph(body[at])) /* blank lines, or a BOM */
        at++;
    decode_sandbox(body, size, result);
    return at == size || body[at] != '<';
}

bool decode_page(const char *body, size_t size, struct api_result *result) {
    json_auto_t *reply = parse_json(body, size);
    const json_t *rows = json_is_array(reply) ? reply : json_object_get(reply, "data");
    if (!json_is_array(rows))
        return false;
    GPtrArray *sandboxes = g_ptr_array_new_with_free_func((GDestroyNotify)api_sandbox_destroy);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        struct api_sandbox *sandbox = read_sandbox(json_array_get(rows, i));
        if (sandbox)
            g_ptr_array_add(sandboxes, sandbox);
    }
    result->page = (struct api_page){
        .sandboxes = sandboxes,
        .has_next = flag_member(json_object_get(reply, "meta"), "has_next_page") == 1,
        .total = count_member(json_object_get(reply, "page"), "total"),
    };
    /* One odd row must not hide the others, but a page of nonsense is not an empty account. */
    return sandboxes->len > 0 || json_array_size(rows) == 0;
}

bool decode_session(const char *body, size_t size, struct api_result *result) {
    json_auto_t *reply = parse_json(body, size);
    const json_t *object = unwrap(reply);
    const char *id = string_member(object, "session_id");
    const char *token = string_member(object, "stream_auth");
    if (!is_session_id(id))
        return false;
    result->session = (struct api_session){
        .id = g_strdup(id),
        .url = g_strdup(string_member(object, "ws_url")),
        .token = token && *token ? g_strdup(token) : NULL,
    };
    return result->session.url != NULL;
}

static struct api_exit read_exit(const json_t *object) {
    int64_t code = whole_member(object, "exit_code");
    bool known = code >= 0 && code <= G_MAXINT;
    return (struct api_exit){
        .known = known,
        .code = known ? (int)code : 0,
        .timed_out = flag_member(object, "timed_out") == 1,
    };
}

static GBytes *bytes_of(const json_t *string) {
    return g_bytes_new(json_string_value(string), json_string_length(string));
}

bool decode_exec(const char *body, size_t size, struct api_result *result) {
    json_auto_t *reply = parse_json(body, size);
    const json_t *object = unwrap(reply);
    const json_t *output = json_object_get(object, "stdout");
    result->exit = read_exit(object);
    result->output = bytes_of(output);
    result->error_output = bytes_of(json_object_get(object, "stderr"));
    bool output_fits = !output || json_is_string(output) || json_is_null(output);
    return output_fits && (result->exit.known || result->exit.timed_out);
}

bool decode_exit_frame(const char *text, size_t size, struct api_exit *exit) {
    json_auto_t *frame = parse_json(text, size);
    if (g_strcmp0(string_member(frame, "type"), "exit") != 0)
        return false;
    *exit = read_exit(frame);
    return true;
}

struct stream_event decode_stream_event(const char *name, const char *data, size_t size) {
    bool is_stderr = g_str_equal(name, "stderr");
    bool is_exit = g_str_equal(name, "exit");
    if (g_str_equal(name, "error"))
        return (struct stream_event){.kind = EVENT_ERROR};
    if (!is_stderr && !is_exit && !g_str_equal(name, "stdout"))
        return (struct stream_event){.kind = EVENT_OTHER};

    json_auto_t *object = parse_json(data, size);
    if (is_exit) {
        struct api_exit exit = read_exit(object);
        if (exit.known || exit.timed_out)
            return (struct stream_event){.kind = EVENT_EXIT, .exit = exit};
        return (struct stream_event){.kind = json_object_get(object, "error") ? EVENT_ERROR
                                                                              : EVENT_BROKEN};
    }
    static const char *const keys[] = {"data", "text", "line"};
    const json_t *text = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(keys) && !json_is_string(text); i++)
        text = json_object_get(object, keys[i]);
    if (!json_is_string(text))
        return (struct stream_event){.kind = EVENT_BROKEN};
    return (struct stream_event){
        .kind = is_stderr ? EVENT_STDERR : EVENT_STDOUT,
        .text = bytes_of(text),
    };
}
