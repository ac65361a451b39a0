/* A store goes to a temporary beside its file, which one rename puts in place; or else into it. */
#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define COPY_STEP ((uint64_t)32 * 1024 * 1024)
#define FAILURES_MAX 4096
#define CAREFULLY (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

static struct file_store {
    uint64_t id; /* 0 if the slot is free */
    struct file_place place;
    char temporary[64]; /* empty if there is none */
    int fd, failure;
    bool is_stream; /* its bytes go to the end, and its size is not set */
} stores[FILES_STORES_MAX];

static struct {
    uint64_t subject;
    int code;
} failures[FAILURES_MAX];
static size_t failure_count;

int stores_earlier_failure(const struct file_request *request) {
    uint64_t subject = request->frame->fields[FIELD_SUBJECT];
    for (size_t i = failure_count; subject && i > failure_count - MIN(failure_count, FAILURES_MAX);
         i--) {
        if (failures[(i - 1) % FAILURES_MAX].subject == subject)
            return failures[(i - 1) % FAILURES_MAX].code;
    }
    return 0;
}

static void note_outcome(const struct file_request *request, int code) {
    if (!request->frame->fields[FIELD_SUBJECT] || code == stores_earlier_failure(request))
        return;
    failures[failure_count % FAILURES_MAX].subject = request->frame->fields[FIELD_SUBJECT];
    failures[failure_count++ % FAILURES_MAX].code = code;
}

static struct file_store *find(uint64_t id) {
    for (size_t i = 0; i < FILES_STORES_MAX; i++) {
        if (stores[i].id == id)
            return &stores[i];
    }
    return NULL;
}

static void discard(struct file_store *store) {
    if (*store->temporary && unlinkat(store->place.directory, store->temporary, 0) == 0)
        *store->temporary = '\0';
    if (store->fd >= 0)
        close(store->fd);
    store->fd = -1;
}

void stores_abandon(void) {
    for (size_t i = 0; i < FILES_STORES_MAX; i++) {
        if (stores[i].id)
            discard(&stores[i]);
    }
}

static int write_all(const struct file_store *store, const char *bytes, size_t size,
                     uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t count = store->is_stream
                            ? write(store->fd, bytes + done, size - done)
                            : pwrite(store->fd, bytes + done, size - done, (off_t)(offset + done));
        if (count <= 0)
            return count < 0 ? errno : EIO;
        done += (size_t)count;
    }
    return 0;
}

/* The kernel shares the blocks where it can. Holes stay holes. */
static int copy_start(int from, int to, const struct file_request *request) {
    uint64_t size = request->frame->fields[FIELD_OFFSET];
    if (request->flags & FLAG_KEEPS_LENGTH &&
        ftruncate(to, (off_t)(size = (uint64_t)lseek(from, 0, SEEK_END))) != 0)
        return errno;
    for (off_t at = 0; (at = lseek(from, at, SEEK_DATA)) >= 0 && (uint64_t)at < size;) {
        uint64_t end = MIN((uint64_t)lseek(from, at, SEEK_HOLE), size);
        off_t out = at;
        ssize_t count = copy_file_range(from, &at, to, &out, MIN(end - (uint64_t)at, COPY_STEP), 0);
        if (count <= 0)
            return count < 0 ? errno : 0;
        server_send(&(struct wire_frame){.type = FILES_BUSY});
        server_flush();
    }
    return 0;
}

