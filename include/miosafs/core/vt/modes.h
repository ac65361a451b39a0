/* What output leaves switched on in a terminal, such as the alternate screen or the mouse. */
#pragma once

#include "miosafs/core/vt/csi.h"

#include <glib.h>

/* As many as kitty itself remembers. */
#define KEYBOARD_STACK_MAX 8
/* No text that the functions below append is longer. */
#define MODES_TEXT_MAX 1024

/* The flags of the kitty keyboard protocol, for one screen. */
struct keyboard_stack {
    uint8_t base;                       /* in force while nothing is pushed */
    uint8_t pushed[KEYBOARD_STACK_MAX]; /* a ring, by depth */
    unsigned depth;
};

/* Zeroed, it is a fresh terminal. */
struct modes {
    uint32_t changed;    /* a bit for each switch of the table in modes.c */
    unsigned alternate;  /* the number by which the alternate screen was entered, or 0 */
    unsigned other_keys; /* xterm's modifyOtherKeys, plus 1; 0 for the terminal's own choice */
    unsigned cursor_shape;
    bool application_keypad;
    char charsets[2];                   /* G0 and G1; 0 for ASCII */
    struct keyboard_stack keyboards[2]; /* of the main screen and the alternate one */
    struct {
        unsigned top, bottom; /* 0 if left out */
        uint64_t set_at;
    } region;

    uint64_t position;               /* in the whole output */
    char unfinished[CSI_LENGTH_MAX]; /* the sequence that the output so far ends in */
    size_t unfinished_length;
};

/* Cheap enough for the loop. Returns whether a mode may have changed. */
bool modes_follow(struct modes *modes, const char *output, size_t size);

/* That much output is lost, with whatever it changed. */
void modes_skip(struct modes *modes, uint64_t size);

bool modes_have_application_cursor(const struct modes *modes);

/* The sequences that bring a fresh terminal into these modes, and those that bring it back. */
void modes_append_setting(const struct modes *modes, GString *out);
void modes_append_undoing(const struct modes *modes, GString *out);
