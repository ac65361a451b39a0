#include "miosafs/core/vt/modes.h"

#include <string.h>

#define APPLICATION_CURSOR 1
#define ORIGIN 6
#define KEYBOARD_FLAGS 0x7f
#define OTHER_KEYS_RESOURCE 4

enum switch_trait {
    STARTS_ON = 1,
    SOFT = 2,      /* a soft reset restores it */
    UNIVERSAL = 4, /* every terminal knows it, so undoing it is always harmless */
    MOUSE = 8,     /* these replace each other, and turning any off ends all */
    FORMAT = 16,   /* of mouse reports; the last one that was set counts */
};

/* Those that start the same way in every terminal. */
static const struct mode_switch {
    const char *prefix;
    unsigned number, traits;
} switches[] = {
    {"?", APPLICATION_CURSOR, SOFT | UNIVERSAL},
    {"", 4, SOFT | UNIVERSAL}, /* insert */
    {"", 20, 0},               /* a line feed also returns */
    {"?", 5, 0},               /* reverse video */
    {"?", ORIGIN, SOFT},
    {"?", 7, STARTS_ON | SOFT | UNIVERSAL}, /* wrap */
    {"?", 9, MOUSE},
    {"?", 25, STARTS_ON | SOFT | UNIVERSAL}, /* the cursor shows */
    {"?", 45, SOFT},                         /* reverse wrap */
    {"?", 66, SOFT},                         /* keypad */
    {"?", 69, SOFT},                         /* side margins */
    {"?", 1000, MOUSE | UNIVERSAL},
    {"?", 1002, MOUSE | UNIVERSAL},
    {"?", 1003, MOUSE | UNIVERSAL},
    {"?", 1004, UNIVERSAL}, /* focus reports */
    {"?", 1005, FORMAT},
    {"?", 1015, FORMAT},
    {"?", 1006, FORMAT | UNIVERSAL},
    {"?", 1016, FORMAT},
    {"?", 2004, UNIVERSAL}, /* bracketed paste */
    {"?", 2026, 0},         /* synchronized output */
    {"?", 2031, 0},         /* reports of the colour scheme */
    {"?", 2048, 0},         /* reports of the size */
    {"?", 9001, 0},         /* win32-input-mode */
};

G_STATIC_ASSERT(G_N_ELEMENTS(switches) <= 32);

static void restore_switches(struct modes *modes, unsigned traits) {
    for (size_t i = 0; i < G_N_ELEMENTS(switches); i++) {
        if (switches[i].traits & traits)
            modes->changed &= ~(1U << i);
    }
}

static void take_switch(struct modes *modes, char prefix, unsigned number, bool is_on) {
    if (prefix == '?' && (number == 47 || number == 1047 || number == 1049))
        modes->alternate = !is_on ? 0 : modes->alternate ? modes->alternate : number;
    for (size_t i = 0; i < G_N_ELEMENTS(switches); i++) {
        unsigned traits = switches[i].traits;
        if (switches[i].number != number || *switches[i].prefix != prefix)
            continue;
        restore_switches(modes, traits & (is_on ? MOUSE | FORMAT : MOUSE));
        modes->changed &= ~(1U << i);
        modes->changed |= (uint32_t)(is_on != (traits & STARTS_ON)) << i;
    }
}

static uint8_t *flags_in_force(struct keyboard_stack *stack) {
    return stack->depth ? &stack->pushed[(stack->depth - 1) % KEYBOARD_STACK_MAX] : &stack->base;
}

static bool take_keyboard(struct keyboard_stack *stack, const struct csi *csi) {
    unsigned flags = csi->first & KEYBOARD_FLAGS, old = *flags_in_force(stack);
    switch (csi->prefix) {
    case '>':
        stack->depth = MIN(stack->depth + 1, UINT16_MAX);
        break;
    case '=':
        flags = csi->second == 2 ? old | flags : csi->second == 3 ? old & ~flags : flags;
        break;
    case '<':
        if (MAX(csi->first, 1) > stack->depth)
            *stack = (struct keyboard_stack){0};
        else
            stack->depth -= MAX(csi->first, 1);
        return true;
    default:
        return false;
    }
    *flags_in_force(stack) = (uint8_t)flags;
    return true;
}

static void reset_softly(struct modes *modes) {
    restore_switches(modes, SOFT);
    modes->application_keypad = false;
    modes->charsets[0] = modes->charsets[1] = 0;
    modes->region.top = modes->region.bottom = 0;
}

static bool take_csi(struct modes *modes, const struct csi *csi) {
    bool is_about_keys = csi->prefix == '>' && csi->first == OTHER_KEYS_RESOURCE;
    if (csi->intermediate == ' ' && csi->final == 'q') {
        modes->cursor_shape = csi->first;
    } else if (csi->intermediate == '!' && csi->final == 'p') {
        reset_softly(modes);
    } else if (csi->intermediate) {
        return false;
    } else if (csi->final == 'h' || csi->final == 'l') {
        for (unsigned i = 0, count = csi_count(csi); i < count; i++)
            take_switch(modes, csi->prefix, csi_number(csi, i, 0), csi->final == 'h');
    } else if (csi->final == 'r' && !csi->prefix) {
        modes->region.top = csi->first;
        modes->region.bottom = csi->second;
        modes->region.set_at = modes->position;
    } else if (is_about_keys && (csi->final == 'm' || csi->final == 'n')) {
        modes->other_keys = csi->final == 'n' ? 1 : csi_count(csi) > 1 ? csi->second + 1 : 0;
    } else {
        return csi->final == 'u' && take_keyboard(&modes->keyboards[modes->alternate > 0], csi);
    }
    return true;
}

