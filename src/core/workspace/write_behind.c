#include "write_behind.h"

#include "miosafs/core/guest/changes.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define FAILURE_REMEMBERED_MS 10000
/* So many reports in a row mean that the guest keeps writing the file, and a guard would fail. */
#define BUSY_REPORTS 8
#define BUSY_MS 1000
#define WAITS_TO_NOTE 300
#define WAITS_APART_MS 2000

static bool is_on(struct workspace *workspace) {
    return workspace->tree == TREE_WORKSPACE && changes_use_write_behind(workspace->sandbox) &&
           workspace_can(workspace, CAN_GUARD) && workspace_use(workspace) != FILES_DISCONNECTED &&
           workspace->sandbox->account->state == ACCOUNT_OPEN &&
           journal_has_room(workspace->journal);
}

/* They are kept by name, as the node of a file that was never made does not last. */
static GHashTable *failures_beside(const struct ws_node *node) {
    struct ws_directory *directory = node->parent->directory;
    if (directory->failed && clock_ms() - directory->failed_at > FAILURE_REMEMBERED_MS)
        g_clear_pointer(&directory->failed, g_hash_table_unref);
    return directory->failed;
}

static bool has_just_failed(const struct ws_node *node) {
    GHashTable *failed = failures_beside(node);
    const int64_t *failed_at = failed ? g_hash_table_lookup(failed, node->name) : NULL;
    return failed_at && clock_ms() - *failed_at <= FAILURE_REMEMBERED_MS;
}

/* A guard needs the exact size and time, which are known as a journaled change sets the time. */
static bool can_guard(const struct ws_node *node) {
    bool is_busy = node->recent_reports >= BUSY_REPORTS && clock_ms() - node->learnt.at < BUSY_MS;
    bool is_exact = !node->pending || node->pending->journaled_count == node->pending->count;
    return !S_ISREG(node->stat.mode) ||
           (is_exact && !is_busy && node_is_reported(node) && !has_just_failed(node));
}

static struct file_guard guard_of(const struct ws_node *node) {
    const struct guest_stat *stat = node_predicted(node);
    bool knows_ctime = !node->pending && stat->links == 1 && node->next_alias == node &&
                       !(stat->traits & TRAIT_RACY);
    return (struct file_guard){(uint64_t)stat->size, file_guard_time(stat->mtime),
                               knows_ctime ? file_guard_time(stat->ctime) : 0};
}

static bool is_empty(const struct ws_node *node) {
    return !node->directory ||
           (node_reports_names(node) && g_hash_table_size(ws_children(node)) == 0);
}

static bool may_change_names(const struct ws_request *request) {
    for (const struct ws_name_change *each = request->names;
         each < request->names + 2 && each->directory; each++) {
        if (!ws_permits(each->directory, W_OK | X_OK) || !node_reports_names(each->directory) ||
            !node_is_reachable(each->directory, NULL))
            return false;
    }
    return !request_would_wait(request);
}

static bool is_predictable(const struct ws_request *request) {
    const struct ws_node *node = request->node, *destination = request->destination;
    switch (request->call.op.kind) {
    case OP_MAKE: /* only the guest can tell where a link with an inner `..` leads */
        return !node->target || !g_strrstr(node->target + strspn(node->target, "./"), "/..");
    case OP_REMOVE:
        return node->attached && is_empty(node) && can_guard(node);
    case OP_RENAME:
        return node->attached && can_guard(node) && !node_is_within(destination, node) &&
               !request_renames_onto_itself(request) &&
               (!destination->attached ||
                (S_ISREG(destination->stat.mode) && can_guard(destination)));
    case OP_SET_ATTRIBUTES:
        return node_is_reachable(node, NULL) && node_predicted(node)->traits & TRAIT_OWNED &&
               can_guard(node);
    default:
        return false;
    }
}

