/* The mount's counting against the holder's, over a link that breaks at random. */
#include "holder_rig.h"
#include "miosafs/core/guest/channel/stream.h"

#include <criterion/criterion.h>
#include <unistd.h>

#define ID 77
#define SEEDS 60
#define STEPS 3000
#define SETTLING_STEPS 400000

/* Each stream's content follows from its offsets, so only those are kept. */
enum {
    INPUT,
    STDOUT,
    STDERR
};

struct model {
    GRand *random;
    guint32 seed;
    enum wire_kind kind;
    struct channel_stream stream;
    struct wire_link link;
    struct wire_records records;
    struct job_client client;
    struct job *job;
    GByteArray *up, *down; /* on their way */
    uint64_t made[3], seen[3];
    bool saw_end_of_input;
    int starts, breaks;
    int deflated[2]; /* frames up, and down */
};

static size_t below(struct model *model, size_t limit) {
    return (size_t)g_rand_int_range(model->random, 0, (gint32)limit);
}

static size_t some_size(struct model *model) {
    return 1 + below(model, (size_t)1 << below(model, 17));
}

/* Stretches that shrink take turns with stretches that do not. */
static uint8_t byte_at(int stream, uint64_t offset) {
    uint64_t mixed =
        (offset / 30011 % 3 ? offset / 4099 + offset % 701 : offset) * 0x9e3779b97f4a7c15U;
    uint8_t byte = (uint8_t)((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U >> 56);
    return (uint8_t)((offset / 30011 % 3 ? byte % 32 : byte) + stream);
}

static const uint8_t *next_bytes(const struct model *model, int stream, size_t size) {
    static uint8_t bytes[1 << 17];
    for (size_t i = 0; i < size; i++)
        bytes[i] = byte_at(stream, model->made[stream] + i);
    return bytes;
}

static void see(struct model *model, int stream, const uint8_t *bytes, size_t size) {
    size_t same = 0;
    while (same < size && bytes[same] == byte_at(stream, model->seen[stream] + same))
        same++;
    model->seen[stream] += size;
    if (same < size || model->seen[stream] > model->made[stream])
        cr_assert_fail("seed %u: stream %d is wrong", model->seed, stream);
}

static void send_down(struct job_client *client, const struct wire_frame *frame) {
    stream_append_frame(OWNER_OF(client, struct model, client)->down, frame);
}

/* Whether the frame is the job's. Its bytes last until the next call. */
static bool pass_link(struct model *model, struct wire_frame *frame, bool is_down) {
    static uint8_t room[COMPRESSION_ROOM];
    struct wire_link *link = is_down ? &model->link : &model->client.link;
    model->deflated[is_down] += frame->type == WIRE_DEFLATED;
    if (!link_take(link, frame, is_down ? WIRE_OUTPUT : WIRE_INPUT, loop_now_us(), room))
        cr_assert_fail("seed %u: the link refuses frame %x", model->seed, frame->type);
    struct wire_frame receipt = pace_receipt(&link->pace, frame, loop_now_us());
    if (frame->type == WIRE_PROBE)
        stream_append_frame(is_down ? model->up : model->down, &receipt);
    return frame->type != WIRE_PROBE && frame->type != WIRE_RECEIPT;
}

static void take_at_mount(struct model *model, struct wire_frame *frame) {
    uint64_t skipped = 0;
    bool is_sound = true, is_stderr = false;
    if (frame->type == WIRE_STATE) {
        is_sound = stream_take_state(&model->stream, frame, &skipped);
    } else if (frame->type == WIRE_GONE) {
        is_sound = !model->job && stream_is_unconfirmed(&model->stream);
        stream_start_again(&model->stream);
    } else {
        is_sound = stream_take_output(&model->stream, frame);
        const uint8_t *bytes = frame->bytes;
        for (size_t left = frame->size, size; left > 0; bytes += size, left -= size) {
            size = model->kind == KIND_TERMINAL
                       ? left
                       : wire_records_next(&model->records, &bytes, &left, &is_stderr);
            see(model, STDOUT + is_stderr, bytes, size);
        }
    }
    if (!is_sound || skipped > 0)
        cr_assert_fail("seed %u: frame %x breaks a rule, or skips", model->seed, frame->type);
}

static void take_at_holder(struct model *model, struct wire_frame *frame) {
    int earlier_input = rig_input;
    if (!jobs_take_frame(&model->client, frame))
        cr_assert_fail("seed %u: the holder refuses frame %x", model->seed, frame->type);
    if (frame->type == WIRE_START && !model->job)
        model->job = rig_job(&model->client);
    model->starts += rig_input != earlier_input;
}

static void deliver(struct model *model, GByteArray *link, size_t count,
                    void (*take)(struct model *, struct wire_frame *)) {
    struct wire_frame frame;
    size_t at = 0;
    for (size_t used; count > 0 && at < link->len; count--, at += used) {
        if (wire_decode(link->data + at, link->len - at, &frame, &used) != WIRE_DECODED)
            cr_assert_fail("seed %u: a frame is damaged", model->seed);
        if (pass_link(model, &frame, link == model->down))
            take(model, &frame);
    }
    g_byte_array_remove_range(link, 0, (guint)at);
}

/* One connection in eight is as with an earlier release. */
static void renew_links(struct model *model) {
    link_finish(&model->link);
    link_finish(&model->client.link);
    model->link = model->client.link = (struct wire_link){.is_on = below(model, 8) > 0};
}

static void break_link(struct model *model) {
    renew_links(model);
    jobs_lose_client(&model->client);
    g_byte_array_set_size(model->up, 0);
    g_byte_array_set_size(model->down, 0);
    stream_greet(&model->stream, model->up);
    model->breaks++;
}

static void print(struct model *model) {
    int stream = STDOUT + (model->kind != KIND_TERMINAL && below(model, 4) == 0);
    size_t size = some_size(model);
    ssize_t count = write(rig_outputs[stream - STDOUT], next_bytes(model, stream, size), size);
    model->made[stream] += (uint64_t)MAX(count, 0);
}

static void type(struct model *model) {
    size_t size = some_size(model);
    stream_queue(
        &model->stream,
        &(struct wire_frame){WIRE_INPUT, .bytes = next_bytes(model, INPUT, size), .size = size});
    model->made[INPUT] += size;
}

static void serve_job(struct model *model) {
    uint8_t bytes[1 << 17];
    ssize_t count = read(rig_input, bytes, some_size(model));
    see(model, INPUT, bytes, (size_t)MAX(count, 0));
    model->saw_end_of_input |= count == 0;
    rig_serve(&model->job->input);
    rig_serve(&model->job->sources[below(model, 2)].watch);
    if (below(model, 8) == 0)
        rig_ring(&model->job->state_delay);
}

static void carry(struct model *model) {
    size_t action = below(model, 5), count = 1 + below(model, 4);
    bool is_answered;
    for (size_t i = 0; action == 0 && i < count; i++)
        stream_send(&model->stream, &model->link, loop_now_us(), model->up, &is_answered);
    for (size_t i = 0; action == 1 && i < count; i++)
        job_take_turn(&model->client);
    if (action == 2)
        deliver(model, model->up, count, take_at_holder);
    if (action == 3)
        deliver(model, model->down, count, take_at_mount);
    if (action == 4 && model->job)
        serve_job(model);
}

static void act(struct model *model, size_t break_rarity) {
    size_t action = below(model, 100);
    if (below(model, break_rarity) == 0)
        break_link(model);
    else if (action < 8 && model->job)
        print(model);
    else if (action < 12)
        type(model);
    else if (action < 14)
        model->stream.is_held = below(model, 3) == 0;
    else if (action < 16)
        *(action % 2 ? &model->stream.input.credit : &model->stream.output.credit) =
            65536 << below(model, 8);
    else if (action < 17)
        stream_send_urgent(&model->stream, WIRE_SIGNAL, 0);
    else
        carry(model);
}

static void settle(struct model *model, const bool *flag) {
    for (int step = 0; flag ? !*flag : !stream_is_complete(&model->stream); step++) {
        if (step == SETTLING_STEPS)
            cr_assert_fail("seed %u: it is stuck", model->seed);
        if (below(model, 2000) == 0)
            break_link(model);
        carry(model);
    }
}

static int run_trial(guint32 seed, int deflated[2]) {
    static const char words[] = "name\0/\0program";
    struct model model = {
        g_rand_new_with_seed(seed),
        seed,
        seed % 3,
        {ID, seed % 3 == KIND_TERMINAL, {.credit = 65536}, .output.credit = 65536},
        .client = {.id = 1, .orphan_ms = 1000, .send = send_down},
        .up = g_byte_array_new(),
        .down = g_byte_array_new(),
    };
    struct wire_frame start = {
        WIRE_START,
        .fields = {[START_KIND] = model.kind, [START_ARGUMENTS] = 1, [START_IS_KEPT] = seed % 2},
        .bytes = words, .size = sizeof words};
    renew_links(&model);
    stream_start(&model.stream, &start, 5);
    size_t break_rarity = (size_t)8 << below(&model, 7);
    for (int step = 0; step < STEPS; step++)
        act(&model, break_rarity);
    model.stream.is_held = false;
    stream_queue(&model.stream, &(struct wire_frame){.type = WIRE_END_INPUT});
    settle(&model, &model.saw_end_of_input);
    rig_close_ends();
    job_drain_output(model.job);
    job_on_reaped(model.job, 3 << 8);
    settle(&model, NULL);
    cr_assert_arr_eq(model.seen, model.made, sizeof model.made, "seed %u: bytes are missing", seed);
    cr_assert(model.stream.code == 3 && model.starts == 1, "seed %u", seed);

    jobs_take_frame(&model.client, &(struct wire_frame){.type = WIRE_CLOSE, .id = ID});
    cr_assert_not(jobs_remain());
    stream_finish(&model.stream);
    renew_links(&model);
    deflated[0] += model.deflated[0];
    deflated[1] += model.deflated[1];
    g_byte_array_unref(model.up);
    g_byte_array_unref(model.down);
    g_rand_free(model.random);
    return model.breaks;
}

Test(resume, nothing_is_lost_repeated_or_started_twice) {
    int breaks = 0, deflated[2] = {0};
    for (guint32 seed = 1; seed <= SEEDS; seed++)
        breaks += run_trial(seed, deflated);
    cr_assert_gt(breaks, 20 * SEEDS);
    cr_assert_gt(MIN(deflated[0], deflated[1]), 20 * SEEDS);
}

static void discard(struct job_client *client G_GNUC_UNUSED,
                    const struct wire_frame *frame G_GNUC_UNUSED) {
}

Test(resume, a_closed_command_is_killed_before_its_input_ends) {
    static const char words[] = "name\0/\0program";
    struct job_client client = {.id = 1, .send = discard};
    struct wire_frame start = {
        WIRE_START, ID, {[START_KIND] = KIND_COMMAND, [START_ARGUMENTS] = 1}, words, sizeof words};
    cr_assert(jobs_take_frame(&client, &start));
    jobs_take_frame(&client, &(struct wire_frame){.type = WIRE_CLOSE, .id = ID});
    cr_assert(rig_was_killed_with_input_open);
}

/* As with a loaded one, no mount has taken it, and its output may be less than a mount has had. */
Test(resume, no_attach_offset_makes_a_loaded_jobs_offsets_wrap) {
    static const char words[] = "name\0/\0program";
    struct job_client client = {.id = 1, .send = discard};
    struct wire_frame start = {
        WIRE_START,
        ID,
        {[START_KIND] = KIND_COMMAND, [START_ARGUMENTS] = 1, [START_IS_KEPT] = 1},
        words,
        sizeof words};
    cr_assert(jobs_take_frame(&client, &start));
    struct job *job = rig_job(&client);
    job->loss = LOSS_STATUS;
    struct wire_frame attach = {
        WIRE_ATTACH, ID,
        .fields = {[ATTACH_OFFSET] = UINT64_MAX, [ATTACH_TOKEN] = 1, [ATTACH_TAKES] = 1}};
    cr_assert(jobs_take_frame(&client, &attach));
    cr_assert_eq(job->output.first, KEPT_NUMBER_MAX + 1);
    cr_assert_eq(job->sent, job->output.end);
    jobs_take_frame(&client, &(struct wire_frame){.type = WIRE_CLOSE, .id = ID});
}
