#include "miosafs/base/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>
#include <uv.h>

/* A cache leaves a tenth of the disk to others, or this much if that is less. */
#define RESERVE_MAX ((uint64_t)2 << 30)

static GMutex expendable_lock;
static GQueue expendable; /* descriptors, plus one: of caches, and of files that are being closed */
static GRWLock emptying_lock;

static int open_nameless(const char *state_dir) {
    int fd = open(state_dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    /* Homes on NFS have no O_TMPFILE. */
    g_autofree char *path = g_build_filename(state_dir, ".spool-XXXXXX", NULL);
    if ((fd = mkostemp(path, O_CLOEXEC)) >= 0)
        unlink(path);
    return fd;
}

int disk_open(const char *state_dir, struct fault *fault) {
    int fd = open_nameless(state_dir);
    if (fd < 0 && disk_make_room(errno))
        fd = open_nameless(state_dir);
    if (fd < 0)
        fault_set_disk(fault, errno, "making a spool file");
    return fd;
}

static void add_expendable(int fd) {
    g_mutex_lock(&expendable_lock);
    g_queue_push_tail(&expendable, GINT_TO_POINTER(fd + 1));
    g_mutex_unlock(&expendable_lock);
}

int disk_open_expendable(const char *state_dir) {
    int fd = open_nameless(state_dir);
    if (fd >= 0)
        add_expendable(fd);
    return fd;
}

/* It leaves the queue before it is emptied. */
bool disk_is_intact(int fd) {
    g_mutex_lock(&expendable_lock);
    bool is_intact = g_queue_find(&expendable, GINT_TO_POINTER(fd + 1)) != NULL;
    g_mutex_unlock(&expendable_lock);
    return is_intact;
}

static void close_on_pool(uv_work_t *work) {
    int fd = GPOINTER_TO_INT(work->data);
    /* Whoever lacks room meanwhile must wait for this room. */
    g_rw_lock_reader_lock(&emptying_lock);
    g_mutex_lock(&expendable_lock);
    g_queue_remove_all(&expendable, GINT_TO_POINTER(fd + 1));
    g_mutex_unlock(&expendable_lock);
    close(fd);
    g_rw_lock_reader_unlock(&emptying_lock);
}

static void free_work(uv_work_t *work, int status G_GNUC_UNUSED) {
    g_free(work);
}

void disk_close(int fd) {
    if (fd < 0)
        return;
    uv_work_t *work = g_new(uv_work_t, 1);
    work->data = GINT_TO_POINTER(fd);
    add_expendable(fd);
    uv_queue_work(uv_default_loop(), work, close_on_pool, free_work);
}

bool disk_write(int fd, const void *bytes, size_t size, int64_t offset) {
    bool made_room = false;
    for (size_t done = 0; done < size;) {
        ssize_t wrote = pwrite(fd, (const char *)bytes + done, size - done, offset + (off_t)done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (made_room || !(made_room = disk_make_room(errno)))
            return false;
    }
    return true;
}

bool disk_read(int fd, void *bytes, size_t size, int64_t offset, int flags) {
    for (size_t done = 0; done < size;) {
        struct iovec rest = {(char *)bytes + done, size - done};
        ssize_t count = preadv2(fd, &rest, 1, offset + (off_t)done, flags);
        if (count <= 0) {
            errno = count < 0 ? errno : EIO;
            return false;
        }
        done += (size_t)count;
    }
    return true;
}

bool disk_give_name(int fd, const char *path) {
    g_autofree char *source = g_strdup_printf("/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static bool has_room(const char *state_dir, int64_t size) {
    struct statvfs disk;
    /* Some filesystems give no figures. */
    return statvfs(state_dir, &disk) != 0 || disk.f_blocks == 0 ||
           (uint64_t)size <= (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
}

bool disk_has_room_to_spare(const char *state_dir) {
    struct statvfs disk;
    return statvfs(state_dir, &disk) == 0 &&
           disk.f_bavail * disk.f_frsize > MIN(disk.f_blocks * disk.f_frsize / 10, RESERVE_MAX);
}

bool disk_check_room(const char *state_dir, int64_t size, struct fault *fault) {
    if (has_room(state_dir, size) || (disk_make_room(ENOSPC) && has_room(state_dir, size)))
        return true;
    g_autofree char *action = g_strdup_printf("spooling %" G_GINT64_FORMAT " bytes", size);
    return fault_set_disk(fault, ENOSPC, action);
}

static int take_any(void) {
    g_mutex_lock(&expendable_lock);
    int fd = GPOINTER_TO_INT(g_queue_pop_head(&expendable)) - 1;
    g_mutex_unlock(&expendable_lock);
    return fd;
}

bool disk_make_room(int code) {
    if (code != ENOSPC && code != EDQUOT)
        return false;
    /* The lock keeps each descriptor open, without making the loop wait for the disk. */
    g_rw_lock_writer_lock(&emptying_lock);
    for (int fd; (fd = take_any()) >= 0;) {
        struct stat file;
        if (fstat(fd, &file) == 0 && file.st_nlink == 0 && ftruncate(fd, 0) != 0)
            g_warning("a spool file could not be emptied: %s", g_strerror(errno));
    }
    g_rw_lock_writer_unlock(&emptying_lock);
    errno = code;
    return true;
}
