#include "miosafs/cli/client/attach/attach.h"

#include "miosafs/base/text.h"
#include "miosafs/cli/client/console.h"
#include "miosafs/core/vt/leave_key.h"
#include "miosafs/core/vt/questions.h"
#include "parting.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STATUS_FAILED = 255,
    END_OF_FILE_KEY = 0x04, /* Ctrl-D */
    QUIET_MS = 500,
    REST_OF_KEY_MS = 100,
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
    int data;
    char *directory;
    bool is_fresh;     /* the terminal was started for this attachment */
    bool is_typed;     /* stdin is a terminal */
    bool input_ended;  /* stdin has no more */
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

/* Does not follow a link: following pty/new uses up a terminal's number. */
static bool has_file(const char *directory, const char *name) {
    g_autofree char *path = g_build_filename(directory, name, NULL);
    struct stat status;
    return lstat(path, &status) == 0;
}

/* The file that `path` stands for. Its siblings are checked, so that no other file is written. */
static char *find_data_file(const char *path, bool *is_fresh) {
    static const char *const places[] = {"pty/new", "new", "data", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *file = g_build_filename(path, places[i], NULL);
        g_autofree char *directory = g_path_get_dirname(file);
        g_autofree char *name = g_path_get_basename(file);
        *is_fresh = g_str_equal(name, "new");
        if ((*is_fresh || g_str_equal(name, "data")) && has_file(directory, name) &&
            has_file(directory, "resize"))
            return g_steal_pointer(&file);
    }
    return NULL;
}

static size_t scrollback_size(const char *data_file) {
    g_autofree char *directory = g_path_get_dirname(data_file);
    g_autofree char *path = g_build_filename(directory, "log", NULL);
    int log = open(path, O_RDONLY | O_CLOEXEC);
    if (log < 0)
        return 0;
    struct stat status;
    size_t size = fstat(log, &status) == 0 ? (size_t)status.st_size : 0;
    close(log);
    return size;
}

static enum outcome open_terminal(struct attachment *attachment, const char *path) {
    static const char cure[] = "give a mounted sandbox, its pty/new, or a terminal's directory";
    struct stat status;
    if (lstat(path, &status) != 0)
        return fail(attachment, path, cure);
    g_autofree char *file = find_data_file(path, &attachment->is_fresh);
    if (!file) {
        fault_set(&attachment->fault, EINVAL, cure, "%s is not a sandbox or a terminal", path);
        return FAILED;
    }
    /* Before the open, since from then on the mount leaves every question to this reader. */
    if (!attachment->is_fresh && (attachment->is_typed || isatty(STDOUT_FILENO)))
        attachment->old_size = scrollback_size(file);
    attachment->data = open(file, O_RDWR | O_CLOEXEC);
    if (attachment->data < 0 || fcntl(attachment->data, F_SETFL, O_NONBLOCK) != 0)
        return fail(attachment, file, SEE_ERRORS);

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
    g_autofree char *path = g_build_filename(attachment->directory, "modes", NULL);
    g_autofree char *text = NULL;
    size_t size;
    if (attachment->old_size > 0 && g_file_get_contents(path, &text, &size, NULL))
        g_string_append_len(attachment->old, text, (gssize)size);
}

/* A failure is not reported: it means that the terminal is ending, and `data` will say how. */
static void send_size(struct attachment *attachment) {
    struct terminal_size size;
    attachment->resized = false;
    if (!console_size(&size))
        return;
    g_autofree char *path = g_build_filename(attachment->directory, "resize", NULL);
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return;
    dprintf(file, "cols %d rows %d\n", size.cols, size.rows);
    close(file);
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
    if (!attachment->is_typed)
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

/* Never blocks on `data`: a shell that echoes a large paste waits for its output to be read. */
static enum outcome relay(struct attachment *attachment) {
    guint input_limit = attachment->is_typed ? TYPED_INPUT_LIMIT : CHUNK_SIZE;
    bool reads = !attachment->input_ended && attachment->input->len < input_limit;
    bool writes = !attachment->input_closed &&
                  (attachment->resized || attachment->input->len > attachment->held);
    /* One Ctrl-D would not do: it is lost if it arrives while a command runs. */
    bool ends_input = attachment->is_fresh && attachment->input_ended && !writes;
    struct pollfd events[] = {
        {.fd = attachment->data, .events = (short)(POLLIN | (writes ? POLLOUT : 0))},
        {.fd = reads ? STDIN_FILENO : -1, .events = POLLIN},
    };
    int timeout_ms = ends_input ? QUIET_MS : attachment->held ? REST_OF_KEY_MS : -1;
    int ready = console_poll(events, G_N_ELEMENTS(events), timeout_ms, &attachment->resized);
    if (ready < 0)
        return errno == EINTR ? RUNNING : fail(attachment, "poll", "attach again");
    if (g_get_monotonic_time() >= attachment->held_until)
        attachment->held = 0;
    if (ready == 0 && ends_input)
        g_byte_array_append(attachment->input, &(guint8){END_OF_FILE_KEY}, 1);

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
    g_autofree char *path = g_build_filename(attachment->directory, "wait", NULL);
    g_autofree char *text = NULL;
    return (g_file_get_contents(path, &text, NULL, NULL) &&
            text_to_number(g_strstrip(text), 0, 255, status)) ||
           fault_set(&attachment->fault, EIO, "the terminal's status file has the reason",
                     "the terminal ended, and its exit status is unknown");
}

int attach_main(const char *path) {
    struct attachment attachment = {
        .data = -1,
        .is_typed = isatty(STDIN_FILENO),
        .input_ended = fcntl(STDIN_FILENO, F_GETFD) < 0,
        .resized = true,
        .input = g_byte_array_new(),
        .old = g_string_new(NULL),
    };
    /* With stdout closed, `data` would take its number, and the output be typed back in. */
    enum outcome outcome = fcntl(STDOUT_FILENO, F_GETFD) < 0
                               ? fail(&attachment, "standard output", "redirect it to /dev/null")
                               : open_terminal(&attachment, path);
    if (outcome == RUNNING) {
        read_old_modes(&attachment);
        if (attachment.is_typed) /* nobody would come back to a script's */
            parting_prepare(attachment.directory, attachment.is_fresh);
        console_take(parting_leave);
        while (outcome == RUNNING)
            outcome = relay(&attachment);
        console_restore();
        if (outcome != ENDED && attachment.is_typed)
            fputc('\n', stderr);
        if (outcome != ENDED)
            parting_leave();
    }

    int64_t status = 0;
    if (outcome == FAILED || (outcome == ENDED && !read_exit_status(&attachment, &status))) {
        fprintf(stderr, "miosafs: %s; %s\n", attachment.fault.cause, attachment.fault.cure);
        status = STATUS_FAILED;
    }
    if (attachment.data >= 0)
        close(attachment.data);
    g_free(attachment.directory);
    g_byte_array_unref(attachment.input);
    g_string_free(attachment.old, TRUE);
    return (int)status;
}