static int open_temporary(struct file_store *store, const struct file_request *request,
                          const struct stat *old) {
    const uint64_t *fields = request->frame->fields;
    snprintf(store->temporary, sizeof store->temporary, "%s%llx", temporary_prefix,
             (unsigned long long)store->id);
    store->fd = openat(store->place.directory, store->temporary,
                       O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (store->fd < 0)
        return errno;
    /* Only root may, and then must: the file would become root's. */
    if (old && fchown(store->fd, old->st_uid, old->st_gid) != 0 && errno != EPERM &&
        errno != EINVAL)
        return errno;
    if (fields[FIELD_OFFSET] == 0)
        return 0;
    int base = handles_find(fields[FIELD_HANDLE]);
    if (base >= 0)
        return copy_start(base, store->fd, request);
    int code = reading_open(request, &base);
    if (code)
        return code;
    code = copy_start(base, store->fd, request);
    close(base);
    return code;
}

static bool sets_length(const struct file_store *store, const struct file_request *request) {
    return !store->is_stream && !(request->flags & FLAG_KEEPS_LENGTH);
}

static int open_in_place(struct file_store *store, const struct file_request *request,
                         bool is_generated) {
    const uint64_t *fields = request->frame->fields;
    int flags = CAREFULLY | (request->flags & FLAG_APPENDS ? O_APPEND : 0);
    store->is_stream = request->flags & FLAG_APPENDS || is_generated;
    store->fd = openat(store->place.directory, store->place.name, flags | O_WRONLY);
    if (store->fd < 0 ||
        (sets_length(store, request) && ftruncate(store->fd, (off_t)fields[FIELD_OFFSET]) != 0))
        return errno;
    return 0;
}

static int begin(struct file_store *store, const struct file_request *request) {
    struct stat old;
    bool builds_on_old = request->flags & FLAG_APPENDS || request->frame->fields[FIELD_OFFSET] > 0;
    int code = builds_on_old ? stores_earlier_failure(request) : 0;
    if (code || (code = paths_find(request->path, &store->place)))
        return code;
    bool exists =
        fstatat(store->place.directory, store->place.name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && S_ISDIR(old.st_mode))
        return EISDIR;
    if (exists && request->flags & FLAG_IS_NEW)
        return EEXIST;
    bool is_file = exists && S_ISREG(old.st_mode),
         is_generated = listing_is_generated(store->place.directory);
    const uint64_t *fields = request->frame->fields;
    if (is_file && request->flags & FLAG_IN_PLACE && fields[FIELD_OFFSET] > 0 &&
        fields[FIELD_INODE] &&
        fields[FIELD_INODE] != listing_identity(store->place.directory, store->place.name, &old))
        return ESTALE;
    if (is_file && (request->flags & (FLAG_APPENDS | FLAG_IN_PLACE) || is_generated))
        return open_in_place(store, request, is_generated);
    return open_temporary(store, request, is_file ? &old : NULL);
}

int serve_begin(const struct file_request *request) {
    struct file_store *store = find(0);
    if (!store)
        return 0;
    *store = (struct file_store){request->frame->id, .place.directory = -1, .fd = -1};
    store->failure = begin(store, request);
    watches_report(store->failure ? NULL : &store->place, NULL);
    return 0;
}

int serve_data(const struct file_request *request) {
    const struct wire_frame *frame = request->frame;
    struct file_store *store = find(frame->id);
    if (!store || store->failure)
        return 0;
    if ((store->failure = write_all(store, frame->bytes, frame->size, frame->fields[FIELD_OFFSET])))
        discard(store);
    else if (!*store->temporary)
        watches_report(&store->place, NULL);
    return 0;
}

static int commit(struct file_store *store, const struct file_request *request) {
    const uint64_t *fields = request->frame->fields;
    const struct file_place *place = &store->place;
    struct stat old;
    off_t size = (off_t)fields[FIELD_SIZE];
    if (sets_length(store, request) && ftruncate(store->fd, size) != 0)
        return errno;
    if (request->flags & FLAG_ALLOCATES && size > 0 && fallocate(store->fd, 0, 0, size) != 0 &&
        errno != EOPNOTSUPP)
        return errno;
    if (!*store->temporary)
        return changes_set_attributes(request, store->fd);
    bool is_file = fstatat(place->directory, place->name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
                   S_ISREG(old.st_mode);
    if (fchmod(store->fd, (is_file ? old.st_mode : (mode_t)fields[FIELD_MODE]) & 07777) != 0)
        return errno;
    int code = changes_set_attributes(request, store->fd);
    if (code || renameat(place->directory, store->temporary, place->directory, place->name) != 0)
        return code ? code : errno;
    *store->temporary = '\0';
    return 0;
}

/* A descriptor that can write would keep the guest from running the file. */
static void keep_readable(const struct file_store *store, uint64_t handle) {
    int fd = openat(store->place.directory, store->place.name, O_RDONLY | CAREFULLY);
    handles_keep(handle, fd >= 0 ? fd : dup(store->fd));
}

int serve_commit(const struct file_request *request) {
    struct file_store *store = find(request->frame->id);
    if (!store)
        return EMFILE;
    /* The mount gives a store up by a commit with no path. */
    int code = store->failure              ? store->failure
               : request->frame->size == 0 ? ECANCELED
                                           : commit(store, request);
    if (!code && request->frame->fields[FIELD_HANDLE])
        keep_readable(store, request->frame->fields[FIELD_HANDLE]);
    discard(store);
    note_outcome(request, code);
    if (!code) {
        watches_report(&store->place, NULL);
        listing_show(store->id, store->place.directory, store->place.name, 0);
    }
    if (store->place.directory >= 0)
        close(store->place.directory);
    store->id = 0;
    return code;
}
