/* The places that the kernel knows by a node id, and their attributes. */
#pragma once

#include "miosafs/fs/tree.h"

/* With 0, `source`, tar and splice would read nothing. */
#define UNKNOWN_SIZE 4096

/*
 * It lasts while the kernel has `lookups` that it has not forgotten, or a handle has it open. Its
 * readers and its parked writes belong to those handles.
 */
struct node {
    struct place place;
    uint64_t inode;
    uint64_t lookups;
    size_t opens;
    GQueue readers;     /* its open handles that have a size, for fstat */
    pid_t looked_up_by; /* since the latest open: then it asks about the path, not a descriptor */
    int64_t told_size;  /* to a stat of its path, since the latest open; else 0 */
    int parked_writes;
    struct known_name *known_name;
    GList link;
};

struct node_table *node_table_create(struct fs *fs);
void node_table_destroy(struct node_table *table);

struct node *node_at(struct fs *fs, fuse_ino_t id);
struct node *node_of(fuse_req_t request, fuse_ino_t id);

/* Counts one lookup of `place`, and fills the reply that tells the kernel of it. */
struct node *node_enter(const struct place *place, struct fuse_entry_param *reply);
void node_forget(struct node *node, uint64_t lookups);

/* Answers a lookup that has found `place` as `name` in `parent`. */
void node_reply_entry(fuse_req_t request, fuse_ino_t parent, const char *name,
                      const struct place *place);

/* Never waits, and asks the service nothing. */
void node_reply_attributes(fuse_req_t request, struct node *node);

/*
 * eviction.c makes the kernel forget directories that are gone. Left alone it keeps their names
 * until memory is short, and with them a terminal's scrollback or a command's output.
 */
struct eviction *eviction_create(struct fs *fs);
void eviction_stop(struct eviction *eviction);

/* Once the loop is dry. */
void eviction_destroy(struct eviction *eviction);

/* The kernel knows `node` by this name. */
void eviction_track(struct node *node, fuse_ino_t parent, const char *name);
void eviction_untrack(struct node *node);

/* Something may have gone. An idle mount sets no timer. */
void eviction_schedule(struct eviction *eviction);

/* Has it forget this name soon, whatever that is. */
void eviction_drop(struct eviction *eviction, fuse_ino_t parent, const char *name);
