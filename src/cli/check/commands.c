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
    ANSWER answer = {0};
    if (!ask_exec(check, &answer, "echo out; exit 3", EXEC_SEC))
        return find_fault(check, VERDICT_FAILED, &answer.fault);
    if (!g_str_equal(answer.text, "out\n") || answer.result.exit.code != 3)
        return find(check, VERDICT_FAILED, "its output or its exit status is wrong");
    return find(check, VERDICT_OK, "output and exit status arrive");
}

static char *missing_of(struct check *check, const char *tools) {
    ANSWER answer = {0};
    g_autofree char *script = g_strdup_printf(
        "for t in %s; do command -v $t >/dev/null || printf ' %%s' $t; done", tools);
    return ask_exec(check, &answer, script, EXEC_SEC) ? g_strndup(answer.text, 200)
                                                      : g_strdup(" an answer");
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
    ANSWER answer = {0};
    if (!ask_exec(check, &answer, "[ -d /workspace ] && exit; mkdir /workspace && exit 1; exit 2",
                  EXEC_SEC))
        return find_fault(check, VERDICT_FAILED, &answer.fault);
    int code = answer.result.exit.code;
    return code == 0 ? find(check, VERDICT_OK, "/workspace exists")
                     : find(check, code == 1 ? VERDICT_DIFFERS : VERDICT_FAILED,
                            "/workspace is missing%s", code == 1 ? "" : ", and cannot be made");
}

enum verdict try_identity(struct check *check) {
    ANSWER answer = {0};
    if (!ask_exec(check, &answer,
                  "cat " IDENTITY " >/dev/null 2>&1 && exit; [ -e " IDENTITY " ] && exit 1; exit 2",
                  EXEC_SEC))
        return find_fault(check, VERDICT_SKIPPED, &answer.fault);
    int code = answer.result.exit.code;
    return code == 0 ? find(check, VERDICT_OK, "the guest's user can read " IDENTITY)
                     : find(check, VERDICT_DIFFERS, IDENTITY " %s",
                            code == 1 ? "cannot be read by the guest's user" : "is missing");
}

enum verdict try_architecture(struct check *check) {
    ANSWER answer = {0};
    struct utsname own;
    uname(&own);
    if (!ask_exec(check, &answer, "uname -m", EXEC_SEC))
        return find_fault(check, VERDICT_FAILED, &answer.fault);
    const char *machine = g_strstrip(answer.text);
    const char *program = g_str_equal(machine, "x86_64") ? channel_program_for(machine) : NULL;
    if (program)
        return find(check, VERDICT_OK, "x86_64, which %s is built for", program);
    return g_str_equal(machine, own.machine)
               ? find(check, VERDICT_OK, "%s, as here", machine)
               : find(check, VERDICT_DIFFERS, "%.40s, and %s here", machine, own.machine);
}

enum verdict try_exec_timeout(struct check *check) {
    ANSWER answer = {0};
    if (!ask_exec(check, &answer, "sleep 8", 1))
        return find_fault(check, VERDICT_FAILED, &answer.fault);
    if (!answer.result.exit.timed_out)
        return find(check, VERDICT_FAILED, "a command outlasts its timeout, or that is not told");
    return answer.result.http_status < 300
               ? find(check, VERDICT_OK, "the reply tells of it")
               : find(check, VERDICT_DIFFERS, "it is an HTTP %ld", answer.result.http_status);
}

enum verdict try_longest_timeout(struct check *check) {
    ANSWER answer = {0};
    return ask_exec(check, &answer, "true", 86400)
               ? find(check, VERDICT_OK, "a command may run for a day")
               : find_fault(check, VERDICT_DIFFERS, &answer.fault);
}

enum verdict try_background(struct check *check) {
    ANSWER answer = {0};
    if (!ask_exec(check, &answer, "{ sleep 3; echo late; } & echo early", EXEC_SEC))
        return find_fault(check, VERDICT_FAILED, &answer.fault);
    return strstr(answer.text, "late")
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
    ANSWER first = {0};
    ANSWER second = {0};
    struct api_call *call =
        api_ask_raw(check->account->api, "POST", path, body, answer_terms(&first));
    ask_raw(check, &second, "POST", path, body);
    if (!answer_succeeds(check, &first, call) || second.fault.code)
        return find_fault(check, VERDICT_FAILED, first.fault.code ? &first.fault : &second.fault);
    long status = MAX(first.result.http_status, second.result.http_status);
    if (status >= 300)
        return find(check, VERDICT_DIFFERS, "a second command gets HTTP %ld", status);
    return strstr(first.text, "Q7") && strstr(second.text, "Q7")
               ? find(check, VERDICT_OK, "two commands run at once")
               : find(check, VERDICT_DIFFERS, "a second command waits for the first");
}

enum verdict try_much_output(struct check *check) {
    ANSWER answer = {0};
    if (!ask_exec(check, &answer, "yes | head -c " G_STRINGIFY(MUCH_OUTPUT), EXEC_SEC))
        return find_fault(check, VERDICT_DIFFERS, &answer.fault);
    return find(check, strlen(answer.text) == MUCH_OUTPUT ? VERDICT_OK : VERDICT_DIFFERS,
                "%zu of " G_STRINGIFY(MUCH_OUTPUT) " bytes arrive", strlen(answer.text));
}

