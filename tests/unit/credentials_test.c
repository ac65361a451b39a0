#include "miosafs/cli/setup/credentials.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <glib/gstdio.h>

#define SERVICE "https://api.miosa.ai/api/v1"

static char *home, *toml, *json, *key_file;
static GPtrArray *warnings;
static struct fault fault;

static void make_home(void) {
    home = g_dir_make_tmp("miosafs-XXXXXX", NULL);
    g_autofree char *directory = g_build_filename(home, ".miosa", NULL);
    cr_assert_eq(g_mkdir(directory, 0700), 0);
    toml = g_build_filename(directory, "config.toml", NULL);
    json = g_build_filename(directory, "config.json", NULL);
    key_file = g_build_filename(home, "key", NULL);
    warnings = g_ptr_array_new_with_free_func(g_free);
}

static void remove_home(void) {
    char *paths[] = {toml, json, key_file, g_path_get_dirname(toml), home};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_remove(paths[i]);
        g_free(paths[i]);
    }
    g_ptr_array_unref(warnings);
}

TestSuite(credentials, .init = make_home, .fini = remove_home);

static void save(const char *path, const char *text) {
    cr_assert(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL));
}

/* Expects part of "KEY URL TENANT." or of "refused: CAUSE", for variables separated by |. */
static void expect(struct credential_request request, const char *variables, const char *expected) {
    g_auto(GStrv) environment = g_strsplit(variables, "|", -1);
    request.environment = environment;
    request.home = home;
    struct credentials found;
    g_autofree char *result = NULL;
    if (credentials_resolve(&request, &found, warnings, &fault)) {
        result = g_strdup_printf("%s %s %s.", found.key, found.base_url,
                                 found.tenant ? found.tenant : "-");
        credentials_finish(&found);
    } else {
        cr_assert(*fault.cure && !strstr(fault.cause, "msk_") && !strstr(fault.cure, "msk_"), "%s",
                  fault.cause);
        result = g_strconcat("refused: ", fault.cause, NULL);
    }
    cr_assert(strstr(result, expected), "\"%s\" lacks \"%s\"", result, expected);
}

#define REQUEST(...) ((struct credential_request){__VA_ARGS__})
#define PLAIN REQUEST(0)

static const char profiles[] =
    "api_key = 'msk_top'\napi_url = \"https://top.example/api/v1\"\n"
    "[profiles]\n  [profiles.work]\n  api_key = \"msk_work\"\n"
    "[profiles.\"a.b\"]\napi_key = 'msk_ab'\napi_url = 'https://ab.example'\n"
    "[profiles.empty]\n";

Test(credentials, the_key_comes_from_the_first_source_that_has_one) {
    expect(PLAIN, "MIOSA_API_KEY=", "no API key was found");
    save(json, "{\"api_key\": \"msk_old\", \"endpoint\": \"https://old.example\"}");
    save(toml, "api_key = ''\n");
    expect(PLAIN, "", "msk_old https://old.example/api/v1 -.");
    save(toml, profiles);
    expect(PLAIN, "MIOSA_TENANT=acme", "msk_top https://top.example/api/v1 acme.");
    expect(PLAIN, "MIOSA_API_KEY=msk_env\r", "msk_env " SERVICE);
    save(key_file, "msk_file\n");
    expect(REQUEST(.key_file = key_file), "MIOSA_API_KEY=msk_env", "msk_file " SERVICE);
    expect(REQUEST(.key_file = key_file, .file_key = "msk_read"), "", "msk_read " SERVICE);
    cr_assert_eq(warnings->len, 0);
}

Test(credentials, a_profile_inherits_the_url_but_not_the_key) {
    expect(REQUEST(.profile = "work"), "", "no profile \"work\"");
    g_autofree char *text = g_strconcat("active_profile = 'work'\n", profiles, NULL);
    save(toml, text);
    save(json, "{\"api_key\": \"msk_old\"}");
    expect(PLAIN, "", "msk_work https://top.example/api/v1");
    expect(PLAIN, "MIOSA_PROFILE=a.b", "msk_ab https://ab.example/api/v1");
    expect(REQUEST(.profile = "default"), "MIOSA_PROFILE=a.b", "msk_top https://top.example/");
    expect(PLAIN, "MIOSA_PROFILE=empty", "has no API key");
    expect(PLAIN, "MIOSA_PROFILE=wrok|MIOSA_API_KEY=msk_env", "no profile \"wrok\"");
    cr_assert(strstr(fault.cure, "default, work, a.b, empty"));
    expect(PLAIN, "MIOSA_PROFILE=a.b|MIOSA_API_KEY=msk_env", "msk_env https://ab.example/");
    cr_assert_eq(warnings->len, 1);
}

