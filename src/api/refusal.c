/* From an error reply, in any of the service's shapes, to an errno and words. */
#include "json.h"
#include "miosafs/api/decode.h"

#include <errno.h>

/* Shorter values, such as "1", are no secrets, and hiding them would garble the message. */
#define SECRET_MIN 4
/* How much of the service's words is looked at. A fault has room for less. */
#define SAID_MAX 1024
/* Stands for the code of a body that cannot be told from a proxy's. */
#define FOREIGN "<FOREIGN>"

static const char path_cure[] = "check its mode and owner, or use a command in exec/";

/* The first row that fits wins. Codes are patterns; NULL fits any, and so does status 0. */
static const struct meaning {
    long status;
    const char *code;
    int error;
    const char *cause, *cure;
} meanings[] = {
    {400, "INVALID_ID", ENOENT, "no such sandbox", "list the mount to see what exists"},
    {400, "INVALID_PATH", EINVAL, "the service refused this path", path_cure},
    {400, "EXEC_TIMEOUT_UNSUPPORTED", EINVAL, "this runtime allows no such long timeout",
     "write `timeout 3600` to the command's ctl"},
    {400, NULL, EINVAL, "the service refused the request", "correct it and try again"},
    {401, NULL, EACCES, "the service refused the key", "use a valid key"},
    {402, NULL, EDQUOT, "the account has no credit", "add credit"},
    {403, "PERMISSION_DENIED", EACCES, "the guest denies access to this path", path_cure},
    {403, "FORBIDDEN_PATH", EACCES, "the service does not serve this path", path_cure},
    {403, NULL, EACCES, "the key may not do this", "use a key with the scope that it needs"},
    {404, "FILE_NOT_FOUND", ENOENT, "no such file in the sandbox", "check its name"},
    {404, FOREIGN, EIO, "something other than the service may have answered",
     "check the URL and any proxy"},
    {404, NULL, ENOENT, "not found on the service", "list the mount to see what exists"},
    {409, "SANDBOX_NOT_RUNNING", EHOSTDOWN, "the sandbox is not running",
     "write `resume` to its ctl"},
    {409, "SANDBOX_PAUSED", EHOSTDOWN, "the sandbox is paused", "write `resume` to its ctl"},
    {409, "SANDBOX_STARTING", EHOSTDOWN, "the sandbox is still starting", "try again soon"},
    {409, "SANDBOX_BUSY", EBUSY, "the sandbox runs one command at a time, and has one",
     "wait for that to end"},
    {409, "SANDBOX_NOT_RESTORABLE", EHOSTDOWN, "the sandbox cannot be resumed", "create a new one"},
    {409, "SNAPSHOT_IN_USE", EBUSY, "the snapshot is in use",
     "try again once nothing is restored from it"},
    {409, "*NAME*", EEXIST, "the name is taken", "choose another"},
    {409, NULL, EIO, "the service reports a conflict", "read the sandbox's status"},
    {413, "EXEC_OUTPUT_LIMIT", EFBIG, "the runtime killed the command for printing too much",
     "send the output to a file in the guest"},
    {413, NULL, EFBIG, "the service finds it too large", "send less at once"},
    {422, NULL, EINVAL, "the service refused a value", "correct it and try again"},
    {429, "SANDBOX_LIMIT_REACHED", EDQUOT, "the plan allows no more running sandboxes",
     "stop or destroy one, or change the plan"},
    {429, NULL, EBUSY, "the account's rate limit is used up", "try again in a minute"},
    {504, "EXEC_TIMEOUT", EIO, "the command timed out", "try again"},
    {0, NULL, EIO, "the service failed", "try again"},
};

static enum refusal_kind kind_of(const struct meaning *meaning) {
    static const struct {
        const char *code;
        enum refusal_kind kind;
    } kinds[] = {
        {"SANDBOX_STARTING", REFUSAL_NOT_NOW}, {"SANDBOX_BUSY", REFUSAL_NOT_NOW},
        {"SNAPSHOT_IN_USE", REFUSAL_PLAIN},    {"EXEC_OUTPUT_LIMIT", REFUSAL_CUT_SHORT},
        {"EXEC_TIMEOUT", REFUSAL_TIMED_OUT},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_strcmp0(meaning->code, kinds[i].code) == 0)
            return kinds[i].kind;
    }
    return meaning->error == EBUSY ? REFUSAL_RATE_LIMITED : REFUSAL_PLAIN;
}

