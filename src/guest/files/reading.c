/* Reading files, and the handles that keep one readable once it is replaced or removed. */
#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#define PIECE_SIZE (128 * 1024)

static struct open_handle {
    uint64_t number;
    int fd;
} handles[FILES_HANDLES_MAX];
static size_t count;

static struct open_handle *find(uint64_t number) {
    for (size_t i = count; i > 0; i--) {
        if (handles[i - 1].number == number)
            return &handles[i - 1];
    }
    return NULL;
}

int handles_find(uint64_t handle) {
    return find(handle) ? find(handle)->fd : -1;
}

static void release(uint64_t number) {
    struct open_handle *handle = find(number);
    if (!handle)
        return;
    close(handle->fd);
    *handle = handles[--count];
}

int serve_release(const struct file_request *request) {
    release(request->frame->fields[FIELD_HANDLE]);
    return 0;
}

bool handles_keep(uint64_t handle, int fd) {
    release(handle);
    if (handle && count < FILES_HANDLES_MAX)
        handles[count++] = (struct open_handle){handle, fd};
    else
        close(fd);
    return find(handle) != NULL;
}

/* It looks first, as even opening a device can have an effect. */
int reading_open(const struct file_request *request, int *fd) {
    struct file_place place;
    struct stat status;
    uint64_t inode = request->frame->fields[FIELD_INODE];
    int code = *request->path ? paths_find(request->path, &place) : ESTALE;
    if (code)
        return code;
    code = fstatat(place.directory, place.name, &status, AT_SYMLINK_NOFOLLOW) != 0 ? errno : 0;
    if (!code && (!S_ISREG(status.st_mode) ||
                  (inode && inode != listing_identity(place.directory, place.name, &status))))
        code = inode ? ESTALE : ENOENT;
    if (!code && (*fd = openat(place.directory, place.name,
                               O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0)
        code = errno;
    close(place.directory);
    return code;
}

static int send_content(const struct file_request *request, int fd) {
    static uint8_t piece[PIECE_SIZE];
    const uint64_t *fields = request->frame->fields;
    for (uint64_t done = 0; done < fields[FIELD_SIZE];) {
        ssize_t size = pread(fd, piece, MIN(fields[FIELD_SIZE] - done, sizeof piece),
                             (off_t)(fields[FIELD_OFFSET] + done));
        if (size < 0 && errno != EAGAIN)
            return errno;
        if (size <= 0)
            break;
        server_send(&(struct wire_frame){FILES_CONTENT, request->frame->id, .bytes = piece,
                                         .size = (size_t)size});
        done += (uint64_t)size;
    }
    return 0;
}

/* Its attributes are taken first, so that a change meanwhile shows as a newer version. */
int serve_read(const struct file_request *request) {
    uint64_t handle = request->frame->fields[FIELD_HANDLE];
    int fd = handles_find(handle);
    bool is_new = fd < 0;
    int code = is_new ? reading_open(request, &fd) : 0;
    if (code)
        return code;
    struct stat status;
    if (fstat(fd, &status) != 0)
        code = errno;
    else if (!(code = send_content(request, fd)))
        listing_show_open(request->frame->id, fd, &status);
    if (is_new && (code || !handle))
        close(fd);
    else if (is_new && !handles_keep(handle, fd))
        code = EMFILE;
    return code;
}
