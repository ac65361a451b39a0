/* A command's `stdin`, `stdout` and `stderr`. */
#include "miosafs/fs/handle.h"

#include <errno.h>

static bool is_stderr(const struct place *place) {
    return g_str_equal(place->entry->name, "stderr");
}

static int *readers_of(const struct handle *handle) {
    return &handle->run->output.streams[is_stderr(&handle->place)].readers;
}

static bool open_output(struct handle *handle, struct fault *fault) {
    bool is_taken = ++*readers_of(handle) > 1;
    handle->is_reading = true;
    if (!handle->run->output.is_pipe || !(is_taken || handle_is_walking(handle)))
        return true;
    return fault_set(fault, EBUSY, "read log, or result", "it is a pipe, and %s",
                     is_taken ? "has a reader" : "a search would take its reader's bytes");
}

static void close_output(struct handle *handle) {
    struct command *command = handle->place.command;
    if (handle->is_reading && --*readers_of(handle) == 0 && command->goes_with_reader &&
        !is_stderr(&handle->place) && !handle_is_walking(handle))
        command_remove(command);
}

static bool has_output(const struct handle *handle) {
    return run_output_unread(&handle->run->output, is_stderr(&handle->place),
                             handle->reader.position) > 0;
}

static void peek(const struct handle *handle, size_t size, struct bytes_waiter *waiter) {
    run_output_peek(&handle->run->output, is_stderr(&handle->place), handle->reader.position, size,
                    waiter);
}

static void advance(struct handle *handle, size_t size) {
    handle->reader.position += size;
    run_output_advance(&handle->run->output, is_stderr(&handle->place), size);
}

static int64_t output_size(const struct place *place) {
    return run_output_unread(&command_run(place->command)->output, is_stderr(place), 0);
}

static bool is_file(const struct place *place) {
    const struct run *run = command_run(place->command);
    return session_has_finished(&run->session) && !run->output.is_pipe;
}

const struct stream output_stream = {
    .open = open_output,
    .close = close_output,
    .has_output = has_output,
    .peek = peek,
    .advance = advance,
    .size = output_size,
    .is_file = is_file,
};

static bool begin_input(struct handle *handle, struct fault *fault) {
    struct run *run = command_input_run(handle->place.command, fault);
    if (!run)
        return false;
    run_unref(handle->run);
    handle->run = run_ref(run);
    run_input_open(&run->input);
    return true;
}

static void write_input(struct handle *handle, const char *bytes, size_t size,
                        struct waiter *waiter) {
    struct fault fault;
    waiter->wake(waiter, run_input_write(&handle->run->input, bytes, size, &fault) ? NULL : &fault);
}

static void end_input(struct handle *handle) {
    run_input_close(&handle->run->input);
}

static void replace_input(const struct place *place, GBytes *content, struct waiter *waiter) {
    struct fault fault;
    struct run *run = command_input_run(place->command, &fault);
    bool is_taken = run != NULL;
    if (run) {
        run_input_open(&run->input);
        is_taken = run_input_write(&run->input, g_bytes_get_data(content, NULL),
                                   g_bytes_get_size(content), &fault);
        run_input_close(&run->input);
    }
    waiter->wake(waiter, is_taken ? NULL : &fault);
}

static struct waitlist *congestion(const struct handle *handle) {
    struct run_input *input = &handle->run->input;
    return run_input_has_room(input) ? NULL : &input->drained;
}

const struct sink stdin_sink = {
    .begin = begin_input,
    .write = write_input,
    .end = end_input,
    .replace = replace_input,
    .congestion = congestion,
};
