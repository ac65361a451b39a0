#include "file_messages.h"

#include "miosafs/core/guest/channel/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define LISTINGS_MAX 64
#define BLOCK_SIZE_MAX (1 << 30)

void file_message_append_data(GByteArray *out, uint64_t id, const struct file_batch *batch,
                              size_t offset, size_t size) {
    stream_append_frame(
        out,
        &(struct wire_frame){
            FILES_DATA, id, {[DATA_TOTAL] = batch->bytes->len}, batch->bytes->data + offset, size});
}

void file_message_append(GByteArray *out, uint64_t id, const struct file_op *op, size_t data_sent) {
    const struct file_attributes *attributes = &op->attributes;
    bool names_inode =
        (op->options & (FILE_OPENS | FILE_OPENS_ANY)) == FILE_OPENS || op->options & FILE_IS_BEHIND;
    bool sets = op->kind == OP_WRITE || op->kind == OP_SET_ATTRIBUTES;
    g_autoptr(GString) bytes = g_string_append_c(g_string_new(op->path), '\0');
    g_string_append_c(g_string_append(bytes, op->target ? op->target : ""), '\0');
    struct wire_frame frame = {
        (uint8_t)(FILES_REQUEST + (int)op->kind),
        id,
        .fields =
            {
                [FIELD_OPTIONS] = op->options,
                [FIELD_HANDLE] = op->handle,
                [FIELD_OFFSET] = (uint64_t)op->offset,
                [FIELD_SIZE] = (uint64_t)op->size,
                [FIELD_HOW] = (uint64_t)op->how,
                [FIELD_FLAGS] = (uint64_t)op->flags,
                [FIELD_MODE] = op->mode,
                [FIELD_INODE] = names_inode ? op->known.inode : 0,
                [FIELD_GENERATION] = names_inode ? op->known.generation : 0,
                [FIELD_OTHER_HANDLE] = op->other_handle,
                [FIELD_JOURNAL] = op->journal,
                [FIELD_NUMBER] = op->number,
                [FIELD_GUARD] = op->guard.size,
                op->guard.mtime,
                op->guard.ctime,
                [FIELD_TARGET_GUARD] = op->target_guard.size,
                op->target_guard.mtime,
                op->target_guard.ctime,
            },
    };
    const int64_t wanted[] = {attributes->mode + 1, attributes->atime.tv_sec,
                              attributes->atime.tv_nsec, attributes->mtime.tv_sec,
                              attributes->mtime.tv_nsec};
    if (sets)
        memcpy(&frame.fields[FIELD_NEW_MODE], wanted, sizeof wanted);
    if (op->batch) {
        const GArray *steps = op->batch->steps;
        const GByteArray *data = op->batch->bytes;
        frame.fields[FIELD_SIZE] = steps->len;
        if (steps->len > 0)
            g_string_append_len(bytes, steps->data,
                                (gssize)(steps->len * sizeof(struct file_step)));
        if (data->len > data_sent)
            g_string_append_len(bytes, (const char *)data->data + data_sent,
                                (gssize)(data->len - data_sent));
    }
    frame.bytes = bytes->str;
    frame.size = bytes->len;
    stream_append_frame(out, &frame);
}

/* An empty target is that of a link which the guest may not read. */
static struct dir_entry copy_entry(const struct files_entry *entry) {
    return (struct dir_entry){entry->stat,
                              S_ISLNK(entry->stat.mode) ? g_strdup(entry->target) : NULL};
}

bool file_report_decode(const struct wire_frame *frame, struct file_report *report) {
    struct files_entry entry;
    if (frame->fields[0] > REPORT_ALL_UNWATCHED || frame->id > INT32_MAX ||
        !files_entry_decode(frame->bytes, frame->size, &entry))
        return false;
    *report = (struct file_report){(enum file_report_kind)frame->fields[0], (uint32_t)frame->id,
                                   entry.name, copy_entry(&entry)};
    return true;
}

