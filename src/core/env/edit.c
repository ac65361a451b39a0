#include "draft.h"
#include "queue.h"

#include <errno.h>

/* One byte of input adds at most this many to the rendering, or to the stored file. */
#define MOST_GROWTH 8

enum edit_state {
    EDIT_VALID,
    EDIT_BAD_TAIL, /* more writes may complete it */
    EDIT_REJECTED,
};

/* Only the steps and the work of its operations touch it, and those never overlap. */
struct env_edit {
    struct env *env;
    struct env_draft draft;
    enum edit_state state;
    struct fault fault; /* why it is not valid */
    bool has_new_writes;
    bool was_extended;       /* truncated to more bytes than it had */
    size_t checked_size;     /* input up to this size is known to fit */
    struct env_vars *result; /* of the last commit */
};

struct env_edit *env_edit_begin(struct env *env, bool replace) {
    struct env_edit *edit = g_new0(struct env_edit, 1);
    edit->env = g_rc_box_acquire(env);
    env_draft_init(&edit->draft, replace);
    return edit;
}

static struct env_operation *create_operation(struct env_edit *edit, struct waiter *waiter) {
    struct env_operation *operation = env_operation_create(edit->env, waiter);
    operation->edit = edit;
    return operation;
}

static void finish_with_state(struct env_operation *operation) {
    env_operation_finish(operation,
                         operation->edit->state == EDIT_VALID ? NULL : &operation->edit->fault);
}

static bool undo_commits(struct env_operation *operation) {
    g_clear_pointer(&operation->vars, env_vars_destroy);
    operation->vars = env_store_read(&operation->env->store, false, &operation->fault);
    if (!operation->vars)
        return false;
    env_draft_revert(&operation->edit->draft, operation->vars);
    return env_store_write(&operation->env->store, operation->vars, &operation->fault);
}

static void after_undo(struct env_operation *operation) {
    if (operation->failed) {
        operation->edit->state = EDIT_REJECTED;
        fault_set(&operation->fault, operation->fault.code, operation->fault.cure,
                  "the first part of a rejected write stays in env: %s", operation->fault.cause);
        env_send_note(operation->env, &operation->fault);
    } else {
        env_publish(operation->env, g_steal_pointer(&operation->vars));
    }
    finish_with_state(operation);
}

/* Fails the operation with its fault, once the edit's commits are undone. */
static void refuse(struct env_operation *operation, enum edit_state state) {
    struct env_edit *edit = operation->edit;
    edit->state = state;
    edit->fault = operation->fault;
    g_clear_pointer(&edit->result, env_vars_destroy);
    if (env_draft_has_commits(&edit->draft) && !operation->env->is_forgotten)
        env_operation_use_disk(operation, undo_commits, true, after_undo);
    else
        finish_with_state(operation);
}

/* Leaves what the store would hold after a commit in operation->vars. */
static bool apply_to_stored(struct env_operation *operation, struct env_undo *undo) {
    const struct env_draft *draft = &operation->edit->draft;
    operation->vars =
        env_store_read(&operation->env->store, env_draft_must_replace(draft), &operation->fault);
    return operation->vars && env_draft_apply(draft, operation->vars, undo, &operation->fault);
}

/* Shells ignore an error at close, so whatever would fail the commit has to fail the write. */
static bool dry_run(struct env_operation *operation) {
    struct env_edit *edit = operation->edit;
    struct env_undo undo = {0};
    size_t spare;
    env_draft_parse_tail(&edit->draft, &operation->fault);
    bool fits =
        apply_to_stored(operation, &undo) &&
        env_store_check_room(&operation->env->store, operation->vars, &spare, &operation->fault);
    env_undo_finish(&undo);
    if (fits) {
        /* bash writes line by line: skipping what is sure to fit keeps a long file linear. */
        size_t below_limit = ENV_SIZE_LIMIT - MIN(operation->vars->text_size, ENV_SIZE_LIMIT);
        edit->checked_size = edit->draft.cursor.offset + MIN(spare, below_limit) / MOST_GROWTH;
    }
    return fits;
}

static void finish_unless_failed(struct env_operation *operation) {
    if (operation->failed)
        refuse(operation, EDIT_REJECTED);
    else
        env_operation_finish(operation, NULL);
}

static void start_write(struct env_operation *operation) {
    struct env_edit *edit = operation->edit;
    if (edit->state == EDIT_REJECTED) {
        finish_with_state(operation);
        return;
    }
    edit->state = EDIT_VALID;
    edit->has_new_writes = true;
    if (!env_draft_append(&edit->draft, operation->bytes, &operation->fault))
        refuse(operation, EDIT_REJECTED);
    else if (edit->draft.input->len > edit->checked_size)
        env_operation_use_disk(operation, dry_run, true, finish_unless_failed);
    else
        env_operation_finish(operation, NULL);
}

