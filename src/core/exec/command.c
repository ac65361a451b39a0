#include "miosafs/core/exec/command.h"
#include "miosafs/core/guest/channel/channel.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#define DEFAULT_TIMEOUT_S 3600

static void *create_table(void *sandbox G_GNUC_UNUSED) {
    return g_hash_table_new(g_str_hash, g_str_equal);
}

static const struct part_kind by_name = {"commands", create_table,
                                         (GDestroyNotify)g_hash_table_unref};

struct command *commands_find(const struct sandbox *sandbox, const char *name) {
    GHashTable *commands = part_find(&sandbox->parts, &by_name);
    return commands ? g_hash_table_lookup(commands, name) : NULL;
}

GPtrArray *commands_list(const struct sandbox *sandbox) {
    GHashTable *commands = part_find(&sandbox->parts, &by_name);
    GPtrArray *listed = g_ptr_array_new();
    if (!commands)
        return listed;
    GHashTableIter all;
    g_hash_table_iter_init(&all, commands);
    for (void *command; g_hash_table_iter_next(&all, NULL, &command);)
        g_ptr_array_add(listed, command);
    return listed;
}

static void on_let_go(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    command_remove(CONTAINER_OF(waiter, struct command, must_end));
}

static void on_must_end(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct command *command = CONTAINER_OF(waiter, struct command, must_end);
    waiter->wake = on_let_go;
    session_let_go(&(command->latest ? command->latest : command->next)->session, waiter);
}

bool commands_add(struct sandbox *sandbox, const char *name, struct fault *fault) {
    if (!sandbox_takes_work(sandbox, fault) || !session_name_is_valid(name, fault))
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
    command->terms.deadline_ms = READING_DEADLINE_MS;
    command->next = run_create(sandbox, name);
    command->must_end.wake = on_must_end;
    waitlist_add(&sandbox->sessions, &command->must_end);
    g_hash_table_insert(part_get(&sandbox->parts, &by_name, sandbox), command->name, command);
    sandbox->account->command_count++;
    return true;
}

static void make_next_latest(struct command *command) {
    assert(command->next->session.state == SESSION_UNSTARTED);
    assert(!command->next->session.keeping.is_kept || !command->next->output.is_pipe);
    if (command->latest)
        run_abandon(command->latest);
    kept_timeouts_follow(command->next);
    run_unref(command->latest);
    command->latest = command->next;
    command->next = run_create(command->sandbox, command->name);
    command->next->session.keeping.is_kept = command->latest->session.keeping.is_kept;
    command->next->output.is_pipe = command->latest->output.is_pipe;
    command->next->drains = command->latest->drains;
    command->next->session.preparation = preparation_copy(&command->latest->session.preparation);
}

bool commands_restore(struct sandbox *sandbox, const struct kept_work *work, struct fault *fault) {
    if (!commands_add(sandbox, work->name, fault))
        return false;
    struct command *command = commands_find(sandbox, work->name);
    session_restore(&command->next->session, work);
    run_note_saving(command->next);
    make_next_latest(command);
    return true;
}

struct command *command_ref(struct command *command) {
    return g_rc_box_acquire(command);
}

static void clear(void *memory) {
    struct command *command = memory;
    run_unref(command->latest);
    run_unref(command->next);
    g_free(command->terms.until);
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
    waiter_leave(&command->must_end);
    g_hash_table_remove(part_find(&command->sandbox->parts, &by_name), command->name);
    command->sandbox->account->command_count--;
    if (command->latest)
        run_abandon(command->latest);
    run_abandon(command->next);
    command_unref(command);
}

bool command_draft_will_run(const struct command *command) {
    return command->draft && command->draft->len > 0 && !command->draft_refused;
}

struct run *command_run(const struct command *command) {
    /* The kernel reports a close only after it has returned, so a draft already counts. */
    return command->latest && !command_draft_will_run(command) ? command->latest : command->next;
}