static bool is_too_large(const struct file_answer *answer) {
    return answer->kind == OP_LIST &&
           (answer->names > ANSWER_NAMES_MAX || answer->bytes > ANSWER_BYTES_MAX);
}

static bool take_entry(struct file_answer *answer, const struct files_entry *entry) {
    if (!answer->unfinished)
        answer->unfinished = dir_listing_create();
    if (!answer->listings)
        answer->listings = g_ptr_array_new_with_free_func(dir_listing_destroy);
    if (g_str_equal(entry->name, ".")) {
        answer->unfinished->self = entry->stat;
        g_ptr_array_add(answer->listings, g_steal_pointer(&answer->unfinished));
        return answer->listings->len <= LISTINGS_MAX;
    }
    if (!entry->stat.mode) {
        g_hash_table_remove(answer->unfinished->entries, entry->name);
        return true;
    }
    struct dir_entry known = copy_entry(entry);
    answer->names += g_hash_table_insert(answer->unfinished->entries, g_strdup(entry->name),
                                         g_memdup2(&known, sizeof known)) != 0;
    return true;
}

bool file_answer_take(struct file_answer *answer, const struct wire_frame *frame) {
    const uint8_t *bytes = frame->bytes;
    if (frame->type == FILES_CONTENT) {
        if ((answer->bytes += frame->size) > answer->content_max)
            return false;
        if (!answer->content)
            answer->content = g_byte_array_sized_new((guint)frame->size);
        if (answer->pieces != PIECES_ENDED)
            g_byte_array_append(answer->content, bytes, (guint)frame->size);
        return true;
    }
    if (frame->type != FILES_ENTRIES || answer->kind != OP_LIST)
        return false;
    answer->bytes += frame->size;
    for (size_t at = 0, used; at < frame->size && !is_too_large(answer); at += used) {
        struct files_entry entry;
        if (!(used = files_entry_decode(bytes + at, frame->size - at, &entry)) ||
            !take_entry(answer, &entry))
            return false;
    }
    return answer->bytes <= 8 * ANSWER_BYTES_MAX;
}

static void compare_piece(struct file_answer *answer, const struct guest_stat *stat) {
    if (answer->pieces == PIECES_NONE)
        answer->first = *stat;
    if (!guest_stat_is_same_file(&answer->first, stat))
        answer->code = ESTALE;
    answer->is_torn |= !guest_stat_is_same_version(&answer->first, stat) ||
                       file_guard_time(answer->first.ctime) != file_guard_time(stat->ctime) ||
                       answer->first.traits & TRAIT_RACY;
}

bool file_answer_take_piece(struct file_answer *answer, const struct wire_frame *done,
                            size_t wanted) {
    struct files_entry entry;
    answer->has_opened |= done->fields[DONE_HAS_OPENED] != 0;
    if (!answer->code && !(answer->code = done->fields[DONE_ERRNO])) {
        if (files_entry_decode(done->bytes, done->size, &entry))
            compare_piece(answer, &entry.stat);
        else
            answer->code = EIO;
    }
    bool goes_on = answer->pieces != PIECES_ENDED && !answer->code && answer->bytes >= wanted;
    answer->pieces = goes_on ? PIECES_GOING_ON : PIECES_ENDED;
    return goes_on;
}

/* A write need not move the times: it may come in the same tick, or through a mapping. */
void file_answer_note_report(struct file_answer *answer, const struct file_report *report) {
    answer->is_torn |=
        report->kind == REPORT_MODIFIED && report->entry.stat.inode == answer->first.inode;
}

