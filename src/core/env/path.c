#include "miosafs/core/env/path.h"

#include "miosafs/base/text.h"

#include <string.h>

static bool begins_element(const char *value, const char *at) {
    return at == value || at[-1] == ':';
}

/* The length of the reference at `at`, or 0. `name` gets its variable. */
static size_t reference_at(const char *value, const char *at, const char **name) {
    static const struct {
        const char *name, *bare, *braced;
    } variables[] = {{"PATH", "$PATH", "${PATH}"}, {"HOME", "$HOME", "${HOME}"}};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        size_t length = strlen(variables[i].bare);
        *name = variables[i].name;
        if (strncmp(at, variables[i].braced, length + 2) == 0)
            return length + 2;
        if (strncmp(at, variables[i].bare, length) == 0 && !g_ascii_isalnum(at[length]) &&
            at[length] != '_')
            return length;
    }
    *name = "HOME";
    return *at == '~' && begins_element(value, at) && strchr("/:", at[1]);
}

static bool has_mark(const char *value, bool is_reference) {
    for (const char *at = value, *name; (at = strpbrk(at, "$~")); at++) {
        if ((*at == '$' || begins_element(value, at)) &&
            (reference_at(value, at, &name) > 0) == is_reference)
            return true;
    }
    return false;
}

bool env_path_has_references(const char *value) {
    return has_mark(value, true);
}

bool env_path_has_false_references(const char *value) {
    return has_mark(value, false);
}

void env_path_append_word(GString *out, const char *value) {
    const char *text = value;
    for (const char *at = value, *name; (at = strpbrk(at, "$~")); at++) {
        size_t length = reference_at(value, at, &name);
        if (length == 0)
            continue;
        g_autofree char *before = g_strndup(text, (size_t)(at - text));
        text_append_shell_word(out, before);
        g_string_append_printf(out, "\"$%s\"", name);
        text = at + length;
    }
    text_append_shell_word(out, text);
}
