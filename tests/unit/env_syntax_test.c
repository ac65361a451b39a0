#include "env_rig.h"
#include "miosafs/core/env/syntax.h"

#include <string.h>

#define AB "AGENT_BROWSER_"

/* "NAME=value|" or "-NAME|" for each statement; NULL if the text is refused. */
static char *parse(const char *text, size_t size, struct fault *fault) {
    g_autoptr(GPtrArray) statements = env_statements_create();
    if (!env_parse(text, size, true, &(struct env_cursor){0}, statements, fault))
        return NULL;
    GString *out = g_string_new("");
    for (unsigned i = 0; i < statements->len; i++) {
        const struct env_statement *statement = statements->pdata[i];
        if (statement->value)
            g_string_append_printf(out, "%s=%s|", statement->name, statement->value);
        else
            g_string_append_printf(out, "-%s|", statement->name);
    }
    return g_string_free(out, false);
}

static void assert_parses(const char *text, const char *expected) {
    struct fault fault = {0};
    g_autofree char *parsed = parse(text, strlen(text), &fault);
    cr_assert_not_null(parsed, "%s: %s", text, fault.cause);
    cr_assert_str_eq(parsed, expected);
}

static struct fault assert_refused(const char *text, size_t size, const char *cause) {
    struct fault fault = {0};
    g_autofree char *parsed = parse(text, size, &fault);
    cr_assert_null(parsed, "%s was accepted", text);
    cr_assert_eq(fault.code, EINVAL);
    assert_contains(fault.cause, cause);
    return fault;
}

