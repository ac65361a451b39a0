#include "miosafs/cli/toml.h"

#include <errno.h>

#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    DEPTH_LIMIT = 16
};

struct reader {
    const char *at;
    const char *problem;
};

static bool fail(struct reader *reader, const char *problem) {
    reader->problem = problem;
    return false;
}

static bool accept_text(struct reader *reader, const char *text) {
    reader->at += strspn(reader->at, " \t");
    if (strncmp(reader->at, text, strlen(text)) != 0)
        return false;
    reader->at += strlen(text);
    return true;
}

static void skip_comment(struct reader *reader) {
    if (accept_text(reader, "#"))
        reader->at += strcspn(reader->at, "\r\n");
}

static void skip_empty_lines(struct reader *reader) {
    do {
        skip_comment(reader);
    } while (accept_text(reader, "\n") || accept_text(reader, "\r"));
}

/* Moves from after an opening `quote` to after the closing one. */
static bool skip_quoted(struct reader *reader, const char *quote) {
    size_t length = strlen(quote);
    const char *at = reader->at;
    for (; strncmp(at, quote, length) != 0; at++) {
        if (*at == '\\' && *quote == '"')
            at++;
        if (!*at || (*at == '\n' && length == 1))
            return fail(reader, "a string has no closing quote");
    }
    reader->at = at + (length == 1 ? 1 : strspn(at, quote));
    return true;
}

static bool at_string(struct reader *reader) {
    reader->at += strspn(reader->at, " \t");
    return *reader->at == '"' || *reader->at == '\'';
}

static json_t *read_string(struct reader *reader) {
    const char *start = reader->at++;
    if (!skip_quoted(reader, *start == '"' ? "\"" : "'"))
        return NULL;
    size_t length = (size_t)(reader->at - start);
    if (*start == '\'')
        return json_stringn(start + 1, length - 2);
    /* TOML's escapes are JSON's, but for \U. */
    json_t *string = json_loadb(start, length, JSON_DECODE_ANY, NULL);
    if (!string)
        fail(reader, "a string has a control character or an unknown \\ escape");
    return string;
}

static json_t *read_name(struct reader *reader) {
    if (at_string(reader))
        return read_string(reader);
    const char *start = reader->at;
    reader->at += strspn(start, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-");
    if (reader->at > start)
        return json_stringn(start, (size_t)(reader->at - start));
    fail(reader, "a name is missing");
    return NULL;
}

/* The table `name` within `parent`, made if it is new. */
static json_t *enter_table(struct reader *reader, json_t *parent, const char *name) {
    if (!json_object_get(parent, name))
        json_object_set_new(parent, name, json_object());
    json_t *table = json_object_get(parent, name);
    if (json_is_object(table))
        return table;
    fail(reader, "a name is defined twice");
    return NULL;
}

/* Reads `a.b.c`: moves `table` down to a.b, and returns c. */
static char *read_dotted_name(struct reader *reader, json_t **table, int *depth) {
    while (*table && ++*depth <= DEPTH_LIMIT) {
        json_auto_t *name = read_name(reader);
        if (!name)
            return NULL;
        if (!accept_text(reader, "."))
            return g_strdup(json_string_value(name));
        *table = enter_table(reader, *table, json_string_value(name));
    }
    if (*table)
        fail(reader, "tables are nested too deeply");
    return NULL;
}

static json_t *read_value(struct reader *reader, int depth);

static bool read_assignment(struct reader *reader, json_t *table, int depth) {
    g_autofree char *name = read_dotted_name(reader, &table, &depth);
    if (!name)
        return false;
    if (!accept_text(reader, "="))
        return fail(reader, "= is missing after the name");
    if (json_object_get(table, name))
        return fail(reader, "a name is defined twice");
    json_t *value = read_value(reader, depth);
    return value && json_object_set_new(table, name, value) == 0;
}

/* Reads the rest of an inline table into `table`, or skips the rest of an array if that is NULL. */
static bool read_items(struct reader *reader, json_t *table, int depth) {
    const char *end = table ? "}" : "]";
    if (depth > DEPTH_LIMIT)
        return fail(reader, "values are nested too deeply");
    do {
        skip_empty_lines(reader);
        if (accept_text(reader, end))
            return true;
        json_auto_t *element = table ? NULL : read_value(reader, depth);
        if (table ? !read_assignment(reader, table, depth) : !element)
            return false;
        skip_empty_lines(reader);
    } while (accept_text(reader, ","));
    return accept_text(reader, end) || fail(reader, "a comma or a closing bracket is missing");
}

/* A number, a date or a boolean. */
static bool skip_scalar(struct reader *reader) {
    g_autofree char *word = g_strndup(reader->at, strcspn(reader->at, ",]}#\r\n"));
    if (!g_regex_match_simple("^(true|false|[+-]?(inf|nan|[0-9][0-9A-Fa-fxoTZtz_:.+ -]*))\\s*$",
                              word, 0, 0))
        return fail(reader, "the value is missing, or is text without straight quotes around it");
    reader->at += strlen(word);
    return true;
}

static json_t *read_value(struct reader *reader, int depth) {
    if (accept_text(reader, "\"\"\""))
        return skip_quoted(reader, "\"\"\"") ? json_false() : NULL;
    if (accept_text(reader, "'''"))
        return skip_quoted(reader, "'''") ? json_false() : NULL;
    if (at_string(reader))
        return read_string(reader);
    if (accept_text(reader, "["))
        return read_items(reader, NULL, depth + 1) ? json_false() : NULL;
    if (!accept_text(reader, "{"))
        return skip_scalar(reader) ? json_false() : NULL;
    json_auto_t *table = json_object();
    return read_items(reader, table, depth) ? json_incref(table) : NULL;
}

/* Reads the rest of a `[header]`, and returns a reference to the table that it opens. */
static json_t *read_header(struct reader *reader, json_t *root) {
    bool is_array = accept_text(reader, "[");
    json_t *table = root;
    int depth = 0;
    g_autofree char *name = read_dotted_name(reader, &table, &depth);
    if (!name)
        return NULL;
    if (!accept_text(reader, is_array ? "]]" : "]")) {
        fail(reader, "a table's name has no closing bracket, or needs quotes");
        return NULL;
    }
    if (!is_array)
        return json_incref(enter_table(reader, table, name));
    return json_object();
}

static bool read_document(struct reader *reader, json_t *root) {
    json_auto_t *table = json_incref(root);
    for (skip_empty_lines(reader); *reader->at; skip_empty_lines(reader)) {
        if (accept_text(reader, "[")) {
            json_decref(table);
            table = read_header(reader, root);
            if (!table)
                return false;
        } else if (!read_assignment(reader, table, 0)) {
            return false;
        }
        skip_comment(reader);
        if (*reader->at && *reader->at != '\r' && *reader->at != '\n')
            return fail(reader, "there is more text after the value");
    }
    return true;
}

json_t *toml_parse(const char *text, const char *path, struct fault *fault) {
    struct reader reader = {text, "out of memory"};
    json_auto_t *root = json_object();
    if (read_document(&reader, root))
        return json_incref(root);
    size_t line = 1;
    for (const char *at = text; at < reader.at; at++)
        line += *at == '\n';
    if (g_str_has_prefix(reader.at, NO_BREAK_SPACE))
        reader.problem = "there is a no-break space, as pasted from a web page";
    fault_set(fault, EINVAL, "correct that line (settings read name = \"value\"), or use key_file=",
              "%s, line %zu: %s", path, line, reader.problem);
    return NULL;
}
