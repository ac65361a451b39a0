/* The terminal's handshake, and what passes through it. Most use the check's one terminal. */
#include "check_private.h"
#include "miosafs/wire/frame.h"

#include <errno.h>

#define PONG_MS 5000
#define CLOSE_MS 1000
#define QUIET_TERMINAL_MS 5000

static bool open_terminal(struct check *check, struct trial_terminal *terminal, bool use_key) {
    static const char *const argv[] = {"/bin/sh", "-c", "export CHECK_COMMAND=ran; exec /bin/sh -i",
                                       NULL};
    return trial_terminal_create(check, terminal, argv) &&
           trial_terminal_connect(check, terminal, use_key);
}

enum verdict try_socket(struct check *check) {
    struct trial_terminal *terminal = &check->terminal;
    bool is_open = open_terminal(check, terminal, false);
    check->uses_key = terminal->credential_refused && terminal->session.token &&
                      api_session_may_use_key(check->account->api, &terminal->session);
    if (!is_open && !(check->uses_key && open_terminal(check, terminal, true)))
        return find_fault(check, VERDICT_FAILED, &terminal->fault);
    check->terminal_opened_at = clock_ms();
    return find(check, VERDICT_OK, "a terminal connects");
}

enum verdict try_terminal_url(struct check *check) {
    const struct api_session *session = &check->terminal.session;
    bool is_here = api_session_may_use_key(check->account->api, session);
    bool is_whole = strstr(session->url, session->id) != NULL;
    return find(check, is_here && is_whole ? VERDICT_OK : VERDICT_DIFFERS,
                "it is on %s host and port, and %s its session", is_here ? "the API's" : "another",
                is_whole ? "names" : "does not name");
}

enum verdict try_token(struct check *check) {
    if (!check->terminal.session.token)
        return find(check, VERDICT_DIFFERS, "there is none");
    return check->uses_key ? find(check, VERDICT_DIFFERS, "it is refused")
                           : find(check, VERDICT_OK, "it is taken");
}

enum verdict try_subprotocol(struct check *check) {
    return api_socket_traits(check->terminal.socket).echoed_protocol
               ? find(check, VERDICT_OK, "it is echoed")
               : find(check, VERDICT_DIFFERS, "it is not echoed");
}

/* The socket has sent a ping as it opened. */
enum verdict try_pongs(struct check *check) {
    const struct trial_terminal *terminal = &check->terminal;
    for (int waited = 0; waited < PONG_MS && !api_socket_traits(terminal->socket).pongs;
         waited += POLL_MS)
        wait_for(check, &terminal->has_ended, POLL_MS);
    return api_socket_traits(terminal->socket).pongs
               ? find(check, VERDICT_OK, "a ping is answered")
               : find(check, VERDICT_FAILED, "a ping is not answered");
}

static enum verdict expect(struct check *check, const char *line, const char *expected,
                           const char *ok, enum verdict otherwise, const char *wrong) {
    g_autoptr(GString) output = trial_terminal_ask(check, &check->terminal, line);
    if (!output)
        return find_fault(check, VERDICT_FAILED, &check->terminal.fault);
    return strstr(output->str, expected) ? find(check, VERDICT_OK, "%s", ok)
                                         : find(check, otherwise, "%s", wrong);
}

enum verdict try_terminal_command(struct check *check) {
    return expect(check, "echo $CHECK_COMMAND", "ran", "`command` is run", VERDICT_DIFFERS,
                  "`command` is ignored");
}

enum verdict try_terminal_env(struct check *check) {
    return expect(check, "echo $CHECK_ENV", "passed", "`env` is set", VERDICT_DIFFERS,
                  "`env` is ignored");
}

enum verdict try_resize(struct check *check) {
    api_socket_resize(check->terminal.socket, 101, 37);
    return expect(check, "sleep 0.2; stty size", "37 101", "the guest sees the new size",
                  VERDICT_FAILED, "the guest does not see a new size");
}

/* More follows the pattern, in case some of that is dropped. */
static bool passes_input(struct check *check, const uint8_t *pattern) {
    struct trial_terminal *terminal = &check->terminal;
    g_autoptr(GString) input = g_string_new_len((const char *)pattern, WIRE_PATTERN_SIZE);
    g_autofree char *encoded = g_base64_encode(pattern, WIRE_PATTERN_SIZE);
    g_string_append(input, "################################\n");
    trial_terminal_type(
        terminal,
        "s=$(stty -g); stty raw -echo -iexten; printf '<%s>' RAW; dd bs=1 count=" G_STRINGIFY(
            WIRE_PATTERN_SIZE) " 2>/dev/null | base64 | tr -d '\\n'; read -r _; stty $s");
    if (!trial_terminal_await(check, terminal, "<RAW>"))
        return false;
    api_socket_write(terminal->socket, input->str, input->len);
    g_autoptr(GString) output = trial_terminal_answer(check, terminal);
    return output && strstr(output->str, encoded);
}

