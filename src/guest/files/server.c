#include "server.h"

#include "miosafs/guest/loop.h"
#include "miosafs/guest/roles.h"

#include <assert.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define FRAME_MAX (WIRE_BYTES_MAX + 256)
#define FLUSH_FROM (64 * 1024)
/* Events that come this soon after a report wait, so that one report covers many. */
#define REPORT_PAUSE_MS 5

/* Between two frames, `output_size` is under FLUSH_FROM, so any frame fits behind it. */
static uint8_t input[FRAME_MAX], output[FLUSH_FROM + FRAME_MAX];
static size_t input_size, output_size;
static uint64_t written;

static void flush(void) {
    for (size_t sent = 0; sent < output_size;) {
        ssize_t count = write(STDOUT_FILENO, output + sent, output_size - sent);
        if (count <= 0)
            _exit(EXIT_FAILURE);
        sent += (size_t)count;
    }
    written += output_size;
    output_size = 0;
}

void server_send(const struct wire_frame *frame) {
    assert(output_size < FLUSH_FROM && wire_encoded_size(frame) <= FRAME_MAX);
    paging_note_frame(frame);
    wire_encode(frame, output + output_size);
    output_size += wire_encoded_size(frame);
    if (output_size >= FLUSH_FROM)
        flush();
}

static int dispatch(enum file_op_kind kind, struct file_request *request) {
    static const struct {
        file_handler *serve;
        bool needs_handle;
        place_handler *change;
        size_t paths;
    } table[OP_COUNT] = {
        [OP_LIST] = {.serve = serve_list},
        [OP_STATFS] = {.serve = serve_statfs},
        [OP_READ] = {serve_read, .needs_handle = true},
        [OP_CHECKSUM] = {serve_checksum, .needs_handle = true},
        [OP_SEEK] = {serve_seek, .needs_handle = true},
        [OP_TEST_LOCK] = {serve_test_lock, .needs_handle = true},
        [OP_LOCK] = {serve_lock, .needs_handle = true},
        [OP_SYNC] = {.serve = serve_sync},
        [OP_CLOSE] = {serve_close, .needs_handle = true},
        [OP_CATCH_UP] = {0}, /* it asks only for the reports that go before every answer */
        [OP_FORGET_JOURNAL] = {.serve = serve_forget_journal},
        [OP_WRITE] = {serve_write, .needs_handle = true},
        [OP_ALLOCATE] = {serve_allocate, .needs_handle = true},
        [OP_COPY] = {serve_copy, .needs_handle = true},
        [OP_MAKE] = {.change = serve_make, .paths = 1},
        [OP_LINK] = {.change = serve_link, .paths = 2},
        [OP_REMOVE] = {.change = serve_remove, .paths = 1},
        [OP_RENAME] = {.change = serve_rename, .paths = 2},
        [OP_SET_ATTRIBUTES] = {.serve = serve_set},
    };
    uint64_t number = request->fields[FIELD_HANDLE];
    request->handle = handles_find(number);
    int code = request->options & FILE_OPENS && !request->handle ? handles_open(request) : 0;
    if (code || (!request->handle && (number || table[kind].needs_handle)))
        return code ? code : ESTALE;
    request->done.fields[DONE_HAS_OPENED] = number != 0;
    if (table[kind].serve)
        code = table[kind].serve(request);
    else if (table[kind].change)
        code = changes_at_places(request, table[kind].change, table[kind].paths);
    if (request->handle && !number)
        handles_close(request->handle);
    return code;
}

static int dispatch_by_force(enum file_op_kind kind, struct file_request *request) {
    struct file_place place;
    struct stat status;
    if (paths_find(request->path, &place) != 0)
        return dispatch(kind, request);
    bool is_opened = fstat(place.directory, &status) == 0 && !(status.st_mode & S_IWUSR) &&
                     fchmodat(place.directory, ".", status.st_mode | S_IWUSR, 0) == 0;
    int code = dispatch(kind, request);
    if (is_opened && fchmodat(place.directory, ".", status.st_mode, 0) != 0 && !code)
        code = errno;
    close(place.directory);
    return code;
}

