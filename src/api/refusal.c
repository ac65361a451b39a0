/* From an error reply, in any of the service's shapes, to an errno and words. */
#include "json.h"
#include "miosafs/api/decode.h"

#include <errno.h>

/* Shorter values, such as "1", are no secrets, and hiding them would garble the message. */
#define SECRET_MIN 4

/* The first row that fits wins. Codes are patterns; NULL fits any, and so does status 0. */
static const struct meaning {
    long status;
    const char *code;
    int error;
    const char *cause, *cure;
} meanings[] = {
    {400, "INVALID_ID", ENOENT, "no such sandbox", "list the mount to see what exists"},
    {400, NULL, EINVAL, "the service refused the request", "correct it and try again"},
    {401, NULL, EACCES, "the service refused the key", "use a valid key"},
    {402, NULL, EDQUOT, "the account has no credit", "add credit"},
    {403, NULL, EACCES, "the key may not do this", "use a key with the scope that it needs"},
    {404, "FILE_NOT_FOUND", ENOENT, "no such file in the sandbox", "check its name"},
    {404, NULL, ENOENT, "not found on the service", "list the mount to see what exists"},
    {409, "SANDBOX_NOT_RUNNING", EHOSTDOWN, "the sandbox is not running",
     "write `resume` to its ctl"},
    {409, "SANDBOX_STARTING", EHOSTDOWN, "the sandbox is still starting", "try again soon"},
    {409, "SANDBOX_NOT_RESTORABLE", EHOSTDOWN, "the sandbox cannot be resumed", "create a new one"},
    {409, "*NAME*", EEXIST, "the name is taken", "choose another"},
    {409, NULL, EIO, "the service reports a conflict", "read the sandbox's status"},
    {413, NULL, EFBIG, "the service finds it too large", "send less at once"},
    {422, NULL, EINVAL, "the service refused a value", "correct it and try again"},
    {429, "SANDBOX_LIMIT_REACHED", EDQUOT, "the plan allows no more running sandboxes",
     "stop or destroy one, or change the plan"},
    {429, NULL, EBUSY, "the account's rate limit is used up", "try again in a minute"},
    {0, NULL, EIO, "the service failed", "try again"},
};

static const struct meaning *meaning_of(long status, const char *code) {
    g_autofree char *upper = g_ascii_strup(code, -1);
    const struct meaning *row = meanings;
    while (row->status &&
           (row->status != status || (row->code && !g_pattern_match_simple(row->code, upper))))
        row++;
    return row;
}

static const char *message_of(const json_t *reply, const json_t *details) {
    const json_t *first = json_array_get(json_object_get(reply, "errors"), 0);
    const char *candidates[] = {
        string_member(details, "message"), string_member(reply, "error"),
        string_member(reply, "message"),   string_member(reply, "detail"),
        json_string_value(first),          string_member(first, "message"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        if (candidates[i] && *candidates[i])
            return candidates[i];
    }
    return NULL;
}

struct refusal decode_refusal(long status, const char *body, size_t size, char *const *secrets) {
    json_auto_t *reply = parse_json(body, size);
    const json_t *error = json_object_get(reply, "error");
    const json_t *details = json_is_object(error) ? error : reply;
    const char *code = string_member(details, "code");
    const char *message = message_of(reply, details);
    const struct meaning *meaning = meaning_of(status, code ? code : "");

    g_autoptr(GString) said = g_string_new(NULL);
    if (code)
        g_string_append_printf(said, " %s", code);
    if (message)
        g_string_append_printf(said, ": %s", message);
    for (char *const *secret = secrets; *secret; secret++) {
        if (strlen(*secret) >= SECRET_MIN)
            g_string_replace(said, *secret, "***", 0);
    }

    struct refusal refusal = {
        .rate_limited = meaning->error == EBUSY,
        .nothing_ran = g_strcmp0(meaning->code, "SANDBOX_STARTING") == 0,
        .retryable = flag_member(details, "retryable") == 1 && meaning->error != EDQUOT,
        .retry_after_ms = MAX(count_member(details, "retry_after_ms"),
                              count_member(details, "retry_after") * 1000),
    };
    fault_set(&refusal.fault, meaning->error, meaning->cure, "%s (HTTP %ld%s)", meaning->cause,
              status, said->str);
    return refusal;
}
