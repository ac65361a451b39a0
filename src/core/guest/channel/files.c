/* A guest's files over the channel: a job runs a tree's file server, and carries its calls. */
#include "channel_private.h"
#include "file_call.h"
#include "miosafs/base/text.h"
#include "miosafs/core/guest/channel/channel.h"

#include <errno.h>

#define BACKLOG_MAX (256 * 1024)
/* In halves of `timeout` with no progress: then the link is checked, and the server given up. */
#define SILENCES_TO_CHECK 1
#define SILENCES_TO_GIVE_UP 4

struct file_link {
    struct sandbox *sandbox;
    enum file_tree tree;
    struct channel_job *job; /* NULL between uses */
    GHashTable *calls;       /* by id */
    GQueue unsent;
    size_t stores_begun; /* and not all sent */
    GHashTable *handles; /* that the server may hold */
    GByteArray *received;
    uint64_t last_id;
    struct timer deadline;
    int silences;
    file_listener *changed;
    void *context;
};

/* A sandbox's part: one for each tree. */
static void *create_links(void *sandbox) {
    struct file_link *links = g_new(struct file_link, TREE_COUNT);
    for (enum file_tree tree = 0; tree < TREE_COUNT; tree++)
        links[tree] = (struct file_link){
            sandbox,
            tree,
            .calls = g_hash_table_new(g_int64_hash, g_int64_equal),
            .handles = g_hash_table_new(NULL, NULL),
            .received = g_byte_array_new(),
        };
    return links;
}

static void destroy_links(void *part) {
    g_autofree struct file_link *links = part;
    for (size_t i = 0; i < TREE_COUNT; i++) {
        g_hash_table_unref(links[i].calls);
        g_hash_table_unref(links[i].handles);
        g_byte_array_unref(links[i].received);
    }
}

static struct file_link *link_of(struct sandbox *sandbox, enum file_tree tree) {
    static const struct part_kind kind = {"file links", create_links, destroy_links};
    return (struct file_link *)part_get(&sandbox->parts, &kind, sandbox) + tree;
}

static void tell(struct channel_file_call *call, const struct file_result *result) {
    struct file_terms terms = call->terms;
    call->terms.done = NULL;
    if (terms.done)
        terms.done(terms.context, result);
}

/* Closing the job makes the server undo the stores that it has begun. */
static void end(struct file_link *link, const struct guest_end *how) {
    struct sandbox *sandbox = sandbox_ref(link->sandbox);
    struct guest_job *job = &g_steal_pointer(&link->job)->base;
    g_autoptr(GList) calls = g_hash_table_get_values(link->calls);
    g_hash_table_remove_all(link->calls);
    g_hash_table_remove_all(link->handles);
    g_queue_init(&link->unsent);
    link->stores_begun = 0;
    g_free(g_byte_array_steal(link->received, NULL));
    timer_stop(&link->deadline);
    job->ops->close(job);
    if (link->changed)
        link->changed(link->context, 0);
    for (const GList *each = calls; each; each = each->next) {
        struct channel_file_call *call = each->data;
        struct fault fault;
        fault_set(&fault, EIO, "try again", "the guest's file server has ended");
        fault = how->fault ? *how->fault : fault;
        bool may_have_acted = call->has_begun && !how->never_started;
        if (may_have_acted && call->kind >= OP_MAKE)
            fault_doubt_outcome(&fault);
        tell(call, &(struct file_result){&fault, may_have_acted,
                                         .was_rerouted = how->fate == FATE_REROUTED});
        file_call_destroy(call);
    }
    sandbox_unref(sandbox);
}

static void fail(struct file_link *link, int code, const char *cause) {
    struct fault fault;
    fault_set(&fault, code, "look at the sandbox's metrics, and try again", "%s", cause);
    end(link, &(struct guest_end){.fault = &fault});
}

static void on_silence(void *context);

