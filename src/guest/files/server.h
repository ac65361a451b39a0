/* The file server: a process of its own, so that a slow disk holds up no keystroke. */
#pragma once

#include "miosafs/wire/files.h"

#include <errno.h>

struct open_handle {
    uint64_t number;
    int fd, watch;
    int failure; /* of its last write */
    bool appends;
};

/* A handler may answer this, and leave the request to a worker. */
#define ANSWERS_LATER (-1)

struct file_request {
    uint64_t id, options;
    const uint64_t *fields;
    const char *path, *target;
    const uint8_t *steps, *data;
    size_t step_count, data_size;
    struct open_handle *handle; /* or NULL */

    /* The answer. Events that leave its subject as `shown` are the request's own doing. */
    struct wire_frame done;
    uint8_t records[3 * FILES_ENTRY_MAX];
    struct guest_stat shown;
};

/* Each returns an errno, or 0. */
typedef int file_handler(struct file_request *request);
file_handler serve_list, serve_statfs, serve_read, serve_checksum, serve_seek, serve_test_lock,
    serve_lock, serve_sync, serve_close, serve_forget_journal, serve_write, serve_allocate,
    serve_copy, serve_set;

static inline int outcome_of(long result) {
    return result >= 0 ? 0 : errno;
}

static inline struct timespec time_in(const struct file_request *request, enum files_field field) {
    return (struct timespec){(time_t)request->fields[field], (long)request->fields[field + 1]};
}

/* server.c */
void server_send(const struct wire_frame *frame);

/* paths.c. The mount has followed the links in a path, so one that is met here is ENOENT. */
struct file_place {
    int directory;
    char name[FILES_NAME_MAX + 1]; /* `.` for the root */
};

void paths_set_root(const char *root);
int paths_open_directory(const char *path); /* -1 sets errno */
int paths_find(const char *path, struct file_place *place);
int paths_find_again(const char *path, struct file_place *place); /* makes no missing root */

/* entries.c. With an empty name they are about `directory` itself, which may be any file. */
bool entry_stat(int directory, const char *name, struct guest_stat *stat);
bool entry_is_generated(int fd);

/* The entry lasts until the next look. With `path`, a file with several names gets a watch. */
bool entry_look(int directory, const char *path, const char *name, struct files_entry *entry);

/* Adds a record to the answer. */
void entry_show(struct file_request *request, const char *role, int directory, const char *name,
                int watch);

/* listing.c */
bool listing_is_empty(int directory); /* closes it */

/* The directory's own entry comes last. */
typedef void listing_sink(uint64_t id, const struct files_entry *entry);
int listing_read(uint64_t id, int directory, const char *path, bool is_guess, listing_sink *add);
listing_sink listing_send;
void listing_flush(uint64_t id);

/* paging.c. The last is told of each frame that is sent. */
int paging_begin(struct file_request *request, int directory);
int paging_go_on(const struct file_request *request);
void paging_note_frame(const struct wire_frame *frame);

/* watches.c */
struct file_watch {
    int number;
    enum {
        WATCH_FILE,
        WATCH_DIRECTORY,
        WATCH_MUTED,   /* a directory of which only a move or removal is reported */
        WATCH_UNKNOWN, /* the mount has been told that all have ended */
    } state;
    uint64_t device, inode;
    char *path;
};

int watches_start(void);
int watches_descriptor(void);

/* Valid until one is added or removed. NULL if there is none. */
struct file_watch *watches_find(int number);
void watches_remove(struct file_watch *watch);
void watches_invalidate_all(void);

/* Each returns the watch, or 0 if the file's changes cannot be told. */
int watches_add_directory(int fd, const char *path);
int watches_add_file(int directory, const char *name, const char *path);
void watches_rename(const char *old_path, const char *new_path);

/* reports.c */
void reports_send(const struct guest_stat *shown); /* all that has changed; `shown` may be NULL */
void reports_renew(void);                          /* a request has made room for more */
void reports_drop_watch(int number);

/* handles.c */
struct open_handle *handles_find(uint64_t number);
struct open_handle *handles_find_watched(int watch);
bool handles_match(const struct file_request *request, const struct guest_stat *stat);
int handles_open(struct file_request *request);
void handles_close(struct open_handle *handle);
void handles_show(struct file_request *request); /* as the answer's subject, watched from now on */

/* changes.c. These take the place of the path, and with a `count` of 2 that of the target too. */
typedef int place_handler(struct file_request *request, const struct file_place places[]);
place_handler serve_make, serve_link, serve_remove, serve_rename;
int changes_at_places(struct file_request *request, place_handler *change, size_t count);
int changes_set_attributes(const struct file_request *request, int fd);

/* staging.c. The second puts what came earlier before a request's data, until the third. */
bool staging_take(const struct wire_frame *frame);
bool staging_complete(struct file_request *request);
void staging_drop(uint64_t id);

/* guards.c, for the changes of `write_behind`. `field` is the first of a struct file_guard. */
int guards_check(const struct file_request *request, int directory, const char *name,
                 enum files_field field);
int guards_begin_change(const struct file_request *request); /* EALREADY if it has been made */
void guards_end_change(const struct file_request *request, int code);

/* workers.c: a thread for each request that may take long. */
struct file_work {
    uint64_t fields[WIRE_FIELDS_MAX];
    int fd, other_fd; /* its own copies */
    uint64_t figure;
};

int workers_start(void);
int workers_run(const struct file_request *request, int fd, int other_fd,
                int (*work)(struct file_work *work));
void workers_cancel(uint64_t id, uint64_t handle); /* a lock that has either */
void workers_collect(void);
int workers_poll(void); /* returns the milliseconds until it is due again, or -1 */
