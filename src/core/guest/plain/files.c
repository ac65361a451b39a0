/*
 * A guest's files on the plain path: the service moves whole ones, and a script does all else.
 * Requests may overtake each other, so calls that could disturb each other take turns.
 */
#include "file_call.h"
#include "miosafs/base/spool.h"
#include "miosafs/base/text.h"
#include "miosafs/core/guest/plain/plain.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

static void *create_part(void *sandbox G_GNUC_UNUSED) {
    struct plain_files *files = g_new(struct plain_files, 1);
    *files = (struct plain_files){.handles = g_hash_table_new(NULL, NULL),
                                  .copies = g_hash_table_new(NULL, NULL),
                                  .abandoned = g_ptr_array_new()};
    g_snprintf(files->staged_prefix, sizeof files->staged_prefix, ".miosafs-%s-",
               text_of_id(text_random_id()).text);
    return files;
}

static void destroy_part(void *part) {
    g_autofree struct plain_files *files = part;
    g_hash_table_unref(files->handles);
    g_hash_table_unref(files->copies);
    g_ptr_array_unref(files->abandoned);
}

static const struct part_kind kind = {"plain files", create_part, destroy_part};

bool plain_has_open_files(const struct sandbox *sandbox) {
    const struct plain_files *files = part_find(&sandbox->parts, &kind);
    return files && (g_hash_table_size(files->handles) > 0 || files->calls.length > 0);
}

struct staged_name plain_staged_name(const struct plain_files *files, void *number) {
    struct staged_name name;
    g_snprintf(name.text, sizeof name.text, "%s%zu", files->staged_prefix,
               GPOINTER_TO_SIZE(number));
    return name;
}

bool plain_call_changes(const struct plain_call *own) {
    const struct file_op *op = &own->call->op;
    return op->kind >= OP_WRITE || (op->options & FILE_OPENS && op->flags & O_CREAT);
}

static const char *second_path(const struct file_op *op) {
    return op->kind == OP_RENAME || op->kind == OP_LINK ? op->target : NULL;
}

static bool moves_from_under(const struct file_op *op, const struct file_op *other) {
    const char *moved[] = {op->path, second_path(op)};
    for (size_t i = 0; (op->kind == OP_RENAME || op->kind == OP_REMOVE) && i < 2; i++) {
        if (path_after(other->path, moved[i]) || path_after(second_path(other), moved[i]))
            return true;
    }
    return false;
}

static bool must_follow(const struct plain_call *later, const struct plain_call *earlier) {
    const struct file_op *one = &later->call->op, *other = &earlier->call->op;
    bool syncs_it =
        one->kind == OP_SYNC && other->kind >= OP_WRITE && path_after(other->path, one->path);
    bool share_file =
        one->file && one->file == other->file && one->kind != OP_LIST && other->kind != OP_LIST;
    return syncs_it || share_file || moves_from_under(one, other) || moves_from_under(other, one);
}

static bool would_show(const struct plain_call *listing, const struct plain_call *change) {
    const struct file_op *op = &listing->call->op;
    if (op->kind != OP_LIST || !plain_call_changes(change) ||
        change->request.kind != REQUEST_SCRIPT)
        return false;
    g_autofree char *deepest = g_strconcat(op->path, op->target, NULL);
    const char *paths[] = {change->call->op.path, second_path(&change->call->op)};
    for (size_t i = 0; i < 2 && paths[i]; i++) {
        const char *slash = strrchr(paths[i], '/');
        g_autofree char *directory = g_strndup(paths[i], slash ? (size_t)(slash - paths[i]) : 0);
        if (path_after(paths[i], op->path) && path_after(deepest, directory))
            return true;
    }
    return false;
}

/* A listing that ran beside a change could be answered after it, and undo it here. */
static bool blocks(const struct plain_call *other, bool is_earlier, const struct plain_call *own) {
    if (own->state == PLAIN_QUEUED)
        return is_earlier && must_follow(own, other);
    return (other->state == PLAIN_REQUESTING ||
            (is_earlier && other->state == PLAIN_AWAITING_TURN)) &&
           (would_show(own, other) || would_show(other, own));
}

/* One that may use the reserve must not wait for one that may not. */
static bool has_turn(const struct plain_call *own) {
    bool is_earlier = true, is_free = true;
    for (const GList *link = own->files->calls.head; link && (is_free || own->call->reserved);
         link = link->next) {
        struct plain_call *other = link->data;
        is_earlier &= other != own;
        if (other == own || !blocks(other, is_earlier, own))
            continue;
        is_free = false;
        if (own->call->reserved && !other->call->reserved) {
            other->call->reserved = true;
            plain_request_promote(other);
        }
    }
    return is_free;
}