static bool passes_output(struct check *check, const uint8_t *pattern) {
    g_autofree char *encoded = g_base64_encode(pattern, WIRE_PATTERN_SIZE);
    g_autofree char *line =
        g_strdup_printf("s=$(stty -g); stty raw; echo %s | base64 -d; stty $s", encoded);
    g_autoptr(GString) output = trial_terminal_ask(check, &check->terminal, line);
    return output && output->len == WIRE_PATTERN_SIZE &&
           memcmp(output->str, pattern, output->len) == 0;
}

enum verdict try_eight_bits(struct check *check) {
    uint8_t pattern[WIRE_PATTERN_SIZE];
    wire_pattern(pattern);
    bool is_output_clean = passes_output(check, pattern);
    bool is_input_clean = passes_input(check, pattern);
    if (check->terminal.has_ended)
        return find_fault(check, VERDICT_FAILED, &check->terminal.fault);
    if (is_input_clean && is_output_clean)
        return find(check, VERDICT_OK, "every byte passes, both ways");
    return find(check, VERDICT_DIFFERS, "bytes are changed in %s",
                is_input_clean    ? "output"
                : is_output_clean ? "input"
                                  : "input and output");
}

enum verdict try_two_terminals(struct check *check) {
    struct trial_terminal second = {0};
    enum verdict verdict = open_terminal(check, &second, check->uses_key)
                               ? find(check, VERDICT_OK, "a sandbox can have two")
                               : find_fault(check, VERDICT_DIFFERS, &second.fault);
    trial_terminal_delete(check, &second);
    return verdict;
}

enum verdict try_quiet_terminal(struct check *check) {
    struct trial_terminal *terminal = &check->terminal;
    int64_t until = check->terminal_opened_at + QUIET_TERMINAL_MS;
    if (!wait_for(check, &terminal->has_ended, MAX(until - clock_ms(), 0)))
        return find(check, VERDICT_OK, "it has lasted %d s; a later limit would not show",
                    (int)(clock_ms() - check->terminal_opened_at) / 1000);
    return find_fault(check, VERDICT_DIFFERS, &terminal->fault);
}

enum verdict try_exit_frame(struct check *check) {
    struct trial_terminal *terminal = &check->terminal;
    if (terminal->has_ended && !open_terminal(check, terminal, check->uses_key))
        return find_fault(check, VERDICT_FAILED, &terminal->fault);
    trial_terminal_type(terminal, "exit 3");
    wait_for(check, &terminal->has_ended, check->account->settings.timeout_ms);
    return terminal->exit.known && terminal->exit.code == 3
               ? find(check, VERDICT_OK, "a shell's exit status arrives")
               : find(check, VERDICT_DIFFERS, "a shell's exit status does not arrive");
}

enum verdict try_key_on_socket(struct check *check) {
    struct trial_terminal *terminal = &check->terminal;
    enum verdict refused = check->setup.is_local ? VERDICT_OK : VERDICT_DIFFERS;
    if (!trial_terminal_create(check, terminal, NULL))
        return find_fault(check, VERDICT_FAILED, &terminal->fault);
    if (!api_session_may_use_key(check->account->api, &terminal->session))
        return find(check, VERDICT_SKIPPED, "the key goes to no other host");
    return trial_terminal_connect(check, terminal, true) ? find(check, VERDICT_OK, "it is taken")
                                                         : find(check, refused, "it is refused");
}

enum verdict try_refusal(struct check *check) {
    struct trial_terminal *terminal = &check->terminal;
    if (!trial_terminal_create(check, terminal, NULL))
        return find_fault(check, VERDICT_FAILED, &terminal->fault);
    if (terminal->session.token && strstr(terminal->session.url, terminal->session.token))
        return find(check, VERDICT_SKIPPED, "the URL holds the token");
    g_free(terminal->session.token);
    terminal->session.token = g_strdup("not-the-token");
    if (trial_terminal_connect(check, terminal, false))
        return find(check, VERDICT_DIFFERS, "a wrong token is taken, as the URL is enough");
    int code = api_socket_traits(terminal->socket).close_code;
    if (!terminal->credential_refused)
        return find_fault(check, VERDICT_DIFFERS, &terminal->fault);
    return code ? find(check, VERDICT_DIFFERS, "a wrong token gets close code %d", code)
                : find(check, VERDICT_OK, "a wrong token gets an HTTP status");
}

enum verdict try_close(struct check *check) {
    struct trial_terminal *terminal = &check->terminal;
    if (!open_terminal(check, terminal, check->uses_key))
        return find_fault(check, VERDICT_FAILED, &terminal->fault);
    api_socket_close(g_steal_pointer(&terminal->socket));
    wait_for(check, NULL, CLOSE_MS);
    g_autofree char *id = g_steal_pointer(&terminal->session.id);
    if (ASK_SANDBOX(check, api_delete_terminal, id))
        return find(check, VERDICT_OK, "a closed terminal can be deleted");
    if (check->fault.code != ENOENT)
        return find_failure(check, VERDICT_FAILED);
    return find(check, check->setup.is_local ? VERDICT_OK : VERDICT_DIFFERS,
                "a closed terminal is gone by itself");
}
