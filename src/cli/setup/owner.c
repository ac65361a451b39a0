#include "miosafs/base/text.h"
#include "miosafs/cli/setup/setup.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

static bool parse_id(const char *text, unsigned *id) {
    int64_t number;
    if (!text_to_number(text, 0, UINT32_MAX - 1, &number))
        return false;
    *id = (unsigned)number;
    return true;
}

static bool find_user(const char *option, uid_t *uid, struct fault *fault) {
    *uid = getuid();
    const char *name = option || *uid != 0 ? option : g_getenv("SUDO_UID");
    if (!name || !*name || parse_id(name, uid))
        return true;
    const struct passwd *entry = getpwnam(name);
    if (!entry)
        return fault_set(fault, EINVAL, "give a user's name or number", "%s=%s names no user",
                         option ? "uid" : "SUDO_UID", name);
    *uid = entry->pw_uid;
    return true;
}

static bool find_group(const char *name, gid_t *gid, struct fault *fault) {
    if (parse_id(name, gid))
        return true;
    const struct group *entry = getgrnam(name);
    if (!entry)
        return fault_set(fault, EINVAL, "give a group's name or number", "gid=%s names no group",
                         name);
    *gid = entry->gr_gid;
    return true;
}

static char *find_home(uid_t uid, const struct passwd *entry) {
    const char *home = g_getenv("HOME");
    /* mount.fuse3 sets HOME to /root for any user who comes without one. */
    bool is_own = uid == getuid() && home && g_path_is_absolute(home) &&
                  (uid == 0 || !g_str_equal(home, "/root"));
    return g_strdup(is_own ? home : entry ? entry->pw_dir : NULL);
}

/* gid= only labels the files, unless the user has no group of their own. */
static bool become(const struct owner *owner, const struct passwd *entry, struct fault *fault) {
    gid_t gid = entry ? entry->pw_gid : owner->gid;
    g_autofree char *name = entry ? g_strdup(entry->pw_name) : NULL;
    if ((name ? initgroups(name, gid) : setgroups(0, NULL)) == 0 && setresgid(gid, gid, gid) == 0 &&
        setresuid(owner->uid, owner->uid, 0) == 0)
        return true;
    return fault_set(fault, errno, "mount as that user, or give uid=0", "cannot become user %u: %s",
                     owner->uid, g_strerror(errno));
}

bool owner_assume(const char *user, const char *group, struct owner *owner, struct fault *fault) {
    *owner = (struct owner){.gid = getgid()};
    if (!find_user(user, &owner->uid, fault) || (group && !find_group(group, &owner->gid, fault)))
        return false;
    if (owner->uid != getuid() && getuid() != 0)
        return fault_set(fault, EPERM, "leave out uid=, or mount as root",
                         "only root can mount for another user");
    const struct passwd *entry = getpwuid(owner->uid);
    owner->home = find_home(owner->uid, entry);
    if (owner->uid == getuid())
        return true;
    if (!group && !entry)
        return fault_set(fault, EINVAL, "give gid= and state_dir= too",
                         "user %u is not in the user database", owner->uid);
    if (!group)
        owner->gid = entry->pw_gid;
    owner->from_root = become(owner, entry, fault);
    return owner->from_root;
}

void owner_finish(struct owner *owner) {
    owner_drop_root(owner);
    g_clear_pointer(&owner->home, g_free);
}

static void set_users(const struct owner *owner, uid_t effective, uid_t saved) {
    if (owner->from_root && setresuid(owner->uid, effective, saved) != 0)
        g_error("cannot change the user: %s", g_strerror(errno));
}

void owner_borrow_root(const struct owner *owner) {
    set_users(owner, 0, 0);
}

void owner_return_root(const struct owner *owner) {
    set_users(owner, owner->uid, 0);
}

void owner_drop_root(const struct owner *owner) {
    set_users(owner, owner->uid, owner->uid);
}
