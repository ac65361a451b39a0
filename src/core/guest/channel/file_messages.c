#include "file_messages.h"

#include "miosafs/core/guest/channel/stream.h"

#include <errno.h>
#include <string.h>

#define INVENTORIES_MAX 64
#define BLOCK_SIZE_MAX (1 << 30)

uint8_t file_message_type(enum file_op_kind kind) {
    static const uint8_t types[] = {
        [OP_LIST] = FILES_LIST,    [OP_READ] = FILES_READ,          [OP_STATFS] = FILES_STATFS,
        [OP_MAKE] = FILES_MAKE,    [OP_REMOVE] = FILES_REMOVE,      [OP_RENAME] = FILES_RENAME,
        [OP_STORE] = FILES_COMMIT, [OP_SET_ATTRIBUTES] = FILES_SET, [OP_RELEASE] = FILES_RELEASE,
    };
    return types[kind];
}

void file_message_append(GByteArray *out, uint8_t type, uint64_t id, const struct file_op *op) {
    const struct file_attributes *attributes = &op->attributes;
    g_autoptr(GString) bytes = g_string_append_c(g_string_new(op->path), '\0');
    g_string_append(bytes, op->target ? op->target : "");
    for (guint i = 0; op->below && i < op->below->len; i++)
        g_string_append(g_string_append_c(bytes, '/'), op->below->pdata[i]);
    unsigned flags = (op->may_replace ? FLAG_MAY_REPLACE : 0U) |
                     (op->shows_before ? FLAG_SHOWS_BEFORE : 0U) |
                     (attributes->mode >= 0 ? FLAG_SETS_MODE : 0U) |
                     (op->appends ? FLAG_APPENDS : 0U) | (op->in_place ? FLAG_IN_PLACE : 0U) |
                     (op->allocates ? FLAG_ALLOCATES : 0U) | (op->forces ? FLAG_FORCES : 0U) |
                     (op->keeps_length ? FLAG_KEEPS_LENGTH : 0U) | (op->is_new ? FLAG_IS_NEW : 0U);
    struct wire_frame frame = {
        type,
        id,
        {
            [FIELD_FLAGS] = flags,
            [FIELD_OFFSET] = (uint64_t)(op->kind == OP_STORE ? op->base : op->offset),
            [FIELD_SIZE] = (uint64_t)op->size,
            [FIELD_HANDLE] = op->handle,
            [FIELD_INODE] = op->inode,
            [FIELD_SUBJECT] = op->subject,
            [FIELD_MODE] = op->mode,
            [FIELD_NEW_MODE] = (uint64_t)MAX(attributes->mode, 0),
            [FIELD_ATIME] = (uint64_t)attributes->atime.tv_sec,
            (uint64_t)attributes->atime.tv_nsec,
            [FIELD_MTIME] = (uint64_t)attributes->mtime.tv_sec,
            (uint64_t)attributes->mtime.tv_nsec,
        },
        bytes->str,
        bytes->len + 1,
    };
    stream_append_frame(out, &frame);
}

static bool is_too_large(const struct file_answer *answer) {
    return answer->names > ANSWER_NAMES_MAX || answer->bytes > ANSWER_BYTES_MAX;
}

static bool take_entry(struct file_answer *answer, const struct files_entry *entry) {
    struct guest_stat stat = {
        (mode_t)entry->mode,    (int64_t)entry->size, entry->inode,
        entry->times[0],        entry->times[1],      entry->times[2],
        (uint32_t)entry->watch, entry->is_racy != 0,  entry->is_generated != 0,
    };
    if (!answer->unfinished)
        answer->unfinished = inventory_create();
    if (!answer->inventories)
        answer->inventories = g_ptr_array_new_with_free_func(inventory_destroy);
    if (g_str_equal(entry->name, ".")) {
        answer->unfinished->self = stat;
        g_ptr_array_add(answer->inventories, g_steal_pointer(&answer->unfinished));
        return answer->inventories->len <= INVENTORIES_MAX;
    }
    answer->names++;
    /* An empty target is that of a link which the guest may not read. */
    struct inventory_entry known = {stat, S_ISLNK(stat.mode) ? g_strdup(entry->target) : NULL};
    g_hash_table_insert(answer->unfinished->entries, g_strdup(entry->name),
                        g_memdup2(&known, sizeof known));
    return true;
}

bool file_answer_take(struct file_answer *answer, const struct wire_frame *frame) {
    const uint8_t *bytes = frame->bytes;
    if (frame->type == FILES_CONTENT) {
        if (!answer->content)
            answer->content = g_byte_array_sized_new((guint)frame->size);
        return g_byte_array_append(answer->content, bytes, (guint)frame->size)->len <=
               answer->content_max;
    }
    answer->bytes += frame->size;
    for (size_t at = 0, used; at < frame->size && !is_too_large(answer); at += used) {
        struct files_entry entry;
        if (!(used = files_entry_decode(bytes + at, frame->size - at, &entry)) ||
            !take_entry(answer, &entry))
            return false;
    }
    return answer->bytes <= 8 * ANSWER_BYTES_MAX;
}

/* Some errno values would have the kernel change its ways, so only known ones pass. */
static bool explain_refusal(uint64_t code, struct fault *fault) {
    const struct file_refusal *row = file_refusals;
    while (row->code && ((uint64_t)row->code != code || code == EIO))
        row++;
    if (code == ENOMEDIUM)
        return fault_set(fault, EIO, "make it with a command",
                         "the guest has no " GUEST_ROOT ", and it cannot be made");
    return fault_set(fault, row->code ? row->code : EIO, row->code ? row->cure : "try again",
                     "the guest says: %s", g_strerror(code < EHWPOISON ? (int)code : EIO));
}

static bool is_of_its_kind(const struct file_answer *answer, enum file_op_kind kind) {
    if (kind == OP_STATFS)
        return answer->space.f_frsize > 0 && answer->space.f_frsize <= BLOCK_SIZE_MAX;
    for (guint i = 0; answer->inventories && i < answer->inventories->len; i++) {
        mode_t type = ((const struct inventory *)answer->inventories->pdata[i])->self.mode & S_IFMT;
        if (type != (kind == OP_READ ? S_IFREG : S_IFDIR))
            return false;
    }
    return answer->inventories && answer->inventories->len > 0;
}

bool file_answer_conclude(struct file_answer *answer, enum file_op_kind kind,
                          const struct wire_frame *done, struct fault *fault) {
    const uint64_t *fields = done->fields;
    answer->space = (struct statvfs){
        fields[DONE_BLOCK_SIZE],  fields[DONE_BLOCK_SIZE],       fields[DONE_BLOCKS],
        fields[DONE_BLOCKS_FREE], fields[DONE_BLOCKS_AVAILABLE], fields[DONE_INODES],
        fields[DONE_INODES_FREE], .f_namemax = FILES_NAME_MAX,
    };
    if (fields[DONE_ERRNO])
        return explain_refusal(fields[DONE_ERRNO], fault);
    if (is_too_large(answer))
        return fault_set(fault, E2BIG, "use a command in exec/",
                         "the directory is too large to list");
    return is_of_its_kind(answer, kind) ||
           fault_set(fault, EIO, "try again", "the guest's answer makes no sense");
}

void file_answer_finish(struct file_answer *answer) {
    g_clear_pointer(&answer->content, g_byte_array_unref);
    g_clear_pointer(&answer->inventories, g_ptr_array_unref);
    g_clear_pointer(&answer->unfinished, inventory_destroy);
}
