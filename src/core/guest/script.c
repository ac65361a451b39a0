#include "miosafs/core/guest/script.h"

#include "miosafs/base/text.h"
#include "miosafs/core/env/path.h"

#include <string.h>

GString *script_clean(GBytes *script) {
    size_t size;
    const char *bytes = g_bytes_get_data(script, &size);
    size_t start = size >= 3 && memcmp(bytes, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    const char *newline = memchr(bytes, '\n', size);
    bool has_crlf = newline && newline > bytes && newline[-1] == '\r';
    GString *clean = g_string_sized_new(size);
    for (size_t i = start; i < size; i++) {
        if (!has_crlf || bytes[i] != '\r' || i + 1 == size || bytes[i + 1] != '\n')
            g_string_append_c(clean, bytes[i]);
    }
    return clean->len > 0 ? clean : g_string_append_c(clean, '\n');
}

static char **interpreter_of(const char *script) {
    g_autofree char *line = g_strndup(script, strcspn(script, "\n"));
    char *program = g_str_has_prefix(line, "#!") ? g_strstrip(line + 2) : NULL;
    if (!program || !*program)
        return g_strsplit("/bin/sh", " ", 1);
    char **words = g_strsplit_set(program, " \t", 2);
    if (words[1])
        g_strchug(words[1]);
    return words;
}

static const char *path_in(char *const *assignments) {
    return g_environ_getenv((char **)assignments, "PATH");
}

static bool needs_expanding(const char *path) {
    return path && env_path_has_references(path);
}

static char *with_path(const char *path, const char *code) {
    GString *text = g_string_new("export PATH=");
    env_path_append_word(text, path);
    g_string_append_printf(text, "; %s", code);
    return g_string_free(text, FALSE);
}

/* It takes `code`. The status is that of a command that could not start. */
static char *in_directory(const char *directory, char *code) {
    if (!directory)
        return code;
    GString *text = g_string_new("cd ");
    text_append_shell_word(text, directory);
    g_string_append_printf(text, " || exit 125; %s", code);
    g_free(code);
    return g_string_free(text, FALSE);
}

char **script_variables(char *const *assignments) {
    char **variables = g_strdupv((char **)assignments);
    return needs_expanding(path_in(assignments)) ? g_environ_unsetenv(variables, "PATH")
                                                 : variables;
}

char **script_command(const char *script, char *const *assignments, const char *directory) {
    static const char run[] = "exec \"$@\"";
    const char *path = path_in(assignments);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_auto(GStrv) interpreter = interpreter_of(script);
    if (needs_expanding(path) || directory) {
        g_autofree char *code =
            in_directory(directory, needs_expanding(path) ? with_path(path, run) : g_strdup(run));
        g_strv_builder_add_many(words, "/bin/sh", "-c", code, "sh", NULL);
    }
    g_strv_builder_addv(words, (const char **)interpreter);
    return g_strv_builder_end(words);
}

/*
 * PATH is set after the login if it refers to the guest's own, or if /etc/profile would replace
 * it, as on most systems. This code has no variables, since the user's may have the same names.
 */
static char *log_in_with(const char *path) {
    static const char log_in[] = "exec \"$@\" -l";
    GString *code = g_string_new("set -- \"$@\" \"$(" SCRIPT_WITH_TOOLS
                                 "command -v bash || command -v sh)\"; ");
    if (!path)
        return g_string_free(g_string_append(code, log_in), FALSE);
    g_autofree char *before = with_path(path, log_in), *after = with_path(path, "exec \"$0\"");
    if (!needs_expanding(path))
        g_string_append_printf(
            code, "(" SCRIPT_WITH_TOOLS "grep -qs PATH= /etc/profile) || { %s; }; ", before);
    text_append_shell_word(g_string_append(code, "exec \"$@\" -lc "), after);
    return g_string_free(code, FALSE);
}

static char *run_with(const char *path, const char *script) {
    g_autoptr(GString) code = g_string_new("exec \"$@\" /bin/sh -c ");
    text_append_shell_word(code, script);
    return path ? with_path(path, code->str) : g_strdup(code->str);
}

char *script_for_terminal(const char *script, char *const *assignments, const char *directory) {
    const char *path = path_in(assignments);
    return in_directory(directory, script ? run_with(path, script) : log_in_with(path));
}
