#include "miosafs/base/trace.h"

#include "miosafs/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define LINES_WAITING_MAX 10000

bool trace_is_on;
static int fd;
static GThreadPool *writer;
static unsigned lost;

static void write_line(void *data, void *unused G_GNUC_UNUSED) {
    g_autoptr(GString) line = data;
    unsigned missed = g_atomic_int_and(&lost, 0);
    if (missed > 0) {
        g_autofree char *notice = g_strdup_printf("%.24s lost lines=%u\n", line->str, missed);
        g_string_prepend(line, notice);
    }
    if (write(fd, line->str, line->len) != (ssize_t)line->len)
        g_atomic_int_add(&lost, (int)missed + 1);
}

bool trace_open(const char *path, struct fault *fault) {
    /* A pipe that nobody reads must not keep the daemon from starting or ending. */
    fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    if (fd < 0)
        return fault_set(fault, errno, "give trace= a file that the owner can write to",
                         "cannot write %s: %s", path, g_strerror(errno));
    writer = g_thread_pool_new(write_line, NULL, 1, TRUE, NULL);
    trace_is_on = true;
    return true;
}

void trace_close(void) {
    if (!trace_is_on)
        return;
    trace_is_on = false;
    g_thread_pool_free(g_steal_pointer(&writer), FALSE, TRUE);
    close(fd);
}

void trace_write(const char *format, ...) {
    if (g_thread_pool_unprocessed(writer) >= LINES_WAITING_MAX) {
        g_atomic_int_inc(&lost);
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *event = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    int64_t now_ms = g_get_real_time() / 1000;
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%.19s.%03dZ ", text_of_time(now_ms / 1000).text, (int)(now_ms % 1000));
    text_append_plain(line, event);
    g_thread_pool_push(writer, g_string_append_c(line, '\n'), NULL);
}

const char *trace_errno(int code) {
    return code ? strerrorname_np(code) : "-";
}
