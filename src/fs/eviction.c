#include "miosafs/fs/node.h"

#include <malloc.h>
#include <string.h>

#define SWEEP_INTERVAL_MS 2000
#define DUE_MAX 1000
#define QUIET_MS 3000

struct known_name {
    fuse_ino_t parent;
    char *name;
    struct node *node;
    bool was_gone; /* at the last sweep: a path that is being opened gets time to finish */
};

struct eviction {
    struct fs *fs;
    GHashTable *names; /* a set of struct known_name */
    struct timer timer, quiet;
    GPtrArray *due;
    GPtrArray *leaving; /* while the pool tells the kernel */
    uv_work_t work;
};

static guint hash_name(const void *key) {
    const struct known_name *known = key;
    return g_str_hash(known->name) ^ g_int64_hash(&known->parent);
}

static gboolean equal_names(const void *left_key, const void *right_key) {
    const struct known_name *left = left_key, *right = right_key;
    return left->parent == right->parent && g_str_equal(left->name, right->name);
}

static void free_name(void *key) {
    struct known_name *known = key;
    if (known->node)
        known->node->known_name = NULL;
    g_free(known->name);
    g_free(known);
}

struct eviction *eviction_create(struct fs *fs) {
    struct eviction *eviction = g_new0(struct eviction, 1);
    eviction->fs = fs;
    eviction->due = g_ptr_array_new_with_free_func(free_name);
    eviction->names = g_hash_table_new_full(hash_name, equal_names, free_name, NULL);
    return eviction;
}

void eviction_stop(struct eviction *eviction) {
    timer_stop(&eviction->timer);
    timer_stop(&eviction->quiet);
}

void eviction_destroy(struct eviction *eviction) {
    g_ptr_array_unref(eviction->due);
    g_hash_table_unref(eviction->names);
    g_free(eviction);
}

void eviction_untrack(struct node *node) {
    if (node->known_name)
        g_hash_table_remove(node->place.fs->eviction->names, node->known_name);
}

void eviction_track(struct node *node, fuse_ino_t parent, const char *name) {
    eviction_untrack(node);
    node->known_name = g_new(struct known_name, 1);
    *node->known_name = (struct known_name){parent, g_strdup(name), node, false};
    g_hash_table_add(node->place.fs->eviction->names, node->known_name);
}

/* On the pool: the kernel locks the parent, perhaps behind a call that waits for the loop. */
static void tell_kernel(uv_work_t *work) {
    struct eviction *eviction = CONTAINER_OF(work, struct eviction, work);
    for (guint i = 0; i < eviction->leaving->len; i++) {
        const struct known_name *known = eviction->leaving->pdata[i];
        fuse_lowlevel_notify_inval_entry(eviction->fs->session, known->parent, known->name,
                                         strlen(known->name));
    }
}

static void on_told(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct eviction *eviction = CONTAINER_OF(work, struct eviction, work);
    g_clear_pointer(&eviction->leaving, g_ptr_array_unref);
    account_release(eviction->fs->account);
    eviction_schedule(eviction);
}

static bool start_telling(struct eviction *eviction) {
    if (eviction->due->len == 0 || eviction->leaving ||
        eviction->fs->account->state != ACCOUNT_OPEN)
        return false;
    /* The hold keeps the mount served until the pool is out of the kernel. */
    account_hold(eviction->fs->account);
    eviction->leaving = eviction->due;
    eviction->due = g_ptr_array_new_with_free_func(free_name);
    uv_queue_work(uv_default_loop(), &eviction->work, tell_kernel, on_told);
    return true;
}

void eviction_drop(struct eviction *eviction, fuse_ino_t parent, const char *name) {
    struct known_name known = {parent, .name = g_strdup(name)};
    g_ptr_array_add(eviction->due, g_memdup2(&known, sizeof known));
    if (eviction->due->len >= DUE_MAX)
        start_telling(eviction);
}

/* Every stat of pty/new leaves a terminal that was never started. */
static bool is_gone(const struct place *place) {
    return place_check(place) || (place->terminal && !place->terminal->listed);
}

static bool goes_by_itself(const struct place *place) {
    return place->sandbox->phase == SANDBOX_GONE ||
           (place->terminal && timer_is_running(&place->terminal->linger_timer));
}

/* malloc keeps the highest peak otherwise. */
static void give_memory_back(void *unused G_GNUC_UNUSED) {
    malloc_trim(0);
}

static void sweep(void *context) {
    struct eviction *eviction = context;
    bool more_will_go = false;
    timer_start(&eviction->quiet, QUIET_MS, give_memory_back, NULL);
    GHashTableIter all;
    g_hash_table_iter_init(&all, eviction->names);
    for (void *key; g_hash_table_iter_next(&all, &key, NULL);) {
        struct known_name *known = key;
        bool was_gone = known->was_gone;
        known->was_gone = is_gone(&known->node->place);
        more_will_go |= known->was_gone || goes_by_itself(&known->node->place);
        if (was_gone && known->was_gone) {
            g_steal_pointer(&known->node)->known_name = NULL;
            g_hash_table_iter_steal(&all);
            g_ptr_array_add(eviction->due, known);
        }
    }
    if (!start_telling(eviction) && more_will_go)
        eviction_schedule(eviction);
}

void eviction_schedule(struct eviction *eviction) {
    if (eviction->fs->serving && !eviction->leaving && !timer_is_running(&eviction->timer))
        timer_start(&eviction->timer, SWEEP_INTERVAL_MS, sweep, eviction);
}
