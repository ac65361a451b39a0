/* What a job is yet to read, with the resizes and the end that keep their places in it. */
#include "miosafs/guest/job.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct input_piece {
    struct chain link;
    uint8_t type;
    struct winsize window;
    size_t size, written;
    char bytes[];
};

static struct input_piece *first_piece(const struct job *job) {
    struct chain *link = chain_next(&job->pieces, &job->pieces);
    return link ? OWNER_OF(link, struct input_piece, link) : NULL;
}

static void drop(struct job *job, struct input_piece *piece) {
    job->queued -= piece->size + WIRE_INPUT_COST;
    job_report_state_soon(job, piece->size + WIRE_INPUT_COST);
    chain_remove(&piece->link);
    assert(job->queued <= WIRE_INPUT_MAX && !job->queued == !first_piece(job));
    free(piece);
}

void job_close_input(struct job *job) {
    watch_close(&job->input);
    alarm_clear(&job->resizing);
    for (struct input_piece *piece; (piece = first_piece(job));)
        drop(job, piece);
}

static void on_resize_due(struct alarm *alarm);

static void check_resize(struct job *job) {
    if (procfs_resize_holds(&job->resize, job->input.fd, loop_now()))
        alarm_clear(&job->resizing);
    else
        alarm_set(&job->resizing, PROCFS_RESIZE_CHECK_MS, on_resize_due);
}

static void on_resize_due(struct alarm *alarm) {
    struct job *job = OWNER_OF(alarm, struct job, resizing);
    check_resize(job);
    job_deliver_input(job);
}

/* False if it must wait. What nobody can read any more is dropped. */
static bool deliver(struct job *job, struct input_piece *piece) {
    if (piece->type == WIRE_RESIZE) {
        job->resize = (struct procfs_resize){.size = piece->window, .began_ms = loop_now()};
        check_resize(job);
        return true;
    }
    if (alarm_is_set(&job->resizing))
        return false;
    if (piece->type == WIRE_END_INPUT && job->kind == KIND_SOCKET)
        shutdown(job->input.fd, SHUT_WR);
    if (piece->type == WIRE_END_INPUT)
        watch_close(&job->input);
    while (job->input.fd >= 0 && piece->written < piece->size) {
        ssize_t count =
            write(job->input.fd, piece->bytes + piece->written, piece->size - piece->written);
        job->is_input_closed |= count < 0 && errno == EPIPE;
        if (count < 0 && errno != EAGAIN && job->kind == KIND_SOCKET)
            job->code = ECONNRESET;
        if (count <= 0)
            return (count < 0 && errno != EAGAIN) ||
                   poll(&(struct pollfd){.fd = job->input.fd}, 1, 0);
        piece->written += (size_t)count;
    }
    return true;
}

static void on_writable(struct fd_watch *watch) {
    struct job *job = OWNER_OF(watch, struct job, input);
    struct input_piece *piece;
    while ((piece = first_piece(job)) && deliver(job, piece))
        drop(job, piece);
    watch_set(watch, piece && !alarm_is_set(&job->resizing) ? EPOLLOUT : 0);
    if (job->kind == KIND_SOCKET)
        job_follow_socket(job);
}

void job_deliver_input(struct job *job) {
    job->input.ready = on_writable;
    if (!job->input.events && job->connecting.fd < 0)
        on_writable(&job->input);
}

bool job_queue_input(struct job *job, const struct wire_frame *frame) {
    size_t size = frame->type == WIRE_INPUT ? frame->size : 0;
    if (job->queued + size + WIRE_INPUT_COST > WIRE_INPUT_MAX)
        return false;
    struct input_piece *piece = memory_resize(NULL, sizeof *piece + size);
    *piece = (struct input_piece){.type = frame->type, .size = size};
    memcpy(piece->bytes, frame->bytes, size);
    if (frame->type == WIRE_RESIZE) {
        job->cols = piece->window.ws_col = (unsigned short)frame->fields[COUNTED_VALUE];
        job->rows = piece->window.ws_row = (unsigned short)frame->fields[COUNTED_ROWS];
    }
    job->input_has_ended |= frame->type == WIRE_END_INPUT;
    chain_append(&job->pieces, &piece->link);
    job->queued += size + WIRE_INPUT_COST;
    job_report_state_soon(job, size + WIRE_INPUT_COST);
    job_deliver_input(job);
    job_follow_typing(job, memchr(frame->bytes, '\n', size) || memchr(frame->bytes, '\r', size));
    return true;
}