void env_edit_write(struct env_edit *edit, const void *bytes, size_t size, struct waiter *waiter) {
    struct env_operation *operation = create_operation(edit, waiter);
    operation->bytes = g_bytes_new(bytes, MIN(size, ENV_SIZE_LIMIT + 1));
    env_operation_queue(operation, start_write);
}

static void start_truncate(struct env_operation *operation) {
    struct env_edit *edit = operation->edit;
    if (edit->state != EDIT_REJECTED) {
        edit->was_extended = operation->size > edit->draft.input->len;
        edit->checked_size = 0;
        edit->state = env_draft_truncate(&edit->draft, operation->size, &edit->fault)
                          ? EDIT_VALID
                          : EDIT_REJECTED;
        edit->has_new_writes = edit->draft.input->len > 0;
    }
    env_operation_finish(operation, NULL);
}

void env_edit_truncate(struct env_edit *edit, size_t size) {
    struct env_operation *operation = create_operation(edit, NULL);
    operation->size = size;
    env_operation_queue(operation, start_truncate);
}

static bool commit(struct env_operation *operation) {
    struct env_edit *edit = operation->edit;
    struct env_undo undo = {0};
    if (!apply_to_stored(operation, &undo) ||
        !env_store_write(&operation->env->store, operation->vars, &operation->fault)) {
        env_undo_finish(&undo);
        return false;
    }
    env_draft_mark_committed(&edit->draft, &undo);
    env_vars_destroy(edit->result);
    edit->result = env_vars_copy(operation->vars);
    return true;
}

static void after_commit(struct env_operation *operation) {
    if (!operation->failed)
        env_publish(operation->env, g_steal_pointer(&operation->vars));
    finish_unless_failed(operation);
}

static void start_flush(struct env_operation *operation) {
    struct env_edit *edit = operation->edit;
    if (edit->state != EDIT_VALID || !edit->has_new_writes) {
        finish_with_state(operation);
        return;
    }
    edit->has_new_writes = false;
    edit->checked_size = 0;
    if (env_draft_parse_tail(&edit->draft, &operation->fault))
        env_operation_use_disk(operation, commit, true, after_commit);
    else
        refuse(operation, EDIT_BAD_TAIL);
}

void env_edit_flush(struct env_edit *edit, struct waiter *waiter) {
    env_operation_queue(create_operation(edit, waiter), start_flush);
}

static void start_last_flush(struct env_operation *operation) {
    struct env_edit *edit = operation->edit;
    bool is_bare_truncation = !edit->has_new_writes && env_draft_must_replace(&edit->draft);
    if (edit->state != EDIT_VALID) {
        env_operation_finish(operation, NULL);
    } else if (is_bare_truncation && edit->was_extended) {
        fault_set(&operation->fault, EINVAL,
                  "write the variables to keep, or truncate to 0 to drop all",
                  "env cannot be cut to a size, and is unchanged");
        refuse(operation, EDIT_REJECTED);
    } else {
        edit->has_new_writes |= is_bare_truncation;
        start_flush(operation);
    }
}

/* Notes wait for the end: an earlier commit may be half a file, or may yet be undone. */
static void advise_and_free(struct env_operation *operation) {
    struct env_edit *edit = operation->edit;
    if (edit->result) {
        g_autoptr(EnvVars) before = env_vars_copy(edit->result);
        env_draft_revert(&edit->draft, before);
        g_autoptr(GPtrArray) statements = g_ptr_array_new();
        g_ptr_array_extend(statements, edit->draft.statements, NULL, NULL);
        g_ptr_array_extend(statements, edit->draft.tail, NULL, NULL);
        g_autoptr(GArray) notes = env_advise(before, edit->result, statements);
        for (unsigned i = 0; i < notes->len; i++)
            env_send_note(edit->env, &g_array_index(notes, struct fault, i));
    }
    env_vars_destroy(edit->result);
    env_draft_finish(&edit->draft);
    env_unref(edit->env);
    g_free(edit);
    env_operation_finish(operation, NULL);
}

void env_edit_end(struct env_edit *edit) {
    env_operation_queue(create_operation(edit, NULL), start_last_flush);
    env_operation_queue(create_operation(edit, NULL), advise_and_free);
}

void env_replace(struct env *env, GBytes *text, struct waiter *waiter) {
    struct env_edit *edit = env_edit_begin(env, true);
    struct env_operation *write = create_operation(edit, NULL);
    write->bytes = g_bytes_ref(text);
    write->is_quiet = true; /* the flush reports it */
    env_operation_queue(write, start_write);
    env_edit_flush(edit, waiter);
    env_edit_end(edit);
}
