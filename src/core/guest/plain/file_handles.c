/*
 * What stands in for descriptors on the plain path. A file that is open for reading has a whole
 * copy here, which its handles share. A handle's writes wait in a spool until one is due, and a
 * script then makes them in the guest's own inode.
 */
#include "file_call.h"
#include "miosafs/base/disk.h"
#include "miosafs/base/spool.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Escaped, it stays under the 8 KiB that servers allow for a request line. */
#define URL_PATH_MAX 2000
#define HELD_BYTES_MAX (API_FILE_MAX / 2)
#define HELD_STEPS_MAX 1024
#define DISCARD_BYTES_MAX 96

/* It is in `copies` exactly while `handles`, the number that point to it, is above 0. */
struct plain_copy {
    uint64_t file;
    size_t handles;
    bool is_loaded;
    int fd; /* -1 while it is empty */
    int64_t size;
    struct guest_stat stat; /* of the guest's file that it is a copy of; zero if that is in doubt */
};

/* It is in `handles` until its close. The bytes of `held` are in its spool, never in memory. */
struct plain_handle {
    struct plain_copy *copy;
    int flags; /* O_CREAT stays until a script has seen it */
    struct file_batch held;
    struct fault *failure; /* of its last write */
};

static const char *state_dir_of(const struct plain_call *own) {
    return own->call->sandbox->account->settings.state_dir;
}

static void work_on_pool(uv_work_t *work) {
    struct plain_call *own = CONTAINER_OF(work, struct plain_call, work);
    if (own->use_disk(own, &own->disk_failure))
        own->disk_failure.code = 0;
}

static void on_worked(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct plain_call *own = CONTAINER_OF(work, struct plain_call, work);
    own->next(own, own->disk_failure.code ? &own->disk_failure : NULL);
}

static void use_disk(struct plain_call *own, bool (*work)(struct plain_call *, struct fault *),
                     plain_step *next) {
    own->use_disk = work;
    own->next = next;
    uv_queue_work(uv_default_loop(), &own->work, work_on_pool, on_worked);
}

static void empty_held(struct plain_handle *handle) {
    file_batch_finish(&handle->held);
    handle->held = file_batch_create();
    g_clear_pointer(&handle->held.bytes, g_byte_array_unref);
}

static struct plain_handle *add_handle(struct plain_files *files, const struct file_op *op) {
    struct plain_copy *copy = g_hash_table_lookup(files->copies, GSIZE_TO_POINTER(op->file));
    if (!copy) {
        copy = g_memdup2(&(struct plain_copy){op->file, .fd = -1}, sizeof *copy);
        g_hash_table_insert(files->copies, GSIZE_TO_POINTER(op->file), copy);
    }
    struct plain_handle *handle = g_new(struct plain_handle, 1);
    *handle = (struct plain_handle){copy, op->flags, .held.spool = -1};
    empty_held(handle);
    copy->handles++;
    g_hash_table_insert(files->handles, GSIZE_TO_POINTER(op->handle), handle);
    return handle;
}

static void remove_handle(struct plain_call *own) {
    g_autofree struct plain_handle *handle = g_steal_pointer(&own->handle);
    struct plain_copy *copy = handle->copy;
    assert(copy->handles > 0 && copy->handles <= g_hash_table_size(own->files->handles));
    assert(g_hash_table_lookup(own->files->copies, GSIZE_TO_POINTER(copy->file)) == copy);
    g_hash_table_remove(own->files->handles, GSIZE_TO_POINTER(own->call->op.handle));
    own->result.has_opened = false;
    file_batch_finish(&handle->held);
    g_free(handle->failure);
    if (--copy->handles > 0)
        return;
    g_hash_table_remove(own->files->copies, GSIZE_TO_POINTER(copy->file));
    disk_close(copy->fd);
    g_free(copy);
}

bool plain_find_handle(struct plain_call *own) {
    const struct file_op *op = &own->call->op;
    own->handle = g_hash_table_lookup(own->files->handles, GSIZE_TO_POINTER(op->handle));
    if (!own->handle && op->handle && op->options & FILE_OPENS)
        own->handle = add_handle(own->files, op);
    own->result.has_opened = own->handle != NULL;
    return own->handle || (!op->handle && op->kind != OP_READ && op->kind != OP_WRITE);
}

