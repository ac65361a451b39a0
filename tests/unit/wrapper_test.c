#include "miosafs/base/text.h"
#include "miosafs/core/guest/plain/wrapper.h"
#include "scratch.h"

#include <criterion/criterion.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#define TOKEN "0123456789abcdef0123456789abcdef"

static struct wrapper_reader reader;
static GString *outputs[2];

static void keep_output(void *context, bool is_stderr, const void *bytes, size_t size) {
    (void)context;
    g_string_append_len(outputs[is_stderr], bytes, (gssize)size);
}

static void start_reader(const char *token) {
    if (reader.end_mark)
        wrapper_reader_finish(&reader);
    reader = (struct wrapper_reader){.output = keep_output};
    wrapper_reader_init(&reader, token);
    for (int i = 0; i < 2; i++)
        outputs[i] = outputs[i] ? g_string_truncate(outputs[i], 0) : g_string_new(NULL);
}

static bool feed(bool is_stderr, const char *text) {
    return wrapper_reader_feed(&reader, is_stderr, text, strlen(text));
}

static char *last_record(const char *output) {
    g_autofree char *bytes = g_strconcat(output, reader.end_mark, "from a background child", NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)bytes, strlen(bytes));
    return g_strconcat("<", encoded, ">", NULL);
}

Test(wrapper_reader, greetings_heartbeats_and_line_ends_anywhere_change_nothing) {
    static const char *const fillers[] = {"", "\n", "\r\n", ".\n"};
    start_reader(TOKEN);
    g_autofree char *last = last_record("c"), *last_error = last_record("");
    g_autofree char *text =
        g_strconcat("Mail <root> or <a@b.c> {soon\n{start}<YWI=>", last, "{exit 42}", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(fillers); i++) {
        start_reader(TOKEN);
        cr_assert(feed(true, "<ZQ==>"));
        for (const char *at = text; *at; at++)
            cr_assert(wrapper_reader_feed(&reader, false, at, 1) && feed(false, fillers[i]));
        cr_assert(!wrapper_reader_is_complete(&reader));
        cr_assert(feed(true, last_error) && wrapper_reader_is_complete(&reader));
        cr_assert_str_eq(outputs[0]->str, "abc");
        cr_assert_str_eq(outputs[1]->str, "e");
        cr_assert(reader.started && reader.exit_code == 42);
    }
}

Test(wrapper_reader, damage_is_noticed) {
    start_reader(TOKEN);
    g_autofree char *last = last_record("");
    g_autofree char *after_the_end = g_strconcat(last, "<YWI=>", NULL);
    g_autofree char *endless = g_strnfill(2 * 1024 * 1024, 'A');
    endless[0] = '<';
    const char *texts[] = {"<>",     "<YWI>",  "<YW I=>",    "<YW<YWI=>",   "<====>",
                           "<Y===>", "<YW=I>", "<YQ==YQ==>", after_the_end, endless};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        start_reader(TOKEN);
        cr_assert(feed(false, "{start}") && !feed(false, texts[i]), "%.20s", texts[i]);
        cr_assert_eq(outputs[0]->len, 0);
    }
}

Test(wrapper_reader, a_complaint_stays_readable_and_is_no_status) {
    start_reader(TOKEN);
    cr_assert(feed(true, "mkdir: /tmp/.a: full\r\n\n{exit 0}"));
    cr_assert(feed(false, "{exit}{exit -1}{exit 1x}"));
    cr_assert_str_eq(reader.noise->str, "mkdir: /tmp/.a: full {exit 0}");
    cr_assert(!reader.started && !reader.exited);
}

/* The script, under each shell with its own tools. The scratch directory is its whole guest. */

static const char *const shells[] = {"dash", "bash", "busybox"};

static struct {
    const char *shell;
    char *token;
    bool is_pipe;
    GPid pid;
    struct pollfd pipes[2];
} job;

static void start_guest(void) {
    scratch_start();
    scratch_run("mkdir tmp workspace bash dash busybox; busybox --install -s busybox;"
                "ln -s /bin/bash bash/sh; ln -s /bin/dash dash/sh");
}

TestSuite(wrapper_script, .init = start_guest, .fini = scratch_stop);

static GPid spawn(const char *text, int *output, int *error_output) {
    g_autoptr(GString) script = g_string_new(text);
    g_autofree char *tmp = g_strdup_printf("in %s/tmp;", scratch);
    g_string_replace(script, "in /tmp /var/tmp /dev/shm;", tmp, 0);
    g_string_replace(script, "cd /workspace", "cd workspace", 1);
    bool is_busybox = g_str_equal(job.shell, "busybox");
    g_autofree char *path =
        g_strdup_printf("PATH=%s/%s%s", scratch, job.shell, is_busybox ? "" : ":/usr/bin:/bin");
    char *arguments[] = {"sh", "-c", script->str, NULL};
    GPid pid;
    cr_assert(g_spawn_async_with_pipes(scratch, arguments, (char *[]){path, NULL},
                                       G_SPAWN_SEARCH_PATH_FROM_ENVP | G_SPAWN_DO_NOT_REAP_CHILD,
                                       NULL, NULL, &pid, NULL, output, error_output, NULL));
    return pid;
}

