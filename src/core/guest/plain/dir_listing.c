#include "miosafs/core/guest/plain/dir_listing.h"

#include "miosafs/base/text.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

/*
 * A listing is a series of strings, each ended by a NUL:
 *
 *   the records    `/FIGURES ./NAME\n` for each file, and last for `.`; only a slash cannot occur
 *                  in a name, so slashes are what divides them
 *   for each link  `./NAME`, then `TARGET\n`
 *   for each other that the user does not own, or may not read or write
 *                  `!/NAME`, then those of the letters `rwxO` that apply
 *   an empty one
 *
 * BusyBox gives fractions of a second only inside %y and %z, and a letter for %W.
 */
const char dir_listing_shell_function[] =
    "show() { stat -c '/%f %s %i %h %b %d %X %Y %Z %.3W %y %z %n' \"$@\" ./.; printf '\\0'\n"
    "for n in \"$@\" ./.; do if [ -h \"$n\" ]; then printf '%s\\0' \"$n\"; readlink \"$n\"\n"
    "elif [ -O \"$n\" -a -r \"$n\" -a -w \"$n\" ]; then continue; else printf '!%s\\0' \"${n#.}\"\n"
    "for r in r w x O; do [ -$r \"$n\" ] && printf $r; done; fi; printf '\\0'; done\n"
    "printf '\\0'; }\n";

enum figure {
    MODE,
    SIZE,
    INODE,
    LINKS,
    BLOCKS,
    DEVICE,
    ATIME,
    MTIME,
    CTIME,
    BIRTH,
    CLOCKS /* `DATE CLOCK ZONE` twice; or only seconds, for a time that has no date */
};

#define FIGURES_BYTES_MAX 320
#define SAID_BYTES_MAX 200

/* Takes the fraction from the next of `*clocks` that has one, if any does. */
static bool parse_time(const char *seconds, char ***clocks, struct timespec *time) {
    int64_t whole, fraction = 0;
    const char *point = NULL;
    while (clocks && **clocks && !point)
        point = strchr(*(*clocks)++, '.');
    if (!text_to_number(seconds, INT64_MIN, INT64_MAX, &whole) ||
        (point && (strlen(point + 1) != 9 || !text_to_number(point + 1, 0, 999999999, &fraction))))
        return false;
    *time = (struct timespec){whole, fraction};
    return true;
}

static uint64_t parse_birth(const char *word) {
    g_auto(GStrv) parts = g_strsplit(word, ".", 2);
    g_autofree char *digits = g_strjoinv("", parts);
    guint64 birth;
    return g_ascii_string_to_unsigned(digits, 10, 0, G_MAXUINT64, &birth, NULL) ? birth : 0;
}

static bool parse_figures(const char *text, size_t size, struct guest_stat *stat) {
    if (size > FIGURES_BYTES_MAX)
        return false;
    g_autofree char *copy = g_strndup(text, size);
    g_auto(GStrv) words = g_strsplit(copy, " ", -1);
    guint64 mode, links;
    if (g_strv_length(words) < CLOCKS + 2 ||
        !g_ascii_string_to_unsigned(words[MODE], 16, 1, S_IFMT | ALLPERMS, &mode, NULL) ||
        !g_ascii_string_to_unsigned(words[LINKS], 10, 0, G_MAXUINT32, &links, NULL))
        return false;
    char **clocks = words + CLOCKS;
    stat->mode = (mode_t)mode;
    stat->links = (uint32_t)links;
    stat->birth = parse_birth(words[BIRTH]);
    stat->traits =
        TRAIT_OWNED | TRAIT_READABLE | TRAIT_WRITABLE | (mode & 0111 ? TRAIT_EXECUTABLE : 0);
    return text_to_number(words[SIZE], 0, INT64_MAX, &stat->size) &&
           text_to_number(words[BLOCKS], 0, INT64_MAX, &stat->blocks) &&
           g_ascii_string_to_unsigned(words[INODE], 10, 0, G_MAXUINT64, &stat->inode, NULL) &&
           g_ascii_string_to_unsigned(words[DEVICE], 10, 0, G_MAXUINT64, &stat->device, NULL) &&
           parse_time(words[ATIME], NULL, &stat->atime) &&
           parse_time(words[MTIME], &clocks, &stat->mtime) &&
           parse_time(words[CTIME], &clocks, &stat->ctime);
}

