/* A file operation as the file server's frames, and its answer as values. No input or output. */
#pragma once

#include "miosafs/core/guest/files.h"

#define ANSWER_NAMES_MAX 1000000
#define ANSWER_BYTES_MAX ((size_t)128 * 1024 * 1024)

/* Appends its frame, which has a write's data from `data_sent` on. The rest must go before it. */
void file_message_append(GByteArray *out, uint64_t id, const struct file_op *op, size_t data_sent);
void file_message_append_data(GByteArray *out, uint64_t id, const struct file_batch *batch,
                              size_t offset, size_t size);

/* Takes FILES_REPORT. The name points into the frame, and the caller frees the target. */
bool file_report_decode(const struct wire_frame *frame, struct file_report *report);

/* Set the first two fields and zero the rest. */
struct file_answer {
    enum file_op_kind kind;
    size_t content_max;
    GByteArray *content;
    GBytes *whole_content;
    GPtrArray *listings;
    struct dir_listing *unfinished;
    size_t names, bytes;
    struct dir_entry subject;
    struct guest_stat directory, origin;

    /* Of a read in pieces. */
    enum {
        PIECES_NONE,
        PIECES_GOING_ON,
        PIECES_ENDED, /* with an error or the file's end, so that later ones do not count */
    } pieces;
    struct guest_stat first;
    uint64_t code;
    bool has_opened, is_torn;
};

/* Takes FILES_ENTRIES or FILES_CONTENT. False if it breaks a rule. */
bool file_answer_take(struct file_answer *answer, const struct wire_frame *frame);

/*
 * Takes the FILES_DONE of each piece of a read, by which `wanted` bytes should have come. False if
 * no later piece is worth asking for. The last is then concluded as well.
 */
bool file_answer_take_piece(struct file_answer *answer, const struct wire_frame *done,
                            size_t wanted);
void file_answer_note_report(struct file_answer *answer, const struct file_report *report);

/* Takes FILES_DONE. `result` points into the answer, or at `fault` if this returns false. */
bool file_answer_conclude(struct file_answer *answer, const struct wire_frame *done,
                          struct file_result *result, struct fault *fault);
void file_answer_finish(struct file_answer *answer);
