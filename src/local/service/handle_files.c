/* Init opens every file, inside the sandbox. The server only moves bytes through descriptors. */
#include "miosafs/local/http/form.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/service/handlers.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORM_OVERHEAD_BYTES (64 * 1024)

struct local_upload {
    struct local_call *call;
    GString *path;
    bool has_file; /* and so `operation` is valid */
    struct jail_operation operation;
    uint64_t size;
};

static bool refuse_size(struct local_call *call) {
    return refuse(call->error, 413, "FILE_TOO_LARGE", "a file has at most %d bytes",
                  MAX_FILE_BYTES);
}

static bool open_file(struct local_call *call, enum jail_request_kind kind, const char *path,
                      size_t length, struct jail_operation *operation) {
    struct jail_request request = {.kind = kind, .path = (char *)path};
    return request_check_path(path, length, call->error) &&
           sandbox_submit(call->sandbox, &request, operation, call->error);
}

bool handle_download(struct local_call *call) {
    const GString *argument = g_hash_table_lookup(call->http->head.arguments, "path");
    const char *path = argument ? argument->str : NULL;
    size_t length = argument ? argument->len : 0;
    struct jail_operation operation;
    if (!open_file(call, JAIL_READ, path, length, &operation))
        return false;
    struct stat status;
    bool is_sendable = ((fstat(operation.fds[0], &status) == 0 && S_ISREG(status.st_mode)) ||
                        refuse(call->error, 400, "INVALID_PATH", "not a regular file: %s", path)) &&
                       (status.st_size <= MAX_FILE_BYTES || refuse_size(call));
    if (is_sendable)
        http_reply_file(call->http, operation.fds[0], status.st_size);
    jail_finish(&operation);
    return is_sendable;
}

static bool refuse_form(struct local_call *call) {
    return refuse(call->error, 400, "INVALID_BODY",
                  "the body must be a whole multipart form: one path, then one file");
}

static bool take_file_bytes(struct local_upload *upload, uint64_t offset, const char *bytes,
                            size_t length) {
    struct local_call *call = upload->call;
    if (!upload->has_file &&
        !open_file(call, JAIL_WRITE, upload->path->str, upload->path->len, &upload->operation))
        return false;
    upload->has_file = true;
    if (offset != upload->size)
        return refuse_form(call);
    if ((upload->size += length) > MAX_FILE_BYTES)
        return refuse_size(call);
    while (length > 0) {
        ssize_t written = write(upload->operation.fds[0], bytes, length);
        if (written < 0)
            return jail_refuse_path(call->error, errno, upload->path->str);
        bytes += written;
        length -= (size_t)written;
    }
    return true;
}

static bool on_field(void *context, const char *name, uint64_t offset, const char *bytes,
                     size_t length) {
    struct local_upload *upload = context;
    GString *path = upload->path;
    bool taken = true;
    if (strcmp(name, "file") == 0)
        taken = take_file_bytes(upload, offset, bytes, length);
    else if (strcmp(name, "path") == 0 && path->len <= MAX_PATH_BYTES) {
        taken = (offset == path->len && !upload->has_file) || refuse_form(upload->call);
        g_string_append_len(path, bytes, (gssize)length);
    }
    return taken;
}

static bool read_form(struct local_call *call, struct http_form *form) {
    while (call->http->body.state != FRAMING_COMPLETE) {
        if (!http_read(call->http, g_string_truncate(call->body, 0), call->error))
            return false;
        if (!form_feed(form, call->body->str, call->body->len))
            return call->error->status ? false : refuse_form(call);
    }
    return form_is_whole(form) || refuse_form(call);
}

static bool commit(struct local_call *call, struct local_upload *upload) {
    if (!upload->has_file)
        return refuse(call->error, 400, "MISSING_FILE", "the form has no file");
    struct jail_report done;
    if (!report_send(upload->operation.socket, REPORT_OF(0)) ||
        !report_receive(upload->operation.socket, &done))
        return refuse(call->error, 409, "SANDBOX_NOT_RUNNING",
                      "the sandbox stopped during the upload");
    report_close_fds(&done);
    return !done.error || jail_refuse_path(call->error, done.error, upload->path->str);
}

bool handle_upload(struct local_call *call) {
    const struct http_framing *body = &call->http->body;
    if (!body->chunked && body->left >= MAX_FILE_BYTES + FORM_OVERHEAD_BYTES)
        return refuse_size(call);
    g_autoptr(GString) path = g_string_new(NULL);
    struct local_upload upload = {.call = call, .path = path};
    struct http_form *form =
        form_create(http_header(&call->http->head, "content-type"), on_field, &upload);
    if (!form)
        return refuse_form(call);
    bool stored = read_form(call, form) && commit(call, &upload);
    form_destroy(form);
    if (upload.has_file)
        jail_finish(&upload.operation);
    return stored && http_reply_json(call->http, 200,
                                     json_pack("{s{sI}}", "data", "size", (json_int_t)upload.size));
}
