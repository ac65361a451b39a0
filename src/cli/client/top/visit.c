#include "visit.h"

#include "canvas.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define ATTACH_FAILED 255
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

void top_visit_begin(struct top_visit *visit, const struct top_row *row) {
    greet(row);
    /* The screen would cover what it says. */
    visit->complaints = log_capture();
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    char *words[] = {(char[]){"miosafs"}, (char[]){"attach"}, row->directory, NULL};
    int code = posix_spawn(&visit->child, "/proc/self/exe", NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    if (code) {
        visit->child = 0;
        g_free(log_release(visit->complaints));
        top_fleet_say(row->fleet, TOP_TROUBLE, "Cannot run miosafs attach: %s", g_strerror(code));
    }
}

void top_visit_reap(struct top_visit *visit, struct top_fleet *fleet, int signal_number) {
    if (!visit->child)
        return;
    if (signal_number) {
        kill(visit->child, signal_number);
        kill(visit->child, SIGCONT);
    }
    int status = 0;
    if (waitpid(visit->child, &status, signal_number ? 0 : WNOHANG) == 0)
        return;
    visit->child = 0;
    g_autofree char *complaint = log_release(visit->complaints);
    /* The guest's prompt may be the last thing on its line. */
    putchar('\n');
    fflush(stdout);
    if (WIFEXITED(status) && WEXITSTATUS(status) == ATTACH_FAILED && *complaint)
        top_fleet_say(fleet, TOP_TROUBLE, "%s", complaint);
    else if (*complaint)
        top_fleet_say(fleet, TOP_TROUBLE, "The terminal runs on; %s", g_strchug(complaint));
}
