/* A guest's files: the service moves whole ones, and a script does everything else. */
#include "file_scripts.h"
#include "miosafs/core/guest/plain/exec.h"
#include "miosafs/core/guest/plain/inventory.h"
#include "miosafs/core/guest/plain/plain.h"

#include <errno.h>
#include <string.h>

#define COPY_BYTES_PER_MS 10000
/* What the service passes on of a command's output. */
#define OUTPUT_MAX 10000000
/* Escaped, it stays under the 8 KiB that servers allow for a request line. */
#define URL_PATH_MAX 2000

struct plain_file_call {
    struct guest_file_call base;
    struct file_terms terms;
    bool changes_something;
    struct exec_call *script; /* one of the two */
    struct api_call *transfer;
};

static GPtrArray *decode(const char *output, size_t size) {
    const char *start = size ? memmem(output, size, OUTPUT_MARK, strlen(OUTPUT_MARK)) : NULL;
    if (!start)
        return NULL;
    start += strlen(OUTPUT_MARK);
    size -= (size_t)(start - output);
    g_autoptr(GByteArray) bytes = g_byte_array_sized_new((guint)(size / 4 * 3 + 3));
    size_t decoded = g_base64_decode_step(start, size, bytes->data, &(int){0}, &(guint){0});
    return inventory_parse((const char *)bytes->data, decoded);
}

static GPtrArray *read_inventories(const struct api_result *reply, struct fault *fault) {
    size_t size = 0, said_size = 0;
    const char *output = reply->output ? g_bytes_get_data(reply->output, &size) : NULL;
    const char *said =
        reply->error_output ? g_bytes_get_data(reply->error_output, &said_size) : NULL;
    GPtrArray *inventories = reply->exit.code == 0 ? decode(output, size) : NULL;
    if (inventories && !reply->exit.timed_out)
        return inventories;
    g_clear_pointer(&inventories, g_ptr_array_unref);
    inventory_explain_failure(said, said_size, fault);
    if (reply->exit.timed_out)
        fault_set(fault, ETIMEDOUT,
                  "try again, or mount with a longer timeout=", "the guest did not finish in time");
    else if (size >= OUTPUT_MAX || reply->was_cut_short)
        fault_set(fault, E2BIG, "use a command in exec/", "the directory is too large to list");
    /* Even a good listing complains of the patterns that matched nothing. */
    else if (reply->exit.code == 0 && (said_size == 0 || fault->code == ENOENT))
        fault_set(fault, EIO, "try again", "the guest's answer is cut short or makes no sense");
    g_strlcpy(fault->request_id, reply->request_id, sizeof fault->request_id);
    return NULL;
}

static void on_reply(void *context, struct api_result *reply) {
    g_autofree struct plain_file_call *call = context;
    g_autoptr(GPtrArray) inventories = NULL;
    struct fault fault = {0};
    if (call->script && (!reply->fault || reply->was_cut_short))
        inventories = read_inventories(reply, &fault);
    else if (reply->fault)
        fault = *reply->fault;
    bool failed = !inventories && (call->script || reply->fault);
    /* Only a script's own complaint shows that it has changed nothing. */
    if (failed && call->changes_something && reply->may_have_acted && reply->exit.code == 0)
        fault_doubt_outcome(&fault);
    call->terms.done(call->terms.context, &(struct file_result){
                                              .fault = failed ? &fault : NULL,
                                              .may_have_acted = reply->may_have_acted,
                                              .was_answered = !reply->fault,
                                              .was_busy = reply->http_status == 409,
                                              .inventories = inventories,
                                          });
}

static bool may_send(void *context, struct fault *fault) {
    const struct plain_file_call *call = context;
    return call->terms.may_send(call->terms.context, fault);
}

static struct guest_file_call *start(struct sandbox *sandbox, const struct file_op *op,
                                     const struct file_terms *given) {
    struct plain_file_call *call = g_new(struct plain_file_call, 1);
    *call =
        (struct plain_file_call){{&plain_files}, *given, .changes_something = op->kind >= OP_MAKE};
    struct api *api = sandbox->account->api;
    const char *id = sandbox->facts->id;
    struct api_terms terms = {on_reply, call, .reserved = given->reserved, .patient = true,
                              .may_send = may_send};
    g_autofree char *path = g_strconcat(GUEST_ROOT, op->staged ? "/" : op->path, op->staged, NULL);
    if (op->kind == OP_DOWNLOAD) {
        call->transfer = api_download(api, id, path, op->spool, &terms);
    } else if (op->kind == OP_UPLOAD) {
        call->transfer = api_upload(api, id, path, op->fd, op->offset, op->size, &terms);
    } else {
        g_autofree char *text = file_script(op);
        terms.timeout_ms = sandbox->account->settings.timeout_ms + op->size / COPY_BYTES_PER_MS;
        int64_t limit_sec = exec_timeout_sec(sandbox, (terms.timeout_ms + 999) / 1000, 0);
        call->script =
            exec_run(sandbox, &(struct exec_script){text, .timeout_sec = limit_sec}, &terms);
    }
    return &call->base;
}

static void cancel(struct guest_file_call *base) {
    const struct plain_file_call *call = (void *)base;
    exec_call_withdraw(call->script);
    api_call_cancel(call->transfer);
}

static void promote(struct guest_file_call *base) {
    const struct plain_file_call *call = (void *)base;
    exec_call_promote(call->script);
    api_call_promote(call->transfer);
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

static bool needs_staging(const struct sandbox *sandbox, const struct file_op *op) {
    if (op->kind == OP_DOWNLOAD)
        return !fits_url(op->path);
    g_autofree char *script = file_script(op);
    int64_t length = (int64_t)strlen(script) + DISCARD_BYTES_MAX + (op->size + 2) / 3 * 4;
    /* exec_run then encodes all of it once more. */
    if (!g_utf8_validate(script, -1, NULL))
        length += length / 2;
    return length > (int64_t)exec_inline_max(sandbox);
}

const struct file_ops plain_files = {start, cancel, promote, needs_staging, NULL};
