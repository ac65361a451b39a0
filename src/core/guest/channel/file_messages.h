/* A file operation as the file server's frames, and its answer as values. No input or output. */
#pragma once

#include "miosafs/core/guest/files.h"
#include "miosafs/wire/files.h"

#include <sys/statvfs.h>

#define ANSWER_NAMES_MAX 1000000
#define ANSWER_BYTES_MAX ((size_t)128 * 1024 * 1024)

/* Appends it as a frame of that type; a store's data goes between two of them. */
void file_message_append(GByteArray *out, uint8_t type, uint64_t id, const struct file_op *op);
uint8_t file_message_type(enum file_op_kind kind);

/* Set the first field and zero the rest. */
struct file_answer {
    size_t content_max;
    GByteArray *content;
    GPtrArray *inventories;
    struct inventory *unfinished;
    size_t names, bytes;
    struct statvfs space;
};

/* Takes FILES_ENTRIES or FILES_CONTENT. False if it breaks a rule. */
bool file_answer_take(struct file_answer *answer, const struct wire_frame *frame);

/* Takes FILES_DONE. False if the operation failed. */
bool file_answer_conclude(struct file_answer *answer, enum file_op_kind kind,
                          const struct wire_frame *done, struct fault *fault);
void file_answer_finish(struct file_answer *answer);
