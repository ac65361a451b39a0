#include "miosafs/api/decode.h"

#include <criterion/criterion.h>
#include <errno.h>

/* Here ' stands for ". */
static struct refusal refuse_hiding(long status, const char *text, char *const *secrets) {
    g_autofree char *body = g_strdelimit(g_strdup(text), "'", '"');
    return decode_refusal(status, body, strlen(body), secrets);
}

static struct refusal refuse(long status, const char *text) {
    return refuse_hiding(status, text, (char *[]){NULL});
}

Test(refusal, every_code_has_its_errno_in_every_shape_and_case) {
    static const struct {
        long status;
        const char *code;
        int error;
    } rows[] = {
        {400, "INVALID_ID", ENOENT},
        {400, "INVALID_TEMPLATE", EINVAL},
        {401, "invalid_token", EACCES},
        {402, "INSUFFICIENT_CREDITS", EDQUOT},
        {403, "insufficient_scope", EACCES},
        {404, "NOT_FOUND", ENOENT},
        {404, "FILE_NOT_FOUND", ENOENT},
        {406, "NOT_ACCEPTABLE", EIO},
        {409, "SANDBOX_NOT_RUNNING", EHOSTDOWN},
        {409, "SANDBOX_STARTING", EHOSTDOWN},
        {409, "SANDBOX_NOT_RESTORABLE", EHOSTDOWN},
        {409, "NAME_TAKEN", EEXIST},
        {409, "SANDBOX_PLACEMENT_UNCERTAIN", EIO},
        {413, "FILE_TOO_LARGE", EFBIG},
        {422, "TIMEOUT_TOO_LONG", EINVAL},
        {429, "RATE_LIMITED", EBUSY},
        {429, "SANDBOX_LIMIT_REACHED", EDQUOT},
        {500, "SANDBOX_NOT_RUNNING", EIO},
        {502, "AGENT_UNAVAILABLE", EIO},
        {504, "SANDBOX_READY_TIMEOUT", EIO},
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
            cr_assert_eq(refusal.rate_limited, rows[i].error == EBUSY);
            cr_assert_eq(refusal.nothing_ran, g_str_equal(rows[i].code, "SANDBOX_STARTING"));
        }
    }
}

Test(refusal, a_body_that_says_nothing_leaves_the_status) {
    static const char *const bodies[] = {"", "<html>", "[]", "{'error':7}", "{'error':{'code':"};
    for (size_t i = 0; i < G_N_ELEMENTS(bodies); i++) {
        struct refusal refusal = refuse(502, bodies[i]);
        cr_assert_str_eq(refusal.fault.cause, "the service failed (HTTP 502)");
        cr_assert(!refusal.retryable && refusal.retry_after_ms < 0);
        cr_assert(refuse(429, bodies[i]).rate_limited);
    }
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
