/* An open file's content: reading it, changing it in its own inode, and syncing it. */
#include "server.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define PIECE_SIZE (128 * 1024)

/* Its attributes are taken first, so that a change meanwhile is reported afterwards. */
static int read_pieces(struct file_request *request,
                       void (*take)(struct file_request *, const uint8_t *, size_t)) {
    static uint8_t piece[PIECE_SIZE];
    uint64_t offset = request->fields[FIELD_OFFSET];
    uint64_t wanted = MIN(request->fields[FIELD_SIZE], INT64_MAX - offset);
    handles_show(request);
    for (uint64_t done = 0; done < wanted;) {
        ssize_t size = pread(request->handle->fd, piece, MIN(wanted - done, sizeof piece),
                             (off_t)(offset + done));
        if (size < 0 && errno != EAGAIN)
            return errno;
        if (size <= 0)
            break;
        take(request, piece, (size_t)size);
        done += (uint64_t)size;
    }
    return 0;
}

static void send_piece(struct file_request *request, const uint8_t *piece, size_t size) {
    server_send(&(struct wire_frame){FILES_CONTENT, request->id, .bytes = piece, .size = size});
}

int serve_read(struct file_request *request) {
    return read_pieces(request, send_piece);
}

static void sum_piece(struct file_request *request, const uint8_t *piece, size_t size) {
    uint64_t *figures = &request->done.fields[DONE_FIGURES];
    figures[0] += size;
    figures[1] = files_checksum(figures[1], piece, size);
}

int serve_checksum(struct file_request *request) {
    return read_pieces(request, sum_piece);
}

int serve_seek(struct file_request *request) {
    off_t found = lseek(request->handle->fd, (off_t)request->fields[FIELD_OFFSET],
                        (int)request->fields[FIELD_HOW]);
    request->done.fields[DONE_FIGURES] = (uint64_t)found;
    return outcome_of(found);
}

static struct file_step step_at(const struct file_request *request, size_t index) {
    struct file_step step;
    memcpy(&step, request->steps + index * sizeof step, sizeof step);
    return step;
}

static int write_step(struct open_handle *handle, struct file_step step, const uint8_t *bytes) {
    bool appends = step.offset == STEP_APPENDS;
    if (appends != handle->appends && fcntl(handle->fd, F_SETFL, appends ? O_APPEND : 0) != 0)
        return errno;
    handle->appends = appends;
    for (int64_t done = 0; done < step.size;) {
        size_t left = (size_t)(step.size - done);
        ssize_t count = appends ? write(handle->fd, bytes + done, left)
                                : pwrite(handle->fd, bytes + done, left, step.offset + done);
        if (count <= 0)
            return count < 0 ? errno : EIO;
        done += count;
    }
    return 0;
}

/* A save that a full disk cannot take leaves the old content alone. */
static int reserve_for_save(const struct file_request *request, const struct stat *before) {
    if (request->step_count != 2 || step_at(request, 0).offset != STEP_RESIZES ||
        step_at(request, 0).size > 0 || before->st_size == 0 ||
        before->st_size >= (off_t)request->data_size)
        return 0;
    int code = outcome_of(
        fallocate(request->handle->fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)request->data_size));
    return code == ENOSPC || code == EDQUOT ? code : 0;
}

static int take_steps(const struct file_request *request) {
    struct open_handle *handle = request->handle;
    int code = 0;
    for (size_t i = 0, used = 0; !code && i < request->step_count; i++) {
        struct file_step step = step_at(request, i);
        if (step.offset == STEP_RESIZES) {
            code =
                entry_is_generated(handle->fd) ? 0 : outcome_of(ftruncate(handle->fd, step.size));
            continue;
        }
        code = (uint64_t)step.size > request->data_size - used
                   ? EINVAL
                   : write_step(handle, step, request->data + used);
        used += (size_t)step.size;
    }
    return code;
}

/* The time of a log that the guest has written since does not go back. */
static bool is_older_than_file(const struct file_request *request, const struct stat *before) {
    return request->handle->appends && !request->fields[FIELD_JOURNAL] && before->st_size > 0 &&
           file_guard_time(time_in(request, FIELD_MTIME)) < file_guard_time(before->st_mtim);
}

static int write_file(struct file_request *request) {
    int fd = request->handle->fd, code;
    struct stat before;
    if (fstat(fd, &before) != 0)
        return errno;
    if ((request->options & FILE_GUARDS && (code = guards_check(request, fd, "", FIELD_GUARD))) ||
        (code = reserve_for_save(request, &before)) || (code = take_steps(request)))
        return code;
    if (!(request->options & FILE_STAMPS))
        return changes_set_attributes(request, fd);
    if (request->fields[FIELD_NEW_MODE] || !is_older_than_file(request, &before))
        changes_set_attributes(request, fd);
    return 0;
}

int serve_write(struct file_request *request) {
    struct open_handle *handle = request->handle;
    if (!handle->failure || !(request->options & FILE_FOLLOWS))
        handle->failure = write_file(request);
    if (!handle->failure)
        handles_show(request);
    return handle->failure;
}

static int allocate(struct file_work *work) {
    return outcome_of(fallocate(work->fd, (int)work->fields[FIELD_HOW],
                                (off_t)work->fields[FIELD_OFFSET],
                                (off_t)work->fields[FIELD_SIZE]));
}

int serve_allocate(struct file_request *request) {
    return workers_run(request, request->handle->fd, -1, allocate);
}

static int copy(struct file_work *work) {
    off_t to = (off_t)work->fields[FIELD_OFFSET], from = (off_t)work->fields[FIELD_HOW];
    ssize_t count = 1;
    while (count > 0 && work->figure < work->fields[FIELD_SIZE]) {
        count = copy_file_range(work->other_fd, &from, work->fd, &to,
                                work->fields[FIELD_SIZE] - work->figure, 0);
        work->figure += count > 0 ? (uint64_t)count : 0;
    }
    return work->figure > 0 ? 0 : outcome_of(count);
}

int serve_copy(struct file_request *request) {
    const struct open_handle *source = handles_find(request->fields[FIELD_OTHER_HANDLE]);
    return source ? workers_run(request, request->handle->fd, source->fd, copy) : ESTALE;
}

/* Some filesystems, such as /proc, have nothing to sync. */
static int sync_file(struct file_work *work) {
    bool is_whole = work->fields[FIELD_OPTIONS] & FILE_WHOLE_DISK;
    if (is_whole && work->fields[FIELD_HOW])
        sync();
    int code = outcome_of(is_whole ? syncfs(work->fd) : fsync(work->fd));
    return code == EINVAL ? 0 : code;
}

int serve_sync(struct file_request *request) {
    if (request->handle)
        return workers_run(request, request->handle->fd, -1, sync_file);
    int place = paths_open_directory(request->path);
    if (place < 0)
        return errno;
    int fd = openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int code = fd < 0 ? errno : workers_run(request, fd, -1, sync_file);
    if (fd >= 0)
        close(fd);
    close(place);
    return code;
}
