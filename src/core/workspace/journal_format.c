#include "journal_format.h"

#include <fcntl.h>
#include <string.h>

#define FORMAT 1
#define ALIGNMENT 8
#define PATH_BYTES_MAX 4096
#define NO_STEP (-3)

enum journal_record {
    RECORD_HEAD,   /* format, server, sandbox */
    RECORD_CHANGE, /* number, kind, handle, path, target, mode, flags, guard, the target's guard */
    RECORD_STEP,   /* number, offset, size, bytes, mode, atime, mtime */
    RECORD_END,    /* number */
};
static const char *const record_types[] = {"(uss)", "(tstayayuu(ttt)(ttt))", "(txxayi(xx)(xx))",
                                           "t"};

static const char *const kind_names[OP_COUNT] = {
    [OP_WRITE] = "write",   [OP_MAKE] = "make",          [OP_REMOVE] = "remove",
    [OP_RENAME] = "rename", [OP_SET_ATTRIBUTES] = "set",
};

/* A change's flags have one bit for each row, from the lowest. */
static const struct {
    unsigned option;
    int flag;
} flag_bits[] = {{FILE_GUARDS, 0},      {FILE_GUARDS_TARGET, 0},
                 {FILE_MAY_REPLACE, 0}, {FILE_FORCES, 0},
                 {0, O_CREAT},          {0, O_APPEND}};

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

/* Returns where its `size` bytes go, which are zeroed. */
static uint8_t *append_room(GByteArray *out, enum journal_record type, size_t size) {
    uint32_t head[] = {(uint32_t)size, type};
    guint start = g_byte_array_append(out, (const guint8 *)head, sizeof head)->len;
    guint padded = (guint)round_up(size, ALIGNMENT);
    return memset(g_byte_array_set_size(out, start + padded)->data + start, 0, padded);
}

static void append(GByteArray *out, enum journal_record type, GVariant *floating) {
    g_autoptr(GVariant) value = g_variant_ref_sink(floating);
    g_variant_store(value, append_room(out, type, g_variant_get_size(value)));
}

void journal_encode_head(GByteArray *out, const char *server, const char *sandbox_id) {
    g_autofree char *valid = g_utf8_make_valid(server, -1);
    append(out, RECORD_HEAD, g_variant_new("(uss)", FORMAT, valid, sandbox_id));
}

void journal_encode_change(GByteArray *out, const struct file_op *op) {
    uint32_t bits = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(flag_bits); i++)
        bits |= op->options & flag_bits[i].option || op->flags & flag_bits[i].flag ? 1U << i : 0;
    append(out, RECORD_CHANGE,
           g_variant_new("(tst^ay^ayuu(ttt)(ttt))", op->number, kind_names[op->kind], op->handle,
                         op->path, op->target ? op->target : "", op->mode, bits, op->guard.size,
                         op->guard.mtime, op->guard.ctime, op->target_guard.size,
                         op->target_guard.mtime, op->target_guard.ctime));
}

/*
 * There are several for each file, and building a GVariant is slow, so this lays out the same
 * bytes: each member at its alignment, and then where the array ends, in as few bytes as the whole
 * allows.
 */
void journal_encode_step(GByteArray *out, uint64_t number, const struct file_step *step,
                         const void *bytes, const struct file_attributes *attributes) {
    const int64_t first[] = {(int64_t)number, step ? step->offset : NO_STEP, step ? step->size : 0};
    const int64_t times[] = {attributes->atime.tv_sec, attributes->atime.tv_nsec,
                             attributes->mtime.tv_sec, attributes->mtime.tv_nsec};
    const int32_t mode = attributes->mode;
    size_t size = step && bytes ? (size_t)step->size : 0;
    size_t mode_at = round_up(sizeof first + size, sizeof mode);
    size_t times_at = round_up(mode_at + sizeof mode, sizeof *times), end = times_at + sizeof times;
    size_t width = end + 1 <= UINT8_MAX ? 1 : end + 2 <= UINT16_MAX ? 2 : 4;
    uint32_t array_end = GUINT32_TO_LE((uint32_t)(sizeof first + size));
    uint8_t *record = append_room(out, RECORD_STEP, end + width);
    memcpy(record, first, sizeof first);
    if (size > 0)
        memcpy(record + sizeof first, bytes, size);
    memcpy(record + mode_at, &mode, sizeof mode);
    memcpy(record + times_at, times, sizeof times);
    memcpy(record + end, &array_end, width);
}

void journal_encode_end(GByteArray *out, uint64_t number) {
    append(out, RECORD_END, g_variant_new_uint64(number));
}

static void destroy_change(void *memory) {
    g_autofree struct journal_change *change = memory;
    g_free(change->path);
    g_free(change->target);
    file_batch_finish(&change->batch);
}

static bool is_path(const char *path) {
    return (!*path || *path == '/') && strlen(path) < PATH_BYTES_MAX;
}

