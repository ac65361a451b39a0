#include "miosafs/cli/ssh/sftp/packet.h"

#include <errno.h>
#include <string.h>

#define TYPE_EXTENDED 200
#define HANDLE_SIZE 8

/* What follows a request's id: a path, a handle, a number of 4 or 8 bytes, data, attributes. */
static const struct {
    const char *fields, *extension, *version;
} forms[SFTP_OPERATION_COUNT] = {
    [SFTP_INIT] = {.fields = ""},
    [SFTP_OPEN] = {.fields = "p4a"},
    [SFTP_CLOSE] = {.fields = "h"},
    [SFTP_READ] = {.fields = "h84"},
    [SFTP_WRITE] = {.fields = "h8d"},
    [SFTP_LSTAT] = {.fields = "p"},
    [SFTP_FSTAT] = {.fields = "h"},
    [SFTP_SETSTAT] = {.fields = "pa"},
    [SFTP_FSETSTAT] = {.fields = "ha"},
    [SFTP_OPENDIR] = {.fields = "p"},
    [SFTP_READDIR] = {.fields = "h"},
    [SFTP_REMOVE] = {.fields = "p"},
    [SFTP_MKDIR] = {.fields = "pa"},
    [SFTP_RMDIR] = {.fields = "p"},
    [SFTP_REALPATH] = {.fields = "p"},
    [SFTP_STAT] = {.fields = "p"},
    [SFTP_RENAME] = {.fields = "pp"},
    [SFTP_READLINK] = {.fields = "p"},
    [SFTP_SYMLINK] = {.fields = "pp"},
    [SFTP_POSIX_RENAME] = {"pp", "posix-rename@openssh.com", "1"},
    [SFTP_STATVFS] = {"p", "statvfs@openssh.com", "2"},
    [SFTP_HARDLINK] = {"pp", "hardlink@openssh.com", "1"},
    [SFTP_FSYNC] = {"h", "fsync@openssh.com", "1"},
    [SFTP_LSETSTAT] = {"pa", "lsetstat@openssh.com", "1"},
    [SFTP_LIMITS] = {"", "limits@openssh.com", "1"},
    [SFTP_COPY_DATA] = {"h88h8", "copy-data", "1"},
};

/* Once it is bad, it gives zeros. */
struct sftp_reader {
    const uint8_t *at;
    size_t left;
    bool is_bad;
};

static struct sftp_reader take_bytes(struct sftp_reader *reader, uint64_t size) {
    reader->is_bad |= size > reader->left;
    struct sftp_reader part = {reader->at, reader->is_bad ? 0 : (size_t)size, reader->is_bad};
    reader->at += part.left;
    reader->left -= part.left;
    return part;
}

static uint64_t take_number(struct sftp_reader *reader, size_t width) {
    struct sftp_reader part = take_bytes(reader, width);
    uint64_t number = 0;
    for (size_t i = 0; i < part.left; i++)
        number = number << 8 | part.at[i];
    return MIN(number, INT64_MAX);
}

static uint32_t take_word(struct sftp_reader *reader) {
    return (uint32_t)take_number(reader, sizeof(uint32_t));
}

static struct sftp_reader take_string(struct sftp_reader *reader) {
    return take_bytes(reader, take_word(reader));
}

static char *take_text(struct sftp_reader *reader) {
    struct sftp_reader string = take_string(reader);
    reader->is_bad |= memchr(string.at, '\0', string.left) != NULL;
    return g_strndup((const char *)string.at, string.left);
}

static void take_attributes(struct sftp_reader *reader, struct sftp_attributes *attributes) {
    uint32_t present = attributes->present = take_word(reader);
    if (present & SFTP_HAS_SIZE)
        attributes->size = take_number(reader, sizeof(uint64_t));
    if (present & SFTP_HAS_OWNER) {
        attributes->user = take_word(reader);
        attributes->group = take_word(reader);
    }
    if (present & SFTP_HAS_MODE)
        attributes->mode = take_word(reader) & ALLPERMS;
    if (present & SFTP_HAS_TIMES) {
        attributes->atime = take_word(reader);
        attributes->mtime = take_word(reader);
    }
    /* Extended attributes come last, and none is known. */
}

static enum sftp_operation take_operation(struct sftp_reader *reader, uint64_t type) {
    if (type != TYPE_EXTENDED)
        return type <= SFTP_SYMLINK && forms[type].fields ? (enum sftp_operation)type
                                                          : SFTP_UNKNOWN;
    g_autofree char *name = take_text(reader);
    for (enum sftp_operation each = SFTP_POSIX_RENAME; each < SFTP_OPERATION_COUNT; each++) {
        if (g_str_equal(name, forms[each].extension))
            return each;
    }
    return SFTP_UNKNOWN;
}

