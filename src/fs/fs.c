/* The connection to the kernel. */
#include "miosafs/fs/calls.h"
#include "miosafs/fs/eviction.h"
#include "miosafs/fs/handle.h"
#include "miosafs/fs/parked.h"
#include "miosafs/fs/temporary.h"
#include "miosafs/fs/workspace.h"

#include <errno.h>
#include <linux/fuse.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

/* Enough to keep up with a flooding socket, and few enough to keep the sockets served. */
#define REQUESTS_PER_WAKE 16

struct fs *fs_create(const struct fs_settings *settings, struct fuse_args *arguments) {
    struct fs *fs = g_new0(struct fs, 1);
    fs->settings = *settings;
    fs->session = fuse_session_new(arguments, &fs_operations, sizeof fs_operations, fs);
    if (!fs->session) {
        g_free(fs);
        return NULL;
    }
    fs->nodes = node_table_create(fs);
    fs->eviction = eviction_create(fs);
    return fs;
}

static ssize_t read_device(int fd, void *buffer, size_t size, void *context G_GNUC_UNUSED) {
    return read(fd, buffer, size);
}

/* libfuse 3.14 drops PARALLEL_DIROPS, so one parked lookup would block its siblings unkillably. */
static ssize_t write_device(int fd, struct iovec *parts, int count, void *context) {
    struct fs *fs = context;
    if (fs->answering_init && count == 2) {
        ((struct fuse_init_out *)parts[1].iov_base)->flags |= FUSE_PARALLEL_DIROPS;
        fs->answering_init = false;
    }
    return writev(fd, parts, count);
}

bool fs_mount(struct fs *fs, const char *mount_point) {
    static const struct fuse_custom_io device = {.writev = write_device, .read = read_device};
    fs->mounted = fuse_session_mount(fs->session, mount_point) == 0;
    fs->mounted_at = g_get_real_time() / G_USEC_PER_SEC;
    if (!fs->mounted)
        return false;
    /*
     * A dying process's files are released from the highest down. auto_unmount's helper wakes when
     * its socket goes, and gives up unless the device has gone before.
     */
    int low_fd = fuse_session_fd(fs->session);
    int fd = fcntl(low_fd, F_DUPFD_CLOEXEC, low_fd);
    return fuse_session_custom_io(fs->session, &device, fd) == 0 && close(low_fd) == 0;
}

static void on_device(uv_poll_t *device, int status, int events G_GNUC_UNUSED) {
    struct fs *fs = CONTAINER_OF(device, struct fs, device);
    eviction_schedule(fs->eviction);
    for (int count = 0; status == 0 && count < REQUESTS_PER_WAKE; count++) {
        int size = fuse_session_receive_buf(fs->session, &fs->request);
        if (size == -EAGAIN || size == -EINTR)
            return;
        if (size <= 0)
            status = UV_EOF;
        else
            fuse_session_process_buf(fs->session, &fs->request);
    }
    if (status != 0) {
        uv_poll_stop(device);
        fs->unmounted(fs->context);
    }
}

void fs_serve(struct fs *fs, struct account *account, void (*unmounted)(void *context),
              void *context) {
    fs->account = account;
    fs->unmounted = unmounted;
    fs->context = context;
    fs->workspaces = workspace_tree_create(fs);
    fs->serving = true;
    uv_poll_init(uv_default_loop(), &fs->device, fuse_session_fd(fs->session));
    uv_poll_start(&fs->device, UV_READABLE, on_device);
}

void fs_stop(struct fs *fs) {
    if (fs->serving) {
        fs->serving = false;
        uv_close((uv_handle_t *)&fs->device, NULL);
        eviction_stop(fs->eviction);
        parked_abandon_all(fs);
        handles_destroy_all(fs);
        listings_destroy_all(fs);
        temporaries_remove_all(fs);
        workspace_tree_stop(fs->workspaces);
    }
    g_clear_pointer(&fs->nodes, node_table_destroy);
    if (fs->mounted)
        fuse_session_unmount(fs->session);
    fs->mounted = false;
}

void fs_destroy(struct fs *fs) {
    if (!fs)
        return;
    fs_stop(fs);
    if (fs->workspaces)
        workspace_tree_destroy(fs->workspaces);
    eviction_destroy(fs->eviction);
    fuse_session_destroy(fs->session);
    free(fs->request.mem);
    g_free(fs);
}
