/* What watches.c keeps, and reports.c reads. */
#pragma once

#include "server.h"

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

int watches_descriptor(void);

/* Valid until one is added or removed. NULL if there is none. */
struct file_watch *watches_find(int number);
void watches_remove(struct file_watch *watch);
void watches_invalidate_all(void);
