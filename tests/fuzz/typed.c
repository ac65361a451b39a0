/* What users write: env, ctl, resize, key names and config.toml. */
#include "../../src/cli/setup/toml.h"
#include "fuzz.h"
#include "miosafs/core/env/path.h"
#include "miosafs/core/env/syntax.h"
#include "miosafs/core/vt/keys.h"
#include "miosafs/core/vt/size.h"
#include "miosafs/fs/ctl_syntax.h"

#include <errno.h>

/* The statements as `env` would show them, or NULL. */
static char *read_env(const char *text, size_t size, bool in_pieces, struct fault *fault) {
    g_autoptr(GPtrArray) statements = env_statements_create();
    struct env_cursor cursor = {0};
    for (size_t written = 0; in_pieces && written < size;) {
        written += pick_piece(size - written);
        if (!env_parse(text, written, false, &cursor, statements, fault))
            return NULL;
        g_assert_cmpuint(cursor.offset, <=, written);
    }
    if (!env_parse(text, size, true, &cursor, statements, fault))
        return NULL;
    g_assert_cmpuint(cursor.offset, ==, size);
    GString *shown = g_string_new(NULL);
    for (guint i = 0; i < statements->len; i++) {
        const struct env_statement *statement = statements->pdata[i];
        g_assert_true(env_name_is_valid(statement->name));
        if (statement->value)
            env_append_assignment(shown, statement->name, statement->value);
        else
            g_string_append_printf(shown, "unset %s\n", statement->name);
    }
    return g_string_free(shown, FALSE);
}

static void assert_value_survives(const char *value) {
    g_autoptr(GString) line = g_string_new(NULL);
    env_append_assignment(line, "A", value);
    g_autoptr(GPtrArray) statements = env_statements_create();
    struct fault fault;
    g_assert_true(
        env_parse(line->str, line->len, true, &(struct env_cursor){0}, statements, &fault));
    g_assert_cmpuint(statements->len, ==, 1);
    g_assert_cmpstr(((struct env_statement *)statements->pdata[0])->value, ==, value);

    g_auto(GStrv) words = NULL;
    g_assert_true(g_shell_parse_argv(line->str, NULL, &words, NULL) && !words[1]);
    g_assert_cmpstr(words[0] + strlen("A="), ==, value);
}

static void assert_path_is_one_word(const char *value) {
    g_autoptr(GString) word = g_string_new(NULL);
    env_path_append_word(word, value);
    g_auto(GStrv) words = NULL;
    g_assert_true(g_shell_parse_argv(word->str, NULL, &words, NULL) && !words[1]);
    g_assert_true(env_path_has_references(value) || g_str_equal(words[0], value));
}

/* With a BOM if asked, and with CRLF unless it has a CR of its own. */
static GString *as_windows_saves(const char *bytes, size_t size, bool with_mark) {
    GString *text = g_string_new(with_mark ? "\uFEFF" : "");
    bool has_return = memchr(bytes, '\r', size);
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n' && !has_return)
            g_string_append_c(text, '\r');
        g_string_append_c(text, bytes[i]);
    }
    return text;
}

void fuzz_env(const char *bytes, size_t size) {
    g_autofree char *value = g_strndup(bytes, size);
    assert_value_survives(value);
    assert_path_is_one_word(value);

    struct fault fault = {0}, other = {0};
    g_autofree char *shown = read_env(bytes, size, false, &fault);
    g_autoptr(GString) saved = as_windows_saves(bytes, size, true);
    g_autofree char *shown_again = read_env(saved->str, saved->len, true, &other);
    g_assert_cmpstr(shown_again, ==, shown);
    if (!shown) {
        assert_explained(&fault, EINVAL);
        g_assert_cmpstr(other.cause, ==, fault.cause);
        return;
    }
    g_autofree char *read_back = read_env(shown, strlen(shown), true, &fault);
    g_assert_cmpstr(read_back, ==, shown);
}

/* The lines with single blanks between their words, or NULL. */
static char *read_ctl(const char *bytes, size_t size) {
    struct fault fault;
    g_auto(GStrv) lines = ctl_lines(bytes, size, &fault);
    if (!lines) {
        assert_explained(&fault, EINVAL);
        return NULL;
    }
    GString *text = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = ctl_words(*line);
        char **word = words;
        g_autofree char *unquoted = ctl_unquote(*line, &fault);
        if (unquoted)
            g_assert_cmpuint(strlen(unquoted), <=, strlen(*line));
        else
            assert_explained(&fault, EINVAL);
        g_assert_true(word[0] && word[0][0] != '#');
        for (; *word; word++) {
            g_assert_true(**word && !strpbrk(*word, " \t\r\n"));
            g_string_append_printf(text, "%s%c", *word, word[1] ? ' ' : '\n');
        }
    }
    return g_string_free(text, FALSE);
}

