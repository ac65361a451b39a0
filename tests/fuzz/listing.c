/* What a guest says about the files of its workspace. */
#include "../../src/core/guest/channel/file_messages.h"
#include "../../src/core/workspace/journal_format.h"
#include "fuzz.h"
#include "miosafs/base/links.h"
#include "miosafs/core/guest/plain/dir_listing.h"

#include <limits.h>

#define TIMES                                                                                      \
    "1 8 9 1 2 3 W 2026-10-01 10:00:00.000000004 +0000 2026-10-01 10:00:00.000000005 +0000"

/* Followed on the host, the link leads where it does in the guest, and never out of its trees. */
static void assert_confined(const char *target) {
    static const char *const directories[] = {"", "/a", "/a/b"};
    size_t depth = pick(G_N_ELEMENTS(directories) - 1);
    enum link_place place = (enum link_place)pick(LINK_IN_ROOTFS);
    g_autofree char *confined = link_confine_target(target, depth, place);
    if (!confined)
        return;
    bool is_rootfs = place == LINK_IN_ROOTFS;
    g_autofree char *on_host = g_strdup_printf("%s%s/%s", is_rootfs ? "/.rootfs" : "/workspace",
                                               directories[depth], confined);
    g_autofree char *guest_directory =
        g_strconcat(is_rootfs ? "/" : "/workspace", directories[depth], NULL);
    g_autofree char *rooted = g_strconcat("/m/m/m/m", on_host, NULL);
    g_autofree char *host_path = g_canonicalize_filename(rooted, NULL);
    g_autofree char *single =
        g_strconcat("/.", *target == '/' ? "" : guest_directory, "/", target, NULL);
    g_autofree char *guest_path = g_canonicalize_filename(single, NULL);
    g_autofree char *in_rootfs =
        g_strconcat("/m/m/m/m/.rootfs", guest_path[1] ? guest_path : "", NULL);
    g_autofree char *in_workspace = g_strconcat("/m/m/m/m", guest_path, NULL);
    g_assert_true(*confined != '/');
    g_assert_true(
        (place != LINK_WITHOUT_ROOTFS && g_str_equal(host_path, in_rootfs)) ||
        (g_str_has_prefix(guest_path, "/workspace") && g_str_equal(host_path, in_workspace)));

    /* A copy of it, at any depth, leads to the same place. */
    g_autofree char *copied = link_guest_target(confined, "/m/m/m/m");
    g_autofree char *copy_path = g_canonicalize_filename(copied, guest_directory);
    g_assert_true(*target != '/' || g_str_equal(copy_path, guest_path));

    /* Any name may be a link itself, so no `..` may follow one. */
    bool named = false;
    for (char *part, *rest = confined; (part = strtok_r(rest, "/", &rest));) {
        g_assert_false(named && g_str_equal(part, ".."));
        named |= !g_str_equal(part, ".") && !g_str_equal(part, "..");
    }
}

static bool is_file_name(const char *name) {
    return *name && strlen(name) <= NAME_MAX && !strchr(name, '/') && !g_str_equal(name, ".") &&
           !g_str_equal(name, "..");
}

static void assert_sound(const struct dir_listing *listing, bool may_hide_targets) {
    g_assert_true(S_ISDIR(listing->self.mode));
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, listing->entries);
    for (void *name, *value; g_hash_table_iter_next(&entries, &name, &value);) {
        const struct dir_entry *entry = value;
        g_assert_true(is_file_name(name) && entry->stat.size >= 0);
        g_assert_cmpuint(entry->stat.mtime.tv_nsec, <, 1000000000);
        g_assert_true(S_ISLNK(entry->stat.mode) == (entry->target != NULL));
        g_assert_true(!entry->target ||
                      ((*entry->target || may_hide_targets) && strlen(entry->target) < PATH_MAX));
    }
}

/* No name and no target can pose as another record. */
static void assert_link_arrives(const char *name, const char *target) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "/a1ff 1 7 " TIMES " ./%s\n/41ed 0 8 " TIMES " ./.\n%c./%s%c%s\n%c%c",
                    name, 0, name, 0, target, 0, 0);
    g_autoptr(GPtrArray) all = dir_listing_parse(text->str, text->len);
    const struct dir_listing *listing = all->pdata[0];
    g_assert_true(all->len == 1 && g_hash_table_size(listing->entries) == 1);
    const struct dir_entry *entry = g_hash_table_lookup(listing->entries, name);
    g_assert_cmpstr(entry->target, ==, target);
}