/* The directories' times move with it. */
static void predict_directories(const struct ws_request *request, bool begins) {
    for (const struct ws_name_change *each = request->names;
         each < request->names + 2 && each->directory; each++) {
        if (begins) {
            node_begin_change(each->directory, true);
            each->directory->pending->stat.mtime = wall_clock();
        } else {
            node_end_change(each->directory, true);
        }
    }
}

static void take(struct ws_request *request, struct file_op *recorded) {
    request->is_journaled = true;
    request_fill_paths(request);
    recorded->path = request->call.op.path;
    recorded->target = request->call.op.target;
    journal_add_change(request->node, recorded);
    request->call.op.journal = recorded->journal;
    request->call.op.number = recorded->number;
    trace_node("journal", request->node, "io=%" PRIu64 " change=%" PRIu64 " state=added",
               file_call_id(&request->call), recorded->number);
}

bool write_behind_take_change(struct ws_request *request) {
    struct ws_node *node = request->node, *destination = request->destination;
    struct file_op *op = &request->call.op;
    bool is_write_behind =
        is_on(node->workspace) && may_change_names(request) && is_predictable(request);
    /* A save by rename must not put a file whose write has failed in the old one's place. */
    bool follows_journaled = op->kind == OP_RENAME && node->pending &&
                             node->pending->journaled_count == node->pending->count;
    if (S_ISREG(node->stat.mode) && (is_write_behind || follows_journaled)) {
        op->options |= FILE_GUARDS;
        op->guard = guard_of(node);
    }
    if (!is_write_behind)
        return false;
    if (destination && destination->attached) {
        op->options |= FILE_GUARDS_TARGET;
        op->target_guard = guard_of(destination);
    } else { /* a name that seems free may be one that an earlier rename has failed to leave */
        op->options &= ~(unsigned)FILE_MAY_REPLACE;
    }
    merge_time(&op->attributes.atime, op->attributes.atime, true);
    merge_time(&op->attributes.mtime, op->attributes.mtime, true);
    take(request, op);
    if (op->kind == OP_SET_ATTRIBUTES)
        journal_add_step(node->workspace->journal, op->number, NULL, NULL, &op->attributes);
    /* A rename or chmod destroys no content of its own file, so only a replay needs that guard. */
    if (op->kind != OP_REMOVE && !follows_journaled)
        op->options &= ~(unsigned)FILE_GUARDS;
    node_begin_change(node, true);
    predict_directories(request, true);
    return true;
}

void write_behind_end_change(struct ws_request *request, const struct fault *fault) {
    if (fault)
        error_log_mark_late(&ws_sandbox(request->node)->errors);
    node_end_change(request->node, true);
    predict_directories(request, false);
    journal_end_change(request->node->workspace->journal, request->call.op.number, false);
    changes_end(g_steal_pointer(&request->ticket), fault);
}

bool write_behind_may_open(struct ws_node *node) {
    bool may_be_running = node->true_number && node->stat.mode & 0111;
    return is_on(node->workspace) && can_guard(node) &&
           node_predicted(node)->traits & TRAIT_OWNED && !may_be_running;
}

void write_behind_take_write(struct ws_write *write) {
    struct ws_request *request = write->request;
    struct ws_node *node = request->node;
    struct file_op *op = &request->call.op;
    if (!is_on(node->workspace) || !node_is_reachable(node, NULL) || !can_guard(node) ||
        !(node_predicted(node)->traits & TRAIT_OWNED) || !may_change_names(request))
        return;
    op->options |= FILE_STAMPS | (write->creates ? 0U : FILE_GUARDS);
    op->guard = guard_of(node);
    struct file_op recorded = *op;
    recorded.flags = write->file->flags & (O_CREAT | O_APPEND);
    recorded.handle = write->file->handle;
    take(request, &recorded);
    write->is_journaled = true;
    write->number = recorded.number;
    if (write->creates) {
        write->directory = ws_hold(node->parent);
        predict_directories(request, true);
    }
}

