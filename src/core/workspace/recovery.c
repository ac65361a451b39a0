/* What a killed mount has left in the journals of `write_behind`. */
#include "journal_format.h"
#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"
#include "miosafs/core/guest/changes.h"
#include "miosafs/core/guest/guest.h"
#include "miosafs/core/workspace/workspace.h"
#include "unsaved.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

struct replayed_change {
    struct file_call call;
    struct recovery *recovery;
    struct fault *failure; /* or NULL */
};

/* One journal. It is deleted last, so a mount that is killed meanwhile leaves it to the next. */
struct recovery {
    struct account *account;
    struct sandbox *sandbox; /* NULL if it no longer exists */
    char *path;
    int lock;
    struct journal_content content;
    struct replayed_change *replays; /* one for each change */
    size_t unanswered, next_to_keep, failed_count;
    struct change_ticket *ticket;
};

static const struct journal_change *change_at(const struct recovery *recovery, size_t index) {
    return recovery->content.changes->pdata[index];
}

static void destroy(struct recovery *recovery) {
    close(recovery->lock);
    journal_content_finish(&recovery->content);
    g_free(recovery->replays);
    g_free(recovery->path);
    g_free(recovery);
}

static void finish(struct recovery *recovery) {
    size_t count = recovery->content.changes->len, failed = recovery->failed_count;
    struct fault note;
    fault_set(&note, 0, failed ? "see unsaved/ in state_dir" : "",
              "an earlier mount ended with %zu changes of write_behind under way; %zu are in the "
              "guest, and %zu are not",
              count, count - failed, failed);
    g_message("%s: %s", recovery->content.sandbox_id, note.cause);
    unlink(recovery->path);
    if (recovery->sandbox) {
        (failed ? sandbox_report_late : sandbox_report)(recovery->sandbox, "workspace", &note);
        changes_end(recovery->ticket, NULL);
    } else {
        account_report(recovery->account, ".", &note);
    }
    account_release(recovery->account);
    destroy(recovery);
}

static char *describe(const struct file_op *op) {
    if (op->kind == OP_RENAME)
        return g_strconcat("rename to " GUEST_ROOT, op->target, NULL);
    if (op->kind == OP_MAKE && op->target)
        return g_strconcat("symlink to ", op->target, NULL);
    return g_strdup(op->kind == OP_MAKE     ? "mkdir"
                    : op->kind == OP_REMOVE ? "remove"
                    : op->kind == OP_WRITE  ? "create or truncate"
                                            : "set mode or times");
}

static void keep_next(void *context);

static void on_kept(void *context, bool is_kept) {
    struct recovery *recovery = context;
    if (!is_kept) /* the journal is all that has it */
        *recovery->path = '\0';
    keep_next(recovery);
}

/* The writes of one descriptor are kept together. */
static void keep_next(void *context) {
    struct recovery *recovery = context;
    size_t count = recovery->content.changes->len, first = recovery->next_to_keep;
    while (first < count && !recovery->replays[first].failure)
        first++;
    if ((recovery->next_to_keep = first) == count) {
        finish(recovery);
        return;
    }
    const struct file_op *op = &change_at(recovery, first)->op;
    g_autofree struct fault *why = g_steal_pointer(&recovery->replays[first].failure);
    struct unsaved_data data = {recovery->sandbox,
                                TREE_WORKSPACE,
                                g_strdup(op->path),
                                g_ptr_array_new(),
                                .is_new = op->flags & O_CREAT,
                                .account = recovery->account,
                                .sandbox_id = recovery->content.sandbox_id,
                                .change = describe(op)};
    for (size_t i = first; op->kind == OP_WRITE && i < count; i++) {
        const struct file_op *other = &change_at(recovery, i)->op;
        if (other->kind != OP_WRITE || other->handle != op->handle ||
            (i > first && !recovery->replays[i].failure))
            continue;
        g_ptr_array_add(data.batches, (void *)other->batch);
        g_clear_pointer(&recovery->replays[i].failure, g_free);
    }
    unsaved_save(&data, why, on_kept, recovery);
}

static void on_answered(struct file_call *call, const struct file_result *result) {
    struct replayed_change *replay = CONTAINER_OF(call, struct replayed_change, call);
    struct recovery *recovery = replay->recovery;
    if (result->fault) {
        replay->failure = g_memdup2(result->fault, sizeof *result->fault);
        recovery->failed_count++;
    }
    if (--recovery->unanswered == 0)
        keep_next(recovery);
}

static void replay_all(struct recovery *recovery, uint64_t journal) {
    struct sandbox *sandbox = recovery->sandbox;
    size_t count = recovery->unanswered = recovery->content.changes->len;
    struct fault gone;
    fault_set(&gone, ENOENT, "copy it to another sandbox", "the sandbox no longer exists");
    recovery->replays = g_new(struct replayed_change, count);
    recovery->ticket = sandbox ? changes_begin(sandbox, NO_TREE) : NULL;
    account_hold(recovery->account);
    trace("journal sandbox=%s state=replaying changes=%zu", sandbox ? sandbox->facts->id : "-",
          count);
    for (size_t i = 0; i < count; i++) {
        struct replayed_change *replay = &recovery->replays[i];
        *replay = (struct replayed_change){
            {sandbox, change_at(recovery, i)->op, .done = on_answered}, recovery, NULL};
        struct file_op *op = &replay->call.op;
        op->journal = journal;
        op->handle = 0;
        op->options |= op->kind == OP_WRITE ? FILE_OPENS | FILE_OPENS_ANY : 0;
        op->flags |= O_WRONLY | (op->flags & O_CREAT ? O_EXCL : 0);
        if (!sandbox) {
            on_answered(&replay->call, &(struct file_result){.fault = &gone});
            continue;
        }
        changes_note_written(sandbox, TREE_WORKSPACE);
        file_call_start(&replay->call, guest_files(sandbox, TREE_WORKSPACE));
    }
}

static void recover(struct account *account, const char *directory, const char *name) {
    struct recovery *recovery = g_new(struct recovery, 1);
    *recovery = (struct recovery){account, .path = g_build_filename(directory, name, NULL)};
    recovery->lock = open(recovery->path, O_RDONLY | O_CLOEXEC);
    uint64_t journal;
    char *text = NULL;
    size_t size = 0;
    bool is_ours = text_to_id(name, &journal) && flock(recovery->lock, LOCK_EX | LOCK_NB) == 0 &&
                   g_file_get_contents(recovery->path, &text, &size, NULL);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, size);
    const struct journal_content *content = &recovery->content;
    is_ours &= journal_decode(bytes, &recovery->content);
    if (is_ours && content->changes->len == 0)
        unlink(recovery->path);
    if (!is_ours || content->changes->len == 0 ||
        !g_str_equal(content->server, account->settings.server)) {
        destroy(recovery);
        return;
    }
    recovery->sandbox = account_find_id(account, content->sandbox_id);
    replay_all(recovery, journal);
}

void recovery_start(struct account *account) {
    g_autofree char *directory = g_build_filename(account->settings.state_dir, "journal", NULL);
    g_autoptr(GDir) journals = g_dir_open(directory, 0, NULL);
    for (const char *name; journals && (name = g_dir_read_name(journals));)
        recover(account, directory, name);
}
