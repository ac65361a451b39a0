/*
 * The user's private directories in the guest. There is one in each of several places, ranked, as
 * any of them may be full, read-only or cleaned. Every failure here sets errno.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HOME_RANKS 4

enum home_purpose {
    HOME_FOR_NOW,
    HOME_FOR_KEEPING, /* those of them that are likely to outlast a stop */
};

/* Of `name` in that directory, which it `makes` if it must; or NULL. Valid until the next call. */
const char *home_path(enum home_purpose purpose, size_t rank, bool makes, const char *name);

/*
 * Makes a new file in the first directory where `fill` succeeds. Returns its path, to free, or
 * NULL. `*fd` stays open.
 */
char *home_create(enum home_purpose purpose, const char *name, int *fd,
                  bool (*fill)(int fd, void *context), void *context);

/* Calls `each` for the user's files whose names begin with `prefix`, with the rest of the name. */
void home_list(const char *prefix, void (*each)(const char *path, const char *rest));

/* From every directory, but for the file at `spared`, which may be NULL. */
void home_remove(const char *name, const char *spared);

/* The path of `name` beside `path`, to free. */
char *home_sibling(const char *path, const char *name);

/*
 * The epoch is a number that changes whenever a job vanishes other than by its own channel's close.
 * A holder that ends in order leaves it to the next.
 */
uint64_t home_epoch(void);
void home_new_epoch(void);
void home_inherit_epoch(void);
void home_leave_epoch(void);

/* Where a file server notes which changes of that journal it has made. As home_path, or empty. */
const char *home_journal_path(uint64_t journal);