void plain_close(struct plain_call *own) {
    remove_handle(own);
    plain_end(own, NULL);
}

static bool is_readable(const struct plain_handle *handle) {
    return (handle->flags & O_ACCMODE) != O_WRONLY;
}

static bool is_current(const struct plain_copy *copy, const struct guest_stat *stat) {
    return copy->is_loaded && guest_stat_is_same_version(&copy->stat, stat) &&
           file_guard_time(copy->stat.ctime) == file_guard_time(stat->ctime);
}

static void set_copy(struct plain_copy *copy, int fd, int64_t size, const struct guest_stat *stat) {
    disk_close(copy->fd);
    *copy = (struct plain_copy){copy->file, copy->handles, true, fd, size, *stat};
}

/* Takes what the last script showed, unless that has failed. Returns why it cannot, or NULL. */
static const struct fault *learn(struct plain_call *own, const struct fault *fault) {
    const struct dir_entry *entry = fault ? NULL : plain_subject(own);
    if (!entry || !S_ISREG(entry->stat.mode))
        return fault ? fault : &file_answer_malformed;
    own->stat = entry->stat;
    own->handle->flags &= ~(O_CREAT | O_EXCL);
    return NULL;
}

static void end_read(struct plain_call *own, const struct fault *fault) {
    if (fault && own->call->op.options & FILE_OPENS)
        remove_handle(own);
    plain_end(own, fault);
}

static bool read_copy(struct plain_call *own, struct fault *fault) {
    const struct file_op *op = &own->call->op;
    size_t size = (size_t)MIN(own->handle->copy->size - op->offset, op->size);
    void *bytes = g_malloc(size);
    ssize_t got = pread(own->handle->copy->fd, bytes, size, op->offset);
    own->result.content = g_bytes_new_take(bytes, size);
    return got == (ssize_t)size ||
           fault_set_disk(fault, got < 0 ? errno : EIO, "reading the spool");
}

static void on_loaded(struct plain_call *own, const struct fault *fault) {
    const struct file_op *op = &own->call->op;
    const struct plain_copy *copy = own->handle->copy;
    /* A file that the guest has replaced or removed since it was opened stays readable. */
    if (fault && (fault->code == ESTALE || fault->code == ENOENT) && copy->is_loaded &&
        !(op->options & FILE_OPENS))
        fault = NULL;
    if (!fault && op->size > 0 && op->offset < copy->size) {
        use_disk(own, read_copy, end_read);
        return;
    }
    own->result.content = g_bytes_new(NULL, 0);
    end_read(own, fault);
}

static void take_download(struct plain_call *own) {
    own->stat.size = spool_size(own->spool);
    set_copy(own->handle->copy, spool_take_file(own->spool), own->stat.size, &own->stat);
    on_loaded(own, NULL);
}

/* A size other than the known one is right only if the file has changed since. */
static void on_looked_again(struct plain_call *own, const struct fault *fault) {
    struct guest_stat before = own->stat;
    struct fault wrong;
    if ((fault = learn(own, fault))) {
        on_loaded(own, fault);
    } else if (guest_stat_is_same_version(&before, &own->stat)) {
        fault_set(&wrong, EIO, "try again",
                  "the service sent %" G_GINT64_FORMAT " bytes of a file of %" G_GINT64_FORMAT,
                  spool_size(own->spool), own->stat.size);
        on_loaded(own, &wrong);
    } else {
        ((struct dir_entry *)plain_subject(own))->stat.size = spool_size(own->spool);
        take_download(own);
    }
}

static void on_downloaded(struct plain_call *own, const struct fault *fault) {
    if (fault)
        on_loaded(own, fault);
    else if (spool_size(own->spool) == own->stat.size)
        take_download(own);
    else
        plain_request(own, REQUEST_SCRIPT, file_script_look(&own->call->op, NULL), on_looked_again);
}

static char *staged_path(const struct plain_call *own) {
    return g_strconcat(GUEST_ROOT "/", plain_staged_name(own->files, own->staged).text, NULL);
}