static void await_progress(struct file_link *link) {
    if (g_hash_table_size(link->calls) > 0)
        timer_start(&link->deadline, link->sandbox->account->settings.timeout_ms / 2, on_silence,
                    link);
    else
        timer_stop(&link->deadline);
}

/* A start and a break have deadlines of their own. */
static void on_silence(void *context) {
    struct file_link *link = context;
    struct channel *channel = link->job->channel;
    link->silences =
        channel->state == CHANNEL_OPEN && link->job->has_started ? link->silences + 1 : 0;
    if (link->silences == SILENCES_TO_CHECK)
        traffic_ping(channel);
    if (link->silences == SILENCES_TO_GIVE_UP)
        fail(link, ETIMEDOUT, "the guest did not finish in time");
    else
        await_progress(link);
}

static void send_next(struct file_link *link, GByteArray *out) {
    struct channel_file_call *call = g_queue_peek_head(&link->unsent);
    link->stores_begun += !call->has_begun;
    bool is_sent = file_call_send(call, out);
    link->stores_begun -= is_sent;
    /* A long store takes turns with the others. */
    if (!is_sent && (call->is_in_order || link->stores_begun + 1 >= FILES_STORES_MAX))
        return;
    g_queue_unlink(&link->unsent, &call->link);
    if (!is_sent) {
        g_queue_push_tail_link(&link->unsent, &call->link);
        return;
    }
    call->link.data = NULL;
    if (call->kind == OP_RELEASE && g_hash_table_remove(link->calls, &call->id))
        file_call_destroy(call);
}

/* An idle job is held, so that the server's reports draw no acknowledgement, which is activity. */
static void advance(struct file_link *link) {
    struct channel_job *job = link->job;
    g_autoptr(GByteArray) out = g_byte_array_new();
    while (link->unsent.head && job->stream.backlog + out->len < BACKLOG_MAX)
        send_next(link, out);
    bool is_idle = g_hash_table_size(link->calls) == 0;
    job->is_pinned = g_hash_table_size(link->handles) > 0;
    if (!is_idle || out->len > 0)
        job->channel->used_at = clock_ms();
    job->base.ops->write(&job->base, out->data, out->len);
    if (is_idle && !job->stream.is_held)
        job->stream.held_limit = job->stream.received + FILES_REPORTS_SIZE;
    if (is_idle && (!job->stream.is_held || out->len > 0))
        channel_review(job->channel);
    job->base.ops->hold(&job->base, is_idle);
    if (is_idle || !timer_is_running(&link->deadline))
        await_progress(link);
}

static void on_progress(void *context) {
    struct file_link *link = context;
    link->silences = 0;
    advance(link);
}

static void conclude(struct file_link *link, struct channel_file_call *call,
                     const struct wire_frame *done) {
    struct file_answer *answer = &call->answer;
    struct fault fault;
    bool is_good = file_answer_conclude(answer, call->kind, done, &fault);
    g_autoptr(GBytes) content = answer->content
                                    ? g_byte_array_free_to_bytes(g_steal_pointer(&answer->content))
                                    : g_bytes_new(NULL, 0);
    g_hash_table_remove(link->calls, &call->id);
    tell(call,
         &(struct file_result){is_good            ? NULL
                               : call->unreadable ? call->unreadable
                                                  : &fault,
                               true, true, .inventories = is_good ? answer->inventories : NULL,
                               .content = content, .space = &answer->space});
    file_call_destroy(call);
}

static bool take_frame(struct file_link *link, const struct wire_frame *frame) {
    if (frame->type == FILES_CHANGED && link->changed)
        link->changed(link->context, (uint32_t)frame->id);
    if (frame->type == FILES_CHANGED || frame->type == FILES_BUSY)
        return true;
    struct channel_file_call *call = g_hash_table_lookup(link->calls, &frame->id);
    if (!call || call->link.data)
        return false;
    if (frame->type != FILES_DONE)
        return file_answer_take(&call->answer, frame);
    conclude(link, call, frame);
    return true;
}

