#include "miosafs/local/service/sandbox.h"

#include "miosafs/base/timer.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/service/store.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/*
 * `lock` is held through slow work. `registry_lock` is held only briefly, and never while waiting
 * for a `lock`. Changing `record` or `jail` takes both; reading them, either.
 */
struct local_sandbox {
    struct local_record record;
    GMutex lock;
    struct jail *jail; /* NULL until it is needed */
    _Atomic int64_t active_at_ms;
    char *idempotency_key;
    char *request_digest;
};

static GMutex registry_lock;
static GPtrArray *registry; /* oldest first */

static void clear_sandbox(void *pointer) {
    struct local_sandbox *sandbox = pointer;
    record_clear(&sandbox->record);
    g_mutex_clear(&sandbox->lock);
    g_free(sandbox->idempotency_key);
    g_free(sandbox->request_digest);
}

void sandbox_unref(struct local_sandbox *sandbox) {
    if (sandbox)
        g_atomic_rc_box_release_full(sandbox, clear_sandbox);
}

void sandbox_touch(struct local_sandbox *sandbox) {
    sandbox->active_at_ms = clock_ms();
}

static struct local_sandbox *register_sandbox(struct local_record record) {
    struct local_sandbox *sandbox = g_atomic_rc_box_alloc0(sizeof *sandbox);
    sandbox->record = record;
    g_mutex_init(&sandbox->lock);
    sandbox_touch(sandbox);
    g_ptr_array_add(registry, sandbox);
    return sandbox;
}

static void publish(struct local_sandbox *sandbox, struct local_record record) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    sandbox->record = record;
    sandbox_touch(sandbox);
    if (record.state == SANDBOX_DESTROYED)
        g_ptr_array_remove(registry, sandbox);
    else if (record_limit_seconds(&record))
        expiry_wake();
}

static void publish_state(struct local_sandbox *sandbox, enum local_sandbox_state state) {
    struct local_record record = sandbox->record;
    record.state = state;
    publish(sandbox, record);
}

static void replace_jail(struct local_sandbox *sandbox, struct jail *jail) {
    g_mutex_lock(&registry_lock);
    struct jail *old = sandbox->jail;
    sandbox->jail = jail;
    g_mutex_unlock(&registry_lock);
    jail_stop(old);
}

static bool has_dead_jail(const struct local_sandbox *sandbox) {
    return sandbox->jail && !jail_is_alive(sandbox->jail);
}

static bool save(struct local_record record, char *(*path_of)(const char *id),
                 struct local_error *error) {
    g_autofree char *directory = path_of(record.id);
    json_auto_t *stored = record_to_stored(&record);
    return store_save(directory, stored, error);
}

static bool refuse_unknown(struct local_error *error) {
    return refuse(error, 404, "NOT_FOUND", "no such sandbox");
}

static bool refuse_state(const struct local_sandbox *sandbox, struct local_error *error) {
    if (sandbox->record.state == SANDBOX_DESTROYED)
        return refuse_unknown(error);
    return refuse(error, 409, "SANDBOX_NOT_RUNNING", "the sandbox is %s",
                  sandbox_state_name(sandbox->record.state));
}

struct local_sandbox *sandbox_find(const char *id, struct local_error *error) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    for (guint i = 0; i < registry->len; i++) {
        struct local_sandbox *sandbox = registry->pdata[i];
        if (strcmp(sandbox->record.id, id) == 0)
            return g_atomic_rc_box_acquire(sandbox);
    }
    refuse_unknown(error);
    return NULL;
}

static json_t *describe_locked(const struct local_sandbox *sandbox) {
    return record_describe(&sandbox->record, clock_ms() - sandbox->active_at_ms);
}

json_t *sandbox_describe(struct local_sandbox *sandbox) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    return describe_locked(sandbox);
}

json_t *sandboxes_describe(size_t first, size_t count, size_t *total) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    json_t *rows = json_array();
    *total = registry->len;
    for (size_t i = first; i < *total && i - first < count; i++)
        json_array_append_new(rows, describe_locked(registry->pdata[*total - 1 - i]));
    return rows;
}

const char *sandbox_id(const struct local_sandbox *sandbox) {
    return sandbox->record.id;
}

GMutexLocker *sandbox_lock(struct local_sandbox *sandbox) {
    return g_mutex_locker_new(&sandbox->lock);
}

