/* Init opens every file, inside the sandbox. The server only moves bytes through descriptors. */
#include "miosafs/local/form.h"
#include "miosafs/local/handlers.h"
#include "miosafs/local/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 128 * 1024,
    FORM_OVERHEAD_BYTES = 64 * 1024
};

struct upload {
    struct form *form;
    GString *path;
    bool has_file; /* and so `job` is valid */
    struct job job;
    uint64_t size;
};

static bool refuse_size(struct call *call) {
    return refuse(&call->refusal, 413, "FILE_TOO_LARGE", "a file has at most %d bytes",
                  MAX_FILE_BYTES);
}

static bool order_file(struct call *call, enum order_kind kind, const char *path, size_t length,
                       struct job *job) {
    struct order order = {.kind = kind, .path = (char *)path};
    return request_check_path(path, length, &call->refusal) &&
           sandbox_order(call->sandbox, &order, job, &call->refusal);
}

struct download {
    int fd;
    off_t left;
};

static enum piece read_piece(void *source, GString *piece) {
    struct download *download = source;
    g_string_set_size(piece, (size_t)MIN(download->left, PIECE_BYTES));
    ssize_t length = read(download->fd, piece->str, piece->len);
    if (length <= 0)
        return PIECE_FAILED;
    g_string_truncate(piece, (size_t)length);
    return (download->left -= length) > 0 ? PIECE_MORE : PIECE_LAST;
}

static void free_download(void *source) {
    struct download *download = source;
    close(download->fd);
    g_free(download);
}

/* Takes the descriptor over. */
static struct response *response_of_file(int fd, off_t size) {
    struct download download = {fd, size};
    struct response *response = g_new(struct response, 1);
    *response = (struct response){.type = "application/octet-stream",
                                  .length = size,
                                  .piece = g_string_new(NULL),
                                  .next = size > 0 ? read_piece : NULL,
                                  .free_source = free_download,
                                  .source = g_memdup2(&download, sizeof download)};
    return response;
}

struct response *handle_download(struct call *call) {
    const GString *argument = g_hash_table_lookup(call->line.arguments, "path");
    const char *path = argument ? argument->str : NULL;
    size_t length = argument ? argument->len : 0;
    struct job job;
    if (!order_file(call, ORDER_READ, path, length, &job))
        return NULL;
    struct response *response = NULL;
    struct stat status;
    if (fstat(job.fds[0], &status) != 0 || !S_ISREG(status.st_mode)) {
        refuse(&call->refusal, 400, "INVALID_PATH", "not a regular file: %s", path);
    } else if (status.st_size > MAX_FILE_BYTES) {
        refuse_size(call);
    } else {
        fcntl(job.fds[0], F_SETFL, 0);
        response = response_of_file(job.fds[0], status.st_size);
        job.fds[0] = -1;
    }
    job_finish(&job);
    return response;
}

static bool refuse_form(struct call *call) {
    return refuse(&call->refusal, 400, "INVALID_BODY",
                  "the body must be a whole multipart form: one path, then one file");
}

static bool take_file_bytes(struct call *call, uint64_t offset, const char *bytes, size_t length) {
    struct upload *upload = call->upload;
    if (!upload->has_file &&
        !order_file(call, ORDER_WRITE, upload->path->str, upload->path->len, &upload->job))
        return false;
    upload->has_file = true;
    if (offset != upload->size)
        return refuse_form(call);
    if ((upload->size += length) > MAX_FILE_BYTES)
        return refuse_size(call);
    while (length > 0) {
        ssize_t written = write(upload->job.fds[0], bytes, length);
        if (written < 0)
            return guest_refuse_path(&call->refusal, errno, upload->path->str);
        bytes += written;
        length -= (size_t)written;
    }
    return true;
}

static bool on_field(void *context, const char *name, uint64_t offset, const char *bytes,
                     size_t length) {
    struct call *call = context;
    GString *path = call->upload->path;
    bool taken = true;
    if (strcmp(name, "file") == 0)
        taken = take_file_bytes(call, offset, bytes, length);
    else if (strcmp(name, "path") == 0 && path->len <= MAX_PATH_BYTES) {
        taken = (offset == path->len && !call->upload->has_file) || refuse_form(call);
        g_string_append_len(path, bytes, (gssize)length);
    }
    return taken;
}

bool upload_begin(struct call *call) {
    if (call->content_length >= MAX_FILE_BYTES + FORM_OVERHEAD_BYTES)
        return refuse_size(call);
    struct form *form = form_create(call->content_type, on_field, call);
    if (!form)
        return refuse_form(call);
    call->upload = g_new(struct upload, 1);
    *call->upload = (struct upload){.form = form, .path = g_string_new(NULL)};
    return true;
}

bool upload_feed(struct call *call, const char *bytes, size_t length) {
    if (form_feed(call->upload->form, bytes, length))
        return true;
    return call->refusal.status ? false : refuse_form(call);
}

static bool commit(struct call *call) {
    struct upload *upload = call->upload;
    if (!form_is_whole(upload->form))
        return refuse_form(call);
    if (!upload->has_file)
        return refuse(&call->refusal, 400, "MISSING_FILE", "the form has no file");
    struct report done;
    if (!report_send(upload->job.channel, REPORT_OF(0)) ||
        !report_receive(upload->job.channel, &done))
        return refuse(&call->refusal, 409, "SANDBOX_NOT_RUNNING",
                      "the sandbox stopped during the upload");
    report_close_fds(&done);
    return !done.error || guest_refuse_path(&call->refusal, done.error, upload->path->str);
}

struct response *handle_upload(struct call *call) {
    if (!commit(call))
        return NULL;
    return response_of_json(json_pack("{s{sI}}", "data", "size", (json_int_t)call->upload->size));
}

void upload_free(struct upload *upload) {
    if (!upload)
        return;
    form_destroy(upload->form);
    if (upload->has_file)
        job_finish(&upload->job);
    g_string_free(upload->path, TRUE);
    g_free(upload);
}
