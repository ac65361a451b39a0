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
    HOME_FOR_KEEPING, /* likely to outlast a stop */
};

/* Of `name` in that directory, which it `makes` if it must; or NULL. Valid until the next call. */
const char *home_path(enum home_purpose purpose, size_t rank, bool makes, const char *name);

/*
 * Makes a new file in the first directory where `fill` succeeds. Returns its path, to free, or
 * NULL. `*fd` stays open.
 */
char *home_create(enum home_purpose purpose, const char *name, int *fd,
                  bool (*fill)(int fd, void *context), void *context);

/* Visits each file whose name begins with `prefix`, and gives the rest of the name too. */
void home_list(enum home_purpose purpose, const char *prefix,
               void (*visit)(const char *path, const char *rest));

/*
 * The epoch stays the same for as long as no job has vanished, but by a close. A holder that ends
 * in order leaves it to the next.
 */
uint64_t home_epoch(void);
void home_new_epoch(void);
void home_inherit_epoch(void);
void home_leave_epoch(void);

/* Where a file server notes which changes of that journal it has made. As home_path, or empty. */
const char *home_journal_path(uint64_t journal);
