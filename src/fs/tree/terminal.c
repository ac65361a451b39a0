/* pty/, and each terminal's directory. */
#include "miosafs/core/vt/keys.h"
#include "miosafs/fs/ctl.h"

#include <errno.h>

static void hang_up(const struct ctl_request *request, struct waiter *waiter) {
    terminal_hang_up(request->place->terminal);
    waiter->wake(waiter, NULL);
}

static void send_signal(const struct ctl_request *request, struct waiter *waiter) {
    terminal_signal(request->place->terminal, (int)request->number, waiter);
}

static bool check_keys(struct ctl_request *request, struct fault *fault) {
    g_autoptr(GByteArray) unused = g_byte_array_new();
    return keys_encode(request->arguments, false, unused, fault);
}

static bool send_keys(const struct ctl_request *request, struct fault *fault) {
    struct terminal *terminal = request->place->terminal;
    g_autoptr(GByteArray) input = g_byte_array_new();
    return keys_encode(request->arguments, terminal_has_application_cursor(terminal), input,
                       fault) &&
           terminal_write(terminal, input->data, input->len, fault);
}

static void set_quiet(const struct ctl_request *request, struct waiter *waiter) {
    request->place->terminal->dialogue.quiet_ms = request->number;
    waiter->wake(waiter, NULL);
}

static bool check_named(struct ctl_request *request, struct fault *fault) {
    return !request->place->terminal->numbered ||
           fault_set(fault, EINVAL, "make one with mkdir pty/NAME",
                     "only a named terminal can be kept");
}

static void keep(const struct ctl_request *request, struct waiter *waiter) {
    session_keep(&request->place->terminal->session, request->verb->variant, waiter);
}

static bool stay(const struct ctl_request *request, struct fault *fault) {
    return terminal_stay(request->place->terminal, fault);
}

static void remove_terminal(const struct place *place) {
    terminal_remove(place->terminal);
}

static void run_remove(const struct ctl_request *request, struct waiter *waiter) {
    remove_terminal(request->place);
    waiter->wake(waiter, NULL);
}

const struct verb terminal_verbs[] = {
    {"keys", "KEY…", "press keys, by their names: keys Ctrl+C Up Enter", 1, .takes_more = true,
     .takes_hash = true, .is_typing = true, .check = check_keys, .attaches = true,
     .apply = send_keys},
    {"quiet", "MS", "the silence that counts as an answer, where none is known (at first 500)", 1,
     .max = DEADLINE_MAX_MS, .run = set_quiet},
    {DEADLINE_VERB},
    {UNTIL_VERB},
    {"run", "COMMAND", "before its start: a line for sh, to run in place of the shell",
     TEXT_ARGUMENT, .check = ctl_check_text, .apply = ctl_add_to_script},
    {CD_VERB},
    {ENV_VERB},
    {"kill", "SIGNAL", "send that signal to its shell or command", 1, .check = ctl_check_signal,
     .attaches = true, .awaits_start = ctl_always, .run = send_signal},
    {"hangup", NULL, "end the terminal, and keep its files", .run = hang_up},
    {"stay", NULL, "let a numbered terminal outlast its last close", .apply = stay},
    {"keep", NULL, "let it outlive the mount", .check = check_named, .attaches = true,
     .awaits_start = ctl_always, .variant = true, .run = keep},
    {"unkeep", NULL, "undo that", .attaches = true, .awaits_start = ctl_always, .run = keep},
    {"remove", NULL, "as rmdir", .run = run_remove},
    {0},
};

static GBytes *status_text(const struct place *place) {
    return terminal_status_text(place->terminal);
}

static void render(const struct place *place, bool may_block, struct bytes_waiter *waiter) {
    enum reading_view view = g_str_equal(place->entry->name, "reply") ? VIEW_REPLY : VIEW_SCREEN;
    read_output(place, (struct reading_request){view, .waits = may_block}, waiter);
}

static GBytes *log_text(const struct place *place) {
    return scrollback_copy(&place->terminal->scrollback, 0);
}

static GBytes *modes_text(const struct place *place) {
    return terminal_modes_text(place->terminal);
}

const struct directory terminal_directory = {
    .entries =
        (const struct entry[]){
            {.name = "data", .stream = &data_stream, .sink = &data_sink},
            {.name = "resize", .text = resize_text, .sink = &resize_sink},
            {.name = "status", .text = status_text, .attaching = TRIES_ATTACHING},
            {.name = "wait", .awaits_end = true},
            {CTL_ENTRY(terminal_verbs)},
            {.name = "result", .fetch = fetch_result, .size = result_size_max},
            {SINCE_ENTRY},
            {.name = "screen", .fetch = render},
            {.name = "reply", .fetch = render},
            {.name = "log", .text = log_text, .size = scrollback_size},
            {.name = "modes", .text = modes_text},
            {0},
        },
    .remove = remove_terminal,
};

static const struct entry terminal_entry = {.directory = &terminal_directory};

static struct place place_of(const struct place *pty, struct terminal *terminal) {
    return (struct place){pty->fs, &terminal_entry, pty->sandbox, .terminal = terminal};
}

static bool find_terminal(const struct place *pty, const char *name, struct place *child) {
    struct terminal *terminal = terminals_find(pty->sandbox, name);
    if (!terminal)
        return false;
    sandbox_ref(pty->sandbox);
    *child = place_of(pty, terminal);
    return true;
}

static void list_terminals(const struct place *pty, GArray *children) {
    g_autoptr(GPtrArray) terminals = terminals_list(pty->sandbox);
    for (guint i = 0; i < terminals->len; i++) {
        struct place child = place_of(pty, terminals->pdata[i]);
        g_array_append_val(children, child);
    }
}

static bool make_terminal(const struct place *pty, const char *name, struct fault *fault) {
    return terminals_add(pty->sandbox, name, fault);
}

static char *link_to_unused(const struct place *place) {
    return g_strdup_printf("%u/data", terminals_offer(place->sandbox));
}

const struct directory pty_directory = {
    .entries =
        (const struct entry[]){
            {.name = "new", .parent = "pty", .link = link_to_unused, .link_changes = true},
            {.name = "resize",
             .parent = "pty",
             .text = resize_text,
             .size = size_unknown,
             .sink = &resize_sink},
            {0},
        },
    .find = find_terminal,
    .list = list_terminals,
    .make = make_terminal,
};
