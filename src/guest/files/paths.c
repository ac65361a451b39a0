#include "server.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define LOOK (O_PATH | O_DIRECTORY | O_CLOEXEC)

static const char *root_path;

void paths_set_root(const char *root) {
    root_path = root;
}

static int open_root(void) {
    int fd = open(root_path, LOOK);
    if (fd >= 0 || (errno == ENOENT && mkdir(root_path, 0755) == 0))
        return fd >= 0 ? fd : open(root_path, LOOK);
    errno = FILES_NO_ROOT;
    return -1;
}

static int step_into(int directory, const char *name) {
    int fd = openat(directory, name, LOOK | O_NOFOLLOW);
    int code = errno == ENOTDIR || errno == ELOOP ? ENOENT : errno;
    close(directory);
    errno = code;
    return fd;
}

static int find_below(int root, const char *path, struct file_place *place) {
    *place = (struct file_place){root, "."};
    while (place->directory >= 0 && *path) {
        size_t length = strcspn(++path, "/");
        if (length > FILES_NAME_MAX) {
            close(place->directory);
            place->directory = -1;
            return ENAMETOOLONG;
        }
        memcpy(place->name, path, length);
        place->name[length] = '\0';
        if (*(path += length))
            place->directory = step_into(place->directory, place->name);
    }
    return place->directory < 0 ? errno : 0;
}

int paths_find(const char *path, struct file_place *place) {
    return find_below(open_root(), path, place);
}

int paths_find_again(const char *path, struct file_place *place) {
    return find_below(open(root_path, LOOK), path, place);
}

int paths_open_directory(const char *path) {
    struct file_place place;
    return (errno = paths_find(path, &place)) ? -1 : step_into(place.directory, place.name);
}
