#include "../../src/api/socket_context.h"

#include <criterion/criterion.h>
#include <uv.h>

static int ignore_event(struct lws *wsi G_GNUC_UNUSED,
                        enum lws_callback_reasons reason G_GNUC_UNUSED, void *user G_GNUC_UNUSED,
                        void *in G_GNUC_UNUSED, size_t size G_GNUC_UNUSED) {
    return 0;
}

/* The default cuts a terminal that is held back for 310 s, which no mount case can wait for. */
Test(socket_context, a_connection_names_its_own_policy_of_never_hanging_up) {
    struct api_config config = {.timeout_ms = 1000};
    struct fault fault;
    struct socket_context *socket_context = socket_context_create(&config, ignore_event, &fault);
    cr_assert_not_null(socket_context);
    struct lws_client_connect_info info = {0};
    cr_assert(socket_context_route(socket_context, NULL, NULL, NULL, &info));
    cr_assert_not_null(info.retry_and_idle_policy);
    cr_assert_eq(info.retry_and_idle_policy->secs_since_valid_hangup, 0);
    socket_context_stop(socket_context);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    socket_context_destroy(socket_context);
}
