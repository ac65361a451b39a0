/* Commands and files, by the plain path and over the channel. */
#include "check_private.h"
#include "miosafs/base/disk.h"
#include "miosafs/base/spool.h"
#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/core/metrics/sample.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#define MUCH_OUTPUT 2000000
/* One of the vendor's pages has a limit of 10 MB. */
#define LARGE_FILE 11000000
#define SMALL_FILE 65536
#define BULK 8000000
#define IDENTITY "/etc/miosa/identity.env"
#define FILE_PATH "/tmp/miosafs-check"

enum verdict try_exec(struct check *check) {
    if (!ask_exec(check, "echo out; exit 3"))
        return find_failure(check, VERDICT_FAILED);
    if (!g_str_equal(check->answer.text, "out\n") || check->answer.result.exit.code != 3)
        return find(check, VERDICT_FAILED, "its output or its exit status is wrong");
    return find(check, VERDICT_OK, "output and exit status arrive");
}

static char *missing_of(struct check *check, const char *tools) {
    g_autofree char *script = g_strdup_printf(
        "for t in %s; do command -v $t >/dev/null || printf ' %%s' $t; done", tools);
    return ask_exec(check, script) ? g_strndup(check->answer.text, 200) : g_strdup(" an answer");
}

enum verdict try_guest_tools(struct check *check) {
    g_autofree char *needed =
        missing_of(check, "base64 cat dd df env find head setsid stat stty uname");
    g_autofree char *wanted = missing_of(check, "bash");
    if (*needed || *wanted)
        return find(check, *needed ? VERDICT_FAILED : VERDICT_DIFFERS, "the guest lacks%s%s",
                    needed, wanted);
    return find(check, VERDICT_OK, "bash, and the tools of the plain path");
}

enum verdict try_workspace(struct check *check) {
    if (!ask_exec(check, "[ -d /workspace ] && exit; mkdir /workspace && exit 1; exit 2"))
        return find_failure(check, VERDICT_FAILED);
    int code = check->answer.result.exit.code;
    return code == 0 ? find(check, VERDICT_OK, "/workspace exists")
                     : find(check, code == 1 ? VERDICT_DIFFERS : VERDICT_FAILED,
                            "/workspace is missing%s", code == 1 ? "" : ", and cannot be made");
}

enum verdict try_identity(struct check *check) {
    if (!ask_exec(check, "cat " IDENTITY " >/dev/null 2>&1 && exit; [ -e " IDENTITY
                         " ] && exit 1; exit 2"))
        return find_failure(check, VERDICT_SKIPPED);
    int code = check->answer.result.exit.code;
    return code == 0 ? find(check, VERDICT_OK, "the guest's user can read " IDENTITY)
                     : find(check, VERDICT_DIFFERS, IDENTITY " %s",
                            code == 1 ? "cannot be read by the guest's user" : "is missing");
}

enum verdict try_architecture(struct check *check) {
    struct utsname own;
    uname(&own);
    if (!ask_exec(check, "uname -m"))
        return find_failure(check, VERDICT_FAILED);
    const char *machine = g_strstrip(check->answer.text);
    const char *program = g_str_equal(machine, "x86_64") ? channel_program_for(machine) : NULL;
    if (program)
        return find(check, VERDICT_OK, "x86_64, which %s is built for", program);
    return g_str_equal(machine, own.machine)
               ? find(check, VERDICT_OK, "%s, as here", machine)
               : find(check, VERDICT_DIFFERS, "%.40s, and %s here", machine, own.machine);
}

enum verdict try_agent_browser(struct check *check) {
    if (!ask_exec(check, "agent-browser --version 2>/dev/null"))
        return find_failure(check, VERDICT_SKIPPED);
    return check->answer.result.exit.code == 0
               ? find(check, VERDICT_OK, "the guest has %.60s", g_strstrip(check->answer.text))
               : find(check, VERDICT_DIFFERS, "the guest has no agent-browser");
}

enum verdict try_exec_timeout(struct check *check) {
    if (!ASK_SANDBOX(check, api_exec, &(struct api_exec){"sleep 8", 1}))
        return find_failure(check, VERDICT_FAILED);
    if (!check->answer.result.exit.timed_out)
        return find(check, VERDICT_FAILED, "a command outlasts its timeout, or that is not told");
    return check->answer.result.http_status < 300
               ? find(check, VERDICT_OK, "the reply tells of it")
               : find(check, VERDICT_DIFFERS, "it is an HTTP %ld",
                      check->answer.result.http_status);
}

