/*
 * The tree as tables. A row says what a file holds and what writing to it does; offsets, sizes,
 * modes, waiting and `poll` are written once for each kind of file.
 */
#pragma once

#include "miosafs/core/exec/command.h"
#include "miosafs/core/terminal/terminal.h"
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
    char *name;   /* of a file in tcp/ or since/, as a GRefString */
    pid_t caller; /* who opened it or renames onto it; 0 otherwise */
};

/* It has one of `directory`, `link`, `text`, `fetch` or `stream`. */
struct entry {
    const char *name;   /* NULL if it is named after its object */
    const char *parent; /* for `errors`, where its objects do not imply it */
    bool is_public;     /* other users may read it */
    bool is_cached;     /* the kernel may remember the name for a second, and a link's target */
    bool is_unlisted;   /* a link or its name leads to it, and a walk does not */

    const struct directory *directory;
    char *(*link)(const struct place *place);
    bool link_changes; /* reading the link has an effect, so stat must not */

    /* A snapshot: `fetch` brings it up to date and may give the text; else `text` gives it. */
    void (*fetch)(const struct place *place, bool may_block, struct bytes_waiter *waiter);
    GBytes *(*text)(const struct place *place);  /* NULL while it is not known */
    int64_t (*size)(const struct place *place);  /* optional, for stat; negative if unknown */
    bool stat_fetches;                           /* as `fetch` asks only this machine */
    bool refuses_walks;                          /* as `fetch` runs a program in the guest */
    bool (*is_known)(const struct place *place); /* optional: O_NONBLOCK then needs no `fetch` */

    /* `wait`: it is read once its session has ended. */
    bool awaits_end;

    const struct stream *stream;

    /* An open attaches kept work first, and fails if that does; but for these. */
    enum {
        NEEDS_ATTACHING,
        TRIES_ATTACHING,
        NEVER_ATTACHES
    } attaching;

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
    /* Optional. `close` always follows. */
    bool (*open)(struct handle *handle, struct fault *fault);
    void (*close)(struct handle *handle);

    bool (*has_output)(const struct handle *handle);

    /*
     * Only if it has output. It gives all that it has, as Node.js takes a short read for the end.
     * Bytes that are given at once need last only until `advance`.
     */
    void (*peek)(const struct handle *handle, size_t size, struct bytes_waiter *waiter);
    void (*advance)(struct handle *handle, size_t size);

    /* What a new open could read by now. */
    int64_t (*size)(const struct place *place);
    bool (*is_file)(const struct place *place); /* optional: an open now finds an ordinary file */
    bool awaits_start;                          /* an open does, of the session */

    /* For one that has no session, and needs no `size`. `begin` follows `open`, and may wait. */
    void (*begin)(struct handle *handle, struct waiter *waiter);
    struct waitlist *(*news)(const struct handle *handle);      /* NULL once it has ended */
    const struct fault *(*ending)(const struct handle *handle); /* NULL for an end of file */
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

    bool waits_for_sandbox; /* a write does, as for a verb */

    /* Until a close, as Python repeats a failed write there, and an interrupted one at once. */
    bool stops_at_failure;
};

extern const struct entry root_entry, sandbox_entry;
extern const struct directory mount_directory, pty_directory, terminal_directory, exec_directory,
    command_directory, watch_directory, mount_watch_directory, tcp_directory, since_directory,
    browser_directory;
extern const struct sink env_sink, data_sink, resize_sink;
extern const struct stream data_stream;

/* For a row's `size`, where making its text costs too much for a stat. */
int64_t size_unknown(const struct place *place);

/* For a link to the unlisted row of the same name, with a dot. */
char *link_to_unlisted(const struct place *place);

GBytes *help_text(const struct place *place);
GBytes *resize_text(const struct place *place);
int64_t scrollback_size(const struct place *place);

/* For the directory of a terminal or of a command. */
void read_output(const struct place *place, struct reading_request request,
                 struct bytes_waiter *waiter);
void fetch_result(const struct place *place, bool may_block, struct bytes_waiter *waiter);
int64_t result_size_max(const struct place *place);
#define SINCE_ENTRY .name = "since", .is_unlisted = true, .directory = &since_directory

/* A copy that holds references, and its end. */
struct place place_copy(const struct place *place);
void place_finish(struct place *place);

/* For GLib's hash tables. */
gboolean place_equal(const struct place *left, const struct place *right);
guint place_hash(const struct place *place);

/* Its terminal's, or that of the run that an open would see; else NULL. */
struct session *place_session(const struct place *place);

const char *place_name(const struct place *place);
mode_t place_mode(const struct place *place);

/* The same for as long as its objects keep their ids and names, across mounts too. */
uint64_t place_inode(const struct place *place);

/* 0; ENOENT once removed; ESTALE if a new sandbox has the name, so that the kernel asks again. */
int place_check(const struct place *place);

/* The child of that name, with new references. */
bool place_find(const struct place *parent, const char *name, struct place *child);

/* For the `find` of a directory whose files exist whenever their names are valid. */
struct place place_named(const struct place *parent, const char *name, const struct entry *entry);

/* For the `find` of a directory that has a file for each number, as written without zeros before.
 */
bool place_find_number(const struct place *parent, const char *name, int64_t min, int64_t max,
                       const struct entry *entry, struct place *child);

/* Every child that is listed, borrowed. The caller unrefs the array. */
GArray *place_children(const struct place *parent);

/* Adds a line to `errors` for it or, given a `name`, for that child. */
void place_report(const struct place *place, const char *name, const struct fault *fault);

/* The same for a failure that no caller hears of, which `status` shows too. */
void place_report_late(const struct place *place, const struct fault *fault);

/* Reports `fault` and answers with it. */
void place_refuse(const struct place *place, const char *name, fuse_req_t request,
                  const struct fault *fault);
