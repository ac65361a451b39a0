#include "miosafs/fs/temporary.h"

#include <errno.h>
#include <string.h>

#define REMINDER_MS 10000

const struct entry temporary_entry = {0};

struct temporary *temporary_ref(struct temporary *temporary) {
    return g_rc_box_acquire(temporary);
}

static void clear(void *memory) {
    struct temporary *temporary = memory;
    place_finish(&temporary->directory);
    g_byte_array_unref(temporary->content);
    g_free(temporary->name);
}

void temporary_unref(struct temporary *temporary) {
    if (temporary)
        g_rc_box_release_full(temporary, clear);
}

void temporary_remove(struct temporary *temporary) {
    if (!temporary->is_listed)
        return;
    temporary->is_listed = false;
    timer_stop(&temporary->reminder);
    g_queue_unlink(&temporary->directory.fs->temporaries, &temporary->link);
    temporary_unref(temporary);
}

void temporaries_remove_all(struct fs *fs) {
    while (fs->temporaries.head)
        temporary_remove(fs->temporaries.head->data);
}

static void remove_orphans(struct fs *fs) {
    for (GList *link = fs->temporaries.head, *next; link; link = next) {
        struct temporary *temporary = link->data;
        next = link->next;
        if (place_check(&temporary->directory))
            temporary_remove(temporary);
    }
}

struct temporary *temporary_create(const struct place *directory, const char *name,
                                   struct fault *fault) {
    static uint64_t last_serial;
    struct fs *fs = directory->fs;
    remove_orphans(fs);
    if (fs->temporaries.length >= TEMPORARIES_MAX) {
        fault_set(fault, ENOSPC, "remove some; a sandbox's files belong in its workspace/",
                  "the mount holds %d temporary files", TEMPORARIES_MAX);
        return NULL;
    }
    struct temporary *temporary = g_rc_box_new0(struct temporary);
    temporary->directory = place_copy(directory);
    temporary->name = g_strdup(name);
    temporary->serial = ++last_serial;
    temporary->content = g_byte_array_new();
    temporary->is_listed = true;
    temporary->link.data = temporary;
    g_queue_push_tail_link(&fs->temporaries, &temporary->link);
    return temporary;
}

struct temporary *temporary_find(const struct place *directory, const char *name) {
    for (GList *link = directory->fs->temporaries.head; link; link = link->next) {
        struct temporary *temporary = link->data;
        if (place_equal(&temporary->directory, directory) && g_str_equal(temporary->name, name))
            return temporary;
    }
    return NULL;
}

struct place temporary_place(struct temporary *temporary) {
    return (struct place){temporary->directory.fs, &temporary_entry, .temporary = temporary};
}

void temporaries_list(const struct place *directory, GArray *children) {
    for (GList *link = directory->fs->temporaries.head; link; link = link->next) {
        struct place child = temporary_place(link->data);
        if (place_equal(&child.temporary->directory, directory))
            g_array_append_val(children, child);
    }
}

bool temporary_resize(struct temporary *temporary, uint64_t size, struct fault *fault) {
    GByteArray *content = temporary->content;
    guint old_size = content->len;
    if (!temporary->is_listed)
        return fault_set(fault, ESTALE, "finish writing before the rename",
                         "the temporary file was renamed or removed");
    if (size > TEMPORARY_SIZE_MAX)
        return fault_set(fault, EFBIG, "a sandbox's files belong in its workspace/",
                         "a temporary file holds at most %d MiB", TEMPORARY_SIZE_MAX >> 20);
    g_byte_array_set_size(content, (guint)size);
    if (size > old_size)
        memset(content->data + old_size, 0, size - old_size);
    return true;
}

bool temporary_write(struct temporary *temporary, const char *bytes, size_t size, uint64_t offset,
                     struct fault *fault) {
    timer_stop(&temporary->reminder);
    if (!temporary_resize(temporary, MAX(offset + size, temporary->content->len), fault))
        return false;
    memcpy(temporary->content->data + offset, bytes, size);
    return true;
}

/* A misspelt `ctl` or `env` makes a temporary too, and must not pass for a write that worked. */
static void remind(void *context) {
    struct place place = temporary_place(context);
    struct fault note;
    fault_set(&note, 0, "check the name; rename it onto a file here, or remove it",
              "this is only a temporary file in memory, and writing it has done nothing");
    if (!place_check(&place.temporary->directory))
        place_report(&place, NULL, &note);
}

void temporary_expect_rename(struct temporary *temporary) {
    if (temporary->is_listed)
        timer_start(&temporary->reminder, REMINDER_MS, remind, temporary);
}

void temporary_move(struct temporary *temporary, const struct place *directory, const char *name) {
    struct place old_directory = temporary->directory;
    temporary->directory = place_copy(directory);
    place_finish(&old_directory);
    g_free(temporary->name);
    temporary->name = g_strdup(name);
}
