#include "leaving.h"

#include "miosafs/cli/client/client.h"

#include <unistd.h>

#define STATUS_MAX 4096

/* Made beforehand, as a signal handler cannot allocate. */
static struct {
    bool is_fresh;
    char *directory, *left, *advice;
} prepared;

static char *as_word(const char *path) {
    bool is_plain = !path[strspn(path, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/._-+@:")];
    return is_plain ? g_strdup(path) : g_shell_quote(path);
}

void leave_prepare(const char *directory, bool is_fresh) {
    g_autofree char *word = as_word(directory);
    prepared.is_fresh = is_fresh;
    prepared.directory = g_strdup(directory);
    prepared.left = g_strdup_printf("miosafs: left %s running", directory);
    /* `top` shows the last line. */
    prepared.advice = g_strdup_printf(
        "\n  to end it:    rmdir %s\n  to come back: miosafs attach %s\n", word, word);
}

static bool make_stay(void) {
    return client_write(client_open(AT_FDCWD, prepared.directory, "ctl", O_WRONLY), "stay\n");
}

/* One try, so that a stalled stderr cannot keep a signal from ending the process. */
static bool say(const char *text) {
    return write(STDERR_FILENO, text, strlen(text)) >= 0;
}

void leave_terminal(void) {
    if (!prepared.directory)
        return;
    char status[STATUS_MAX] = "";
    int file = client_open(AT_FDCWD, prepared.directory, "status", O_RDONLY);
    if (file >= 0) {
        ssize_t size = read(file, status, sizeof status - 1);
        status[MAX(size, 0)] = '\0';
        close(file);
    }
    bool is_in_shell = g_str_equal(client_field(status, "in_shell").text, "1");
    bool has_ended = *client_field(status, "exit_code").text;
    if (has_ended || (prepared.is_fresh && (is_in_shell || !make_stay())))
        return;
    say(prepared.left);
    struct client_value program = client_field(status, "foreground");
    if (*program.text && !is_in_shell) {
        say(", with ");
        say(program.text);
        say(" in the foreground");
    }
    say(prepared.advice);
}