Test(credentials, a_saved_key_goes_only_to_its_own_url) {
    save(toml, profiles);
    expect(REQUEST(.url = "https://TOP.example:443/"), "", "msk_top https://top.example/api/v1 ");
    expect(REQUEST(.url = "https://other.example"), "", "is not sent to");
    expect(PLAIN, "MIOSA_BASE_URL=https://top.example:8443", "is not sent to");
    expect(PLAIN, "MIOSA_ENDPOINT=https://top.example/other", "is not sent to");
}

Test(credentials, urls_are_completed_or_refused) {
    static const char *const cases[][2] = {
        {"https://a.example/x/api/v1//", " https://a.example/x/api/v1 "},
        {"http://[::1]:81", " http://[::1]:81/api/v1 "},
        {"http://a.example", "unencrypted"},
        {"https://u:msk_x@a.example", "password"},
        {"https://a.example?k=msk_x", "query"},
        {"msk_x", "not a valid"},
        {"wss://a.example", "not a valid"},
        {"https://", "not a valid"},
        {"https://a.example/a b", "not a valid"},
    };
    const char *variables =
        "MIOSA_API_KEY=k|MIOSA_ENDPOINT=https://e.example|MIOSA_BASE_URL=https://b.example";
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect(REQUEST(.url = cases[i][0]), variables, cases[i][1]);
    expect(PLAIN, variables, "k https://b.example/api/v1");
}

Test(credentials, nothing_can_add_a_header) {
    expect(PLAIN, "MIOSA_API_KEY=msk_a\r\nX:1", "position 6");
    expect(PLAIN, "MIOSA_API_KEY=k|MIOSA_TENANT=a\nX:1", "refused: MIOSA_TENANT");
    save(toml, "api_key = \"msk_a\\nX:1\"");
    expect(PLAIN, "", "position 6");
}

Test(credentials, toml_is_read_as_people_write_it) {
    static const char *const texts[] = {
        "\uFEFF# mine\r\n\r\n\t\"api_key\"=\"msk\\u005fa\" # note\r\n",
        "n = -1_0.5e3\nt = 2026-01-02 03:04:05Z\nl = [\n 'a]', # c\n [true],\n]\napi_key = 'msk_a'",
        "note = \"\"\"\napi_key = 'no' \\\"\"\"\n\"\"\"\"\napi_key = 'msk_a'",
        "api_key = 'msk_a'\n[[x]]\napi_key = 'no'\n[[x]]",
        "active_profile = 'p'\nprofiles.p = { api_key = 'msk_a', n = 1 }",
        "[ profiles . default ]\napi_key = 'msk_a'",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        save(toml, texts[i]);
        expect(PLAIN, "", "msk_a " SERVICE);
    }
}

