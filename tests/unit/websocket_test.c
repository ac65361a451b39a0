#include "miosafs/api/websocket.h"

#include <criterion/criterion.h>

/* Of the first message in these frames, which it frees. The bytes are not kept. */
static struct websocket_piece first_piece(GByteArray *frames) {
    struct websocket_reader reader = {0};
    struct websocket_piece piece =
        websocket_read(&reader, &(uint8_t *){frames->data}, &(size_t){frames->len});
    websocket_reader_finish(&reader);
    g_byte_array_unref(frames);
    return piece;
}

static GByteArray *frames_of(const uint8_t *bytes, guint size) {
    return g_byte_array_append(g_byte_array_new(), bytes, size);
}

Test(websocket, only_these_close_codes_may_be_sent) {
    g_autoptr(GString) edges = g_string_new(NULL);
    bool was_taken = false;
    for (int code = 0; code <= UINT16_MAX; code++) {
        struct websocket_piece piece =
            first_piece(frames_of((uint8_t[]){0x88, 2, (uint8_t)(code >> 8), (uint8_t)code}, 4));
        bool is_taken = piece.kind == WEBSOCKET_CLOSE;
        if (piece.close_code != (is_taken ? code : 1002))
            cr_assert_fail("%d is answered with %d", code, piece.close_code);
        if (is_taken != was_taken)
            g_string_append_printf(edges, is_taken ? " %d" : "-%d", code - was_taken);
        was_taken = is_taken;
    }
    cr_assert_str_eq(edges->str, " 1000-1003 1007-1014 3000-4999");
}

/* The first two bytes decide all that is special. Each byte gets a fragment of its own. */
Test(websocket, text_is_judged_as_glib_judges_it) {
    for (guint i = 0; i < 3 * 0x10000; i++) {
        guint size = 2 + i / 0x10000;
        uint8_t text[] = {(uint8_t)(i >> 8), (uint8_t)i, 0x80, 0xbf};
        if (!text[0] || !text[1])
            continue;
        GByteArray *frames = frames_of((uint8_t[]){0x01, 0}, 2);
        for (guint at = 0; at < size; at++)
            g_byte_array_append(frames, (uint8_t[]){at == size - 1 ? 0x80 : 0, 1, text[at]}, 3);
        int code = first_piece(frames).close_code;
        if (code != (g_utf8_validate_len((char *)text, size, NULL) ? 0 : 1007))
            cr_assert_fail("%u bytes from %02x %02x give %d", size, text[0], text[1], code);
    }
}

Test(websocket, text_may_hold_nul_and_is_checked_beyond_what_is_kept) {
    static const uint8_t zeros[2 * WEBSOCKET_TEXT_MAX];
    for (int is_spoilt = 0; is_spoilt <= 1; is_spoilt++) {
        GByteArray *frames = frames_of((uint8_t[]){0x81, 126, sizeof zeros >> 8, 0}, 4);
        g_byte_array_append(frames, zeros, sizeof zeros);
        frames->data[frames->len - 1] = is_spoilt ? 0xff : 0;
        cr_assert_eq(first_piece(frames).kind, is_spoilt ? WEBSOCKET_MALFORMED : WEBSOCKET_TEXT);
    }
}
