/*
 * Prefetching for a walk of the tree, such as cp -a, grep -r or git status. Egress is billed, so
 * each step of the walking program earns a limited credit, and prefetching stops when it does.
 */
#include "file.h"

#define PAUSE_MS 1500
#define UNDER_WAY_MAX 256
#define QUEUED_MAX 16384

#define DIRECTORIES_PER_STEP 8
#define DIRECTORY_SIZE_MAX (128 * 1024)
#define UNUSED_NAMES_MAX 30000

#define OPENS_TO_BEGIN 3
#define BYTES_PER_STEP (512 * 1024)
#define FILE_COST_MIN (32 * 1024)
#define FILE_SIZE_MAX (1024 * 1024)
#define FILES_PER_DIRECTORY 4096
#define UNUSED_BYTES_MAX ((int64_t)16 * 1024 * 1024)

/* What has happened to a directory in this walk. */
enum {
    WAS_READ = 1,
    WAS_ENTERED = 2,
    HAS_ENTERED_CHILD = 4,
    WAS_PREFETCHED = 8,
    HAS_QUEUED_FILES = 16,
    HAS_PRIORITIZED_FILES = 32,
    HAS_QUEUED_DIRECTORIES = 64,
};

struct walk {
    struct workspace *workspace;
    GHashTable *marks;         /* directory → the above; it is only compared, and so not held */
    GQueue directories, files; /* held; the next to be prefetched comes first */
    GPtrArray *listed;         /* held: directories whose files are not queued yet */
    int64_t directory_credit, byte_credit, unused_names, unused_bytes;
    int opens;
    int64_t stepped_at;
    struct timer pause;
};

/* One request. It may outlast its walk. */
struct prefetch {
    struct ws_node *node;
    struct waiter listed;
    struct waitlist done;
};

static unsigned marks_of(const struct walk *walk, const struct ws_node *directory) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(walk->marks, directory));
}

/* Returns whether it is new. */
static bool mark(struct walk *walk, struct ws_node *directory, unsigned what) {
    unsigned marks = marks_of(walk, directory);
    if (g_hash_table_size(walk->marks) > 4 * QUEUED_MAX)
        g_hash_table_remove_all(walk->marks);
    g_hash_table_insert(walk->marks, directory, GUINT_TO_POINTER(marks | what));
    return !(marks & what);
}

void walk_end(struct workspace *workspace) {
    g_autofree struct walk *walk = g_steal_pointer(&workspace->walk);
    if (!walk)
        return;
    timer_stop(&walk->pause);
    g_queue_clear_full(&walk->directories, (GDestroyNotify)ws_release);
    g_queue_clear_full(&walk->files, (GDestroyNotify)ws_release);
    g_ptr_array_unref(walk->listed);
    g_hash_table_unref(walk->marks);
    ws_release(workspace->root);
}

/* A walker that waits for the guest has not paused. */
static void on_pause(void *context) {
    struct walk *walk = context;
    int64_t left_ms = walk->stepped_at + PAUSE_MS - clock_ms();
    if (left_ms > 0 || walk->workspace->reads_under_way > 0)
        timer_start(&walk->pause, left_ms > 0 ? left_ms : PAUSE_MS, on_pause, walk);
    else
        walk_end(walk->workspace);
}

static struct walk *step(struct workspace *workspace) {
    if (workspace->stopping || !workspace_can(workspace, CAN_READ_AHEAD))
        return NULL;
    if (!workspace->walk) {
        workspace->walk = g_new(struct walk, 1);
        *workspace->walk =
            (struct walk){ws_hold(workspace->root)->workspace, g_hash_table_new(NULL, NULL),
                          .listed = g_ptr_array_new_with_free_func((GDestroyNotify)ws_release)};
        timer_start(&workspace->walk->pause, PAUSE_MS, on_pause, workspace->walk);
    }
    workspace->walk->stepped_at = clock_ms();
    return workspace->walk;
}