char *sandbox_proc_path(struct local_sandbox *sandbox) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    return sandbox->jail ? jail_proc_path(sandbox->jail) : NULL;
}

static bool set_frozen(struct local_sandbox *sandbox, bool frozen, struct local_error *error) {
    if (!sandbox->jail || !jail_is_alive(sandbox->jail))
        return true;
    struct jail_request request = {.kind = frozen ? JAIL_FREEZE : JAIL_THAW};
    struct jail_operation operation;
    if (!jail_submit(sandbox->jail, &request, &operation, error))
        return false;
    jail_finish(&operation);
    return true;
}

static bool destroy(struct local_sandbox *sandbox, struct local_error *error) {
    g_autofree char *directory = store_sandbox_path(sandbox->record.id);
    g_autofree char *scratch = store_scratch_path(sandbox->record.id);
    if (rename(directory, scratch) != 0 && errno != ENOENT)
        return refuse_errno(error, errno, "cannot remove the sandbox's directory");
    replace_jail(sandbox, NULL);
    publish_state(sandbox, SANDBOX_DESTROYED);
    store_remove_tree(scratch);
    return true;
}

static bool change_state_locked(struct local_sandbox *sandbox, enum local_sandbox_state state,
                                struct local_error *error) {
    struct local_record record = sandbox->record;
    if (record.state == SANDBOX_DESTROYED || record.state == state ||
        (state == SANDBOX_PAUSED && record.state != SANDBOX_RUNNING))
        return refuse_state(sandbox, error);
    if (state == SANDBOX_DESTROYED)
        return destroy(sandbox, error);
    record.state = state;
    if (!save(record, store_sandbox_path, error))
        return false;
    if (state == SANDBOX_STOPPED)
        replace_jail(sandbox, NULL);
    else if (!set_frozen(sandbox, state == SANDBOX_PAUSED, error))
        return false;
    publish(sandbox, record);
    return true;
}

bool sandbox_change_state(struct local_sandbox *sandbox, enum local_sandbox_state state,
                          struct local_error *error) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sandbox->lock);
    return change_state_locked(sandbox, state, error);
}

static bool is_name_free(const char *name, const struct local_sandbox *owner,
                         struct local_error *error) {
    for (guint i = 0; name && i < registry->len; i++) {
        const struct local_sandbox *other = registry->pdata[i];
        if (other != owner && g_strcmp0(other->record.name, name) == 0)
            return refuse(error, 409, "NAME_TAKEN", "the name %s is already taken", name);
    }
    return true;
}

/* It is saved under the registry's lock, so that no other sandbox takes the name meanwhile. */
static bool rename_locked(struct local_sandbox *sandbox, char *name, struct local_error *error) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    struct local_record record = sandbox->record;
    record.name = name;
    if (!is_name_free(name, sandbox, error) || !save(record, store_sandbox_path, error))
        return false;
    g_free(sandbox->record.name);
    sandbox->record.name = g_strdup(name);
    return true;
}

bool sandbox_update(struct local_sandbox *sandbox, const struct local_sandbox_spec *spec,
                    struct local_error *error) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sandbox->lock);
    if (sandbox->record.state == SANDBOX_DESTROYED)
        return refuse_unknown(error);
    if (spec->name && !rename_locked(sandbox, spec->name, error))
        return false;
    struct local_record record = sandbox->record;
    if (spec->timeout_seconds)
        record.timeout_seconds = spec->timeout_seconds;
    if (spec->idle_seconds >= 0)
        record.idle_seconds = spec->idle_seconds;
    if (spec->always_on >= 0)
        record.always_on = spec->always_on;
    if (spec->always_on == 0 && !record_limit_seconds(&record))
        record.timeout_seconds = USUAL_TIMEOUT_SECONDS;
    if (!save(record, store_sandbox_path, error))
        return false;
    publish(sandbox, record);
    return true;
}

