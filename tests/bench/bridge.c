/*
 * bench-bridge URL DIRECTORY: the least that FUSE adds to a socket. It mounts one file, pty/new,
 * whose reads and writes are frames of one terminal. It checks nothing, and holds one frame.
 * With - for URL, its standard input is the socket, after the upgrade.
 */
#include "client.h"
#include "wire.h"

#include <err.h>
#include <fuse_lowlevel.h>
#include <glib.h>
#include <sys/epoll.h>

enum {
    DIRECTORY = 2,
    TERMINAL
};

static BIO *wire;
static struct frame frame;
static fuse_req_t reader;

static struct stat attributes_of(fuse_ino_t id) {
    return (struct stat){.st_ino = id, .st_mode = id == TERMINAL ? S_IFREG | 0600 : S_IFDIR | 0700};
}

static void look_up(fuse_req_t request, fuse_ino_t parent, const char *name G_GNUC_UNUSED) {
    fuse_reply_entry(request, &(struct fuse_entry_param){.ino = parent + 1,
                                                         .attr = attributes_of(parent + 1),
                                                         .attr_timeout = 3600});
}

static void get_attributes(fuse_req_t request, fuse_ino_t id,
                           struct fuse_file_info *file G_GNUC_UNUSED) {
    struct stat attributes = attributes_of(id);
    fuse_reply_attr(request, &attributes, 3600);
}

static void open_file(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED,
                      struct fuse_file_info *file) {
    file->direct_io = file->nonseekable = 1;
    fuse_reply_open(request, file);
}

static void answer_reader(void) {
    if (reader && frame.size > 0) {
        fuse_reply_buf(g_steal_pointer(&reader), frame.payload, frame.size);
        frame.size = 0;
    }
}

static void read_file(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, size_t size G_GNUC_UNUSED,
                      off_t offset G_GNUC_UNUSED, struct fuse_file_info *file G_GNUC_UNUSED) {
    reader = request;
    answer_reader();
}

static void write_file(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, const char *bytes,
                       size_t size, off_t offset G_GNUC_UNUSED,
                       struct fuse_file_info *file G_GNUC_UNUSED) {
    if (!wire_write(wire, OPCODE_BINARY, bytes, size, true) || BIO_flush(wire) <= 0)
        errx(EXIT_FAILURE, "cannot send");
    fuse_reply_write(request, size);
}

int main(int argc, char **argv) {
    static const struct fuse_lowlevel_ops operations = {.lookup = look_up,
                                                        .getattr = get_attributes,
                                                        .open = open_file,
                                                        .read = read_file,
                                                        .write = write_file};
    struct fuse_session *session = fuse_session_new(&(struct fuse_args)FUSE_ARGS_INIT(1, argv),
                                                    &operations, sizeof operations, NULL);
    if (argc != 3 || !session || fuse_session_mount(session, argv[2]) != 0)
        errx(EXIT_FAILURE, "usage: %s URL DIRECTORY", *argv);
    wire = g_str_equal(argv[1], "-") ? wire_open(0, NULL, true) : bare_connect(argv[1]);
    if (!wire_read(wire, &frame)) /* the prompt */
        errx(EXIT_FAILURE, "the connection ended");
    int device = fuse_session_fd(session), socket = (int)BIO_get_fd(wire, NULL),
        epoll = epoll_create1(0);
    epoll_ctl(epoll, EPOLL_CTL_ADD, device, &(struct epoll_event){EPOLLIN, .data.fd = device});
    epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &(struct epoll_event){EPOLLIN, .data.fd = socket});
    struct fuse_buf request = {0};
    for (struct epoll_event event; epoll_wait(epoll, &event, 1, -1) == 1;) {
        if (event.data.fd == socket && wire_read(wire, &frame))
            answer_reader();
        else if (event.data.fd == device && fuse_session_receive_buf(session, &request) > 0)
            fuse_session_process_buf(session, &request);
        else
            break;
    }
    return EXIT_SUCCESS;
}