/* An error within a stream comes after a 200, so its code alone decides. */
static bool fits(const struct meaning *row, long status, const char *code) {
    bool code_fits = row->code && g_pattern_match_simple(row->code, code);
    if (status < 300)
        return code_fits && row->status != 404;
    return row->status == status && (code_fits || !row->code);
}

static const struct meaning *meaning_of(long status, const char *code) {
    g_autofree char *upper = g_ascii_strup(code, -1);
    const struct meaning *row = meanings;
    while (row->status && !fits(row, status, upper))
        row++;
    return row;
}

static const char *first_text(const char *const *candidates, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (candidates[i] && *candidates[i])
            return candidates[i];
    }
    return NULL;
}

/* The object that describes the error. */
static const json_t *details_of(const json_t *reply) {
    const json_t *error = json_object_get(reply, "error");
    const json_t *errors = json_object_get(reply, "errors");
    const json_t *first = json_is_array(errors) ? json_array_get(errors, 0) : errors;
    return json_is_object(error) ? error : json_is_object(first) ? first : reply;
}

static const char *code_of(const json_t *reply, const json_t *details) {
    const char *text = string_member(reply, "error");
    const char *candidates[] = {
        string_member(details, "code"),
        string_member(reply, "code"),
        text && !strchr(text, ' ') ? text : NULL,
    };
    return first_text(candidates, G_N_ELEMENTS(candidates));
}

static const char *message_of(const json_t *reply, const json_t *details) {
    const char *candidates[] = {
        string_member(details, "message"),
        string_member(reply, "error"),
        string_member(reply, "message"),
        string_member(details, "detail"),
        string_member(reply, "detail"),
        json_string_value(json_array_get(json_object_get(reply, "errors"), 0)),
    };
    return first_text(candidates, G_N_ELEMENTS(candidates));
}

/* All are sought before any is hidden, as one secret may hold or overlap another. */
static char *without_secrets(const char *text, char *const *secrets) {
    GString *shown = g_string_new(NULL);
    size_t hidden_to = 0;
    for (size_t at = 0; at < SAID_MAX && text[at]; at++) {
        bool was_hidden = at < hidden_to;
        for (char *const *secret = secrets; *secret; secret++) {
            size_t length = **secret == text[at] ? strlen(*secret) : 0;
            if (length >= SECRET_MIN && strncmp(text + at, *secret, length) == 0)
                hidden_to = MAX(hidden_to, at + length);
        }
        if (at >= hidden_to)
            g_string_append_c(shown, text[at]);
        else if (!was_hidden)
            g_string_append(shown, "***");
    }
    return g_string_free(shown, FALSE);
}

/* A proxy's or a wrong host's 404, taken as "gone", would hide something that is still billed. */
static bool is_services_own(const json_t *reply, const char *code, bool has_request_id) {
    return code || (has_request_id && json_is_object(reply));
}

/* A gateway gives these statuses too, but without the service's codes. */
static bool blames_guest(long status, const char *code) {
    return code &&
           (status == 504 || (status == 502 && g_ascii_strcasecmp(code, "AGENT_UNAVAILABLE") == 0));
}

struct refusal decode_refusal(long status, bool has_request_id, const char *body, size_t size,
                              char *const *secrets) {
    json_auto_t *reply = parse_json(body, size);
    const json_t *details = details_of(reply);
    const char *code = code_of(reply, details);
    const char *message = message_of(reply, details);
    const char *field = string_member(details, "field");
    const struct meaning *meaning =
        meaning_of(status, !is_services_own(reply, code, has_request_id) ? FOREIGN
                           : code                                        ? code
                                                                         : "");

    g_autoptr(GString) said = g_string_new(NULL);
    if (code)
        g_string_append_printf(said, " %s", code);
    if (field)
        g_string_append_printf(said, " in %s", field);
    if (message && message != code)
        g_string_append_printf(said, ": %s", message);
    g_autofree char *shown = without_secrets(said->str, secrets);

    struct refusal refusal = {
        .kind = kind_of(meaning),
        .retryable = flag_member(details, "retryable") == 1 && meaning->error != EDQUOT,
        .retry_after_ms = MAX(count_member(details, "retry_after_ms"),
                              count_member(details, "retry_after") * 1000),
        .blames_guest = blames_guest(status, code),
    };
    fault_set(&refusal.fault, meaning->error, meaning->cure, "%s (HTTP %ld%s)", meaning->cause,
              status, shown);
    return refusal;
}
