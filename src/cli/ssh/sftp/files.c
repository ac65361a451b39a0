/*
 * Requests on open files and directories. The mount fetches ahead of reads and gathers writes, so a
 * block costs no round trip.
 */
#include "server.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define NAMES_SIZE (64 * 1024)
#define HALF_YEAR_SEC (182 * 86400)

enum {
    OPEN_READ = 1,
    OPEN_WRITE = 2,
    OPEN_APPEND = 4,
    OPEN_CREATE = 8,
    OPEN_TRUNCATE = 16,
    OPEN_EXCLUSIVE = 32,
};

struct sftp_handle {
    uint64_t number;
    int file;
    DIR *directory; /* which owns `file`; or NULL */
};

static int close_handle(struct sftp_handle *handle) {
    int outcome = handle->directory ? closedir(handle->directory) : close(handle->file);
    int code = errno;
    g_free(handle);
    return outcome == 0 ? 0 : code;
}

void sftp_handle_destroy(void *handle) {
    close_handle(handle);
}

static struct sftp_handle *find(const struct sftp_server *server, const uint64_t *number) {
    return g_hash_table_lookup(server->handles, number);
}

/* -1 for one that does not exist, which any call refuses. */
static int file_of(const struct sftp_server *server, const uint64_t *number) {
    return find(server, number) ? find(server, number)->file : -1;
}

static int open_as(struct sftp_server *server, const struct sftp_request *request, int flags) {
    const struct sftp_attributes *wanted = &request->attributes;
    if (g_hash_table_size(server->handles) >= SFTP_HANDLES_MAX)
        return EMFILE;
    g_autofree char *place = sftp_locate(server, request->paths[0]);
    mode_t mode = wanted->present & SFTP_HAS_MODE ? wanted->mode : 0666;
    int file = place ? openat(server->sandbox, place, flags, mode) : -1;
    if (file < 0)
        return errno;
    struct sftp_handle *handle = g_new(struct sftp_handle, 1);
    *handle = (struct sftp_handle){++server->last_handle, file,
                                   flags & O_DIRECTORY ? fdopendir(file) : NULL};
    g_hash_table_insert(server->handles, &handle->number, handle);
    sftp_reply_handle(server->reply, request->id, handle->number);
    return 0;
}

int sftp_open(struct sftp_server *server, const struct sftp_request *request) {
    uint64_t how = request->numbers[0];
    int access = !(how & OPEN_WRITE) ? O_RDONLY : how & OPEN_READ ? O_RDWR : O_WRONLY;
    return open_as(server, request,
                   access | (how & OPEN_APPEND ? O_APPEND : 0) | (how & OPEN_CREATE ? O_CREAT : 0) |
                       (how & OPEN_TRUNCATE ? O_TRUNC : 0) | (how & OPEN_EXCLUSIVE ? O_EXCL : 0));
}

int sftp_open_directory(struct sftp_server *server, const struct sftp_request *request) {
    return open_as(server, request, O_RDONLY | O_DIRECTORY);
}

int sftp_close(struct sftp_server *server, const struct sftp_request *request) {
    struct sftp_handle *handle = find(server, request->handles);
    return g_hash_table_steal(server->handles, request->handles) ? close_handle(handle) : EBADF;
}

int sftp_read(struct sftp_server *server, const struct sftp_request *request) {
    GByteArray *reply = server->reply;
    guint size = (guint)MIN(request->numbers[1], SFTP_DATA_MAX);
    sftp_begin_reply(reply, SFTP_REPLY_DATA, request->id);
    guint start = reply->len + 4;
    g_byte_array_set_size(reply, start + size);
    ssize_t count = pread(file_of(server, request->handles), reply->data + start, size,
                          (off_t)request->numbers[0]);
    if (count < 0 || (count == 0 && size > 0))
        return count < 0 ? errno : SFTP_END_OF_FILE;
    g_byte_array_set_size(reply, start + (guint)count);
    sftp_set_number(reply, start - 4, (uint32_t)count);
    return 0;
}

int sftp_write(struct sftp_server *server, const struct sftp_request *request) {
    int file = file_of(server, request->handles);
    for (size_t done = 0; done < request->data_size;) {
        ssize_t count = pwrite(file, request->data + done, request->data_size - done,
                               (off_t)(request->numbers[0] + done));
        if (count < 0)
            return errno;
        done += (size_t)count;
    }
    return file < 0 ? EBADF : 0;
}

