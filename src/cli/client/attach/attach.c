/* One terminal, joined to the standard streams. */
#include "leaving.h"
#include "miosafs/base/text.h"
#include "miosafs/cli/client/console.h"
#include "miosafs/cli/client/start.h"
#include "miosafs/cli/common/log.h"
#include "miosafs/core/vt/leave_key.h"
#include "miosafs/core/vt/questions.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    END_OF_FILE_KEY = 0x04, /* Ctrl-D */
    QUIET_MS = 500,
    REST_OF_KEY_MS = 100,
    STATUS_NOT_STARTED = 125,
    CHUNK_SIZE = 64 * 1024,
    /* Typed input is read this far ahead, so that Ctrl-] is seen behind a paste that is stuck. */
    TYPED_INPUT_LIMIT = 4 * 1024 * 1024,
};

#define SEE_ERRORS "the sandbox's errors file has the details"

enum outcome {
    RUNNING,
    ENDED,
    LEFT,
    FAILED
};

struct attachment {
    struct attach_request request; /* its size and its messages are kept up to date */
    int data;
    char *directory;
    bool is_typed;     /* stdin is a terminal */
    bool input_ended;  /* stdin has no more */
    bool passes_end;   /* the terminal then gets Ctrl-D */
    bool input_closed; /* the terminal takes no more */
    bool resized;      /* the size is yet to be sent */
    GByteArray *input; /* read, and not yet sent */
    size_t held;       /* how much of its end waits for the rest of a key, which may be Ctrl-] */
    int64_t held_until;
    struct leave_finder leave;
    size_t old_size; /* how much of the output still to come is from before the attachment */
    GString *old;    /* the end of what was read of that, not yet shown */
    struct fault fault;
};

static enum outcome fail(struct attachment *attachment, const char *action, const char *cure) {
    int code = errno;
    fault_set(&attachment->fault, code, cure, "%s: %s", action, g_strerror(code));
    return FAILED;
}

static size_t scrollback_size(const char *data_file) {
    g_autofree char *directory = g_path_get_dirname(data_file);
    int log = client_open(AT_FDCWD, directory, "log", O_RDONLY);
    if (log < 0)
        return 0;
    struct stat status;
    size_t size = fstat(log, &status) == 0 ? (size_t)status.st_size : 0;
    close(log);
    return size;
}

static int open_file(const struct attachment *attachment, const char *name, int flags) {
    return client_open(AT_FDCWD, attachment->directory, name, flags);
}

/* A failure is not reported: it means that the terminal is ending, and `data` will say how. */
static void send_size(struct attachment *attachment) {
    struct terminal_size size = attachment->request.size;
    attachment->resized = false;
    if (!size.cols && !console_size(&size))
        return;
    g_autofree char *line = g_strdup_printf("cols %d rows %d\n", size.cols, size.rows);
    client_write(open_file(attachment, "resize", O_WRONLY), line);
}

/* Gives the `data` of an unstarted terminal that has been told all; NULL on failure. */
static char *prepare(struct attachment *attachment) {
    const struct attach_request *request = &attachment->request;
    g_autofree char *target = g_file_read_link(request->file, NULL);
    g_autofree char *pty = g_path_get_dirname(request->file);
    char *file = g_build_filename(pty, target, NULL);
    attachment->directory = g_path_get_dirname(file);
    int ctl = target ? open_file(attachment, "ctl", O_WRONLY) : -1;
    if (ctl < 0)
        fail(attachment, request->file, SEE_ERRORS);
    if (ctl >= 0 && client_prepare(ctl, &request->start, true, &attachment->fault))
        send_size(attachment);
    else
        g_clear_pointer(&file, g_free);
    g_clear_pointer(&attachment->directory, g_free);
    return file;
}

static enum outcome open_terminal(struct attachment *attachment) {
    const struct attach_request *request = &attachment->request;
    const struct client_start *start = &request->start;
    bool is_plain = !start->script && !start->directory && !start->variables;
    g_autofree char *file = is_plain ? g_strdup(request->file) : prepare(attachment);
    if (!file)
        return FAILED;
    /* Before the open, since from then on the mount leaves every question to this reader. */
    if (!request->is_fresh && (attachment->is_typed || isatty(STDOUT_FILENO)))
        attachment->old_size = scrollback_size(file);
    /* An open that only reads starts it too, but wakes no sandbox. */
    int reader = start->no_wake ? open(file, O_RDONLY | O_CLOEXEC) : -1;
    if (reader >= 0 || !start->no_wake)
        attachment->data = open(file, O_RDWR | O_CLOEXEC);
    if (attachment->data < 0 || fcntl(attachment->data, F_SETFL, O_NONBLOCK) != 0)
        return fail(attachment, file, SEE_ERRORS);
    if (reader >= 0)
        close(reader);