/* The bytes from `*at` up to the next `end`, which is passed. NULL if there is no such byte. */
static const char *take(const char **at, const char *limit, char end, size_t *size) {
    const char *start = *at;
    const char *found = memchr(start, end, (size_t)(limit - start));
    if (!found)
        return NULL;
    *size = (size_t)(found - start);
    *at = found + 1;
    return start;
}

static bool parse_records(const char *at, const char *limit, struct dir_listing *listing) {
    if (at == limit || *at++ != '/')
        return false;
    for (;;) {
        size_t size;
        struct dir_entry entry = {0};
        const char *figures = take(&at, limit, '/', &size);
        if (!figures || size < 2 || memcmp(figures + size - 2, " .", 2) != 0 ||
            !parse_figures(figures, size - 2, &entry.stat))
            return false;
        const char *line = take(&at, limit, '/', &size);
        if (!line) {
            listing->self = entry.stat;
            return limit - at == 2 && memcmp(at, ".\n", 2) == 0 && S_ISDIR(entry.stat.mode);
        }
        if (size < 2 || size - 1 > NAME_MAX || line[size - 1] != '\n')
            return false;
        g_autofree char *name = g_strndup(line, size - 1);
        if (!g_str_equal(name, ".") && !g_str_equal(name, ".."))
            g_hash_table_insert(listing->entries, g_steal_pointer(&name),
                                g_memdup2(&entry, sizeof entry));
    }
}

static uint32_t parse_rights(const char *letters) {
    return (strchr(letters, 'r') ? TRAIT_READABLE : 0U) |
           (strchr(letters, 'w') ? TRAIT_WRITABLE : 0U) |
           (strchr(letters, 'x') ? TRAIT_EXECUTABLE : 0U) |
           (strchr(letters, 'O') ? TRAIT_OWNED : 0U);
}

static bool parse_remarks(const char **at, const char *limit, struct dir_listing *listing) {
    size_t size;
    for (const char *name; (name = take(at, limit, '\0', &size));) {
        if (size == 0)
            return true;
        const char *remark = take(at, limit, '\0', &size);
        bool is_target = g_str_has_prefix(name, "./");
        if (!remark || (!is_target && !g_str_has_prefix(name, "!/")))
            return false;
        struct dir_entry *entry = g_hash_table_lookup(listing->entries, name + 2);
        if (!is_target && (entry || g_str_equal(name, "!/.")))
            (entry ? &entry->stat : &listing->self)->traits = parse_rights(remark);
        else if (entry && S_ISLNK(entry->stat.mode) && !entry->target && size > 1 &&
                 size <= PATH_MAX)
            entry->target = g_strndup(remark, size - 1);
    }
    return false;
}

/* It went between `stat` and `readlink`. */
static gboolean is_link_without_target(void *name G_GNUC_UNUSED, void *value,
                                       void *context G_GNUC_UNUSED) {
    const struct dir_entry *entry = value;
    return S_ISLNK(entry->stat.mode) && !entry->target;
}

GPtrArray *dir_listing_parse(const char *bytes, size_t size) {
    if (size == 0)
        return NULL;
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(dir_listing_destroy);
    for (const char *at = bytes, *limit = bytes + size; at < limit;) {
        struct dir_listing *listing = dir_listing_create();
        g_ptr_array_add(all, listing);
        const char *records = take(&at, limit, '\0', &size);
        if (!records || !parse_records(records, records + size, listing) ||
            !parse_remarks(&at, limit, listing))
            return NULL;
        g_hash_table_foreach_remove(listing->entries, is_link_without_target, NULL);
    }
    return g_steal_pointer(&all);
}

void dir_listing_explain_failure(const char *bytes, size_t size, struct fault *fault) {
    size_t kept = MIN(size, SAID_BYTES_MAX);
    g_autofree char *tail = g_strchomp(g_strndup(kept ? bytes + size - kept : "", kept));
    const char *line = strrchr(tail, '\n') ? strrchr(tail, '\n') + 1 : tail;
    fault_set(fault, EIO, "try again", "the guest says: %s", *line ? line : "nothing");
    for (const struct file_refusal *row = file_refusals; row->ending; row++) {
        if (g_str_has_suffix(line, row->ending))
            fault_set(fault, row->code, row->cure, "the guest says: %s", line);
    }
}
