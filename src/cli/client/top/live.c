/* The loop of the live screen: keys, signals and redrawing. It never touches the mount itself. */
#include "screen.h"

#include "poller.h"

#include <errno.h>
#include <glib-unix.h>
#include <stdlib.h>
#include <sys/signalfd.h>

enum {
    REDRAW_MS = 1100, /* if nothing has changed, to show the table's age */
    READING_MS = 1000 /* a key any sooner was not meant to dismiss the message */
};

struct top_live {
    struct top_poller *poller;
    struct top_view view;
    struct top_child child;
    int signals; /* a signalfd */
    guint keys;  /* the source that reads them; 0 while `attach` runs */
    bool is_over;
    int fatal_signal;
    gint64 drawn_at;
};

static void do_nothing(int number G_GNUC_UNUSED) {
}

/* Before any thread starts, so that each has them blocked. */
static int take_signals(void) {
    static const int numbers[] = {SIGWINCH, SIGCONT, SIGCHLD, SIGTSTP, SIGHUP,  SIGINT,
                                  SIGQUIT,  SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
    sigset_t taken;
    sigemptyset(&taken);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        /* Curses leaves alone those that have a handler. */
        if (signal(numbers[i], do_nothing) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
        else
            sigaddset(&taken, numbers[i]);
    }
    sigprocmask(SIG_BLOCK, &taken, NULL);
    return signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* Returns if that was to stop, once the process is continued. */
static void take_default_action(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    signal(number, do_nothing);
}

static gboolean on_signals(int signals, GIOCondition condition G_GNUC_UNUSED, void *data) {
    struct top_live *live = data;
    for (struct signalfd_siginfo info; read(signals, &info, sizeof info) == sizeof info;) {
        int number = (int)info.ssi_signo;
        /* Until attach has connected, Ctrl-C reaches both processes, and is meant for that one. */
        bool is_for_child = live->child.pid && info.ssi_code == SI_KERNEL &&
                            (number == SIGINT || number == SIGQUIT);
        if (number == SIGTSTP) {
            top_terminal_leave();
            take_default_action(SIGTSTP);
        } else if (number == SIGCHLD) {
            top_child_reap(&live->child, &live->poller->fleet, 0);
        } else if (number == SIGWINCH || number == SIGCONT) {
            top_terminal_invalidate();
        } else if (!is_for_child) {
            live->fatal_signal = number;
            live->is_over = true;
        }
        live->poller->fleet.has_changed = true;
    }
    return G_SOURCE_CONTINUE;
}

static gboolean on_keys(int input G_GNUC_UNUSED, GIOCondition condition, void *data) {
    struct top_live *live = data;
    struct top_fleet *fleet = &live->poller->fleet;
    if (condition & (G_IO_HUP | G_IO_ERR | G_IO_NVAL)) { /* this may come before the signal */
        live->fatal_signal = SIGHUP;
        live->is_over = true;
    }
    for (int key; !live->is_over && (key = top_terminal_key()) != TOP_KEY_NONE;) {
        if (top_now() - fleet->said_at > READING_MS && live->view.mode != TOP_HELPING)
            *fleet->message = '\0';
        enum top_action action = top_press(&live->view, key);
        live->is_over = action == TOP_QUIT;
        if (action == TOP_ATTACH) {
            top_terminal_leave();
            top_child_start(&live->child, live->view.selected);
            live->keys = 0;
            return G_SOURCE_REMOVE;
        }
    }
    return G_SOURCE_CONTINUE;
}

static void draw(struct top_live *live) {
    int width, height;
    top_terminal_take(&width, &height);
    struct top_canvas canvas;
    top_canvas_init(&canvas, width);
    top_page_draw(&canvas, &live->view, height);
    top_terminal_show(&canvas);
    top_canvas_finish(&canvas);
    live->drawn_at = top_now();
    live->poller->fleet.has_changed = false;
}

/* Feeds and histories go on while `attach` runs, but nobody sees a cost. */
static void take_turn(struct top_live *live) {
    struct top_fleet *fleet = &live->poller->fleet;
    if (live->child.pid) {
        for (guint i = 0; i < fleet->rows->len; i++)
            ((struct top_row *)fleet->rows->pdata[i])->is_visible = false;
    } else {
        if (fleet->has_changed || top_now() - live->drawn_at > REDRAW_MS)
            draw(live);
        if (!live->keys)
            live->keys = g_unix_fd_add(STDIN_FILENO, G_IO_IN, on_keys, live);
    }
    live->poller->wants_all_costs = !live->child.pid && live->view.sort == TOP_COLUMN_COST;
    top_poller_advance(live->poller);
    g_main_context_iteration(NULL, TRUE);
}

int top_run_live(const char *mount) {
    struct top_live live = {.signals = take_signals()};
    struct fault fault;
    if (live.signals < 0)
        fault_set(&fault, errno, "close some files", "signalfd: %s", g_strerror(errno));
    if (live.signals < 0 || !top_terminal_open(&fault))
        return log_exit(&fault, EXIT_FAILURE);
    live.poller = top_poller_start(mount, false);
    struct top_fleet *fleet = &live.poller->fleet;
    top_view_init(&live.view, fleet);
    guint signals = g_unix_fd_add(live.signals, G_IO_IN, on_signals, &live);
    while (!live.is_over && (live.child.pid || !fleet->failure.code))
        take_turn(&live);

    g_source_remove(signals);
    g_clear_handle_id(&live.keys, g_source_remove);
    top_child_reap(&live.child, fleet, SIGTERM);
    top_terminal_leave();
    top_view_finish(&live.view);
    if (fleet->failure.code)
        return log_exit(&fleet->failure, EXIT_FAILURE);
    top_await_verbs(fleet);
    if (live.fatal_signal)
        take_default_action(live.fatal_signal);
    return EXIT_SUCCESS;
}
