/*
 * Tells the mount what has changed: the name, and its present attributes. The mount's
 * acknowledgements would be billed as activity, so only a budget is sent between two requests.
 * After that, a watch that sees a change says so once and is muted. The others stay valid.
 */
#include "server.h"

#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#define DETAILED_SIZE (FILES_REPORTS_SIZE - 64 * 1024)
#define LAST_SIZE (FILES_REPORTS_SIZE - 8 * 1024)
#define NOTES_MAX 256
#define READS_MAX 64
#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE)
#define CONTENT_EVENTS (IN_MODIFY | IN_CLOSE_WRITE)
#define END_EVENTS (IN_DELETE_SELF | IN_IGNORED | IN_UNMOUNT)

/* The events of one name, or with an empty one of the watched file itself. */
static struct event_note {
    int watch;
    uint32_t events;
    char name[FILES_NAME_MAX + 1];
} notes[NOTES_MAX];
static size_t note_count, spent;

void reports_renew(void) {
    spent = 0;
}

static void send_report(int watch, enum file_report_kind kind, const struct files_entry *entry) {
    uint8_t record[FILES_ENTRY_MAX];
    struct wire_frame frame = {
        FILES_REPORT, (uint64_t)watch, {kind}, record, files_entry_encode(entry, record)};
    spent += wire_encoded_size(&frame);
    server_send(&frame);
}

static void invalidate_all(void) {
    send_report(0, REPORT_ALL_UNWATCHED, &(struct files_entry){.name = ".", .target = ""});
    watches_invalidate_all();
}

static void send_bare(const struct file_watch *watch, enum file_report_kind kind) {
    if (watch->state != WATCH_UNKNOWN && spent >= LAST_SIZE)
        invalidate_all();
    else if (watch->state != WATCH_UNKNOWN)
        send_report(
            watch->state == WATCH_FILE ? 0 : watch->number, kind,
            &(struct files_entry){".", "", {.device = watch->device, .inode = watch->inode}});
}

void reports_drop_watch(int number) {
    struct file_watch *watch = watches_find(number);
    if (!watch)
        return;
    send_bare(watch, REPORT_UNWATCHED);
    watches_remove(watch);
}

/* -1 if it cannot be found any more. */
static int open_watched(const struct file_watch *watch) {
    const struct open_handle *handle =
        watch->state == WATCH_FILE ? handles_find_watched(watch->number) : NULL;
    struct file_place place;
    struct stat status;
    if (handle)
        return fcntl(handle->fd, F_DUPFD_CLOEXEC, 0);
    if (paths_find_again(watch->path, &place) != 0)
        return -1;
    int fd = openat(place.directory, place.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    close(place.directory);
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_dev == watch->device &&
                   status.st_ino == watch->inode))
        return fd;
    close(fd);
    return -1;
}

static bool is_as_shown(const struct guest_stat *stat, const struct guest_stat *shown) {
    return shown && stat->device == shown->device && stat->inode == shown->inode &&
           stat->size == shown->size && stat->mode == shown->mode && stat->links == shown->links &&
           file_guard_time(stat->mtime) == file_guard_time(shown->mtime) &&
           file_guard_time(stat->ctime) == file_guard_time(shown->ctime);
}

/* False if it cannot be told. Looking may add a watch, so this has a copy of its own. */
static bool describe(struct file_watch watch, int fd, const struct event_note *note,
                     const struct guest_stat *shown) {
    struct files_entry entry;
    int id = watch.state == WATCH_FILE ? 0 : watch.number;
    if (!entry_look(fd, *note->name ? watch.path : NULL, note->name, &entry)) {
        if (errno != ENOENT || !*note->name)
            return false;
        send_report(id, REPORT_GONE, &(struct files_entry){.name = note->name, .target = ""});
        return true;
    }
    bool is_known = is_as_shown(&entry.stat, shown);
    if (!is_known || note->events & NAME_EVENTS)
        send_report(id, !is_known && note->events & CONTENT_EVENTS ? REPORT_MODIFIED : REPORT_SEEN,
                    &entry);
    return true;
}

static void report(const struct event_note *note, const struct guest_stat *shown) {
    struct file_watch *watch = watches_find(note->watch);
    bool has_moved = note->events & IN_MOVE_SELF, has_ended = note->events & END_EVENTS;
    if (!watch || (watch->state >= WATCH_MUTED && !has_moved && !has_ended))
        return;
    int fd = has_ended ? -1 : open_watched(watch);
    if (fd >= 0 && watch->state == WATCH_FILE && has_moved)
        send_bare(watch, REPORT_MOVED);
    bool is_told = fd >= 0 && (watch->state >= WATCH_MUTED ||
                               (spent < DETAILED_SIZE && describe(*watch, fd, note, shown)));
    if (!is_told && fd >= 0 && watch->state == WATCH_DIRECTORY) {
        watch->state = WATCH_MUTED;
        send_bare(watch, REPORT_MUTED);
    } else if (!is_told) {
        reports_drop_watch(note->watch);
    }
    if (fd >= 0)
        close(fd);
}

static void report_notes(const struct guest_stat *shown) {
    for (size_t i = 0; i < note_count; i++)
        report(&notes[i], shown);
    note_count = 0;
}

static void note(int watch, const char *name, uint32_t events, const struct guest_stat *shown) {
    for (size_t i = note_count; i > 0; i--) {
        if (notes[i - 1].watch == watch && strcmp(notes[i - 1].name, name) == 0) {
            notes[i - 1].events |= events;
            return;
        }
    }
    if (note_count == NOTES_MAX)
        report_notes(shown);
    struct event_note *added = &notes[note_count++];
    added->watch = watch;
    added->events = events;
    strcpy(added->name, name); /* NOLINT(*.strcpy): its length has been checked */
}

static void take(const struct inotify_event *event, const struct guest_stat *shown) {
    const struct file_watch *watch = watches_find(event->wd);
    const char *name = event->len > 0 ? event->name : "";
    if (event->mask & IN_Q_OVERFLOW)
        invalidate_all();
    if (!watch || (*name && watch->state != WATCH_DIRECTORY) || strlen(name) > FILES_NAME_MAX)
        return;
    note(event->wd, name, event->mask, shown);
    if (event->mask & NAME_EVENTS) /* the directory's own times */
        note(event->wd, "", 0, shown);
}

/* A guest that never stops changing must not stop the answers, so this reads a queue's worth. */
void reports_send(const struct guest_stat *shown) {
    static _Alignas(struct inotify_event) char buffer[64 * 1024];
    int reads = 0;
    for (ssize_t size = sizeof buffer; size >= (ssize_t)sizeof buffer / 2; reads++) {
        if (reads == READS_MAX) {
            invalidate_all();
            break;
        }
        size = read(watches_descriptor(), buffer, sizeof buffer);
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (void *)(buffer + at);
            take(event, shown);
            at += (ssize_t)(sizeof *event + event->len);
        }
    }
    report_notes(shown);
}