enum verdict try_longest_timeout(struct check *check) {
    return ASK_SANDBOX(check, api_exec, &(struct api_exec){"true", 86400})
               ? find(check, VERDICT_OK, "a command may run for a day")
               : find_failure(check, VERDICT_DIFFERS);
}

enum verdict try_background(struct check *check) {
    if (!ask_exec(check, "{ sleep 3; echo late; } & echo early"))
        return find_failure(check, VERDICT_FAILED);
    return strstr(check->answer.text, "late")
               ? find(check, VERDICT_DIFFERS, "a reply waits for background children")
               : find(check, VERDICT_OK, "a reply does not wait for background children");
}

/* Each adds a line, and says Q7 if it sees the other's in 3 s. */
enum verdict try_overlap(struct check *check) {
    static const char body[] =
        "{\"command\":\"f=" FILE_PATH "-overlap; echo >>$f; i=0; while [ $i -lt 30 ]; do "
        "[ $(wc -l <$f) -ge 2 ] && exec echo Q$((3+4)); i=$((i+1)); sleep 0.1; done\","
        "\"timeout\":20}";
    g_autofree char *path = g_strconcat("/sandboxes/", check->sandbox->facts->id, "/exec", NULL);
    __attribute__((cleanup(answer_finish))) struct answer first = {0};
    const struct answer *second = &check->answer;
    struct api_call *call =
        api_ask_raw(check->account->api, "POST", path, body, answer_terms(&first));
    ask_raw(check, "POST", path, body);
    if (!answer_succeeds(check, &first, call) || second->fault.code)
        return find_fault(check, VERDICT_FAILED, first.fault.code ? &first.fault : &second->fault);
    long status = MAX(first.result.http_status, second->result.http_status);
    if (status >= 300)
        return find(check, VERDICT_DIFFERS, "a second command gets HTTP %ld", status);
    return strstr(first.text, "Q7") && strstr(second->text, "Q7")
               ? find(check, VERDICT_OK, "two commands run at once")
               : find(check, VERDICT_DIFFERS, "a second command waits for the first");
}

enum verdict try_much_output(struct check *check) {
    if (!ask_exec(check, "yes | head -c " G_STRINGIFY(MUCH_OUTPUT)))
        return find_failure(check, VERDICT_DIFFERS);
    return find(check, strlen(check->answer.text) == MUCH_OUTPUT ? VERDICT_OK : VERDICT_DIFFERS,
                "%zu of " G_STRINGIFY(MUCH_OUTPUT) " bytes arrive", strlen(check->answer.text));
}

enum verdict try_stream(struct check *check) {
    static const char *const keys[] = {"line", "data", "text"};
    if (!ask_raw(check, "POST", "~/exec/stream", "{\"command\":\"echo Q7\",\"timeout\":20}"))
        return find_failure(check, VERDICT_FAILED);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *pattern = g_strdup_printf("\"%s\": *\"Q7", keys[i]);
        bool has_line_end = strstr(check->answer.text, "Q7\\n") != NULL;
        bool is_usual = check->setup.is_local || (i == 0 && !has_line_end);
        if (g_regex_match_simple(pattern, check->answer.text, G_REGEX_RAW, 0))
            return find(check, is_usual ? VERDICT_OK : VERDICT_DIFFERS,
                        "output comes in `%s`, %s line ends", keys[i],
                        has_line_end ? "with" : "without");
    }
    return find(check, VERDICT_FAILED, "HTTP %ld, with no event that holds the output",
                check->answer.result.http_status);
}

enum verdict try_stream_errors(struct check *check) {
    if (!ask_raw(check, "POST", "~/exec/stream", "{\"command\":\"sleep 8\",\"timeout\":1}"))
        return find_failure(check, VERDICT_FAILED);
    if (check->answer.result.http_status >= 300)
        return find(check, VERDICT_DIFFERS, "a timeout is an HTTP %ld",
                    check->answer.result.http_status);
    if (g_regex_match_simple("^event: *error", check->answer.text, G_REGEX_RAW | G_REGEX_MULTILINE,
                             0))
        return find(check, VERDICT_DIFFERS, "a timeout is an `error` event");
    if (g_regex_match_simple("^event: *exit", check->answer.text, G_REGEX_RAW | G_REGEX_MULTILINE,
                             0))
        return find(check, VERDICT_OK, "a timeout is an `exit` event");
    return find(check, VERDICT_FAILED, "after a timeout the stream just ends");
}

