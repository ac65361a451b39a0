/*
 * Cause before effect: once a guest's output has come, no cached fact counts until the reports of
 * what changed before it have come too. The holder gives output a cue and soon says, unasked, where
 * in the file server's frames that is so. For output with no cue, any later request's answer does.
 */
#include "file_link.h"

/* A file server that takes longer over a cue is asked, which puts it under a deadline. */
#define CUE_PATIENCE_MS 500

static bool covers(struct output_mark mark, struct output_mark other) {
    return mark.cue >= other.cue && mark.uncued >= other.uncued;
}

static void on_answered(struct file_call *call, const struct file_result *result) {
    if (result->fault)
        catch_up_end(file_link_of(call->sandbox, call->op.tree), result->fault);
    g_free(call);
}

static void ask(void *context) {
    const struct file_link *link = context;
    struct file_call call = {
        link->sandbox, {OP_CATCH_UP, .tree = link->tree, .path = ""}, .done = on_answered};
    file_call_start(g_memdup2(&call, sizeof call), &channel_files);
}

static void await_all_heard(struct file_link *link) {
    link->awaited = link->heard;
    timer_start(&link->asking, link->awaited.uncued > link->reported.uncued ? 0 : CUE_PATIENCE_MS,
                ask, link);
}

void catch_up_advance(struct file_link *link, struct output_mark mark) {
    if (link->received_size >= link->promised_size)
        mark.cue = MAX(mark.cue, link->promised_cue);
    link->reported = (struct output_mark){MAX(link->reported.cue, mark.cue),
                                          MAX(link->reported.uncued, mark.uncued)};
    if (!covers(link->reported, link->awaited))
        return;
    timer_stop(&link->asking);
    waitlist_wake(&link->catching_up, NULL);
    for (struct waiter *waiter;
         (waiter = g_queue_peek_head(&link->catching_up_later.waiters)) &&
         (covers(link->reported, link->awaited) || covers(link->awaited, link->heard));) {
        waiter_leave(waiter);
        catch_up_await(link->sandbox, link->tree, waiter);
    }
}

void catch_up_end(struct file_link *link, const struct fault *fault) {
    timer_stop(&link->asking);
    link->awaited = link->reported;
    waitlist_wake(&link->catching_up, fault);
    waitlist_wake(&link->catching_up_later, fault);
}

bool catch_up_is_done(struct sandbox *sandbox, enum file_tree tree) {
    const struct file_link *link = file_link_of(sandbox, tree);
    return covers(link->reported, link->heard);
}

void catch_up_await(struct sandbox *sandbox, enum file_tree tree, struct waiter *waiter) {
    struct file_link *link = file_link_of(sandbox, tree);
    if (covers(link->reported, link->heard)) {
        waiter->wake(waiter, NULL);
        return;
    }
    if (covers(link->reported, link->awaited))
        await_all_heard(link);
    waitlist_add(covers(link->awaited, link->heard) ? &link->catching_up : &link->catching_up_later,
                 waiter);
}

void catch_up_follow(const struct channel_job *job, const struct wire_frame *frame) {
    const uint64_t *fields = frame->fields;
    bool has_ended = frame->type == WIRE_STATE && fields[STATE_PHASE] != PHASE_RUNNING;
    bool is_output = job->role <= ROLE_COMMAND && (frame->type == WIRE_OUTPUT || has_ended);
    uint64_t cue = has_ended ? fields[STATE_CUE] : fields[OUTPUT_CUE];
    for (enum file_tree tree = 0; (is_output || frame->type == WIRE_REPORTED) && tree < TREE_COUNT;
         tree++) {
        struct file_link *link = file_link_of(job->owner.sandbox, tree);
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