void fuzz_listing(const char *bytes, size_t size) {
    g_autoptr(GPtrArray) all = dir_listing_parse(bytes, size);
    for (guint i = 0; all && i < all->len; i++)
        assert_sound(all->pdata[i], false);
    if (all) {
        /* A listing that was cut must not pass for a smaller directory. */
        g_autoptr(GPtrArray) cut = dir_listing_parse(bytes, size - pick_piece(size));
        g_assert_true(!cut || cut->len < all->len);
    }

    struct fault fault;
    dir_listing_explain_failure(bytes, size, &fault);
    assert_explained(&fault, MAX(fault.code, 1));

    g_autofree char *target = g_strndup(bytes, MIN(size, PATH_MAX - 1));
    g_autofree char *name = g_strdelimit(g_strndup(target, NAME_MAX), "/", '\n');
    assert_confined(target);
    if (is_file_name(name))
        assert_link_arrives(name, target);
}

static void assert_entry_reads_back(const uint8_t *bytes, size_t size) {
    struct files_entry entry, again;
    uint8_t out[FILES_ENTRY_MAX];
    size_t used = files_entry_decode(bytes, size, &entry);
    if (used == 0)
        return;
    g_assert_true(used <= size && files_entry_decode(bytes, used - 1, &again) == 0);
    size_t length = files_entry_encode(&entry, out);
    g_assert_true(files_entry_decode(out, length, &again) == length);
    g_assert_true(g_str_equal(entry.name, again.name) && g_str_equal(entry.target, again.target) &&
                  entry.stat.mode == again.stat.mode && entry.stat.links == again.stat.links &&
                  guest_stat_is_same_version(&entry.stat, &again.stat));
}

static void assert_sound_report(const char *bytes, size_t size) {
    struct wire_frame frame = {FILES_REPORT, pick(3), {pick(8)}, bytes, size};
    struct file_report report;
    if (!file_report_decode(&frame, &report))
        return;
    g_assert_true(is_file_name(report.name) || g_str_equal(report.name, "."));
    g_assert_true(report.kind <= REPORT_ALL_UNWATCHED && report.entry.stat.size >= 0);
    g_assert_true(S_ISLNK(report.entry.stat.mode) == (report.entry.target != NULL));
    g_free(report.entry.target);
}

/* The same from the channel's file server. */
void fuzz_files(const char *bytes, size_t size) {
    assert_entry_reads_back((const uint8_t *)bytes, size);
    assert_sound_report(bytes, size);
    struct file_answer answer = {pick(1) ? OP_LIST : (enum file_op_kind)pick(OP_COUNT - 1),
                                 .content_max = pick(64)};
    struct wire_frame frame = {pick(7) ? FILES_ENTRIES : FILES_CONTENT, .bytes = bytes,
                               .size = size};
    struct wire_frame done = {FILES_DONE, .fields = {pick(3) ? 0 : pick(200)}, bytes,
                              answer.kind == OP_LIST ? 0 : size};
    struct file_result result;
    struct fault fault;
    if (done.size > 0 || file_answer_take(&answer, &frame)) {
        g_assert_true(!answer.content || answer.content->len <= answer.content_max);
        for (size_t i = answer.kind == OP_READ ? pick(2) : 0; i > 0; i--)
            file_answer_take_piece(&answer, &done, pick(64));
        bool is_good = file_answer_conclude(&answer, &done, &result, &fault);
        for (guint i = 0; is_good && answer.kind == OP_LIST && i < result.listings->len; i++)
            assert_sound(result.listings->pdata[i], true);
        g_assert_true(!result.directory || S_ISDIR(result.directory->mode));
        g_assert_true(!is_good || answer.kind != OP_READ || S_ISREG(result.subject->stat.mode));
        if (!is_good)
            assert_explained(&fault, MAX(fault.code, 1));
    }
    file_answer_finish(&answer);
}

/* Whatever is on the disk, each change fits in a request; and a cut journal is a shorter one. */
void fuzz_journal(const char *bytes, size_t size) {
    g_autoptr(GBytes) whole = g_bytes_new(bytes, size);
    g_autoptr(GBytes) cut = g_bytes_new(bytes, size ? size - pick_piece(size) : 0);
    struct journal_content content, shorter;
    journal_decode(whole, &content);
    journal_decode(cut, &shorter);
    g_assert_true(!shorter.server || g_str_equal(shorter.sandbox_id, content.sandbox_id));
    for (guint i = 0; i < content.changes->len; i++) {
        const struct journal_change *change = content.changes->pdata[i];
        g_assert_true(content.server && change->op.kind >= OP_WRITE && change->op.kind < OP_COUNT);
        g_assert_true((!*change->path || *change->path == '/') && strlen(change->path) < PATH_MAX);
        g_assert_cmpint(file_batch_size(&change->batch), ==, change->batch.bytes->len);
        g_assert_cmpuint(change->batch.bytes->len, <=, FILE_WRITE_BYTES_MAX);
    }
    journal_content_finish(&content);
    journal_content_finish(&shorter);
}
