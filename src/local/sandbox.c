#include "miosafs/local/sandbox.h"

#include "miosafs/base/timer.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/store.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/*
 * `turn` is held through slow work and guards `guest`. `registry_lock` is held only briefly, and
 * never while taking a turn that may be busy. Changing `record` takes both; reading it, either.
 */
struct sandbox {
    struct record record;
    GMutex turn;
    struct guest *guest; /* NULL until it is needed */
    _Atomic int64_t active_at_ms;
    char *idempotency_key;
    char *request_digest;
};

static GMutex registry_lock;
static GPtrArray *registry; /* oldest first */

static void clear_sandbox(void *pointer) {
    struct sandbox *sandbox = pointer;
    record_clear(&sandbox->record);
    g_mutex_clear(&sandbox->turn);
    g_free(sandbox->idempotency_key);
    g_free(sandbox->request_digest);
}

void sandbox_unref(struct sandbox *sandbox) {
    if (sandbox)
        g_atomic_rc_box_release_full(sandbox, clear_sandbox);
}

void sandbox_touch(struct sandbox *sandbox) {
    sandbox->active_at_ms = clock_ms();
}

static struct sandbox *register_sandbox(struct record record) {
    struct sandbox *sandbox = g_atomic_rc_box_alloc0(sizeof *sandbox);
    sandbox->record = record;
    g_mutex_init(&sandbox->turn);
    sandbox_touch(sandbox);
    g_ptr_array_add(registry, sandbox);
    return sandbox;
}

static void publish(struct sandbox *sandbox, struct record record) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    sandbox->record.state = record.state;
    sandbox->record.timeout_seconds = record.timeout_seconds;
    sandbox_touch(sandbox);
    if (record.state == SANDBOX_DESTROYED)
        g_ptr_array_remove(registry, sandbox);
}

static void publish_state(struct sandbox *sandbox, enum sandbox_state state) {
    struct record record = sandbox->record;
    record.state = state;
    publish(sandbox, record);
}

static bool save(struct record record, char *(*path_of)(const char *id), struct refusal *refusal) {
    g_autofree char *directory = path_of(record.id);
    json_auto_t *stored = record_to_stored(&record);
    return store_save(directory, stored, refusal);
}

static bool refuse_unknown(struct refusal *refusal) {
    return refuse(refusal, 404, "NOT_FOUND", "no such sandbox");
}

static bool refuse_state(const struct sandbox *sandbox, struct refusal *refusal) {
    if (sandbox->record.state == SANDBOX_DESTROYED)
        return refuse_unknown(refusal);
    return refuse(refusal, 409, "SANDBOX_NOT_RUNNING", "the sandbox is %s",
                  sandbox_state_name(sandbox->record.state));
}

struct sandbox *sandbox_find(const char *id, struct refusal *refusal) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    for (guint i = 0; i < registry->len; i++) {
        struct sandbox *sandbox = registry->pdata[i];
        if (strcmp(sandbox->record.id, id) == 0)
            return g_atomic_rc_box_acquire(sandbox);
    }
    refuse_unknown(refusal);
    return NULL;
}

static json_t *describe_locked(const struct sandbox *sandbox) {
    return record_describe(&sandbox->record, clock_ms() - sandbox->active_at_ms);
}