bool sandbox_submit(struct local_sandbox *sandbox, const struct jail_request *request,
                    struct jail_operation *operation, struct local_error *error) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sandbox->lock);
    if (sandbox->record.state != SANDBOX_RUNNING) {
        if (request->kind == JAIL_TERMINAL || !sandbox->record.persistent)
            return refuse_state(sandbox, error);
        if (!change_state_locked(sandbox, SANDBOX_RUNNING, error))
            return false;
    }
    sandbox_touch(sandbox);
    if (has_dead_jail(sandbox))
        replace_jail(sandbox, NULL);
    if (!sandbox->jail) {
        g_autofree char *directory = store_sandbox_path(sandbox->record.id);
        const char *label = sandbox->record.name ? sandbox->record.name : "sandbox";
        replace_jail(sandbox, jail_start(&(struct jail_layout){directory, label, NULL}, error));
    }
    return sandbox->jail && jail_submit(sandbox->jail, request, operation, error);
}

/* The source is frozen meanwhile, so that the copy is of one moment. */
bool sandbox_copy_files(struct local_sandbox *source, const char *directory,
                        struct local_error *error) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&source->lock);
    if (source->record.state != SANDBOX_RUNNING)
        return refuse_state(source, error);
    if (!set_frozen(source, true, error))
        return false;
    g_autofree char *origin = store_sandbox_path(source->record.id);
    bool copied = jail_copy_files(origin, directory, error);
    sandbox_touch(source);
    return set_frozen(source, false, error) && copied;
}

/* Builds it in scratch, so that a crash leaves no half-made sandbox. */
static bool build(struct local_sandbox *sandbox, struct local_sandbox *source,
                  const char *snapshot_id, struct local_error *error) {
    struct local_record record = sandbox->record;
    record.state = SANDBOX_RUNNING;
    g_autofree char *scratch = store_scratch_path(record.id);
    g_autofree char *directory = store_sandbox_path(record.id);
    bool built =
        save(record, store_scratch_path, error) &&
        (!source || (snapshot_id ? snapshot_copy_files(source, snapshot_id, scratch, error)
                                 : sandbox_copy_files(source, scratch, error))) &&
        (rename(scratch, directory) == 0 || refuse_errno(error, errno, "cannot store the sandbox"));
    publish_state(sandbox, built ? SANDBOX_RUNNING : SANDBOX_DESTROYED);
    store_remove_tree(scratch);
    return built;
}

static struct local_sandbox *find_by_key(const char *key) {
    for (guint i = 0; key && i < registry->len; i++) {
        struct local_sandbox *sandbox = registry->pdata[i];
        if (g_strcmp0(sandbox->idempotency_key, key) == 0)
            return sandbox;
    }
    return NULL;
}

static bool has_room_for(const char *name, struct local_error *error) {
    return is_name_free(name, NULL, error) &&
           (registry->len < MAX_SANDBOXES ||
            refuse(error, 429, "SANDBOX_LIMIT_REACHED", "there are %d local sandboxes already",
                   MAX_SANDBOXES));
}

static struct local_record new_record(const struct local_sandbox_spec *spec,
                                      const struct local_sandbox *source) {
    const char *usual_size = source ? source->record.size : "small";
    return (struct local_record){.id = g_uuid_string_random(),
                                 .name = g_strdup(spec->name),
                                 .size = g_strdup(spec->size ? spec->size : usual_size),
                                 .state = SANDBOX_CREATING,
                                 .persistent = spec->persistent,
                                 .timeout_seconds = spec->timeout_seconds,
                                 .created_us = g_get_real_time()};
}

struct local_sandbox *sandbox_create(const struct local_sandbox_spec *spec,
                                     struct local_sandbox *source, struct local_error *error) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry_lock);
    struct local_sandbox *sandbox = find_by_key(spec->idempotency_key);
    if (sandbox) {
        if (strcmp(sandbox->request_digest, spec->request_digest) == 0)
            return g_atomic_rc_box_acquire(sandbox);
        refuse(error, 409, "IDEMPOTENCY_PAYLOAD_MISMATCH", "that key came with another request");
        return NULL;
    }
    if (source && !spec->snapshot_id && source->record.state != SANDBOX_RUNNING) {
        refuse_state(source, error);
        return NULL;
    }
    if (!has_room_for(spec->name, error))
        return NULL;
    sandbox = g_atomic_rc_box_acquire(register_sandbox(new_record(spec, source)));
    sandbox->idempotency_key = g_strdup(spec->idempotency_key);
    sandbox->request_digest = g_strdup(spec->request_digest);
    g_mutex_lock(&sandbox->lock);
    g_clear_pointer(&locker, g_mutex_locker_free);

    bool built = build(sandbox, source, spec->snapshot_id, error);
    g_mutex_unlock(&sandbox->lock);
    if (!built)
        g_clear_pointer(&sandbox, sandbox_unref);
    return sandbox;
}

