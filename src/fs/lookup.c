/* Finding names, and their attributes. */
#include "miosafs/fs/calls.h"
#include "miosafs/fs/handle.h"
#include "miosafs/fs/temporary.h"
#include "miosafs/fs/workspace.h"

#include <errno.h>

static bool is_fixed_name(const struct place *parent, const char *name) {
    const struct entry *entry = parent->entry->directory->entries;
    while (entry && entry->name && !g_str_equal(entry->name, name))
        entry++;
    return entry && entry->name;
}

static void reply_child(fuse_req_t request, fuse_ino_t id, const char *name) {
    const struct place *parent = &node_of(request, id)->place;
    struct place child;
    int code = place_check(parent);
    /* The kernel follows mkdir's path anew on ESTALE from the mkdir, but not from this lookup. */
    if (code == ESTALE && parent->entry->directory->make && !is_fixed_name(parent, name))
        code = ENOENT;
    if (code) {
        fuse_reply_err(request, code);
    } else if (parent->entry == &sandbox_entry && g_str_equal(name, ".workspace")) {
        workspace_reply_root(request, parent->sandbox, TREE_WORKSPACE);
    } else if (parent->entry == &sandbox_entry && g_str_equal(name, ".rootfs")) {
        workspace_reply_root(request, parent->sandbox, TREE_ROOTFS);
    } else if (place_find(parent, name, &child)) {
        node_reply_entry(request, id, name, &child);
        place_finish(&child);
    } else {
        fuse_reply_err(request, ENOENT);
    }
}

struct sandbox_lookup {
    struct parked parked;
    char *name;
};

static void on_name_confirmed(struct parked *parked, const struct fault *fault) {
    struct sandbox_lookup *lookup = (void *)parked;
    const struct place *root = &node_of(parked->request, FUSE_ROOT_ID)->place;
    g_autofree char *name = g_steal_pointer(&lookup->name);
    if (fault)
        place_refuse(root, name, parked_end(parked), fault);
    else
        reply_child(parked_end(parked), FUSE_ROOT_ID, name);
}

static void finish_lookup(struct parked *parked) {
    g_free(((struct sandbox_lookup *)parked)->name);
}

void tree_lookup(fuse_req_t request, fuse_ino_t parent, const char *name) {
    static const struct parked_kind kind = {
        .size = sizeof(struct sandbox_lookup),
        .resume = on_name_confirmed,
        .finish = finish_lookup,
    };
    /* Prompts and file managers look for .git and the like, which no sandbox can be called. */
    if (parent != FUSE_ROOT_ID || *name == '.') {
        reply_child(request, parent, name);
        return;
    }
    struct sandbox_lookup *lookup = parked_begin(request, &kind);
    lookup->name = g_strdup(name);
    account_confirm_name(fs_of(request)->account, name, &lookup->parked.waiter);
}

void tree_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups) {
    node_forget(node_of(request, id), lookups);
    fuse_reply_none(request);
}

void tree_readlink(fuse_req_t request, fuse_ino_t id) {
    const struct place *place = &node_of(request, id)->place;
    g_autofree char *target = place->entry->link(place);
    fuse_reply_readlink(request, target);
}

struct measurement {
    struct parked parked;
    struct node *node;
};

/* After a failure the size is unknown, and the open will say why. */
static void on_measured(struct parked *parked, const struct fault *fault G_GNUC_UNUSED) {
    struct node *node = ((struct measurement *)parked)->node;
    node_reply_attributes(parked_end(parked), node);
}

void tree_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file G_GNUC_UNUSED) {
    static const struct parked_kind kind = {sizeof(struct measurement), .resume = on_measured};
    struct node *node = node_of(request, id);
    if (!node->place.entry->stat_fetches) {
        node_reply_attributes(request, node);
        return;
    }
    struct measurement *measurement = parked_begin(request, &kind);
    measurement->node = node;
    node->place.entry->fetch(&node->place, false, &measurement->parked.fetch);
}

static bool truncate_file(struct node *node, struct fuse_file_info *file, size_t size,
                          struct fault *fault) {
    const struct sink *sink = node->place.entry->sink;
    if (node->place.temporary)
        return temporary_resize(node->place.temporary, size, fault);
    if (!sink || !sink->truncate)
        return true;
    if (file) {
        sink->truncate(handle_of(file), size);
        return true;
    }
    struct handle *handle = handle_create(node, O_WRONLY, 0);
    bool began = sink_begin(handle, fault);
    if (began)
        sink->truncate(handle, size);
    handle_destroy(handle);
    return began;
}

void tree_setattr(fuse_req_t request, fuse_ino_t id, struct stat *attributes, int changes,
                  struct fuse_file_info *file) {
    const int needs_writable =
        FUSE_SET_ATTR_SIZE | FUSE_SET_ATTR_MODE | FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID;
    struct node *node = node_of(request, id);
    const struct place *place = &node->place;
    struct fault fault;
    if (!place->entry->sink && !place->temporary && (changes & needs_writable)) {
        fault_set(&fault, EPERM, "leave it as it is", "its size, mode and owner are fixed");
        place_refuse(place, NULL, request, &fault);
    } else if ((changes & FUSE_SET_ATTR_SIZE) &&
               !truncate_file(node, file, (size_t)attributes->st_size, &fault)) {
        place_refuse(place, NULL, request, &fault);
    } else {
        node_reply_attributes(request, node);
    }
}

/* The kernel asks only on a mount that no one but the owner can use. */
void tree_access(fuse_req_t request, fuse_ino_t id, int mask) {
    int granted = (int)(place_mode(&node_of(request, id)->place) & S_IRWXU) >> 6;
    fuse_reply_err(request, mask & ~granted ? EACCES : 0);
}
