/* Files that tools make beside a writable one, to rename onto it. They are held in memory. */
#pragma once

#include "miosafs/fs/tree.h"

#define TEMPORARIES_MAX 256
#define TEMPORARY_SIZE_MAX (1024 * 1024)

/* Reference-counted. The mount holds one reference for as long as it has a name. */
struct temporary {
    struct place directory;
    char *name;
    uint64_t serial;
    GByteArray *content;
    bool is_listed;
    struct timer reminder;
    GList link;
};

extern const struct entry temporary_entry;

/* Borrowed, or NULL. */
struct temporary *temporary_create(const struct place *directory, const char *name,
                                   struct fault *fault);
struct temporary *temporary_find(const struct place *directory, const char *name);

struct temporary *temporary_ref(struct temporary *temporary);
void temporary_unref(struct temporary *temporary);

/* Borrowed. */
struct place temporary_place(struct temporary *temporary);
void temporaries_list(const struct place *directory, GArray *children);

bool temporary_resize(struct temporary *temporary, uint64_t size, struct fault *fault);
bool temporary_write(struct temporary *temporary, const char *bytes, size_t size, uint64_t offset,
                     struct fault *fault);

/* A writer has closed it. If no rename follows, `errors` says that nothing has happened. */
void temporary_expect_rename(struct temporary *temporary);

void temporary_move(struct temporary *temporary, const struct place *directory, const char *name);
void temporary_remove(struct temporary *temporary);
void temporaries_remove_all(struct fs *fs);
