#include "miosafs/cli/common/log.h"

#include "miosafs/base/text.h"

#include <fcntl.h>
#include <fuse_log.h>
#include <stdio.h>
#include <sys/mman.h>
#include <syslog.h>
#include <unistd.h>

static bool begun, uses_syslog;

static void say(int priority, const char *text) {
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_plain(line, text);
    if (uses_syslog)
        syslog(priority, "%s", g_strchomp(line->str));
    else
        fprintf(stderr, "miosafs: %s\n", g_strchomp(line->str));
}

static void on_glib_message(const char *domain G_GNUC_UNUSED, GLogLevelFlags level,
                            const char *text, void *unused G_GNUC_UNUSED) {
    if (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL))
        say(LOG_ERR, text);
    else if (begun && !(level & G_LOG_LEVEL_DEBUG))
        say(level & G_LOG_LEVEL_WARNING ? LOG_WARNING : LOG_NOTICE, text);
}

G_GNUC_PRINTF(2, 0)
static void on_fuse_message(enum fuse_log_level level, const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    say((int)level, text); /* libfuse numbers its levels as syslog does */
}

void log_init(void) {
    g_log_set_default_handler(on_glib_message, NULL);
}

void log_begin(bool to_syslog) {
    begun = true;
    uses_syslog = to_syslog;
    if (to_syslog) {
        openlog("miosafs", LOG_PID, LOG_DAEMON);
        fuse_set_log_func(on_fuse_message);
    }
}

void log_failure(const struct fault *fault) {
    g_autofree char *text =
        g_strdup_printf("%s%s%s%s%s", fault->cause, *fault->cure ? "; " : "", fault->cure,
                        *fault->request_id ? "; request " : "", fault->request_id);
    say(LOG_ERR, text);
}

int log_exit(const struct fault *fault, int status) {
    log_failure(fault);
    return status;
}

void log_warning(const char *text) {
    g_autofree char *line = g_strconcat("warning: ", text, NULL);
    say(LOG_WARNING, line);
}

struct captured_stderr log_capture(void) {
    struct captured_stderr captured = {
        .original = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0),
        .copy = memfd_create("stderr", MFD_CLOEXEC),
    };
    dup2(captured.copy, STDERR_FILENO);
    return captured;
}

char *log_release(struct captured_stderr captured) {
    char text[4096] = "";
    if (pread(captured.copy, text, sizeof text - 1, 0) < 0)
        text[0] = '\0';
    dup2(captured.original, STDERR_FILENO);
    close(captured.original);
    close(captured.copy);
    const char *last_break = strrchr(g_strchomp(text), '\n');
    return g_strdup(last_break ? last_break + 1 : text);
}
