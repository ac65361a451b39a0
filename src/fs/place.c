#include "miosafs/base/text.h"
#include "miosafs/fs/temporary.h"

#include <errno.h>
#include <string.h>

/* Exact as a JavaScript number, and clear of the workspaces' inode numbers. */
#define INODE_MASK (((uint64_t)1 << 52) - 1)

struct place place_copy(const struct place *place) {
    if (place->sandbox)
        sandbox_ref(place->sandbox);
    if (place->terminal)
        terminal_ref(place->terminal);
    if (place->command)
        command_ref(place->command);
    if (place->temporary)
        temporary_ref(place->temporary);
    if (place->name)
        g_ref_string_acquire(place->name);
    return *place;
}

void place_finish(struct place *place) {
    if (place->name)
        g_ref_string_release(place->name);
    temporary_unref(place->temporary);
    command_unref(place->command);
    terminal_unref(place->terminal);
    sandbox_unref(place->sandbox);
}

static const void *innermost_object(const struct place *place) {
    if (place->temporary)
        return place->temporary;
    if (place->terminal)
        return place->terminal;
    return place->command ? (void *)place->command : place->sandbox;
}

gboolean place_equal(const struct place *left, const struct place *right) {
    return left->entry == right->entry && innermost_object(left) == innermost_object(right) &&
           g_strcmp0(left->name, right->name) == 0;
}

guint place_hash(const struct place *place) {
    return g_direct_hash(place->entry) * 31 + g_direct_hash(innermost_object(place)) +
           (place->name ? g_str_hash(place->name) : 0);
}

struct session *place_session(const struct place *place) {
    if (place->terminal)
        return &place->terminal->session;
    return place->command ? &command_run(place->command)->session : NULL;
}

const char *place_name(const struct place *place) {
    if (place->entry->name)
        return place->entry->name;
    if (place->name)
        return place->name;
    if (place->temporary)
        return place->temporary->name;
    if (place->terminal)
        return place->terminal->name;
    return place->command ? place->command->name : sandbox_directory(place->sandbox);
}

mode_t place_mode(const struct place *place) {
    const struct entry *entry = place->entry;
    if (entry->link)
        return S_IFLNK | 0777;
    if (entry->directory)
        return S_IFDIR | (entry->is_public ? 0755 : 0700);
    if (entry->sink || place->temporary)
        return S_IFREG | 0600;
    return S_IFREG | (entry->is_public ? 0444 : 0400);
}

int64_t size_unknown(const struct place *place G_GNUC_UNUSED) {
    return -1;
}

char *link_to_unlisted(const struct place *place) {
    return g_strconcat(".", place->entry->name, NULL);
}

/* Relative to its sandbox's directory, or without a sandbox to the mount. */
static char *path_of(const struct place *place, const char *child) {
    const char *own = place->entry->name ? place->entry->name : place->name ? place->name : "";
    const char *parent = place->entry->parent ? place->entry->parent : "";
    if (place->terminal)
        return g_build_filename("pty", place->terminal->name, parent, own, child, NULL);
    if (place->command)
        return g_build_filename("exec", place->command->name, parent, own, child, NULL);
    return g_build_filename(parent, own, child, NULL);
}

uint64_t place_inode(const struct place *place) {
    if (place->entry == &root_entry)
        return FUSE_ROOT_ID;
    g_autofree char *path = path_of(place, NULL);
    g_autofree char *identity = g_strdup_printf(
        "%s/%s/%o/%" G_GUINT64_FORMAT, place->sandbox ? place->sandbox->facts->id : "", path,
        place_mode(place), place->temporary ? place->temporary->serial : 0);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_MD5, identity, -1);
    return g_ascii_strtoull(digest + strlen(digest) - 16, NULL, 16) & INODE_MASK;
}

int place_check(const struct place *place) {
    struct sandbox *sandbox = place->sandbox;
    if (sandbox && sandbox->forgotten)
        return ENOENT;
    if (sandbox && sandbox->phase == SANDBOX_GONE &&
        account_find_name(sandbox->account, sandbox_directory(sandbox)) != sandbox)
        return ESTALE;
    const struct terminal *terminal = place->terminal;
    if (terminal && !terminal->listed && terminal->session.state != SESSION_UNSTARTED)
        return ENOENT;
    return place->command && !place->command->listed ? ENOENT : 0;
}

bool place_find(const struct place *parent, const char *name, struct place *child) {
    const struct directory *directory = parent->entry->directory;
    for (const struct entry *entry = directory->entries; entry && entry->name; entry++) {
        if (g_str_equal(entry->name, name)) {
            *child = place_copy(parent);
            child->entry = entry;
            return true;
        }
    }
    if (directory->find && directory->find(parent, name, child))
        return true;
    struct temporary *temporary = temporary_find(parent, name);
    if (temporary)
        *child = temporary_place(temporary_ref(temporary));
    return temporary != NULL;
}

struct place place_named(const struct place *parent, const char *name, const struct entry *entry) {
    struct place child = place_copy(parent);
    child.entry = entry;
    child.name = g_ref_string_new(name);
    return child;
}

bool place_find_number(const struct place *parent, const char *name, int64_t min, int64_t max,
                       const struct entry *entry, struct place *child) {
    if (!g_ascii_isdigit(*name) || (*name == '0' && name[1]) ||
        !text_to_number(name, min, max, &(int64_t){0}))
        return false;
    *child = place_named(parent, name, entry);
    return true;
}

GArray *place_children(const struct place *parent) {
    const struct directory *directory = parent->entry->directory;
    GArray *children = g_array_new(FALSE, FALSE, sizeof(struct place));
    for (const struct entry *entry = directory->entries; entry && entry->name; entry++) {
        struct place child = *parent;
        child.entry = entry;
        if (!entry->is_unlisted)
            g_array_append_val(children, child);
    }
    if (directory->list)
        directory->list(parent, children);
    temporaries_list(parent, children);
    return children;
}

void place_report(const struct place *place, const char *name, const struct fault *fault) {
    if (place->temporary) {
        name = place->temporary->name;
        place = &place->temporary->directory;
    }
    g_autofree char *path = path_of(place, name);
    if (place->sandbox)
        sandbox_report(place->sandbox, path, fault);
    else
        account_report(place->fs->account, *path ? path : ".", fault);
}

void place_report_late(const struct place *place, const struct fault *fault) {
    g_autofree char *path = path_of(place, NULL);
    if (place->sandbox) {
        sandbox_report_late(place->sandbox, path, fault);
    } else {
        account_report(place->fs->account, path, fault);
        error_log_mark_late(&place->fs->account->errors);
    }
}

void place_refuse(const struct place *place, const char *name, fuse_req_t request,
                  const struct fault *fault) {
    place_report(place, name, fault);
    fuse_reply_err(request, fault->code);
}
