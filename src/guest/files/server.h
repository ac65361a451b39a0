/* The file server: a process of its own, so that a slow disk holds up no keystroke. */
#pragma once

#include "miosafs/wire/files.h"

#include <sys/stat.h>

/* The names of this process's unfinished stores begin with this. Nothing reports them. */
extern char temporary_prefix[32];

struct file_request {
    const struct wire_frame *frame;
    uint64_t flags;
    const char *path, *target;
    struct wire_frame *done;
};

/* Each returns an errno, or 0. */
typedef int file_handler(const struct file_request *request);
file_handler serve_list, serve_statfs, serve_read, serve_release, serve_make, serve_remove,
    serve_rename, serve_set, serve_begin, serve_data, serve_commit;

/* server.c */
void server_send(const struct wire_frame *frame);
void server_flush(void);

/* paths.c. The links on the way were followed by the mount, so one that is met here is ENOENT. */
struct file_place {
    int directory;
    char name[FILES_NAME_MAX + 1]; /* `.` for the root */
};

void paths_set_root(const char *root);
int paths_open_directory(const char *path); /* -1 sets errno */
int paths_find(const char *path, struct file_place *place);

/* listing.c: adds the records of `name`, unless that is NULL, and of its directory. */
void listing_show(uint64_t id, int directory, const char *name, uint64_t watch);
void listing_show_open(uint64_t id, int fd, const struct stat *status);
uint64_t listing_identity(int directory, const char *name, const struct stat *status);
bool listing_is_generated(int fd);
bool listing_is_empty(int directory); /* closes it */

/* watches.c */
int watches_start(void);
uint64_t watches_add(int directory); /* 0 if its changes cannot be told */

/* Reports what has changed, but for the mount's own change to these, which may be NULL. */
void watches_report(const struct file_place *first, const struct file_place *second);

/* reading.c */
int reading_open(const struct file_request *request, int *fd);
int handles_find(uint64_t handle);

/* Takes `fd`, in place of any that the handle had. */
bool handles_keep(uint64_t handle, int fd);

/* changes.c */
int changes_set_attributes(const struct file_request *request, int fd);

/* storing.c */
int stores_earlier_failure(const struct file_request *request);
void stores_abandon(void);
