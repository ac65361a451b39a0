/*
 * A change of `write_behind` may arrive late, or again from the next mount. A guard keeps it off
 * what the guest has changed since. A mark, one byte at the change's number in a file for its
 * journal, keeps it from being made twice. Where no mark can be kept, the guards still hold.
 */
#include "server.h"

#include "miosafs/guest/home.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum change_mark {
    MARK_NONE,
    MARK_BEGUN,
    MARK_MADE
};

static uint64_t journal;
static int marks = -1;

int guards_check(const struct file_request *request, int directory, const char *name,
                 enum files_field field) {
    const uint64_t *values = request->fields + field;
    struct file_guard guard = {values[0], values[1], values[2]};
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0)
        return errno;
    /* Some filesystems keep only whole seconds. */
    uint64_t grain = status.st_mtim.tv_nsec == 0 ? 1000000000 : 1;
    bool holds = S_ISREG(status.st_mode) && guard.size == (uint64_t)status.st_size &&
                 guard.mtime - file_guard_time(status.st_mtim) < grain &&
                 (!guard.ctime || guard.ctime == file_guard_time(status.st_ctim));
    return holds ? 0 : FILES_CONFLICT;
}

static void set_mark(const struct file_request *request, enum change_mark mark) {
    uint8_t byte = (uint8_t)mark;
    if (pwrite(marks, &byte, 1, (off_t)request->fields[FIELD_NUMBER]) != 1) {
        close(marks);
        marks = -1;
    }
}

/* The killed mount's server may still be at work, hence the lock. */
int guards_begin_change(const struct file_request *request) {
    uint8_t mark = MARK_NONE;
    if (!request->fields[FIELD_NUMBER])
        return 0;
    if (journal != request->fields[FIELD_JOURNAL]) {
        close(marks);
        journal = request->fields[FIELD_JOURNAL];
        marks = open(home_journal_path(journal), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    }
    if (flock(marks, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return FILES_IN_DOUBT;
    if (pread(marks, &mark, 1, (off_t)request->fields[FIELD_NUMBER]) < 1 || mark == MARK_NONE)
        set_mark(request, MARK_BEGUN);
    flock(marks, LOCK_UN);
    return mark == MARK_NONE ? 0 : mark == MARK_MADE ? EALREADY : FILES_IN_DOUBT;
}

/* One that failed stays begun, so that the next mount keeps its data. */
void guards_end_change(const struct file_request *request, int code) {
    if (request->fields[FIELD_NUMBER] && !code)
        set_mark(request, MARK_MADE);
}

int serve_forget_journal(struct file_request *request) {
    unlink(home_journal_path(request->fields[FIELD_JOURNAL]));
    return 0;
}
