/* The parts of the screen, which live.c drives. */
#pragma once

#include "canvas.h"
#include "miosafs/cli/common/log.h"
#include "view.h"

#include <sys/types.h>

/* live.c, and once.c, which prints the table as text. Each returns the exit status. */
int top_run_live(const char *mount);
int top_run_once(const char *mount);

/* page.c: arranges the view for that many lines, and composes the whole screen. */
void top_page_draw(struct top_canvas *canvas, struct top_view *view, int height);

/* table.c: the totals, the headings and the rows, which once.c uses too. */
struct top_layout {
    int widths[TOP_COLUMNS]; /* 0 if the column is left out; for a gauge, that of its number */
    int bar, history;        /* the widths of these, after each gauge's number */
    bool is_live;            /* it has histories, and marks the order and the selection */
};

/* Gives up graphs, and then columns, as the width shrinks. */
struct top_layout top_lay_out(const struct top_fleet *fleet, int width, bool is_live);

/* Each fills a line, and does not end it. */
void top_put_counts(struct top_canvas *canvas, const struct top_fleet *fleet);
void top_put_costs(struct top_canvas *canvas, const struct top_fleet *fleet);
void top_put_headings(struct top_canvas *canvas, const struct top_layout *layout,
                      const struct top_view *view);
void top_put_row(struct top_canvas *canvas, const struct top_layout *layout,
                 const struct top_row *row, bool is_selected);

/* keys.c: does what a key asks for, or says what the caller is to do. */
enum top_action {
    TOP_GO_ON,
    TOP_ATTACH, /* to the selected sandbox */
    TOP_QUIT
};
enum top_action top_press(struct top_view *view, int key);

/* verbs.c: these write to `ctl` in the background. The outcome becomes the fleet's message. */
void top_pause(struct top_row *row);
void top_resume(struct top_row *row);

/* Before the exit: waits a moment for those under way, and warns of each that is not confirmed. */
void top_await_verbs(struct top_fleet *fleet);

/* child.c: `miosafs attach` runs as a child, so that it has the terminal and signals to itself. */
struct top_child {
    pid_t pid; /* 0 while there is none */
    struct captured_stderr messages;
};

/* A failure becomes the fleet's message. Given a signal, the second sends that and waits. */
void top_child_start(struct top_child *child, const struct top_row *row);
void top_child_reap(struct top_child *child, struct top_fleet *fleet, int signal_number);
