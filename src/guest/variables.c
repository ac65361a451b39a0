#include "miosafs/guest/loop.h"
#include "miosafs/guest/spawn.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SERVICE_FILE "/etc/miosa/identity.env"
#define VARIABLES_FILE_MAX (64 * 1024)

/* Copies one line to `*out` without its quotes, and moves both past it. False if it has syntax. */
static bool take_line(const char **at, char **out) {
    bool is_literal = true;
    char quote = '\0';
    for (char byte; (byte = **at) && (++*at, quote || byte != '\n');) {
        bool is_escape = byte == '\\' && !quote && **at && **at != '\n';
        if (is_escape) {
            *(*out)++ = *(*at)++;
        } else if (byte == quote || (!quote && (byte == '\'' || byte == '"'))) {
            quote = (char)(quote ? '\0' : byte);
        } else if (!quote && byte == '#') { /* a quote in a comment opens nothing */
            *at += strcspn(*at, "\n");
            is_literal = false;
        } else if (quote || byte != '\r') {
            is_literal &= quote == '\'' || !strchr(quote ? "$`\\" : "$`\\ \t;&|<>()~", byte);
            *(*out)++ = byte;
        }
    }
    return is_literal && !quote;
}

static size_t name_size(const char *line) {
    size_t size = 0;
    while (line[size] == '_' || (size ? isalnum : isalpha)((unsigned char)line[size]))
        size++;
    return line[size] == '=' ? size : 0;
}

struct variable_list variables_parse(const char *text, size_t size) {
    char *whole = memory_copy(text, size);
    struct variable_list list = {memory_take(size + 1), 0};
    for (const char *at = whole; *at;) {
        char *out = list.strings + list.size;
        at += strncmp(at, "export ", strlen("export ")) == 0 ? strlen("export ") : 0;
        bool is_named = name_size(at) > 0;
        if (take_line(&at, &out) && is_named) {
            *out++ = '\0';
            list.size = (size_t)(out - list.strings);
        }
    }
    free(whole);
    return list;
}

/* Only root or this user may have written it, as variables can make a job run anything. */
struct variable_list variables_read(void) {
    struct variable_list list = {0};
    struct stat status;
    int fd = open(SERVICE_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return list;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 022) == 0 &&
        (status.st_uid == 0 || status.st_uid == geteuid())) {
        char *text = memory_resize(NULL, VARIABLES_FILE_MAX + 1);
        ssize_t size = read(fd, text, VARIABLES_FILE_MAX + 1);
        if (size >= 0 && size <= VARIABLES_FILE_MAX)
            list = variables_parse(text, (size_t)size);
        free(text);
    }
    close(fd);
    return list;
}
