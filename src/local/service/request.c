#include "miosafs/local/service/request.h"

#include "miosafs/local/limits.h"

#include <jansson.h>
#include <string.h>

/* In a pattern, `~` is a sandbox's id and `*` a session's or a snapshot's. The first match wins. */
static const struct {
    const char *method;
    const char *pattern;
    enum local_route_name name;
} routes[] = {
    {"GET", "whoami", ROUTE_WHOAMI},
    {"GET", "sandboxes", ROUTE_LIST},
    {"POST", "sandboxes", ROUTE_CREATE},
    {"GET", "sandboxes/~", ROUTE_SHOW},
    {"DELETE", "sandboxes/~", ROUTE_DESTROY},
    {"POST", "sandboxes/~/pause", ROUTE_PAUSE},
    {"POST", "sandboxes/~/stop", ROUTE_STOP},
    {"POST", "sandboxes/~/resume", ROUTE_RESUME},
    {"POST", "sandboxes/~/fork", ROUTE_FORK},
    {"POST", "sandboxes/~/extend", ROUTE_EXTEND},
    {"GET", "sandboxes/~/top", ROUTE_PROCESSES},
    {"GET", "sandboxes/~/ports", ROUTE_LISTENERS},
    {"PATCH", "sandboxes/~", ROUTE_UPDATE},
    {"GET", "sandboxes/~/snapshots", ROUTE_SNAPSHOT_LIST},
    {"POST", "sandboxes/~/snapshots", ROUTE_SNAPSHOT_CREATE},
    {"DELETE", "sandboxes/~/snapshots/*", ROUTE_SNAPSHOT_DELETE},
    {"POST", "sandboxes/~/restore/*", ROUTE_RESTORE},
    {"POST", "sandboxes/~/exec", ROUTE_EXEC},
    {"POST", "sandboxes/~/exec/stream", ROUTE_EXEC_STREAM},
    {"POST", "sandboxes/~/terminal", ROUTE_TERMINAL_CREATE},
    {"GET", "sandboxes/~/terminal/stream", ROUTE_TERMINAL_STREAM},
    {"DELETE", "sandboxes/~/terminal/*", ROUTE_TERMINAL_DELETE},
    {"GET", "sandboxes/~/fs/download", ROUTE_DOWNLOAD},
    {"POST", "sandboxes/~/fs/upload", ROUTE_UPLOAD},
};

static bool matches(const char *pattern, const char *path, struct local_route *route) {
    route->sandbox_id[0] = route->session_id[0] = '\0';
    for (; *pattern; pattern++) {
        if (*pattern == '~' || *pattern == '*') {
            char *id = *pattern == '~' ? route->sandbox_id : route->session_id;
            size_t room = *pattern == '~' ? sizeof route->sandbox_id : sizeof route->session_id;
            size_t length = strcspn(path, "/");
            if (length == 0 || length >= room)
                return false;
            g_strlcpy(id, path, length + 1);
            path += length;
        } else if (*pattern != *path++) {
            return false;
        }
    }
    return *path == '\0';
}

bool request_parse_route(const char *method, const char *path, struct local_route *route,
                         struct local_error *error) {
    static const char base[] = "/api/v1/";
    for (size_t i = 0; g_str_has_prefix(path, base) && i < G_N_ELEMENTS(routes); i++) {
        if (strcmp(method, routes[i].method) != 0 ||
            !matches(routes[i].pattern, path + strlen(base), route))
            continue;
        route->name = routes[i].name;
        if ((route->name == ROUTE_SNAPSHOT_DELETE || route->name == ROUTE_RESTORE) &&
            !g_uuid_string_is_valid(route->session_id))
            return refuse(error, 404, "NOT_FOUND", "no such snapshot");
        if (route->sandbox_id[0] && !g_uuid_string_is_valid(route->sandbox_id))
            return refuse(error, 400, "INVALID_ID", "a sandbox's id is a UUID");
        return true;
    }
    return refuse(error, 404, "NOT_FOUND", "the local server has no such route");
}

/* Strings hold no NUL, as jansson refuses it by default. No body at all counts as `{}`. */
static json_t *parse_object(const char *body, size_t length, struct local_error *error) {
    json_t *object = length ? json_loadb(body, length, 0, NULL) : json_object();
    if (json_is_object(object))
        return object;
    /* Not jansson's message, which quotes the body and so may quote a secret. */
    refuse(error, 400, "INVALID_BODY", "the body must be a JSON object with no NUL in its text");
    json_decref(object);
    return NULL;
}

