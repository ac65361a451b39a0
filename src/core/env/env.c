#include "queue.h"

struct env *env_create(const char *state_dir, const char *sandbox_id,
                       void (*note)(void *context, const struct fault *note), void *context) {
    struct env *env = g_rc_box_new0(struct env);
    env_store_init(&env->store, state_dir, sandbox_id);
    env->note = note;
    env->context = context;
    return env;
}

static void clear_env(void *data) {
    struct env *env = data;
    env_store_finish(&env->store);
    env_vars_destroy(env->vars);
    g_bytes_unref(env->text);
}

void env_unref(struct env *env) {
    g_rc_box_release_full(env, clear_env);
}

void env_destroy(struct env *env) {
    if (!env)
        return;
    env->note = NULL;
    env_unref(env);
}

void env_send_note(struct env *env, const struct fault *note) {
    if (env->note)
        env->note(env->context, note);
}

void env_publish(struct env *env, struct env_vars *vars) {
    env_vars_destroy(env->vars);
    g_bytes_unref(env->text);
    env->vars = vars;
    env->text = env_vars_render(vars);
}

GBytes *env_text(const struct env *env) {
    return env->text;
}

char **env_assignments(const struct env *env) {
    GPtrArray *assignments = g_ptr_array_new();
    if (env->vars) {
        ENV_VARS_FOR_EACH(node, env->vars) {
            const struct env_var *var = g_tree_node_value(node);
            g_ptr_array_add(assignments, g_strconcat(g_tree_node_key(node), "=", var->value, NULL));
        }
    }
    g_ptr_array_add(assignments, NULL);
    return (char **)g_ptr_array_free(assignments, false);
}

static void publish_and_finish(struct env_operation *operation) {
    if (!operation->failed && operation->vars)
        env_publish(operation->env, g_steal_pointer(&operation->vars));
    env_operation_finish(operation, operation->failed ? &operation->fault : NULL);
}

static bool read_store(struct env_operation *operation) {
    operation->vars = env_store_read(&operation->env->store, false, &operation->fault);
    return operation->vars != NULL;
}

static void start_load(struct env_operation *operation) {
    env_operation_use_disk(operation, read_store, false, publish_and_finish);
}

void env_load(struct env *env, struct waiter *waiter) {
    env_operation_queue(env_operation_create(env, waiter), start_load);
}

static bool overwrite_store(struct env_operation *operation) {
    /* Read first, for its refusal of a newer format. */
    g_autoptr(EnvVars) old = env_store_read(&operation->env->store, true, &operation->fault);
    return old && env_store_write(&operation->env->store, operation->vars, &operation->fault);
}

static void start_overwrite(struct env_operation *operation) {
    env_operation_use_disk(operation, overwrite_store, true, publish_and_finish);
}

static void hand_over_copy(struct env_operation *operation) {
    if (operation->failed) {
        env_operation_finish(operation->next, &operation->fault);
    } else {
        operation->next->vars = g_steal_pointer(&operation->vars);
        env_operation_queue(operation->next, start_overwrite);
    }
    env_operation_finish(operation, NULL);
}

static void start_copy(struct env_operation *operation) {
    env_operation_use_disk(operation, read_store, false, hand_over_copy);
}

void env_copy(struct env *from, struct env *to, struct waiter *waiter) {
    struct env_operation *operation = env_operation_create(from, NULL);
    operation->next = env_operation_create(to, waiter);
    env_operation_queue(operation, start_copy);
}

static bool delete_store(struct env_operation *operation) {
    return env_store_delete(&operation->env->store, &operation->fault);
}

static void start_forget(struct env_operation *operation) {
    operation->env->is_forgotten = true;
    env_operation_use_disk(operation, delete_store, false, publish_and_finish);
}

void env_forget(struct env *env) {
    env_operation_queue(env_operation_create(env, NULL), start_forget);
}