static void on_output(void *context, bool is_stderr, const void *bytes, size_t size) {
    struct file_link *link = context;
    if (is_stderr)
        return;
    GByteArray *received = g_byte_array_append(link->received, bytes, (guint)size);
    struct wire_frame frame;
    enum wire_decoding outcome;
    size_t at = 0;
    for (size_t used; (outcome = wire_decode(received->data + at, received->len - at, &frame,
                                             &used)) == WIRE_DECODED &&
                      take_frame(link, &frame);)
        at += used;
    if (outcome != WIRE_NEEDS_MORE) {
        fail(link, EIO, "the guest's file server sends rubbish");
        return;
    }
    g_byte_array_remove_range(received, 0, (guint)at);
    on_progress(link);
}

static void on_ended(void *link, const struct guest_end *how) {
    end(link, how);
}

static void start_job(struct file_link *link) {
    static const struct guest_events events = {on_progress, on_output, on_progress,
                                               .ended = on_ended};
    struct fault fault;
    bool is_available = channel_guest.has_channel(link->sandbox, &fault);
    struct job_plan plan = {
        ROLE_FILES,
        .needs_channel = link->tree == TREE_ROOTFS,
        .frame.fields = {[START_KIND] = KIND_PIPE, [START_HAS_INPUT] = 1, [START_IS_OWN] = 1},
        .directory = "/",
        .argv = (const char *[]){"miosafs-guest", "files",
                                 link->tree == TREE_ROOTFS ? "/" : GUEST_ROOT, NULL},
    };
    struct guest_start owner = {link->sandbox,          NULL,      &events, link,
                                .id = text_random_id(), .name = ""};
    link->job = (void *)job_start_on_channel(&owner, &plan, is_available ? NULL : &fault);
}

static struct guest_file_call *start(struct sandbox *sandbox, const struct file_op *op,
                                     const struct file_terms *terms) {
    struct file_link *link = link_of(sandbox, op->tree);
    struct channel_file_call *call = file_call_create(++link->last_id, op);
    call->base.ops = &channel_files;
    call->terms = *terms;
    call->link.data = call;
    g_hash_table_insert(link->calls, &call->id, call);
    g_queue_push_tail_link(&link->unsent, &call->link);
    if (op->handle && op->kind != OP_RELEASE)
        g_hash_table_add(link->handles, GSIZE_TO_POINTER(op->handle));
    if (!link->job)
        start_job(link);
    advance(link);
    return &call->base;
}

static void on_cancelled(void *call) {
    struct fault fault;
    fault_set(&fault, ECANCELED, "try again", "the call was cancelled");
    tell(call, &(struct file_result){.fault = &fault});
}

static void cancel(struct guest_file_call *base) {
    struct channel_file_call *call = (void *)base;
    if (call->kind < OP_MAKE)
        timer_start(&call->cancelling, 0, on_cancelled, call);
}

static enum link_health use(struct sandbox *sandbox, enum file_tree tree) {
    const struct channel_job *job = link_of(sandbox, tree)->job;
    if (!job || !job->has_started)
        return FILES_UNLINKED;
    job->channel->used_at = clock_ms();
    return job->channel->state == CHANNEL_OPEN ? FILES_LINKED : FILES_RECONNECTING;
}

static void listen_to(struct sandbox *sandbox, enum file_tree tree, file_listener *changed,
                      void *context) {
    struct file_link *link = link_of(sandbox, tree);
    link->changed = changed;
    link->context = context;
}

static void release(struct sandbox *sandbox, enum file_tree tree, uint64_t handle) {
    if (g_hash_table_remove(link_of(sandbox, tree)->handles, GSIZE_TO_POINTER(handle)))
        start(sandbox, &(struct file_op){OP_RELEASE, "", .tree = tree, .handle = handle},
              &(struct file_terms){0});
}

static const struct link_ops link_ops = {use, listen_to, release};
const struct file_ops channel_files = {start, cancel, .link = &link_ops};
