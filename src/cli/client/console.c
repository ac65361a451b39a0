#include "miosafs/cli/client/console.h"

#include "miosafs/cli/client/client.h"
#include "miosafs/core/vt/modes.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum {
    STALLED_OUTPUT_MS = 200
};

/* Global, because signal handlers restore the terminal. */
static struct termios saved_settings;
static volatile sig_atomic_t is_raw, has_drawn, was_resized, was_continued;
static sigset_t polling_mask;
static void (*on_fatal_signal)(void);

/* The sequence that undoes `modes`. A handler sends one copy while the other is being written. */
static char resets[2][MODES_TEXT_MAX];
static volatile sig_atomic_t current_reset;
static struct modes modes;

static void prepare_reset(void) {
    g_autoptr(GString) text = g_string_new(NULL);
    modes_append_undoing(&modes, text);
    g_strlcpy(resets[!current_reset], text->str, sizeof resets[0]);
    current_reset = !current_reset;
}

/* Safe in a signal handler, and gives up on a terminal that takes no output. */
static bool send_modes(const char *sequence) {
    struct pollfd output = {.fd = STDOUT_FILENO, .events = POLLOUT};
    return poll(&output, 1, STALLED_OUTPUT_MS) == 1 &&
           write(STDOUT_FILENO, sequence, strlen(sequence)) > 0;
}

void console_restore(void) {
    if (has_drawn)
        send_modes(resets[current_reset]);
    has_drawn = false;
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved_settings);
    is_raw = false;
}

static void enter_raw_mode(void) {
    if (!is_raw && tcgetattr(STDIN_FILENO, &saved_settings) == 0)
        is_raw = true;
    if (is_raw) {
        struct termios raw = saved_settings;
        cfmakeraw(&raw);
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    if (!has_drawn && isatty(STDOUT_FILENO)) {
        g_autoptr(GString) setting = g_string_new(NULL);
        modes_append_setting(&modes, setting);
        has_drawn = true;
        send_modes(setting->str);
    }
}

static void handle_signal(int number) {
    int saved_errno = errno;
    if (number == SIGWINCH) {
        was_resized = true;
    } else if (number == SIGCONT) {
        was_continued = true;
    } else if (number == SIGTSTP) {
        console_restore();
        raise(SIGSTOP);
    } else {
        console_restore();
        on_fatal_signal();
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

void console_take(void (*clean_up)(void)) {
    on_fatal_signal = clean_up;
    prepare_reset();

    /* These two are let in only while polling, so that neither is noticed late. */
    sigset_t deferred;
    sigemptyset(&deferred);
    sigaddset(&deferred, SIGWINCH);
    sigaddset(&deferred, SIGCONT);
    sigprocmask(SIG_BLOCK, &deferred, &polling_mask);

    static const int numbers[] = {SIGWINCH, SIGCONT, SIGTSTP, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                  SIGPIPE,  SIGALRM, SIGUSR1, SIGUSR2, SIGABRT, SIGXCPU, SIGXFSZ};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction inherited;
        sigaction(numbers[i], NULL, &inherited);
        if (inherited.sa_handler != SIG_IGN || sigismember(&deferred, numbers[i]))
            sigaction(numbers[i], &(struct sigaction){.sa_handler = handle_signal}, NULL);
    }
    enter_raw_mode();
}

int console_poll(struct pollfd *descriptors, nfds_t count, int timeout_ms, bool *resized) {
    /* ppoll delivers no signal while a descriptor is ready, as it always is in a flood. */
    const struct timespec now = {0};
    const struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    int ready = ppoll(NULL, 0, &now, &polling_mask);
    if (ready == 0)
        ready = ppoll(descriptors, count, timeout_ms < 0 ? NULL : &timeout, &polling_mask);
    int saved_errno = errno;
    if (was_continued)
        enter_raw_mode();
    *resized |= was_resized || was_continued;
    was_resized = was_continued = false;
    errno = saved_errno;
    return ready;
}

bool console_size(struct terminal_size *size) {
    struct winsize window;
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &window) != 0 &&
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0)
        return false;
    size->cols = CLAMP(window.ws_col, TERMINAL_SIZE_MIN, TERMINAL_SIZE_MAX);
    size->rows = CLAMP(window.ws_row, TERMINAL_SIZE_MIN, TERMINAL_SIZE_MAX);
    return window.ws_col > 0 && window.ws_row > 0;
}

bool console_write(const char *bytes, size_t size) {
    if (modes_follow(&modes, bytes, size))
        prepare_reset();
    return client_write_all(STDOUT_FILENO, bytes, size);
}
