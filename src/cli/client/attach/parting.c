#include "parting.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#define STATUS_MAX 4096

/* Made beforehand, as a signal handler cannot allocate. */
static struct {
    bool is_fresh;
    char *status, *ctl, *left, *advice;
} parting;

static char *as_word(const char *path) {
    bool is_plain = !path[strspn(path, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/._-+@:")];
    return is_plain ? g_strdup(path) : g_shell_quote(path);
}

void parting_prepare(const char *directory, bool is_fresh) {
    g_autofree char *word = as_word(directory);
    parting.is_fresh = is_fresh;
    parting.status = g_build_filename(directory, "status", NULL);
    parting.ctl = g_build_filename(directory, "ctl", NULL);
    parting.left = g_strdup_printf("miosafs: left %s running", directory);
    /* `top` shows the last line. */
    parting.advice = g_strdup_printf(
        "\n  to end it:    rmdir %s\n  to come back: miosafs attach %s\n", word, word);
}

static bool put(int file, const char *text, size_t size) {
    return write(file, text, size) == (ssize_t)size;
}

/* Empty if it cannot be read. Each line follows a newline. */
static void read_status(char status[STATUS_MAX]) {
    int file = open(parting.status, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, status + 1, STATUS_MAX - 2);
    status[0] = '\n';
    status[MAX(size, 0) + 1] = '\0';
    if (file >= 0)
        close(file);
}

static bool make_stay(void) {
    static const char order[] = "stay\n";
    int file = open(parting.ctl, O_WRONLY | O_CLOEXEC);
    bool stays = file >= 0 && put(file, order, strlen(order));
    if (file >= 0)
        close(file);
    return stays;
}

static void say(const char *text) {
    put(STDERR_FILENO, text, strlen(text));
}

void parting_leave(void) {
    static const char key[] = "\nforeground ";
    char status[STATUS_MAX];
    if (!parting.status)
        return;
    read_status(status);
    bool is_in_shell = strstr(status, "\nin_shell 1\n");
    if (strstr(status, "\nexit_code ") || (parting.is_fresh && (is_in_shell || !make_stay())))
        return;
    say(parting.left);
    const char *program = strstr(status, key);
    if (program && !is_in_shell) {
        program += strlen(key);
        say(", with ");
        put(STDERR_FILENO, program, strcspn(program, "\n"));
        say(" in the foreground");
    }
    say(parting.advice);
}
