#include "miosafs/api/decode.h"

#include <criterion/criterion.h>
#include <errno.h>

/* Here ' stands for ". */
static struct refusal refuse_hiding(long status, const char *text, char *const *secrets) {
    g_autofree char *body = g_strdelimit(g_strdup(text), "'", '"');
    return decode_refusal(status, false, body, strlen(body), secrets);
}

static struct refusal refuse(long status, const char *text) {
    return refuse_hiding(status, text, (char *[]){NULL});
}

Test(refusal, every_code_has_its_errno_in_every_shape_and_case) {
    static const struct {
        long status;
        const char *code;
        int error;
        enum refusal_kind kind;
    } rows[] = {
        {400, "INVALID_ID", ENOENT, REFUSAL_PLAIN},
        {400, "INVALID_TEMPLATE", EINVAL, REFUSAL_PLAIN},
        {401, "invalid_token", EACCES, REFUSAL_PLAIN},
        {402, "INSUFFICIENT_CREDITS", EDQUOT, REFUSAL_PLAIN},
        {403, "insufficient_scope", EACCES, REFUSAL_PLAIN},
        {404, "NOT_FOUND", ENOENT, REFUSAL_PLAIN},
        {404, "FILE_NOT_FOUND", ENOENT, REFUSAL_PLAIN},
        {406, "NOT_ACCEPTABLE", EIO, REFUSAL_PLAIN},
        {409, "SANDBOX_NOT_RUNNING", EHOSTDOWN, REFUSAL_PLAIN},
        {409, "SANDBOX_STARTING", EHOSTDOWN, REFUSAL_NOT_NOW},
        {409, "SANDBOX_BUSY", EBUSY, REFUSAL_NOT_NOW},
        {409, "SANDBOX_PAUSED", EHOSTDOWN, REFUSAL_PLAIN},
        {403, "PERMISSION_DENIED", EACCES, REFUSAL_PLAIN},
        {413, "EXEC_OUTPUT_LIMIT", EFBIG, REFUSAL_CUT_SHORT},
        {504, "EXEC_TIMEOUT", EIO, REFUSAL_TIMED_OUT},
        {409, "SANDBOX_NOT_RESTORABLE", EHOSTDOWN, REFUSAL_PLAIN},
        {409, "NAME_TAKEN", EEXIST, REFUSAL_PLAIN},
        {409, "SANDBOX_PLACEMENT_UNCERTAIN", EIO, REFUSAL_PLAIN},
        {413, "FILE_TOO_LARGE", EFBIG, REFUSAL_PLAIN},
        {422, "TIMEOUT_TOO_LONG", EINVAL, REFUSAL_PLAIN},
        {429, "RATE_LIMITED", EBUSY, REFUSAL_RATE_LIMITED},
        {429, "SANDBOX_LIMIT_REACHED", EDQUOT, REFUSAL_PLAIN},
        {500, "SANDBOX_NOT_RUNNING", EIO, REFUSAL_PLAIN},
        {502, "AGENT_UNAVAILABLE", EIO, REFUSAL_PLAIN},
        {504, "SANDBOX_READY_TIMEOUT", EIO, REFUSAL_PLAIN},
    };
    static const char *const shapes[] = {
        "{'error':{'code':'@','message':'why','request_id':'r','details':null}}",
        "{'error':{'type':'authentication_error','code':'@'}}",
        "{'error':{'message':'why'},'code':'@'}",
        "{'error':'why','code':'@'}",
        "{'error':'@'}",
        "{'message':'why','code':'@'}",
        "{'detail':'why','code':'@'}",
        "{'errors':['why'],'code':'@'}",
        "{'errors':[{'code':'@','message':'why'}]}",
        "{'errors':{'detail':'why'},'code':'@'}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        for (size_t j = 0; j < 2 * G_N_ELEMENTS(shapes); j++) {
            g_autofree char *code = (j % 2 ? g_ascii_strup : g_ascii_strdown)(rows[i].code, -1);
            g_autoptr(GString) body = g_string_new(shapes[j / 2]);
            g_string_replace(body, "@", code, 1);
            struct refusal refusal = refuse(rows[i].status, body->str);
            g_autofree char *ending = g_strdup_printf("(HTTP %ld %s%s)", rows[i].status, code,
                                                      strstr(body->str, "why") ? ": why" : "");
            cr_assert_eq(refusal.fault.code, rows[i].error, "%s", body->str);
            cr_assert(g_str_has_suffix(refusal.fault.cause, ending), "%s", refusal.fault.cause);
            cr_assert_str_not_empty(refusal.fault.cure);
            cr_assert_eq(refusal.kind, rows[i].kind, "%s", body->str);
        }
    }
}

