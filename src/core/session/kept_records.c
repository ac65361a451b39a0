#include "miosafs/core/session/kept_records.h"

#include "miosafs/base/disk.h"
#include "miosafs/base/text.h"
#include "miosafs/core/session/records.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>
#include <uv.h>

#define FORMAT 1
#define GROUP "miosafs-kept"
#define STARTING_TIMEOUTS 2

/* Reference-counted, as work on the pool may outlast its owner. */
struct kept_record {
    struct sandbox *sandbox;
    char *path, *name;
    bool is_terminal, is_saving;
    enum kept_content wanted, saving, saved;
    uv_work_t work;
    struct fault fault;
    struct waitlist done;
};

struct kept_record *kept_record_create(struct sandbox *sandbox, const struct kept_work *work) {
    struct kept_record *record = g_rc_box_new0(struct kept_record);
    record->sandbox = sandbox_ref(sandbox);
    record->path = g_build_filename(sandbox->account->settings.state_dir, "kept",
                                    sandbox->facts->id, text_of_id(work->id).text, NULL);
    record->name = g_strdup(work->name);
    record->is_terminal = work->is_terminal;
    record->wanted = record->saved = work->is_recorded ? KEPT_STARTED : KEPT_ABSENT;
    return record;
}

static void clear(void *memory) {
    struct kept_record *record = memory;
    sandbox_unref(record->sandbox);
    g_free(record->path);
    g_free(record->name);
}

void kept_record_release(struct kept_record *record) {
    if (record)
        g_rc_box_release_full(record, clear);
}

/* A new file is not synced first, so that a mount that follows at once finds it. */
static int write_record(const struct kept_record *record) {
    g_autofree char *directory = g_path_get_dirname(record->path);
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_set_integer(file, GROUP, "format", FORMAT);
    g_key_file_set_string(file, GROUP, "kind", record->is_terminal ? "terminal" : "command");
    g_key_file_set_string(file, GROUP, "name", record->name);
    g_key_file_set_boolean(file, GROUP, "starting", record->saving == KEPT_STARTING);
    g_autofree char *text = g_key_file_to_data(file, NULL, NULL);
    g_autoptr(GError) error = NULL;
    if (g_mkdir_with_parents(directory, 0700) != 0)
        return errno;
    GFileSetContentsFlags flags =
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING;
    return g_file_set_contents_full(record->path, text, -1, flags, 0600, &error)
               ? 0
               : fault_errno_of(error);
}

static void save_on_pool(uv_work_t *work) {
    struct kept_record *record = CONTAINER_OF(work, struct kept_record, work);
    int code = 0;
    if (record->saving != KEPT_ABSENT && (code = write_record(record)) && disk_make_room(code))
        code = write_record(record);
    if (record->saving == KEPT_ABSENT && unlink(record->path) != 0 && errno != ENOENT)
        code = errno;
    record->fault.code = 0;
    if (code)
        fault_set_disk(&record->fault, code, "recording what is kept, for later mounts");
}

static void on_saved(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct kept_record *record = CONTAINER_OF(work, struct kept_record, work);
    const struct fault *fault = record->fault.code ? &record->fault : NULL;
    record->is_saving = false;
    if (!fault)
        record->saved = record->saving;
    if (record->wanted != record->saving)
        kept_record_save(record, record->wanted, NULL);
    else if (fault && waitlist_is_empty(&record->done))
        sandbox_report(record->sandbox, record->is_terminal ? "pty" : "exec", fault);
    if (!record->is_saving)
        waitlist_wake(&record->done, fault);
    account_release(record->sandbox->account);
    kept_record_release(record);
}

void kept_record_save(struct kept_record *record, enum kept_content content,
                      struct waiter *waiter) {
    record->wanted = content;
    if (waiter)
        waitlist_add(&record->done, waiter);
    if (record->is_saving)
        return;
    if (content == record->saved) {
        waitlist_wake(&record->done, NULL);
        return;
    }
    record->is_saving = true;
    record->saving = content;
    account_hold(record->sandbox->account);
    uv_queue_work(uv_default_loop(), &g_rc_box_acquire(record)->work, save_on_pool, on_saved);
}

static void offer(struct sandbox *sandbox, const char *path, const char *id,
                  void (*found)(struct sandbox *, const struct kept_work *)) {
    g_autoptr(GKeyFile) file = g_key_file_new();
    struct stat status;
    bool is_read = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                   g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, NULL);
    int format = is_read ? g_key_file_get_integer(file, GROUP, "format", NULL) : 0;
    g_autofree char *kind = g_key_file_get_string(file, GROUP, "kind", NULL);
    g_autofree char *name = g_key_file_get_string(file, GROUP, "name", NULL);
    struct kept_work work = {
        .is_terminal = g_strcmp0(kind, "terminal") == 0, .name = name, .is_recorded = true};
    if (!sandbox || format != FORMAT || !kind || !name || !text_to_id(id, &work.id)) {
        if (format <= FORMAT && records_is_expired(path))
            unlink(path);
        return;
    }
    if (g_key_file_get_boolean(file, GROUP, "starting", NULL))
        work.may_start_until = clock_ms() - MAX(time(NULL) - status.st_mtime, 0) * 1000 +
                               STARTING_TIMEOUTS * sandbox->account->settings.timeout_ms;
    else
        utime(path, NULL);
    found(sandbox, &work);
}

void kept_records_load(struct account *account,
                       void (*found)(struct sandbox *sandbox, const struct kept_work *work)) {
    g_autofree char *root = g_build_filename(account->settings.state_dir, "kept", NULL);
    g_autoptr(GDir) sandboxes = g_dir_open(root, 0, NULL);
    for (const char *sandbox_id; sandboxes && (sandbox_id = g_dir_read_name(sandboxes));) {
        g_autofree char *directory = g_build_filename(root, sandbox_id, NULL);
        g_autoptr(GDir) files = g_dir_open(directory, 0, NULL);
        for (const char *id; files && (id = g_dir_read_name(files));) {
            g_autofree char *path = g_build_filename(directory, id, NULL);
            offer(account_find_id(account, sandbox_id), path, id, found);
        }
        if (records_is_expired(directory))
            rmdir(directory);
    }
}
