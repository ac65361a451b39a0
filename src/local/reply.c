#include "miosafs/local/reply.h"

#include "miosafs/base/text.h"

#include <libwebsockets.h>
#include <string.h>

enum {
    SMALL_BYTES = 4096 /* a writable socket takes this much whole */
};

static void frame_piece(struct reply *reply) {
    GString *piece = reply->response->piece;
    if (!reply->chunked)
        return;
    char size[24];
    g_snprintf(size, sizeof size, "%zx\r\n", piece->len);
    g_string_prepend(piece, size);
    g_string_append(piece, reply->piece == PIECE_LAST ? "\r\n0\r\n\r\n" : "\r\n");
}

static struct response *response_of_refusal(const struct refusal *refusal, const char *request_id) {
    g_autofree char *message = g_utf8_make_valid(refusal->message, -1);
    return response_of_json(json_pack("{s{ssssss}}", "error", "code", refusal->code, "message",
                                      message, "request_id", request_id));
}

static void prepend_headers(struct reply *reply, struct lws *wsi, unsigned status,
                            const char *request_id, bool keep_alive) {
    const struct response *response = reply->response;
    g_autofree char *length = g_strdup_printf("%" G_GINT64_FORMAT, response->length);
    const char *const headers[][2] = {
        {"content-type:", response->type},
        {"content-length:", response->length == LENGTH_UNKNOWN ? NULL : length},
        {"transfer-encoding:", reply->chunked ? "chunked" : NULL},
        {"connection:", keep_alive ? NULL : "close"},
        {"x-request-id:", request_id},
    };
    unsigned char text[512];
    unsigned char *next = text;
    unsigned char *end = text + sizeof text;
    int overflow = lws_add_http_header_status(wsi, status, &next, end);
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        if (headers[i][1])
            overflow |= lws_add_http_header_by_name(wsi, (const unsigned char *)headers[i][0],
                                                    (const unsigned char *)headers[i][1],
                                                    (int)strlen(headers[i][1]), &next, end);
    if (overflow || lws_finalize_http_header(wsi, &next, end))
        g_error("the headers of a reply outgrew their buffer");
    g_string_prepend_len(response->piece, (const char *)text, next - text);
}

void reply_begin(struct reply *reply, struct lws *wsi, const struct call *call, bool keep_alive) {
    g_autofree char *request_id = text_random_token();
    unsigned status = reply->response ? call->status : call->refusal.status;
    if (!reply->response)
        reply->response = response_of_refusal(&call->refusal, request_id);
    reply->piece = reply->response->next ? PIECE_MORE : PIECE_LAST;
    reply->chunked = reply->response->length == LENGTH_UNKNOWN && call->line.keeps_alive;
    frame_piece(reply);
    prepend_headers(reply, wsi, status, request_id, keep_alive);
}

/*
 * The last write is a small one. Were libwebsockets left to flush its rest, it might go on to read
 * the client's next request.
 */
bool reply_write(struct reply *reply, struct lws *wsi) {
    GString *piece = reply->response->piece;
    size_t length = piece->len - reply->sent;
    if (reply->piece == PIECE_LAST && length > SMALL_BYTES)
        length--;
    length = MIN(length, REPLY_WRITE_BYTES);
    unsigned char *bytes = (unsigned char *)piece->str + reply->sent;
    reply->sent += length;
    return lws_write(wsi, bytes, length, LWS_WRITE_HTTP) >= 0;
}

bool reply_piece_is_sent(const struct reply *reply) {
    return reply->sent == reply->response->piece->len;
}

void reply_fetch(struct reply *reply) {
    struct response *response = reply->response;
    reply->sent = 0;
    reply->piece = response->next(response->source, response->piece);
    if (reply->piece == PIECE_FAILED)
        g_string_truncate(response->piece, 0);
    else
        frame_piece(reply);
}