static bool is_worth_listing(const struct ws_node *node) {
    return node->directory && node->stat.size <= DIRECTORY_SIZE_MAX && !ws_is_generated(node) &&
           !node->directory->refresh && !ws_is_listed(node);
}

static bool is_worth_fetching(const struct ws_node *node) {
    return S_ISREG(node->stat.mode) && node->stat.size > 0 && node->stat.size <= FILE_SIZE_MAX &&
           node_is_reported(node) && node->stat.traits & TRAIT_READABLE && !node->opens &&
           !node->pending && content_whole_size(node) < 0 &&
           !g_hash_table_contains(node->workspace->prefetches, node);
}

static void queue_children(GQueue *queue, const struct ws_node *directory,
                           bool (*is_worth_it)(const struct ws_node *), bool goes_first) {
    GList *before = goes_first ? queue->head : NULL;
    GHashTableIter children;
    g_hash_table_iter_init(&children, ws_children(directory));
    size_t count = 0;
    for (void *child;
         count < FILES_PER_DIRECTORY && g_hash_table_iter_next(&children, NULL, &child);) {
        if (is_worth_it(child) && ++count)
            g_queue_insert_before(queue, before, ws_hold(child));
    }
    while (queue->length > QUEUED_MAX)
        ws_release(g_queue_pop_tail(queue));
}

static void offer_files(struct walk *walk, struct ws_node *directory) {
    if (!mark(walk, directory, HAS_QUEUED_FILES))
        return;
    if (walk->opens >= OPENS_TO_BEGIN)
        queue_children(&walk->files, directory, is_worth_fetching, false);
    else if (walk->listed->len < QUEUED_MAX)
        g_ptr_array_add(walk->listed, ws_hold(directory));
}

static void go_on(struct walk *walk);

static void end_fetch(struct prefetch *fetch) {
    struct workspace *workspace = fetch->node->workspace;
    g_hash_table_remove(workspace->prefetches, fetch->node);
    waitlist_wake(&fetch->done, NULL);
    if (workspace->walk)
        go_on(workspace->walk);
    ws_release(fetch->node);
    g_free(fetch);
}

static void on_listed(struct waiter *listed, const struct fault *fault) {
    struct prefetch *fetch = CONTAINER_OF(listed, struct prefetch, listed);
    struct walk *walk = fetch->node->workspace->walk;
    if (walk && !fault) {
        if (!(marks_of(walk, fetch->node) & WAS_ENTERED) && mark(walk, fetch->node, WAS_PREFETCHED))
            walk->unused_names += g_hash_table_size(ws_children(fetch->node));
        queue_children(&walk->directories, fetch->node, is_worth_listing, false);
        offer_files(walk, fetch->node);
    }
    end_fetch(fetch);
}

/* A failure is ignored: the program's own open will meet it again. */
static void on_read(struct ws_request *request, const struct file_result *result) {
    request->node->was_prefetched = file_cache_whole(request, result);
    end_fetch(request->context);
}

static struct prefetch *begin_fetch(struct ws_node *node) {
    struct prefetch *fetch = g_new(struct prefetch, 1);
    *fetch = (struct prefetch){ws_hold(node), .listed.wake = on_listed};
    g_hash_table_insert(node->workspace->prefetches, node, fetch);
    return fetch;
}

static bool has_room(const struct walk *walk) {
    return g_hash_table_size(walk->workspace->prefetches) < UNDER_WAY_MAX;
}

