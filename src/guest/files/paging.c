/*
 * A large listing leaves in pieces, as the mount asks for them. Whatever is sent in between may be
 * newer. Then the directory is read again at the end, and the differences follow.
 */
#include "server.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LISTINGS_MAX 4

struct sent_record {
    const char *record; /* it begins with its name */
    uint16_t size;
    bool is_found;
};

/* With no slot or memory for it, a listing leaves at once. */
static struct paged_listing {
    uint64_t id; /* 0 if the slot is free */
    int directory;
    uint8_t *records; /* as they are sent; the last is the directory's own */
    size_t size, room, sent, count;
    size_t first_size; /* of the first piece */
    bool is_overtaken;
    struct sent_record *by_name; /* the other records, during the second reading */
} listings[LISTINGS_MAX];

static struct paged_listing *find(uint64_t id) {
    for (size_t i = 0; i < LISTINGS_MAX; i++) {
        if (listings[i].id == id)
            return &listings[i];
    }
    return NULL;
}

static void release(struct paged_listing *listing) {
    close(listing->directory);
    free(listing->records);
    free(listing->by_name);
    *listing = (struct paged_listing){0};
}

static size_t decode_at(const struct paged_listing *listing, size_t at, struct files_entry *entry) {
    return files_entry_decode(listing->records + at, listing->size - at, entry);
}

/* Up to that offset or just beyond. The directory's own record ends a listing, so it may stay. */
static void send_until(struct paged_listing *listing, size_t end, bool may_end) {
    struct files_entry entry;
    for (size_t used; listing->sent < end && listing->sent < listing->size &&
                      (used = decode_at(listing, listing->sent, &entry)) > 0 &&
                      (may_end || strcmp(entry.name, ".") != 0);
         listing->sent += used)
        listing_send(listing->id, &entry);
}

static bool make_room(struct paged_listing *listing) {
    if (listing->size + FILES_ENTRY_MAX <= listing->room)
        return true;
    size_t room = listing->room ? 2 * listing->room : (size_t)16 * 1024;
    uint8_t *records = room <= FILES_PAGED_MAX ? realloc(listing->records, room) : NULL;
    if (records) {
        listing->records = records;
        listing->room = room;
    }
    return records != NULL;
}

static void keep(uint64_t id, const struct files_entry *entry) {
    struct paged_listing *listing = find(id);
    if (listing && make_room(listing)) {
        listing->size += files_entry_encode(entry, listing->records + listing->size);
        listing->count += strcmp(entry->name, ".") != 0;
        send_until(listing, listing->first_size, true);
        return;
    }
    if (listing) {
        send_until(listing, SIZE_MAX, true);
        release(listing);
    }
    listing_send(id, entry);
}

int paging_begin(struct file_request *request, int directory) {
    struct paged_listing *listing = find(0);
    int own = listing ? fcntl(directory, F_DUPFD_CLOEXEC, 0) : -1;
    if (own >= 0)
        *listing =
            (struct paged_listing){request->id, own, .first_size = request->fields[FIELD_SIZE]};
    int code = listing_read(request->id, directory, request->path, false, keep);
    if (!(listing = find(request->id)))
        return code;
    if (code || listing->sent == listing->size)
        release(listing);
    else
        request->done.fields[DONE_FIGURES] = listing->size - listing->sent;
    return code;
}

static int compare_names(const void *first, const void *second) {
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

static void send_gone(const struct paged_listing *listing) {
    for (size_t i = 0; i < listing->count; i++) {
        if (!listing->by_name[i].is_found)
            listing_send(listing->id,
                         &(struct files_entry){.name = listing->by_name[i].record, .target = ""});
    }
}

static void send_if_changed(uint64_t id, const struct files_entry *entry) {
    const struct paged_listing *listing = find(id);
    uint8_t record[FILES_ENTRY_MAX];
    size_t size = files_entry_encode(entry, record);
    struct sent_record *old =
        bsearch(&entry->name, listing->by_name, listing->count, sizeof *old, compare_names);
    if (old)
        old->is_found = true;
    if (strcmp(entry->name, ".") == 0)
        send_gone(listing);
    if (!old || old->size != size || memcmp(old->record, record, size) != 0)
        listing_send(id, entry);
}

static bool leads_to(const char *path, int directory) {
    struct stat wanted, found;
    int fd = paths_open_directory(path);
    bool is_same = fd >= 0 && fstat(fd, &found) == 0 && fstat(directory, &wanted) == 0 &&
                   found.st_dev == wanted.st_dev && found.st_ino == wanted.st_ino;
    if (fd >= 0)
        close(fd);
    return is_same;
}

/* One that has moved meanwhile gets no watch, so the mount asks again. */
static int read_again(struct paged_listing *listing, const char *path) {
    struct files_entry entry;
    if (!(listing->by_name = calloc(listing->count + 1, sizeof *listing->by_name)))
        return ENOMEM;
    for (size_t i = 0, at = 0; i < listing->count; at += listing->by_name[i++].size)
        listing->by_name[i] = (struct sent_record){(const char *)listing->records + at,
                                                   (uint16_t)decode_at(listing, at, &entry), false};
    qsort(listing->by_name, listing->count, sizeof *listing->by_name, compare_names);
    return listing_read(listing->id, listing->directory,
                        leads_to(path, listing->directory) ? path : NULL, false, send_if_changed);
}

int paging_go_on(const struct file_request *request) {
    struct paged_listing *listing = request->id ? find(request->id) : NULL;
    if (!listing)
        return ESTALE;
    bool ends = request->fields[FIELD_HOW] == LISTING_ENDS;
    send_until(listing, ends ? SIZE_MAX : listing->sent + request->fields[FIELD_SIZE],
               ends && !listing->is_overtaken);
    listing_flush(listing->id);
    int code = ends && listing->is_overtaken ? read_again(listing, request->path) : 0;
    if (ends)
        release(listing);
    return code;
}

void paging_note_frame(const struct wire_frame *frame) {
    for (size_t i = 0; i < LISTINGS_MAX; i++)
        listings[i].is_overtaken |= frame->type == FILES_REPORT || frame->id != listings[i].id;
}
