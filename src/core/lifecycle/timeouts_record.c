/* STATE_DIR/timeouts/SANDBOX_ID, a key file. */
#include "timeouts_record.h"

#include "miosafs/base/disk.h"
#include "miosafs/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT 1
#define GROUP "miosafs-timeouts"
#define RUN_PREFIX "run "
#define FILE_SIZE_MAX (1 << 20)
#define NUMBER_MAX (INT64_C(1) << 40)

static const char *const names[] = {
    [TIMEOUT_MAIN] = "timeout_sec",
    [TIMEOUT_IDLE] = "idle_timeout_sec",
};

void timeouts_record_empty(struct timeouts_record *record) {
    memset(record->timeouts, 0, sizeof record->timeouts);
    g_array_set_size(record->runs, 0);
}

/* Each sandbox has a byte of one file, so that no lock file comes or goes with a record. */
int timeouts_record_lock(const char *state_dir, const char *sandbox_id, struct fault *fault) {
    g_autofree char *directory = g_build_filename(state_dir, TIMEOUTS_DIRECTORY, NULL);
    g_autofree char *path = g_build_filename(directory, ".lock", NULL);
    struct flock byte = {F_WRLCK, SEEK_SET, .l_start = g_str_hash(sandbox_id) >> 1, .l_len = 1};
    int fd = g_mkdir_with_parents(directory, 0700) == 0
                 ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                 : -1;
    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &byte) == 0)
        return fd;
    fault_set_disk(fault, errno, "locking their record");
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool get_number(GKeyFile *file, const char *group, const char *key, int64_t least,
                       int64_t *number) {
    g_autofree char *text = g_key_file_get_value(file, group, key, NULL);
    return text && text_to_number(text, least, NUMBER_MAX, number);
}

static bool decode_run(GKeyFile *file, const char *group, struct timeouts_record *record) {
    struct timeouts_run run;
    bool is_valid = record->runs->len < TIMEOUTS_RUNS_MAX &&
                    text_to_id(group + strlen(RUN_PREFIX), &run.id) &&
                    get_number(file, group, "ends_at", 0, &run.ends_at);
    for (enum timeout_kind kind = 0; is_valid && kind < TIMEOUT_KINDS; kind++)
        is_valid = get_number(file, group, names[kind], 0, &run.needs_sec[kind]);
    if (is_valid)
        g_array_append_val(record->runs, run);
    return is_valid;
}

static bool decode(GKeyFile *file, struct timeouts_record *record) {
    for (enum timeout_kind kind = 0; kind < TIMEOUT_KINDS; kind++) {
        struct raised_timeout *timeout = &record->timeouts[kind];
        if (g_key_file_has_group(file, names[kind]) &&
            !(get_number(file, names[kind], "original", 1, &timeout->original) &&
              get_number(file, names[kind], "set", timeout->original, &timeout->set) &&
              get_number(file, names[kind], "set_before", timeout->original, &timeout->set_before)))
            return false;
    }
    g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);
    for (char **group = groups; *group; group++) {
        if (g_str_has_prefix(*group, RUN_PREFIX) && !decode_run(file, *group, record))
            return false;
    }
    return timeouts_are_raised(record);
}

bool timeouts_record_read(const char *state_dir, const char *sandbox_id,
                          struct timeouts_record *record, struct fault *fault) {
    g_autofree char *path = g_build_filename(state_dir, TIMEOUTS_DIRECTORY, sandbox_id, NULL);
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) error = NULL;
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT || fault_set_disk(fault, errno, "reading their record");
    bool is_read = S_ISREG(status.st_mode) && status.st_size <= FILE_SIZE_MAX &&
                   g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, &error);
    if (error && error->domain == G_FILE_ERROR)
        return fault_set_disk(fault, fault_errno_of(error), "reading their record");
    int format = is_read ? g_key_file_get_integer(file, GROUP, "format", NULL) : 0;
    if (format > FORMAT)
        return fault_set(fault, EIO, "", "their record is in format %d, of a newer miosafs",
                         format);
    if (format == FORMAT && decode(file, record))
        return true;
    timeouts_record_empty(record);
    return fault_set(
        fault, EBADMSG, "read `status`, and set them with `extend` and `idle`",
        "the record of the sandbox's own timeouts is damaged, so they may stay raised");
}

static char *encode(const struct timeouts_record *record) {
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_set_integer(file, GROUP, "format", FORMAT);
    for (enum timeout_kind kind = 0; kind < TIMEOUT_KINDS; kind++) {
        const struct raised_timeout *timeout = &record->timeouts[kind];
        if (!timeout->original)
            continue;
        g_key_file_set_int64(file, names[kind], "original", timeout->original);
        g_key_file_set_int64(file, names[kind], "set", timeout->set);
        g_key_file_set_int64(file, names[kind], "set_before", timeout->set_before);
    }
    for (guint i = 0; i < record->runs->len; i++) {
        const struct timeouts_run *run = &g_array_index(record->runs, struct timeouts_run, i);
        g_autofree char *group = g_strconcat(RUN_PREFIX, text_of_id(run->id).text, NULL);
        g_key_file_set_int64(file, group, "ends_at", run->ends_at);
        for (enum timeout_kind kind = 0; kind < TIMEOUT_KINDS; kind++)
            g_key_file_set_int64(file, group, names[kind], run->needs_sec[kind]);
    }
    return g_key_file_to_data(file, NULL, NULL);
}

/* Synced, as nothing else knows the original values. */
static int store(const char *path, const struct timeouts_record *record) {
    if (!timeouts_are_raised(record))
        return unlink(path) == 0 || errno == ENOENT ? 0 : errno;
    g_autofree char *text = encode(record);
    g_autoptr(GError) error = NULL;
    g_file_set_contents_full(
        path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, &error);
    return error ? fault_errno_of(error) : 0;
}

bool timeouts_record_write(const char *state_dir, const char *sandbox_id,
                           const struct timeouts_record *record, struct fault *fault) {
    g_autofree char *path = g_build_filename(state_dir, TIMEOUTS_DIRECTORY, sandbox_id, NULL);
    int code = store(path, record);
    if (disk_make_room(code))
        code = store(path, record);
    return code == 0 || fault_set_disk(fault, code, "writing their record");
}
