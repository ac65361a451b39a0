/* Open files: their content, and their flock and fcntl locks. */
#include "private.h"

static void answer_read(struct parked *parked) {
    g_autoptr(GBytes) bytes = parked->fetch.bytes;
    fuse_reply_buf(parked_end(parked), g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

struct read_call {
    struct parked parked;
    fuse_ino_t id; /* it is open, so the node lasts */
};

static void report_read(struct parked *parked, const struct fault *fault) {
    ws_report(workspace_node(((struct read_call *)parked)->id), NULL, fault);
}

void workspace_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *file) {
    static const struct parked_kind kind = WORKSPACE_CALL(struct read_call, .succeed = answer_read);
    struct read_call *call = parked_begin(request, &kind);
    call->id = id;
    parked_limit_read(&call->parked, report_read);
    ws_read(open_file_of(file)->file, offset, size, &call->parked.fetch.bytes,
            &call->parked.waiter);
}

/* A call whose answer is one number. */
struct counting_call {
    struct parked parked;
    int64_t figure;
    bool is_taken;
};

static void answer_write(struct parked *parked) {
    size_t size = (size_t)((struct counting_call *)parked)->figure;
    fuse_reply_write(parked_end(parked), size);
}

/* Told EINTR, the caller would write the same bytes again. */
static void abandon_write(struct parked *parked, int code) {
    if (((struct counting_call *)parked)->is_taken)
        answer_write(parked);
    else
        fuse_reply_err(parked_end(parked), code);
}

static const struct parked_kind write_kind =
    WORKSPACE_CALL(struct counting_call, .succeed = answer_write, .abandon = abandon_write);

void workspace_write(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, const char *bytes,
                     size_t size, off_t offset, struct fuse_file_info *file) {
    bool appends = (file->flags & O_APPEND) && !file->writepage;
    struct counting_call *call = parked_begin(request, &write_kind);
    call->figure = (int64_t)size;
    ws_write(open_file_of(file)->file,
             (struct file_step){appends ? STEP_APPENDS : offset, (int64_t)size}, bytes,
             &call->is_taken, &call->parked.waiter);
}

void workspace_copy(fuse_req_t request, fuse_ino_t from_id G_GNUC_UNUSED, off_t from_offset,
                    struct fuse_file_info *from, fuse_ino_t id G_GNUC_UNUSED, off_t offset,
                    struct fuse_file_info *to, size_t size, int flags G_GNUC_UNUSED) {
    struct counting_call *call = parked_begin(request, &write_kind);
    ws_copy(open_file_of(from)->file, from_offset, open_file_of(to)->file, offset,
            (int64_t)MIN(size, INT64_MAX), &call->figure, &call->parked.waiter);
}

static void answer_lseek(struct parked *parked) {
    int64_t found = ((struct counting_call *)parked)->figure;
    fuse_reply_lseek(parked_end(parked), found);
}

void workspace_lseek(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, off_t offset, int whence,
                     struct fuse_file_info *file) {
    static const struct parked_kind kind =
        WORKSPACE_CALL(struct counting_call, .succeed = answer_lseek);
    struct counting_call *call = parked_begin(request, &kind);
    ws_seek(open_file_of(file)->file, offset, whence, &call->figure, &call->parked.waiter);
}

void workspace_fallocate(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, int mode, off_t offset,
                         off_t size, struct fuse_file_info *file) {
    ws_allocate(open_file_of(file)->file, mode, offset, size, workspace_park(request));
}

void workspace_sync(fuse_req_t request, fuse_ino_t id, const struct fuse_file_info *file) {
    ws_sync(workspace_node(id), file ? open_file_of(file)->file : NULL, workspace_park(request));
}

void workspace_lock(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED,
                    const struct fuse_file_info *file, uint64_t owner, const struct flock *range,
                    bool blocks) {
    static const struct parked_kind trying = {sizeof(struct parked), .is_as_on_disk = true};
    static const struct parked_kind waiting = {sizeof(struct parked), .endless = true};
    struct parked *parked =
        parked_begin(request, blocks && range->l_type != F_UNLCK ? &waiting : &trying);
    ws_lock(open_file_of(file)->file, &(struct ws_lock){*range, owner, blocks}, &parked->waiter);
}

struct test_call {
    struct parked parked;
    struct flock found;
};

static void answer_test(struct parked *parked) {
    struct flock found = ((struct test_call *)parked)->found;
    fuse_reply_lock(parked_end(parked), &found);
}

void workspace_getlk(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *file,
                     struct flock *range) {
    static const struct parked_kind kind = WORKSPACE_CALL(struct test_call, .succeed = answer_test);
    struct test_call *call = parked_begin(request, &kind);
    ws_test_lock(open_file_of(file)->file, &(struct ws_lock){*range, file->lock_owner, false},
                 &call->found, &call->parked.waiter);
}
