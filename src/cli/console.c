#include "miosafs/cli/console.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define ENTER_ALTERNATE_SCREEN "\033[?1049h"
#define LEAVE_ALTERNATE_SCREEN "\033[?1049l"

enum {
    STALLED_OUTPUT_MS = 200
};

static const char default_modes[] = "\033[m\033(B\017"                  /* colours, character set */
                                    "\0337\033[r\0338"                  /* scrolling region */
                                    "\033[?25h\033[?7h\033[4l"          /* cursor, wrap, insert */
                                    "\033[?1l\033>\033[?2004l"          /* arrows, keypad, paste */
                                    "\033[?1000l\033[?1002l\033[?1003l" /* mouse */
                                    "\033[?1006l\033[?1004l";           /* mouse format, focus */

/* Global, because signal handlers restore the terminal. */
static struct termios saved_settings;
static volatile sig_atomic_t is_raw, has_drawn, on_alternate_screen, was_resized, was_continued;
static sigset_t polling_mask;

/* Safe in a signal handler, and gives up on a terminal that takes no output. */
static bool send_modes(const char *sequence) {
    struct pollfd output = {.fd = STDOUT_FILENO, .events = POLLOUT};
    return poll(&output, 1, STALLED_OUTPUT_MS) == 1 &&
           write(STDOUT_FILENO, sequence, strlen(sequence)) > 0;
}

void console_restore(void) {
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved_settings);
    is_raw = false;
    if (has_drawn && (!on_alternate_screen || send_modes(LEAVE_ALTERNATE_SCREEN)))
        send_modes(default_modes);
    has_drawn = false;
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
        has_drawn = true;
        if (on_alternate_screen)
            send_modes(ENTER_ALTERNATE_SCREEN);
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
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

void console_take(void) {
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

/* Leaving the alternate screen when not on it moves the cursor, so it matters which is showing. */
static void follow_screen_switches(const char *bytes, size_t size) {
    static const char prefix[] = "\033[?1049";
    static size_t matched; /* carried over, as a sequence may span two writes */
    for (size_t i = 0; i < size; i++) {
        if (!prefix[matched] && (bytes[i] == 'h' || bytes[i] == 'l'))
            on_alternate_screen = bytes[i] == 'h';
        matched = prefix[matched] && bytes[i] == prefix[matched] ? matched + 1 : bytes[i] == '\033';
    }
}

bool console_write(const char *bytes, size_t size) {
    follow_screen_switches(bytes, size);
    while (size > 0) {
        ssize_t written = write(STDOUT_FILENO, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}
