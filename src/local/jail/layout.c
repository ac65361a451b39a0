#include "miosafs/local/jail/layout.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#define NOBODY 65534
#define MAX_HOSTNAME_BYTES 63

/* Each is a link into /usr or a directory of its own, depending on the distribution. */
static const char *const program_directories[] = {"/usr",   "/bin",   "/sbin",  "/lib",
                                                  "/lib32", "/lib64", "/libx32"};

/* What programs need of /etc. The rest may hold passwords, so it is a list of what to show. */
static const char shared_settings[] =
    "/etc/{alternatives,ld.so.cache,ld.so.conf,ld.so.conf.d,localtime,timezone,os-release,"
    "debian_version,resolv.conf,gai.conf,services,protocols,ssl/certs,ssl/cert.pem,"
    "ssl/openssl.cnf,ca-certificates,pki/ca-trust,pki/tls/certs,crypto-policies,terminfo,inputrc,"
    "vim,vimrc,nanorc,fonts,mime.types,magic,manpath.config,groff,perl,python3*,java-*,chromium.d}";

/* The guest's own directories: their names in the sandbox's directory, and where they appear. */
static const struct {
    const char *name;
    const char *mount_point;
} own_trees[] = {{"workspace", "/workspace"}, {"home", JAIL_HOME}, {"tmp", "/tmp"}};

uid_t jail_uid(void) {
    return geteuid() == 0 ? NOBODY : geteuid();
}

gid_t jail_gid(void) {
    return geteuid() == 0 ? NOBODY : getegid();
}

static bool make_own_trees(const char *directory) {
    for (size_t i = 0; i < G_N_ELEMENTS(own_trees); i++) {
        g_autofree char *path = g_build_filename(directory, own_trees[i].name, NULL);
        if (g_mkdir_with_parents(path, 0755) != 0 || lchown(path, jail_uid(), jail_gid()) != 0)
            return false;
    }
    return true;
}

static bool make_parent(const char *path) {
    g_autofree char *parent = g_path_get_dirname(path);
    return g_mkdir_with_parents(parent, 0755) == 0;
}

static bool put_file(const char *root, const char *name, const char *content) {
    g_autofree char *path = g_build_filename(root, name, NULL);
    return make_parent(path) &&
           g_file_set_contents_full(path, content, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL);
}

static bool put_link(const char *root, const char *name, const char *target) {
    g_autofree char *path = g_build_filename(root, name, NULL);
    return make_parent(path) && (symlink(target, path) == 0 || errno == EEXIST);
}

static bool write_own_settings(const char *root, const char *hostname) {
    g_autofree char *users = g_strdup_printf("root:x:0:0::/root:/bin/sh\n"
                                             "user:x:%u:%u::" JAIL_HOME ":/bin/bash\n",
                                             jail_uid(), jail_gid());
    g_autofree char *groups = g_strdup_printf("root:x:0:\nuser:x:%u:\n", jail_gid());
    g_autofree char *hosts = g_strdup_printf("127.0.0.1 localhost %s\n::1 localhost\n", hostname);
    g_autofree char *profile = g_strdup_printf(
        "if [ -n \"${BASH_VERSION-}\" ]; then PS1='\\u@%s:\\w\\$ '; else PS1='user@%s$ '; fi\n",
        hostname, hostname);
    return put_file(root, "etc/passwd", users) && put_file(root, "etc/group", groups) &&
           put_file(root, "etc/hosts", hosts) && put_file(root, "etc/profile", profile) &&
           put_file(root, "etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n") &&
           put_link(root, "etc/bash.bashrc", "profile") &&
           put_link(root, "etc/mtab", "/proc/self/mounts") && put_link(root, "var/tmp", "/tmp");
}

static bool share_programs(GStrvBuilder *words, const char *root) {
    for (size_t i = 0; i < G_N_ELEMENTS(program_directories); i++) {
        const char *path = program_directories[i];
        g_autofree char *target = g_file_read_link(path, NULL);
        if (!target)
            g_strv_builder_add_many(words, "--ro-bind-try", path, path, NULL);
        else if (!put_link(root, path, target))
            return false;
    }
    glob_t found = {0};
    glob(shared_settings, GLOB_BRACE, NULL, &found);
    bool made = true;
    for (size_t i = 0; made && i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        /* bubblewrap would make the missing parents readable by their owner only. */
        g_autofree char *mount_point = g_build_filename(root, path, NULL);
        made = make_parent(mount_point);
        g_strv_builder_add_many(words, "--ro-bind-try", path, path, NULL);
    }
    globfree(&found);
    return made;
}

static bool bind_own_trees(GStrvBuilder *words, const char *option, const char *directory,
                           const char *root, const char *prefix) {
    for (size_t i = 0; i < G_N_ELEMENTS(own_trees); i++) {
        g_autofree char *source = g_build_filename(directory, own_trees[i].name, NULL);
        g_autofree char *target = g_strconcat(prefix, own_trees[i].mount_point, NULL);
        g_autofree char *mount_point = g_build_filename(root, target, NULL);
        if (!make_parent(mount_point))
            return false;
        g_strv_builder_add_many(words, option, source, target, NULL);
    }
    return true;
}

char **jail_prepare(const struct jail_layout *layout, struct local_error *error) {
    g_autofree char *hostname = g_strndup(layout->name, MAX_HOSTNAME_BYTES);
    g_strcanon(hostname, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._", '-');
    /* A directory rather than a tmpfs, so that `df /` tells of the disk that holds the sandbox. */
    g_autofree char *root = g_build_filename(layout->directory, "root", NULL);

    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "bwrap", "--unshare-pid", "--as-pid-1", "--unshare-ipc",
                            "--unshare-uts", "--unshare-cgroup-try", "--hostname", hostname,
                            "--bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--perms",
                            "1777", "--tmpfs", "/dev/shm", NULL);
    /* In a user namespace, root's guests would own root's files. Init uses these to drop root. */
    if (geteuid() == 0)
        g_strv_builder_add_many(words, "--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add",
                                "CAP_SETGID", NULL);
    else
        g_strv_builder_add(words, "--unshare-user");

    if (!make_own_trees(layout->directory) || !write_own_settings(root, hostname) ||
        !share_programs(words, root) ||
        !bind_own_trees(words, "--bind", layout->directory, root, "") ||
        (layout->copied_from &&
         !(make_own_trees(layout->copied_from) &&
           bind_own_trees(words, "--ro-bind", layout->copied_from, root, "/.source")))) {
        refuse_errno(error, errno, "cannot prepare the sandbox's directory");
        return NULL;
    }
    g_autofree char *program = g_strdup_printf("/proc/self/fd/%d", INIT_PROGRAM_FD);
    g_strv_builder_add_many(words, "--remount-ro", "/", "--chdir", "/", program, INIT_ARGUMENT,
                            NULL);
    return g_strv_builder_end(words);
}

char **jail_environment(char **variables, bool for_terminal) {
    static const char *const defaults[][2] = {
        {"PATH", JAIL_PATH}, {"HOME", JAIL_HOME},    {"USER", "user"},
        {"LOGNAME", "user"}, {"SHELL", "/bin/bash"}, {"LANG", "C.UTF-8"},
    };
    char **environment = g_strdupv(variables);
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
        environment = g_environ_setenv(environment, defaults[i][0], defaults[i][1], FALSE);
    if (for_terminal)
        environment = g_environ_setenv(environment, "TERM", "screen-256color", FALSE);
    return environment;
}
