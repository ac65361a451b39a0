/*
 * The journal of `write_behind`, from values to bytes and back. It is a stored format. A record is
 * its length and its type, in 32 bits each, then a GVariant, and zeros up to a multiple of 8 bytes.
 */
#pragma once

#include "miosafs/core/guest/files.h"

void journal_encode_head(GByteArray *out, const char *server, const char *sandbox_id);
void journal_encode_change(GByteArray *out, const struct file_op *op);

/* `step` is NULL if only the attributes have changed. They replace the change's earlier ones. */
void journal_encode_step(GByteArray *out, uint64_t number, const struct file_step *step,
                         const void *bytes, const struct file_attributes *attributes);
void journal_encode_end(GByteArray *out, uint64_t number);

/* `op` points to the rest. Its handle only tells which writes came from one descriptor. */
struct journal_change {
    struct file_op op;
    char *path, *target;
    struct file_batch batch;
};

struct journal_content {
    char *server, *sandbox_id;
    GPtrArray *changes; /* that have not ended, in order */
};

/* It reads up to a record that is cut short. False if the format is not this release's. */
bool journal_decode(GBytes *bytes, struct journal_content *content);
void journal_content_finish(struct journal_content *content);