static void prepare_job(const char *shell) {
    job.shell = shell;
    g_free(job.token);
    job.token = text_random_token();
    start_reader(job.token);
}

static void start_job(const char *script, char *const *assignments) {
    g_autoptr(GBytes) bytes = g_bytes_new(script, strlen(script));
    g_autofree char *text =
        wrapper_script(job.token, &(struct wrapper_plan){bytes, assignments, .heartbeat_sec = 1,
                                                         .is_pipe = job.is_pipe});
    job.pid = spawn(text, &job.pipes[0].fd, &job.pipes[1].fd);
    job.pipes[0].events = job.pipes[1].events = POLLIN;
}

static void read_more(void) {
    cr_assert_gt(poll(job.pipes, 2, 60000), 0, "%s hangs", job.shell);
    for (int i = 0; i < 2; i++) {
        char text[65536];
        ssize_t size = job.pipes[i].revents ? read(job.pipes[i].fd, text, sizeof text) : -1;
        if (size > 0)
            cr_assert(wrapper_reader_feed(&reader, i, text, (size_t)size), "%s", job.shell);
        if (size == 0) {
            close(job.pipes[i].fd);
            job.pipes[i].fd = -1;
        }
    }
}

/* Also shows that nothing keeps the service's stream open. */
static void finish_job(void) {
    while (job.pipes[0].fd >= 0 || job.pipes[1].fd >= 0)
        read_more();
    waitpid(job.pid, NULL, 0);
}

static void kill_job(void) {
    g_autofree char *text = wrapper_kill_script(job.token, 10, true);
    int status = -1;
    waitpid(spawn(text, NULL, NULL), &status, 0);
    cr_assert_eq(status, 0, "%s", job.shell);
}

static void assert_result(int exit_code, const char *output) {
    cr_assert(wrapper_reader_is_complete(&reader), "%s: %s", job.shell, reader.noise->str);
    cr_assert_eq(reader.exit_code, exit_code, "%s: %d", job.shell, reader.exit_code);
    cr_assert_str_eq(outputs[0]->str, output, "%s: %s", job.shell, outputs[0]->str);
}

Test(wrapper_script, every_byte_every_value_and_the_status_arrive) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    for (int i = 0; i < 200001; i++)
        g_string_append_c(bytes, (char)(i % 256));
    g_autofree char *path = g_build_filename(scratch, "workspace", "bytes", NULL);
    cr_assert(g_file_set_contents(path, bytes->str, (gssize)bytes->len, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(shells); i++) {
        prepare_job(shells[i]);
        start_job("cat; printf %s \"$d$V\"; cat bytes >&2; exit 3",
                  (char *[]){"V='\"$(id)` %s\\\n\x81\x88\nEND\nE\xff", "d={exit 0}", NULL});
        finish_job();
        assert_result(3, "{exit 0}'\"$(id)` %s\\\n\x81\x88\nEND\nE\xff");
        cr_assert(g_string_equal(outputs[1], bytes) && !reader.left_output_open, "%s", job.shell);
        scratch_run("[ -z \"$(ls -A tmp)\" ]");
    }
}

