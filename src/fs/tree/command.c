/* exec/, and each command's directory. */
#include "miosafs/fs/ctl.h"
#include "miosafs/fs/handle.h"

#include <errno.h>
#include <unistd.h>

static void set_timeout(const struct place *place, const struct order *order,
                        struct waiter *waiter) {
    struct command *command = place->command;
    struct fault fault;
    if (command->latest && !run_limit_time(command->latest, order->number)) {
        fault_set(&fault, EBUSY, "set the timeout before writing cmd",
                  "a running command's timeout can only be shortened");
        waiter->wake(waiter, &fault);
        return;
    }
    command->timeout_sec = order->number;
    waiter->wake(waiter, NULL);
}

static void kill_run(const struct place *place, const struct order *order G_GNUC_UNUSED,
                     struct waiter *waiter) {
    run_kill(command_run(place->command), waiter);
}

static void remove_command(const struct place *place) {
    command_remove(place->command);
}

static void run_remove(const struct place *place, const struct order *order G_GNUC_UNUSED,
                       struct waiter *waiter) {
    remove_command(place);
    waiter->wake(waiter, NULL);
}

const struct verb command_verbs[] = {
    {"timeout", "SECONDS", "the longest that it may run (at first 3600)", 1, .min = 1,
     .max = COMMAND_TIMEOUT_MAX_S, .run = set_timeout},
    {"kill", NULL, "end it and its children, and keep its files", .run = kill_run},
    {"remove", NULL, "as rmdir", .run = run_remove},
    {0},
};

static GBytes *script_text(const struct place *place) {
    const struct run *run = place->command->latest;
    return run ? g_bytes_ref(run->script) : g_bytes_new(NULL, 0);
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

static const struct spool *spool_of(const struct run *run, const struct place *place) {
    return &run->spools[g_str_equal(place->entry->name, "stderr")];
}

static bool has_output(const struct handle *handle) {
    return (int64_t)handle->reader.position < spool_of(handle->run, &handle->place)->size;
}

static GBytes *peek(const struct handle *handle, size_t size, struct fault *fault) {
    const struct spool *spool = spool_of(handle->run, &handle->place);
    size = MIN(size, (uint64_t)spool->size - handle->reader.position);
    g_autofree char *bytes = g_malloc(size);
    ssize_t count = pread(spool->fd, bytes, size, (off_t)handle->reader.position);
    if (count > 0)
        return g_bytes_new_take(g_steal_pointer(&bytes), (size_t)count);
    fault_set_disk(fault, count < 0 ? errno : EIO, "reading the command's output");
    return NULL;
}

static void advance(struct handle *handle, size_t size) {
    handle->reader.position += size;
}

static int64_t final_size(const struct place *place) {
    const struct run *run = command_run(place->command);
    return session_has_finished(&run->session) ? spool_of(run, place)->size : -1;
}

static const struct stream output_stream = {
    .has_output = has_output,
    .peek = peek,
    .advance = advance,
    .final_size = final_size,
    .seeks_when_final = true,
};

static GBytes *status_text(const struct place *place) {
    return run_status_text(command_run(place->command));
}

static GBytes *log_text(const struct place *place) {
    return scrollback_copy(&command_run(place->command)->log, 0);
}

const struct directory command_directory = {
    .entries =
        (const struct entry[]){
            {.name = "cmd", .text = script_text, .sink = &script_sink},
            {.name = "stdout", .stream = &output_stream},
            {.name = "stderr", .stream = &output_stream},
            {.name = "status", .text = status_text},
            {.name = "wait", .awaits_end = true},
            {CTL_ENTRY(command_verbs)},
            {.name = "log", .text = log_text, .is_costly = true},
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