static bool is_busy(const struct command *command) {
    return command->latest && session_is_under_way(&command->latest->session);
}

static void note(const struct command *command, const char *cure, const char *cause) {
    struct fault note;
    fault_set(&note, 0, cure, "%s", cause);
    sandbox_report(command->sandbox, command->next->session.path, &note);
}

static bool can_keep(const struct command *command, const struct session *session,
                     struct fault *fault) {
    if (command->next->output.is_pipe)
        return fault_set(fault, EINVAL, "use another command",
                         "a command with `pipe` has no output to keep");
    return session_can_keep(session, fault);
}

void command_keep(struct command *command, bool is_kept, struct waiter *waiter) {
    struct session *latest = command->latest ? &command->latest->session : NULL;
    struct fault fault;
    bool is_for_latest = latest && (is_busy(command) || latest->keeping.is_kept);
    if (is_kept && !can_keep(command, is_for_latest ? latest : &command->next->session, &fault)) {
        waiter->wake(waiter, &fault);
        return;
    }
    command->next->session.keeping.is_kept = is_kept;
    if (is_kept && latest && !is_for_latest)
        note(command, "write keep before cmd", "only later runs are kept: this one has ended");
    if (is_for_latest)
        run_keep(command->latest, is_kept, waiter);
    else
        waiter->wake(waiter, NULL);
}

bool command_set_timeout(struct command *command, int64_t timeout_sec, struct fault *fault) {
    if (command->latest && !run_limit_time(command->latest, timeout_sec))
        return fault_set(fault, EBUSY, "set the timeout before writing cmd",
                         "a running command's timeout can only be shortened");
    command->timeout_sec = timeout_sec;
    if (command->latest)
        kept_timeouts_shorten(command->latest);
    return true;
}

bool command_use_pipes(struct command *command, struct fault *fault) {
    if (command->next->session.keeping.is_kept)
        return fault_set(fault, EINVAL, "write `unkeep` first",
                         "a kept command's output cannot be a pipe");
    if (is_busy(command) && !command->latest->output.is_pipe)
        return fault_set(fault, EBUSY, "write pipe before cmd", "the command is already running");
    command->next->output.is_pipe = true;
    return true;
}

static bool is_attached(const struct command *command, struct fault *fault) {
    return !command->latest || !session_is_detached(&command->latest->session) ||
           fault_set(fault, EBUSY, "read its status first, which attaches it",
                     "the command is kept, and may still be running");
}

struct run *command_input_run(const struct command *command, struct fault *fault) {
    if (!is_attached(command, fault))
        return NULL;
    if (!is_busy(command))
        return command->next;
    if (command->latest->input.state == INPUT_OPEN)
        return command->latest;
    const struct guest_job *job = command->latest->session.job;
    if (job && !job->ops->write) {
        if (channel_is_usable(command->sandbox, fault))
            fault_set(fault, ENOTSUP, "",
                      "this needs the channel, but the run is on the plain path");
        g_strlcpy(fault->cure, "write stdin, and close it, before cmd", sizeof fault->cure);
        return NULL;
    }
    note(command, "open stdin before you write cmd",
         "this input is for the next run: the present one takes no more");
    return command->next;
}

bool command_begin_draft(struct command *command, struct fault *fault) {
    if (!command->listed)
        return fault_set(fault, ENOENT, "make it again", "the command was removed");
    if (command->draft)
        return fault_set(fault, EBUSY, "close it first", "cmd is already open for writing");
    if (!is_attached(command, fault))
        return false;
    if (is_busy(command))
        return fault_set(fault, EBUSY, "read result, or write `kill` to ctl",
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
    bool runs = command_draft_will_run(command) && command->listed;
    g_autoptr(GBytes) script = g_byte_array_free_to_bytes(g_steal_pointer(&command->draft));
    if (!runs)
        return;
    make_next_latest(command);
    run_start(command->latest, script, command->timeout_sec,
              command->must_not_wake ? MUST_NOT_WAKE : MAY_WAKE);
}