static void go_on(struct walk *walk) {
    if (workspace_use(walk->workspace) != FILES_CONNECTED)
        return;
    for (struct ws_node *node;
         has_room(walk) && walk->directory_credit > 0 && walk->unused_names < UNUSED_NAMES_MAX &&
         (node = g_queue_pop_head(&walk->directories));
         ws_release(node)) {
        if (!is_worth_listing(node) || !node_is_reachable(node, NULL) ||
            g_hash_table_contains(walk->workspace->prefetches, node))
            continue;
        walk->directory_credit--;
        node_prefetch_listing(node, &begin_fetch(node)->listed);
    }
    for (struct ws_node *node;
         has_room(walk) && walk->byte_credit > 0 && walk->unused_bytes < UNUSED_BYTES_MAX &&
         (node = g_queue_pop_head(&walk->files));
         ws_release(node)) {
        if (!is_worth_fetching(node))
            continue;
        walk->byte_credit -= MAX(node->stat.size, FILE_COST_MIN);
        walk->unused_bytes += node->stat.size;
        struct ws_request *request = request_create(
            node,
            (struct file_op){OP_READ, FILE_OPENS | FILE_IS_AHEAD, .size = node->stat.size + 1},
            on_read);
        request->context = begin_fetch(node);
        request_start(request);
    }
}

/* Going down one path is no walk. Going on to a second child is, and so is following a listing. */
static bool enter(struct walk *walk, struct ws_node *directory) {
    struct ws_node *parent = directory->parent;
    if (!parent || !mark(walk, directory, WAS_ENTERED))
        return false;
    if (marks_of(walk, directory) & WAS_PREFETCHED)
        walk->unused_names -= g_hash_table_size(ws_children(directory));
    else /* what was prefetched may never be used */
        walk->unused_names -= walk->unused_names / 16;
    if (mark(walk, parent, HAS_ENTERED_CHILD) && !(marks_of(walk, parent) & WAS_READ))
        return false;
    walk->directory_credit = MIN(walk->directory_credit + DIRECTORIES_PER_STEP, UNDER_WAY_MAX);
    if (mark(walk, parent, HAS_QUEUED_DIRECTORIES))
        queue_children(&walk->directories, parent, is_worth_listing, true);
    return true;
}

void walk_note_lookup(struct ws_node *directory) {
    struct walk *walk = step(directory->workspace);
    if (walk && enter(walk, directory))
        go_on(walk);
}

void ws_note_read(struct ws_node *directory) {
    struct walk *walk = step(directory->workspace);
    if (!walk)
        return;
    enter(walk, directory);
    if (mark(walk, directory, WAS_READ)) {
        offer_files(walk, directory);
        if (walk->directory_credit > 0 && mark(walk, directory, HAS_QUEUED_DIRECTORIES))
            queue_children(&walk->directories, directory, is_worth_listing, true);
    }
    go_on(walk);
}

void walk_note_file(struct ws_node *file) {
    struct walk *walk = file->workspace->walk ? step(file->workspace) : NULL;
    if (!walk || !(marks_of(walk, file->parent) & WAS_READ))
        return;
    bool is_prefetch =
        file->was_prefetched || g_hash_table_contains(walk->workspace->prefetches, file);
    walk->unused_bytes -=
        is_prefetch ? MIN(file->stat.size, walk->unused_bytes) : walk->unused_bytes / 16;
    file->was_prefetched = false;
    if (++walk->opens < OPENS_TO_BEGIN)
        return;
    walk->byte_credit = MIN(walk->byte_credit + BYTES_PER_STEP, UNUSED_BYTES_MAX);
    for (guint i = 0; i < walk->listed->len; i++)
        queue_children(&walk->files, walk->listed->pdata[i], is_worth_fetching, false);
    g_ptr_array_set_size(walk->listed, 0);
    bool has_missed = !is_prefetch && file->stat.size > 0 && file->stat.size <= FILE_SIZE_MAX &&
                      content_whole_size(file) < 0;
    if (mark(walk, file->parent, HAS_PRIORITIZED_FILES) || (has_missed && walk->files.length == 0))
        queue_children(&walk->files, file->parent, is_worth_fetching, true);
    go_on(walk);
}

void walk_await_content(struct ws_node *file, struct waiter *waiter) {
    struct prefetch *fetch = g_hash_table_lookup(file->workspace->prefetches, file);
    if (fetch)
        waitlist_add(&fetch->done, waiter);
    else
        waiter->wake(waiter, NULL);
}