void fuzz_ctl(const char *bytes, size_t size) {
    g_autofree char *lines = read_ctl(bytes, size);
    g_assert_true(!lines == (size > CTL_WRITE_MAX || !g_utf8_validate_len(bytes, size, NULL)));
    g_autoptr(GString) saved = as_windows_saves(bytes, size, true);
    if (!lines || saved->len > CTL_WRITE_MAX)
        return;
    g_autofree char *from_windows = read_ctl(saved->str, saved->len);
    g_assert_cmpstr(from_windows, ==, lines);

    g_autoptr(GString) line_by_line = g_string_new(NULL);
    for (size_t at = 0, length; at < size; at += length) {
        const char *newline = memchr(bytes + at, '\n', size - at);
        length = newline ? (size_t)(newline - bytes) + 1 - at : size - at;
        g_autofree char *line = read_ctl(bytes + at, length);
        g_string_append(line_by_line, line);
    }
    g_assert_cmpstr(line_by_line->str, ==, lines);
}

static void check_resize(const char *bytes, size_t size) {
    struct terminal_size parsed = {-1, -1}, again;
    struct fault fault;
    bool swapped;
    if (!size_parse(bytes, size, &parsed, &swapped, &fault)) {
        assert_explained(&fault, EINVAL);
        g_assert_true(parsed.cols == -1 && parsed.rows == -1);
        return;
    }
    g_assert_cmpint(MIN(parsed.cols, parsed.rows), >=, TERMINAL_SIZE_MIN);
    g_assert_cmpint(MAX(parsed.cols, parsed.rows), <=, TERMINAL_SIZE_MAX);
    g_assert_true(!swapped || parsed.rows > parsed.cols);
    g_autofree char *shown = g_strdup_printf("%d %d\n", parsed.cols, parsed.rows);
    g_assert_true(size_parse(shown, strlen(shown), &again, &swapped, &fault));
    g_assert_true(again.cols == parsed.cols && again.rows == parsed.rows);
    for (char *number, *rest = shown; (number = strtok_r(rest, " \n", &rest));)
        g_assert_nonnull(memmem(bytes, size, number, strlen(number)));
}

static void check_keys(const char *bytes, size_t size) {
    g_autofree char *line = g_strndup(bytes, size);
    g_auto(GStrv) names = g_strsplit(line, " ", 0);
    g_autoptr(GByteArray) together = g_byte_array_new();
    g_autoptr(GByteArray) apart = g_byte_array_new();
    struct fault fault;
    bool application_cursor = pick(1), all_known = true;
    for (char **name = names; *name; name++) {
        guint before = apart->len;
        bool known = keys_encode((char *[]){*name, NULL}, application_cursor, apart, &fault);
        g_assert_true(known == (apart->len > before));
        g_assert_cmpuint(apart->len - before, <=, strlen("\033[24;8~"));
        all_known &= known;
    }
    g_assert_true(keys_encode(names, application_cursor, together, &fault) == all_known);
    g_assert_cmpmem(together->data, together->len, apart->data, all_known ? apart->len : 0);
    if (!all_known)
        assert_explained(&fault, EINVAL);
}

void fuzz_resize_keys(const char *bytes, size_t size) {
    check_resize(bytes, size);
    check_keys(bytes, size);
}

/* Takes the string. JSON's escapes are also TOML's. */
static void append_quoted(GString *text, json_t *string) {
    g_autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    g_string_append(text, quoted);
    json_decref(string);
}

static void append_value(GString *text, json_t *value);

static void append_table(GString *text, json_t *table, char separator) {
    const char *name;
    size_t length;
    json_t *value;
    json_object_keylen_foreach(table, name, length, value) {
        append_quoted(text, json_stringn(name, length));
        g_string_append_c(text, '=');
        append_value(text, value);
        g_string_append_c(text, separator);
    }
}

static void append_value(GString *text, json_t *value) {
    if (json_is_object(value)) {
        g_string_append_c(text, '{');
        append_table(text, value, ',');
        g_string_append_c(text, '}');
    } else if (json_is_array(value)) {
        g_string_append_c(text, '[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            append_value(text, json_array_get(value, i));
            g_string_append_c(text, ',');
        }
        g_string_append_c(text, ']');
    } else if (json_is_string(value)) {
        append_quoted(text, json_incref(value));
    } else {
        g_assert_true(json_is_false(value));
        g_string_append_c(text, '0');
    }
}

/* jansson 2.14's json_equal cuts names at a NUL. */
static void assert_same(const json_t *one, const json_t *other) {
    g_autofree char *one_text = json_dumps(one, 0), *other_text = json_dumps(other, 0);
    g_assert_nonnull(one_text);
    g_assert_cmpstr(one_text, ==, other_text);
}

void fuzz_toml(const char *bytes, size_t size) {
    g_autofree char *text = g_utf8_make_valid(bytes, (gssize)size);
    g_autoptr(GString) saved = as_windows_saves(text, strlen(text), false);
    struct fault fault, other;
    json_auto_t *root = toml_parse(text, "config.toml", &fault);
    json_auto_t *root_again = toml_parse(saved->str, "config.toml", &other);
    if (!root) {
        assert_explained(&fault, EINVAL);
        g_assert_null(strstr(fault.cause, "out of memory"));
        g_assert_null(root_again);
        return;
    }
    assert_same(root, root_again);
    append_table(g_string_truncate(saved, 0), root, '\n');
    json_auto_t *read_back = toml_parse(saved->str, "config.toml", &fault);
    assert_same(root, read_back);
}