Test(wrapper_script, the_first_line_is_read_as_its_author_meant_it) {
    static const struct {
        const char *script;
        int exit_code;
        const char *output;
    } rows[] = {
        {"\uFEFF#! /bin/sh  -e \r\necho a\r\nfalse\r\necho b\r\n", 1, "a\n"},
        {"#!/bin/cat\nx\r\n", 0, "#!/bin/cat\nx\r\n"},
        {"#!/no/such/program\n", 127, ""},
        {"printf a; kill -TERM 0", 143, "a"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(shells) * G_N_ELEMENTS(rows); i++) {
        size_t row = i / G_N_ELEMENTS(shells);
        prepare_job(shells[i % G_N_ELEMENTS(shells)]);
        start_job(rows[row].script, (char *[]){NULL});
        finish_job();
        assert_result(rows[row].exit_code, rows[row].output);
    }
}

Test(wrapper_script, a_background_child_outlives_it_and_may_still_write) {
    scratch_run("mkfifo workspace/go workspace/done");
    for (size_t i = 0; i < G_N_ELEMENTS(shells); i++) {
        prepare_job(shells[i]);
        start_job("(read x <go; seq 50000 && echo alive >done) & echo a", (char *[]){NULL});
        finish_job();
        assert_result(0, "a\n");
        cr_assert(reader.left_output_open, "%s", job.shell);
        scratch_run("cd workspace; timeout 60 sh -c 'echo >go; grep -q alive done'");
    }
}

/* The job prints `a`, and then waits. */
static void assert_kill_ends_it(void) {
    while (outputs[0]->len == 0)
        read_more();
    kill_job();
    finish_job();
    assert_result(137, "a");
}

Test(wrapper_script, a_kill_ends_the_group_or_keeps_it_from_starting) {
    scratch_run("mkfifo workspace/held");
    for (size_t i = 0; i < G_N_ELEMENTS(shells); i++) {
        prepare_job(shells[i]);
        start_job("(exec 3<>held; printf a; exec sleep 100) & wait", (char *[]){NULL});
        assert_kill_ends_it();
        /* Without a reader, this open fails. */
        scratch_run("timeout 60 sh -c 'while dd of=workspace/held oflag=nonblock count=0 "
                    "2>/dev/null; do :; done'");

        prepare_job(shells[i]);
        kill_job();
        kill_job();
        start_job("touch ran", (char *[]){NULL});
        finish_job();
        cr_assert(!reader.started);
        scratch_run("[ ! -e workspace/ran ]");
    }
}

/* That is how a wrapper leaves it whose own removal the kill has crossed. */
Test(wrapper_script, a_kill_removes_a_directory_that_has_no_process) {
    for (size_t i = 0; i < G_N_ELEMENTS(shells); i++) {
        prepare_job(shells[i]);
        g_autofree char *make = g_strconcat("mkdir tmp/.miosafs-", job.token, NULL);
        scratch_run(make);
        kill_job();
    }
    scratch_run("timeout 60 sh -c 'while [ -n \"$(ls -A tmp)\" ]; do sleep 0.2; done'");
}

Test(wrapper_script, with_no_directory_it_still_runs_and_can_be_killed) {
    scratch_run("rmdir tmp");
    for (size_t i = 0; i < G_N_ELEMENTS(shells); i++) {
        prepare_job(shells[i]);
        start_job("cat; printf 'a\\0b' >&2; echo $V; exit 3", (char *[]){"V=1", NULL});
        finish_job();
        assert_result(3, "1\n");
        cr_assert(outputs[1]->len == 3 && memcmp(outputs[1]->str, "a\0b", 3) == 0);

        prepare_job(shells[i]);
        start_job("printf a; exec sleep 1000", (char *[]){NULL});
        assert_kill_ends_it();
    }
}

Test(wrapper_script, a_pipe_gets_the_output_of_its_children) {
    job.is_pipe = true;
    for (size_t i = 0; i < G_N_ELEMENTS(shells); i++) {
        prepare_job(shells[i]);
        start_job("(for i in 1 2 3 4 5 6 7 8 9; do sleep 0.4; printf $i; done) & exit 3",
                  (char *[]){NULL});
        finish_job();
        assert_result(3, "123456789");
        cr_assert(!reader.left_output_open, "%s", job.shell);
    }
}

Test(wrapper_script, a_tool_that_fails_is_no_end_of_file) {
    scratch_run("printf '#!/bin/sh\\nexit 1' >dash/dd; chmod +x dash/dd");
    prepare_job("dash");
    g_autoptr(GBytes) script = g_bytes_new_static("echo a", 6);
    g_autofree char *text = wrapper_script(
        job.token, &(struct wrapper_plan){script, (char *[]){NULL}, .heartbeat_sec = 1});
    int output;
    waitpid(spawn(text, &output, &(int){0}), NULL, 0);
    char records[4096] = "";
    cr_assert_gt(read(output, records, sizeof records - 1), 0);
    cr_assert(!feed(false, records), "%s", records);
}

/* A longer one would have to be uploaded, which needs room in /tmp. */
Test(wrapper_script, leaves_room_for_a_short_script_on_every_runtime) {
    g_autofree char *line = g_strnfill(1000, 'x');
    g_autoptr(GBytes) script = g_bytes_new(line, strlen(line));
    char *assignments[] = {"AGENT_BROWSER_IDLE_TIMEOUT_MS=900000", NULL};
    g_autofree char *text =
        wrapper_script(TOKEN, &(struct wrapper_plan){script, assignments, 20, .is_pipe = true});
    cr_assert_leq(strlen(text), 4096, "%zu", strlen(text));
}

Test(wrapper_cure, each_shell_has_its_own_words) {
    static const char *const rows[][2] = {
        {"sh: 1: Cannot fork", "processes"},
        {"sh: can't fork: Resource temporarily unavailable", "processes"},
        {"sh: fork: retry: Resource temporarily unavailable", "processes"},
        {"sh: fork: Cannot allocate memory", "memory"},
        {"sh: 9: Pipe call failed", "descriptors"},
        {"sh: pipe error: Too many open files", "descriptors"},
        {"mkdir: cannot create directory '/workspace': No space left on device", "room"},
        {"mkdir: cannot create directory '/workspace': Read-only file system", "/workspace"},
        {"setsid is missing", "install"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        cr_assert(strstr(wrapper_cure_for(rows[i][0]), rows[i][1]), "%s", rows[i][0]);
    cr_assert_null(wrapper_cure_for("Welcome"));
}
