#include "miosafs/cli/common/subcommands.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Enough for every terminal and command. libwebsockets spends 16 bytes on each, used or not. */
#define DESCRIPTORS_MAX 32768

void process_open_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
}

void process_raise_descriptor_limit(void) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MIN(files.rlim_max, DESCRIPTORS_MAX);
    setrlimit(RLIMIT_NOFILE, &files);
}

char *process_find_sibling(const char *name) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *directory = g_path_get_dirname(self ? self : "");
    return g_build_filename(directory, name, NULL);
}
