/* SFTP's packets: requests in, replies out. It touches no file. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#define SFTP_PACKET_MAX (256 * 1024)
#define SFTP_DATA_MAX (SFTP_PACKET_MAX - 1024)

/* Up to SFTP_SYMLINK, these are the protocol's numbers. */
enum sftp_operation {
    SFTP_UNKNOWN,
    SFTP_INIT,
    SFTP_OPEN = 3,
    SFTP_CLOSE,
    SFTP_READ,
    SFTP_WRITE,
    SFTP_LSTAT,
    SFTP_FSTAT,
    SFTP_SETSTAT,
    SFTP_FSETSTAT,
    SFTP_OPENDIR,
    SFTP_READDIR,
    SFTP_REMOVE,
    SFTP_MKDIR,
    SFTP_RMDIR,
    SFTP_REALPATH,
    SFTP_STAT,
    SFTP_RENAME,
    SFTP_READLINK,
    SFTP_SYMLINK,

    SFTP_POSIX_RENAME,
    SFTP_STATVFS,
    SFTP_HARDLINK,
    SFTP_FSYNC,
    SFTP_LSETSTAT,
    SFTP_LIMITS,
    SFTP_COPY_DATA,
    SFTP_OPERATION_COUNT,
};

enum sftp_reply {
    SFTP_REPLY_VERSION = 2,
    SFTP_REPLY_STATUS = 101,
    SFTP_REPLY_HANDLE,
    SFTP_REPLY_DATA,
    SFTP_REPLY_NAMES,
    SFTP_REPLY_ATTRIBUTES,
    SFTP_REPLY_EXTENDED = 201,
};

enum sftp_attribute {
    SFTP_HAS_SIZE = 1,
    SFTP_HAS_OWNER = 2,
    SFTP_HAS_MODE = 4,
    SFTP_HAS_TIMES = 8,
};

struct sftp_attributes {
    uint32_t present;
    uint64_t size;
    uint32_t user, group, mode, atime, mtime;
};

/* Each of the arrays is filled in the order of the packet. No number is over INT64_MAX. */
struct sftp_request {
    enum sftp_operation operation;
    uint32_t id;
    char *paths[2];
    uint64_t handles[2]; /* 0 for one that this server cannot have made */
    uint64_t numbers[3];
    const uint8_t *data; /* in the packet */
    size_t data_size;
    struct sftp_attributes attributes;
};

/* `packet` follows its length. False if it is malformed. Finish the request in either case. */
bool sftp_parse(const uint8_t *packet, size_t size, struct sftp_request *request);
void sftp_request_finish(struct sftp_request *request);

/* A reply is begun, filled and ended in `out`, in place of what that held. */
void sftp_begin_reply(GByteArray *out, enum sftp_reply type, uint32_t id);
void sftp_end_reply(GByteArray *out);
void sftp_put_number(GByteArray *out, uint64_t number, size_t width);
void sftp_set_number(GByteArray *out, size_t at, uint32_t number); /* one that was put before */
void sftp_put_text(GByteArray *out, const char *text);
void sftp_put_attributes(GByteArray *out, const struct stat *status); /* NULL for none */
void sftp_put_extensions(GByteArray *out);

/* Whole replies. The second takes an errno, 0, or SFTP_END_OF_FILE. */
#define SFTP_END_OF_FILE (-1)
void sftp_reply_handle(GByteArray *out, uint32_t id, uint64_t handle);
void sftp_reply_status(GByteArray *out, uint32_t id, int code);