static json_t *field(json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

/* These leave `*result` alone if the field is absent or null. */
static bool get_text(json_t *object, const char *key, size_t max, const char **result,
                     struct local_error *error) {
    json_t *value = field(object, key);
    if (!value)
        return true;
    if (json_string_length(value) == 0 || json_string_length(value) > max)
        return refuse(error, 422, "VALIDATION_ERROR", "%s must be text of 1 to %zu bytes", key,
                      max);
    *result = json_string_value(value);
    return true;
}

static bool get_count(json_t *object, const char *key, int max, int64_t *result,
                      struct local_error *error) {
    json_t *value = field(object, key);
    if (!value)
        return true;
    if (json_integer_value(value) < 1 || json_integer_value(value) > max)
        return refuse(error, 422, "VALIDATION_ERROR", "%s must be a whole number from 1 to %d", key,
                      max);
    *result = json_integer_value(value);
    return true;
}

static bool get_size(json_t *object, struct winsize *size, struct local_error *error) {
    int64_t cols = size->ws_col;
    int64_t rows = size->ws_row;
    if (!get_count(object, "cols", MAX_TERMINAL_SIDE, &cols, error) ||
        !get_count(object, "rows", MAX_TERMINAL_SIDE, &rows, error))
        return false;
    *size = (struct winsize){.ws_col = (unsigned short)cols, .ws_row = (unsigned short)rows};
    return true;
}

bool request_parse_sandbox(const char *body, size_t length, struct local_sandbox_spec *spec,
                           struct local_error *error) {
    static const char *const sizes[] = {"xs", "small", "medium", "large", "xl"};
    *spec = (struct local_sandbox_spec){.always_on = -1, .idle_seconds = -1};
    json_auto_t *object = parse_object(body, length, error);
    const char *name = NULL;
    const char *size = NULL;
    const char *template = NULL;
    const char *comment = NULL;
    if (!object || !get_text(object, "name", MAX_NAME_BYTES, &name, error) ||
        !get_text(object, "comment", MAX_NAME_BYTES, &comment, error) ||
        !get_text(object, "size", MAX_NAME_BYTES, &size, error) ||
        !get_text(object, "template_id", MAX_NAME_BYTES, &template, error) ||
        !get_count(object, "timeout_sec", MAX_TIMEOUT_SECONDS, &spec->timeout_seconds, error))
        return false;
    if (template && strcmp(template, LOCAL_TEMPLATE) != 0)
        return refuse(error, 400, "INVALID_TEMPLATE",
                      "the only local template is " LOCAL_TEMPLATE ", not %s", template);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        if (g_strcmp0(size, sizes[i]) == 0)
            spec->size = sizes[i];
    if (size && !spec->size)
        return refuse(error, 422, "VALIDATION_ERROR",
                      "size must be xs, small, medium, large or xl, not %s", size);
    json_t *persistent = field(object, "persistent");
    json_t *always_on = field(object, "always_on");
    json_t *idle = field(object, "idle_timeout_sec");
    if ((persistent && !json_is_boolean(persistent)) || (always_on && !json_is_boolean(always_on)))
        return refuse(error, 422, "VALIDATION_ERROR",
                      "persistent and always_on must be true or false");
    if (json_is_integer(idle) && json_integer_value(idle) == 0)
        spec->idle_seconds = 0;
    else if (!get_count(object, "idle_timeout_sec", MAX_TIMEOUT_SECONDS, &spec->idle_seconds,
                        error))
        return false;
    spec->always_on = always_on ? json_is_true(always_on) : -1;
    spec->persistent = !json_is_false(persistent);
    spec->name = g_strdup(name);
    spec->comment = g_strdup(comment);
    return true;
}

void sandbox_spec_clear(struct local_sandbox_spec *spec) {
    g_clear_pointer(&spec->name, g_free);
    g_clear_pointer(&spec->comment, g_free);
}

static bool get_environment(json_t *object, struct jail_request *request,
                            struct local_error *error) {
    json_t *variables = field(object, "env");
    if (variables && (!json_is_object(variables) || json_object_size(variables) > MAX_WORDS))
        return refuse(error, 422, "VALIDATION_ERROR", "env must be a map of at most %d variables",
                      MAX_WORDS);
    request->environment = g_new0(char *, json_object_size(variables) + 1);
    char **next = request->environment;
    const char *name;
    json_t *value;
    json_object_foreach(variables, name, value) {
        if (!*name || strchr(name, '=') || !json_is_string(value) ||
            strlen(name) + 1 + json_string_length(value) > MAX_WORD_BYTES)
            return refuse(error, 422, "VALIDATION_ERROR",
                          "a variable needs a name without = and text as its value, "
                          "%d bytes in all at most",
                          MAX_WORD_BYTES);
        *next++ = g_strconcat(name, "=", json_string_value(value), NULL);
    }
    return true;
}

/* What commands and terminals have in common. */
static bool get_cwd_and_env(json_t *object, struct jail_request *request,
                            struct local_error *error) {
    const char *directory = "/workspace";
    if (!get_text(object, "cwd", MAX_PATH_BYTES, &directory, error))
        return false;
    if (directory[0] != '/')
        return refuse(error, 400, "INVALID_PATH", "cwd must be an absolute path");
    request->path = g_strdup(directory);
    return get_environment(object, request, error);
}

bool request_parse_exec(const char *body, size_t length, struct jail_request *request,
                        struct local_error *error) {
    *request = (struct jail_request){.kind = JAIL_EXEC};
    json_auto_t *object = parse_object(body, length, error);
    const char *command = NULL;
    int64_t timeout = 3600;
    if (!object || !get_text(object, "command", MAX_WORD_BYTES, &command, error) ||
        !get_count(object, "timeout", MAX_TIMEOUT_SECONDS, &timeout, error))
        return false;
    if (!command)
        return refuse(error, 400, "MISSING_PARAM", "command is required");
    request->timeout_seconds = (uint32_t)timeout;
    jail_request_run_script(request, command);
    return get_cwd_and_env(object, request, error);
}

static bool get_program(json_t *object, struct jail_request *request, struct local_error *error) {
    const char *program = NULL;
    if (!get_text(object, "shell", MAX_PATH_BYTES, &program, error) ||
        !get_text(object, "command", MAX_PATH_BYTES, &program, error))
        return false;
    json_t *arguments = field(object, "args");
    size_t count = json_array_size(arguments);
    if (arguments && (!program || !json_is_array(arguments) || count > MAX_WORDS))
        return refuse(error, 422, "VALIDATION_ERROR",
                      "args must be a list of at most %d words, and needs a command", MAX_WORDS);
    if (!program) {
        request->arguments = g_strsplit("bash -l", " ", 0);
        return true;
    }
    request->arguments = g_new0(char *, count + 2);
    request->arguments[0] = g_strdup(program);
    for (size_t i = 0; i < count; i++) {
        json_t *word = json_array_get(arguments, i);
        if (!json_is_string(word) || json_string_length(word) > MAX_WORD_BYTES)
            return refuse(error, 422, "VALIDATION_ERROR",
                          "each of args must be text of at most %d bytes", MAX_WORD_BYTES);
        request->arguments[i + 1] = g_strdup(json_string_value(word));
    }
    return true;
}

bool request_parse_terminal(const char *body, size_t length, struct jail_request *request,
                            struct local_error *error) {
    *request = (struct jail_request){.kind = JAIL_TERMINAL, .size = {.ws_col = 80, .ws_row = 24}};
    json_auto_t *object = parse_object(body, length, error);
    return object && get_size(object, &request->size, error) &&
           get_program(object, request, error) && get_cwd_and_env(object, request, error);
}

bool request_parse_resize(const char *frame, size_t length, struct winsize *size) {
    struct local_error ignored;
    json_auto_t *object = parse_object(frame, length, &ignored);
    *size = (struct winsize){0};
    return g_strcmp0(json_string_value(field(object, "type")), "resize") == 0 &&
           get_size(object, size, &ignored) && size->ws_col && size->ws_row;
}

bool request_check_path(const char *path, size_t length, struct local_error *error) {
    if (length == 0)
        return refuse(error, 400, "MISSING_PATH", "path is required");
    if (length > MAX_PATH_BYTES || memchr(path, '\0', length))
        return refuse(error, 400, "INVALID_PATH", "a path has at most %d bytes and no NUL",
                      MAX_PATH_BYTES);
    g_autofree char *closed = g_strdup_printf("%.*s/", (int)length, path);
    bool inside = g_str_has_prefix(closed, "/workspace/") || g_str_has_prefix(closed, "/tmp/");
    bool is_directory = path[length - 1] == '/' || g_str_has_suffix(closed, "/./") ||
                        !memchr(path + 1, '/', length - 1);
    if (!inside || strstr(closed, "/../") || is_directory)
        return refuse(error, 400, "INVALID_PATH",
                      "path must name a file under /workspace or /tmp, without ..");
    return true;
}
