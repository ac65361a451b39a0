#include "miosafs/core/env/syntax.h"

#include "miosafs/base/text.h"
#include "rules.h"

#include <errno.h>
#include <string.h>

#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"

/* Reads one statement. The text ends in a NUL, which is at `end` unless the user wrote one. */
struct scanner {
    const char *at, *end;
    unsigned line; /* where the statement starts */
    bool quote_is_open;
    enum env_ambiguity ambiguity; /* about the value */
    struct fault *fault;
};

static bool reject(struct scanner *scanner, const char *cause, const char *cure) {
    return fault_set(scanner->fault, EINVAL, cure, "line %u: %s", scanner->line, cause);
}

static bool reject_nul(struct scanner *scanner) {
    return reject(scanner, "a NUL byte: the file is UTF-16, or is not text", "save it as UTF-8");
}

static bool take(struct scanner *scanner, const char *word) {
    size_t length = strlen(word);
    if (strncmp(scanner->at, word, length) != 0)
        return false;
    scanner->at += length;
    return true;
}

static bool at_line_end(const struct scanner *scanner) {
    return strchr("\r\n", *scanner->at) != NULL;
}

/* All that dotenv trims: any space of Unicode, and the BOM that `cat a.env b.env` leaves inside. */
static bool take_blank(struct scanner *scanner) {
    if (at_line_end(scanner) || !g_unichar_isspace(g_utf8_get_char_validated(scanner->at, -1)))
        return take(scanner, "\v") || take(scanner, BYTE_ORDER_MARK);
    scanner->at = g_utf8_next_char(scanner->at);
    return true;
}

static bool take_blanks(struct scanner *scanner) {
    const char *start = scanner->at;
    while (take_blank(scanner))
        continue;
    return scanner->at != start;
}

static bool take_line_break(struct scanner *scanner) {
    return take(scanner, "\r\n") || take(scanner, "\n") || take(scanner, "\r");
}

static bool at_statement_end(const struct scanner *scanner) {
    return at_line_end(scanner) || *scanner->at == '#';
}

/* `export A=1` has a keyword; `export=1` and `export = 1` set a variable of that name. */
static bool take_keyword(struct scanner *scanner, const char *keyword) {
    const char *start = scanner->at;
    if (take(scanner, keyword) && take_blanks(scanner) && *scanner->at != '=')
        return true;
    scanner->at = start;
    return false;
}

static size_t name_length(const char *text) {
    return g_ascii_isdigit(*text) ? 0 : strspn(text, NAME_CHARACTERS);
}

static char *take_name(struct scanner *scanner) {
    size_t length = name_length(scanner->at);
    scanner->at += length;
    return length ? g_strndup(scanner->at - length, length) : NULL;
}

/* The shell's escapes, and the three that `.env` readers add. Any other backslash is text. */
static bool take_escape(struct scanner *scanner, GString *value) {
    static const char written[] = "\"\\$`nrt", meant[] = "\"\\$`\n\r\t";
    if (take(scanner, "\\\n") || take(scanner, "\\\r\n")) {
        scanner->ambiguity = ENV_AMBIGUOUS_ESCAPE;
        return true;
    }
    const char *found =
        scanner->at[0] == '\\' && scanner->at[1] ? strchr(written, scanner->at[1]) : NULL;
    if (!found)
        return false;
    if (*found != 'n' && *found != 'r')
        scanner->ambiguity = ENV_AMBIGUOUS_ESCAPE;
    g_string_append_c(value, meant[found - written]);
    scanner->at += 2;
    return true;
}

/* Moves past one byte of a value. `quote` is the one around it, or NUL. */
static char take_byte(struct scanner *scanner, char quote) {
    const char *at = scanner->at++;
    if (*at == '\r')
        scanner->ambiguity = ENV_AMBIGUOUS_RETURN;
    else if (*at == '#' && !quote)
        scanner->ambiguity = ENV_AMBIGUOUS_HASH;
    else if (at[0] == '$' && at[1] == '{' && quote != '\'')
        scanner->ambiguity = ENV_AMBIGUOUS_REFERENCE;
    return *at;
}

