/* The parts of the screen, which live.c drives. */
#pragma once

#include "canvas.h"
#include "fleet.h"
#include "miosafs/cli/common/log.h"

#include <sys/types.h>

/* view.c: which rows are shown, in what order, and which is selected. */
#define TOP_FILTER_MAX 64 /* bytes */

/* The gauges' columns are in the order of enum top_gauge. */
enum top_column {
    TOP_COLUMN_NAME,
    TOP_COLUMN_STATE,
    TOP_COLUMN_HEALTH,
    TOP_COLUMN_CPU,
    TOP_COLUMN_MEMORY,
    TOP_COLUMN_DISK,
    TOP_COLUMN_LEFT,
    TOP_COLUMN_COST,
    TOP_COLUMNS
};

enum top_mode {
    TOP_BROWSING,
    TOP_FILTERING,
    TOP_HELPING,
    TOP_ASKING_PAUSE,
    TOP_ASKING_ATTACH
};

struct top_view {
    struct top_fleet *fleet;
    enum top_mode mode;
    enum top_column sort;
    bool descends;
    char filter[TOP_FILTER_MAX + 1];

    GPtrArray *rows;          /* those that pass the filter, sorted */
    struct top_row *selected; /* NULL only if there are no rows */
    int index, first, height; /* of the selected and the first visible row; how many fit */
    int first_help_line;
};

void top_view_init(struct top_view *view, struct top_fleet *fleet);
void top_view_finish(struct top_view *view);

/* Follows a change of the fleet, the order, the filter or the height. It sets `is_visible`. */
void top_view_arrange(struct top_view *view);

void top_view_move(struct top_view *view, int rows);

/* By this column in its natural direction, or reversed if it is the present one. */
void top_view_sort(struct top_view *view, enum top_column column);

/* live.c. Returns the exit status. */
int top_run_live(const char *mount);

/* page.c: arranges the view for that many lines, and composes the whole screen. */
void top_page_draw(struct top_canvas *canvas, struct top_view *view, int height);

/* table.c: the totals, the headings and the rows, which --once prints too. */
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

/* verbs.c: this writes to `ctl` in the background. The outcome becomes the fleet's message. */
void top_write_verb(struct top_row *row, const struct top_verb *verb);
extern const struct top_verb top_pause, top_resume;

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

/* terminal.c: the user's terminal. A key is a character, or TOP_KEY() of one of curses' codes. */
#define TOP_KEY(code) (0x110000 + (code))
#define TOP_KEY_OTHER TOP_KEY(0)
#define TOP_KEY_NONE (-1)
#define TOP_KEY_ESCAPE 0x1b

bool top_terminal_open(struct fault *fault);

/* Puts it back as it was found, until the next top_terminal_take. Both may be repeated. */
void top_terminal_leave(void);
void top_terminal_take(int *width, int *height);

void top_terminal_show(const struct top_canvas *canvas);

/* The next top_terminal_show assumes nothing of what is on the screen. */
void top_terminal_invalidate(void);

/* Does not wait for a key. */
int top_terminal_key(void);