static struct journal_change *decode_change(GVariant *value) {
    struct journal_change *change = g_new(struct journal_change, 1);
    *change = (struct journal_change){.op.attributes = NO_ATTRIBUTES, .batch = file_batch_create()};
    struct file_op *op = &change->op;
    const char *kind;
    uint32_t bits;
    g_variant_get(value, "(t&st^ay^ayuu(ttt)(ttt))", &op->number, &kind, &op->handle, &change->path,
                  &change->target, &op->mode, &bits, &op->guard.size, &op->guard.mtime,
                  &op->guard.ctime, &op->target_guard.size, &op->target_guard.mtime,
                  &op->target_guard.ctime);
    while (op->kind < OP_COUNT && g_strcmp0(kind_names[op->kind], kind) != 0)
        op->kind++;
    for (size_t i = 0; i < G_N_ELEMENTS(flag_bits); i++) {
        op->options |= bits >> i & 1 ? flag_bits[i].option : 0;
        op->flags |= bits >> i & 1 ? flag_bits[i].flag : 0;
    }
    op->path = change->path;
    op->target = *change->target ? change->target : NULL;
    op->batch = op->kind == OP_WRITE ? &change->batch : NULL;
    if (op->kind < OP_COUNT && op->number && is_path(op->path) &&
        strlen(change->target) < PATH_BYTES_MAX &&
        (op->kind != OP_RENAME || *change->target == '/'))
        return change;
    destroy_change(change);
    return NULL;
}

static bool decode_step(GVariant *value, GHashTable *open) {
    g_autoptr(GVariant) data = NULL;
    uint64_t number;
    struct file_step step;
    int mode;
    int64_t times[4];
    size_t size;
    g_variant_get(value, "(txx@ayi(xx)(xx))", &number, &step.offset, &step.size, &data, &mode,
                  &times[0], &times[1], &times[2], &times[3]);
    const void *bytes = g_variant_get_fixed_array(data, &size, 1);
    struct journal_change *change = g_hash_table_lookup(open, &number);
    bool has_bytes = step.offset >= STEP_APPENDS;
    if (!change || step.offset < NO_STEP || step.size < 0 ||
        (int64_t)size != (has_bytes ? step.size : 0) ||
        (has_bytes && step.offset > INT64_MAX - step.size) ||
        change->batch.bytes->len + size > FILE_WRITE_BYTES_MAX ||
        change->batch.steps->len > FILE_WRITE_STEPS_MAX)
        return false;
    if (step.offset != NO_STEP)
        file_batch_add(&change->batch, step, size ? bytes : NULL);
    change->op.attributes = (struct file_attributes){
        CLAMP(mode, -1, ALLPERMS), {times[0], times[1]}, {times[2], times[3]}};
    return true;
}

static GVariant *next_record(GBytes *bytes, size_t *at, enum journal_record *type) {
    uint32_t head[2];
    size_t size = g_bytes_get_size(bytes);
    if (*at + sizeof head > size)
        return NULL;
    memcpy(head, (const char *)g_bytes_get_data(bytes, NULL) + *at, sizeof head);
    *at += sizeof head;
    if (head[0] > size - *at || head[1] > RECORD_END)
        return NULL;
    g_autoptr(GBytes) part = g_bytes_new_from_bytes(bytes, *at, head[0]);
    *at += round_up(head[0], ALIGNMENT);
    *type = (enum journal_record)head[1];
    return g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE(record_types[*type]), part, FALSE));
}

static bool take_record(enum journal_record type, GVariant *value, GHashTable *open,
                        GArray *sequence) {
    if (type == RECORD_END)
        return g_hash_table_remove(open, &(uint64_t){g_variant_get_uint64(value)});
    if (type == RECORD_STEP)
        return decode_step(value, open);
    struct journal_change *change = type == RECORD_CHANGE ? decode_change(value) : NULL;
    if (!change)
        return false;
    g_array_append_val(sequence, change->op.number);
    g_hash_table_replace(open, &change->op.number, change);
    return true;
}

bool journal_decode(GBytes *bytes, struct journal_content *content) {
    g_autoptr(GHashTable) open =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, destroy_change);
    g_autoptr(GArray) sequence = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    enum journal_record type;
    size_t at = 0;
    uint32_t format = FORMAT;
    g_autoptr(GVariant) head = next_record(bytes, &at, &type);
    *content = (struct journal_content){.changes = g_ptr_array_new_with_free_func(destroy_change)};
    if (head && type == RECORD_HEAD)
        g_variant_get(head, "(uss)", &format, &content->server, &content->sandbox_id);
    for (bool is_sound = content->server && format == FORMAT; is_sound;) {
        g_autoptr(GVariant) value = next_record(bytes, &at, &type);
        is_sound = value && take_record(type, value, open, sequence);
    }
    for (guint i = 0; i < sequence->len; i++) {
        void *change;
        if (g_hash_table_steal_extended(open, &g_array_index(sequence, uint64_t, i), NULL, &change))
            g_ptr_array_add(content->changes, change);
    }
    return format == FORMAT;
}

void journal_content_finish(struct journal_content *content) {
    g_free(content->server);
    g_free(content->sandbox_id);
    g_ptr_array_unref(content->changes);
}
