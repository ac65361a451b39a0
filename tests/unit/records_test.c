#include "miosafs/core/session/records.h"
#include "scratch.h"

#include <criterion/criterion.h>
#include <errno.h>

#define FIXTURE "'" FIXTURES "/live-format-1'"

TestSuite(records, .init = scratch_start, .fini = scratch_stop);

static bool claim_unless_foreign(void *offers, const struct record *entry) {
    g_string_append_printf(offers, "[%s %s %s]",
                           entry->kind == REMOTE_TERMINAL ? "terminal" : "command",
                           entry->sandbox_id, entry->id);
    return !g_str_equal(entry->sandbox_id, "foreign");
}

static void assert_next_mount_finds(const char *expected) {
    g_autoptr(GString) offers = g_string_new(NULL);
    struct records *records = records_create(scratch);
    records_recover(records, claim_unless_foreign, offers);
    records_destroy(records);
    cr_assert_str_eq(offers->str, expected, "%s", offers->str);
}

static void add(struct records *records, struct record entry) {
    struct fault fault;
    g_autofree char *path = records_add(records, &entry, &fault);
    cr_assert_not_null(path, "%s", fault.cause);
}

Test(records, only_a_dead_mount_s_records_are_offered_and_only_once) {
    assert_next_mount_finds("");
    scratch_run("[ ! -e live ]");
    struct records *records = records_create(scratch);
    add(records, (struct record){REMOTE_COMMAND, "box", " é\nkind=terminal;\\ "});
    scratch_run("[ -z \"$(find live -perm /077)\" ]");
    assert_next_mount_finds("");
    records_destroy(records);
    assert_next_mount_finds("[command box  é\nkind=terminal;\\ ]");
    assert_next_mount_finds("");
    scratch_run("rmdir live");
}

Test(records, format_1_is_read_and_written) {
    scratch_run("mkdir -p live/dead; cp " FIXTURE " live/dead/1");
    assert_next_mount_finds("[terminal 7c1e90ab-52d4 9be04417c2aa51d3]");
    struct records *records = records_create(scratch);
    add(records, (struct record){REMOTE_TERMINAL, "7c1e90ab-52d4", "9be04417c2aa51d3"});
    scratch_run("cmp " FIXTURE " live/*/1");
    records_destroy(records);
}

Test(records, foreign_newer_and_damaged_records_stay_for_30_days) {
    scratch_run("mkdir -p live/dead; cd live/dead; : >empty;"
                "sed s/7c1e.*/foreign/ " FIXTURE " >foreign;"
                "sed s/format=1/format=2/ " FIXTURE " >newer;"
                "sed s/=terminal/=tunnel/ " FIXTURE " >unknown;"
                "sed /^id=/d " FIXTURE " >cut; touch -d '29 days ago' *");
    assert_next_mount_finds("[terminal foreign 9be04417c2aa51d3]");
    scratch_run("cd live/dead; [ $(ls | wc -l) = 5 ]; touch -d '31 days ago' *");
    assert_next_mount_finds("[terminal foreign 9be04417c2aa51d3]");
    scratch_run("rmdir live");
}

Test(records, a_failure_is_explained_and_does_not_last) {
    struct record entry = {REMOTE_TERMINAL, "box", "1"};
    struct records *records = records_create(scratch);
    struct fault fault;
    scratch_run("touch live");
    cr_assert_null(records_add(records, &entry, &fault));
    cr_assert_eq(fault.code, ENOTDIR);
    scratch_run("rm live");
    add(records, entry);
    scratch_run("rm -r live");
    add(records, entry);
    assert_next_mount_finds("");
    records_destroy(records);
    assert_next_mount_finds("[terminal box 1]");
}
