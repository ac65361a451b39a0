#include "miosafs/api/url.h"

#include <criterion/criterion.h>

static struct fault fault;

static GUri *parsed(const char *text) {
    return g_uri_parse(text, G_URI_FLAGS_NONE, NULL);
}

static bool same_origin(const char *first_text, const char *second_text) {
    g_autoptr(GUri) first = parsed(first_text);
    g_autoptr(GUri) second = parsed(second_text);
    return url_same_origin(first, second);
}

/* Expects the proxy's URL, "direct" or "refused", for variables separated by |. */
static void expect_route(const char *variables, const char *target_text, const char *expected) {
    g_auto(GStrv) environment = g_strsplit(variables, "|", -1);
    g_autoptr(GUri) target = parsed(target_text);
    struct proxy_rules *rules = proxy_rules_create(environment, &fault);
    GUri *proxy = rules ? proxy_for(rules, target) : NULL;
    g_autofree char *route =
        proxy ? g_uri_to_string(proxy) : g_strdup(rules ? "direct" : "refused");
    proxy_rules_destroy(rules);
    cr_assert_str_eq(route, expected, "%s to %s: %s", variables, target_text, route);
}

Test(url, loopback_is_strict) {
    const char *yes[] = {"localhost", "LOCALHOST", "127.0.0.1", "127.255.0.9", "::1"};
    const char *no[] = {
        "", "127.0.0.1.example", "localhost.example", "128.0.0.1", "127.1", "::", "7f00::", NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(yes); i++)
        cr_assert(url_is_loopback(yes[i]), "%s", yes[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(no); i++)
        cr_assert_not(url_is_loopback(no[i]), "%s", no[i]);
}

Test(url, an_origin_is_host_port_and_tls) {
    cr_assert(same_origin("https://a.example/x", "WSS://A.example:443/y"));
    cr_assert(same_origin("http://[::1]:80", "ws://[::1]"));
    cr_assert_not(same_origin("https://a.example", "ws://a.example:443"));
    cr_assert_not(same_origin("https://a.example", "https://a.example:444"));
    cr_assert_not(same_origin("https://a.example", "https://a.example@b.example"));
    cr_assert_not(same_origin("https:x", "https:x"));
}

Test(proxy, comes_from_the_first_variable_set) {
    expect_route("", "https://a.example", "direct");
    expect_route("HTTPS_PROXY=b:2|https_proxy=a:1", "wss://a.example", "http://a:1");
    expect_route("https_proxy=|all_proxy=http://c/", "https://a.example", "http://c:1080");
    expect_route("https_proxy=u:p%2Fw@[::1]:3", "https://a.example", "http://u:p%2Fw@[::1]:3");
    expect_route("all_proxy=a:1|http_proxy=a:1", "http://localhost", "direct");
}

Test(proxy, no_proxy_takes_domains_addresses_and_networks) {
    const char *variables =
        "https_proxy=p:1|no_proxy=.a.example, B.example,,10.16.0.0/12 ::1,fd00::/8,1";
    const char *direct[] = {"a.example", "x.a.example.", "b.EXAMPLE:8",
                            "10.31.0.1", "[::1]",        "[fd12::1]"};
    const char *proxied[] = {"xa.example", "example", "10.32.0.1", "[fe00::1]"};
    for (size_t i = 0; i < G_N_ELEMENTS(direct) + G_N_ELEMENTS(proxied); i++) {
        bool is_direct = i < G_N_ELEMENTS(direct);
        g_autofree char *target = g_strconcat(
            "https://", is_direct ? direct[i] : proxied[i - G_N_ELEMENTS(direct)], NULL);
        expect_route(variables, target, is_direct ? "direct" : "http://p:1");
    }
    expect_route("all_proxy=socks5://p:1|NO_PROXY=*", "https://a.example", "direct");
}

Test(proxy, a_refusal_keeps_the_password_out) {
    const char *values[] = {"socks5://u:secret@p:1", "https://u:secret@p", "u:secret@p:port",
                            "u:1/secret@p:1",        "u:secret@",          "u:secret@p:70000",
                            "u:secret@p:0"};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        g_autofree char *variable = g_strconcat("HTTPS_PROXY=", values[i], NULL);
        expect_route(variable, "https://a.example", "refused");
        cr_assert(strstr(fault.cause, "HTTPS_PROXY") && !strstr(fault.cause, "secret"));
    }
}