json_t *sandbox_describe(struct sandbox *sandbox) {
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

static bool set_frozen(struct sandbox *sandbox, bool frozen, struct refusal *refusal) {
    if (!sandbox->guest || !guest_is_alive(sandbox->guest))
        return true;
    struct order order = {.kind = frozen ? ORDER_FREEZE : ORDER_THAW};
    struct job job;
    if (!guest_order(sandbox->guest, &order, &job, refusal))
        return false;
    job_finish(&job);
    return true;
}

static bool destroy(struct sandbox *sandbox, struct refusal *refusal) {
    g_autofree char *directory = store_sandbox_path(sandbox->record.id);
    g_autofree char *scratch = store_scratch_path(sandbox->record.id);
    if (rename(directory, scratch) != 0 && errno != ENOENT)
        return refuse_errno(refusal, errno, "cannot remove the sandbox's directory");
    g_clear_pointer(&sandbox->guest, guest_stop);
    publish_state(sandbox, SANDBOX_DESTROYED);
    store_remove_tree(scratch);
    return true;
}

static bool change_state_in_turn(struct sandbox *sandbox, enum sandbox_state state,
                                 struct refusal *refusal) {
    struct record record = sandbox->record;
    if (record.state == SANDBOX_DESTROYED || record.state == state ||
        (state == SANDBOX_PAUSED && record.state != SANDBOX_RUNNING))
        return refuse_state(sandbox, refusal);
    if (state == SANDBOX_DESTROYED)
        return destroy(sandbox, refusal);
    record.state = state;
    if (!save(record, store_sandbox_path, refusal))
        return false;
    if (state == SANDBOX_STOPPED)
        g_clear_pointer(&sandbox->guest, guest_stop);
    else if (!set_frozen(sandbox, state == SANDBOX_PAUSED, refusal))
        return false;
    publish(sandbox, record);
    return true;
}

bool sandbox_change_state(struct sandbox *sandbox, enum sandbox_state state,
                          struct refusal *refusal) {
    g_autoptr(GMutexLocker) turn G_GNUC_UNUSED = g_mutex_locker_new(&sandbox->turn);
    return change_state_in_turn(sandbox, state, refusal);
}

bool sandbox_extend(struct sandbox *sandbox, int64_t timeout_seconds, struct refusal *refusal) {
    g_autoptr(GMutexLocker) turn G_GNUC_UNUSED = g_mutex_locker_new(&sandbox->turn);
    struct record record = sandbox->record;
    if (record.state == SANDBOX_DESTROYED)
        return refuse_unknown(refusal);
    record.timeout_seconds = timeout_seconds;
    if (!save(record, store_sandbox_path, refusal))
        return false;
    publish(sandbox, record);
    return true;
}

static const char *label_of(const struct sandbox *sandbox) {
    return sandbox->record.name ? sandbox->record.name : "sandbox";
}

bool sandbox_order(struct sandbox *sandbox, const struct order *order, struct job *job,
                   struct refusal *refusal) {
    g_autoptr(GMutexLocker) turn G_GNUC_UNUSED = g_mutex_locker_new(&sandbox->turn);
    if (sandbox->record.state != SANDBOX_RUNNING) {
        if (order->kind == ORDER_TERMINAL || !sandbox->record.persistent)
            return refuse_state(sandbox, refusal);
        if (!change_state_in_turn(sandbox, SANDBOX_RUNNING, refusal))
            return false;
    }
    sandbox_touch(sandbox);
    if (sandbox->guest && !guest_is_alive(sandbox->guest))
        g_clear_pointer(&sandbox->guest, guest_stop);
    if (!sandbox->guest) {
        g_autofree char *directory = store_sandbox_path(sandbox->record.id);
        sandbox->guest = guest_start(&(struct jail){directory, label_of(sandbox), NULL}, refusal);
    }
    return sandbox->guest && guest_order(sandbox->guest, order, job, refusal);
}

/* The source is frozen meanwhile, so that the copy is of one moment. */
static bool copy_files(struct sandbox *source, const char *directory, struct refusal *refusal) {
    g_autoptr(GMutexLocker) turn G_GNUC_UNUSED = g_mutex_locker_new(&source->turn);
    if (source->record.state != SANDBOX_RUNNING)
        return refuse_state(source, refusal);
    if (!set_frozen(source, true, refusal))
        return false;
    g_autofree char *origin = store_sandbox_path(source->record.id);
    bool copied = guest_copy_files(origin, directory, refusal);
    sandbox_touch(source);
    return set_frozen(source, false, refusal) && copied;
}

/* Builds it in scratch, so that a crash leaves no half-made sandbox. */
static bool build(struct sandbox *sandbox, struct sandbox *source, struct refusal *refusal) {
    struct record record = sandbox->record;
    record.state = SANDBOX_RUNNING;
    g_autofree char *scratch = store_scratch_path(record.id);
    g_autofree char *directory = store_sandbox_path(record.id);
    bool built = save(record, store_scratch_path, refusal) &&
                 (!source || copy_files(source, scratch, refusal)) &&
                 (rename(scratch, directory) == 0 ||
                  refuse_errno(refusal, errno, "cannot store the sandbox"));
    publish_state(sandbox, built ? SANDBOX_RUNNING : SANDBOX_DESTROYED);
    store_remove_tree(scratch);
    return built;
}

static struct sandbox *find_by_key(const char *key) {
    for (guint i = 0; key && i < registry->len; i++) {
        struct sandbox *sandbox = registry->pdata[i];
        if (g_strcmp0(sandbox->idempotency_key, key) == 0)
            return sandbox;
    }
    return NULL;
}

static bool has_room_for(const char *name, struct refusal *refusal) {
    for (guint i = 0; name && i < registry->len; i++)
        if (g_strcmp0(((struct sandbox *)registry->pdata[i])->record.name, name) == 0)
            return refuse(refusal, 409, "NAME_TAKEN", "the name %s is already taken", name);
    return registry->len < MAX_SANDBOXES ||
           refuse(refusal, 429, "SANDBOX_LIMIT_REACHED", "there are %d local sandboxes already",
                  MAX_SANDBOXES);
}

static struct record new_record(const struct sandbox_spec *spec, const struct sandbox *source) {
    const char *usual_size = source ? source->record.size : "small";
    return (struct record){.id = g_uuid_string_random(),
                           .name = g_strdup(spec->name),
                           .size = g_strdup(spec->size ? spec->size : usual_size),
                           .state = SANDBOX_CREATING,
                           .persistent = spec->persistent,
                           .timeout_seconds = spec->timeout_seconds,
                           .created_us = g_get_real_time()};
}

struct sandbox *sandbox_create(const struct sandbox_spec *spec, struct sandbox *source,
                               struct idempotency idempotency, struct refusal *refusal) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry_lock);
    struct sandbox *sandbox = find_by_key(idempotency.key);
    if (sandbox) {
        if (strcmp(sandbox->request_digest, idempotency.digest) == 0)
            return g_atomic_rc_box_acquire(sandbox);
        refuse(refusal, 409, "IDEMPOTENCY_PAYLOAD_MISMATCH", "that key came with another request");
        return NULL;
    }
    if (source && source->record.state != SANDBOX_RUNNING) {
        refuse_state(source, refusal);
        return NULL;
    }
    if (!has_room_for(spec->name, refusal))
        return NULL;
    sandbox = g_atomic_rc_box_acquire(register_sandbox(new_record(spec, source)));
    sandbox->idempotency_key = g_strdup(idempotency.key);
    sandbox->request_digest = g_strdup(idempotency.digest);
    g_mutex_lock(&sandbox->turn);
    g_clear_pointer(&locker, g_mutex_locker_free);

    bool built = build(sandbox, source, refusal);
    g_mutex_unlock(&sandbox->turn);
    if (!built)
        g_clear_pointer(&sandbox, sandbox_unref);
    return sandbox;
}