Test(credentials, a_broken_config_names_the_line) {
    static const char *const cases[][2] = {
        {"\napi_key = msk_a", "line 2: the value"},
        {"api_key = \"msk_a\n\"", "line 1: a string"},
        {"api_key = 'msk_a'\napi_key = 'msk_b'", "line 2: a name is defined twice"},
        {"api_key: 'msk_a'", "= is missing"},
        {"api_key = 'msk_a' x", "more text"},
        {"[profiles.a b]", "closing bracket"},
        {"[[a]]\n[a]", "line 2: a name is defined twice"},
        {"a = 1\n[[a]]", "line 2: a name is defined twice"},
        {"a = \"\"\"\nC:\\Users\"\"\"", "line 2: a string has an unknown \\ escape"},
        {"a = \"\\uD800\"", "unknown \\ escape"},
        {"api_key = \"msk_a\\u0000b\"", "not a plain string"},
        {"api_key = 12", "not a plain string"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        save(toml, cases[i][0]);
        expect(PLAIN, "", cases[i][1]);
    }
    g_autofree char *brackets = g_strnfill(129, '[');
    g_autofree char *deep = g_strconcat("a = ", brackets, NULL);
    save(toml, deep);
    expect(PLAIN, "", "too deeply");
    expect(PLAIN, "MIOSA_API_KEY=msk_env", "msk_env ");
    save(toml, "");
    save(json, "{\n\"api_key\": msk_a}");
    expect(PLAIN, "", "config.json, line 2");
}

Test(credentials, a_key_file_is_read_as_people_save_it) {
    static const char *const cases[][2] = {
        {"\uFEFF  msk_a \r\n\r\n", "msk_a h"},
        {"# work\r'msk_a' # note\r", "msk_a h"},
        {"msk_a # note", "msk_a h"},
        {"MSK==", "MSK== h"},
        {"api_key = \"msk_a\"", "msk_a h"},
        {"A=x y\nexport MIOSA_API_KEY = msk_a#1\n", "msk_a#1 h"},
        {"MIOSA_API_KEY=`msk_a` # note", "msk_a h"},
        {"http_proxy=http://a\nMIOSA_API_KEY=msk_a", "msk_a h"},
        {"PEM=\"-----BEGIN\nAb\\\"c\nde\n-----END\"\nB=`1\n2`\nMIOSA_API_KEY=msk_a", "msk_a h"},
        {"A='1\nMIOSA_API_KEY=msk_b\n'\nmsk_a\nmsk_c", "line 5, has a second key"},
        {"A=\"open\nmsk_a=b", "msk_a=b h"},
        {"miosa_api_key=msk_a", "holds no key"},
        {"", "holds no key"},
        {"MIOSA_API_KEY=\n", "holds no key"},
        {"msk_a\nmsk_b", "line 2, has a second key"},
        {"Bearer msk_a", "position 7"},
        {"\"msk_a", "position 1"},
        {"\xff\xfem", "not UTF-8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        save(key_file, cases[i][0]);
        expect(REQUEST(.key_file = key_file), "", cases[i][1]);
    }
    g_autofree char *escapes = g_strnfill(60000, '\\');
    g_autofree char *long_text = g_strconcat("A=\"\n", escapes, "\"\nMIOSA_API_KEY=msk_a", NULL);
    save(key_file, long_text);
    expect(REQUEST(.key_file = key_file), "", "msk_a h");
    expect(REQUEST(.key_file = "msk_a"), "", "looks like the key");
}

Test(credentials, a_key_file_is_small_regular_and_private) {
    cr_assert(!key_file_read(key_file, NULL, &fault) && fault.code == ENOENT);
    cr_assert(!key_file_read(home, NULL, &fault) && fault.code == EISDIR);
    cr_assert_eq(mkfifo(toml, 0600), 0);
    cr_assert(!key_file_read(toml, NULL, &fault) && fault.code == EINVAL);
    g_autofree char *large = g_strnfill(64 * 1024 + 1, '\n');
    save(key_file, large);
    cr_assert(!key_file_read(key_file, NULL, &fault) && fault.code == EFBIG);

    save(key_file, "msk_a");
    cr_assert_eq(g_chmod(key_file, 0644), 0);
    expect(REQUEST(.key_file = key_file), "", "msk_a ");
    cr_assert(warnings->len == 1 && strstr(warnings->pdata[0], "chmod 600"));
}

Test(credentials, a_broken_config_is_refused_with_its_cause) {
    save(json, "{\"api_key\": \"msk_old\",\n}");
    expect(PLAIN, "", "line 2: not a valid JSON object (look for a comment, a comma");
    save(json, "{\"api_key\": \"msk_old\", \"name\": \"a\\u0000b\"}");
    expect(PLAIN, "", "msk_old ");
    save(json, "```json\n{}\n```\n");
    expect(PLAIN, "", "Markdown");
    save(json, "");
    expect(PLAIN, "", "it is empty");
    save(toml, "\napi_key =\xc2\xa0'msk_top'\n");
    expect(PLAIN, "", "line 2: there is a no-break space");
}
