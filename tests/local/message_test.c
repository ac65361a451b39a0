#include "miosafs/local/message.h"

#include <criterion/criterion.h>

Test(message, order_survives_encoding) {
    struct order sent = {.kind = ORDER_TERMINAL,
                         .path = "/tmp/\xff",
                         .arguments = (char *[]){"sh", "", NULL},
                         .size = {.ws_col = 132, .ws_row = 43},
                         .timeout_seconds = 86400};
    g_autoptr(GBytes) bytes = order_encode(&sent);
    struct order got;
    cr_assert(order_decode(bytes, &got));
    cr_assert_eq(got.kind, ORDER_TERMINAL);
    cr_assert_str_eq(got.path, sent.path);
    cr_assert(g_strv_equal((const char **)got.arguments, (const char **)sent.arguments));
    cr_assert_null(got.environment[0]);
    cr_assert(got.size.ws_col == 132 && got.size.ws_row == 43 && got.timeout_seconds == 86400);
    order_clear(&got);
}

Test(message, senseless_orders_are_refused) {
    GBytes *cases[] = {order_encode(&(struct order){.kind = ORDER_EXEC}),
                       order_encode(&(struct order){.kind = ORDER_KIND_COUNT}),
                       g_bytes_new("junk", 4), g_bytes_new(NULL, 0)};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct order order;
        cr_assert_not(order_decode(cases[i], &order), "case %zu", i);
        order_clear(&order);
        g_bytes_unref(cases[i]);
    }
}
