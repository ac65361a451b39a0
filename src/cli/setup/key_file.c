#include "config_files.h"
#include "miosafs/cli/setup/credentials.h"

#include <errno.h>

#define CURE "put the key in it, alone or as MIOSA_API_KEY=KEY"

/* An optional `NAME=`, a value with or without quotes, and an optional comment. */
static const char line_pattern[] =
    "^(?:(?:export\\s++)?(?<name>[A-Z][A-Z0-9_]*+|api_key|(?!msk_)\\w++(?=\\s*+=.))\\s*+=(?!=))?"
    "(?|\\s*+\"(?<value>(?:[^\"\\\\]++|\\\\.)*+)\"|\\s*+'(?<value>[^']*+)'|\\s*+`(?<value>[^`]*+)`"
    "|(?<value>(?:(?<!\\s)#|[^#])*+))\\s*+(?:#.*)?$";

/* A line and its end. A quoted value, such as a certificate, may carry it over further lines. */
static const char statement_pattern[] =
    "((?:\\h*+(?:export\\h++)?\\w++\\h*+=\\h*+"
    "(?:\"(?:[^\"\\\\]++|\\\\.)*+\"|'[^']*+'|`[^`]*+`)(?=\\h*+(?:[#\\r\\n]|\\z)))?"
    "[^\\r\\n]*+)(?:\\r\\n?|\\n|\\z)";

/* The key on a line; NULL for a comment, an empty value or another variable. */
static char *key_on_line(const GRegex *pattern, const char *line, const char *path,
                         GPtrArray *warnings) {
    g_autoptr(GMatchInfo) match = NULL;
    if (line[0] == '\0' || line[0] == '#')
        return NULL;
    if (!g_regex_match(pattern, line, 0, &match))
        return g_strdup(line);
    g_autofree char *name = g_match_info_fetch_named(match, "name");
    g_autofree char *value = g_match_info_fetch_named(match, "value");
    if (!*name || g_str_equal(name, "MIOSA_API_KEY") || g_str_equal(name, "api_key"))
        return *g_strstrip(value) ? g_steal_pointer(&value) : NULL;
    if (warnings && g_str_has_prefix(name, "MIOSA_"))
        g_ptr_array_add(warnings, g_strdup_printf("%s in %s is ignored: only the key is read from "
                                                  "there; set it in the environment",
                                                  name, path));
    return NULL;
}

static bool find_key(const char *text, const char *path, char **key, GPtrArray *warnings,
                     struct fault *fault) {
    g_autoptr(GRegex) pattern = g_regex_new(line_pattern, G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GRegex) statements = g_regex_new(statement_pattern, G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    size_t next_line = 1;
    for (g_regex_match(statements, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *statement = g_match_info_fetch(match, 1);
        size_t line = next_line++;
        for (const char *at = statement; *at; at++)
            next_line += *at == '\n' || (*at == '\r' && at[1] != '\n');
        g_autofree char *found = key_on_line(pattern, g_strstrip(statement), path, warnings);
        if (!found)
            continue;
        g_autofree char *origin = g_strdup_printf("%s, line %zu,", path, line);
        if (!key_check(found, origin, fault))
            return false;
        if (*key && !g_str_equal(*key, found))
            return fault_set(fault, EINVAL, "keep one key, on one line; comments begin with #",
                             "%s has a second key", origin);
        g_free(*key);
        *key = g_steal_pointer(&found);
    }
    return *key || fault_set(fault, EINVAL, CURE, "%s holds no key", path);
}

char *key_file_read(const char *path, GPtrArray *warnings, struct fault *fault) {
    g_autofree char *text = secret_file_read(path, warnings, fault);
    if (!text) {
        g_autofree char *name = g_path_get_basename(path);
        if (g_str_has_prefix(name, "msk_") && fault->code == ENOENT)
            fault_set(fault, ENOENT, "save the key in a file and give its path",
                      "key_file= names no file, and looks like the key itself");
        return NULL;
    }
    g_autofree char *key = NULL;
    return find_key(text, path, &key, warnings, fault) ? g_steal_pointer(&key) : NULL;
}

char *key_file_read_without_links(const char *path, GPtrArray *warnings, struct fault *fault) {
    g_autofree char *text = secret_file_read_without_links(path, warnings, fault);
    g_autofree char *key = NULL;
    return text && find_key(text, path, &key, warnings, fault) ? g_steal_pointer(&key) : NULL;
}
