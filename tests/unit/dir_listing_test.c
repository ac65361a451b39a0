#include "miosafs/base/links.h"
#include "miosafs/core/guest/plain/dir_listing.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#define TIMES                                                                                      \
    " 2 8 9 5 -6 7 4.002 1969-12-31 23:59:54.250000000 +0000 1970-01-01 00:00:07.000000001 "       \
    "+0000 ./"
#define FILE_RECORD(name) "/81a4 3 10" TIMES name "\n"
#define LINK_RECORD(name) "/a1ff 1 11" TIMES name "\n"
#define SELF "/41ed 4096 2" TIMES ".\n"
#define PARSE(literal) dir_listing_parse(literal, sizeof(literal) - 1)

static const struct dir_entry *entry_of(const GPtrArray *all, guint index, const char *name) {
    const struct dir_listing *listing = all->pdata[index];
    return g_hash_table_lookup(listing->entries, name);
}

static guint count_of(const GPtrArray *all, guint index) {
    return g_hash_table_size(((struct dir_listing *)all->pdata[index])->entries);
}

static const char two[] =
    FILE_RECORD("a .\nb ") LINK_RECORD("l") SELF "\0./l\0x/y\n\n\0\0" FILE_RECORD("c") SELF "\0\0";

Test(dir_listing, gives_figures_names_and_targets) {
    g_autoptr(GPtrArray) all = PARSE(two);
    cr_assert(all && all->len == 2 && count_of(all, 0) == 2 && count_of(all, 1) == 1);
    const struct guest_stat *stat = &entry_of(all, 0, "a .\nb ")->stat;
    cr_expect(stat->mode == (S_IFREG | 0644) && stat->size == 3 && stat->inode == 10);
    cr_expect(stat->atime.tv_sec == 5 && stat->mtime.tv_sec == -6 && stat->ctime.tv_sec == 7);
    cr_expect(stat->mtime.tv_nsec == 250000000 && stat->ctime.tv_nsec == 1);
    cr_expect_eq(stat->birth, 4002);
    cr_expect_str_eq(entry_of(all, 0, "l")->target, "x/y\n");
    cr_expect_eq(((struct dir_listing *)all->pdata[1])->self.size, 4096);
}

Test(dir_listing, never_takes_part_of_a_directory_for_all_of_it) {
    size_t accepted = 0;
    for (size_t size = 0; size < sizeof two - 1; size++) {
        g_autofree char *part = g_memdup2(two, size);
        g_autoptr(GPtrArray) all = dir_listing_parse(part, size);
        cr_assert(!all || (all->len == 1 && count_of(all, 0) == 2), "cut at %zu", size);
        accepted += all != NULL;
    }
    cr_expect_eq(accepted, 1);
}

Test(dir_listing, refuses_nonsense) {
    cr_expect_null(PARSE(FILE_RECORD("a") "\0\0"));
    cr_expect_null(PARSE(FILE_RECORD(".") "\0\0"));
    cr_expect_null(PARSE(FILE_RECORD("") SELF "\0\0"));
    cr_expect_null(PARSE(FILE_RECORD("a/b") SELF "\0\0"));
    cr_expect_null(PARSE("/81a4 -1 10" TIMES "a\n" SELF "\0\0"));
    cr_expect_null(PARSE("/81a4 9223372036854775808 10" TIMES "a\n" SELF "\0\0"));
    cr_expect_null(PARSE("/fffff 1 10" TIMES "a\n" SELF "\0\0"));
    cr_expect_null(PARSE("welcome\n" SELF "\0\0"));
}

Test(dir_listing, leaves_out_dots_and_links_that_went) {
    g_autoptr(GPtrArray) all = PARSE(FILE_RECORD("..") FILE_RECORD(".") LINK_RECORD("l")
                                         LINK_RECORD("m") SELF "\0./l\0\0./other\0x\n\0\0");
    cr_assert(all);
    cr_expect_eq(count_of(all, 0), 0);
}

Test(dir_listing, any_damage_leaves_only_fit_names) {
    static const char damage[] = {'\0', '/', '\n', ' ', '.', '9'};
    for (size_t at = 0; at < (sizeof two - 1) * sizeof damage; at++) {
        g_autofree char *bytes = g_memdup2(two, sizeof two - 1);
        bytes[at / sizeof damage] = damage[at % sizeof damage];
        g_autoptr(GPtrArray) all = dir_listing_parse(bytes, sizeof two - 1);
        for (guint i = 0; all && i < all->len; i++) {
            g_autoptr(GList) names =
                g_hash_table_get_keys(((struct dir_listing *)all->pdata[i])->entries);
            for (const GList *link = names; link; link = link->next)
                cr_assert(*(char *)link->data && !strchr(link->data, '/') &&
                          !g_str_equal(link->data, "."));
        }
    }
}

