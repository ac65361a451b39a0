/* Notes on changes that are accepted, but may not do what the user expects. */
#include "draft.h"

#include "miosafs/core/env/path.h"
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
    if (value && strcmp(name, "PATH") == 0 && env_path_has_false_references(value)) {
        fault_set(note, 0, "only $PATH, $HOME and ~/ are; write the rest in full",
                  "PATH holds a $ or a ~ that is not expanded");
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
    else if (value && rule->effect == EFFECT_NOT_IN_BASH)
        fault_set(note, 0, "use another name if bash has to see it",
                  "%s is stored, but bash keeps its own value for that name", name);
    else if (rule->effect == EFFECT_AFTER_CLOSE)
        fault_set(note, 0, close_it, "a running agent-browser ignores the change to %s", name);
    else if (rule->effect == EFFECT_BY_ANOTHER)
        fault_set(note, 0, "to end it, run `agent-browser close` with the old value",
                  "the change to %s selects another browser, and a running one stays up", name);
    else if (!value && rule->effect == EFFECT_BY_RELAUNCH)
        fault_set(note, 0, close_it,
                  "a running agent-browser may not notice that %s is unset, or may relaunch and "
                  "blank its page",
                  name);
    else if (strcmp(name, STATE_NAME) == 0)
        fault_set(note, 0, "give --state to the first command instead",
                  "while %s is set, every agent-browser command starts from a blank page", name);
    else
        return false;
    return true;
}

struct advice {
    const struct env_vars *before, *after;
    GArray *notes;
};

static bool is_full(const struct advice *advice) {
    return advice->notes->len > ENV_NOTE_LIMIT;
}

static void add_note(struct advice *advice, struct fault note) {
    if (advice->notes->len == ENV_NOTE_LIMIT)
        fault_set(&note, 0, "write fewer variables at a time to see them",
                  "more notes on this change are left out");
    if (!is_full(advice))
        g_array_append_val(advice->notes, note);
}

/* The variable's value if this change gave it; otherwise NULL. */
static const char *new_value(const struct advice *advice, const char *name) {
    const char *value = env_vars_get(advice->after, name);
    return g_strcmp0(value, env_vars_get(advice->before, name)) != 0 ? value : NULL;
}

static void note_ambiguity(struct advice *advice, const struct env_statement *statement) {
    static const struct {
        const char *cause, *cure;
    } texts[] = {
        [ENV_AMBIGUOUS_HASH] = {"keeps its # and what follows, where dotenv would see a comment",
                                "put a space before a comment, or quotes around the value"},
        [ENV_AMBIGUOUS_ESCAPE] = {"has a \\ that is read as an escape, where dotenv would keep it",
                                  "in single quotes, every \\ is kept"},
        [ENV_AMBIGUOUS_JOINED] =
            {"is joined from quoted parts, where dotenv would keep inner quotes",
             "put the whole value in one pair of quotes: ', \" or `"},
        [ENV_AMBIGUOUS_REFERENCE] = {"holds a ${…}, which is not expanded",
                                     "write the value in full; in single quotes it gets no note"},
        [ENV_AMBIGUOUS_RETURN] = {"keeps a carriage return, where dotenv would see a line end",
                                  "save the file with LF or CRLF line ends"},
        [ENV_AMBIGUOUS_NOT_UTF8] = {"is not UTF-8, and its bytes are kept as they are",
                                    "if it is text, save the file as UTF-8"},
    };
    if (!statement->ambiguity ||
        g_strcmp0(statement->value, new_value(advice, statement->name)) != 0)
        return;
    if (statement->ambiguity == ENV_AMBIGUOUS_REFERENCE && g_str_equal(statement->name, "PATH"))
        return; /* it has a note of its own */
    struct fault note;
    fault_set(&note, 0, texts[statement->ambiguity].cure, "%.80s %s", statement->name,
              texts[statement->ambiguity].cause);
    add_note(advice, note);
}

static bool both_in_use(const struct env_vars *vars, const struct env_rule *one,
                        const struct env_rule *other) {
    return env_rule_is_in_use(one, env_vars_get(vars, one->name)) &&
           env_rule_is_in_use(other, env_vars_get(vars, other->name));
}

/* Not a refusal, as the next write may unset the other. */
static void note_conflicts(struct advice *advice, const struct env_rule *rule) {
    g_auto(GStrv) names = g_strsplit(rule->excludes, ", ", -1);
    for (char **name = names; *name; name++) {
        g_autofree char *full_name = g_strconcat(AGENT_BROWSER_PREFIX, *name, NULL);
        const struct env_rule *other = env_rule_find(full_name);
        if (!both_in_use(advice->after, rule, other) || both_in_use(advice->before, rule, other))
            continue;
        struct fault note;
        fault_set(&note, 0, "unset one of them", "agent-browser refuses %s together with %s",
                  rule->name, other->name);
        add_note(advice, note);
    }
}

/* One note for all, as there is one relaunch. */
static void note_relaunch(struct advice *advice) {
    g_autoptr(GString) names = g_string_new("");
    for (const struct env_rule *rule = env_rules; rule->name; rule++) {
        if (rule->effect == EFFECT_BY_RELAUNCH && new_value(advice, rule->name))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", rule->name);
    }
    struct fault note;
    fault_set(&note, 0, "if one is running, open its page again",
              "a running agent-browser can relaunch at its next command, and blank its page, for "
              "the change to %s",
              names->str);
    if (names->len)
        add_note(advice, note);
}

GArray *env_advise(const struct env_vars *before, const struct env_vars *after,
                   const GPtrArray *statements) {
    struct advice advice = {before, after, g_array_new(false, false, sizeof(struct fault))};
    struct fault note;
    for (unsigned i = 0; i < statements->len; i++)
        note_ambiguity(&advice, statements->pdata[i]);
    for (const struct env_rule *rule = env_rules; rule->name; rule++) {
        if (rule->excludes)
            note_conflicts(&advice, rule);
    }
    note_relaunch(&advice);
    ENV_VARS_FOR_EACH(node, before) {
        const char *name = g_tree_node_key(node);
        if (!is_full(&advice) && !env_vars_get(after, name) && advise_on(name, NULL, &note))
            add_note(&advice, note);
    }
    ENV_VARS_FOR_EACH(node, after) {
        const char *name = g_tree_node_key(node), *value = new_value(&advice, name);
        if (!is_full(&advice) && value && advise_on(name, value, &note))
            add_note(&advice, note);
    }
    return advice.notes;
}