static bool passes_bytes(struct check *check, bool on_channel) {
    static const char expected[] = "a\0\r\n\377";
    g_autoptr(GString) output = run_script(check, on_channel, "printf 'a\\000\\r\\n\\377'");
    return output &&
           ((output->len == sizeof expected - 1 &&
             memcmp(output->str, expected, output->len) == 0) ||
            fault_set(&check->fault, EIO, "", "a command's output is changed on the way"));
}

enum verdict try_plain_command(struct check *check) {
    return passes_bytes(check, false) ? find(check, VERDICT_OK, "its output arrives byte for byte")
                                      : find_failure(check, VERDICT_FAILED);
}

enum verdict try_probe(struct check *check) {
    struct figures figures;
    guest_probe(check->sandbox, true, answer_terms(&check->answer));
    if (!answer_succeeds(check, &check->answer, NULL))
        return find_failure(check, VERDICT_FAILED);
    if (!sample_parse(check->answer.text, strlen(check->answer.text), &(struct cpu_reading){0},
                      &figures))
        return find(check, VERDICT_FAILED, "it gives no figure");
    if (figures.cpu_pct >= 0 && figures.mem_pct >= 0 && figures.disk_pct >= 0)
        return find(check, VERDICT_OK, "CPU, memory and disk are known");
    return find(check, VERDICT_DIFFERS, "it has no figure for%s%s%s",
                figures.cpu_pct < 0 ? " CPU" : "", figures.mem_pct < 0 ? " memory" : "",
                figures.disk_pct < 0 ? " disk" : "");
}

static void note_rate(struct check *check, const char *transfer, int64_t bytes, int64_t began_us) {
    check->megabytes_a_second = (double)bytes / (double)MAX(g_get_monotonic_time() - began_us, 1);
    check->transfer = transfer;
}

static bool moves_file(struct check *check, int64_t size) {
    int fd = memfd_create("check", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, size) != 0) {
        disk_close(fd);
        return fault_set_disk(&check->fault, errno, "cannot make a file to send");
    }
    struct spool *spool = spool_create(check->scratch);
    bool is_sent = ASK_SANDBOX(check, api_upload, FILE_PATH, fd, 0, size);
    int64_t began_us = g_get_monotonic_time();
    if (is_sent && ASK_SANDBOX(check, api_download, FILE_PATH, spool) && spool_size(spool) != size)
        fault_set(&check->fault, EIO, "", "a file comes back with another size");
    if (!check->fault.code)
        note_rate(check,
                  size == LARGE_FILE ? "an 11 MB file, by the plain path"
                                     : "a 64 KiB file, by the plain path",
                  size, began_us);
    spool_destroy(spool);
    close(fd);
    return !check->fault.code;
}

enum verdict try_files(struct check *check) {
    if (!moves_file(check, SMALL_FILE))
        return find_failure(check, VERDICT_FAILED);
    return moves_file(check, LARGE_FILE) ? find(check, VERDICT_OK, "11 MB go in and come out")
                                         : find_failure(check, VERDICT_DIFFERS);
}

enum verdict try_channel(struct check *check) {
    enum verdict if_broken =
        check->account->settings.channel == CHANNEL_REQUIRE ? VERDICT_FAILED : VERDICT_DIFFERS;
    if (check->account->settings.channel == CHANNEL_OFF)
        return find(check, VERDICT_SKIPPED, "channel=off");
    if (!passes_bytes(check, true))
        return find_failure(check, if_broken);
    int64_t began_us = g_get_monotonic_time();
    g_autoptr(GString) output = run_script(check, true, "head -c " G_STRINGIFY(BULK) " /dev/zero");
    if (!output)
        return find_failure(check, if_broken);
    note_rate(check, "8 MB of a command's output, over the channel", (int64_t)output->len,
              began_us);
    return find(check, VERDICT_OK, "miosafs-guest runs, and passes its self-test");
}

enum verdict try_transfer_rate(struct check *check) {
    return check->transfer ? find(check, VERDICT_OK, "%.1f MB/s, for %s", check->megabytes_a_second,
                                  check->transfer)
                           : find(check, VERDICT_SKIPPED, "it needs `files` or `channel`");
}
