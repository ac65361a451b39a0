/* An open file's content, and where its holes are. */
#include "server.h"

#include <sys/param.h>
#include <unistd.h>

#define PIECE_SIZE (128 * 1024)

/* Its attributes are taken first, so that a change meanwhile is reported afterwards. */
int serve_read(struct file_request *request) {
    static uint8_t piece[PIECE_SIZE];
    uint64_t offset = request->fields[FIELD_OFFSET];
    uint64_t wanted = MIN(request->fields[FIELD_SIZE], INT64_MAX - offset);
    handles_show(request);
    for (uint64_t done = 0; done < wanted;) {
        ssize_t size = pread(request->handle->fd, piece, MIN(wanted - done, sizeof piece),
                             (off_t)(offset + done));
        if (size < 0 && errno != EAGAIN)
            return errno;
        if (size <= 0)
            break;
        server_send(
            &(struct wire_frame){FILES_CONTENT, request->id, .bytes = piece, .size = (size_t)size});
        done += (uint64_t)size;
    }
    return 0;
}

int serve_seek(struct file_request *request) {
    off_t found = lseek(request->handle->fd, (off_t)request->fields[FIELD_OFFSET],
                        (int)request->fields[FIELD_HOW]);
    request->done.fields[DONE_FIGURES] = (uint64_t)found;
    return outcome_of(found);
}
