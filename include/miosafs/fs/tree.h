/*
 * The tree as tables. A row says what a file holds and what writing to it does; offsets, sizes,
 * modes, waiting and `poll` are written once for each kind of file.
 */
#pragma once

#include "miosafs/core/command.h"
#include "miosafs/core/views.h"
#include "miosafs/fs/mount.h"

struct handle;

/* A row and the objects that it is about, each NULL where it does not apply. */
struct place {
    struct fs *fs;
    const struct entry *entry;
    struct sandbox *sandbox;
    struct terminal *terminal;
    struct command *command;
    struct temporary *temporary;
    pid_t caller; /* who opened it or renames onto it; 0 otherwise */
};

/* It has one of `directory`, `link`, `text`, `fetch` or `stream`. */
struct entry {
    const char *name;   /* NULL if it is named after its object */
    const char *parent; /* for `errors`, where its objects do not imply it */
    bool is_public;     /* other users may read it */
    bool is_cached;     /* the kernel may remember the name for a second */

    const struct directory *directory;
    char *(*link)(const struct place *place);
    bool link_changes; /* reading the link has an effect, so stat must not */

    /* A snapshot: `fetch` brings it up to date and may give the text; else `text` gives it. */
    void (*fetch)(const struct place *place, bool may_block, struct text_waiter *waiter);
    GBytes *(*text)(const struct place *place); /* NULL while it is not known */
    bool is_costly;                             /* stat does not render it */

    /* `wait`: it is read once its session has ended. */
    bool awaits_end;

    const struct stream *stream;

    const struct sink *sink; /* makes it writable */
    const struct verb *verbs;
};

/* The functions are optional. */
struct directory {
    const struct entry *entries; /* ends with a row that has no name */

    /* The children that come and go. `find` gives new references, `list` appends borrowed ones. */
    bool (*find)(const struct place *parent, const char *name, struct place *child);
    void (*list)(const struct place *parent, GArray *children);
    bool (*make)(const struct place *parent, const char *name, struct fault *fault);

    void (*remove)(const struct place *self);
};

/* Output that blocks like a pipe's, with a position in each handle. */
struct stream {
    /* Optional. With `open`, an open waits for the session to start. `close` always follows. */
    bool (*open)(struct handle *handle, struct fault *fault);
    void (*close)(struct handle *handle);

    bool (*has_output)(const struct handle *handle);
    GBytes *(*peek)(const struct handle *handle, size_t size, struct fault *fault);
    void (*advance)(struct handle *handle, size_t size);

    /* What a new open would read, once that is settled; else -1. */
    int64_t (*final_size)(const struct place *place);
    bool seeks_when_final; /* opened then, it is an ordinary file */
};

/* What writing does. Only `write` and `replace` are required. */
struct sink {
    bool (*begin)(struct handle *handle, struct fault *fault);
    void (*write)(struct handle *handle, const char *bytes, size_t size, struct waiter *waiter);
    void (*truncate)(struct handle *handle, size_t size);
    void (*flush)(struct handle *handle, struct waiter *waiter); /* at every close */
    void (*end)(struct handle *handle);                          /* after the last */

    /* A temporary is renamed onto it. The kernel locks the directory: wait for no sandbox. */
    void (*replace)(const struct place *place, GBytes *content, struct waiter *waiter);

    /* For a sink like a pipe: where its writers wait while it is full, else NULL. */
    struct waitlist *(*congestion)(const struct handle *handle);
};

extern const struct entry root_entry, sandbox_entry;
extern const struct directory mount_directory, pty_directory, terminal_directory, exec_directory,
    command_directory;
extern const struct sink env_sink, data_sink, resize_sink;
extern const struct stream data_stream;

GBytes *help_text(const struct place *place);
GBytes *resize_text(const struct place *place);

/* A copy that holds references, and its end. */
struct place place_copy(const struct place *place);
void place_finish(struct place *place);

/* For GLib's hash tables. */
gboolean place_equal(const struct place *left, const struct place *right);
guint place_hash(const struct place *place);

const char *place_name(const struct place *place);
mode_t place_mode(const struct place *place);

/* The same for as long as its objects keep their ids and names, across mounts too. */
uint64_t place_inode(const struct place *place);

/* 0; ENOENT once removed; ESTALE if a new sandbox has the name, so that the kernel asks again. */
int place_check(const struct place *place);

/* The child of that name, with new references. */
bool place_find(const struct place *parent, const char *name, struct place *child);

/* Every child that is listed, borrowed. The caller unrefs the array. */
GArray *place_children(const struct place *parent);

/* Adds a line to `errors` for it or, given a `name`, for that child. */
void place_report(const struct place *place, const char *name, const struct fault *fault);

/* Reports `fault` and answers with it. */
void place_refuse(const struct place *place, const char *name, fuse_req_t request,
                  const struct fault *fault);