static void begin(void *context) {
    struct plain_call *own = context;
    const struct file_op *op = &own->call->op;
    struct fault fault;
    bool locks =
        op->kind == OP_LOCK || op->kind == OP_TEST_LOCK || op->options & FILE_OPENS_FOR_LOCKS;
    if (own->is_cancelled || locks) {
        plain_end(own, own->is_cancelled ? &file_cancelled : &file_lock_unsupported);
    } else if (op->kind == OP_STATFS || op->kind == OP_SEEK || op->kind == OP_ALLOCATE ||
               op->kind == OP_COPY || op->kind == OP_CHECKSUM || op->journal) {
        fault_set(&fault, EOPNOTSUPP, "see `channel` in status", "this needs the channel");
        plain_end(own, &fault);
    } else if (!plain_find_handle(own)) {
        fault_set(&fault, ESTALE, "open it again", "the file is no longer open in the guest");
        plain_end(own, &fault);
    } else if (op->kind == OP_READ || op->kind == OP_WRITE || op->kind == OP_CLOSE) {
        (op->kind == OP_READ ? plain_read : op->kind == OP_WRITE ? plain_write : plain_close)(own);
    } else if (op->path) {
        plain_request(own, REQUEST_SCRIPT, file_script(op), plain_end);
    } else {
        plain_end(own, NULL);
    }
}

static void begin_soon(struct plain_call *own) {
    own->state = PLAIN_AT_WORK;
    timer_start(&own->timer, 0, begin, own);
}

void plain_schedule(struct plain_files *files) {
    for (const GList *link = files->calls.head; link; link = link->next) {
        struct plain_call *own = link->data;
        if (own->state == PLAIN_AWAITING_TURN && has_turn(own))
            plain_request_begin(own);
        else if (own->state == PLAIN_QUEUED && has_turn(own))
            begin_soon(own);
    }
}

const struct dir_entry *plain_subject(const struct plain_call *own) {
    const struct file_op *op = &own->call->op;
    const char *path = second_path(op) ? op->target : op->path;
    const struct dir_listing *first = own->listings ? own->listings->pdata[0] : NULL;
    return first && *path ? g_hash_table_lookup(first->entries, strrchr(path, '/') + 1) : NULL;
}

static gboolean is_staged(void *name, void *entry G_GNUC_UNUSED, void *files) {
    return g_str_has_prefix(name, ((struct plain_files *)files)->staged_prefix);
}

static void on_discarded(struct file_call *call, const struct file_result *result G_GNUC_UNUSED) {
    account_release(call->sandbox->account);
    sandbox_unref(call->sandbox);
    g_free(call);
}

/* It is deleted now, or else with a later request. */
static void abandon_staged(const struct plain_call *own) {
    struct file_call call = {
        sandbox_ref(own->call->sandbox), {OP_CATCH_UP, .path = ""}, .done = on_discarded};
    g_ptr_array_add(own->files->abandoned, own->staged);
    account_hold(call.sandbox->account);
    file_call_start(g_memdup2(&call, sizeof call), &plain_files);
}

void plain_end(struct plain_call *own, const struct fault *fault) {
    struct file_call *call = own->call;
    struct sandbox *sandbox = sandbox_ref(call->sandbox);
    struct file_result *result = &own->result;
    const GPtrArray *all = fault ? NULL : own->listings;
    struct dir_entry root;
    assert(own->state == PLAIN_AT_WORK && !own->request.text);
    result->fault = fault;
    if (all && call->op.kind == OP_LIST) {
        g_hash_table_foreach_remove(((struct dir_listing *)all->pdata[0])->entries, is_staged,
                                    own->files);
        result->listings = own->listings;
    } else if (all && !*call->op.path) {
        root = (struct dir_entry){((struct dir_listing *)all->pdata[0])->self, NULL};
        result->subject = &root;
    } else if (all) {
        result->subject = plain_subject(own);
        result->directory = &((struct dir_listing *)all->pdata[0])->self;
        result->origin = all->len > 1 ? &((struct dir_listing *)all->pdata[1])->self : NULL;
    }
    g_queue_unlink(&own->files->calls, &own->link);
    if (own->staged)
        abandon_staged(own);
    file_call_end(call, result);
    plain_schedule(own->files);
    g_clear_pointer(&own->listings, g_ptr_array_unref);
    g_bytes_unref(result->content);
    spool_destroy(own->spool);
    g_free(own);
    sandbox_unref(sandbox);
}

static void start(struct file_call *call) {
    struct plain_call *own = call->state = g_new(struct plain_call, 1);
    *own = (struct plain_call){call, part_get(&call->sandbox->parts, &kind, call->sandbox),
                               .link.data = own, .stat = call->op.known};
    g_queue_push_tail_link(&own->files->calls, &own->link);
    plain_schedule(own->files);
}

static void cancel(struct file_call *call) {
    struct plain_call *own = call->state;
    own->is_cancelled = true;
    if (own->state == PLAIN_QUEUED)
        begin_soon(own);
    else if (own->state != PLAIN_AT_WORK)
        plain_request_cancel(own);
}

const struct file_backend plain_files = {"plain", .start = start, .cancel = cancel};