Test(env_syntax, takes_files_as_people_save_them) {
    static const char *const cases[][2] = {
        {"A=x\nB='x'\nC=\"x\"", "A=x|B=x|C=x|"},
        {"  export\tA = 1  \n\n# B=2\n", "A=1|"},
        {"export=1\nunset = 2\nexported=3", "export=1|unset=2|exported=3|"},
        {"P=123#4\nQ=1 # note\nR=#fff\nS= # none\nT='a # b' # c", "P=123#4|Q=1|R=#fff|S=|T=a # b|"},
        {"\357\273\277A=1\r\n\357\273\277B=\"x\r\ny\"\r\n", "A=1|B=x\ny|"},
        {"A=1\rB=2\r", "A=1|B=2|"},
        {"export\302\240A\302\240=\302\2401\302\240\n", "A=1|"},
        {"P=pa$word\nQ=x`id`\nR=\"$(date)\"\nS=~", "P=pa$word|Q=x`id`|R=$(date)|S=~|"},
        {"A='it'\\''s'\nB='it'\"'\"'s'\nC=it's", "A=it's|B=it's|C=it's|"},
        {"A=\"1\\n2\\t\\\"\\\\\\$\\d\"\nB='1\\n'\nC=C:\\new", "A=1\n2\t\"\\$\\d|B=1\\n|C=C:\\new|"},
        {"A=\"one \\\ntwo\"", "A=one two|"},
        {"DSN=host=a user=b\nJ={\"a\": 1}", "DSN=host=a user=b|J={\"a\": 1}|"},
        {"A=`it's \"x\" # y` # c\nB=`1\r\n\\n`\nC=``", "A=it's \"x\" # y|B=1\n\\n|C=|"},
        {"A=\u3000'x'\u202f\nB=\u2003x\u3000y\uFEFF\f\v", "A=x|B=x\u3000y|"},
        {"unset A\nunset -v B C # gone", "-A|-B|-C|"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_parses(cases[i][0], cases[i][1]);
}

Test(env_syntax, names_the_line_and_the_cause_but_not_the_secret) {
    static const char *const cases[][2] = {
        {"A='1\n2'\r\nB=1\rhunter2\n", "line 4: there is no ="},
        {"export hunter2", "no ="},
        {"9A=hunter2", "not a name"},
        {"my-key=hunter2", "not a name"},
        {"=hunter2", "not a name"},
        {"A=1\nB=\"hunter2\n\n", "line 2: a quote is never closed"},
        {"A=\"{\"hunter2\":1}\"", "follows a closing quote"},
        {"A=`hunter2\n", "never closed"},
        {"A=`hunter2`/bin", "follows a closing quote"},
        {"A=`hunter2`'x'", "follows a closing quote"},
        {"A=hunter2 B=2", "two assignments"},
        {"export a=hunter2 b=2", "two assignments"},
        {"A=“hunter2”", "typographic"},
        {"unset A=hunter2", "only names"},
        {AB "ENCRYPTION_KEY=hunter2", "64 hex digits"},
        {AB "CDP=ftp://hunter2", "port"},
        {AB "PLUGINS=[hunter2", "JSON array"},
        {"RANDOM='a[$(hunter2)]'", "arithmetic"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct fault fault = assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
        cr_assert(!strstr(fault.cause, "hunter2") && !strstr(fault.cure, "hunter2"));
    }
}

Test(env_syntax, names_utf16_and_nul) {
    assert_refused("\377\376A\0=\0x\0\n\0", 10, "UTF-16");
    assert_refused("\376\377\0A\0=\0x\0\n", 10, "UTF-16");
    assert_refused("A=1\nB=x\0y\n", 10, "line 2: a NUL");
    assert_refused("A='\n\0'\n", 7, "NUL");
    assert_refused("A='\n'\0\n", 7, "NUL");
}

Test(env_syntax, checks_agent_browser_values) {
    static const struct {
        const char *name, *good, *bad; /* values, separated by | */
    } cases[] = {
        {IDLE, "0|60000|30s|15m|1h", "15min|1.5h|-1|60,000|1e3|15M||m|99999999999999999999"},
        {AB "DEFAULT_TIMEOUT", "25000", "25s|"},
        {AB "HEADED", "1|0|TRUE|False|yes|no|on|", "off|disabled|n"},
        {AB "DEBUG", "1", "0|false|"},
        {AB "COLOR", "1|0", "|off"},
        {AB "STREAM_PORT", "0|65535", "65536"},
        {AB "STREAM_MAX_WIDTH", "1", "0"},
        {AB "SCREENSHOT_FORMAT", "png|jpeg", "jpg|PNG|png, jpeg"},
        {AB "ENABLE", "react|react, react-devtools", "react,vue"},
        {AB "CDP", "9222|wss://host/x", "0|host:9222"},
        {AB "RESTORE", "my-login_2|größe", "a/b|"},
        {AB "SESSION", "Work-2_b|größe", "a/b|a.b|a b|..|\"a\\n\"|\377|"},
        {AB "NAMESPACE", "team|", "a/b|.."},
        {AB "EXECUTABLE_PATH", "/usr/bin/chromium", "''"},
        {AB "ACTION_POLICY", "policy.json", "''"},
        {AB "CA_CERT", "/etc/ca.pem", "''"},
        {AB "PIN_TAB", "1|0", "off"},
        {AB "ENGINE", "obscura", "firefox"},
        {AB "ALLOWED_DOMAINS", "a.example, *.b.example|[::1]|", "https://a|a:80|a/|a b"},
        {AB "CDP_HEADERS", "{\"A\": \"b\"}", "A: b|{\"A\": 1}|[]|"},
        {AB "PLUGINS", "[]|[{}]", "{}|[1]"},
        {AB "ENCRYPTION_KEY", "0123456789abcdef0123456789ABCDEF0123456789abcdef0123456789abcdef",
         "ab"},
        {AB "DAEMON", "", "1|0|"},
        {AB "DASHBOARD", "", "1|"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(GStrv) good = g_strsplit(cases[i].good, "|", -1);
        g_auto(GStrv) bad = g_strsplit(cases[i].bad, "|", -1);
        for (char **value = good; *value; value++) {
            g_autofree char *line = g_strconcat(cases[i].name, "=", *value, NULL);
            g_autofree char *expected = g_strconcat(line, "|", NULL);
            assert_parses(line, expected);
        }
        for (char **value = bad; *value; value++) {
            g_autofree char *line = g_strconcat(cases[i].name, "=", *value, NULL);
            assert_refused(line, strlen(line), cases[i].name);
        }
    }
}

Test(env_syntax, a_session_fits_a_socket_path) {
    g_autofree char *line = g_strdup_printf(AB "SESSION=%098d", 0);
    assert_refused(line, strlen(line), "at most 97 bytes");
}
