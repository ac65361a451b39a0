/* The command line, and which mount it means. */
#include "miosafs/cli/client/top/top.h"

#include "miosafs/cli/client/mount_table.h"
#include "miosafs/cli/common/log.h"
#include "miosafs/cli/common/options.h"
#include "modes.h"

#include <errno.h>
#include <getopt.h>
#include <locale.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEE_HELP "see miosafs --help"

bool top_options_parse(int argc, char **argv, struct top_options *options, struct fault *fault) {
    enum {
        FLAG_ONCE = 256
    };
    static const struct option long_flags[] = {
        {"help", no_argument, NULL, 'h'},
        {"once", no_argument, NULL, FLAG_ONCE},
        {0},
    };
    *options = (struct top_options){0};
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, ":h", long_flags, NULL)) != -1;) {
        if (flag == 'h')
            options->wants_help = true;
        else if (flag == FLAG_ONCE)
            options->once = true;
        else if (optopt > 0 && optopt < FLAG_ONCE)
            return fault_set(fault, EINVAL, SEE_HELP, "unknown flag -%c", optopt);
        else
            return fault_set(fault, EINVAL, SEE_HELP, "unknown flag %s",
                             options_quotable(argv[optind - 1]));
    }
    options->mount = argv[optind];
    return argc - optind <= 1 ||
           fault_set(fault, EINVAL, SEE_HELP, "expected top [--once] [MOUNT]");
}

/* A part of a mount may be bound elsewhere. A dead mount counts, so that its error is shown. */
static bool is_whole(const char *mount_point, struct stat *status) {
    g_autofree char *mark = g_build_filename(mount_point, ".miosa", NULL);
    status->st_dev = 0;
    return stat(mark, status) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

static const char *find_holder(const GPtrArray *mount_points, const char *path) {
    const char *holder = NULL;
    for (guint i = 0; path && i < mount_points->len; i++) {
        const char *point = mount_points->pdata[i];
        size_t length = strlen(point);
        if (g_str_has_prefix(path, point) && (!path[length] || path[length] == '/') &&
            (!holder || length > strlen(holder)) && is_whole(point, &(struct stat){0}))
            holder = point;
    }
    return holder;
}

static const char *find_given(const struct mount_points *points, const char *given,
                              struct fault *fault) {
    static const char cure[] = "give the directory on which miosafs is mounted";
    g_autofree char *path = realpath(given, NULL);
    if (!path) {
        fault_set(fault, errno, cure, "%s: %s", options_quotable(given), g_strerror(errno));
        return NULL;
    }
    fault_set(fault, EINVAL, cure, "%s is not a mount of miosafs", given);
    return find_holder(points->all, path);
}

static const char *find_only(const struct mount_points *points, struct fault *fault) {
    g_autoptr(GHashTable) devices = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) names = g_string_new(NULL);
    const char *found = NULL;
    int count = 0;
    for (guint i = 0; i < points->own->len; i++) {
        struct stat status;
        if (!is_whole(points->own->pdata[i], &status) ||
            (status.st_dev && !g_hash_table_add(devices, GSIZE_TO_POINTER(status.st_dev))))
            continue;
        found = points->own->pdata[i];
        g_string_append_printf(names, "%s%s", count++ ? ", " : "", found);
    }
    if (count == 0)
        fault_set(fault, ENOENT, "mount with `miosafs miosa DIRECTORY`, or give a mount's path",
                  "you have no mount to show");
    else
        fault_set(fault, EINVAL, "give one, as in `miosafs top MOUNT`", "you have %d mounts: %s",
                  count, names->str);
    return count == 1 ? found : NULL;
}

static char *find_mount(const char *given, struct fault *fault) {
    struct mount_points points;
    const char *found = NULL;
    if (mount_points_read(&points, fault)) {
        g_autofree char *here = getcwd(NULL, 0);
        found = given ? find_given(&points, given, fault) : find_holder(points.all, here);
        if (!given && !found)
            found = find_only(&points, fault);
    }
    char *mount = g_strdup(found);
    mount_points_finish(&points);
    return mount;
}

int top_main(const struct top_options *options) {
    setlocale(LC_CTYPE, "");
    struct fault fault;
    g_autofree char *mount = find_mount(options->mount, &fault);
    if (!mount) {
        log_failure(&fault);
        return EXIT_FAILURE;
    }
    bool is_live = !options->once && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    return is_live ? top_run_live(mount) : top_run_once(mount);
}
