#include "miosafs/local/handlers.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/output.h"

#define LOST_CODE "SANDBOX_NOT_RUNNING"
#define LOST_MESSAGE "the sandbox stopped while the command ran"

static bool start_command(struct call *call, struct output *output) {
    *output = (struct output){.client = call->socket};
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

struct response *handle_exec(struct call *call) {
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

static void set_event(GString *piece, const char *name, json_t *data) {
    g_autofree char *text = json_dumps(data, JSON_COMPACT);
    json_decref(data);
    g_string_printf(piece, "event: %s\ndata: %s\n\n", name, text);
}

/* The next event is read only when the last one was sent, so a slow client holds the command. */
static enum piece await_event(void *output, GString *piece) {
    g_autoptr(GString) text = g_string_new(NULL);
    enum output_event event;
    do
        event = output_next(output, text);
    while (event < OUTPUT_QUIET && text->len == 0);
    if (event == OUTPUT_QUIET)
        g_string_assign(piece, ": running\n\n");
    else if (event == OUTPUT_EXITED)
        set_event(piece, "exit", describe_exit(output));
    else if (event == OUTPUT_LOST)
        set_event(piece, "exit",
                  json_pack("{si s{ss ss sb}}", "exit_code", -2, "error", "code", LOST_CODE,
                            "message", LOST_MESSAGE, "retryable", false));
    else
        set_event(piece, event == OUTPUT_STDOUT ? "stdout" : "stderr",
                  json_pack("{ss%}", "data", text->str, text->len));
    return event >= OUTPUT_EXITED ? PIECE_LAST : PIECE_MORE;
}

static void free_output(void *pointer) {
    struct output *output = pointer;
    job_finish(&output->job);
    g_free(output);
}

struct response *handle_exec_stream(struct call *call) {
    struct output output;
    if (!start_command(call, &output))
        return NULL;
    struct response *response = g_new(struct response, 1);
    /* The comment pushes the headers out before the command has said anything. */
    *response = (struct response){.type = "text/event-stream",
                                  .length = LENGTH_UNKNOWN,
                                  .piece = g_string_new(": started\n\n"),
                                  .next = await_event,
                                  .free_source = free_output,
                                  .source = g_memdup2(&output, sizeof output)};
    return response;
}
