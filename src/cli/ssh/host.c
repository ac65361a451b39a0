/* What ssh must know of this server: its host key, and the block for ~/.ssh/config. */
#include "miosafs/base/text.h"
#include "miosafs/cli/common/subcommands.h"
#include "proxy.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <unistd.h>

#define ALIAS "miosafs"

/* A link, unlike a rename, leaves the key of another process that was faster. */
static bool make_key(const char *path) {
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
    int file = g_mkstemp(temporary);
    ssh_key key = NULL;
    bool is_made = file >= 0 && ssh_pki_generate(SSH_KEYTYPE_ED25519, 0, &key) == SSH_OK &&
                   ssh_pki_export_privkey_file(key, NULL, NULL, NULL, temporary) == SSH_OK &&
                   fsync(file) == 0 && (link(temporary, path) == 0 || errno == EEXIST);
    int code = errno;
    ssh_key_free(key);
    if (file >= 0 && close(file) == 0)
        g_unlink(temporary);
    errno = code;
    return is_made;
}

static bool update_known_hosts(const char *path, ssh_key key, struct fault *fault) {
    char *base64 = NULL;
    ssh_pki_export_pubkey_base64(key, &base64);
    g_autofree char *line =
        g_strdup_printf(ALIAS " %s %s\n", ssh_key_type_to_char(ssh_key_type(key)), base64);
    ssh_string_free_char(base64);
    g_autofree char *old = NULL;
    g_autoptr(GError) error = NULL;
    return (g_file_get_contents(path, &old, NULL, NULL) && g_str_equal(old, line)) ||
           g_file_set_contents(path, line, -1, &error) ||
           fault_set(fault, EIO, "make room there", "%s", error->message);
}

ssh_key host_load_key(const char *directory, struct fault *fault) {
    g_autofree char *path = g_build_filename(directory, "host_key", NULL);
    g_autofree char *known_hosts = g_build_filename(directory, "known_hosts", NULL);
    ssh_key key = NULL;
    if (access(path, F_OK) != 0 && (g_mkdir_with_parents(directory, 0700) != 0 || !make_key(path)))
        fault_set(fault, errno, "set XDG_STATE_HOME, and run `miosafs ssh-config` again",
                  "cannot make %s: %s", path, g_strerror(errno));
    else if (ssh_pki_import_privkey_file(path, NULL, NULL, NULL, &key) != SSH_OK)
        fault_set(fault, EINVAL, "remove it, and a new one is made", "%s is no host key", path);
    else if (!update_known_hosts(known_hosts, key, fault))
        g_clear_pointer(&key, ssh_key_free);
    return key;
}

/* ssh expands what follows a %, and then gives the line to a shell. */
static char *as_word(const char *path) {
    GString *word = g_string_new(NULL);
    text_append_shell_word(word, path);
    g_string_replace(word, "%", "%%", 0);
    return g_string_free(word, FALSE);
}

bool host_print_config(struct fault *fault) {
    g_autofree char *program = process_find_sibling("miosafs-ssh");
    g_autofree char *directory = g_build_filename(g_get_user_state_dir(), "miosafs", "ssh", NULL);
    if (strpbrk(program, "\r\n") || strpbrk(directory, "\r\n\"\\$") || *directory != '/')
        return fault_set(fault, EINVAL, "set XDG_STATE_HOME to a plain, absolute path",
                         "ssh's config cannot name %s or %s", program, directory);
    ssh_key key = host_load_key(directory, fault);
    if (!key)
        return false;
    ssh_key_free(key);
    g_autofree char *program_word = as_word(program), *directory_word = as_word(directory);
    g_autoptr(GString) escaped = g_string_new(directory);
    g_string_replace(escaped, "%", "%%", 0);
    /* The file that this is appended to may lack its last newline. */
    printf("\nHost *.miosa\n"
           "    ProxyCommand %s serve %s '%%h' '%%n'\n"
           "    HostKeyAlias " ALIAS "\n"
           "    UserKnownHostsFile \"%s/known_hosts\"\n",
           program_word, directory_word, escaped->str);
    return fflush(stdout) == 0 ||
           fault_set(fault, errno, "check where it goes", "standard output: %s", g_strerror(errno));
}