static void on_staged(struct plain_call *own, const struct fault *fault) {
    if ((fault = learn(own, fault)))
        on_loaded(own, fault);
    else
        plain_request(own, REQUEST_DOWNLOAD, staged_path(own), on_downloaded);
}

/* The service speaks JSON, and may trim or refuse what is not plain text. */
static bool fits_url(const char *path) {
    size_t length = strlen(path);
    for (size_t i = 0; i < length; i++) {
        if (g_ascii_iscntrl(path[i]))
            return false;
    }
    return length <= URL_PATH_MAX && !g_str_has_suffix(path, " ") &&
           g_utf8_validate(path, -1, NULL);
}

static void download(struct plain_call *own, const struct fault *fault) {
    const struct file_op *op = &own->call->op;
    own->spool = spool_create(state_dir_of(own));
    if (fault) {
        on_loaded(own, fault);
    } else if (fits_url(op->path)) {
        plain_request(own, REQUEST_DOWNLOAD, g_strconcat(GUEST_ROOT, op->path, NULL),
                      on_downloaded);
    } else {
        own->staged = GSIZE_TO_POINTER(++own->files->staged_count);
        plain_request(own, REQUEST_SCRIPT,
                      file_script_look(op, plain_staged_name(own->files, own->staged).text),
                      on_staged);
    }
}

/* A download that cannot fit would be billed all the same. */
static bool check_room(struct plain_call *own, struct fault *fault) {
    return disk_check_room(state_dir_of(own), own->stat.size, fault);
}

static void load(struct plain_call *own) {
    struct fault fault;
    if (!own->call->op.path)
        fault_set(&fault, ESTALE, "open it again", "it was moved or removed");
    else if (own->stat.size > API_FILE_MAX)
        fault_set(&fault, EFBIG, "split it with a command in exec/",
                  "the service moves no file of over 500 MB");
    else {
        use_disk(own, check_room, download);
        return;
    }
    on_loaded(own, &fault);
}

static void on_opened(struct plain_call *own, const struct fault *fault) {
    struct plain_copy *copy = own->handle->copy;
    if ((fault = learn(own, fault))) {
        end_read(own, fault);
        return;
    }
    bool needs_copy = is_readable(own->handle) && !is_current(copy, &own->stat);
    if (needs_copy && own->stat.size > 0 && !(own->handle->flags & O_TRUNC)) {
        load(own);
        return;
    }
    if (needs_copy)
        set_copy(copy, -1, 0, &own->stat);
    on_loaded(own, NULL);
}

