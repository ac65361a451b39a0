#include "vars.h"

#include <string.h>

struct env_journal {
    uint32_t writer;
    struct env_vars *before; /* what the touched variables were, if they were set */
    GHashTable *touched;     /* name → whether this writer left it set */
};

static int compare_names(const void *a, const void *b, void *unused G_GNUC_UNUSED) {
    return strcmp(a, b);
}

struct env_vars *env_vars_create(void) {
    struct env_vars *vars = g_new0(struct env_vars, 1);
    vars->by_name = g_tree_new_full(compare_names, NULL, g_free, g_free);
    return vars;
}

struct env_vars *env_vars_copy(const struct env_vars *vars) {
    struct env_vars *copy = env_vars_create();
    ENV_VARS_FOR_EACH(node, vars) {
        const struct env_var *var = g_tree_node_value(node);
        env_vars_set(copy, g_tree_node_key(node), var->value, var->writer);
    }
    return copy;
}

void env_vars_destroy(struct env_vars *vars) {
    if (vars)
        g_tree_destroy(vars->by_name);
    g_free(vars);
}

const char *env_vars_get(const struct env_vars *vars, const char *name) {
    const struct env_var *var = g_tree_lookup(vars->by_name, name);
    return var ? var->value : NULL;
}

static size_t line_size(const char *name, const char *value) {
    g_autoptr(GString) line = g_string_new("");
    if (value)
        env_append_assignment(line, name, value);
    return line->len;
}

void env_vars_set(struct env_vars *vars, const char *name, const char *value, uint32_t writer) {
    vars->text_size += line_size(name, value);
    vars->text_size -= line_size(name, env_vars_get(vars, name));
    if (!value) {
        g_tree_remove(vars->by_name, name);
        return;
    }
    size_t size = strlen(value) + 1;
    struct env_var *var = g_malloc(sizeof *var + size);
    var->writer = writer;
    memcpy(var->value, value, size);
    g_tree_insert(vars->by_name, g_strdup(name), var);
}

GBytes *env_vars_render(const struct env_vars *vars) {
    GString *text = g_string_sized_new(vars->text_size);
    ENV_VARS_FOR_EACH(node, vars) {
        const struct env_var *var = g_tree_node_value(node);
        env_append_assignment(text, g_tree_node_key(node), var->value);
    }
    return g_string_free_to_bytes(text);
}

struct env_journal *env_journal_create(uint32_t writer) {
    struct env_journal *journal = g_new(struct env_journal, 1);
    journal->writer = writer;
    journal->before = env_vars_create();
    journal->touched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return journal;
}

static void copy_var(struct env_vars *to, const struct env_vars *from, const char *name) {
    const struct env_var *var = g_tree_lookup(from->by_name, name);
    env_vars_set(to, name, var ? var->value : NULL, var ? var->writer : 0);
}

struct env_journal *env_journal_copy(const struct env_journal *journal) {
    struct env_journal *copy = env_journal_create(journal->writer);
    GHashTableIter each;
    g_hash_table_iter_init(&each, journal->touched);
    for (void *name, *left_set; g_hash_table_iter_next(&each, &name, &left_set);) {
        g_hash_table_insert(copy->touched, g_strdup(name), left_set);
        copy_var(copy->before, journal->before, name);
    }
    return copy;
}

void env_journal_destroy(struct env_journal *journal) {
    if (!journal)
        return;
    env_vars_destroy(journal->before);
    g_hash_table_destroy(journal->touched);
    g_free(journal);
}

bool env_journal_is_empty(const struct env_journal *journal) {
    return g_hash_table_size(journal->touched) == 0;
}

static bool is_as_left(const struct env_journal *journal, const struct env_vars *vars,
                       const char *name) {
    void *left_set;
    if (!g_hash_table_lookup_extended(journal->touched, name, NULL, &left_set))
        return false;
    const struct env_var *var = g_tree_lookup(vars->by_name, name);
    return var ? var->writer == journal->writer : !left_set;
}

void env_journal_set(struct env_journal *journal, struct env_vars *vars, const char *name,
                     const char *value) {
    if (!is_as_left(journal, vars, name))
        copy_var(journal->before, vars, name);
    g_hash_table_insert(journal->touched, g_strdup(name), GINT_TO_POINTER(value != NULL));
    env_vars_set(vars, name, value, journal->writer);
}

void env_journal_unset_all(struct env_journal *journal, struct env_vars *vars) {
    for (GTreeNode *node; (node = g_tree_node_first(vars->by_name));) {
        g_autofree char *name = g_strdup(g_tree_node_key(node));
        env_journal_set(journal, vars, name, NULL);
    }
}

void env_journal_revert(struct env_journal *journal, struct env_vars *vars) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, journal->touched);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);) {
        if (is_as_left(journal, vars, name))
            copy_var(vars, journal->before, name);
        env_vars_set(journal->before, name, NULL, 0);
        g_hash_table_iter_remove(&each);
    }
}