static bool take_quoted_part(struct scanner *scanner, GString *value) {
    char quote = *scanner->at++;
    while (*scanner->at != quote) {
        if (scanner->at == scanner->end) {
            scanner->quote_is_open = true;
            return reject(scanner, "a quote is never closed",
                          "add the closing ', \" or `, or put the value in quotes of another kind");
        }
        if (!*scanner->at)
            return reject_nul(scanner);
        if (take(scanner, "\r\n"))
            g_string_append_c(value, '\n');
        else if (quote != '"' || !take_escape(scanner, value))
            g_string_append_c(value, take_byte(scanner, quote));
    }
    scanner->at++;
    return true;
}

/* Parts join as in a shell, so both 'it'\''s' and 'it'"'"'s' work. Backticks are dotenv's. */
static bool take_quoted(struct scanner *scanner, GString *value) {
    bool joins = *scanner->at != '`';
    if (!take_quoted_part(scanner, value))
        return false;
    while (joins) {
        if (take(scanner, "\\'"))
            g_string_append_c(value, '\'');
        else if (*scanner->at != '\'' && *scanner->at != '"')
            break;
        else if (!take_quoted_part(scanner, value))
            return false;
        scanner->ambiguity = ENV_AMBIGUOUS_JOINED;
    }
    take_blanks(scanner);
    return at_statement_end(scanner) ||
           reject(scanner, "text follows a closing quote",
                  "put the whole value in one pair of quotes, and one assignment on a line");
}

/* `A=1 B=2` is two variables to a shell and one to a `.env` reader; `DSN=host=a user=b` is one. */
static bool looks_like_assignment(const char *word, bool exported) {
    size_t length = name_length(word);
    return length && word[length] == '=' &&
           (exported || strspn(word, G_CSET_A_2_Z G_CSET_DIGITS "_") == length);
}

static bool is_in_typographic_quotes(const char *value) {
    return (g_str_has_prefix(value, "“") && g_str_has_suffix(value, "”")) ||
           (g_str_has_prefix(value, "‘") && g_str_has_suffix(value, "’"));
}

static bool take_bare(struct scanner *scanner, bool exported, GString *value) {
    const char *start = scanner->at, *last = start;
    while (!at_line_end(scanner)) {
        if (!take_blanks(scanner)) {
            take_byte(scanner, '\0');
            last = scanner->at;
        } else if (*scanner->at == '#') {
            break;
        } else if (looks_like_assignment(scanner->at, exported)) {
            return reject(scanner, "there seem to be two assignments",
                          "give each its own line, or quote the value if it is one");
        }
    }
    g_string_append_len(value, start, last - start);
    return !is_in_typographic_quotes(value->str) ||
           reject(scanner, "the value is in typographic quotes", "use straight quotes, ' or \"");
}

static void add_statement(GPtrArray *statements, const char *name, const char *value,
                          enum env_ambiguity ambiguity) {
    struct env_statement statement = {g_strdup(name), g_strdup(value), ambiguity};
    g_ptr_array_add(statements, g_memdup2(&statement, sizeof statement));
}

static bool take_unset(struct scanner *scanner, GPtrArray *statements) {
    take_keyword(scanner, "-v");
    do {
        g_autofree char *name = take_name(scanner);
        if (!name || !(take_blanks(scanner) || at_line_end(scanner)))
            return reject(scanner, "unset takes only names", "write: unset NAME");
        add_statement(statements, name, NULL, ENV_UNAMBIGUOUS);
    } while (!at_statement_end(scanner));
    return true;
}

/* There is none about a line that was copied from `env` itself. */
static enum env_ambiguity ambiguity_of(const struct scanner *scanner, const char *start,
                                       const char *name, const char *value) {
    if (!g_utf8_validate(value, -1, NULL))
        return ENV_AMBIGUOUS_NOT_UTF8;
    g_autoptr(GString) own = g_string_new("");
    env_append_assignment(own, name, value);
    return strncmp(start, own->str, own->len - 1) == 0 ? ENV_UNAMBIGUOUS : scanner->ambiguity;
}

