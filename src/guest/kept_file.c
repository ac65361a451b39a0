#include "miosafs/guest/kept_file.h"

#include "miosafs/guest/loop.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* For a frame with every field. */
#define STATE_ROOM 256

uint64_t kept_file_output_at(const char *name, size_t script_size) {
    return STATE_ROOM +
           wire_encoded_size(&(struct wire_frame){.size = strlen(name) + 1 + script_size});
}

static bool write_frame(int fd, const struct wire_frame *frame, uint64_t offset) {
    size_t size = wire_encoded_size(frame);
    uint8_t *bytes = memory_resize(NULL, size);
    wire_encode(frame, bytes);
    bool is_written = write_whole(fd, bytes, size, offset);
    free(bytes);
    return is_written;
}

bool kept_file_describe(int fd, const char *name, const char *script, size_t script_size) {
    size_t name_size = strlen(name) + 1;
    char *bytes = memcpy(memory_take(name_size + script_size), name, name_size);
    memcpy(bytes + name_size, script, script_size);
    struct wire_frame frame = {WIRE_DESCRIPTION, .bytes = bytes, .size = name_size + script_size};
    bool is_written = write_frame(fd, &frame, STATE_ROOM);
    free(bytes);
    return is_written;
}

bool kept_file_write_state(int fd, uint64_t id, const uint64_t fields[WIRE_FIELDS_MAX]) {
    struct wire_frame frame = {.type = WIRE_STATE, .id = id};
    memcpy(frame.fields, fields, sizeof frame.fields);
    frame.fields[KEPT_FORMAT] = KEPT_FILE_FORMAT;
    return write_frame(fd, &frame, 0);
}

static bool is_in_range(const uint64_t *fields) {
    return fields[KEPT_FORMAT] == KEPT_FILE_FORMAT && fields[KEPT_FIRST] <= fields[KEPT_SAVED] &&
           fields[KEPT_SAVED] <= fields[KEPT_END] && fields[KEPT_END] < KEPT_NUMBER_MAX &&
           fields[KEPT_PHASE] <= PHASE_NO_ROOM && fields[KEPT_CODE] <= INT_MAX &&
           fields[KEPT_LOSS] <= LOSS_COPIED && fields[KEPT_STARTED_MS] < KEPT_NUMBER_MAX &&
           fields[KEPT_PID] <= INT_MAX;
}

static enum kept_reading parse(const uint8_t *head, size_t size, struct kept_file *file) {
    struct wire_frame description;
    size_t used;
    if (size < STATE_ROOM || wire_decode(head, STATE_ROOM, &file->state, &used) != WIRE_DECODED)
        return KEPT_IS_DAMAGED;
    if (file->state.fields[KEPT_FORMAT] > KEPT_FILE_FORMAT)
        return KEPT_IS_NEWER;
    if (!is_in_range(file->state.fields) ||
        wire_decode(head + STATE_ROOM, size - STATE_ROOM, &description, &used) != WIRE_DECODED)
        return KEPT_IS_DAMAGED;
    const char *name = description.bytes;
    size_t name_size = strnlen(name, description.size) + 1;
    if (name_size > MIN(description.size, NAME_MAX + 1))
        return KEPT_IS_DAMAGED;
    file->name = memory_copy(name, name_size);
    file->script_size = description.size - name_size;
    file->script = memory_copy(name + name_size, file->script_size);
    file->output_at = STATE_ROOM + used;
    return KEPT_IS_READ;
}

enum kept_reading kept_file_read(int fd, struct kept_file *file) {
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return KEPT_IS_DAMAGED;
    size_t capacity = (size_t)MIN(status.st_size, 2 * STATE_ROOM + WIRE_BYTES_MAX);
    uint8_t *head = memory_resize(NULL, capacity);
    ssize_t size = pread(fd, head, capacity, 0);
    enum kept_reading outcome = parse(head, (size_t)MAX(size, 0), file);
    free(head);
    if (outcome != KEPT_IS_READ)
        return outcome;
    /* After a power cut, the state may be ahead of the output. */
    uint64_t *fields = file->state.fields;
    uint64_t there = fields[KEPT_FIRST] + (uint64_t)status.st_size - file->output_at;
    file->was_cut = there < fields[KEPT_SAVED];
    fields[KEPT_SAVED] = MIN(fields[KEPT_SAVED], there);
    file->state.bytes = NULL;
    return outcome;
}
