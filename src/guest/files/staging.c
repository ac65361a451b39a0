/* The data of writes that have arrived in part. Their pieces take turns with other requests. */
#include "server.h"

#include <stdlib.h>
#include <string.h>

struct staged_write {
    struct staged_write *next;
    uint64_t id;
    size_t size, total;
    uint8_t *data;
};

/* `staged_size` is the sum of their totals. */
static struct staged_write *writes;
static size_t staged_size;

/* Mostly there is one at a time, which then needs no fresh pages. */
static uint8_t usual_room[FILE_WRITE_BYTES_MAX];
static bool is_usual_room_taken;

static struct staged_write **find(uint64_t id) {
    struct staged_write **link = &writes;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

static struct staged_write *create(uint64_t id, uint64_t total) {
    if (total > FILE_WRITE_BYTES_MAX || total > FILES_STAGED_MAX - staged_size)
        return NULL;
    struct staged_write *write = malloc(sizeof *write + (is_usual_room_taken ? total : 0));
    if (!write)
        return NULL;
    *write = (struct staged_write){NULL, id, 0, total,
                                   is_usual_room_taken ? (uint8_t *)(write + 1) : usual_room};
    is_usual_room_taken = true;
    staged_size += total;
    return write;
}

static bool add(struct staged_write *write, const void *bytes, size_t size) {
    if (!write || size > write->total - write->size)
        return false;
    memcpy(write->data + write->size, bytes, size);
    write->size += size;
    return true;
}

bool staging_take(const struct wire_frame *frame) {
    struct staged_write **link = find(frame->id);
    if (!*link)
        *link = create(frame->id, frame->fields[DATA_TOTAL]);
    return add(*link, frame->bytes, frame->size);
}

bool staging_complete(struct file_request *request) {
    struct staged_write *write = *find(request->id);
    if (!write)
        return true;
    bool is_whole = add(write, request->data, request->data_size) && write->size == write->total;
    request->data = write->data;
    request->data_size = write->size;
    return is_whole;
}

void staging_drop(uint64_t id) {
    struct staged_write **link = find(id), *write = *link;
    if (!write)
        return;
    *link = write->next;
    staged_size -= write->total;
    is_usual_room_taken &= write->data != usual_room;
    free(write);
}
