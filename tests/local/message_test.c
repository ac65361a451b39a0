#include "miosafs/local/jail/message.h"

#include <criterion/criterion.h>

Test(message, request_survives_encoding) {
    struct jail_request sent = {.kind = JAIL_TERMINAL,
                                .path = "/tmp/\xff",
                                .arguments = (char *[]){"sh", "", NULL},
                                .size = {.ws_col = 132, .ws_row = 43},
                                .timeout_seconds = 86400};
    g_autoptr(GBytes) bytes = jail_request_encode(&sent);
    struct jail_request got;
    cr_assert(jail_request_decode(bytes, &got));
    cr_assert_eq(got.kind, JAIL_TERMINAL);
    cr_assert_str_eq(got.path, sent.path);
    cr_assert(g_strv_equal((const char **)got.arguments, (const char **)sent.arguments));
    cr_assert_null(got.environment[0]);
    cr_assert(got.size.ws_col == 132 && got.size.ws_row == 43 && got.timeout_seconds == 86400);
    jail_request_clear(&got);
}

Test(message, senseless_requests_are_refused) {
    GBytes *cases[] = {jail_request_encode(&(struct jail_request){.kind = JAIL_EXEC}),
                       jail_request_encode(&(struct jail_request){.kind = JAIL_KIND_COUNT}),
                       g_bytes_new("junk", 4), g_bytes_new(NULL, 0)};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct jail_request request;
        cr_assert_not(jail_request_decode(cases[i], &request), "case %zu", i);
        jail_request_clear(&request);
        g_bytes_unref(cases[i]);
    }
}