/* `text` begins with ESC. Returns how much of it is dealt with: 0 if it needs more. */
static size_t take_escape(struct modes *modes, const char *text, size_t size, bool *has_changed) {
    struct csi csi;
    if (csi_read(text, size, &csi)) {
        *has_changed |= take_csi(modes, &csi);
        return csi.length;
    }
    if (size < CSI_LENGTH_MAX && csi_unfinished_length(text, size) == size)
        return 0;
    switch (text[1]) {
    case '(':
    case ')':
        if (size < 3)
            return 0;
        if (g_ascii_isalnum(text[2]))
            modes->charsets[text[1] == ')'] = (char)(text[2] == 'B' ? 0 : text[2]);
        break;
    case '=':
    case '>':
        modes->application_keypad = text[1] == '=';
        break;
    case 'c':
        *modes = (struct modes){.position = modes->position};
        break;
    default:
        return 1;
    }
    *has_changed = true;
    return 2;
}

/* Returns how much of `output` the unfinished sequence takes. */
static size_t finish_escape(struct modes *modes, const char *output, size_t size,
                            bool *has_changed) {
    char seam[CSI_LENGTH_MAX];
    size_t kept = modes->unfinished_length, added = MIN(size, sizeof seam - kept);
    memcpy(modes->unfinished + kept, output, added);
    memcpy(seam, modes->unfinished, kept + added);
    size_t taken = take_escape(modes, seam, kept + added, has_changed);
    modes->unfinished_length = taken ? 0 : kept + added;
    return taken ? taken - MIN(taken, kept) : added;
}

bool modes_follow(struct modes *modes, const char *output, size_t size) {
    uint64_t start = modes->position;
    bool has_changed = false;
    size_t at =
        modes->unfinished_length && size ? finish_escape(modes, output, size, &has_changed) : 0;
    for (const char *escape; at < size && (escape = memchr(output + at, '\033', size - at));) {
        at = (size_t)(escape - output);
        modes->position = start + at;
        size_t taken = take_escape(modes, escape, size - at, &has_changed);
        if (taken == 0) {
            taken = modes->unfinished_length = size - at;
            memcpy(modes->unfinished, escape, taken);
        }
        at += taken;
    }
    modes->position = start + size;
    return has_changed;
}

void modes_skip(struct modes *modes, uint64_t size) {
    modes->position += size;
    modes->unfinished_length = 0;
}

bool modes_have_application_cursor(const struct modes *modes) {
    return modes->changed & 1; /* the table's first */
}

static void append_switch(GString *out, const struct mode_switch *mode, bool is_changed) {
    bool is_on = is_changed != (mode->traits & STARTS_ON);
    g_string_append_printf(out, "\033[%s%u%c", mode->prefix, mode->number, is_on ? 'h' : 'l');
}

static void append_pushes(GString *out, const struct keyboard_stack *stack) {
    if (stack->base)
        g_string_append_printf(out, "\033[=%uu", stack->base);
    for (unsigned i = stack->depth - MIN(stack->depth, KEYBOARD_STACK_MAX); i < stack->depth; i++)
        g_string_append_printf(out, "\033[>%uu", stack->pushed[i % KEYBOARD_STACK_MAX]);
}

static void append_pops(GString *out, const struct keyboard_stack *stack) {
    if (stack->depth)
        g_string_append_printf(out, "\033[<%uu", stack->depth);
    if (stack->base)
        g_string_append(out, "\033[=0u");
}

void modes_append_setting(const struct modes *modes, GString *out) {
    append_pushes(out, &modes->keyboards[0]);
    if (modes->alternate) {
        g_string_append_printf(out, "\033[?%uh", modes->alternate);
        append_pushes(out, &modes->keyboards[1]);
    }
    /* Setting a region moves the cursor. */
    if (modes->region.top || modes->region.bottom)
        g_string_append_printf(out, "\0337\033[%u;%ur\0338", modes->region.top,
                               modes->region.bottom);
    for (size_t i = 0; i < G_N_ELEMENTS(switches); i++) {
        if (modes->changed & 1U << i)
            append_switch(out, &switches[i], true);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(modes->charsets); i++) {
        if (modes->charsets[i])
            g_string_append_printf(out, "\033%c%c", i ? ')' : '(', modes->charsets[i]);
    }
    if (modes->application_keypad)
        g_string_append(out, "\033=");
    if (modes->other_keys)
        g_string_append_printf(out, "\033[>4;%um", modes->other_keys - 1);
    if (modes->cursor_shape)
        g_string_append_printf(out, "\033[%u q", modes->cursor_shape);
}

/*
 * Leaving the alternate screen when not on it moves the cursor, and a terminal may misread what it
 * does not know. So but for the universal ones, only what is in force is undone.
 */
void modes_append_undoing(const struct modes *modes, GString *out) {
    const struct keyboard_stack *hidden = &modes->keyboards[1];
    if (modes->alternate || hidden->depth || hidden->base) {
        if (!modes->alternate) /* a program has left its flags behind there */
            g_string_append(out, "\033[?1049h");
        append_pops(out, hidden);
        g_string_append_printf(out, "\033[?%ul", modes->alternate ? modes->alternate : 1049);
    }
    append_pops(out, &modes->keyboards[0]);
    for (size_t i = 0; i < G_N_ELEMENTS(switches); i++) {
        if (modes->changed & 1U << i || switches[i].traits & UNIVERSAL)
            append_switch(out, &switches[i], false);
    }
    if (modes->other_keys)
        g_string_append(out, "\033[>4m");
    if (modes->cursor_shape)
        g_string_append(out, "\033[0 q");
    g_string_append(out, "\033>\033[m"        /* keypad, colours */
                         "\033(B\033)B\017"   /* character sets */
                         "\0337\033[r\0338"); /* region */
}
