/* What a mount needs of this machine. */
#include "check_private.h"
#include "miosafs/base/trace.h"
#include "miosafs/cli/mount/daemon.h"
#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/fs/fs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum verdict try_fuse_device(struct check *check) {
    owner_borrow_root(&check->setup.owner);
    int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC), code = errno;
    owner_return_root(&check->setup.owner);
    if (fd < 0)
        return find(check, VERDICT_FAILED, "/dev/fuse: %s; %s", g_strerror(code),
                    code == EACCES ? "give it mode 0666"
                                   : "load the fuse module, or give the container that device");
    close(fd);
    return find(check, VERDICT_OK, "/dev/fuse opens");
}

enum verdict try_fusermount(struct check *check) {
    g_autofree char *path = g_find_program_in_path("fusermount3");
    bool is_root = geteuid() == 0 || check->setup.owner.from_root;
    if (!path)
        return find(check, is_root ? VERDICT_DIFFERS : VERDICT_FAILED,
                    "it is missing; install the package fuse3");
    return find(check, VERDICT_OK, "%s", path);
}

/* It gives root up, so it comes after all that may borrow that. */
enum verdict try_mounting(struct check *check) {
    g_autoptr(GError) error = NULL;
    g_autofree char *directory = g_dir_make_tmp("miosafs-check.XXXXXX", &error);
    if (!directory) {
        owner_drop_root(&check->setup.owner);
        return find(check, VERDICT_SKIPPED, "%s", error->message);
    }
    struct setup setup = check->setup;
    struct fs *fs = NULL;
    struct fault fault;
    setup.mount_point = directory;
    bool is_mounted = mounting_mount(&setup, fs_device_number_at(directory), &fs, &fault);
    fs_destroy(fs);
    rmdir(directory);
    return is_mounted ? find(check, VERDICT_OK, "an empty mount came and went")
                      : find_fault(check, VERDICT_FAILED, &fault);
}

enum verdict try_key(struct check *check) {
    struct setup *setup = &check->setup;
    struct fault fault;
    if (!setup_find_server(setup, &fault))
        return find_fault(check, VERDICT_FAILED, &fault);
    if (setup->warnings->len > 0)
        return find(check, VERDICT_DIFFERS, "%s", (char *)setup->warnings->pdata[0]);
    return setup->is_local ? find(check, VERDICT_OK, "`local` needs none")
                           : find(check, VERDICT_OK, "from %s", setup->credentials.origin);
}

enum verdict try_state_dir(struct check *check) {
    struct setup *setup = &check->setup;
    struct fault fault;
    if (!setup_make_state_dir(setup, &fault) || (setup->trace && !trace_open(setup->trace, &fault)))
        return find_fault(check, VERDICT_FAILED, &fault);
    g_autofree char *state_dir = g_steal_pointer(&setup->state_dir);
    g_autofree char *scratch = g_build_filename(state_dir, "check.XXXXXX", NULL);
    if (!g_mkdtemp(scratch))
        return find(check, VERDICT_FAILED, "cannot write in %s: %s", state_dir, g_strerror(errno));
    rmdir(scratch); /* until signals are caught */
    check->scratch = g_strdup(scratch);
    setup->state_dir = g_steal_pointer(&scratch);
    return find(check, VERDICT_OK, "%s can be written", state_dir);
}

enum verdict try_guest_program(struct check *check) {
    if (!channel_has_program())
        return find(check, VERDICT_DIFFERS,
                    "miosafs-guest is not beside miosafs; install miosafs again");
    if (check->setup.is_local)
        return find(check, VERDICT_OK, "miosafs-guest is there");
    const char *name = channel_program_for("x86_64");
    return name ? find(check, VERDICT_OK, "%s is for x86-64, as the service's sandboxes are", name)
                : find(check, VERDICT_DIFFERS,
                       "there is none for the service's x86-64 sandboxes; run "
                       "scripts/install-packages (it installs musl-dev:amd64), and build afresh");
}
