#include "miosafs/base/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <uv.h>

int disk_open_spool(const char *state_dir, struct fault *fault) {
    g_autofree char *path = g_build_filename(state_dir, ".spool-XXXXXX", NULL);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        fault_set_disk(fault, errno, "making a spool file");
    else
        unlink(path);
    return fd;
}

static void free_request(uv_fs_t *request) {
    uv_fs_req_cleanup(request);
    g_free(request);
}

void disk_close_spool(int fd) {
    if (fd >= 0)
        uv_fs_close(uv_default_loop(), g_new(uv_fs_t, 1), fd, free_request);
}

bool disk_write(int fd, const void *bytes, size_t size, int64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t wrote = pwrite(fd, (const char *)bytes + done, size - done, offset + (off_t)done);
        if (wrote < 0)
            return false;
        done += (size_t)wrote;
    }
    return true;
}