Test(refusal, a_body_that_says_nothing_leaves_the_status) {
    static const char *const bodies[] = {"", "<html>", "[]", "{'error':7}", "{'error':{'code':"};
    for (size_t i = 0; i < G_N_ELEMENTS(bodies); i++) {
        struct refusal refusal = refuse(502, bodies[i]);
        cr_assert_str_eq(refusal.fault.cause, "the service failed (HTTP 502)");
        cr_assert(!refusal.retryable && refusal.retry_after_ms < 0);
        cr_assert_eq(refuse(429, bodies[i]).kind, REFUSAL_RATE_LIMITED);
    }
}

Test(refusal, only_the_service_can_say_that_something_is_gone) {
    static const struct {
        const char *body;
        int with_request_id, without;
    } rows[] = {
        {"404 page not found\n", EIO, EIO},
        {"", EIO, EIO},
        {"<h1>Not Found</h1>", EIO, EIO},
        {"404", EIO, EIO},
        {"{\"message\":\"no Route matched\"}", ENOENT, EIO},
        {"{\"error\":\"not_found\"}", ENOENT, ENOENT},
    };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(rows); i++) {
        const char *body = rows[i / 2].body;
        struct refusal refusal = decode_refusal(404, i % 2, body, strlen(body), (char *[]){NULL});
        cr_assert_eq(refusal.fault.code, i % 2 ? rows[i / 2].with_request_id : rows[i / 2].without,
                     "%s", body);
    }
}

Test(refusal, an_error_event_is_read_by_its_code_alone) {
    cr_assert_eq(refuse(200, "{'error':{'code':'SANDBOX_BUSY'}}").kind, REFUSAL_NOT_NOW);
    cr_assert_eq(refuse(200, "{'error':{'code':'EXEC_OUTPUT_LIMIT'}}").fault.code, EFBIG);
    cr_assert_eq(refuse(200, "{'error':{'code':'NOT_FOUND'}}").fault.code, EIO);
    cr_assert_eq(refuse(200, "nonsense").fault.code, EIO);
}

Test(refusal, the_field_at_fault_is_named) {
    struct refusal refusal = refuse(422, "{'error':{'code':'V','field':'size','message':'bad'}}");
    cr_assert_str_eq(refusal.fault.cause, "the service refused a value (HTTP 422 V in size: bad)");
}

Test(refusal, hints_to_retry_are_read_but_not_for_a_plan_limit) {
    struct refusal refusal = refuse(503, "{'error':{'retryable':true,'retry_after_ms':250}}");
    cr_assert(refusal.retryable && refusal.retry_after_ms == 250);
    cr_assert_eq(refuse(429, "{'error':'slow down','retry_after':2}").retry_after_ms, 2000);
    cr_assert(
        !refuse(429, "{'error':{'code':'SANDBOX_LIMIT_REACHED','retryable':true}}").retryable);
}

Test(refusal, no_part_of_a_secret_is_shown) {
    char *secrets[] = {"1", "", "user", "user:hunter2", "ter2@db.internal", NULL};
    struct refusal refusal = refuse_hiding(500, "{'error':'1 user:hunter2@db.internal!'}", secrets);
    cr_assert_str_eq(refusal.fault.cause, "the service failed (HTTP 500: 1 ***!)");

    g_autofree char *long_secret = g_strnfill(5000, 'Z');
    g_autofree char *body = g_strdup_printf("{'message':'%280s%s'}", "", long_secret);
    refusal = refuse_hiding(500, body, (char *[]){long_secret, NULL});
    cr_assert(strstr(refusal.fault.cause, "***") && !strchr(refusal.fault.cause, 'Z'));
}
