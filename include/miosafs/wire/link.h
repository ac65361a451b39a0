/* One end of a connection, as the jobs' input and output pass it: compressed, and paced. */
#pragma once

#include "miosafs/wire/compression.h"

/* A job may send this much ahead of the bulk of others, between two of its turns among them. */
#define LINK_EXPRESS_MAX 4096
/* With nothing to compress for this long, the memory for that is given back. */
#define LINK_REST_MS 10000

/* Zero it. Frames pass unchanged and at once, until the other end's HELLO sets `is_on`. */
struct wire_link {
    bool is_on;
    struct pace pace;
    struct deflater deflater;
    struct inflater inflater;
};

struct wire_sink {
    void (*put)(void *context, const struct wire_frame *frame);
    void *context;
};

/* Sends an INPUT or an OUTPUT, and any probe that is due. Returns the size that its bytes have. */
size_t link_send(struct wire_link *link, struct wire_frame frame, bool may_compress, int64_t now_us,
                 struct wire_sink sink);

/* As pace_wait_us. */
int64_t link_wait_us(const struct wire_link *link, int64_t now_us);

/* Takes a receipt, or turns a WIRE_DEFLATED into `plain_type`. False if the frame breaks a rule. */
bool link_take(struct wire_link *link, struct wire_frame *frame, enum wire_type plain_type,
               int64_t now_us, uint8_t room[COMPRESSION_ROOM]);

void link_finish(struct wire_link *link);
