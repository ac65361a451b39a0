/* From the threads of a terminal's foreground group to one verdict. */
#include "miosafs/guest/waiting.h"

#include "miosafs/procfs/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* With more, the verdict is unknown. */
#define MEMBERS_MAX 256
#define THREADS_MAX 1024
/* A wait for input that ends sooner is a timer, or a check for a key in the midst of work. */
#define TIMER_MAX_MS 1000

#define KIND(kind) (1U << (kind))

struct foreground_group {
    struct watched_terminal terminal;
    pid_t id, members[MEMBERS_MAX];
    size_t count; /* it may be over MEMBERS_MAX */
};

struct group_waits {
    unsigned kinds[MEMBERS_MAX]; /* for each member, those of its threads */
    size_t threads;
    pid_t reader; /* the member that waits for input, or 0 */
    struct thread_wait input;
};

static void list_session(pid_t session, struct foreground_group *group,
                         struct terminal_look *look) {
    DIR *all = opendir("/proc");
    for (pid_t pid; (pid = procfs_next_id(all));) {
        struct procfs_process process;
        if (getsid(pid) != session || !procfs_look("/proc", pid, &process))
            continue;
        look->has_stopped |= process.state == 'T';
        if (process.group == group->id) {
            if (group->count++ < MEMBERS_MAX)
                group->members[group->count - 1] = pid;
            if (process.state != 'Z' && (!look->member || pid == group->id))
                look->member = pid;
        } else if (process.state != 'T' && process.state != 'Z' && pid != session) {
            look->has_background |= !procfs_is_below("/proc", group->id, pid);
        }
    }
    if (all)
        closedir(all);
}

static void ask_threads(const struct foreground_group *group, struct group_waits *waits) {
    *waits = (struct group_waits){0};
    for (size_t i = 0; i < MIN(group->count, MEMBERS_MAX); i++) {
        char tasks[32];
        snprintf(tasks, sizeof tasks, "/proc/%d/task", group->members[i]);
        DIR *all = opendir(tasks);
        for (pid_t thread; (thread = procfs_next_id(all));) {
            struct thread_wait wait = {.kind = WAIT_UNKNOWN};
            if (++waits->threads <= THREADS_MAX && group->count <= MEMBERS_MAX)
                wait = thread_wait_of(tasks, thread, &group->terminal);
            waits->kinds[i] |= KIND(wait.kind);
            if (wait.kind == WAIT_INPUT) {
                waits->reader = group->members[i];
                waits->input = wait;
            }
        }
        if (all)
            closedir(all);
    }
}

/*
 * tmux and screen hand their terminal to a server, which reads it in another session. All that
 * shows of that is a program in raw mode that only waits for events.
 */
static enum wire_waiting judge_without_reader(const struct foreground_group *group,
                                              const struct group_waits *waits) {
    unsigned kinds = 0;
    for (size_t i = 0; i < MIN(group->count, MEMBERS_MAX); i++)
        kinds |= waits->kinds[i];
    bool may_have_handed_over =
        !(group->terminal.modes.c_lflag & ICANON) &&
        (kinds & ~(KIND(WAIT_ENDED) | KIND(WAIT_PEER))) == KIND(WAIT_EVENTS);
    return may_have_handed_over || kinds & KIND(WAIT_UNKNOWN) ? WAITING_UNKNOWN : WAITING_NO;
}

/*
 * Another thread may still be at work on the input, and so may the rest of a pipeline whose first
 * part passes lines on. What started the reader, or was left running by it, is not.
 */
static bool works_on_input(const struct foreground_group *group, const struct group_waits *waits,
                           size_t index) {
    pid_t member = group->members[index];
    unsigned kinds = waits->kinds[index];
    if (member == waits->reader)
        return kinds & KIND(WAIT_RUNNING);
    return kinds & (KIND(WAIT_RUNNING) | KIND(WAIT_SLEEP)) &&
           (group->terminal.modes.c_lflag & (ICANON | ECHO)) == (ICANON | ECHO) &&
           !procfs_is_below("/proc", member, waits->reader) &&
           !procfs_is_below("/proc", waits->reader, member);
}

static void judge_with_reader(const struct foreground_group *group, const struct group_waits *waits,
                              struct terminal_look *look) {
    const unsigned passive =
        KIND(WAIT_ENDED) | KIND(WAIT_PEER) | KIND(WAIT_PIPE) | KIND(WAIT_INPUT);
    tcflag_t modes = group->terminal.modes.c_lflag;
    look->waiting = (modes & (ICANON | ECHO)) == ICANON ? WAITING_SECRET : WAITING_INPUT;
    look->is_timed = waits->input.timeout_ms >= 0;
    look->may_go_on =
        waits->input.has_other_files || (look->is_timed && waits->input.timeout_ms <= TIMER_MAX_MS);
    for (size_t i = 0; i < group->count; i++) {
        look->may_go_on |= (waits->kinds[i] & ~passive) != 0;
        if (works_on_input(group, waits, i))
            look->waiting = WAITING_NO;
    }
}

static void judge(const struct foreground_group *group, struct terminal_look *look) {
    struct group_waits waits;
    ask_threads(group, &waits);
    /* The reader may have woken another thread after that was asked. */
    if (waits.reader && waits.threads > 1)
        ask_threads(group, &waits);
    if (waits.reader)
        judge_with_reader(group, &waits, look);
    else
        look->waiting = judge_without_reader(group, &waits);
}

/*
 * The kernel passes input on in the background, and a poll waits for that. So the poll comes first:
 * a wait that is seen after it began when all input had been read.
 */
struct terminal_look waiting_look(int master, pid_t session, bool has_unsent_input) {
    struct terminal_look look = {.waiting = WAITING_UNKNOWN};
    struct foreground_group group = {0};
    struct pollfd input = {ioctl(master, TIOCGPTPEER, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC),
                           POLLIN, 0};
    bool is_open = input.fd >= 0 && poll(&input, 1, 0) >= 0 &&
                   fstat(input.fd, &group.terminal.device) == 0 &&
                   tcgetattr(master, &group.terminal.modes) == 0;
    if (input.fd >= 0)
        close(input.fd);
    if ((group.id = tcgetpgrp(master)) <= 0)
        return look;
    list_session(session, &group, &look);
    if (is_open)
        judge(&group, &look);
    look.is_relay = is_open && !(group.terminal.modes.c_oflag & OPOST);
    struct termios modes;
    bool has_changed = tcgetpgrp(master) != group.id || tcgetattr(master, &modes) != 0 ||
                       modes.c_lflag != group.terminal.modes.c_lflag;
    if (wire_is_waiting(look.waiting) && (has_changed || has_unsent_input || input.revents))
        look.waiting = WAITING_NO;
    if (!wire_is_waiting(look.waiting))
        look.may_go_on = look.is_timed = false;
    return look;
}
