#include "advice.h"

#include "rules.h"

#include <string.h>

#define LONGEST_COMPARED_NAME 63
#define MOST_TYPOS 3

/* Levenshtein's, ignoring case. */
static size_t edit_distance(const char *typed, const char *known) {
    size_t length = strlen(typed), row[LONGEST_COMPARED_NAME + 1];
    if (length > LONGEST_COMPARED_NAME)
        return SIZE_MAX;
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *known; known++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t substituted = diagonal + (g_ascii_toupper(typed[i - 1]) != *known);
            diagonal = row[i];
            row[i] = MIN(substituted, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

/* The agent-browser variable that `name` is a typo, or a shortened or lengthened form, of. */
static const char *likely_meant(const char *name) {
    if (g_ascii_strncasecmp(name, "AG", 2) != 0 || strlen(name) < strlen(AGENT_BROWSER_PREFIX))
        return NULL;
    const char *best = NULL;
    size_t least = MOST_TYPOS + 1;
    for (const struct env_rule *rule = env_rules; rule->name; rule++) {
        size_t distance = edit_distance(name, rule->name);
        if (distance < least && rule->kind != VALUE_REFUSED) {
            least = distance;
            best = rule->name;
        }
    }
    return best;
}

static bool advise_on_unknown(const char *name, struct fault *note) {
    const char *meant = likely_meant(name);
    if (!meant && !g_str_has_prefix(name, AGENT_BROWSER_PREFIX))
        return false;
    g_autofree char *cure = meant ? g_strdup_printf("did you mean %s?", meant)
                                  : g_strdup("check the spelling; a newer release may know it");
    fault_set(note, 0, cure, "%.80s is set, but is not a known agent-browser variable", name);
    return true;
}

/* `value` is NULL if the variable was removed. Returns whether there is something to say. */
static bool advise_on(const char *name, const char *value, struct fault *note) {
    static const char close_it[] = "if one is running, run `agent-browser close` in the sandbox";
    if (value && strcmp(name, "PATH") == 0 && strchr(value, '$')) {
        fault_set(note, 0, "write every directory, such as /usr/bin and /bin, in full",
                  "PATH holds a $, which is not expanded");
        return true;
    }
    const struct env_rule *rule = env_rule_find(name);
    if (!rule)
        return value && advise_on_unknown(name, note);

    if (!value && strcmp(name, IDLE_TIMEOUT_NAME) == 0)
        fault_set(note, 0,
                  "write " IDLE_TIMEOUT_NAME "=" IDLE_TIMEOUT_AT_START
                  " with >>, which keeps the other variables",
                  "%s is no longer set, so an idle browser stays for an hour or more", name);
    else if (value && rule->kind == VALUE_PATH && (*value == '~' || *value == '$'))
        fault_set(note, 0, "write the full path", "%s starts with ~ or $, which is not expanded",
                  name);
    else if (value && rule->uptake == UPTAKE_NOT_IN_BASH)
        fault_set(note, 0, "use another name if bash has to see it",
                  "%s is stored, but bash keeps its own value for that name", name);
    else if (rule->uptake == UPTAKE_AFTER_CLOSE)
        fault_set(note, 0, close_it, "a running agent-browser ignores the change to %s", name);
    else if (!value && rule->uptake == UPTAKE_UNLESS_UNSET)
        fault_set(note, 0, close_it, "a running agent-browser may not notice that %s is unset",
                  name);
    else
        return false;
    return true;
}

static void add_note(GArray *notes, const char *name, const char *value) {
    struct fault note;
    if (notes->len > ENV_NOTE_LIMIT || !advise_on(name, value, &note))
        return;
    if (notes->len == ENV_NOTE_LIMIT)
        fault_set(&note, 0, "write fewer variables at a time to see them",
                  "more notes on this change are left out");
    g_array_append_val(notes, note);
}

GArray *env_advise(const struct env_vars *before, const struct env_vars *after) {
    GArray *notes = g_array_new(false, false, sizeof(struct fault));
    ENV_VARS_FOR_EACH(node, before) {
        if (!env_vars_get(after, g_tree_node_key(node)))
            add_note(notes, g_tree_node_key(node), NULL);
    }
    ENV_VARS_FOR_EACH(node, after) {
        const char *name = g_tree_node_key(node), *value = env_vars_get(after, name);
        if (g_strcmp0(value, env_vars_get(before, name)) != 0)
            add_note(notes, name, value);
    }
    return notes;
}
