#include "miosafs/local/jail/message.h"

#include "miosafs/local/limits.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define REQUEST_TYPE "(uayaayaayqqu)"
#define REQUEST_FORMAT "(u^ay^aay^aayqqu)"

void fd_clear(int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

void jail_request_clear(struct jail_request *request) {
    g_clear_pointer(&request->path, g_free);
    g_clear_pointer(&request->arguments, g_strfreev);
    g_clear_pointer(&request->environment, g_strfreev);
}

void jail_request_run_script(struct jail_request *request, const char *script) {
    const char *words[] = {"/bin/sh", "-c", "--", script, NULL};
    request->arguments = g_strdupv((char **)words);
}

GBytes *jail_request_encode(const struct jail_request *request) {
    char *none[] = {NULL};
    g_autoptr(GVariant) value = g_variant_ref_sink(
        g_variant_new(REQUEST_FORMAT, request->kind, request->path ? request->path : "",
                      request->arguments ? request->arguments : none,
                      request->environment ? request->environment : none, request->size.ws_col,
                      request->size.ws_row, request->timeout_seconds));
    return g_variant_get_data_as_bytes(value);
}

bool jail_request_decode(GBytes *bytes, struct jail_request *request) {
    *request = (struct jail_request){0};
    g_autoptr(GVariant) value =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(REQUEST_TYPE), bytes, FALSE));
    if (!g_variant_is_normal_form(value))
        return false;
    guint32 kind;
    g_variant_get(value, REQUEST_FORMAT, &kind, &request->path, &request->arguments,
                  &request->environment, &request->size.ws_col, &request->size.ws_row,
                  &request->timeout_seconds);
    if (kind >= JAIL_KIND_COUNT)
        return false;
    request->kind = kind;
    return request->arguments[0] || (kind != JAIL_EXEC && kind != JAIL_TERMINAL);
}

union jail_fd_space {
    char bytes[CMSG_SPACE(REPORT_FDS * sizeof(int))];
    struct cmsghdr header;
};

bool report_send(int socket, struct jail_report report) {
    int32_t numbers[] = {report.error, report.exit_code};
    struct iovec data = {numbers, sizeof numbers};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    union jail_fd_space space = {0};
    if (report.fds[0] >= 0) {
        size_t length = (report.fds[1] >= 0 ? 2 : 1) * sizeof(int);
        space.header.cmsg_len = CMSG_LEN(length);
        space.header.cmsg_level = SOL_SOCKET;
        space.header.cmsg_type = SCM_RIGHTS;
        memcpy(space.bytes + CMSG_LEN(0), report.fds, length);
        message.msg_control = &space;
        message.msg_controllen = CMSG_SPACE(length);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) >= 0;
}

bool report_receive(int socket, struct jail_report *report) {
    int32_t numbers[2] = {0};
    struct iovec data = {numbers, sizeof numbers};
    union jail_fd_space space = {0};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    *report = REPORT_OF(numbers[0]);
    report->exit_code = numbers[1];
    if (length >= 0 && message.msg_controllen > 0 && space.header.cmsg_type == SCM_RIGHTS)
        memcpy(report->fds, space.bytes + CMSG_LEN(0),
               MIN(space.header.cmsg_len - CMSG_LEN(0), sizeof report->fds));
    if (length == sizeof numbers && !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return true;
    report_close_fds(report);
    return false;
}

void report_close_fds(struct jail_report *report) {
    for (size_t i = 0; i < REPORT_FDS; i++)
        fd_clear(&report->fds[i]);
}

void jail_finish(struct jail_operation *operation) {
    for (size_t i = 0; i < REPORT_FDS; i++)
        fd_clear(&operation->fds[i]);
    fd_clear(&operation->socket);
}

bool message_socket_pair(int ends[2]) {
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    struct timeval timeout = {.tv_sec = GUEST_ANSWER_SECONDS};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    return true;
}

/* A request can outgrow a datagram, so it travels as a file in memory. */
int jail_request_send(int control, const struct jail_request *request) {
    int ends[2];
    if (!message_socket_pair(ends))
        return -1;
    g_autoptr(GBytes) bytes = jail_request_encode(request);
    gsize length;
    const void *data = g_bytes_get_data(bytes, &length);
    struct jail_report envelope = {.fds = {ends[1], memfd_create("request", MFD_CLOEXEC)}};
    if (envelope.fds[1] < 0 || write(envelope.fds[1], data, length) != (ssize_t)length ||
        !report_send(control, envelope))
        fd_clear(&ends[0]);
    report_close_fds(&envelope);
    return ends[0];
}

int jail_request_receive(int control, struct jail_request *request) {
    *request = (struct jail_request){0};
    struct jail_report envelope;
    if (!report_receive(control, &envelope))
        return -1;
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(envelope.fds[1], FALSE, NULL);
    g_autoptr(GBytes) bytes = file ? g_mapped_file_get_bytes(file) : NULL;
    fd_clear(&envelope.fds[1]);
    if (!bytes || !jail_request_decode(bytes, request))
        fd_clear(&envelope.fds[0]);
    return envelope.fds[0];
}
