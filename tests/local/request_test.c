#include "miosafs/local/service/request.h"

#include <criterion/criterion.h>
#include <string.h>

#define ID "7c1e90ab-52d4-4f0b-9a33-0d6be41c77f2"
#define BYTES(literal) literal, sizeof(literal) - 1

static struct local_error error;

Test(request, route_carries_its_ids) {
    struct local_route route;
    cr_assert(
        request_parse_route("DELETE", "/api/v1/sandboxes/" ID "/terminal/ab", &route, &error));
    cr_assert_eq(route.name, ROUTE_TERMINAL_DELETE);
    cr_assert_str_eq(route.sandbox_id, ID);
    cr_assert_str_eq(route.session_id, "ab");
}

Test(request, a_snapshots_id_is_a_uuid) {
    struct local_route route;
    cr_assert(request_parse_route("POST", "/api/v1/sandboxes/" ID "/restore/" ID, &route, &error));
    cr_assert_not(
        request_parse_route("POST", "/api/v1/sandboxes/" ID "/restore/..", &route, &error));
    cr_assert_eq(error.status, 404);
}

Test(request, near_misses_are_no_route) {
    static const char *const paths[] = {"",
                                        "/whoami",
                                        "/api/v1/",
                                        "/api/v1/whoam",
                                        "/api/v1/whoami/",
                                        "/api/v1/sandboxes/",
                                        "/api/v1/sandboxes/7c1e90ab-52d4-4f0b-9a33-0d6be41c77f2f"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        struct local_route route;
        cr_assert_not(request_parse_route("GET", paths[i], &route, &error), "%s", paths[i]);
        cr_assert_eq(error.status, 404);
    }
}

Test(request, sandbox_fields_and_defaults) {
    struct local_sandbox_spec spec;
    cr_assert(request_parse_sandbox(BYTES("{\"name\":null,\"new\":1}"), &spec, &error));
    cr_assert(!spec.name && !spec.size && spec.persistent && spec.timeout_seconds == 0);
    cr_assert(request_parse_sandbox(
        BYTES("{\"name\":\"a\",\"size\":\"xl\",\"timeout_sec\":9,\"persistent\":false}"), &spec,
        &error));
    cr_assert_str_eq(spec.name, "a");
    cr_assert_str_eq(spec.size, "xl");
    cr_assert(!spec.persistent && spec.timeout_seconds == 9);
    sandbox_spec_clear(&spec);
}

Test(request, bad_sandbox_bodies) {
    static const char *const cases[][2] = {
        {"[]", "INVALID_BODY"},
        {"{\"name\":\"a\\u0000b\"}", "INVALID_BODY"},
        {"{\"template_id\":\"gpu\"}", "INVALID_TEMPLATE"},
        {"{\"size\":\"huge\"}", "VALIDATION_ERROR"},
        {"{\"name\":7}", "VALIDATION_ERROR"},
        {"{\"timeout_sec\":86401}", "VALIDATION_ERROR"},
        {"{\"persistent\":\"no\"}", "VALIDATION_ERROR"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct local_sandbox_spec spec;
        cr_assert_not(request_parse_sandbox(cases[i][0], strlen(cases[i][0]), &spec, &error));
        cr_assert_str_eq(error.code, cases[i][1], "%s", cases[i][0]);
        sandbox_spec_clear(&spec);
    }
}

Test(request, bad_terminal_bodies) {
    static const char *const bodies[] = {
        "{\"cols\":0}",       "{\"rows\":65536}",    "{\"cwd\":\"here\"}",
        "{\"env\":[]}",       "{\"env\":{\"A\":1}}", "{\"env\":{\"A=\":\"b\"}}",
        "{\"args\":[\"a\"]}", "{\"command\":\"\"}",  "{\"command\":\"sh\",\"args\":[1]}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(bodies); i++) {
        struct jail_request request;
        cr_assert_not(request_parse_terminal(bodies[i], strlen(bodies[i]), &request, &error), "%s",
                      bodies[i]);
        jail_request_clear(&request);
    }
}

Test(request, exec_needs_a_command) {
    struct jail_request request;
    cr_assert_not(request_parse_exec(BYTES("{\"timeout\":5}"), &request, &error));
    cr_assert_str_eq(error.code, "MISSING_PARAM");
}

Test(request, resize_needs_both_sides) {
    struct winsize size;
    cr_assert(request_parse_resize(BYTES("{\"type\":\"resize\",\"cols\":9,\"rows\":4}"), &size));
    cr_assert(size.ws_col == 9 && size.ws_row == 4);
    cr_assert_not(request_parse_resize(BYTES("{\"type\":\"resize\",\"cols\":9}"), &size));
    cr_assert_not(request_parse_resize(BYTES("{\"cols\":9,\"rows\":4}"), &size));
    cr_assert_not(request_parse_resize(BYTES("resize"), &size));
}

Test(request, paths_stay_in_workspace_or_tmp) {
    cr_assert(request_check_path(BYTES("/workspace/..a/b.."), &error));
    cr_assert(request_check_path(BYTES("/tmp/\n"), &error));
    cr_assert_not(request_check_path(BYTES("/workspaces/a"), &error));
    cr_assert_not(request_check_path(BYTES("/workspace/.."), &error));
    cr_assert_not(request_check_path(BYTES("/workspace/a/"), &error));
    cr_assert_not(request_check_path(BYTES("/workspace"), &error));
    cr_assert_not(request_check_path(BYTES("/tmp/."), &error));
    cr_assert_not(request_check_path(BYTES("/tmp/a\0b"), &error));
}
