/* Init opens every file, inside the sandbox. The server only moves bytes through descriptors. */
#include "miosafs/base/text.h"
#include "miosafs/local/handlers.h"
#include "miosafs/local/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FORM_BUFFER_BYTES = 64 * 1024,
    FORM_OVERHEAD_BYTES = 64 * 1024
};

struct upload {
    struct MHD_PostProcessor *form;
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

struct MHD_Response *handle_download(struct call *call) {
    const char *path = NULL;
    size_t length = 0;
    MHD_lookup_connection_value_n(call->connection, MHD_GET_ARGUMENT_KIND, "path", strlen("path"),
                                  &path, &length);
    struct job job;
    if (!order_file(call, ORDER_READ, path, length, &job))
        return NULL;
    struct MHD_Response *response = NULL;
    struct stat status;
    if (fstat(job.fds[0], &status) != 0 || !S_ISREG(status.st_mode)) {
        refuse(&call->refusal, 400, "INVALID_PATH", "not a regular file: %s", path);
    } else if (status.st_size > MAX_FILE_BYTES) {
        refuse_size(call);
    } else {
        fcntl(job.fds[0], F_SETFL, 0);
        response = MHD_create_response_from_fd64((uint64_t)status.st_size, job.fds[0]);
        job.fds[0] = -1;
        MHD_add_response_header(response, "Content-Type", "application/octet-stream");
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

static enum MHD_Result on_field(void *context, enum MHD_ValueKind kind G_GNUC_UNUSED,
                                const char *name, const char *file_name G_GNUC_UNUSED,
                                const char *type G_GNUC_UNUSED, const char *encoding G_GNUC_UNUSED,
                                const char *bytes, uint64_t offset, size_t length) {
    struct call *call = context;
    GString *path = call->upload->path;
    bool taken = true;
    if (g_strcmp0(name, "file") == 0)
        taken = take_file_bytes(call, offset, bytes, length);
    else if (g_strcmp0(name, "path") == 0 && path->len <= MAX_PATH_BYTES) {
        taken = (offset == path->len && !call->upload->has_file) || refuse_form(call);
        g_string_append_len(path, bytes, (gssize)length);
    }
    return taken ? MHD_YES : MHD_NO;
}

bool upload_begin(struct call *call) {
    int64_t length;
    if (text_to_number(call_header(call, "Content-Length"), MAX_FILE_BYTES + FORM_OVERHEAD_BYTES,
                       G_MAXINT64, &length))
        return refuse_size(call);
    const char *type = call_header(call, "Content-Type");
    struct MHD_PostProcessor *form = NULL;
    if (type && g_str_has_prefix(type, MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA))
        form = MHD_create_post_processor(call->connection, FORM_BUFFER_BYTES, on_field, call);
    if (!form)
        return refuse_form(call);
    call->upload = g_new(struct upload, 1);
    *call->upload = (struct upload){.form = form, .path = g_string_new(NULL)};
    return true;
}

bool upload_feed(struct call *call, const char *bytes, size_t length) {
    if (MHD_post_process(call->upload->form, bytes, length) == MHD_YES)
        return true;
    return call->refusal.status ? false : refuse_form(call);
}

static bool commit(struct call *call) {
    struct upload *upload = call->upload;
    if (MHD_destroy_post_processor(g_steal_pointer(&upload->form)) != MHD_YES)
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

struct MHD_Response *handle_upload(struct call *call) {
    if (!commit(call))
        return NULL;
    return response_of_json(json_pack("{s{sI}}", "data", "size", (json_int_t)call->upload->size));
}

void upload_free(struct upload *upload) {
    if (!upload)
        return;
    if (upload->form)
        MHD_destroy_post_processor(upload->form);
    if (upload->has_file)
        job_finish(&upload->job);
    g_string_free(upload->path, TRUE);
    g_free(upload);
}
