/* The user's terminal, through curses. */
#pragma once

#include "canvas.h"
#include "miosafs/base/fault.h"

/* A key is a character, or one of these. */
enum top_key {
    TOP_KEY_NONE = -1,
    TOP_KEY_ESCAPE = 0x1b,
    TOP_KEY_OTHER = 0x110000,
    TOP_KEY_UP,
    TOP_KEY_DOWN,
    TOP_KEY_LEFT,
    TOP_KEY_RIGHT,
    TOP_KEY_PAGE_UP,
    TOP_KEY_PAGE_DOWN,
    TOP_KEY_HOME,
    TOP_KEY_END,
    TOP_KEY_ENTER,
    TOP_KEY_BACKSPACE,
    TOP_KEY_HELP,
    TOP_KEY_QUIT
};

bool top_terminal_open(struct fault *fault);

/* Puts it back as it was found, until the next top_terminal_take. Both may be repeated. */
void top_terminal_leave(void);
void top_terminal_take(int *width, int *height);

void top_terminal_show(const struct top_canvas *canvas);

/* The next top_terminal_show assumes nothing of what is on the screen. */
void top_terminal_invalidate(void);

/* Does not wait for a key. */
int top_terminal_key(void);
