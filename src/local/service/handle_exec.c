#include "miosafs/local/jail/output.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/service/handlers.h"

#define LOST_CODE "SANDBOX_NOT_RUNNING"
#define LOST_MESSAGE "the sandbox stopped while the command ran"

static bool start_command(struct local_call *call, struct jail_output *output) {
    *output = (struct jail_output){.client = call->http->socket};
    struct jail_request request;
    bool started = request_parse_exec(call->body->str, call->body->len, &request, call->error) &&
                   sandbox_submit(call->sandbox, &request, &output->operation, call->error);
    jail_request_clear(&request);
    return started;
}

static json_t *describe_exit(const struct jail_output *output) {
    return json_pack("{sisb}", "exit_code", output->exit_code, "timed_out",
                     output->exit_code == EXIT_TIMED_OUT);
}

struct local_collected {
    GString *text;
    bool truncated;
};

static void collect(struct local_collected *stream, const GString *text) {
    if (stream->truncated)
        return;
    size_t room = MAX_EXEC_OUTPUT_BYTES - stream->text->len;
    stream->truncated = text->len > room;
    output_append_text(stream->text, text->str, MIN(text->len, room), false);
}

bool handle_exec(struct local_call *call) {
    struct jail_output output;
    if (!start_command(call, &output))
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GString) err = g_string_new(NULL);
    struct local_collected streams[] = {
        [OUTPUT_STDOUT] = {out, false}, [OUTPUT_STDERR] = {err, false}};
    enum jail_output_event event;
    while ((event = output_next(&output, text)) < OUTPUT_EXITED)
        if (event != OUTPUT_QUIET)
            collect(&streams[event], text);
    jail_finish(&output.operation);
    /* Not a 409, which would tell the client that nothing ran. */
    if (event == OUTPUT_LOST)
        return refuse(call->error, 502, "AGENT_UNAVAILABLE", LOST_MESSAGE);
    json_t *result = describe_exit(&output);
    json_object_update_new(result, json_pack("{ss% ss% sb sb}", "stdout", out->str, out->len,
                                             "stderr", err->str, err->len, "stdout_truncated",
                                             streams[OUTPUT_STDOUT].truncated, "stderr_truncated",
                                             streams[OUTPUT_STDERR].truncated));
    return http_reply_json(call->http, 200, json_pack("{so}", "data", result));
}

static void set_event(GString *chunk, const char *name, json_t *data) {
    g_autofree char *text = json_dumps(data, JSON_COMPACT);
    json_decref(data);
    g_string_printf(chunk, "event: %s\ndata: %s\n\n", name, text);
}

/* Returns whether it is the last. */
static bool await_event(struct jail_output *output, GString *chunk) {
    g_autoptr(GString) text = g_string_new(NULL);
    enum jail_output_event event;
    do
        event = output_next(output, text);
    while (event < OUTPUT_QUIET && text->len == 0);
    if (event == OUTPUT_QUIET)
        g_string_assign(chunk, ": running\n\n");
    else if (event == OUTPUT_EXITED)
        set_event(chunk, "exit", describe_exit(output));
    else if (event == OUTPUT_LOST)
        set_event(chunk, "exit",
                  json_pack("{si s{ss ss sb}}", "exit_code", -2, "error", "code", LOST_CODE,
                            "message", LOST_MESSAGE, "retryable", false));
    else
        set_event(chunk, event == OUTPUT_STDOUT ? "stdout" : "stderr",
                  json_pack("{ss%}", "data", text->str, text->len));
    return event >= OUTPUT_EXITED;
}

bool handle_exec_stream(struct local_call *call) {
    struct jail_output output;
    if (!start_command(call, &output))
        return false;
    http_reply_stream(call->http, "text/event-stream");
    /* The comment pushes the headers out before the command has said anything. */
    g_autoptr(GString) chunk = g_string_new(": started\n\n");
    /* The next event is read only when the last was sent, so a slow client holds the command. */
    bool is_last = false;
    while (http_write_chunk(call->http, chunk, is_last) && !is_last)
        is_last = await_event(&output, chunk);
    jail_finish(&output.operation);
    return true;
}