static bool parse(const struct wire_frame *frame, struct file_request *request) {
    const char *bytes = frame->bytes, *end = bytes + frame->size;
    const char *path_end = memchr(bytes, '\0', frame->size);
    const char *target_end =
        path_end ? memchr(path_end + 1, '\0', (size_t)(end - path_end - 1)) : NULL;
    if (!target_end)
        return false;
    const uint8_t *steps = (const uint8_t *)target_end + 1;
    size_t rest = (size_t)(end - target_end - 1);
    uint64_t count = frame->type == FILES_REQUEST + (int)OP_WRITE ? frame->fields[FIELD_SIZE] : 0;
    if (count > rest / sizeof(struct file_step))
        return false;
    *request = (struct file_request){
        frame->id,
        frame->fields[FIELD_OPTIONS],
        frame->fields,
        bytes,
        path_end + 1,
        steps,
        steps + count * sizeof(struct file_step),
        count,
        rest - count * sizeof(struct file_step),
        .done = {FILES_DONE, frame->id, .bytes = request->records},
    };
    return true;
}

static bool serve(const struct wire_frame *frame) {
    static struct file_request request;
    enum file_op_kind kind = (enum file_op_kind)(frame->type - FILES_REQUEST);
    if (frame->type == FILES_DATA)
        return staging_take(frame);
    if (frame->type == FILES_CANCEL) {
        workers_cancel(frame->id, 0);
        return true;
    }
    if (kind >= OP_COUNT || !parse(frame, &request) || !staging_complete(&request))
        return false;
    reports_renew();
    reports_send(NULL);
    int code = guards_begin_change(&request);
    if (!code) {
        code = (request.options & FILE_FORCES ? dispatch_by_force : dispatch)(kind, &request);
        guards_end_change(&request, code);
    }
    staging_drop(request.id);
    request.done.fields[DONE_ERRNO] = code == EALREADY ? 0 : (uint64_t)code;
    if (code != ANSWERS_LATER)
        server_send(&request.done);
    if (kind >= OP_WRITE || kind == OP_CLOSE)
        reports_send(&request.shown);
    return true;
}

static bool serve_input(void) {
    ssize_t count = read(STDIN_FILENO, input + input_size, sizeof input - input_size);
    if (count <= 0)
        return false;
    input_size += (size_t)count;
    struct wire_frame frame;
    size_t at = 0, used;
    enum wire_decoding outcome;
    while ((outcome = wire_decode(input + at, input_size - at, &frame, &used)) == WIRE_DECODED &&
           serve(&frame))
        at += used;
    if (at > 0)
        memmove(input, input + at, input_size -= at);
    return outcome == WIRE_NEEDS_MORE;
}

/* A cue is the sequence number of some output. This reports all changes before it, and says so. */
static bool answer_cue(void) {
    uint64_t answer[2];
    if (read(STDERR_FILENO, &answer[REPORTED_CUE], sizeof *answer) != sizeof *answer)
        return false;
    reports_send(NULL);
    flush();
    answer[REPORTED_SIZE] = written;
    return write(STDERR_FILENO, answer, sizeof answer) == sizeof answer;
}

/* An older holder gives no cues. */
static int find_cues(void) {
    struct stat status;
    return fstat(STDERR_FILENO, &status) == 0 && S_ISSOCK(status.st_mode) ? STDERR_FILENO : -1;
}

static void run(void) {
    enum {
        REQUESTS,
        EVENTS,
        WORKERS,
        CUES,
        SOURCES
    };
    int events = watches_start();
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0},
                               {events, POLLIN, 0},
                               {workers_start(), POLLIN, 0},
                               {find_cues(), POLLIN, 0}};
    for (int64_t paused_until = 0;;) {
        int wait_ms = workers_poll(), pause_ms = (int)MAX(paused_until - loop_now(), 0);
        flush();
        sources[EVENTS].fd = pause_ms > 0 ? -1 : events;
        if (poll(sources, SOURCES, pause_ms > 0 ? pause_ms : wait_ms) < 0)
            continue;
        if (sources[EVENTS].revents) {
            reports_send(NULL);
            paused_until = loop_now() + REPORT_PAUSE_MS;
        }
        if (sources[WORKERS].revents)
            workers_collect();
        if (sources[CUES].revents && !answer_cue())
            sources[CUES].fd = -1;
        if (sources[REQUESTS].revents && !serve_input())
            return;
    }
}

int files_main(const char *root) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    umask(0);
    paths_set_root(root);
    run();
    return EXIT_SUCCESS;
}
