#include "run_private.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#define SIGNAL_STATUS 128
/* From a signal that asks for the end to the check that the end can come. */
#define GRACE_US (3 * G_TIME_SPAN_SECOND)
/* A write or a delivery that has taken this long is stuck. */
#define STUCK_US (2 * G_TIME_SPAN_SECOND)

/* Global, as signals are. A time of 0 means that nothing is under way. */
static sigset_t awaited;
static GAsyncQueue *undelivered;
static atomic_bool was_forwarded[NSIG], is_queued[NSIG];
static _Atomic int64_t delivering_since, writing_since[STDERR_FILENO + 1];

static bool asks_for_end(int number) {
    return number != SIGUSR1 && number != SIGUSR2;
}

/* A shell stops its loop only if the child died of SIGINT. SIGQUIT would dump the wrong core. */
G_GNUC_NORETURN static void die_of(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    if (number != SIGQUIT && pthread_sigmask(SIG_UNBLOCK, &only, NULL) == 0)
        raise(number);
    _exit(SIGNAL_STATUS + number);
}

G_GNUC_NORETURN static void give_up(int number) {
    run_directory_give_up();
    die_of(number);
}

static bool is_stuck(int64_t since) {
    return since && g_get_monotonic_time() - since >= STUCK_US;
}

/* In a thread of its own, since `kill` waits while the channel is broken. */
static void *deliver(void *unused G_GNUC_UNUSED) {
    for (int number; (number = GPOINTER_TO_INT(g_async_queue_pop(undelivered)));) {
        is_queued[number] = false;
        /* By name: the guest may number them differently. */
        g_autofree char *line = g_strdup_printf("kill %s\n", sigabbrev_np(number));
        delivering_since = g_get_monotonic_time();
        bool is_delivered = run_directory_write("ctl", line, &(struct fault){0});
        delivering_since = 0;
        if (!is_delivered && asks_for_end(number))
            give_up(number);
    }
    return NULL;
}

static void forward(int number) {
    if (run_directory_progress() < RUN_IS_RUNNING ||
        (asks_for_end(number) && is_stuck(delivering_since)))
        give_up(number);
    was_forwarded[number] = true;
    if (!atomic_exchange(&is_queued[number], true))
        g_async_queue_push(undelivered, GINT_TO_POINTER(number));
}

static void *receive(void *unused G_GNUC_UNUSED) {
    int ending = 0;
    int64_t check_at = 0;
    for (;;) {
        int64_t left = MAX(check_at - g_get_monotonic_time(), 0);
        struct timespec timeout = {left / G_USEC_PER_SEC, left % G_USEC_PER_SEC * 1000};
        int number = sigtimedwait(&awaited, NULL, ending ? &timeout : NULL);
        if (number > 0) {
            forward(number);
            if (asks_for_end(number) && (!ending || number == SIGPIPE)) {
                ending = number;
                check_at = g_get_monotonic_time() + GRACE_US;
            }
        } else if (ending && left == 0) {
            /* A command that ignores SIGPIPE gets no EPIPE, and would print for ever. */
            if (ending == SIGPIPE || is_stuck(writing_since[STDOUT_FILENO]) ||
                is_stuck(writing_since[STDERR_FILENO]))
                give_up(ending);
            ending = 0;
        }
    }
    return NULL;
}

void run_signals_forward(void) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE};
    undelivered = g_async_queue_new();
    sigemptyset(&awaited);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction inherited;
        sigaction(numbers[i], NULL, &inherited);
        if (inherited.sa_handler != SIG_IGN || numbers[i] == SIGPIPE)
            sigaddset(&awaited, numbers[i]);
    }
    /* Blocked, SIGTTIN makes a read in the background fail, and not stop the output too. */
    sigset_t blocked = awaited;
    sigaddset(&blocked, SIGTTIN);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    g_thread_unref(g_thread_new("receive", receive, NULL));
    g_thread_unref(g_thread_new("deliver", deliver, NULL));
}

/* The failed write's own SIGPIPE is for the thread that wrote, which has it blocked. */
void run_signals_break_pipe(void) {
    kill(getpid(), SIGPIPE);
}

void run_signals_note_writing(int stream, bool is_writing) {
    writing_since[stream] = is_writing ? g_get_monotonic_time() : 0;
}

void run_signals_reraise(int status) {
    int number = status - SIGNAL_STATUS;
    if (number > 0 && number < NSIG && was_forwarded[number])
        die_of(number);
}
