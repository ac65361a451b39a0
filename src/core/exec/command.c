#include "miosafs/core/command.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_TIMEOUT_S 3600

struct command *commands_find(const struct sandbox *sandbox, const char *name) {
    return sandbox->commands ? g_hash_table_lookup(sandbox->commands, name) : NULL;
}

GPtrArray *commands_list(const struct sandbox *sandbox) {
    GPtrArray *listed = g_ptr_array_new();
    if (!sandbox->commands)
        return listed;
    GHashTableIter all;
    g_hash_table_iter_init(&all, sandbox->commands);
    for (void *command; g_hash_table_iter_next(&all, NULL, &command);)
        g_ptr_array_add(listed, command);
    return listed;
}

bool commands_add(struct sandbox *sandbox, const char *name, struct fault *fault) {
    if (sandbox->phase == SANDBOX_GONE)
        return sandbox_is_running(sandbox, fault);
    if (!account_is_open(sandbox->account, fault) || !session_name_is_valid(name, fault))
        return false;
    if (commands_find(sandbox, name))
        return fault_set(fault, EEXIST, "choose another name, or remove it", "exec/%s exists",
                         name);
    if (sandbox->account->command_count >= COMMANDS_MAX)
        return fault_set(fault, EDQUOT, "remove some", "the mount has %d commands", COMMANDS_MAX);
    struct command *command = g_rc_box_new0(struct command);
    command->sandbox = sandbox_ref(sandbox);
    command->name = g_strdup(name);
    command->listed = true;
    command->timeout_sec = DEFAULT_TIMEOUT_S;
    command->next = run_create(sandbox, name);
    if (!sandbox->commands)
        sandbox->commands = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(sandbox->commands, command->name, command);
    sandbox->account->command_count++;
    return true;
}

void commands_remove_all(struct sandbox *sandbox) {
    g_autoptr(GPtrArray) listed = commands_list(sandbox);
    for (guint i = 0; i < listed->len; i++)
        command_remove(listed->pdata[i]);
}

struct command *command_ref(struct command *command) {
    return g_rc_box_acquire(command);
}

static void clear(void *memory) {
    struct command *command = memory;
    run_unref(command->latest);
    run_unref(command->next);
    g_free(command->name);
    sandbox_unref(command->sandbox);
}

void command_unref(struct command *command) {
    if (command)
        g_rc_box_release_full(command, clear);
}

void command_remove(struct command *command) {
    if (!command->listed)
        return;
    command->listed = false;
    g_hash_table_remove(command->sandbox->commands, command->name);
    command->sandbox->account->command_count--;
    if (command->latest)
        run_abandon(command->latest);
    run_abandon(command->next);
    command_unref(command);
}

static bool draft_will_run(const struct command *command) {
    return command->draft && command->draft->len > 0 && !command->draft_refused;
}

struct run *command_run(const struct command *command) {
    /* The kernel reports a close only after it has returned, so a draft already counts. */
    return command->latest && !draft_will_run(command) ? command->latest : command->next;
}

bool command_begin_draft(struct command *command, struct fault *fault) {
    if (!command->listed)
        return fault_set(fault, ENOENT, "make it again", "the command was removed");
    if (command->draft)
        return fault_set(fault, EBUSY, "close it first", "cmd is already open for writing");
    if (command->latest && !session_has_ended(&command->latest->session))
        return fault_set(fault, EBUSY, "read wait, or write `kill` to ctl",
                         "the command is still running");
    command->draft = g_byte_array_new();
    command->draft_refused = false;
    return true;
}

static bool is_utf16(const void *bytes, size_t size) {
    return size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

bool command_write_draft(struct command *command, const void *bytes, size_t size,
                         struct fault *fault) {
    if (command->draft_refused) {
        fault_set(fault, EINVAL, "open cmd again", "an earlier part of the script was refused");
    } else if (command->draft->len + size > SCRIPT_MAX) {
        fault_set(fault, EFBIG, "put it in workspace/, and run that", "a script has at most %d KiB",
                  SCRIPT_MAX >> 10);
    } else if (command->draft->len == 0 && is_utf16(bytes, size)) {
        fault_set(fault, EINVAL, "save it as UTF-8", "the script is in UTF-16");
    } else {
        g_byte_array_append(command->draft, bytes, (guint)size);
        return true;
    }
    command->draft_refused = true;
    return false;
}

void command_truncate_draft(struct command *command, size_t size) {
    g_byte_array_set_size(command->draft, (guint)MIN(size, command->draft->len));
}

void command_end_draft(struct command *command) {
    bool runs = draft_will_run(command) && command->listed;
    g_autoptr(GBytes) script = g_byte_array_free_to_bytes(g_steal_pointer(&command->draft));
    if (!runs)
        return;
    run_unref(command->latest);
    command->latest = command->next;
    command->next = run_create(command->sandbox, command->name);
    run_start(command->latest, script, command->timeout_sec);
}