static bool accept_record(const char *id, json_t *stored) {
    struct record record;
    if (!record_from_stored(id, stored, &record))
        return false;
    register_sandbox(record);
    return true;
}

static int compare_ages(const void *left, const void *right) {
    int64_t a = (*(struct sandbox *const *)left)->record.created_us;
    int64_t b = (*(struct sandbox *const *)right)->record.created_us;
    return (a > b) - (a < b);
}

bool sandboxes_load(struct refusal *refusal) {
    registry = g_ptr_array_new_with_free_func((GDestroyNotify)sandbox_unref);
    if (!store_load(accept_record, refusal))
        return false;
    g_ptr_array_sort(registry, compare_ages);
    if (!store_is_new())
        return true;
    if (registry->len == 0) {
        struct sandbox_spec spec = {.name = (char[]){"demo"}, .persistent = true};
        struct sandbox *demo = sandbox_create(&spec, NULL, (struct idempotency){0}, refusal);
        if (!demo)
            return false;
        sandbox_unref(demo);
    }
    return store_mark(refusal);
}

static bool can_expire(const struct sandbox *sandbox) {
    return sandbox->record.state == SANDBOX_RUNNING && sandbox->record.timeout_seconds;
}

/* Returns one whose time is up, with its turn taken. A busy one waits for the next round. */
static struct sandbox *take_expired(guint *next, bool *any_left) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&registry_lock);
    while (*next < registry->len) {
        struct sandbox *sandbox = registry->pdata[(*next)++];
        if (!can_expire(sandbox))
            continue;
        *any_left = true;
        if (clock_ms() - sandbox->active_at_ms >= sandbox->record.timeout_seconds * 1000 &&
            g_mutex_trylock(&sandbox->turn))
            return g_atomic_rc_box_acquire(sandbox);
    }
    return NULL;
}

bool sandboxes_expire(void) {
    guint next = 0;
    bool any_left = false;
    for (struct sandbox *sandbox; (sandbox = take_expired(&next, &any_left));) {
        struct refusal retried_next_round;
        change_state_in_turn(sandbox,
                             sandbox->record.persistent ? SANDBOX_STOPPED : SANDBOX_DESTROYED,
                             &retried_next_round);
        g_mutex_unlock(&sandbox->turn);
        sandbox_unref(sandbox);
    }
    return any_left;
}

/* A busy sandbox is not waited for: its guest ends a moment later, when its socket closes. */
void sandboxes_shut_down(void) {
    g_mutex_lock(&registry_lock);
    for (guint i = 0; i < registry->len; i++) {
        struct sandbox *sandbox = registry->pdata[i];
        if (g_mutex_trylock(&sandbox->turn))
            g_clear_pointer(&sandbox->guest, guest_stop);
    }
}
