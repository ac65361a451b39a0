#include "config_files.h"

#include "miosafs/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILE_LIMIT = 64 * 1024,
    KEY_LIMIT = 8192
};

#define OPEN_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

static bool fail_to_read(const char *path, struct fault *fault) {
    int code = errno;
    return fault_set(fault, code, "check the path, and that the mount's owner may read it",
                     "cannot read %s: %s", path, g_strerror(code));
}

/* `text` is zeroed, and has room for one byte more than the limit. */
static bool read_text(FILE *file, const char *path, char *text, GPtrArray *warnings,
                      struct fault *fault) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0)
        return fail_to_read(path, fault);
    if (!S_ISREG(status.st_mode))
        return fault_set(fault, S_ISDIR(status.st_mode) ? EISDIR : EINVAL,
                         "save the key in a file, or pass it in MIOSA_API_KEY",
                         "%s is not a regular file", path);
    size_t length = fread(text, 1, FILE_LIMIT + 1, file);
    if (ferror(file))
        return fail_to_read(path, fault);
    if (length > FILE_LIMIT)
        return fault_set(fault, EFBIG, "check that it is the right file", "%s is over %d KiB", path,
                         FILE_LIMIT / 1024);
    if (!g_utf8_validate_len(text, length, NULL))
        return fault_set(fault, EINVAL, "save it as UTF-8, not as UTF-16 or in a code page",
                         "%s is not UTF-8 text", path);
    if (warnings && (status.st_mode & (S_IRGRP | S_IROTH)))
        g_ptr_array_add(warnings, g_strdup_printf("other users can read %s; chmod 600 it", path));
    return true;
}

/* Takes the descriptor, which is negative if the open failed. */
static char *read_descriptor(int descriptor, const char *path, GPtrArray *warnings,
                             struct fault *fault) {
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    if (!file) {
        fail_to_read(path, fault);
        if (descriptor >= 0)
            close(descriptor);
        return NULL;
    }
    char text[FILE_LIMIT + 1] = "";
    bool is_read = read_text(file, path, text, warnings, fault);
    fclose(file);
    return is_read
               ? g_strdup(text +
                          (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0))
               : NULL;
}

char *secret_file_read(const char *path, GPtrArray *warnings, struct fault *fault) {
    return read_descriptor(open(path, OPEN_FLAGS), path, warnings, fault);
}

char *secret_file_read_without_links(const char *path, GPtrArray *warnings, struct fault *fault) {
    /* O_NOFOLLOW guards only the last component, so each is opened in turn. */
    g_autofree char *canonical = g_canonicalize_filename(path, NULL);
    g_auto(GStrv) names = g_strsplit(canonical + strspn(canonical, "/"), "/", 0);
    int descriptor = open("/", O_PATH | O_CLOEXEC);
    for (char **name = names; *name && descriptor >= 0; name++) {
        int directory = descriptor;
        descriptor = openat(directory, *name,
                            O_NOFOLLOW | (name[1] ? O_PATH | O_DIRECTORY | O_CLOEXEC : OPEN_FLAGS));
        close(directory);
    }
    if (descriptor < 0 && (errno == ELOOP || errno == ENOTDIR)) {
        fault_set(fault, ELOOP, "give the file's real path, or let the owner read it",
                  "only root can read %s, and root follows no symbolic link to a key", path);
        return NULL;
    }
    return read_descriptor(descriptor, path, warnings, fault);
}

bool key_check(const char *key, const char *origin, struct fault *fault) {
    static const char cure[] = "copy the key again, with nothing around it";
    if (strlen(key) > KEY_LIMIT)
        return fault_set(fault, EINVAL, cure, "the key in %s is over %d bytes", origin, KEY_LIMIT);
    for (size_t i = 0; key[i]; i++) {
        if (!g_ascii_isgraph(key[i]) || strchr("\"'`", key[i]))
            return fault_set(fault, EINVAL, cure,
                             "the key in %s has a space, a quote, or a control or non-ASCII "
                             "character at position %zu",
                             origin, i + 1);
    }
    return true;
}
