#include "miosafs/local/handlers.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/output.h"

#include <string.h>

#define LOST_CODE "SANDBOX_NOT_RUNNING"
#define LOST_MESSAGE "the sandbox stopped while the command ran"

static bool start_command(struct call *call, struct output *output) {
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    *output = (struct output){.client = info->connect_fd};
    struct order order;
    bool started = request_parse_exec(call->body->str, call->body->len, &order, &call->refusal) &&
                   sandbox_order(call->sandbox, &order, &output->job, &call->refusal);
    order_clear(&order);
    return started;
}

static json_t *describe_exit(const struct output *output) {
    return json_pack("{sisb}", "exit_code", output->exit_code, "timed_out",
                     output->exit_code == EXIT_TIMED_OUT);
}

struct collected {
    GString *text;
    bool truncated;
};

static void collect(struct collected *stream, const GString *text) {
    if (stream->truncated)
        return;
    size_t room = MAX_EXEC_OUTPUT_BYTES - stream->text->len;
    stream->truncated = text->len > room;
    output_append_text(stream->text, text->str, MIN(text->len, room), false);
}

struct MHD_Response *handle_exec(struct call *call) {
    struct output output;
    if (!start_command(call, &output))
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GString) err = g_string_new(NULL);
    struct collected streams[] = {[OUTPUT_STDOUT] = {out, false}, [OUTPUT_STDERR] = {err, false}};
    enum output_event event;
    while ((event = output_next(&output, text)) < OUTPUT_EXITED)
        if (event != OUTPUT_QUIET)
            collect(&streams[event], text);
    job_finish(&output.job);
    /* Not a 409, which would tell the client that nothing ran. */
    if (event == OUTPUT_LOST) {
        refuse(&call->refusal, 502, "AGENT_UNAVAILABLE", LOST_MESSAGE);
        return NULL;
    }
    json_t *result = describe_exit(&output);
    json_object_update_new(result, json_pack("{ss% ss% sb sb}", "stdout", out->str, out->len,
                                             "stderr", err->str, err->len, "stdout_truncated",
                                             streams[OUTPUT_STDOUT].truncated, "stderr_truncated",
                                             streams[OUTPUT_STDERR].truncated));
    return response_of_json(json_pack("{so}", "data", result));
}

/* The next event is read only when the last one was sent, so a slow client holds the command. */
struct stream {
    struct output output;
    GString *event;
    size_t sent;
    bool over;
};

static void set_event(struct stream *stream, const char *name, json_t *data) {
    g_autofree char *text = json_dumps(data, JSON_COMPACT);
    json_decref(data);
    g_string_printf(stream->event, "event: %s\ndata: %s\n\n", name, text);
}

static void await_event(struct stream *stream) {
    g_autoptr(GString) text = g_string_new(NULL);
    enum output_event event;
    do
        event = output_next(&stream->output, text);
    while (event < OUTPUT_QUIET && text->len == 0);
    stream->sent = 0;
    stream->over = event >= OUTPUT_EXITED;
    if (event == OUTPUT_QUIET)
        g_string_assign(stream->event, ": running\n\n");
    else if (event == OUTPUT_EXITED)
        set_event(stream, "exit", describe_exit(&stream->output));
    else if (event == OUTPUT_LOST)
        set_event(stream, "exit",
                  json_pack("{si s{ss ss sb}}", "exit_code", -2, "error", "code", LOST_CODE,
                            "message", LOST_MESSAGE, "retryable", false));
    else
        set_event(stream, event == OUTPUT_STDOUT ? "stdout" : "stderr",
                  json_pack("{ss%}", "data", text->str, text->len));
}

static ssize_t fill_stream(void *context, uint64_t position G_GNUC_UNUSED, char *bytes,
                           size_t room) {
    struct stream *stream = context;
    if (stream->sent == stream->event->len) {
        if (stream->over)
            return MHD_CONTENT_READER_END_OF_STREAM;
        await_event(stream);
    }
    size_t length = MIN(room, stream->event->len - stream->sent);
    memcpy(bytes, stream->event->str + stream->sent, length);
    stream->sent += length;
    return (ssize_t)length;
}

static void free_stream(void *context) {
    struct stream *stream = context;
    job_finish(&stream->output.job);
    g_string_free(stream->event, TRUE);
    g_free(stream);
}

struct MHD_Response *handle_exec_stream(struct call *call) {
    struct output output;
    if (!start_command(call, &output))
        return NULL;
    struct stream *stream = g_new(struct stream, 1);
    /* The comment pushes the headers out before the command has said anything. */
    *stream = (struct stream){.output = output, .event = g_string_new(": started\n\n")};
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 4096, fill_stream, stream, free_stream);
    MHD_add_response_header(response, "Content-Type", "text/event-stream");
    return response;
}
