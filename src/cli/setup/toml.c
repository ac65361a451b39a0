#include "toml.h"

#include <errno.h>

#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    DEPTH_LIMIT = 128
};

struct reader {
    const char *at;
    const char *problem;
};

/* The table that names are looked up in, and how many tables and arrays lie around it. */
struct toml_place {
    json_t *table;
    int depth;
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

static size_t line_break_length(const char *at) {
    return *at == '\n' ? 1 : strncmp(at, "\r\n", 2) == 0 ? 2 : 0;
}

/* Appends what the text after a backslash stands for. Returns its length, or 0 if it is unknown. */
static size_t read_escape(const char *at, GString *string) {
    static const char written[] = "btnfr\"\\/", meant[] = "\b\t\n\f\r\"\\/";
    const char *found = *at ? strchr(written, *at) : NULL;
    if (found) {
        g_string_append_c(string, meant[found - written]);
        return 1;
    }
    size_t length = *at == 'u' ? 4 : *at == 'U' ? 8 : 0;
    g_autofree char *digits = length ? g_strndup(at + 1, length) : NULL;
    if (!digits || strspn(digits, G_CSET_DIGITS "abcdefABCDEF") != length)
        return 0;
    gunichar character = (gunichar)g_ascii_strtoull(digits, NULL, 16);
    if (!g_unichar_validate(character))
        return 0;
    g_string_append_unichar(string, character);
    return 1 + length;
}

/* Appends the character or escape at `at`. Returns its length, or 0 for an unknown escape. */
static size_t read_character(const char *at, char quote, bool is_multiline, GString *string) {
    if (*at != '\\' || quote != '"') {
        size_t length = MAX(line_break_length(at), 1);
        g_string_append_c(string, at[length - 1]);
        return length;
    }
    at++;
    if (is_multiline && line_break_length(at + strspn(at, " \t")))
        return 1 + strspn(at, " \t\r\n");
    size_t length = read_escape(at, string);
    return length ? 1 + length : 0;
}

/* Of more than three quotes in a row, the last three close a string of several lines. */
static bool at_closing_quotes(const char *at, char quote, bool is_multiline) {
    return at[0] == quote &&
           (!is_multiline || (at[1] == quote && at[2] == quote && at[3] != quote));
}

static bool at_string(struct reader *reader) {
    reader->at += strspn(reader->at, " \t");
    return *reader->at == '"' || *reader->at == '\'';
}

static json_t *read_string(struct reader *reader) {
    char quote = *reader->at;
    bool is_multiline = reader->at[1] == quote && reader->at[2] == quote;
    size_t quotes = is_multiline ? 3 : 1;
    const char *at = reader->at + quotes;
    at += is_multiline ? line_break_length(at) : 0;
    g_autoptr(GString) string = g_string_new("");
    while (!at_closing_quotes(at, quote, is_multiline)) {
        if (!*at || (!is_multiline && strchr("\r\n", *at))) {
            fail(reader, "a string has no closing quote");
            return NULL;
        }
        size_t length = read_character(at, quote, is_multiline, string);
        if (!length) {
            reader->at = at;
            fail(reader, "a string has an unknown \\ escape; single quotes keep backslashes");
            return NULL;
        }
        at += length;
    }
    reader->at = at + quotes;
    return json_stringn(string->str, string->len);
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

/* Names are JSON strings, as they may hold a NUL. */
static json_t *member(const json_t *table, const json_t *name) {
    return json_object_getn(table, json_string_value(name), json_string_length(name));
}

/* Takes `value`, which may be NULL. */
static bool set_member(json_t *table, const json_t *name, json_t *value) {
    return !json_object_setn_new(table, json_string_value(name), json_string_length(name), value);
}

static json_t *member_or_new(json_t *table, const json_t *name, json_t *(*create)(void)) {
    if (!member(table, name))
        set_member(table, name, create());
    return member(table, name);
}

static bool descend(struct reader *reader, struct toml_place *place, json_t *table) {
    place->table = table;
    if (!json_is_object(table))
        return fail(reader, "a name is defined twice");
    return ++place->depth <= DEPTH_LIMIT || fail(reader, "values are nested too deeply");
}

/* An array of tables stands for its last. */
static bool descend_to_last(struct reader *reader, struct toml_place *place, json_t *array) {
    place->depth++;
    return descend(reader, place, json_array_get(array, json_array_size(array) - 1));
}

/* Reads `a.b.c`: moves `place` down to a.b, and returns c. */
static json_t *read_dotted_name(struct reader *reader, struct toml_place *place) {
    for (;;) {
        json_auto_t *name = read_name(reader);
        if (!name || !accept_text(reader, "."))
            return json_incref(name);
        json_t *next = member_or_new(place->table, name, json_object);
        if (!(json_is_array(next) ? descend_to_last : descend)(reader, place, next))
            return NULL;
    }
}

static json_t *read_value(struct reader *reader, int depth);

static bool read_assignment(struct reader *reader, struct toml_place place) {
    json_auto_t *name = read_dotted_name(reader, &place);
    if (!name)
        return false;
    if (!accept_text(reader, "="))
        return fail(reader, "= is missing after the name");
    if (member(place.table, name))
        return fail(reader, "a name is defined twice");
    return set_member(place.table, name, read_value(reader, place.depth));
}

/* Reads the rest of an inline table or of an array into `items`. */
static bool read_items(struct reader *reader, json_t *items, int depth) {
    const char *end = json_is_object(items) ? "}" : "]";
    if (depth > DEPTH_LIMIT)
        return fail(reader, "values are nested too deeply");
    do {
        skip_empty_lines(reader);
        if (accept_text(reader, end))
            return true;
        if (json_is_object(items) ? !read_assignment(reader, (struct toml_place){items, depth})
                                  : json_array_append_new(items, read_value(reader, depth)) != 0)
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
    if (at_string(reader))
        return read_string(reader);
    bool is_array = accept_text(reader, "[");
    if (!is_array && !accept_text(reader, "{"))
        return skip_scalar(reader) ? json_false() : NULL;
    json_auto_t *items = is_array ? json_array() : json_object();
    return read_items(reader, items, depth + 1) ? json_incref(items) : NULL;
}

/* Reads the rest of a `[header]`, and moves `place` from the root to the table that it opens. */
static bool read_header(struct reader *reader, struct toml_place *place) {
    bool is_array = accept_text(reader, "[");
    json_auto_t *name = read_dotted_name(reader, place);
    if (!name)
        return false;
    if (!accept_text(reader, is_array ? "]]" : "]"))
        return fail(reader, "a table's name has no closing bracket, or needs quotes");
    if (!is_array)
        return descend(reader, place, member_or_new(place->table, name, json_object));
    json_t *array = member_or_new(place->table, name, json_array);
    json_array_append_new(array, json_object());
    return descend_to_last(reader, place, array);
}

static bool read_document(struct reader *reader, json_t *root) {
    struct toml_place place = {root, 0};
    for (skip_empty_lines(reader); *reader->at; skip_empty_lines(reader)) {
        bool is_header = accept_text(reader, "[");
        if (is_header)
            place = (struct toml_place){root, 0};
        if (!(is_header ? read_header(reader, &place) : read_assignment(reader, place)))
            return false;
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
