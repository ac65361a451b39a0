/* A set of variables, and the journal that lets one writer take its changes back. */
#pragma once

#include "miosafs/core/env/syntax.h"

#include <stdint.h>

/* `writer` tells the same value, set again by someone else, from one that nobody has touched. */
struct env_var {
    uint32_t writer;
    char value[];
};

struct env_vars {
    GTree *by_name;   /* of struct env_var; read it freely, change it through these functions */
    size_t text_size; /* of the rendering */
};

struct env_vars *env_vars_create(void);
struct env_vars *env_vars_copy(const struct env_vars *vars);
void env_vars_destroy(struct env_vars *vars);
typedef struct env_vars EnvVars;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EnvVars, env_vars_destroy)

#define ENV_VARS_FOR_EACH(node, vars)                                                              \
    for (GTreeNode *node = g_tree_node_first((vars)->by_name); node; node = g_tree_node_next(node))

/* A NULL value is an unset variable, in both. */
const char *env_vars_get(const struct env_vars *vars, const char *name);
void env_vars_set(struct env_vars *vars, const char *name, const char *value, uint32_t writer);

GBytes *env_vars_render(const struct env_vars *vars);

struct env_journal;

struct env_journal *env_journal_create(uint32_t writer);
struct env_journal *env_journal_copy(const struct env_journal *journal);
void env_journal_destroy(struct env_journal *journal);
bool env_journal_is_empty(const struct env_journal *journal);

/* These change `vars`, and remember what was there. */
void env_journal_set(struct env_journal *journal, struct env_vars *vars, const char *name,
                     const char *value);
void env_journal_unset_all(struct env_journal *journal, struct env_vars *vars);

/* Puts back each variable that is still as this writer left it, and empties the journal. */
void env_journal_revert(struct env_journal *journal, struct env_vars *vars);