static bool take_assignment(struct scanner *scanner, GPtrArray *statements) {
    const char *start = scanner->at;
    scanner->ambiguity = ENV_UNAMBIGUOUS;
    bool exported = take_keyword(scanner, "export");
    bool has_equals = scanner->at[strcspn(scanner->at, "=\r\n")] == '=';
    g_autofree char *name = take_name(scanner);
    take_blanks(scanner);
    if (!has_equals)
        return reject(scanner, "there is no =", "write NAME=value, unset NAME, or a # comment");
    if (!name || !take(scanner, "="))
        return reject(scanner, "what stands before = is not a name",
                      "use ASCII letters, digits and _, and do not start with a digit");

    g_autoptr(GString) value = g_string_new("");
    bool is_empty = take_blanks(scanner) && at_statement_end(scanner);
    bool is_quoted = *scanner->at && strchr("'\"`", *scanner->at);
    if (!is_empty &&
        !(is_quoted ? take_quoted(scanner, value) : take_bare(scanner, exported, value)))
        return false;
    if (!env_check_value(name, value->str, scanner->fault))
        return reject(scanner, scanner->fault->cause, scanner->fault->cure);
    add_statement(statements, name, value->str, ambiguity_of(scanner, start, name, value->str));
    return true;
}

static bool line_has_nul(const struct scanner *scanner) {
    const char *stop = scanner->at + strcspn(scanner->at, "\r\n");
    return !*stop && stop != scanner->end;
}

static bool take_statement(struct scanner *scanner, GPtrArray *statements) {
    if (line_has_nul(scanner))
        return reject_nul(scanner);
    take_blanks(scanner);
    if (!at_statement_end(scanner) &&
        !(take_keyword(scanner, "unset") ? take_unset : take_assignment)(scanner, statements))
        return false;
    if (line_has_nul(scanner))
        return reject_nul(scanner);
    scanner->at += strcspn(scanner->at, "\r\n");
    take_line_break(scanner);
    return true;
}

static unsigned count_lines(const char *start, const char *end) {
    unsigned lines = 0;
    for (const char *at = start; at < end; at++)
        lines += *at == '\n' || (*at == '\r' && at + 1 == end);
    return lines;
}

bool env_parse(const char *text, size_t size, bool whole, struct env_cursor *cursor,
               GPtrArray *statements, struct fault *fault) {
    while (!whole && size > cursor->offset && text[size - 1] != '\n')
        size--;
    g_autoptr(GString) rest =
        g_string_new_len(text + cursor->offset, (gssize)(size - cursor->offset));
    struct scanner scanner = {.at = rest->str, .end = rest->str + rest->len, .fault = fault};
    while (scanner.at < scanner.end) {
        const char *start = scanner.at;
        scanner.line = cursor->lines + 1;
        if (!take_statement(&scanner, statements))
            return scanner.quote_is_open && !whole;
        cursor->offset += (size_t)(scanner.at - start);
        cursor->lines += count_lines(start, scanner.at);
    }
    return true;
}

static void free_statement(void *data) {
    struct env_statement *statement = data;
    g_free(statement->name);
    g_free(statement->value);
    g_free(statement);
}

GPtrArray *env_statements_create(void) {
    return g_ptr_array_new_with_free_func(free_statement);
}

void env_append_assignment(GString *out, const char *name, const char *value) {
    g_string_append(out, name);
    g_string_append_c(out, '=');
    if (value[strspn(value, NAME_CHARACTERS "-./:,@%+=")]) {
        /* Empty quotes keep a value's own CR LF from being read back as a Windows line end. */
        g_autofree char *quoted = g_shell_quote(value);
        for (const char *at = quoted; *at; at++) {
            g_string_append_c(out, *at);
            if (at[0] == '\r' && at[1] == '\n')
                g_string_append(out, "''");
        }
    } else {
        g_string_append(out, value);
    }
    g_string_append_c(out, '\n');
}

bool env_name_is_valid(const char *name) {
    return *name && !name[name_length(name)];
}

bool env_check_assignment(const char *text, const char *cure, struct fault *fault) {
    size_t length = name_length(text);
    return (length > 0 && text[length] == '=') ||
           fault_set(fault, EINVAL, cure,
                     "a variable's name has only letters, digits and _, and then comes =");
}
