#include "miosafs/local/headers.h"

#include "miosafs/base/text.h"

#include <libwebsockets.h>
#include <string.h>

/* These two return NULL if it is absent. */
static char *copy_known(struct lws *wsi, enum lws_token_indexes token) {
    int length = lws_hdr_total_length(wsi, token);
    if (length <= 0)
        return NULL;
    char *value = g_strnfill((size_t)length + 1, 0);
    lws_hdr_copy(wsi, value, length + 2, token);
    return g_strstrip(value);
}

static char *copy_custom(struct lws *wsi, const char *name) {
    int length = lws_hdr_custom_length(wsi, name, (int)strlen(name));
    if (length < 0)
        return NULL;
    char *value = g_strnfill((size_t)length, 0);
    lws_hdr_custom_copy(wsi, value, length + 1, name, (int)strlen(name));
    return g_strstrip(value);
}

static bool lists(struct lws *wsi, enum lws_token_indexes token, const char *word) {
    g_autofree char *value = copy_known(wsi, token);
    char *rest = value;
    for (const char *item; (item = strsep(&rest, ", "));)
        if (g_ascii_strcasecmp(item, word) == 0)
            return true;
    return false;
}

static struct framing read_framing(struct lws *wsi, int64_t *length) {
    /* libwebsockets loses sight of the preamble's length if all together are longer than this. */
    enum {
        LENGTHS_MAX = 29
    };
    static const struct framing unclear = {.state = FRAMING_BROKEN};
    g_autofree char *lengths = copy_known(wsi, WSI_TOKEN_HTTP_CONTENT_LENGTH);
    g_autofree char *coding = copy_known(wsi, WSI_TOKEN_HTTP_TRANSFER_ENCODING);
    if (!lengths || lws_hdr_total_length(wsi, WSI_TOKEN_HTTP_CONTENT_LENGTH) > LENGTHS_MAX)
        return unclear;
    char *declared = strchr(lengths, ',');
    if (coding)
        return !declared && g_ascii_strcasecmp(coding, "chunked") == 0 ? framing_of_chunks()
                                                                       : unclear;
    if (declared && !text_to_number(g_strchug(declared + 1), 0, G_MAXINT64, length))
        return unclear;
    return framing_of_length((uint64_t)*length);
}

struct headers headers_read(struct lws *wsi, struct call *call) {
    call->authorization = copy_known(wsi, WSI_TOKEN_HTTP_AUTHORIZATION);
    call->content_type = copy_known(wsi, WSI_TOKEN_HTTP_CONTENT_TYPE);
    call->idempotency_key = copy_custom(wsi, "idempotency-key:");
    return (struct headers){
        .body = read_framing(wsi, &call->content_length),
        .keep_alive = call->line.keeps_alive && !lists(wsi, WSI_TOKEN_CONNECTION, "close"),
        .awaits_continue = lists(wsi, WSI_TOKEN_HTTP_EXPECT, "100-continue"),
    };
}

bool headers_offer_websocket(struct lws *wsi, const char *protocol) {
    return lists(wsi, WSI_TOKEN_UPGRADE, "websocket") && lists(wsi, WSI_TOKEN_VERSION, "13") &&
           lists(wsi, WSI_TOKEN_PROTOCOL, protocol) && lws_hdr_total_length(wsi, WSI_TOKEN_KEY) > 0;
}