/*
 * While the mount lives, an append or the emptying of a log goes ahead whatever the guest has done.
 * A truncation that leaves before its close may be the start of a save.
 */
void write_behind_relax_guard(const struct ws_write *write) {
    const GArray *steps = write->batch.steps;
    struct file_op *op = &write->request->call.op;
    bool overwrites = false;
    for (guint i = 0; i < steps->len; i++)
        overwrites |= g_array_index(steps, struct file_step, i).offset != STEP_APPENDS;
    bool empties = write->batch.bytes->len == 0 && !write->creates &&
                   write->file->unflushed == UNFLUSHED_NOTHING;
    if (!overwrites || empties)
        op->options &= ~(unsigned)FILE_GUARDS;
    else if (write->creates)
        op->flags |= O_EXCL;
}

void write_behind_note_failure(struct ws_node *node) {
    struct ws_directory *directory = node->parent->directory;
    if (!failures_beside(node))
        directory->failed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    directory->failed_at = clock_ms();
    g_hash_table_insert(directory->failed, g_strdup(node->name),
                        g_memdup2(&directory->failed_at, sizeof directory->failed_at));
    error_log_mark_late(&ws_sandbox(node)->errors);
}

void write_behind_forget_failure(const struct ws_node *node) {
    if (has_just_failed(node))
        g_hash_table_remove(node->parent->directory->failed, node->name);
}

void write_behind_end_write(const struct ws_write *write, bool is_kept) {
    struct ws_node *node = write->file->node;
    if (write->directory)
        node_end_change(write->directory, true);
    ws_release(write->directory);
    journal_end_change(node->workspace->journal, write->number, !is_kept);
}

bool write_behind_may_rename(const struct ws_node *node, struct fault *fault) {
    return !has_just_failed(node) ||
           fault_set(fault, EIO, "write it again",
                     "a write to it has just failed, so it replaces nothing");
}

static void on_journaled(struct ws_call *call) {
    if (journal_has_failed(call->node->workspace->journal))
        changes_await(ws_sandbox(call->node), call_then(call, call->settled));
    else
        call->settled(call);
}

void write_behind_await_journal(struct ws_call *call, call_step *next) {
    struct journal *journal = call->node->workspace->journal;
    call->settled = next;
    if (journal && call->node->pending && call->node->pending->journaled_count > 0)
        journal_await(journal, call_then(call, on_journaled));
    else
        next(call);
}

void write_behind_note_wait(struct workspace *workspace) {
    struct fault note;
    int64_t now = clock_ms();
    if (workspace->waited_changes < WAITS_TO_NOTE && now - workspace->waited_at > WAITS_APART_MS)
        workspace->waited_changes = 0;
    workspace->waited_at = now;
    if (workspace->waited_changes >= WAITS_TO_NOTE ||
        changes_use_write_behind(workspace->sandbox) || ++workspace->waited_changes < WAITS_TO_NOTE)
        return;
    fault_set(
        &note, 0,
        "write `write_behind 1` to ctl, or move a tree as one archive with tar and `miosafs run`",
        "%d changes in a row have each waited for the guest", WAITS_TO_NOTE);
    ws_report(workspace->root, NULL, &note);
}

static void report_drained(struct ws_call *call) {
    struct fault fault;
    call_end(call, changes_went_well(call->out, &fault) ? NULL : &fault);
}

static void release_sandbox(struct ws_call *call) {
    sandbox_unref(call->out);
}

void ws_set_write_behind(struct sandbox *sandbox, bool is_write_behind, struct waiter *waiter) {
    changes_set_write_behind(sandbox, is_write_behind);
    if (is_write_behind) {
        waiter->wake(waiter, NULL);
        return;
    }
    struct ws_call *call = call_begin(NULL, NULL, waiter);
    call->out = sandbox_ref(sandbox);
    call->finish = release_sandbox;
    changes_await(sandbox, call_then(call, report_drained));
}