/* Some errno values, such as ENOSYS, change what the kernel does next, so only known ones pass. */
static bool explain_refusal(uint64_t code, struct fault *fault) {
    const struct file_refusal *row = file_refusals;
    while (row->code && ((uint64_t)row->code != code || code == EIO))
        row++;
    if (code == FILES_CONFLICT)
        return fault_set(fault, EBUSY, "compare the two, and keep one",
                         "the guest has changed the file since, and keeps its own");
    if (code == FILES_IN_DOUBT)
        return fault_set(fault, EIO, "it may have taken effect: look before you repeat it",
                         "the guest had begun it, and did not finish");
    if (code == FILES_NO_ROOT)
        return fault_set(fault, EIO, "make it with a command",
                         "the guest has no " GUEST_ROOT ", and it cannot be made");
    return fault_set(fault, row->code ? row->code : EIO, row->code ? row->cure : "try again",
                     "the guest says: %s", g_strerror(code < EHWPOISON ? (int)code : EIO));
}

static bool take_records(struct file_answer *answer, const struct wire_frame *done,
                         struct file_result *result) {
    struct files_entry entry;
    for (size_t at = 0, used; at < done->size; at += used) {
        if (!(used =
                  files_entry_decode((const uint8_t *)done->bytes + at, done->size - at, &entry)))
            return false;
        if (g_str_equal(entry.name, FILES_SUBJECT) && !result->subject) {
            answer->subject = copy_entry(&entry);
            result->subject = &answer->subject;
        } else if (!S_ISDIR(entry.stat.mode)) {
            return false;
        } else if (g_str_equal(entry.name, FILES_DIRECTORY)) {
            answer->directory = entry.stat;
            result->directory = &answer->directory;
        } else {
            answer->origin = entry.stat;
            result->origin = &answer->origin;
        }
    }
    return true;
}

static bool is_of_its_kind(const struct file_answer *answer, const struct file_result *result) {
    const uint64_t *figures = result->figures;
    switch (answer->kind) {
    case OP_LIST:
        for (guint i = 0; answer->listings && i < answer->listings->len; i++) {
            if (!S_ISDIR(((const struct dir_listing *)answer->listings->pdata[i])->self.mode))
                return false;
        }
        return answer->listings && answer->listings->len > 0;
    case OP_STATFS:
        return figures[0] > 0 && figures[0] <= BLOCK_SIZE_MAX;
    case OP_READ:
        return result->subject && S_ISREG(result->subject->stat.mode);
    case OP_TEST_LOCK:
        return figures[0] <= F_UNLCK && figures[1] <= INT64_MAX &&
               figures[2] <= INT64_MAX - figures[1];
    default:
        return figures[0] <= INT64_MAX;
    }
}

bool file_answer_conclude(struct file_answer *answer, const struct wire_frame *done,
                          struct file_result *result, struct fault *fault) {
    uint64_t code = answer->code ? answer->code : done->fields[DONE_ERRNO];
    struct file_result failure = {fault, .has_opened = answer->has_opened ||
                                                       done->fields[DONE_HAS_OPENED] != 0};
    struct file_result success = {NULL, failure.has_opened, .listings = answer->listings,
                                  .is_torn = answer->is_torn};
    memcpy(success.figures, &done->fields[DONE_FIGURES], sizeof success.figures);
    *result = failure;
    if (code)
        return explain_refusal(code, fault);
    if (is_too_large(answer) || !take_records(answer, done, &success) ||
        !is_of_its_kind(answer, &success)) {
        *fault = is_too_large(answer) ? file_listing_too_large : file_answer_malformed;
        return false;
    }
    success.content = answer->whole_content =
        answer->content ? g_byte_array_free_to_bytes(g_steal_pointer(&answer->content))
                        : g_bytes_new(NULL, 0);
    *result = success;
    return true;
}

void file_answer_finish(struct file_answer *answer) {
    g_clear_pointer(&answer->content, g_byte_array_unref);
    g_clear_pointer(&answer->whole_content, g_bytes_unref);
    g_clear_pointer(&answer->listings, g_ptr_array_unref);
    g_clear_pointer(&answer->unfinished, dir_listing_destroy);
    g_clear_pointer(&answer->subject.target, g_free);
}
