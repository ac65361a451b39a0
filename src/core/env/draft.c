#include "draft.h"

#include <errno.h>

void env_draft_init(struct env_draft *draft, bool replaces) {
    uint32_t writer = g_random_int() | 1;
    *draft = (struct env_draft){
        .input = g_string_new(""),
        .statements = env_statements_create(),
        .tail = env_statements_create(),
        .replaces = replaces,
        .undo = {env_journal_create(writer), env_journal_create(writer)},
    };
}

void env_undo_finish(struct env_undo *undo) {
    env_journal_destroy(undo->settled);
    env_journal_destroy(undo->tentative);
}

void env_draft_finish(struct env_draft *draft) {
    g_string_free(draft->input, true);
    g_ptr_array_unref(draft->statements);
    g_ptr_array_unref(draft->tail);
    env_undo_finish(&draft->undo);
}

static bool refuse_size(struct fault *fault, const char *subject) {
    return fault_set(fault, EFBIG, "keep large values in files under workspace/",
                     "%s would pass the limit of %d KiB", subject, ENV_SIZE_LIMIT / 1024);
}

static bool parse_complete(struct env_draft *draft, struct fault *fault) {
    return env_parse(draft->input->str, draft->input->len, false, &draft->cursor, draft->statements,
                     fault);
}

bool env_draft_append(struct env_draft *draft, GBytes *bytes, struct fault *fault) {
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    if (size > ENV_SIZE_LIMIT - draft->input->len)
        return refuse_size(fault, "the text written");
    g_string_append_len(draft->input, data, (gssize)size);
    return parse_complete(draft, fault);
}

static void mark_uncommitted(struct env_draft *draft) {
    draft->committed = 0;
    draft->has_replaced = false;
}

bool env_draft_truncate(struct env_draft *draft, size_t size, struct fault *fault) {
    g_string_truncate(draft->input, size);
    g_ptr_array_set_size(draft->statements, 0);
    draft->cursor = (struct env_cursor){0};
    draft->replaces = true;
    mark_uncommitted(draft);
    return parse_complete(draft, fault);
}

bool env_draft_parse_tail(struct env_draft *draft, struct fault *fault) {
    struct env_cursor cursor = draft->cursor;
    g_ptr_array_set_size(draft->tail, 0);
    if (env_parse(draft->input->str, draft->input->len, true, &cursor, draft->tail, fault))
        return true;
    g_ptr_array_set_size(draft->tail, 0);
    return false;
}

bool env_draft_must_replace(const struct env_draft *draft) {
    return draft->replaces && !draft->has_replaced;
}

/* The limit holds after each statement, so that it cannot matter where the writes were split. */
static bool apply_statements(GPtrArray *statements, unsigned first, struct env_journal *journal,
                             struct env_vars *vars, struct fault *fault) {
    for (unsigned i = first; i < statements->len; i++) {
        const struct env_statement *statement = statements->pdata[i];
        env_journal_set(journal, vars, statement->name, statement->value);
        if (statement->value && vars->text_size > ENV_SIZE_LIMIT)
            return refuse_size(fault, "env");
    }
    return true;
}

bool env_draft_apply(const struct env_draft *draft, struct env_vars *vars, struct env_undo *undo,
                     struct fault *fault) {
    undo->settled = env_journal_copy(draft->undo.settled);
    undo->tentative = env_journal_copy(draft->undo.tentative);
    env_journal_revert(undo->tentative, vars);
    if (env_draft_must_replace(draft))
        env_journal_unset_all(undo->settled, vars);
    return apply_statements(draft->statements, draft->committed, undo->settled, vars, fault) &&
           apply_statements(draft->tail, 0, undo->tentative, vars, fault);
}

void env_draft_mark_committed(struct env_draft *draft, struct env_undo *undo) {
    env_undo_finish(&draft->undo);
    draft->undo = *undo;
    draft->committed = draft->statements->len;
    draft->has_replaced = draft->replaces;
}

bool env_draft_has_commits(const struct env_draft *draft) {
    return !env_journal_is_empty(draft->undo.settled) ||
           !env_journal_is_empty(draft->undo.tentative);
}

void env_draft_revert(struct env_draft *draft, struct env_vars *vars) {
    env_journal_revert(draft->undo.tentative, vars);
    env_journal_revert(draft->undo.settled, vars);
    mark_uncommitted(draft);
}
