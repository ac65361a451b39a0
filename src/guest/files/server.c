#include "server.h"

#include "miosafs/guest/loop.h"
#include "miosafs/guest/roles.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define FRAME_MAX (WIRE_BYTES_MAX + 256)
#define FLUSH_FROM (64 * 1024)

char temporary_prefix[32];

static uint8_t input[FRAME_MAX], output[FLUSH_FROM + FRAME_MAX];
static size_t input_size, output_size;

void server_flush(void) {
    for (size_t sent = 0; sent < output_size;) {
        ssize_t count = write(STDOUT_FILENO, output + sent, output_size - sent);
        if (count <= 0)
            exit(EXIT_FAILURE);
        sent += (size_t)count;
    }
    output_size = 0;
}

void server_send(const struct wire_frame *frame) {
    wire_encode(frame, output + output_size);
    output_size += wire_encoded_size(frame);
    if (output_size >= FLUSH_FROM)
        server_flush();
}

static int serve_by_force(file_handler *handler, const struct file_request *request) {
    struct file_place place;
    struct stat status;
    if (paths_find(request->path, &place) != 0)
        return handler(request);
    bool is_opened = fstat(place.directory, &status) == 0 && !(status.st_mode & S_IWUSR) &&
                     fchmodat(place.directory, ".", status.st_mode | S_IWUSR, 0) == 0;
    int code = handler(request);
    if (is_opened && fchmodat(place.directory, ".", status.st_mode, 0) != 0 && !code)
        code = errno;
    close(place.directory);
    watches_report(NULL, NULL);
    return code;
}

static void serve(const struct wire_frame *frame) {
    static file_handler *const handlers[] = {
        serve_list, serve_statfs, serve_read,  serve_make, serve_remove,  serve_rename,
        serve_set,  serve_commit, serve_begin, serve_data, serve_release,
    };
    struct wire_frame done = {.type = FILES_DONE, .id = frame->id};
    struct file_request request = {frame, frame->fields[FIELD_FLAGS], "", "", &done};
    const char *bytes = frame->bytes;
    if (frame->type > FILES_RELEASE)
        exit(EXIT_FAILURE);
    if (frame->type != FILES_DATA && frame->size > 0) {
        if (bytes[frame->size - 1] || strlen(bytes) + 1 == frame->size)
            exit(EXIT_FAILURE);
        request.path = bytes;
        request.target = bytes + strlen(bytes) + 1;
    }
    watches_report(NULL, NULL);
    file_handler *handler = handlers[frame->type - FILES_LIST];
    int code = request.flags & FLAG_FORCES ? serve_by_force(handler, &request) : handler(&request);
    done.fields[DONE_ERRNO] = (uint64_t)code;
    if (frame->type < FILES_BEGIN)
        server_send(&done);
}

static bool serve_input(void) {
    ssize_t count = read(STDIN_FILENO, input + input_size, sizeof input - input_size);
    if (count <= 0)
        return false;
    input_size += (size_t)count;
    struct wire_frame frame;
    size_t at = 0, used;
    enum wire_decoding outcome;
    for (; (outcome = wire_decode(input + at, input_size - at, &frame, &used)) == WIRE_DECODED;
         at += used)
        serve(&frame);
    if (at > 0)
        memmove(input, input + at, input_size -= at);
    return outcome == WIRE_NEEDS_MORE;
}

int files_main(const char *root) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    umask(0);
    snprintf(temporary_prefix, sizeof temporary_prefix, ".miosafs-%x-%x-", getpid(),
             (unsigned)loop_now());
    paths_set_root(root);
    atexit(stores_abandon);
    struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0}, {watches_start(), POLLIN, 0}};
    while (poll(watched, 2, -1) >= 0 || errno == EINTR) {
        if (watched[1].revents)
            watches_report(NULL, NULL);
        if (watched[0].revents && !serve_input())
            break;
        server_flush();
    }
    return EXIT_SUCCESS;
}
