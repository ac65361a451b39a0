/* Making, removing and renaming. The kernel locks the directory, so none waits for a sandbox. */
#include "miosafs/fs/calls.h"
#include "miosafs/fs/handle.h"
#include "miosafs/fs/temporary.h"

#include <errno.h>
#include <stdio.h>

static void refuse(fuse_req_t request, const struct place *parent, const char *name,
                   const char *cause, const char *cure) {
    struct fault fault;
    fault_set(&fault, EPERM, cure, "%s", cause);
    place_refuse(parent, name, request, &fault);
}

void tree_refuse_new_name(fuse_req_t request, fuse_ino_t parent, const char *name) {
    refuse(request, &node_of(request, parent)->place, name, "this cannot be made here",
           "a sandbox's files belong in its workspace/");
}

void tree_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name,
                mode_t mode G_GNUC_UNUSED) {
    const struct place *place = &node_of(request, parent)->place;
    const struct directory *directory = place->entry->directory;
    struct fault fault;
    int code = place_check(place);
    if (code)
        fuse_reply_err(request, code);
    else if (parent == FUSE_ROOT_ID)
        refuse(request, place, name, "mkdir makes no sandbox, as one costs money",
               "write `create NAME` to .miosa/ctl");
    else if (!directory->make)
        tree_refuse_new_name(request, parent, name);
    else if (!directory->make(place, name, &fault))
        place_refuse(place, name, request, &fault);
    else
        tree_lookup(request, parent, name);
}

/* The child that a call is about, with references; else it answers the request. */
static bool find(fuse_req_t request, const struct place *parent, const char *name,
                 struct place *child) {
    if (place_find(parent, name, child))
        return true;
    if (parent->entry == &sandbox_entry && g_str_equal(name, ".workspace"))
        refuse(request, parent, name, "the workspace itself is fixed", "change the files in it");
    else
        fuse_reply_err(request, ENOENT);
    return false;
}

void tree_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name) {
    const struct place *place = &node_of(request, parent)->place;
    struct place child;
    if (!find(request, place, name, &child))
        return;
    if (child.entry == &sandbox_entry) {
        refuse(request, &child, NULL, "rmdir destroys no sandbox, as its data would be lost",
               "write `destroy NAME` to its ctl");
    } else if (!child.entry->directory || !child.entry->directory->remove) {
        refuse(request, place, name, "this directory is fixed", "remove what is in it");
    } else {
        child.entry->directory->remove(&child);
        fuse_reply_err(request, 0);
    }
    place_finish(&child);
}

void tree_unlink(fuse_req_t request, fuse_ino_t parent, const char *name) {
    const struct place *place = &node_of(request, parent)->place;
    struct place child;
    if (!find(request, place, name, &child))
        return;
    if (child.temporary)
        temporary_remove(child.temporary);
    /* `rm -r` unlinks a directory's files before it gets to the rmdir that means something. */
    if (child.temporary || place->entry->directory->remove)
        fuse_reply_err(request, 0);
    else
        refuse(request, place, name, "this file is fixed",
               child.entry->sink ? "write to it, or copy a file onto it" : "leave it as it is");
    place_finish(&child);
}

static bool has_writable_file(const struct place *directory) {
    const struct entry *entry = directory->entry->directory->entries;
    while (entry && entry->name && !entry->sink)
        entry++;
    return entry && entry->sink;
}

void tree_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode G_GNUC_UNUSED,
                 struct fuse_file_info *file) {
    const struct place *place = &node_of(request, parent)->place;
    struct fault fault;
    if (place->entry->directory == &exec_directory) {
        refuse(request, place, name, "a command is a directory", "make that, and write its cmd");
        return;
    }
    if (!has_writable_file(place)) {
        tree_refuse_new_name(request, parent, name);
        return;
    }
    struct temporary *temporary = temporary_create(place, name, &fault);
    if (!temporary) {
        place_refuse(place, name, request, &fault);
        return;
    }
    struct place child = temporary_place(temporary);
    struct fuse_entry_param reply;
    struct node *node = node_enter(&child, &reply);
    struct handle *handle = handle_create(node, file->flags, fuse_req_ctx(request)->pid);
    struct fuse_file_info opened = {.fh = (uintptr_t)handle, .direct_io = 1, .noflush = 1};
    if (fuse_reply_create(request, &reply, &opened) != 0) {
        handle_destroy(handle);
        node_forget(node, 1);
    }
}

struct replacement {
    struct parked parked;
    struct place target;
    struct temporary *source;
};

/* A refused temporary stays, so that nothing is lost. */
static void on_replaced(struct parked *parked, const struct fault *fault) {
    struct replacement *replacement = (void *)parked;
    if (fault)
        place_report(&replacement->target, NULL, fault);
    else
        temporary_remove(replacement->source);
    fuse_reply_err(parked_end(parked), fault ? fault->code : 0);
}

static void finish_replacement(struct parked *parked) {
    struct replacement *replacement = (void *)parked;
    place_finish(&replacement->target);
    temporary_unref(replacement->source);
}

static void replace(fuse_req_t request, struct temporary *source, struct place *target) {
    static const struct parked_kind kind = {
        .size = sizeof(struct replacement),
        .resume = on_replaced,
        .finish = finish_replacement,
    };
    g_autoptr(GBytes) content = g_bytes_new(source->content->data, source->content->len);
    target->caller = fuse_req_ctx(request)->pid;
    struct replacement *replacement = parked_begin(request, &kind);
    replacement->target = place_copy(target);
    replacement->source = temporary_ref(source);
    target->entry->sink->replace(target, content, &replacement->parked.waiter);
}

static void rename_temporary(fuse_req_t request, struct temporary *source, fuse_ino_t parent,
                             const char *name) {
    const struct place *directory = &node_of(request, parent)->place;
    struct place target = {0};
    bool exists = place_find(directory, name, &target);
    if (exists && target.entry->sink) {
        replace(request, source, &target);
    } else if (exists && !target.temporary) {
        refuse(request, directory, name, "this file cannot be written", "only read it");
    } else if (!has_writable_file(directory)) {
        tree_refuse_new_name(request, parent, name);
    } else {
        if (exists)
            temporary_remove(target.temporary);
        temporary_move(source, directory, name);
        fuse_reply_err(request, 0);
    }
    place_finish(&target);
}

void tree_rename(fuse_req_t request, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
                 const char *new_name, unsigned flags) {
    const struct place *place = &node_of(request, parent)->place;
    struct place source;
    if (!find(request, place, name, &source))
        return;
    /* The kernel has already seen to RENAME_NOREPLACE. */
    if (source.temporary && !(flags & ~(unsigned)RENAME_NOREPLACE))
        rename_temporary(request, source.temporary, new_parent, new_name);
    else if (source.entry == &sandbox_entry)
        refuse(request, &source, NULL, "a sandbox cannot be moved or renamed here",
               "write `fork NAME` to its ctl for a copy, and `destroy NAME` to be rid of it");
    else
        refuse(request, place, name, "this name is fixed", "copy it instead");
    place_finish(&source);
}