/* As `ls -l` has it, which is what sftp shows. */
static char *describe(const char *name, const struct stat *status) {
    char mode[] = "?rwxrwxrwx";
    mode[0] = "?pc?d?b?-?l?s???"[IFTODT(status->st_mode)];
    for (size_t i = 1; i < strlen(mode); i++) {
        if (!(status->st_mode & S_IRUSR >> (i - 1)))
            mode[i] = '-';
    }
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(status->st_mtime);
    int64_t age = g_get_real_time() / G_USEC_PER_SEC - status->st_mtime;
    g_autofree char *when =
        time ? g_date_time_format(time,
                                  age >= 0 && age < HALF_YEAR_SEC ? "%b %_d %H:%M" : "%b %_d  %Y")
             : NULL;
    return g_strdup_printf("%s %4ju %-8u %-8u %8jd %s %s", mode, (uintmax_t)status->st_nlink,
                           status->st_uid, status->st_gid, (intmax_t)status->st_size,
                           when ? when : "?", name);
}

int sftp_read_directory(struct sftp_server *server, const struct sftp_request *request) {
    struct sftp_handle *handle = find(server, request->handles);
    GByteArray *reply = server->reply;
    uint32_t count = 0;
    if (!handle || !handle->directory)
        return EBADF;
    sftp_begin_reply(reply, SFTP_REPLY_NAMES, request->id);
    guint count_at = reply->len;
    sftp_put_number(reply, 0, 4);
    while (reply->len < NAMES_SIZE) {
        errno = 0;
        const struct dirent *entry = readdir(handle->directory);
        struct stat status;
        if (!entry && (errno || count == 0))
            return errno ? errno : SFTP_END_OF_FILE;
        if (!entry)
            break;
        if (g_str_equal(entry->d_name, "..")) /* at the top of a tree, that is not the guest's */
            continue;
        if (fstatat(handle->file, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
            if (errno != ENOENT) /* else the guest has just removed it */
                return errno;
            continue;
        }
        g_autofree char *line = describe(entry->d_name, &status);
        sftp_put_text(reply, entry->d_name);
        sftp_put_text(reply, line);
        sftp_put_attributes(reply, &status);
        count++;
    }
    sftp_set_number(reply, count_at, count);
    return 0;
}

int sftp_stat_handle(struct sftp_server *server, const struct sftp_request *request) {
    struct stat status;
    if (fstat(file_of(server, request->handles), &status) != 0)
        return errno;
    sftp_begin_reply(server->reply, SFTP_REPLY_ATTRIBUTES, request->id);
    sftp_put_attributes(server->reply, &status);
    return 0;
}

int sftp_set_handle(struct sftp_server *server, const struct sftp_request *request) {
    const struct sftp_attributes *wanted = &request->attributes;
    const struct timespec times[] = {{wanted->atime, 0}, {wanted->mtime, 0}};
    int file = file_of(server, request->handles);
    struct stat status;
    if (file < 0)
        return EBADF;
    bool is_set =
        (!(wanted->present & SFTP_HAS_OWNER) ||
         (fstat(file, &status) == 0 && sftp_keeps_owner(wanted, &status))) &&
        (!(wanted->present & SFTP_HAS_SIZE) || ftruncate(file, (off_t)wanted->size) == 0) &&
        (!(wanted->present & SFTP_HAS_MODE) || fchmod(file, wanted->mode) == 0) &&
        (!(wanted->present & SFTP_HAS_TIMES) || futimens(file, times) == 0);
    return is_set ? 0 : errno;
}

int sftp_sync(struct sftp_server *server, const struct sftp_request *request) {
    return fsync(file_of(server, request->handles)) == 0 ? 0 : errno;
}

/* A length of 0 means all the rest. */
int sftp_copy(struct sftp_server *server, const struct sftp_request *request) {
    int from = file_of(server, &request->handles[0]), to = file_of(server, &request->handles[1]);
    off_t from_offset = (off_t)request->numbers[0], to_offset = (off_t)request->numbers[2];
    uint64_t left = request->numbers[1] ? request->numbers[1] : INT64_MAX;
    if (from == to)
        return EINVAL;
    for (ssize_t count; left > 0; left -= (uint64_t)count) {
        count = copy_file_range(from, &from_offset, to, &to_offset, MIN(left, G_MAXINT32), 0);
        if (count <= 0)
            return count < 0 ? errno : request->numbers[1] ? SFTP_END_OF_FILE : 0;
    }
    return 0;
}
