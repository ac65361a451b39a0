/*
 * Locks belong to a handle's open file description. The mount opens one for each owner of fcntl
 * locks, so that its processes exclude each other as well as the guest's.
 */
#include "server.h"

#include <fcntl.h>
#include <sys/file.h>

static struct flock range_of(const uint64_t *fields) {
    return (struct flock){.l_type = (short)fields[FIELD_HOW],
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)fields[FIELD_OFFSET],
                          .l_len = (off_t)fields[FIELD_SIZE]};
}

static int take(int fd, const uint64_t *fields, bool blocks) {
    struct flock range = range_of(fields);
    int how = range.l_type == F_UNLCK ? LOCK_UN : range.l_type == F_RDLCK ? LOCK_SH : LOCK_EX;
    if (fields[FIELD_OPTIONS] & FILE_USES_FLOCK)
        return outcome_of(flock(fd, how | (blocks ? 0 : LOCK_NB)));
    int code = outcome_of(fcntl(fd, blocks ? F_OFD_SETLKW : F_OFD_SETLK, &range));
    return code == EACCES ? EAGAIN : code;
}

static int await_turn(struct file_work *work) {
    return take(work->fd, work->fields, true);
}

int serve_lock(struct file_request *request) {
    int code = take(request->handle->fd, request->fields, false);
    if (code == EAGAIN && request->options & FILE_BLOCKS)
        return workers_run(request, request->handle->fd, -1, await_turn);
    if (code)
        return code;
    reports_send(NULL); /* what the lock's last owner did, up to a moment ago */
    handles_show(request);
    return 0;
}

int serve_test_lock(struct file_request *request) {
    struct flock range = range_of(request->fields);
    int code = outcome_of(fcntl(request->handle->fd, F_OFD_GETLK, &range));
    uint64_t *figures = &request->done.fields[DONE_FIGURES];
    figures[0] = (uint64_t)range.l_type;
    figures[1] = (uint64_t)range.l_start;
    figures[2] = (uint64_t)range.l_len;
    return code;
}
