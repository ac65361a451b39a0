/* exec/, and each command's directory. */
#include "miosafs/core/exec/command.h"
#include "miosafs/fs/ctl.h"
#include "miosafs/fs/ctl_syntax.h"
#include "miosafs/fs/handle.h"

#include <errno.h>
#include <signal.h>

static bool set_timeout(const struct ctl_request *request, struct fault *fault) {
    return command_set_timeout(request->place->command, request->number, fault);
}

static bool is_signal(const struct ctl_request *request) {
    return request->number != SIGKILL;
}

static void kill_run(const struct ctl_request *request, struct waiter *waiter) {
    if (is_signal(request))
        run_signal(command_run(request->place->command), (int)request->number, waiter);
    else
        run_kill(command_run(request->place->command), waiter);
}

static void keep(const struct ctl_request *request, struct waiter *waiter) {
    command_keep(request->place->command, request->verb->variant, waiter);
}

static bool use_pipes(const struct ctl_request *request, struct fault *fault) {
    return command_use_pipes(request->place->command, fault);
}

static bool drain(const struct ctl_request *request, struct fault *fault) {
    request->place->command->next->drains = true;
    return use_pipes(request, fault);
}

static bool close_output_in_guest(const struct ctl_request *request, struct fault *fault) {
    return run_close_output(command_run(request->place->command), fault);
}

static void tie(const struct ctl_request *request, struct waiter *waiter) {
    request->place->command->goes_with_reader = true;
    waiter->wake(waiter, NULL);
}

static void never_wake(const struct ctl_request *request, struct waiter *waiter) {
    request->place->command->must_not_wake = true;
    waiter->wake(waiter, NULL);
}

static void remove_command(const struct place *place) {
    command_remove(place->command);
}

static void run_remove(const struct ctl_request *request, struct waiter *waiter) {
    remove_command(request->place);
    waiter->wake(waiter, NULL);
}

const struct verb command_verbs[] = {
    {"timeout", "SECONDS", "the longest that it may run (at first 3600)", 1, .min = 1,
     .max = RUN_TIMEOUT_MAX_S, .attaches = true, .apply = set_timeout},
    {DEADLINE_VERB},
    {UNTIL_VERB},
    {"kill", "[SIGNAL]", "end it and its children, and keep its files; or send that signal",
     .takes_more = true, .check = ctl_check_signal, .attaches = true, .awaits_start = is_signal,
     .run = kill_run},
    {"keep", NULL, "let it outlive the mount, and raise the sandbox's timeouts to cover it",
     .attaches = true, .awaits_start = ctl_always, .variant = true, .run = keep},
    {"unkeep", NULL, "undo that", .attaches = true, .awaits_start = ctl_always, .run = keep},
    {"pipe", NULL, "make stdout and stderr pipes, for one reader and with no limit",
     .apply = use_pipes},
    {"drain", NULL, "as pipe, and have a run go on until its children have closed both",
     .apply = drain},
    {"hangup", NULL, "with pipe: close stdout in the guest, so that its writers get SIGPIPE",
     .awaits_start = ctl_always, .apply = close_output_in_guest},
    {CD_VERB},
    {ENV_VERB},
    {"tie", NULL, "remove it when the last reader of stdout closes that", .run = tie},
    {"nowake", NULL, "do not start it if the sandbox sleeps", .run = never_wake},
    {"remove", NULL, "as rmdir", .run = run_remove},
    {0},
};

static GBytes *script_text(const struct place *place) {
    const struct run *run = place->command->latest;
    return run && run->script ? g_bytes_ref(run->script) : g_bytes_new(NULL, 0);
}

static bool begin_script(struct handle *handle, struct fault *fault) {
    return command_begin_draft(handle->place.command, fault);
}

static void write_script(struct handle *handle, const char *bytes, size_t size,
                         struct waiter *waiter) {
    struct fault fault;
    bool taken = command_write_draft(handle->place.command, bytes, size, &fault);
    waiter->wake(waiter, taken ? NULL : &fault);
}

static void truncate_script(struct handle *handle, size_t size) {
    command_truncate_draft(handle->place.command, size);
}

static void end_script(struct handle *handle) {
    command_end_draft(handle->place.command);
}

static void replace_script(const struct place *place, GBytes *content, struct waiter *waiter) {
    struct fault fault;
    bool taken = command_begin_draft(place->command, &fault);
    if (taken) {
        taken = command_write_draft(place->command, g_bytes_get_data(content, NULL),
                                    g_bytes_get_size(content), &fault);
        command_end_draft(place->command);
    }
    waiter->wake(waiter, taken ? NULL : &fault);
}

static const struct sink script_sink = {
    .begin = begin_script,
    .write = write_script,
    .truncate = truncate_script,
    .end = end_script,
    .replace = replace_script,
};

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

static const struct stream output_stream = {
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

static const struct sink stdin_sink = {
    .begin = begin_input,
    .write = write_input,
    .end = end_input,
    .replace = replace_input,
    .congestion = congestion,
};

static GBytes *no_text(const struct place *place G_GNUC_UNUSED) {
    return g_bytes_new(NULL, 0);
}

static GBytes *status_text(const struct place *place) {
    return run_status_text(command_run(place->command));
}

static GBytes *log_text(const struct place *place) {
    return scrollback_copy(&command_run(place->command)->output.log, 0);
}

static void on_measured(struct waiter *waiter G_GNUC_UNUSED,
                        const struct fault *fault G_GNUC_UNUSED) {
}

static int64_t result_size(const struct place *place) {
    struct bytes_waiter result = {.waiter.wake = on_measured};
    if (command_result_is_pending(place->command))
        return result_size_max(place);
    fetch_result(place, false, &result);
    g_autoptr(GBytes) text = result.bytes;
    return (int64_t)g_bytes_get_size(text);
}

const struct directory command_directory = {
    .entries =
        (const struct entry[]){
            {.name = "cmd", .text = script_text, .sink = &script_sink},
            {.name = "result", .fetch = fetch_result, .size = result_size},
            {SINCE_ENTRY},
            {.name = "stdout", .stream = &output_stream},
            {.name = "stderr", .stream = &output_stream},
            {.name = "status", .text = status_text, .attaching = TRIES_ATTACHING},
            {.name = "wait", .awaits_end = true},
            {CTL_ENTRY(command_verbs)},
            {.name = "log", .text = log_text, .size = scrollback_size},
            {.name = "stdin", .text = no_text, .sink = &stdin_sink},
            {0},
        },
    .remove = remove_command,
};

static const struct entry command_entry = {.directory = &command_directory};

static struct place place_of(const struct place *exec, struct command *command) {
    return (struct place){exec->fs, &command_entry, exec->sandbox, .command = command};
}

static bool find_command(const struct place *exec, const char *name, struct place *child) {
    struct place found = place_of(exec, commands_find(exec->sandbox, name));
    if (found.command)
        *child = place_copy(&found);
    return found.command != NULL;
}

static void list_commands(const struct place *exec, GArray *children) {
    g_autoptr(GPtrArray) commands = commands_list(exec->sandbox);
    for (guint i = 0; i < commands->len; i++) {
        struct place child = place_of(exec, commands->pdata[i]);
        g_array_append_val(children, child);
    }
}

static bool make_command(const struct place *exec, const char *name, struct fault *fault) {
    return commands_add(exec->sandbox, name, fault);
}

const struct directory exec_directory = {
    .find = find_command,
    .list = list_commands,
    .make = make_command,
};
