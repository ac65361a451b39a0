#include "screen.h"

#include "miosafs/cli/client/console.h"

#include <curses.h>
#include <errno.h>
#include <stdio.h>

#define ESCAPE_DELAY_MS 50

static attr_t attributes[TOP_STYLES];

static const struct {
    int code;
    const char *sequences[4]; /* what terminals send, though TERM's entry may not say so */
} key_names[] = {
    {KEY_UP, {"\033[A"}},
    {KEY_DOWN, {"\033[B"}},
    {KEY_RIGHT, {"\033[C"}},
    {KEY_LEFT, {"\033[D"}},
    {KEY_PPAGE, {"\033[5~"}},
    {KEY_NPAGE, {"\033[6~"}},
    {KEY_HOME, {"\033[1~", "\033[H", "\033OH"}},
    {KEY_END, {"\033[4~", "\033[F", "\033OF"}},
    {KEY_ENTER, {"\r", "\n"}},
    {KEY_BACKSPACE, {"\177", "\b"}},
};

static void choose_attributes(void) {
    static const struct {
        attr_t plain, coloured;
        short text, ground;
    } looks[TOP_STYLES] = {
        [TOP_PLAIN] = {A_NORMAL, A_NORMAL, -1, -1},
        [TOP_FAINT] = {A_NORMAL, A_DIM, -1, -1},
        [TOP_STRONG] = {A_BOLD, A_BOLD, -1, -1},
        [TOP_GOOD] = {A_NORMAL, A_NORMAL, COLOR_GREEN, -1},
        [TOP_WARNING] = {A_BOLD, A_NORMAL, COLOR_YELLOW, -1},
        [TOP_BAD] = {A_BOLD, A_BOLD, COLOR_RED, -1},
        [TOP_ACCENT] = {A_NORMAL, A_NORMAL, COLOR_CYAN, -1},
        [TOP_HEADING] = {A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_GREEN},
        [TOP_SELECTED] = {A_REVERSE, A_NORMAL, COLOR_BLACK, COLOR_CYAN},
    };
    const char *no_colour = g_getenv("NO_COLOR");
    bool coloured = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
                    use_default_colors() == OK;
    for (int style = 0; style < TOP_STYLES; style++) {
        attributes[style] = coloured ? looks[style].coloured : looks[style].plain;
        if (coloured && looks[style].text >= 0 &&
            init_pair((short)style, looks[style].text, looks[style].ground) == OK)
            attributes[style] |= (attr_t)COLOR_PAIR(style);
    }
}

bool top_terminal_open(struct fault *fault) {
    bool is_known = newterm(NULL, stdout, stdin) != NULL;
    if (!is_known || !tigetstr("cup")) {
        if (is_known)
            endwin();
        return fault_set(fault, ENOTTY, "set TERM, or use --once",
                         "top cannot draw on a terminal of the type \"%s\"",
                         g_getenv("TERM") ? g_getenv("TERM") : "");
    }
    cbreak();
    noecho();
    nonl();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    choose_attributes();
    for (size_t i = 0; i < G_N_ELEMENTS(key_names); i++) {
        for (const char *const *sequence = key_names[i].sequences; *sequence; sequence++)
            define_key(*sequence, key_names[i].code);
    }
    return true;
}

void top_terminal_leave(void) {
    if (isendwin())
        return;
    /* With no alternate screen, the shell's prompt goes here. */
    move(LINES - 1, 0);
    clrtoeol();
    refresh();
    endwin();
}

void top_terminal_take(int *width, int *height) {
    if (isendwin()) {
        refresh();
        keypad(stdscr, TRUE);
    }
    struct terminal_size size;
    if (console_size(&size) && is_term_resized(size.rows, size.cols)) {
        resize_term(size.rows, size.cols);
        top_terminal_invalidate();
    }
    *width = COLS;
    *height = LINES;
}

void top_terminal_show(const struct top_canvas *canvas) {
    erase();
    for (guint i = 0; i < canvas->spans->len; i++) {
        const struct top_span *span = &g_array_index(canvas->spans, struct top_span, i);
        attrset((int)attributes[span->style]);
        mvaddstr(span->line, span->column, span->text);
    }
    refresh();
}

void top_terminal_invalidate(void) {
    clearok(curscr, TRUE);
}

/* The letters in an unknown key's sequence must not count as keys. */
static int after_escape(void) {
    wint_t next;
    int kind = get_wch(&next);
    if (kind == OK && (next == '[' || next == 'O')) {
        while (get_wch(&next) == OK && next < '@')
            continue;
        return TOP_KEY_OTHER;
    }
    if (kind == OK)
        unget_wch((wchar_t)next);
    else if (kind == KEY_CODE_YES)
        ungetch((int)next);
    return TOP_KEY_ESCAPE;
}

int top_terminal_key(void) {
    wint_t code;
    int kind = get_wch(&code);
    while (kind == KEY_CODE_YES && code == KEY_RESIZE)
        kind = get_wch(&code);
    if (kind == ERR)
        return TOP_KEY_NONE;
    if (kind == OK)
        return code == TOP_KEY_ESCAPE ? after_escape() : (int)code;
    return TOP_KEY((int)code);
}
