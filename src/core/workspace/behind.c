#include "behind.h"

#include "file.h"
#include "miosafs/base/disk.h"
#include "miosafs/core/guest/changes.h"
#include "unsaved.h"

#include <fcntl.h>

#define CHANGES_MAX 8192
#define BYTES_MAX ((int64_t)32 * 1024 * 1024)
#define SPOOLS_MAX 256
/* For this long, what builds on a store that failed is refused too, as a rename of it would be. */
#define FAILURE_BINDS_S 10

struct change_behind {
    struct ws_node *node, *directory; /* held; the second is where it was */
    enum file_op_kind kind;
    struct change_ticket *ticket;
    struct unsaved_data data;
    struct fault failure;
};

static size_t change_count, spool_count;
static int64_t byte_count;

void behind_guard(struct ws_node *node, const struct ws_node *place, struct file_op *op) {
    if (node->failed_at_s && !node->pending && !node->file &&
        clock_ms() / 1000 - node->failed_at_s > FAILURE_BINDS_S) {
        node->failed_at_s = 0;
        node->generation++;
    }
    op->subject = node->number << 8 | node->generation;
    /* A name that seems free may be one that an earlier rename has failed to leave. */
    op->is_new = op->kind == OP_STORE && node->unborn && !op->appends;
    op->may_replace &= op->kind != OP_RENAME || place->attached;
}

static void end(struct change_behind *change) {
    change_count--;
    spool_count -= change->data.spool >= 0;
    byte_count -= change->data.bytes ? change->data.size : 0;
    changes_end(change->ticket, change->failure.code ? &change->failure : NULL);
    disk_close(change->data.spool);
    g_bytes_unref(change->data.bytes);
    g_clear_pointer(&change->data.extents, g_array_unref);
    g_free(change->data.guest_path);
    ws_release(change->directory);
    ws_release(change->node);
    g_free(change);
}

static void on_saved(void *change, const struct unsaved_outcome *outcome G_GNUC_UNUSED) {
    end(change);
}

static void fail(struct change_behind *change, const struct fault *fault) {
    struct ws_node *node = change->node;
    change->failure = *fault;
    node_doubt(node);
    node_expire_listing(change->directory);
    node->version++;
    ws_report(node, NULL, fault);
    error_log_mark_late(&ws_sandbox(node)->errors);
    if (change->kind != OP_STORE) {
        end(change);
        return;
    }
    node->failed_at_s = (uint32_t)MAX(clock_ms() / 1000, 1);
    unsaved_save(node, &change->data, fault, on_saved, change);
}

/* The guest's attributes replace those that were foreseen, unless a later change has too. */
static void succeed(struct change_behind *change, const struct inventory *inventory) {
    struct ws_node *node = change->node;
    const struct inventory_entry *entry = g_hash_table_lookup(inventory->entries, node->name);
    GHashTableIter only;
    void *made;
    g_hash_table_iter_init(&only, inventory->entries);
    if (change->kind == OP_MAKE && node->directory && g_hash_table_iter_next(&only, NULL, &made))
        node_watch(node, ((const struct inventory_entry *)made)->stat.watch);
    if (entry && !node->pending && node->attached &&
        (entry->stat.mode & S_IFMT) == (node->stat.mode & S_IFMT)) {
        uint64_t version = node->version + (entry->stat.size != node->stat.size);
        if (node->file && node->file->inode == node->stat.inode)
            node->file->inode = entry->stat.inode;
        node_learn(node, &entry->stat);
        node->version = version;
    }
    if (node->parent == change->directory && change->kind != OP_RENAME && !node->parent->pending)
        node_learn(node->parent, &inventory->self);
    end(change);
}

static void on_done(void *context, const struct file_result *result) {
    struct change_behind *change = context;
    change->node->pending--;
    workspace_note_change(change->node->workspace);
    if (result->fault)
        fail(change, result->fault);
    else
        succeed(change, result->inventories->pdata[0]);
}

/* Programs rely on ENOTEMPTY. */
static bool is_foreseeable(const struct ws_node *node, const struct ws_node *place,
                           const struct file_op *op) {
    const struct ws_node *going = op->kind == OP_RENAME ? place : node;
    if ((op->kind == OP_RENAME || op->kind == OP_REMOVE) && going->directory &&
        (!ws_is_listed(going) || g_hash_table_size(ws_children(going)) > 0))
        return false;
    return node->parent && !node->stat.is_generated;
}

bool behind_take(struct ws_node *node, const struct ws_node *place, const struct file_op *op) {
    bool is_store = op->kind == OP_STORE, has_spool = is_store && !op->bytes && op->fd >= 0;
    if (change_count >= CHANGES_MAX || byte_count >= BYTES_MAX || spool_count >= SPOOLS_MAX ||
        !is_foreseeable(node, place, op))
        return false;
    struct file_op own = *op;
    own.shows_before = false;
    own.fd = has_spool ? fcntl(op->fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (has_spool && own.fd < 0)
        return false;
    /* Or its time would change once more when the guest answers. */
    if (is_store && !op->appends && !op->in_place && op->attributes.mtime.tv_nsec == UTIME_OMIT)
        own.attributes.mtime = node->file->changed_at;
    struct change_behind *change = g_new(struct change_behind, 1);
    *change = (struct change_behind){ws_hold(node), ws_hold(node->parent), op->kind,
                                     changes_begin(ws_sandbox(node)), .data.spool = own.fd};
    if (is_store)
        change->data = (struct unsaved_data){
            node_guest_path(node),
            own.fd,
            op->bytes ? g_bytes_new(op->bytes, (size_t)op->size) : NULL,
            op->offset,
            op->size,
            op->appends,
            .extents = op->base > 0 ? g_array_copy((GArray *)op->extents) : NULL};
    change_count++;
    spool_count += has_spool;
    byte_count += change->data.bytes ? op->size : 0;
    node->pending++;
    workspace_note_change(node->workspace);
    workspace_files(node->workspace)
        ->start(ws_sandbox(node), &own, &(struct file_terms){on_done, .context = change});
    return true;
}