enum verdict try_stream(struct check *check) {
    static const char *const keys[] = {"line", "data", "text"};
    ANSWER answer = {0};
    if (!ask_raw(check, &answer, "POST", "~/exec/stream",
                 "{\"command\":\"echo Q7\",\"timeout\":20}"))
        return find_fault(check, VERDICT_FAILED, &answer.fault);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *pattern = g_strdup_printf("\"%s\": *\"Q7", keys[i]);
        bool has_line_end = strstr(answer.text, "Q7\\n") != NULL;
        bool is_usual = check->setup.is_local || (i == 0 && !has_line_end);
        if (g_regex_match_simple(pattern, answer.text, G_REGEX_RAW, 0))
            return find(check, is_usual ? VERDICT_OK : VERDICT_DIFFERS,
                        "output comes in `%s`, %s line ends", keys[i],
                        has_line_end ? "with" : "without");
    }
    return find(check, VERDICT_FAILED, "HTTP %ld, with no event that holds the output",
                answer.result.http_status);
}

enum verdict try_stream_errors(struct check *check) {
    ANSWER answer = {0};
    if (!ask_raw(check, &answer, "POST", "~/exec/stream",
                 "{\"command\":\"sleep 8\",\"timeout\":1}"))
        return find_fault(check, VERDICT_FAILED, &answer.fault);
    if (answer.result.http_status >= 300)
        return find(check, VERDICT_DIFFERS, "a timeout is an HTTP %ld", answer.result.http_status);
    if (g_regex_match_simple("^event: *error", answer.text, G_REGEX_RAW | G_REGEX_MULTILINE, 0))
        return find(check, VERDICT_DIFFERS, "a timeout is an `error` event");
    if (g_regex_match_simple("^event: *exit", answer.text, G_REGEX_RAW | G_REGEX_MULTILINE, 0))
        return find(check, VERDICT_OK, "a timeout is an `exit` event");
    return find(check, VERDICT_FAILED, "after a timeout the stream just ends");
}

static bool passes_bytes(struct check *check, bool on_channel, struct fault *fault) {
    static const char expected[] = "a\0\r\n\377";
    g_autoptr(GString) output = run_script(check, on_channel, "printf 'a\\000\\r\\n\\377'", fault);
    return output && ((output->len == sizeof expected - 1 &&
                       memcmp(output->str, expected, output->len) == 0) ||
                      fault_set(fault, EIO, "", "a command's output is changed on the way"));
}

enum verdict try_plain_command(struct check *check) {
    struct fault fault;
    return passes_bytes(check, false, &fault)
               ? find(check, VERDICT_OK, "its output arrives byte for byte")
               : find_fault(check, VERDICT_FAILED, &fault);
}

enum verdict try_probe(struct check *check) {
    ANSWER answer = {0};
    struct figures figures;
    guest_probe(check->sandbox, true, answer_terms(&answer));
    if (!answer_succeeds(check, &answer, NULL))
        return find_fault(check, VERDICT_FAILED, &answer.fault);
    if (!sample_parse(answer.text, strlen(answer.text), &(struct cpu_reading){0}, &figures))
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

static bool moves_file(struct check *check, int64_t size, struct fault *fault) {
    struct api *api = check->account->api;
    const char *id = check->sandbox->facts->id;
    ANSWER answer = {0};
    int fd = memfd_create("check", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, size) != 0) {
        disk_close(fd);
        return fault_set_disk(fault, errno, "cannot make a file to send");
    }
    struct spool *spool = spool_create(check->scratch);
    bool is_sent = answer_succeeds(
        check, &answer, api_upload(api, id, FILE_PATH, fd, 0, size, answer_terms(&answer)));
    int64_t began_us = g_get_monotonic_time();
    if (is_sent &&
        answer_succeeds(check, &answer,
                        api_download(api, id, FILE_PATH, spool, answer_terms(&answer))) &&
        spool_size(spool) != size)
        fault_set(&answer.fault, EIO, "", "a file comes back with another size");
    *fault = answer.fault;
    if (!fault->code)
        note_rate(check,
                  size == LARGE_FILE ? "an 11 MB file, by the plain path"
                                     : "a 64 KiB file, by the plain path",
                  size, began_us);
    spool_destroy(spool);
    close(fd);
    return !fault->code;
}

enum verdict try_files(struct check *check) {
    struct fault fault;
    if (!moves_file(check, SMALL_FILE, &fault))
        return find_fault(check, VERDICT_FAILED, &fault);
    return moves_file(check, LARGE_FILE, &fault)
               ? find(check, VERDICT_OK, "11 MB go in and come out")
               : find_fault(check, VERDICT_DIFFERS, &fault);
}

enum verdict try_channel(struct check *check) {
    struct fault fault;
    enum verdict if_broken =
        check->account->settings.channel == CHANNEL_REQUIRE ? VERDICT_FAILED : VERDICT_DIFFERS;
    if (check->account->settings.channel == CHANNEL_OFF)
        return find(check, VERDICT_SKIPPED, "channel=off");
    if (!passes_bytes(check, true, &fault))
        return find_fault(check, if_broken, &fault);
    int64_t began_us = g_get_monotonic_time();
    g_autoptr(GString) output =
        run_script(check, true, "head -c " G_STRINGIFY(BULK) " /dev/zero", &fault);
    if (!output)
        return find_fault(check, if_broken, &fault);
    note_rate(check, "8 MB of a command's output, over the channel", (int64_t)output->len,
              began_us);
    return find(check, VERDICT_OK, "miosafs-guest runs, and passes its self-test");
}

enum verdict try_transfer_rate(struct check *check) {
    return check->transfer ? find(check, VERDICT_OK, "%.1f MB/s, for %s", check->megabytes_a_second,
                                  check->transfer)
                           : find(check, VERDICT_SKIPPED, "it needs `files` or `channel`");
}