bool sftp_parse(const uint8_t *packet, size_t size, struct sftp_request *request) {
    struct sftp_reader reader = {packet, size, false}, string;
    uint64_t type = take_number(&reader, 1);
    *request = (struct sftp_request){.id = take_word(&reader)};
    request->operation = take_operation(&reader, type);
    char **path = request->paths;
    uint64_t *handle = request->handles, *number = request->numbers;
    for (const char *field = forms[request->operation].fields; field && *field; field++) {
        if (*field == 'p') {
            *path++ = take_text(&reader);
        } else if (*field == 'a') {
            take_attributes(&reader, &request->attributes);
        } else if (*field == 'h') {
            string = take_string(&reader);
            *handle++ = string.left == HANDLE_SIZE ? take_number(&string, HANDLE_SIZE) : 0;
        } else if (*field == 'd') {
            string = take_string(&reader);
            request->data = string.at;
            request->data_size = string.left;
        } else {
            *number++ = take_number(&reader, (size_t)(*field - '0'));
        }
    }
    return !reader.is_bad;
}

void sftp_request_finish(struct sftp_request *request) {
    g_free(request->paths[0]);
    g_free(request->paths[1]);
}

void sftp_put_number(GByteArray *out, uint64_t number, size_t width) {
    uint64_t big = GUINT64_TO_BE(number);
    g_byte_array_append(out, (guint8 *)&big + sizeof big - width, (guint)width);
}

void sftp_set_number(GByteArray *out, size_t at, uint32_t number) {
    memcpy(out->data + at, &(uint32_t){GUINT32_TO_BE(number)}, sizeof number);
}

void sftp_put_text(GByteArray *out, const char *text) {
    sftp_put_number(out, strlen(text), 4);
    g_byte_array_append(out, (const guint8 *)text, (guint)strlen(text));
}

void sftp_begin_reply(GByteArray *out, enum sftp_reply type, uint32_t id) {
    g_byte_array_set_size(out, 4);
    sftp_put_number(out, type, 1);
    sftp_put_number(out, id, 4);
}

void sftp_end_reply(GByteArray *out) {
    sftp_set_number(out, 0, out->len - 4);
}

void sftp_put_attributes(GByteArray *out, const struct stat *status) {
    sftp_put_number(
        out, status ? SFTP_HAS_SIZE | SFTP_HAS_OWNER | SFTP_HAS_MODE | SFTP_HAS_TIMES : 0, 4);
    if (!status)
        return;
    sftp_put_number(out, (uint64_t)status->st_size, 8);
    sftp_put_number(out, status->st_uid, 4);
    sftp_put_number(out, status->st_gid, 4);
    sftp_put_number(out, status->st_mode, 4);
    sftp_put_number(out, (uint64_t)CLAMP(status->st_atime, 0, UINT32_MAX), 4);
    sftp_put_number(out, (uint64_t)CLAMP(status->st_mtime, 0, UINT32_MAX), 4);
}

void sftp_put_extensions(GByteArray *out) {
    for (size_t i = SFTP_POSIX_RENAME; i < SFTP_OPERATION_COUNT; i++) {
        sftp_put_text(out, forms[i].extension);
        sftp_put_text(out, forms[i].version);
    }
}

void sftp_reply_handle(GByteArray *out, uint32_t id, uint64_t handle) {
    sftp_begin_reply(out, SFTP_REPLY_HANDLE, id);
    sftp_put_number(out, HANDLE_SIZE, 4);
    sftp_put_number(out, handle, HANDLE_SIZE);
}

static uint32_t status_for(int code) {
    enum {
        OK,
        END_OF_FILE,
        NO_SUCH_FILE,
        PERMISSION_DENIED,
        FAILURE,
        BAD_MESSAGE,
        UNSUPPORTED = 8
    };
    switch (code) {
    case 0:
        return OK;
    case SFTP_END_OF_FILE:
        return END_OF_FILE;
    case ENOENT:
    case ENOTDIR:
    case ELOOP:
        return NO_SUCH_FILE;
    case EACCES:
    case EPERM:
    case EROFS:
        return PERMISSION_DENIED;
    case EBADMSG:
        return BAD_MESSAGE;
    case ENOSYS:
    case ENOTSUP:
        return UNSUPPORTED;
    default:
        return FAILURE;
    }
}

void sftp_reply_status(GByteArray *out, uint32_t id, int code) {
    sftp_begin_reply(out, SFTP_REPLY_STATUS, id);
    sftp_put_number(out, status_for(code), 4);
    sftp_put_text(out, code == SFTP_END_OF_FILE ? "End of file" : g_strerror(code));
    sftp_put_text(out, "");
}
