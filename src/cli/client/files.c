#include "miosafs/cli/client/client.h"

#include "miosafs/base/text.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

int client_open(int at, const char *directory, const char *name, int flags) {
    char path[PATH_MAX + 1]; /* one that is cut short is still too long for the kernel */
    g_strlcpy(path, directory, sizeof path);
    g_strlcat(path, "/", sizeof path);
    g_strlcat(path, name, sizeof path);
    return (int)TEMP_FAILURE_RETRY(openat(at, path, flags | O_CLOEXEC));
}

static bool close_after(int file, bool has_succeeded) {
    int code = errno;
    close(file);
    errno = code;
    return has_succeeded;
}

/* After a hang-up the error is the stream's own. */
ssize_t client_read_some(int file, void *bytes, size_t size) {
    for (struct pollfd ready = {file, POLLIN, 0};;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(file, bytes, size));
        if (count >= 0 || errno != ETIMEDOUT || ready.revents & POLLHUP)
            return count;
        TEMP_FAILURE_RETRY(poll(&ready, 1, -1));
    }
}

char *client_read(int file) {
    if (file < 0)
        return NULL;
    GString *text = g_string_new(NULL);
    char bytes[64 * 1024];
    ssize_t count;
    while ((count = client_read_some(file, bytes, sizeof bytes)) > 0) {
        if (g_string_append_len(text, bytes, count)->len > CLIENT_FILE_MAX) {
            const char *end = memrchr(text->str, '\n', CLIENT_FILE_MAX);
            g_string_truncate(text, end ? (size_t)(end - text->str) : 0);
            break;
        }
    }
    return g_string_free(text, !close_after(file, count >= 0 || errno == EAGAIN));
}

bool client_write(int file, const char *text) {
    return file >= 0 && close_after(file, client_write_all(file, text, strlen(text)));
}

/* rsync, for one, hands over descriptors that do not block. */
bool client_write_all(int file, const char *bytes, size_t size) {
    while (size > 0) {
        ssize_t count = write(file, bytes, size);
        if (count >= 0) {
            bytes += count;
            size -= (size_t)count;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = file, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

bool client_copy(int from, int to) {
    char bytes[128 * 1024];
    for (;;) {
        ssize_t count = client_read_some(from, bytes, sizeof bytes);
        if (count < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = from, .events = POLLIN}, 1, -1);
        else if (count <= 0 || !client_write_all(to, bytes, (size_t)count))
            return count == 0;
    }
}

struct client_value client_field(const char *lines, const char *key) {
    struct client_value value = {""};
    size_t length = strlen(key);
    for (const char *line = lines; line && *line; line += *line == '\n') {
        if (strncmp(line, key, length) == 0 && line[length] == ' ') {
            line += length + 1;
            memcpy(value.text, line, MIN(strcspn(line, "\n"), sizeof value.text - 1));
            break;
        }
        line += strcspn(line, "\n");
    }
    return value;
}

struct client_value client_status(int at, const char *sandbox, const char *key) {
    g_autofree char *status =
        client_read(client_open(at, sandbox, "status", O_RDONLY | O_NONBLOCK));
    return client_field(status, key);
}

/* The kernel refuses some calls by itself, so the very last line may be about something else. */
char *client_explain(const char *directory, const char *name, int code, gint64 since) {
    g_autofree char *mark = g_strconcat(name, ": ", NULL);
    g_autofree char *errors = client_read(client_open(AT_FDCWD, directory, "errors", O_RDONLY));
    g_auto(GStrv) lines = g_strsplit(errors ? errors : "", "\n", 0);
    const char *reason = g_strerror(code);
    for (char **line = lines; *line; line++) {
        const char *found = strstr(*line, mark);
        if (found && strcmp(*line, text_of_time(since).text) >= 0)
            reason = found + strlen(mark);
    }
    return g_strdup(reason);
}

bool client_fault(struct fault *fault, const char *directory, const char *name, gint64 since,
                  const char *action_format, ...) {
    int code = errno;
    va_list arguments;
    va_start(arguments, action_format);
    g_autofree char *action = g_strdup_vprintf(action_format, arguments);
    va_end(arguments);
    g_autofree char *reason = client_explain(directory, name, code, since);
    return fault_set(fault, code, "", "%s: %s", action, reason);
}
