#include "../../src/core/workspace/journal_format.h"

#include <criterion/criterion.h>
#include <fcntl.h>

static GBytes *sample(void) {
    GByteArray *out = g_byte_array_new();
    struct file_attributes attributes = {0640, {0, UTIME_OMIT}, {1700000000, 5}};
    journal_encode_head(out, "https://example.org", "box-1");
    journal_encode_change(
        out, &(struct file_op){OP_MAKE, .path = "/dir", .mode = S_IFDIR | 0755, .number = 1});
    journal_encode_change(out, &(struct file_op){OP_WRITE, .path = "/dir/\xff", .handle = 7,
                                                 .flags = O_CREAT | O_APPEND,
                                                 .mode = S_IFREG | 0644, .number = 2});
    journal_encode_step(out, 2, &(struct file_step){STEP_RESIZES, 0}, NULL, &NO_ATTRIBUTES);
    journal_encode_end(out, 1);
    journal_encode_step(out, 2, &(struct file_step){STEP_APPENDS, 3}, "one", &NO_ATTRIBUTES);
    journal_encode_step(out, 2, &(struct file_step){STEP_APPENDS, 3}, "two", &NO_ATTRIBUTES);
    journal_encode_step(out, 2, NULL, NULL, &attributes);
    journal_encode_change(
        out, &(struct file_op){OP_RENAME, FILE_GUARDS | FILE_GUARDS_TARGET | FILE_MAY_REPLACE,
                               .path = "/dir/\xff", .target = "/old", .number = 3,
                               .guard = {6, 11, 0}, .target_guard = {4, 12, 13}});
    return g_byte_array_free_to_bytes(out);
}

static void expect_sample(GBytes *bytes) {
    struct journal_content content;
    cr_assert(journal_decode(bytes, &content));
    cr_expect_str_eq(content.server, "https://example.org");
    cr_expect_str_eq(content.sandbox_id, "box-1");
    cr_assert_eq(content.changes->len, 2);
    const struct journal_change *write = content.changes->pdata[0],
                                *rename = content.changes->pdata[1];
    cr_expect(write->op.kind == OP_WRITE && write->op.number == 2 && write->op.handle == 7);
    cr_expect(write->op.flags == (O_CREAT | O_APPEND) && write->op.mode == (S_IFREG | 0644));
    cr_expect_str_eq(write->op.path, "/dir/\xff");
    cr_expect(write->batch.steps->len == 2 && write->batch.bytes->len == 6);
    cr_expect_arr_eq(write->batch.bytes->data, "onetwo", 6);
    cr_expect(write->op.attributes.mode == 0640 && write->op.attributes.mtime.tv_nsec == 5);
    cr_expect(rename->op.kind == OP_RENAME &&
              rename->op.options == (FILE_GUARDS | FILE_GUARDS_TARGET | FILE_MAY_REPLACE));
    cr_expect(rename->op.guard.size == 6 && rename->op.target_guard.ctime == 13);
    cr_expect_str_eq(rename->op.target, "/old");
    journal_content_finish(&content);
}

Test(journal, gives_back_the_changes_that_have_not_ended) {
    g_autoptr(GBytes) bytes = sample();
    expect_sample(bytes);
}

Test(journal, format_1_opens) {
    char *text;
    size_t size;
    cr_assert(g_file_get_contents(FIXTURES "/journal-format-1", &text, &size, NULL));
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, size);
    expect_sample(bytes);
}

Test(journal, one_that_is_cut_has_only_whole_steps) {
    g_autoptr(GBytes) whole = sample();
    unsigned sizes_seen = 0;
    for (size_t size = 0; size < g_bytes_get_size(whole); size++) {
        g_autoptr(GBytes) cut = g_bytes_new(g_bytes_get_data(whole, NULL), size);
        struct journal_content content;
        cr_assert(journal_decode(cut, &content));
        for (guint i = 0; i < content.changes->len; i++)
            sizes_seen |=
                1U << ((struct journal_change *)content.changes->pdata[i])->batch.bytes->len;
        journal_content_finish(&content);
    }
    cr_expect_eq(sizes_seen, 1 | 1 << 3 | 1 << 6);
}

Test(journal, a_newer_format_is_refused) {
    g_autoptr(GByteArray) out = g_bytes_unref_to_array(sample());
    out->data[8]++;
    g_autoptr(GBytes) bytes = g_bytes_new(out->data, out->len);
    struct journal_content content;
    cr_expect_not(journal_decode(bytes, &content));
    cr_expect_eq(content.changes->len, 0);
    journal_content_finish(&content);
}

/* The sizes are around those at which GVariant's offsets grow. */
Test(journal, a_step_is_laid_out_as_its_gvariant) {
    static const size_t firsts[] = {0, 170, 65450, 1000000};
    struct file_attributes attributes = {0640, {1, 2}, {-3, UTIME_OMIT}};
    g_autofree char *data = g_strnfill(1000100, 'x');
    for (size_t i = 0; i < 50 * G_N_ELEMENTS(firsts); i++) {
        size_t size = firsts[i / 50] + i % 50;
        g_autoptr(GByteArray) out = g_byte_array_new();
        g_autoptr(GVariant) value = g_variant_ref_sink(
            g_variant_new("(txx@ayi(xx)(xx))", UINT64_C(9), INT64_C(5), (int64_t)size,
                          g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, data, size, 1), 0640,
                          INT64_C(1), INT64_C(2), INT64_C(-3), (int64_t)UTIME_OMIT));
        journal_encode_step(out, 9, &(struct file_step){5, (int64_t)size}, data, &attributes);
        uint32_t head[2];
        memcpy(head, out->data, sizeof head);
        cr_assert_eq(head[0], g_variant_get_size(value));
        cr_assert_arr_eq(out->data + sizeof head, g_variant_get_data(value), head[0]);
    }
}