/* Only a read at the start or the end fetches a changed file, or a log would come for each read. */
void plain_read(struct plain_call *own) {
    const struct file_op *op = &own->call->op;
    const struct plain_copy *copy = own->handle->copy;
    bool opens = op->options & FILE_OPENS && op->path;
    bool is_at_an_end = op->offset == 0 || op->size > copy->size - op->offset;
    bool only_reads = (op->flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
    bool is_stale = !copy->is_loaded || (op->path && is_at_an_end && !is_current(copy, &own->stat));
    bool load_opens = only_reads && own->stat.traits & TRAIT_READABLE && copy->handles == 1;
    if (opens ? load_opens : op->size > 0 && is_stale)
        load(own);
    else if (opens)
        plain_request(own, REQUEST_SCRIPT, file_script_open(op), on_opened);
    else
        on_loaded(own, NULL);
}

static void end_write(struct plain_call *own, const struct fault *fault) {
    struct plain_handle *handle = own->handle;
    struct file_batch held = handle->held;
    g_free(handle->failure);
    handle->failure = fault ? g_memdup2(fault, sizeof *fault) : NULL;
    handle->copy->is_loaded &= !fault || !own->call->op.path;
    own->result.held = held.steps->len > 0 ? &held : NULL;
    handle->held = (struct file_batch){.spool = -1};
    empty_held(handle);
    if (fault && handle->flags & O_CREAT)
        remove_handle(own);
    plain_end(own, fault);
    file_batch_finish(&held);
}

static void on_stored(struct plain_call *own, const struct fault *fault) {
    struct plain_copy *copy = own->handle->copy;
    bool was_current = is_current(copy, &own->stat) || own->handle->flags & O_CREAT;
    if (!(fault = learn(own, fault)))
        own->staged = NULL;
    copy->stat = was_current && copy->size == own->stat.size ? own->stat : (struct guest_stat){0};
    end_write(own, fault);
}

static char *store_script(const struct plain_call *own) {
    return file_script_store(&own->call->op, own->handle->flags, own->batch,
                             own->staged ? plain_staged_name(own->files, own->staged).text : NULL);
}

static void on_uploaded(struct plain_call *own, const struct fault *fault) {
    if (fault && !own->request.may_have_acted)
        own->staged = NULL;
    if (fault)
        end_write(own, fault);
    else
        plain_request(own, REQUEST_SCRIPT, store_script(own), on_stored);
}

static void on_spooled(struct plain_call *own, const struct fault *fault) {
    const struct file_op *op = &own->call->op;
    int64_t size = file_batch_size(own->batch);
    struct fault gone;
    fault_set(&gone, ESTALE, "open it again", "the guest has moved or removed it");
    if (fault || !op->path) {
        end_write(own, fault || op->options & FILE_IS_REMOVED ? fault : &gone);
    } else if (op->options & FILE_MAY_WAIT && size < HELD_BYTES_MAX &&
               own->batch->steps->len < HELD_STEPS_MAX) {
        plain_end(own, NULL);
    } else if (own->batch->bytes || size == 0) {
        plain_request(own, REQUEST_SCRIPT, store_script(own), on_stored);
    } else {
        own->staged = GSIZE_TO_POINTER(++own->files->staged_count);
        plain_request(own, REQUEST_UPLOAD, staged_path(own), on_uploaded);
    }
}

static bool hold_batch(struct plain_call *own, struct fault *fault) {
    const struct file_batch *batch = own->call->op.batch;
    struct file_batch *held = &own->handle->held;
    assert(batch->bytes && !held->bytes);
    own->result.held_is_partial = true;
    if (held->spool < 0 && (held->spool = disk_open(state_dir_of(own), fault)) < 0)
        return false;
    if (!disk_write(held->spool, batch->bytes->data, batch->bytes->len, file_batch_size(held)))
        return fault_set_disk(fault, errno, "spooling the file");
    for (guint i = 0; i < batch->steps->len; i++)
        file_batch_add(held, g_array_index(batch->steps, struct file_step, i), NULL);
    own->result.held_is_partial = false;
    return true;
}

static bool spool_batch(struct plain_call *own, struct fault *fault) {
    struct plain_copy *copy = own->handle->copy;
    if (own->batch == &own->handle->held && !hold_batch(own, fault))
        return false;
    if (copy->is_loaded && copy->fd < 0 && (copy->fd = disk_open(state_dir_of(own), fault)) < 0)
        return false;
    return !copy->is_loaded || file_batch_apply(own->call->op.batch, copy->fd, &copy->size) ||
           fault_set_disk(fault, errno, "spooling the file");
}

static bool fits_script(const struct plain_call *own) {
    size_t room = sandbox_runtime(own->call->sandbox)->exec_size_max;
    if (own->batch->bytes->len > room)
        return false;
    g_autofree char *script = store_script(own);
    size_t length = strlen(script) + DISCARD_BYTES_MAX;
    /* exec_run then encodes all of it once more. */
    return length + (g_utf8_validate(script, -1, NULL) ? 0 : length / 2) <= room;
}

void plain_write(struct plain_call *own) {
    const struct file_op *op = &own->call->op;
    struct plain_handle *handle = own->handle;
    if (handle->failure && op->options & FILE_FOLLOWS) {
        struct fault earlier = *handle->failure;
        end_write(own, &earlier);
        return;
    }
    if (op->options & FILE_OPENS && op->flags & O_CREAT && is_readable(handle))
        set_copy(handle->copy, -1, 0, &own->stat);
    own->batch = op->batch;
    if (!op->path || op->options & FILE_MAY_WAIT || handle->held.steps->len > 0 ||
        !fits_script(own))
        own->batch = &handle->held;
    use_disk(own, spool_batch, on_spooled);
}
