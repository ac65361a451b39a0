#include "miosafs/guest/roles.h"
#include "miosafs/procfs/listeners.h"
#include "miosafs/procfs/table.h"
#include "miosafs/wire/frame.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

static const char usage[] =
    "miosafs-guest " MIOSAFS_VERSION "\n"
    "\n"
    "miosafs installs and runs this in a sandbox, for its terminals, commands and files.\n"
    "It is of no use by hand. See miosafs(7), and channel.md in the documentation.\n";

/* Whether the program has arrived whole. */
static int check(const char *program, const char *expected) {
    FILE *file = fopen(program, "re");
    if (!file)
        return EXIT_FAILURE;
    uint32_t crc = 0;
    char bytes[4096];
    for (size_t size; (size = fread(bytes, 1, sizeof bytes, file)) > 0;)
        crc = wire_crc(crc, bytes, size);
    fclose(file);
    return crc == strtoul(expected, NULL, 10) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int list_processes(void) {
    size_t count;
    struct procfs_row *rows = procfs_table("/proc", &count);
    if (!rows)
        return EXIT_FAILURE;
    for (size_t i = 0; i < count; i++)
        printf("%d %u %llu %s\n", rows[i].pid, rows[i].cpu_permille, rows[i].resident_bytes,
               rows[i].command);
    free(rows);
    return EXIT_SUCCESS;
}

static int list_listeners(void) {
    struct procfs_listener rows[PROCFS_LISTENERS_MAX];
    for (size_t i = 0, count = procfs_listeners("/proc", rows); i < count; i++)
        printf("%u %s\n", rows[i].port, rows[i].process);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    const char *role = argc > 1 ? argv[1] : "";
    prctl(PR_SET_NAME, "miosafs-guest");
    if (strcmp(role, "bridge") == 0 && (argc == 3 || argc == 4))
        return bridge_main(argv[0], argv[2], argc == 4 ? argv[3] : "");
    if (strcmp(role, "hold") == 0 && argc == 2)
        return holder_main();
    if (strcmp(role, "files") == 0 && argc == 3)
        return files_main(argv[2]);
    if (strcmp(role, "processes") == 0 && argc == 2)
        return list_processes();
    if (strcmp(role, "listeners") == 0 && argc == 2)
        return list_listeners();
    if (strcmp(role, "check") == 0 && argc == 3)
        return check(argv[0], argv[2]);
    fputs(usage, stdout);
    return strcmp(role, "--help") == 0 || strcmp(role, "--version") == 0 ? EXIT_SUCCESS : 2;
}
