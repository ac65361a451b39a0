/*
 * bash exports its variables, for its loadable builtins, so `$?` can be read in its memory. A hook
 * in the prompt would show in `env` and `set -x`, and a profile could drop it or run before it.
 */
#include "miosafs/guest/waiting.h"
#include "miosafs/procfs/process.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define STATUS_MAX 255
#define AUXILIARY_MAX 64

enum bash_variable {
    BASH_IS_INTERACTIVE,
    BASH_IS_SUBSHELL,
    BASH_COMMAND_NUMBER, /* 1 at first; it grows as a command begins */
    BASH_IS_EXECUTING,
    BASH_STATUS,
    BASH_VARIABLES,
};

static const char *const names[BASH_VARIABLES] = {"interactive_shell", "subshell_environment",
                                                  "current_command_number", "executing",
                                                  "last_command_exit_value"};

/* The latest program that had them all. */
static struct {
    struct stat file;
    uint64_t distances[BASH_VARIABLES];
} known;

static bool learn_program(pid_t pid) {
    char path[32];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_there = fstat(fd, &file) == 0;
    bool is_known = is_there && is_same_file(&file, &known.file) &&
                    memcmp(&file.st_ctim, &known.file.st_ctim, sizeof file.st_ctim) == 0;
    void *program = is_there && !is_known
                        ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                        : MAP_FAILED;
    close(fd);
    if (program == MAP_FAILED)
        return is_known;
    uint64_t distances[BASH_VARIABLES];
    is_known = symbols_find(program, (size_t)file.st_size, names, BASH_VARIABLES, distances);
    munmap(program, (size_t)file.st_size);
    if (is_known) {
        known.file = file;
        memcpy(known.distances, distances, sizeof distances);
    }
    return is_known;
}

static uint64_t entry_point(pid_t pid) {
    Elf64_auxv_t vector[AUXILIARY_MAX];
    size_t size = procfs_read("/proc", pid, "auxv", (char *)vector, sizeof vector);
    for (size_t i = 0; i < size / sizeof *vector; i++) {
        if (vector[i].a_type == AT_ENTRY)
            return vector[i].a_un.a_val;
    }
    return 0;
}

int bash_last_status(pid_t pid) {
    char name[WIRE_PROGRAM_NAME_MAX + 2];
    procfs_read("/proc", pid, "comm", name, sizeof name);
    bool may_be_bash = strcmp(name, "bash\n") == 0 || strcmp(name, "sh\n") == 0;
    uint64_t entry = may_be_bash && learn_program(pid) ? entry_point(pid) : 0;
    int values[BASH_VARIABLES];
    for (size_t i = 0; i < BASH_VARIABLES; i++) {
        if (!entry || !procfs_read_memory("/proc", pid, entry + known.distances[i], &values[i],
                                          sizeof *values))
            return -1;
    }
    bool has_finished_one = values[BASH_COMMAND_NUMBER] > (values[BASH_IS_EXECUTING] ? 2 : 1);
    return values[BASH_IS_INTERACTIVE] && !values[BASH_IS_SUBSHELL] && has_finished_one
               ? values[BASH_STATUS] & STATUS_MAX
               : -1;
}
