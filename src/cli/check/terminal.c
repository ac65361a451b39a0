/* One of the service's terminals, step by step. */
#include "check_private.h"

#include <errno.h>

#define OUTPUT_MAX (1024 * 1024)

static void on_opened(void *context) {
    ((struct trial_terminal *)context)->is_open = true;
}

static void on_received(void *context, const void *bytes, size_t size) {
    GString *output = ((struct trial_terminal *)context)->output;
    g_string_append_len(output, bytes, (gssize)MIN(size, OUTPUT_MAX - output->len));
}

static void on_sent(void *context G_GNUC_UNUSED) {
}

static void on_ended(void *context, const struct api_socket_end *end) {
    struct trial_terminal *terminal = context;
    terminal->has_ended = true;
    terminal->credential_refused = end->credential_refused;
    terminal->exit = end->exit;
    if (end->fault)
        terminal->fault = *end->fault;
}

bool trial_terminal_create(struct check *check, struct trial_terminal *terminal,
                           const char *const *argv) {
    static const char *const shell[] = {"/bin/sh", "-i", NULL};
    char variable[] = "CHECK_ENV=passed";
    struct api_terminal wanted = {80, 24, (char *const *)(argv ? argv : shell),
                                  (char *[]){variable, NULL}};
    trial_terminal_delete(check, terminal);
    ASK_SANDBOX(check, api_create_terminal, &wanted);
    *terminal = (struct trial_terminal){check->answer.result.session, .fault = check->fault,
                                        .output = g_string_new(NULL)};
    check->answer.result.session = (struct api_session){0};
    return !check->fault.code;
}

bool trial_terminal_await(struct check *check, struct trial_terminal *terminal, const char *text) {
    int64_t until = clock_ms() + check->account->settings.timeout_ms;
    for (;; wait_for(check, &terminal->has_ended, POLL_MS)) {
        if (text ? memmem(terminal->output->str, terminal->output->len, text, strlen(text)) != NULL
                 : terminal->is_open)
            return true;
        if (terminal->has_ended || check->is_interrupted || clock_ms() >= until)
            break;
    }
    if (!terminal->fault.code)
        fault_set(&terminal->fault, EIO, "", "the terminal %s",
                  terminal->has_ended ? "ended too soon" : "did not answer in time");
    return false;
}

bool trial_terminal_connect(struct check *check, struct trial_terminal *terminal, bool use_key) {
    static const struct api_socket_events events = {on_opened, on_received, on_sent, on_ended};
    terminal->socket = api_socket_open(check->account->api, &terminal->session, use_key, 80, 24,
                                       &events, terminal);
    return trial_terminal_await(check, terminal, NULL);
}

void trial_terminal_delete(struct check *check, struct trial_terminal *terminal) {
    api_socket_close(terminal->socket);
    if (terminal->session.id)
        ASK_SANDBOX(check, api_delete_terminal, terminal->session.id);
    api_result_finish(&(struct api_result){.session = terminal->session});
    if (terminal->output)
        g_string_free(terminal->output, TRUE);
    *terminal = (struct trial_terminal){0};
}

void trial_terminal_type(struct trial_terminal *terminal, const char *line) {
    g_autofree char *marked =
        g_strdup_printf("printf '<%%s>' BEGIN; %s; printf '<%%s>' END\n", line);
    g_string_truncate(terminal->output, 0);
    api_socket_write(terminal->socket, marked, strlen(marked));
}

GString *trial_terminal_answer(struct check *check, struct trial_terminal *terminal) {
    if (!trial_terminal_await(check, terminal, "<END>"))
        return NULL;
    const GString *output = terminal->output;
    const char *end = memmem(output->str, output->len, "<END>", strlen("<END>"));
    const char *begin =
        memmem(output->str, (size_t)(end - output->str), "<BEGIN>", strlen("<BEGIN>"));
    begin = begin ? begin + strlen("<BEGIN>") : end;
    return g_string_new_len(begin, end - begin);
}

GString *trial_terminal_ask(struct check *check, struct trial_terminal *terminal,
                            const char *line) {
    trial_terminal_type(terminal, line);
    return trial_terminal_answer(check, terminal);
}
