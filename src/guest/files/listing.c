/* What directories hold, and what a filesystem has room for. */
#include "server.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define BATCH_SIZE (32 * 1024)
/* A directory that nobody has asked for yet is listed only if it has at most this many names. */
#define GUESSED_NAMES_MAX 300

static uint8_t batch[BATCH_SIZE + FILES_ENTRY_MAX];
static size_t batch_size;

void listing_flush(uint64_t id) {
    if (batch_size > 0)
        server_send(&(struct wire_frame){FILES_ENTRIES, id, .bytes = batch, .size = batch_size});
    batch_size = 0;
}

void listing_send(uint64_t id, const struct files_entry *entry) {
    batch_size += files_entry_encode(entry, batch + batch_size);
    if (batch_size >= BATCH_SIZE || strcmp(entry->name, ".") == 0)
        listing_flush(id);
}

static const char *next_name(DIR *stream) {
    for (const struct dirent *entry; (errno = 0, entry = readdir(stream));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && strlen(name) <= FILES_NAME_MAX)
            return name;
    }
    return NULL;
}

bool listing_is_empty(int directory) {
    DIR *stream = fdopendir(directory);
    bool is_empty = stream && !next_name(stream);
    if (stream)
        closedir(stream);
    return is_empty;
}

int listing_read(uint64_t id, int directory, const char *path, bool is_guess, listing_sink *add) {
    int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), count = 0;
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return errno;
    while (is_guess && count <= GUESSED_NAMES_MAX && next_name(stream))
        count++;
    int code = count > GUESSED_NAMES_MAX ? E2BIG : 0;
    unsigned traits = entry_is_generated(fd) ? TRAIT_GENERATED : 0;
    int watch = code || traits || !path ? 0 : watches_add_directory(fd, path);
    struct files_entry entry;
    rewinddir(stream);
    for (const char *name; !code && (name = next_name(stream));) {
        if (entry_look(fd, watch ? path : NULL, name, &entry)) {
            entry.stat.traits |= traits;
            add(id, &entry);
        } else if (errno != ENOENT) {
            watch = 0;
        }
    }
    if (!code && !(code = errno) && entry_look(fd, NULL, "", &entry)) {
        entry.stat.watch = (uint32_t)watch;
        entry.stat.traits |= traits;
        add(id, &entry);
    }
    listing_flush(id);
    closedir(stream);
    return code;
}

int serve_list(struct file_request *request) {
    char path[2 * PATH_MAX];
    if (request->fields[FIELD_HOW] != LISTING_BEGINS)
        return paging_go_on(request);
    int directory = paths_open_directory(request->path);
    int code = directory < 0 ? errno : paging_begin(request, directory);
    char *below = strdup(request->done.fields[DONE_FIGURES] ? "" : request->target), *rest = below;
    for (const char *name;
         !code && directory >= 0 && below && (name = strtok_r(rest, "/", &rest));) {
        int next = openat(directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        close(directory);
        snprintf(path, sizeof path, "%s%.*s", request->path, (int)(strchr(name, '\0') - below),
                 request->target);
        if ((directory = next) >= 0 &&
            listing_read(request->id, directory, path, true, listing_send) != 0)
            break;
    }
    free(below);
    if (directory >= 0)
        close(directory);
    return code;
}

int serve_statfs(struct file_request *request) {
    struct statfs disk = {0};
    int directory = paths_open_directory(request->path);
    if (directory < 0)
        return errno;
    int code = outcome_of(fstatfs(directory, &disk));
    close(directory);
    const uint64_t figures[] = {(uint64_t)disk.f_frsize, disk.f_blocks, disk.f_bfree,
                                disk.f_bavail,           disk.f_files,  disk.f_ffree};
    memcpy(&request->done.fields[DONE_FIGURES], figures, sizeof figures);
    return code;
}
