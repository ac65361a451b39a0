/* The kernel's side of a mount: libfuse's arguments, and the one step that may need root. */
#include "miosafs/cli/common/log.h"
#include "miosafs/cli/mount/daemon.h"
#include "miosafs/fs/fs.h"

#include <errno.h>
#include <fuse_opt.h>
#include <stdlib.h>

static void add_arguments(const struct setup *setup, struct fuse_args *arguments) {
    const struct options *options = setup->options;
    g_autofree char *name = g_strconcat("fsname=", options->source, NULL);
    char *list = NULL;
    fuse_opt_add_opt(&list, "subtype=miosafs");
    fuse_opt_add_opt_escaped(&list, name);
    if (options->allow_root && !options->allow_other)
        fuse_opt_add_opt(&list, "allow_root,default_permissions");
    else if (options->allow_other || setup->owner.from_root)
        fuse_opt_add_opt(&list, "allow_other,default_permissions");
    if (options->read_only)
        fuse_opt_add_opt(&list, "ro");
    g_autofree char *max_read = g_strdup_printf("max_read=%" G_GINT64_FORMAT, options->max_read);
    if (options->max_read)
        fuse_opt_add_opt(&list, max_read);
    if (options->debug)
        fuse_opt_add_opt(&list, "debug");
    for (guint i = 0; i < options->for_libfuse->len; i++)
        fuse_opt_add_opt_escaped(&list, options->for_libfuse->pdata[i]);
    fuse_opt_add_arg(arguments, "miosafs");
    fuse_opt_add_arg(arguments, "-o");
    fuse_opt_add_arg(arguments, list);
    free(list);
}

static const char *cure_for(const char *message) {
    static const struct {
        const char *words, *cure;
    } cures[] = {
        {"device not found", "load the fuse module, or give the container /dev/fuse"},
        {"/dev/fuse", "let this user open /dev/fuse (mode 0666), or mount as root"},
        {"failed to exec fusermount", "install the package fuse3"},
        {"user_allow_other", "add that line, or mount as root with uid="},
        {"write access", "use a directory of your own, or mount as root with uid="},
        {"not permitted", "a container needs the capability SYS_ADMIN to mount"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cures); i++) {
        if (strstr(message, cures[i].words))
            return cures[i].cure;
    }
    return "check the mount point and the options";
}

bool mounting_mount(const struct setup *setup, dev_t beneath, struct fs **fs, struct fault *fault) {
    if (fs_device_number_at(setup->mount_point) != beneath) {
        owner_drop_root(&setup->owner);
        return fault_set(fault, EBUSY, "see what `findmnt` shows there, and try again",
                         "what is mounted on %s has changed meanwhile", setup->mount_point);
    }
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    add_arguments(setup, &arguments);
    struct captured_stderr captured = log_capture();
    *fs = fs_create(&(struct fs_settings){.uid = setup->owner.uid,
                                          .gid = setup->owner.gid,
                                          .read_only = setup->options->read_only,
                                          .max_read = (unsigned)setup->options->max_read,
                                          .read_timeout_ms = setup->options->read_timeout_ms},
                    &arguments);
    /* The real user stays the owner: the kernel records it, and fusermount3 -u goes by it. */
    owner_borrow_root(&setup->owner);
    bool mounted = *fs && fs_mount(*fs, setup->mount_point);
    owner_drop_root(&setup->owner);
    g_autofree char *message = log_release(captured);
    fuse_opt_free_args(&arguments);
    return mounted || fault_set(fault, EIO, cure_for(message), "cannot mount on %s: %s",
                                setup->mount_point, message);
}
