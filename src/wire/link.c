#include "miosafs/wire/link.h"

static void probe(struct wire_link *link, bool is_first, int64_t now_us, struct wire_sink sink) {
    struct wire_frame frame = pace_probe(&link->pace, now_us);
    if (is_first)
        frame.fields[PROBE_WINDOW_STATE] = WINDOW_IS_NEW;
    sink.put(sink.context, &frame);
}

size_t link_send(struct wire_link *link, struct wire_frame frame, bool may_compress, int64_t now_us,
                 struct wire_sink sink) {
    uint8_t room[COMPRESSION_ROOM];
    struct pace *pace = &link->pace;
    /* A probe behind bulk would overstate the round trip. */
    if (link->is_on && !pace->has_round_trip && !pace->probed && frame.size == WIRE_CHUNK)
        probe(link, true, now_us, sink);
    if (link->is_on && may_compress)
        deflater_apply(&link->deflater, &frame, pace, now_us, room);
    sink.put(sink.context, &frame);
    if (link->is_on && pace_count(pace, wire_encoded_size(&frame), now_us))
        probe(link, false, now_us, sink);
    return frame.size;
}

int64_t link_wait_us(const struct wire_link *link, int64_t now_us) {
    return pace_wait_us(&link->pace, now_us);
}

bool link_take(struct wire_link *link, struct wire_frame *frame, enum wire_type plain_type,
               int64_t now_us, uint8_t room[COMPRESSION_ROOM]) {
    if (frame->type == WIRE_RECEIPT)
        return pace_take_receipt(&link->pace, frame, now_us);
    if (frame->type != WIRE_DEFLATED)
        return true;
    frame->type = (uint8_t)plain_type;
    return inflater_apply(&link->inflater, frame, room);
}

void link_finish(struct wire_link *link) {
    deflater_rest(&link->deflater);
    inflater_finish(&link->inflater);
}
