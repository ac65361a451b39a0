#include "miosafs/base/timer.h"
#include "miosafs/cli/common/subcommands.h"
#include "miosafs/cli/mount/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <uv.h>

#define PROGRAM "miosafs-local"
#define START_TIMEOUT_MS 60000
#define STOP_TIMEOUT_MS 10000
#define LINE_LIMIT 1024
#define LINGERING "lingering "

struct local_server {
    struct local_server_events events;
    uv_process_t process;
    uv_pipe_t input;
    uv_poll_t output_ready;
    int output; /* both its stdout and its stderr */
    GString *line;
    char **url_and_key;
    struct fault fault;
    struct timer deadline;
    bool running, stopping, lingers;
};

static void take_line(struct local_server *server, const char *line) {
    g_auto(GStrv) words = g_strsplit(line, " ", 0);
    if (server->url_and_key && g_str_has_prefix(line, LINGERING)) {
        server->lingers = true;
        g_message(PROGRAM " runs on for kept work, as process %s", line + strlen(LINGERING));
    } else if (server->url_and_key) {
        g_warning("%s", line);
    } else if (g_str_has_prefix(line, "http://") && g_strv_length(words) == 2) {
        server->url_and_key = g_steal_pointer(&words);
        server->fault = (struct fault){0};
        if (server->stopping)
            return;
        timer_stop(&server->deadline);
        server->events.ready(server->events.context, server->url_and_key[0],
                             server->url_and_key[1]);
    } else {
        /* Its message ends in its own cure. */
        line += g_str_has_prefix(line, PROGRAM ": ") ? strlen(PROGRAM ": ") : 0;
        const char *cure = g_strrstr(line, "; ");
        fault_set(&server->fault, EIO, cure ? cure + 2 : "", "%.*s",
                  cure ? (int)(cure - line) : LINE_LIMIT, line);
    }
}

static void read_output(struct local_server *server) {
    char bytes[LINE_LIMIT];
    ssize_t count;
    while ((count = read(server->output, bytes, sizeof bytes)) > 0) {
        for (ssize_t i = 0; i < count; i++) {
            if (bytes[i] == '\n') {
                take_line(server, server->line->str);
                g_string_truncate(server->line, 0);
            } else if (server->line->len < LINE_LIMIT) {
                g_string_append_c(server->line, bytes[i]);
            }
        }
    }
    if (count == 0)
        uv_poll_stop(&server->output_ready);
}

static void report_end(void *context) {
    struct local_server *server = context;
    if (!server->stopping)
        server->events.ended(server->events.context, &server->fault);
}

static void release(struct local_server *server) {
    server->running = false;
    uv_close((uv_handle_t *)&server->process, NULL);
    uv_close((uv_handle_t *)&server->output_ready, NULL);
    if (!server->stopping)
        uv_close((uv_handle_t *)&server->input, NULL);
    timer_start(&server->deadline, 0, report_end, server);
}

static void on_output(uv_poll_t *handle, int status G_GNUC_UNUSED, int events G_GNUC_UNUSED) {
    struct local_server *server = handle->data;
    read_output(server);
    if (server->lingers)
        release(server);
}

static void on_exit_of_server(uv_process_t *process, int64_t status, int signal_number) {
    struct local_server *server = process->data;
    read_output(server);
    if (!server->fault.code)
        fault_set(&server->fault, EHOSTUNREACH, "mount again; the sandboxes' files are kept",
                  PROGRAM " has ended with %s %d", signal_number ? "signal" : "status",
                  signal_number ? signal_number : (int)status);
    release(server);
}

static void on_deadline(void *context) {
    struct local_server *server = context;
    fault_set(&server->fault, ETIMEDOUT, "check the disk that holds state_dir",
              PROGRAM " did not answer in time");
    uv_process_kill(&server->process, SIGKILL);
}

struct local_server *local_server_start(const char *state_dir,
                                        const struct local_server_events *events) {
    struct local_server *server = g_new0(struct local_server, 1);
    server->events = *events;
    server->line = g_string_new(NULL);
    server->process.data = server->output_ready.data = server;
    int output[2];
    if (pipe2(output, O_CLOEXEC) != 0)
        g_error("cannot make a pipe: %s", g_strerror(errno));
    server->output = output[0];
    uv_pipe_init(uv_default_loop(), &server->input, 0);
    uv_poll_init(uv_default_loop(), &server->output_ready, server->output);
    uv_poll_start(&server->output_ready, UV_READABLE, on_output);

    g_autofree char *program = process_find_sibling(PROGRAM);
    g_autofree char *directory = g_strconcat("--state-dir=", state_dir, "/local", NULL);
    g_autofree char *kept = g_strconcat("--kept-dir=", state_dir, "/kept", NULL);
    uv_stdio_container_t streams[] = {
        {UV_CREATE_PIPE | UV_READABLE_PIPE, .data.stream = (uv_stream_t *)&server->input},
        {UV_INHERIT_FD, .data.fd = output[1]},
        {UV_INHERIT_FD, .data.fd = output[1]},
    };
    /* Detached, so that Ctrl-C reaches the daemon alone, which then ends things one by one. */
    int error = uv_spawn(uv_default_loop(), &server->process,
                         &(uv_process_options_t){
                             .file = program,
                             .args = (char *[]){program, directory, kept, NULL},
                             .flags = UV_PROCESS_DETACHED,
                             .stdio = streams,
                             .stdio_count = G_N_ELEMENTS(streams),
                             .exit_cb = on_exit_of_server,
                         });
    close(output[1]);
    server->running = true;
    timer_start(&server->deadline, START_TIMEOUT_MS, on_deadline, server);
    if (error) {
        fault_set(&server->fault, -error, "install it beside miosafs, where the owner can run it",
                  "cannot run %s: %s", program, g_strerror(-error));
        release(server);
    }
    return server;
}

void local_server_stop(struct local_server *server) {
    if (!server)
        return;
    server->stopping = true;
    if (server->running) {
        uv_close((uv_handle_t *)&server->input, NULL);
        timer_start(&server->deadline, STOP_TIMEOUT_MS, on_deadline, server);
    }
}

void local_server_destroy(struct local_server *server) {
    if (!server)
        return;
    close(server->output);
    g_string_free(server->line, TRUE);
    g_strfreev(server->url_and_key);
    g_free(server);
}
