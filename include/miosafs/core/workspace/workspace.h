/*
 * A guest's /workspace, or its root: a tree of nodes that mirrors the directories in use, and a
 * spool for what is written to each open file.
 *
 * Every failure that the guest or the service caused gets its line in `errors` here. Arguments are
 * copied. Work whose waiter leaves is dropped if it has not begun, except a store.
 */
#pragma once

#include "miosafs/core/account/sandbox.h"
#include "miosafs/core/guest/files.h"

#include <sys/statvfs.h>

struct ws_node;

/*
 * Returns the root, held once. The workspace lasts while any of its nodes is held, and then calls
 * `released`.
 */
struct ws_node *ws_create(struct sandbox *sandbox, enum file_tree tree,
                          void (*released)(void *context, struct ws_node *root), void *context);

/* Sends nothing more. Files are still to be closed; what they have not stored is kept on disk. */
void ws_stop(struct ws_node *root);

/* A node that is not held may go at the next turn of the loop. */
struct ws_node *ws_hold(struct ws_node *node);
void ws_release(struct ws_node *node);

/* What is known now, with the changes that are still to be stored. It has no owner. */
struct stat ws_stat(const struct ws_node *node);
struct sandbox *ws_sandbox(const struct ws_node *node);
enum file_tree ws_tree(const struct ws_node *node);
const char *ws_name(const struct ws_node *node);
bool ws_is_on_channel(const struct ws_node *node);
bool ws_is_generated(const struct ws_node *node);      /* as in /proc, so its size means nothing */
struct ws_node *ws_parent(const struct ws_node *node); /* NULL for the root */
struct ws_node *ws_child(const struct ws_node *directory, const char *name);
GHashTable *ws_children(const struct ws_node *directory); /* name → node */

/* Whether the guest can take the name, and the path that it ends. */
bool ws_name_fits(const struct ws_node *directory, const char *name);

/* The target, made safe to follow on this machine. The caller frees it. NULL on failure. */
char *ws_read_link(struct ws_node *link, struct fault *fault);

/* Adds a line to `errors` about `node`, or about `name` in it unless that is NULL. */
void ws_report(struct ws_node *node, const char *name, const struct fault *fault);

/* Brings a directory's children up to date. `wanted` is the name that is sought, or NULL. */
void ws_refresh_children(struct ws_node *directory, const char *wanted, struct waiter *waiter);
bool ws_is_listed(const struct ws_node *directory); /* its children are up to date */

/* Its names have been read, which may be the start of a walk. */
void ws_note_read(struct ws_node *directory);

/* For how long the kernel may cache what it is told now: 0, but in a burst of calls. */
int64_t ws_lease_ms(struct ws_node *node);

/* Fills in `space`, while the waiter waits. The plain path leaves it as it is. */
void ws_measure_space(struct ws_node *node, struct statvfs *space, struct waiter *waiter);

/* Brings ws_stat up to date. It asks nothing about the root. */
void ws_refresh_stat(struct ws_node *node, struct waiter *waiter);

void ws_make_directory(struct ws_node *parent, const char *name, mode_t mode,
                       struct waiter *waiter);

/* Root fills a read-only directory of its own making, as rsync does. A guest's user may not. */
void ws_admit_root(struct ws_node *directory);

void ws_make_link(struct ws_node *parent, const char *name, const char *target,
                  struct waiter *waiter);

/* A directory must be empty. */
void ws_remove(struct ws_node *node, struct waiter *waiter);

/* It may spend the rate budget's reserve. */
void ws_rename(struct ws_node *node, struct ws_node *parent, const char *name, bool may_replace,
               struct waiter *waiter);

/* On a file with a store to come, they go with that store. */
void ws_set_attributes(struct ws_node *node, const struct file_attributes *attributes,
                       struct waiter *waiter);

/*
 * Regular files. The calls on one file take effect in the order in which they are made. `access` is
 * an open's flags.
 */

/* A new file, opened once; `access` has O_CREAT. The guest learns of it with its first store. */
struct ws_node *ws_create_file(struct ws_node *parent, const char *name, mode_t mode, int access);

/* An open holds the node. The last close by a writer stores what is left to store. */
void ws_open(struct ws_node *node, int access);
void ws_close(struct ws_node *node, int access);
bool ws_is_open(const struct ws_node *node);
bool ws_access_writes(int access);

/* The rest are for an open file. This one gets it ready for reading. */
void ws_fetch(struct ws_node *node, struct waiter *waiter);

/* `*bytes` is set just before the waiter is woken with success, which must unref it. */
void ws_read(struct ws_node *node, int64_t offset, size_t size, GBytes **bytes,
             struct waiter *waiter);

#define WS_APPEND (-1)

/* `*taken` is set, while the waiter waits, once its leaving can no longer stop the write. */
void ws_write(struct ws_node *node, int64_t offset, const void *bytes, size_t size, bool *taken,
              struct waiter *waiter);
void ws_resize(struct ws_node *node, int64_t size, struct waiter *waiter);

/* Makes it at least that long, and has the guest set the room aside at the next store. */
void ws_allocate(struct ws_node *node, int64_t size, struct waiter *waiter);

/* Whether a store now would have anything to send or to report. Valid for any node. */
bool ws_needs_store(const struct ws_node *node);

/* If it fails, the data is kept under state_dir. */
void ws_store(struct ws_node *node, struct waiter *waiter);