    /* The link may end in " (deleted)", which goes with the file's name. */
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", attachment->data);
    g_autofree char *target = g_file_read_link(link, NULL);
    if (!target)
        return fail(attachment, link, "mount /proc");
    attachment->directory = g_path_get_dirname(target);
    return RUNNING;
}

/* Between the open of `data` and its first read, the start of the scrollback cannot move. */
static void read_old_modes(const struct attachment *attachment) {
    g_autofree char *text = NULL;
    if (attachment->old_size > 0 && (text = client_read(open_file(attachment, "modes", O_RDONLY))))
        g_string_append(attachment->old, text);
}

static bool is_transient(int code) {
    return code == EAGAIN || code == EINTR;
}

static void send_input(struct attachment *attachment) {
    GByteArray *input = attachment->input;
    size_t size = MIN(input->len - attachment->held, CHUNK_SIZE);
    if (size == 0)
        return;
    ssize_t sent = write(attachment->data, input->data, size);
    if (sent >= 0)
        g_byte_array_remove_range(input, 0, (guint)sent);
    else if (!is_transient(errno))
        attachment->input_closed = true; /* output may remain, and reading it tells the cause */
}

static enum outcome read_input(struct attachment *attachment) {
    char bytes[CHUNK_SIZE];
    ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
    if (count < 0)
        return is_transient(errno) ? RUNNING : fail(attachment, "standard input", "attach again");
    if (count == 0) {
        attachment->input_ended = true;
        return attachment->is_typed ? LEFT : RUNNING;
    }
    GByteArray *input = g_byte_array_append(attachment->input, (guint8 *)bytes, (guint)count);
    size_t excess;
    if (!attachment->is_typed || !attachment->leave.byte)
        return RUNNING;
    if (!leave_key_find(&attachment->leave, bytes, (size_t)count, &excess)) {
        /* An ESC alone is most likely the key of that name, which must not lag. */
        size_t unfinished = attachment->leave.unfinished_length;
        attachment->held = unfinished > 1 ? MIN(unfinished, input->len) : 0;
        attachment->held_until = g_get_monotonic_time() + REST_OF_KEY_MS * G_TIME_SPAN_MILLISECOND;
        return RUNNING;
    }
    g_byte_array_set_size(input, input->len - (guint)MIN(excess, input->len));
    attachment->held = 0;
    send_input(attachment);
    return LEFT;
}

/* The user's terminal would answer old questions, into whatever runs now. */
static bool show_old_output(struct attachment *attachment, const char *bytes, size_t size) {
    GString *old = g_string_append_len(attachment->old, bytes, (gssize)size);
    /* The scrollback shrinks as a slow reader catches up, so less may come than was counted. */
    bool has_more = poll(&(struct pollfd){.fd = attachment->data, .events = POLLIN}, 1, 0) != 0;
    attachment->old_size = has_more && size > 0 ? attachment->old_size - size : 0;
    questions_remove(old);
    size_t ready = old->len - (attachment->old_size ? MIN(old->len, QUESTION_LENGTH_MAX) : 0);
    bool shown = console_write(old->str, ready);
    g_string_erase(old, 0, (gssize)ready);
    return shown;
}

static enum outcome show_output(struct attachment *attachment) {
    char bytes[CHUNK_SIZE];
    ssize_t count = read(attachment->data, bytes, sizeof bytes);
    if (count < 0 && is_transient(errno))
        return RUNNING;
    enum outcome outcome = count > 0    ? RUNNING
                           : count == 0 ? ENDED
                                        : fail(attachment, "the connection was lost", SEE_ERRORS);
    size_t size = (size_t)MAX(count, 0), old = MIN(size, attachment->old_size);
    bool shown = (attachment->old_size == 0 || show_old_output(attachment, bytes, old)) &&
                 console_write(bytes + old, size - old);
    return shown ? outcome : fail(attachment, "standard output", "check where the output goes");
}

static void take_messages(struct attachment *attachment) {
    struct attach_message message;
    ssize_t size;
    while ((size = recv(attachment->request.messages, &message, sizeof message, MSG_DONTWAIT)) >
           0) {
        if (message.signal) {
            g_autofree char *line = g_strdup_printf("kill %s\n", sigabbrev_np(message.signal));
            client_write(open_file(attachment, "ctl", O_WRONLY), line);
        } else {
            attachment->request.size = message.size;
            attachment->resized = true;
        }
    }
    if (size == 0)
        attachment->request.messages = -1;
}

