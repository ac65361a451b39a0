#include "miosafs/fs/node.h"

#include "miosafs/fs/handle.h"
#include "miosafs/fs/temporary.h"

#include <assert.h>
#include <string.h>
#include <unistd.h>

/* What a stream may yet print before a reader that believes fstat stops short. */
#define STREAM_HEADROOM (16 * 1024 * 1024)
#define CACHE_SECONDS 1.0
/* An upper bound, as some kernels cut a cached target at the link's size. */
#define CHANGING_LINK_SIZE 64

struct node_table {
    struct node root;
    GHashTable *by_place; /* the node that the next lookup gets */
    GQueue all;
};

struct node_table *node_table_create(struct fs *fs) {
    struct node_table *table = g_new0(struct node_table, 1);
    table->root = (struct node){.place = {.fs = fs, .entry = &root_entry}, .inode = FUSE_ROOT_ID};
    table->by_place = g_hash_table_new((GHashFunc)place_hash, (GEqualFunc)place_equal);
    return table;
}

static void destroy(struct node_table *table, struct node *node) {
    if (g_hash_table_lookup(table->by_place, &node->place) == node)
        g_hash_table_remove(table->by_place, &node->place);
    assert(node->opens == 0 && !node->readers.head);
    eviction_untrack(node);
    g_queue_unlink(&table->all, &node->link);
    place_finish(&node->place);
    g_free(node);
}

void node_table_destroy(struct node_table *table) {
    while (table->all.head)
        destroy(table, table->all.head->data);
    g_hash_table_unref(table->by_place);
    g_free(table);
}

struct node *node_at(struct fs *fs, fuse_ino_t id) {
    return id == FUSE_ROOT_ID ? &fs->nodes->root : (struct node *)(uintptr_t)id;
}

struct node *node_of(fuse_req_t request, fuse_ino_t id) {
    return node_at(fs_of(request), id);
}

void node_forget(struct node *node, uint64_t lookups) {
    node->lookups -= MIN(lookups, node->lookups);
    if (node->place.entry != &root_entry && node->lookups == 0 && node->opens == 0)
        destroy(node->place.fs->nodes, node);
}

/* fstat names no handle. Of several opens, the caller most likely means its own, or the latest. */
static struct handle *handle_meant(const struct node *node, pid_t caller) {
    for (const GList *link = node->readers.tail; link; link = link->prev) {
        if (((const struct handle *)link->data)->place.caller == caller)
            return link->data;
    }
    return node->readers.tail && caller && caller != node->looked_up_by ? node->readers.tail->data
                                                                        : NULL;
}

/* Node.js reads no further than the size; wc trusts it, and seeks, unless it is whole pages. */
static size_t stream_size(const struct place *place, bool is_open_as_pipe) {
    const struct stream *stream = place->entry->stream;
    const struct session *session = place_session(place);
    size_t size = session ? (size_t)stream->size(place) : 0;
    if (!session || !session_has_finished(session))
        size += is_open_as_pipe ? STREAM_HEADROOM : 1;
    else if (stream->is_file && stream->is_file(place) && !is_open_as_pipe)
        return size;
    size_t page = (size_t)getpagesize();
    return (size + page - 1) / page * page;
}

static size_t snapshot_size(const struct place *place) {
    const struct entry *entry = place->entry;
    const struct session *session =
        entry->attaching == NEVER_ATTACHES ? NULL : place_session(place);
    if (session && session_needs_attaching(session))
        return UNKNOWN_SIZE;
    if (entry->size) {
        int64_t size = entry->size(place);
        return size < 0 ? UNKNOWN_SIZE : (size_t)size;
    }
    g_autoptr(GBytes) text = entry->text ? entry->text(place) : NULL;
    if (entry->awaits_end && session_has_ended(place_session(place)))
        text = session_wait_text(place_session(place));
    return text ? g_bytes_get_size(text) : UNKNOWN_SIZE;
}

static size_t size_of(const struct node *node, pid_t caller) {
    const struct place *place = &node->place;
    const struct entry *entry = place->entry;
    if (place->temporary)
        return place->temporary->content->len;
    if (entry->link) {
        g_autofree char *target = entry->link_changes ? NULL : entry->link(place);
        return target ? strlen(target) : CHANGING_LINK_SIZE;
    }
    const struct handle *handle = handle_meant(node, caller);
    if (handle && handle->size >= 0)
        return (size_t)handle->size;
    return entry->stream ? stream_size(place, handle != NULL) : snapshot_size(place);
}

static struct stat attributes_of(const struct node *node, pid_t caller) {
    const struct fs *fs = node->place.fs;
    off_t size = (off_t)size_of(node, caller);
    return (struct stat){
        .st_ino = node->inode,
        .st_mode = place_mode(&node->place),
        .st_nlink = 1, /* for a directory: the count of subdirectories is not known */
        .st_uid = fs->settings.uid,
        .st_gid = fs->settings.gid,
        .st_size = size,
        .st_blocks = (size + 511) / 512, /* with fewer, cp looks for holes */
        /* Fixed, as editors and tar complain of a file that changes while they have it. */
        .st_atime = fs->mounted_at,
        .st_mtime = fs->mounted_at,
        .st_ctime = fs->mounted_at,
    };
}

static double attribute_seconds(const struct node *node) {
    return node->place.entry->directory ? CACHE_SECONDS : 0;
}

static bool can_serve_again(const struct node *node) {
    const struct entry *entry = node->place.entry;
    /* The kernel keeps a link's target for as long as it has the node. */
    if (entry->link)
        return entry->is_cached;
    /* A parked write holds its node's lock, and a second writer would wait for it unkillably. */
    const struct sink *sink = entry->sink;
    return !(node->place.name && entry->stream) &&
           !(sink && (sink->waits_for_sandbox || (node->parked_writes > 0 && sink->congestion)));
}

struct node *node_enter(const struct place *place, struct fuse_entry_param *reply) {
    struct node_table *table = place->fs->nodes;
    struct node *node = g_hash_table_lookup(table->by_place, place);
    if (!node || !can_serve_again(node)) {
        node = g_new0(struct node, 1);
        node->place = place_copy(place);
        node->inode = place_inode(place);
        node->link.data = node;
        g_queue_push_tail_link(&table->all, &node->link);
        g_hash_table_replace(table->by_place, &node->place, node);
    }
    node->lookups++;
    *reply = (struct fuse_entry_param){
        .ino = (uintptr_t)node,
        .attr = attributes_of(node, 0),
        .attr_timeout = attribute_seconds(node),
        .entry_timeout = place->entry->is_cached ? CACHE_SECONDS : 0,
    };
    return node;
}

void node_reply_entry(fuse_req_t request, fuse_ino_t parent, const char *name,
                      const struct place *place) {
    struct fuse_entry_param reply;
    struct node *node = node_enter(place, &reply);
    node->looked_up_by = fuse_req_ctx(request)->pid;
    if (place->sandbox && !place->entry->name && !place->name)
        eviction_track(node, parent, name);
    if (fuse_reply_entry(request, &reply) != 0)
        node_forget(node, 1);
}

void node_reply_attributes(fuse_req_t request, struct node *node) {
    pid_t caller = fuse_req_ctx(request)->pid;
    struct stat attributes = attributes_of(node, caller);
    struct handle *handle = handle_meant(node, caller);
    if (handle)
        handle->told_size = 0;
    else
        node->told_size = attributes.st_size;
    fuse_reply_attr(request, &attributes, attribute_seconds(node));
}
