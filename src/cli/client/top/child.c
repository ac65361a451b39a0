#include "screen.h"

#include "miosafs/cli/client/client.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define GREETING_WIDTH 300

static void greet(const struct top_row *row) {
    struct top_canvas canvas;
    top_canvas_init(&canvas, GREETING_WIDTH);
    top_put(&canvas, TOP_PLAIN, row->name);
    printf("Attaching to %s. Ctrl-] returns to top.\n",
           g_array_index(canvas.spans, struct top_span, 0).text);
    fflush(stdout);
    top_canvas_finish(&canvas);
}

void top_child_start(struct top_child *child, const struct top_row *row) {
    greet(row);
    /* The screen would hide its messages. */
    child->messages = log_capture();
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    char *words[] = {(char[]){"miosafs"}, (char[]){"attach"}, row->directory, NULL};
    int code = posix_spawn(&child->pid, "/proc/self/exe", NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    if (code) {
        child->pid = 0;
        g_free(log_release(child->messages));
        top_fleet_say(row->fleet, TOP_ERROR, "Cannot run miosafs attach: %s", g_strerror(code));
    }
}

void top_child_reap(struct top_child *child, struct top_fleet *fleet, int signal_number) {
    if (!child->pid)
        return;
    if (signal_number) {
        kill(child->pid, signal_number);
        kill(child->pid, SIGCONT);
    }
    int status = 0;
    if (waitpid(child->pid, &status, signal_number ? 0 : WNOHANG) == 0)
        return;
    child->pid = 0;
    g_autofree char *message = log_release(child->messages);
    /* The guest's prompt may be the last thing on its line. */
    putchar('\n');
    fflush(stdout);
    if (WIFEXITED(status) && WEXITSTATUS(status) == CLIENT_FAILED && *message)
        top_fleet_say(fleet, TOP_ERROR, "%s", message);
    else if (*message)
        top_fleet_say(fleet, TOP_ERROR, "The terminal runs on; %s", g_strchug(message));
}
