/*
 * Cause before effect: after a guest's output, the cache is not used until the reports of all
 * earlier changes have arrived. The holder tags output with a cue, which is a sequence number, and
 * soon says by which byte of the file server's output those reports are complete. Output without a
 * cue is covered by the answer to any later request.
 */
#include "file_client.h"

/* If a cue is not confirmed by then, a request is sent, and that has a deadline. */
#define CUE_TIMEOUT_MS 500

static bool reaches(struct output_mark mark, struct output_mark other) {
    return mark.cue >= other.cue && mark.uncued >= other.uncued;
}

static void on_answered(struct file_call *call, const struct file_result *result) {
    if (result->fault)
        catch_up_end(file_client_of(call->sandbox, call->op.tree), result->fault);
    g_free(call);
}

static void ask(void *context) {
    const struct file_client *client = context;
    struct file_call call = {
        client->sandbox, {OP_CATCH_UP, .tree = client->tree, .path = ""}, .done = on_answered};
    file_call_start(g_memdup2(&call, sizeof call), &channel_files);
}

static void await_all_heard(struct file_client *client) {
    client->awaited = client->heard;
    timer_start(&client->asking,
                client->awaited.uncued > client->reported.uncued ? 0 : CUE_TIMEOUT_MS, ask, client);
}

void catch_up_advance(struct file_client *client, struct output_mark mark) {
    if (client->received_size >= client->promised_size)
        mark.cue = MAX(mark.cue, client->promised_cue);
    client->reported = (struct output_mark){MAX(client->reported.cue, mark.cue),
                                            MAX(client->reported.uncued, mark.uncued)};
    if (!reaches(client->reported, client->awaited))
        return;
    timer_stop(&client->asking);
    waitlist_wake(&client->catching_up, NULL);
    for (struct waiter *waiter;
         (waiter = g_queue_peek_head(&client->catching_up_later.waiters)) &&
         (reaches(client->reported, client->awaited) || reaches(client->awaited, client->heard));) {
        waiter_leave(waiter);
        catch_up_await(client->sandbox, client->tree, waiter);
    }
}

void catch_up_end(struct file_client *client, const struct fault *fault) {
    timer_stop(&client->asking);
    client->awaited = client->reported;
    waitlist_wake(&client->catching_up, fault);
    waitlist_wake(&client->catching_up_later, fault);
}

bool catch_up_is_done(struct sandbox *sandbox, enum file_tree tree) {
    const struct file_client *client = file_client_of(sandbox, tree);
    return reaches(client->reported, client->heard);
}

void catch_up_await(struct sandbox *sandbox, enum file_tree tree, struct waiter *waiter) {
    struct file_client *client = file_client_of(sandbox, tree);
    if (reaches(client->reported, client->heard)) {
        waiter->wake(waiter, NULL);
        return;
    }
    if (reaches(client->reported, client->awaited))
        await_all_heard(client);
    waitlist_add(reaches(client->awaited, client->heard) ? &client->catching_up
                                                         : &client->catching_up_later,
                 waiter);
}

void catch_up_follow(const struct channel_job *job, const struct wire_frame *frame) {
    const uint64_t *fields = frame->fields;
    bool has_ended = frame->type == WIRE_STATE && fields[STATE_PHASE] != PHASE_RUNNING;
    bool is_output = job_is_users(job) && (frame->type == WIRE_OUTPUT || has_ended);
    uint64_t cue = has_ended ? fields[STATE_CUE] : fields[OUTPUT_CUE];
    for (enum file_tree tree = 0; (is_output || frame->type == WIRE_REPORTED) && tree < TREE_COUNT;
         tree++) {
        struct file_client *client = file_client_of(job->owner.sandbox, tree);
        if (is_output && client->job) {
            client->heard.cue = MAX(client->heard.cue, cue);
            client->heard.uncued += cue == 0;
        } else if (client->job == job) {
            client->promised_cue = fields[REPORTED_CUE];
            client->promised_size = fields[REPORTED_SIZE];
            catch_up_advance(client, client->reported);
        }
    }
}
