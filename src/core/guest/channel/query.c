/* What is asked of the holder itself: to close a job, and to list what is kept. */
#include "channel_private.h"
#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"

#include <errno.h>

#define FOUND_MAX 4096

struct channel_query {
    struct channel *channel; /* NULL once it has left */
    struct sandbox *sandbox;
    uint8_t type;
    uint64_t id;
    bool is_sent;
    GList link;
    struct timer deadline;
    struct fault fault; /* what the deadline reports */

    struct api_terms terms; /* of a clean-up; else `done` is NULL */
    struct waitlist searched;
    channel_found *found;
    size_t found_count;
};

static bool closes_own_job(const struct channel_query *query) {
    return query->type == WIRE_CLOSE && !query->terms.done;
}

static void note(const struct channel_query *query, const char *state, const struct fault *fault) {
    trace("query sandbox=%s job=%s kind=%s state=%s error=%s", query->sandbox->facts->id,
          text_of_id(query->id).text, query->type == WIRE_CLOSE ? "close" : "search", state,
          trace_errno(fault ? fault->code : 0));
}

static void finish(struct channel_query *query, const struct fault *fault) {
    note(query, "ended", fault);
    timer_stop(&query->deadline);
    if (query->channel) {
        g_queue_unlink(&query->channel->queries, &query->link);
        channel_review(query->channel);
    }
    query->sandbox->account->pending_cleanups -= closes_own_job(query);
    if (query->terms.done)
        query->terms.done(query->terms.context, &(struct api_result){fault, .request_id = ""});
    waitlist_wake(&query->searched, fault);
    sandbox_unref(query->sandbox);
    g_free(query);
}

static void on_deadline(void *context) {
    struct channel_query *query = context;
    struct channel *channel = query->channel;
    if (!closes_own_job(query))
        finish(query, &query->fault);
    else if (channel->state == CHANNEL_OPEN) /* it stays, for the next connection or the clean-up */
        channel_on_break(channel, BRIDGE_DAMAGED, &query->fault);
}

static void await_answer(struct channel_query *query) {
    timer_start(&query->deadline, 3 * query->sandbox->account->settings.timeout_ms, on_deadline,
                query);
}

static struct channel_query *create(struct sandbox *sandbox, uint8_t type, uint64_t id) {
    struct channel_query *query = g_new(struct channel_query, 1);
    *query = (struct channel_query){NULL, sandbox_ref(sandbox), type, id, .link.data = query};
    fault_set(&query->fault, ETIMEDOUT, "try again", "the guest did not answer in time");
    return query;
}

static void ask(struct channel_query *query) {
    struct channel *channel = channel_of(query->sandbox);
    bool can_ask = closes_own_job(query) || (channel_is_usable(query->sandbox, &query->fault) &&
                                             (query->sandbox->account->state != ACCOUNT_STOPPED));
    if (!can_ask) {
        timer_start(&query->deadline, 0, on_deadline, query);
        return;
    }
    query->channel = channel;
    g_queue_push_tail_link(&channel->queries, &query->link);
    await_answer(query);
    channel_want(channel);
    channel_review(channel);
}

void query_close(struct channel *channel, uint64_t id, const struct api_terms *terms) {
    struct channel_query *query = create(channel->sandbox, WIRE_CLOSE, id);
    if (terms)
        query->terms = *terms;
    channel->sandbox->account->pending_cleanups += closes_own_job(query);
    ask(query);
}

void channel_search(struct sandbox *sandbox, channel_found *found, struct waiter *waiter) {
    struct channel_query *query = create(sandbox, WIRE_LIST, text_random_id());
    query->found = found;
    waitlist_add(&query->searched, waiter);
    ask(query);
}

bool queries_append(struct channel *channel, bool is_greeting, GByteArray *out) {
    GList *first = NULL;
    for (GList *link = channel->queries.tail;
         link && (is_greeting || !((struct channel_query *)link->data)->is_sent); link = link->prev)
        first = link;
    for (GList *link = first; link; link = link->next) {
        struct channel_query *query = link->data;
        note(query, "sent", NULL);
        query->is_sent = true;
        stream_append_frame(out, &(struct wire_frame){.type = query->type, .id = query->id});
        if (closes_own_job(query))
            await_answer(query);
    }
    return first != NULL;
}

bool queries_take_frame(struct channel *channel, const struct wire_frame *frame) {
    uint8_t asked = frame->type == WIRE_GONE ? WIRE_CLOSE : WIRE_LIST;
    if (frame->type != WIRE_GONE && frame->type != WIRE_LIST && frame->type != WIRE_LISTED)
        return true;
    for (const GList *link = channel->queries.head; link; link = link->next) {
        struct channel_query *query = link->data;
        struct guest_description description;
        if (query->type != asked || !query->is_sent ||
            (frame->type != WIRE_LISTED && frame->id != query->id))
            continue;
        if (frame->type != WIRE_LISTED)
            finish(query, NULL);
        else if (!job_describe(frame, &description))
            return false;
        else if (query->found_count++ < FOUND_MAX)
            query->found(query->sandbox, &description);
        break;
    }
    return true;
}

void queries_fail(GQueue *queries, const struct fault *fault) {
    for (GList *link; (link = g_queue_pop_head_link(queries));) {
        ((struct channel_query *)link->data)->channel = NULL;
        finish(link->data, fault);
    }
}

bool queries_close_jobs(const GQueue *queries) {
    for (const GList *link = queries->head; link; link = link->next) {
        if (closes_own_job(link->data))
            return true;
    }
    return false;
}

bool queries_have_unsent_close(const GQueue *queries) {
    for (const GList *link = queries->head; link; link = link->next) {
        const struct channel_query *query = link->data;
        if (query->type == WIRE_CLOSE && !query->is_sent)
            return true;
    }
    return false;
}