static bool accept_record(const char *id, json_t *stored) {
    struct local_record record;
    if (!record_from_stored(id, stored, &record))
        return false;
    register_sandbox(record);
    return true;
}

static int compare_ages(const void *left, const void *right) {
    int64_t a = (*(struct local_sandbox *const *)left)->record.created_us;
    int64_t b = (*(struct local_sandbox *const *)right)->record.created_us;
    return (a > b) - (a < b);
}

bool sandboxes_load(struct local_error *error) {
    registry = g_ptr_array_new_with_free_func((GDestroyNotify)sandbox_unref);
    if (!store_load(accept_record, error))
        return false;
    g_ptr_array_sort(registry, compare_ages);
    if (!store_is_new())
        return true;
    if (registry->len == 0) {
        struct local_sandbox_spec spec = {.name = (char[]){"demo"}, .persistent = true};
        struct local_sandbox *demo = sandbox_create(&spec, NULL, error);
        if (!demo)
            return false;
        sandbox_unref(demo);
    }
    return store_mark(error);
}

static bool can_expire(const struct local_sandbox *sandbox) {
    return sandbox->record.state == SANDBOX_RUNNING && record_limit_seconds(&sandbox->record);
}

/* Returns one whose time is up, locked. A busy one waits for the next round. */
static struct local_sandbox *take_expired(guint *next, bool *any_left) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    while (*next < registry->len) {
        struct local_sandbox *sandbox = registry->pdata[(*next)++];
        if (!can_expire(sandbox))
            continue;
        *any_left = true;
        if (clock_ms() - sandbox->active_at_ms >= record_limit_seconds(&sandbox->record) * 1000 &&
            g_mutex_trylock(&sandbox->lock))
            return g_atomic_rc_box_acquire(sandbox);
    }
    return NULL;
}

bool sandboxes_expire(void) {
    guint next = 0;
    bool any_left = false;
    for (struct local_sandbox *sandbox; (sandbox = take_expired(&next, &any_left));) {
        struct local_error retried_next_round;
        change_state_locked(sandbox,
                            sandbox->record.persistent ? SANDBOX_STOPPED : SANDBOX_DESTROYED,
                            &retried_next_round);
        g_mutex_unlock(&sandbox->lock);
        sandbox_unref(sandbox);
    }
    return any_left;
}

void sandboxes_touch(void) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    for (guint i = 0; i < registry->len; i++)
        sandbox_touch(registry->pdata[i]);
}

bool sandboxes_end_unless(bool (*spared)(const char *id, const void *context),
                          const void *context) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    bool any_lives = false;
    for (guint i = 0; i < registry->len; i++) {
        const struct local_sandbox *sandbox = registry->pdata[i];
        if (!sandbox->jail || !jail_is_alive(sandbox->jail))
            continue;
        if (spared(sandbox->record.id, context) && !jail_is_empty(sandbox->jail))
            any_lives = true;
        else
            jail_end(sandbox->jail);
    }
    return any_lives;
}

/* Returns one whose jail has ended, locked. A busy one waits for the next round or use. */
static struct local_sandbox *take_ended(guint *next) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    while (*next < registry->len) {
        struct local_sandbox *sandbox = registry->pdata[(*next)++];
        if (has_dead_jail(sandbox) && g_mutex_trylock(&sandbox->lock))
            return g_atomic_rc_box_acquire(sandbox);
    }
    return NULL;
}

void sandboxes_reap(void) {
    guint next = 0;
    for (struct local_sandbox *sandbox; (sandbox = take_ended(&next));) {
        replace_jail(sandbox, NULL);
        g_mutex_unlock(&sandbox->lock);
        sandbox_unref(sandbox);
    }
}

/* A busy sandbox is not waited for: its guest ends a moment later, when its socket closes. */
void sandboxes_shut_down(void) {
    g_mutex_lock(&registry_lock);
    for (guint i = 0; i < registry->len; i++) {
        struct local_sandbox *sandbox = registry->pdata[i];
        if (g_mutex_trylock(&sandbox->lock))
            g_clear_pointer(&sandbox->jail, jail_stop);
    }
}
