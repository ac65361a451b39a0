#include "miosafs/cli/client/start.h"

#include "miosafs/base/limits.h"

#include <errno.h>
#include <unistd.h>

/* A byte takes up to four when it is escaped. */
#define SCRIPT_PIECE 1000

static bool write_verb(int ctl, const char *head, const char *text, size_t size,
                       struct fault *fault) {
    g_autoptr(GString) line = g_string_new(head);
    bool is_utf8 = g_utf8_validate_len(text, size, NULL);
    g_string_append(line, "$'");
    for (const guchar *at = (const guchar *)text; at < (const guchar *)text + size; at++) {
        if (g_ascii_iscntrl(*at) || *at == '\\' || *at == '\'' || (*at >= 0x80 && !is_utf8))
            g_string_append_printf(line, "\\%03o", *at);
        else
            g_string_append_c(line, (char)*at);
    }
    g_string_append(line, "'\n");
    if (line->len > CTL_WRITE_MAX)
        return fault_set(fault, E2BIG, "put it in a file, or in the sandbox's env",
                         "`%.60s…` is longer than the %d bytes of one verb", head, CTL_WRITE_MAX);
    return client_write_all(ctl, line->str, line->len) ||
           fault_set(fault, errno, "see the sandbox's errors file", "`%.60s…` was refused: %s",
                     head, g_strerror(errno));
}

bool client_prepare(int ctl, const struct client_start *start, bool is_terminal,
                    struct fault *fault) {
    const char *directory = start->directory, *script = is_terminal ? start->script : NULL;
    bool is_done = !directory || write_verb(ctl, "cd ", directory, strlen(directory), fault);
    for (char *const *variable = start->variables; is_done && variable && *variable; variable++) {
        const char *value = strchr(*variable, '=') + 1;
        g_autofree char *head = g_strdup_printf("env %.*s", (int)(value - *variable), *variable);
        is_done = write_verb(ctl, head, value, strlen(value), fault);
    }
    for (size_t size; is_done && script && *script; script += size) {
        size = strnlen(script, SCRIPT_PIECE);
        is_done = write_verb(ctl, "run ", script, size, fault);
    }
    close(ctl);
    return is_done;
}

bool client_is_running(const char *sandbox) {
    return g_str_equal(client_status(AT_FDCWD, sandbox, "state").text, "running");
}

bool client_wake(const char *sandbox, struct fault *fault) {
    gint64 now = g_get_real_time() / G_USEC_PER_SEC;
    if (client_write(client_open(AT_FDCWD, sandbox, "ctl", O_WRONLY), "resume\n"))
        return true;
    return client_fault(fault, sandbox, "ctl", now, "%s cannot be resumed", sandbox);
}