/* Never blocks on `data`: a shell that echoes a large paste waits for its output to be read. */
static enum outcome relay(struct attachment *attachment) {
    guint input_limit = attachment->is_typed ? TYPED_INPUT_LIMIT : CHUNK_SIZE;
    bool reads = !attachment->input_ended && attachment->input->len < input_limit;
    bool writes = !attachment->input_closed &&
                  (attachment->resized || attachment->input->len > attachment->held);
    /* One Ctrl-D would not do: it is lost if it arrives while a command runs. */
    bool ends_input = attachment->passes_end && attachment->input_ended && !writes;
    struct pollfd events[] = {
        {.fd = attachment->data, .events = (short)(POLLIN | (writes ? POLLOUT : 0))},
        {.fd = reads ? STDIN_FILENO : -1, .events = POLLIN},
        {.fd = attachment->request.messages, .events = POLLIN},
    };
    int timeout_ms = ends_input ? QUIET_MS : attachment->held ? REST_OF_KEY_MS : -1;
    int ready = console_poll(events, G_N_ELEMENTS(events), timeout_ms, &attachment->resized);
    if (ready < 0)
        return errno == EINTR ? RUNNING : fail(attachment, "poll", "attach again");
    if (g_get_monotonic_time() >= attachment->held_until)
        attachment->held = 0;
    if (ready == 0 && ends_input)
        g_byte_array_append(attachment->input, &(guint8){END_OF_FILE_KEY}, 1);

    if (events[2].revents)
        take_messages(attachment);
    /* A resize is ordered with the input, so it too waits until there is room. */
    if (events[0].revents & POLLOUT) {
        if (attachment->resized)
            send_size(attachment);
        send_input(attachment);
    }
    enum outcome outcome = events[0].revents & ~POLLOUT ? show_output(attachment) : RUNNING;
    return outcome == RUNNING && events[1].revents ? read_input(attachment) : outcome;
}

static bool read_exit_status(struct attachment *attachment, int64_t *status) {
    g_autofree char *text = client_read(open_file(attachment, "wait", O_RDONLY));
    return (text && text_to_number(g_strstrip(text), 0, 255, status)) ||
           fault_set(&attachment->fault, EIO, "the terminal's status file has the reason",
                     "the terminal ended, and its exit status is unknown");
}

int attach_terminal(const struct attach_request *request) {
    bool is_typed = !request->start.no_input && isatty(STDIN_FILENO);
    struct attachment attachment = {
        *request,
        .data = -1,
        .is_typed = is_typed,
        .input_ended = request->start.no_input || fcntl(STDIN_FILENO, F_GETFD) < 0,
        .passes_end = request->is_fresh && request->messages < 0,
        .resized = true,
        .input = g_byte_array_new(),
        .leave.byte = request->escape,
        .old = g_string_new(NULL),
    };
    /* With stdout closed, `data` would take its number, and the output be typed back in. */
    enum outcome outcome = fcntl(STDOUT_FILENO, F_GETFD) < 0
                               ? fail(&attachment, "standard output", "redirect it to /dev/null")
                               : open_terminal(&attachment);
    if (outcome == RUNNING) {
        read_old_modes(&attachment);
        /* Nobody would come back to a script's; and one that runs a command ends with this. */
        if (is_typed && !request->start.script)
            leave_prepare(attachment.directory, request->is_fresh);
        console_take(leave_terminal);
        while (outcome == RUNNING)
            outcome = relay(&attachment);
        console_restore();
        if (outcome != ENDED && attachment.is_typed)
            fputc('\n', stderr);
        if (outcome != ENDED)
            leave_terminal();
    }

    int64_t status = 0;
    if (outcome == FAILED || (outcome == ENDED && !read_exit_status(&attachment, &status))) {
        log_failure(&attachment.fault);
        status = request->start.no_wake && attachment.fault.code == EHOSTDOWN ? STATUS_NOT_STARTED
                                                                              : CLIENT_FAILED;
    }
    if (attachment.data >= 0)
        close(attachment.data);
    /* It would stay for a minute, and some tools start many. */
    if (request->start.script && attachment.directory)
        rmdir(attachment.directory);
    g_free(attachment.directory);
    g_byte_array_unref(attachment.input);
    g_string_free(attachment.old, TRUE);
    return (int)status;
}
