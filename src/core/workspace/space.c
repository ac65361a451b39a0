/* The guest's disk: its room, a file's holes, and copies that never leave it. */
#include "file.h"

#include <errno.h>
#include <unistd.h>

#define BLOCK_SIZE 512
/* The kernel keeps both files locked meanwhile. */
#define COPY_MAX ((int64_t)1 << 30)

static void ask(struct ws_request *request, void *out, int64_t most, struct waiter *waiter) {
    struct ws_call *call = call_begin(request->node, NULL, waiter);
    call->out = out;
    call->got = most;
    call_request(call, request);
}

static void on_measured(struct ws_request *request, const struct file_result *result) {
    const uint64_t *figures = result->figures;
    if (request->caller && !result->fault)
        *(struct statvfs *)request->caller->out =
            (struct statvfs){figures[0], figures[0], figures[1], figures[2],
                             figures[3], figures[4], figures[5], .f_namemax = FILES_NAME_MAX};
    call_conclude(request->caller,
                  result->fault && result->fault->code != EOPNOTSUPP ? result->fault : NULL);
}

void ws_measure_space(struct ws_node *node, struct statvfs *space, struct waiter *waiter) {
    if (!workspace_can(node->workspace, CAN_MANAGE_SPACE)) {
        waiter->wake(waiter, NULL);
        return;
    }
    while (!node->directory || !node_is_reachable(node, NULL))
        node = node->parent;
    ask(request_create(node, (struct file_op){.kind = OP_STATFS}, on_measured), space, 0, waiter);
}

/* Programs expect these errors and fall back, so they get no line in `errors`. */
static void on_answered(struct ws_request *request, const struct file_result *result) {
    struct ws_call *call = request->caller;
    int code = result->fault ? result->fault->code : 0;
    if (call && call->out && !code)
        *(int64_t *)call->out = (int64_t)MIN(result->figures[0], (uint64_t)call->got);
    (code == EOPNOTSUPP || code == EXDEV || code == ENXIO ? call_end
                                                          : call_conclude)(call, result->fault);
}

static void refuse(struct waiter *waiter, int code) {
    waiter->wake(waiter, &(struct fault){.code = code});
}

/* cp punches each hole that it has skipped, beyond what it has written so far. */
void ws_allocate(struct ws_file *file, int mode, int64_t offset, int64_t size,
                 struct waiter *waiter) {
    if (mode & FALLOC_FL_PUNCH_HOLE && file->node->pending &&
        offset >= node_predicted(file->node)->size)
        waiter->wake(waiter, NULL);
    else if (!workspace_can(file->node->workspace, CAN_MANAGE_SPACE))
        refuse(waiter, EOPNOTSUPP);
    else
        ask(file_request(file,
                         (struct file_op){OP_ALLOCATE, .offset = offset, .size = size, .how = mode},
                         on_answered),
            NULL, 0, waiter);
}

/* A cached source is refused: the caller then writes it, which shares the close's round trip. */
void ws_copy(struct ws_file *from, int64_t from_offset, struct ws_file *to, int64_t offset,
             int64_t size, int64_t *copied, struct waiter *waiter) {
    const struct workspace *workspace = to->node->workspace;
    if (from->node->workspace != workspace || !workspace_can(workspace, CAN_MANAGE_SPACE) ||
        ws_is_generated(from->node) || content_whole(from->node) || to->failure) {
        refuse(waiter, EOPNOTSUPP);
        return;
    }
    write_back_send(from->node, false);
    file_send_open(from);
    struct file_op op = {OP_COPY, .offset = offset, .size = MIN(size, COPY_MAX),
                         .how = from_offset};
    file_send_open(to);
    struct ws_request *request = file_request(to, op, on_answered);
    request->other_file = file_ref(from);
    ask(request, copied, op.size, waiter);
}

void ws_seek(struct ws_file *file, int64_t offset, int whence, int64_t *found,
             struct waiter *waiter) {
    const struct ws_node *node = file->node;
    int64_t size = node_predicted(node)->size;
    bool has_holes = node->pending || node->stat.blocks < size / BLOCK_SIZE;
    if (has_holes && workspace_can(node->workspace, CAN_MANAGE_SPACE) && !ws_is_generated(node) &&
        (file->state != FILE_DEFERRED || node_find_name(file->node))) {
        ask(file_request(file, (struct file_op){OP_SEEK, .offset = offset, .how = whence},
                         on_answered),
            found, INT64_MAX, waiter);
    } else if (offset < 0 || offset >= size) {
        refuse(waiter, ENXIO);
    } else {
        *found = whence == SEEK_DATA ? offset : size;
        waiter->wake(waiter, NULL);
    }
}
