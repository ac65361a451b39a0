/* What an SFTP client sends. */
#include "fuzz.h"
#include "miosafs/cli/ssh/sftp/packet.h"

static void assert_same(const struct sftp_request *one, const struct sftp_request *other) {
    g_assert_true(one->operation == other->operation && one->id == other->id);
    g_assert_cmpstr(one->paths[0], ==, other->paths[0]);
    g_assert_cmpstr(one->paths[1], ==, other->paths[1]);
    g_assert_cmpmem(one->handles, sizeof one->handles, other->handles, sizeof other->handles);
    g_assert_cmpmem(one->numbers, sizeof one->numbers, other->numbers, sizeof other->numbers);
    g_assert_true(one->data == other->data && one->data_size == other->data_size);
    g_assert_cmpuint(one->attributes.size, ==, other->attributes.size);
    g_assert_cmpuint(one->attributes.mtime, ==, other->attributes.mtime);
}

void fuzz_sftp(const char *bytes, size_t size) {
    const uint8_t *packet = (const uint8_t *)bytes;
    struct sftp_request whole, cut;
    bool is_valid = sftp_parse(packet, size, &whole);
    g_assert_cmpuint(whole.operation, <, SFTP_OPERATION_COUNT);
    for (size_t i = 0; i < G_N_ELEMENTS(whole.numbers); i++)
        g_assert_cmpuint(whole.numbers[i], <=, INT64_MAX);
    g_assert_cmpuint(whole.attributes.size, <=, INT64_MAX);
    g_assert_cmpuint(whole.attributes.mode, <=, ALLPERMS);
    if (whole.data)
        g_assert_true(whole.data >= packet && whole.data + whole.data_size <= packet + size);
    if (sftp_parse(packet, pick(size), &cut)) {
        g_assert_true(is_valid);
        assert_same(&whole, &cut);
    }
    sftp_request_finish(&whole);
    sftp_request_finish(&cut);
}
