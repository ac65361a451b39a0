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
    const struct file_client *link = context;
    struct file_call call = {
        link->sandbox, {OP_CATCH_UP, .tree = link->tree, .path = ""}, .done = on_answered};
    file_call_start(g_memdup2(&call, sizeof call), &channel_files);
}

static void await_all_heard(struct file_client *link) {
    link->awaited = link->heard;
    timer_start(&link->asking, link->awaited.uncued > link->reported.uncued ? 0 : CUE_TIMEOUT_MS,
                ask, link);
}

void catch_up_advance(struct file_client *link, struct output_mark mark) {
    if (link->received_size >= link->promised_size)
        mark.cue = MAX(mark.cue, link->promised_cue);
    link->reported = (struct output_mark){MAX(link->reported.cue, mark.cue),
                                          MAX(link->reported.uncued, mark.uncued)};
    if (!reaches(link->reported, link->awaited))
        return;
    timer_stop(&link->asking);
    waitlist_wake(&link->catching_up, NULL);
    for (struct waiter *waiter;
         (waiter = g_queue_peek_head(&link->catching_up_later.waiters)) &&
         (reaches(link->reported, link->awaited) || reaches(link->awaited, link->heard));) {
        waiter_leave(waiter);
        catch_up_await(link->sandbox, link->tree, waiter);
    }
}

void catch_up_end(struct file_client *link, const struct fault *fault) {
    timer_stop(&link->asking);
    link->awaited = link->reported;
    waitlist_wake(&link->catching_up, fault);
    waitlist_wake(&link->catching_up_later, fault);
}

bool catch_up_is_done(struct sandbox *sandbox, enum file_tree tree) {
    const struct file_client *link = file_client_of(sandbox, tree);
    return reaches(link->reported, link->heard);
}

void catch_up_await(struct sandbox *sandbox, enum file_tree tree, struct waiter *waiter) {
    struct file_client *link = file_client_of(sandbox, tree);
    if (reaches(link->reported, link->heard)) {
        waiter->wake(waiter, NULL);
        return;
    }
    if (reaches(link->reported, link->awaited))
        await_all_heard(link);
    waitlist_add(reaches(link->awaited, link->heard) ? &link->catching_up
                                                     : &link->catching_up_later,
                 waiter);
}

void catch_up_follow(const struct channel_job *job, const struct wire_frame *frame) {
    const uint64_t *fields = frame->fields;
    bool has_ended = frame->type == WIRE_STATE && fields[STATE_PHASE] != PHASE_RUNNING;
    bool is_output = job->role <= ROLE_COMMAND && (frame->type == WIRE_OUTPUT || has_ended);
    uint64_t cue = has_ended ? fields[STATE_CUE] : fields[OUTPUT_CUE];
    for (enum file_tree tree = 0; (is_output || frame->type == WIRE_REPORTED) && tree < TREE_COUNT;
         tree++) {
        struct file_client *link = file_client_of(job->owner.sandbox, tree);
        if (is_output && link->job) {
            link->heard.cue = MAX(link->heard.cue, cue);
            link->heard.uncued += cue == 0;
        } else if (link->job == job) {
            link->promised_cue = fields[REPORTED_CUE];
            link->promised_size = fields[REPORTED_SIZE];
            catch_up_advance(link, link->reported);
        }
    }
}
