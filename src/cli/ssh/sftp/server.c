/* Reads requests, and answers each in turn. */
#include "server.h"

#include "miosafs/cli/client/start.h"
#include "miosafs/cli/common/log.h"
#include "miosafs/cli/ssh/sftp/sftp.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define VERSION 3
#define FIRST_REQUESTS_US (5 * G_TIME_SPAN_SECOND)

static int greet(struct sftp_server *server, const struct sftp_request *request G_GNUC_UNUSED) {
    sftp_begin_reply(server->reply, SFTP_REPLY_VERSION, VERSION);
    sftp_put_extensions(server->reply);
    return 0;
}

static int tell_limits(struct sftp_server *server, const struct sftp_request *request) {
    static const uint64_t limits[] = {SFTP_PACKET_MAX, SFTP_DATA_MAX, SFTP_DATA_MAX,
                                      SFTP_HANDLES_MAX};
    sftp_begin_reply(server->reply, SFTP_REPLY_EXTENDED, request->id);
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        sftp_put_number(server->reply, limits[i], 8);
    return 0;
}

static sftp_handler *const handlers[SFTP_OPERATION_COUNT] = {
    [SFTP_INIT] = greet,
    [SFTP_OPEN] = sftp_open,
    [SFTP_CLOSE] = sftp_close,
    [SFTP_READ] = sftp_read,
    [SFTP_WRITE] = sftp_write,
    [SFTP_LSTAT] = sftp_stat,
    [SFTP_FSTAT] = sftp_stat_handle,
    [SFTP_SETSTAT] = sftp_set,
    [SFTP_FSETSTAT] = sftp_set_handle,
    [SFTP_OPENDIR] = sftp_open_directory,
    [SFTP_READDIR] = sftp_read_directory,
    [SFTP_REMOVE] = sftp_remove,
    [SFTP_MKDIR] = sftp_make_directory,
    [SFTP_RMDIR] = sftp_remove,
    [SFTP_REALPATH] = sftp_real_path,
    [SFTP_STAT] = sftp_stat,
    [SFTP_RENAME] = sftp_rename,
    [SFTP_READLINK] = sftp_read_link,
    [SFTP_SYMLINK] = sftp_make_link,
    [SFTP_POSIX_RENAME] = sftp_rename,
    [SFTP_STATVFS] = sftp_stat_filesystem,
    [SFTP_HARDLINK] = sftp_rename,
    [SFTP_FSYNC] = sftp_sync,
    [SFTP_LSETSTAT] = sftp_set,
    [SFTP_LIMITS] = tell_limits,
    [SFTP_COPY_DATA] = sftp_copy,
};

/* Most clients show no more than "Failure" for these. A run of the same one gets one line. */
static void explain(int code, int *last_code, const char *sandbox) {
    static const int codes[] = {EHOSTDOWN, EHOSTUNREACH, ETIMEDOUT, ECONNRESET, ECONNABORTED,
                                ENOTCONN,  ENOSPC,       EDQUOT,    ENOTSUP,    EIO};
    for (size_t i = 0; i < G_N_ELEMENTS(codes) && code != *last_code; i++) {
        if (code != codes[i])
            continue;
        struct fault fault;
        g_autofree char *cure = g_strdup_printf("see %s/errors", sandbox);
        fault_set(&fault, code, cure, "sftp: %s", g_strerror(code));
        log_failure(&fault);
        *last_code = code;
    }
}

static int answer(struct sftp_server *server, const uint8_t *packet, size_t size) {
    struct sftp_request request;
    g_byte_array_set_size(server->reply, 0);
    int code = !sftp_parse(packet, size, &request) ? EBADMSG
               : handlers[request.operation]       ? handlers[request.operation](server, &request)
                                                   : ENOSYS;
    if (code || server->reply->len == 0)
        sftp_reply_status(server->reply, request.id, code);
    sftp_end_reply(server->reply);
    /* The mount may know the others' answers without the guest. */
    if (!code && request.paths[0] && request.operation != SFTP_REALPATH &&
        request.operation != SFTP_STAT && request.operation != SFTP_LSTAT)
        server->may_wake_until = 0;
    sftp_request_finish(&request);
    return code;
}

/*
 * The start of a session wakes the sandbox, as that of a command does. The mount may learn only
 * from a request that it sleeps, so the first ones may still wake it. Later ones never do.
 */
static int answer_waking(struct sftp_server *server, const char *sandbox, const uint8_t *packet,
                         size_t size) {
    bool may_wake = g_get_monotonic_time() < server->may_wake_until;
    int code = answer(server, packet, size);
    if (code != EHOSTDOWN || !may_wake)
        return code;
    server->may_wake_until = 0;
    return client_wake(sandbox, &(struct fault){0}) ? answer(server, packet, size) : code;
}

int sftp_serve(const char *sandbox) {
    static uint8_t packet[SFTP_PACKET_MAX];
    g_autoptr(GHashTable) handles =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, sftp_handle_destroy);
    g_autoptr(GByteArray) reply = g_byte_array_new();
    struct sftp_server server = {open(sandbox, O_PATH), handles, .reply = reply};
    struct fault fault;
    int last_code = 0;
    if (server.sandbox < 0)
        fault_set(&fault, errno, "connect again", "%s: %s", sandbox, g_strerror(errno));
    if (server.sandbox < 0 || (!client_is_running(sandbox) && !client_wake(sandbox, &fault)))
        return log_exit(&fault, CLIENT_FAILED);
    server.may_wake_until = g_get_monotonic_time() + FIRST_REQUESTS_US;
    umask(S_IWGRP | S_IWOTH);
    for (uint32_t size; fread(&size, sizeof size, 1, stdin) == 1;) {
        size = GUINT32_FROM_BE(size);
        if (size > sizeof packet) {
            fault_set(&fault, EMSGSIZE, "use a smaller buffer", "sftp: a request is over %d KiB",
                      SFTP_PACKET_MAX >> 10);
            return log_exit(&fault, CLIENT_FAILED);
        }
        if (fread(packet, 1, size, stdin) != size)
            break;
        explain(answer_waking(&server, sandbox, packet, size), &last_code, sandbox);
        /* A client that has left may still have sent requests. */
        client_write_all(STDOUT_FILENO, (char *)reply->data, reply->len);
    }
    return 0;
}