Test(dir_listing, finds_the_errno_at_the_end_of_the_last_line) {
    static const struct {
        const char *said;
        int code;
    } rows[] = {
        {"rmdir: failed to remove './d': Directory not empty\n", ENOTEMPTY},
        {"sh: cd: can't cd to x\nNo such file or directory\n", ENOENT},
        {"mv: cannot move './File exists': Permission denied\n", EACCES},
        {"mkdir: can't create directory './x': Filename too long\n", ENAMETOOLONG},
        {"cat: write error: Disk quota exceeded", EDQUOT},
        {"chmod: './Is a directory': something new\n", EIO},
        {"", EIO},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct fault fault;
        dir_listing_explain_failure(rows[i].said, strlen(rows[i].said), &fault);
        cr_expect_eq(fault.code, rows[i].code, "%s", rows[i].said);
    }
}

Test(dir_listing, confines_targets) {
    static const struct {
        const char *target;
        size_t depth;
        const char *confined;
    } rows[] = {
        {"a/b/", 0, "a/b/"},
        {"..a/...", 0, "..a/..."},
        {"./..//../a", 2, "./..//../a"},
        {"/workspace", 0, ".//./"},
        {"/workspace/", 1, ".././/./"},
        {"/workspace//etc/passwd", 0, ".//./etc/passwd"},
        {"/workspace/a", 2, "../.././/./a"},
        {"..", 0, NULL},
        {"../../a", 1, NULL},
        {"a/..", 5, NULL},
        {"../a/../b", 5, NULL},
        {"/", 3, NULL},
        {"/workspaces/a", 1, NULL},
        {"/workspace/../etc", 3, NULL},
        {"/workspace/a/../b", 3, NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *confined =
            link_confine_target(rows[i].target, rows[i].depth, LINK_WITHOUT_ROOTFS);
        cr_expect_eq(g_strcmp0(confined, rows[i].confined), 0, "%s", rows[i].target);
    }
}

Test(dir_listing, a_link_that_leaves_the_workspace_leads_into_rootfs) {
    const struct {
        const char *target;
        size_t depth;
        const char *in_workspace, *in_rootfs, *copied;
    } rows[] = {
        {"a/b", 0, "a/b", "a/b", "a/b"},
        {"/usr/bin/python3", 2, "../../../.rootfs/usr/bin/python3", "../.././//./usr/bin/python3",
         "/usr/bin/python3"},
        {"../../../etc", 0, "../.rootfs/etc", ".///./etc", "/etc"},
        {"/", 0, "../.rootfs/", ".///./", "/"},
        {"/workspace/a", 1, ".././/./a", ".././//./workspace/a", "/workspace/a"},
        {"/proc/self/../..", 1, NULL, NULL, NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *inside =
            link_confine_target(rows[i].target, rows[i].depth, LINK_IN_WORKSPACE);
        g_autofree char *outside =
            link_confine_target(rows[i].target, rows[i].depth, LINK_IN_ROOTFS);
        g_autofree char *copied = inside ? link_guest_target(inside, "/m/box") : NULL;
        g_autofree char *copied_outside = outside ? link_guest_target(outside, "/m/box") : NULL;
        cr_expect_eq(g_strcmp0(inside, rows[i].in_workspace), 0, "%s", rows[i].target);
        cr_expect_eq(g_strcmp0(outside, rows[i].in_rootfs), 0, "%s", rows[i].target);
        cr_expect_eq(g_strcmp0(copied, rows[i].copied), 0, "%s", rows[i].target);
        cr_expect_eq(g_strcmp0(copied_outside, rows[i].copied), 0, "%s", rows[i].target);
    }
}

Test(dir_listing, a_path_in_the_mount_becomes_the_guests) {
    static const char *const rows[][2] = {
        {"/m/box/workspace/a/b", "/workspace/a/b"},
        {"/m/box//.workspace", "/workspace"},
        {"/m/box/rootfs/etc", "/etc"},
        {"/m/box/.rootfs", "/"},
        {"/m/box/workspaces/a", "/m/box/workspaces/a"},
        {"/m/boxes/workspace/a", "/m/boxes/workspace/a"},
        {"m/box/workspace/a", "m/box/workspace/a"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *target = link_guest_target(rows[i][0], "/m/box");
        cr_expect_str_eq(target, rows[i][1]);
    }
}

Test(dir_listing, gives_rights_and_survives_odd_figures) {
    g_autoptr(GPtrArray) all = PARSE(FILE_RECORD("mine") FILE_RECORD(
        "theirs") "/81a4 5764607523034234880 12 1 0 9 5 99999999999999999 7 W "
                  "99999999999999999.000000002 1970-01-01 00:00:07.000000003 +0000 ./odd\n" SELF
                  "\0!/theirs\0r\0!/.\0rxO\0\0");
    cr_assert(all);
    const struct guest_stat *odd = &entry_of(all, 0, "odd")->stat,
                            *mine = &entry_of(all, 0, "mine")->stat;
    cr_expect(odd->size == (int64_t)5 << 60 && odd->mtime.tv_nsec == 2 && odd->ctime.tv_nsec == 3);
    cr_expect(mine->links == 2 && mine->blocks == 8 && mine->device == 9);
    cr_expect_eq(mine->traits, TRAIT_OWNED | TRAIT_READABLE | TRAIT_WRITABLE);
    cr_expect_eq(entry_of(all, 0, "theirs")->stat.traits, TRAIT_READABLE);
    cr_expect_eq(((struct dir_listing *)all->pdata[0])->self.traits,
                 TRAIT_OWNED | TRAIT_READABLE | TRAIT_EXECUTABLE);
}
