#include "miosafs/guest/loop.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define EVENTS_PER_TURN 32
#define LONGEST_WAIT_MS (3600 * 1000)
#define MEMORY_TRIES 300
#define MEMORY_RETRY_US 100000
#define SPARE_DESCRIPTORS 16

static int poller = -1;
static struct epoll_event due[EVENTS_PER_TURN];
static int due_count;
static struct chain alarms;

void chain_append(struct chain *list, struct chain *link) {
    if (link->next)
        return;
    *link = (struct chain){list->next ? list->previous : list, list};
    link->previous->next = link;
    list->previous = link;
}

void chain_remove(struct chain *link) {
    if (!link->next)
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (struct chain){0};
}

struct chain *chain_next(const struct chain *list, const struct chain *link) {
    return link->next == list ? NULL : link->next;
}

void *memory_resize(void *memory, size_t size) {
    for (int tries = 0; tries < MEMORY_TRIES; tries++) {
        void *resized = realloc(memory, MAX(size, 1));
        if (resized)
            return resized;
        usleep(MEMORY_RETRY_US);
    }
    abort();
}

void *memory_take(size_t size) {
    return memset(memory_resize(NULL, size), 0, size);
}

char *memory_copy(const char *bytes, size_t size) {
    return memcpy(memory_take(size + 1), bytes, size);
}

bool write_whole(int fd, const void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool descriptors_are_spare(void) {
    int fds[SPARE_DESCRIPTORS];
    size_t count = 0;
    while (count < SPARE_DESCRIPTORS &&
           (fds[count] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0)
        count++;
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    return count == SPARE_DESCRIPTORS;
}

/* With no events it leaves the set, as a hang-up is reported unasked. */
void watch_set(struct fd_watch *watch, uint32_t events) {
    if (watch->fd < 0 || events == watch->events)
        return;
    if (poller < 0)
        poller = epoll_create1(EPOLL_CLOEXEC);
    int change = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    epoll_ctl(poller, change, watch->fd, &(struct epoll_event){events, {.ptr = watch}});
    watch->events = events;
    for (int i = 0; !events && i < due_count; i++) {
        if (due[i].data.ptr == watch)
            due[i].data.ptr = NULL;
    }
}

void watch_close(struct fd_watch *watch) {
    watch_set(watch, 0);
    if (watch->fd >= 0)
        close(watch->fd);
    watch->fd = -1;
}

static int64_t read_clock_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t loop_now_us(void) {
    return read_clock_us(CLOCK_MONOTONIC);
}

int64_t loop_now(void) {
    return loop_now_us() / 1000;
}

int64_t loop_unix_now(void) {
    return read_clock_us(CLOCK_REALTIME) / 1000;
}

void alarm_set(struct alarm *alarm, int64_t delay_ms, void (*ring)(struct alarm *)) {
    alarm->at = loop_now() + delay_ms;
    alarm->ring = ring;
    chain_append(&alarms, &alarm->link);
}

void alarm_clear(struct alarm *alarm) {
    chain_remove(&alarm->link);
}

bool alarm_is_set(const struct alarm *alarm) {
    return alarm->link.next != NULL;
}

static struct alarm *earliest_alarm(void) {
    struct alarm *earliest = NULL;
    for (struct chain *link = &alarms; (link = chain_next(&alarms, link));) {
        struct alarm *alarm = OWNER_OF(link, struct alarm, link);
        if (!earliest || alarm->at < earliest->at)
            earliest = alarm;
    }
    return earliest;
}

bool loop_turn(void) {
    struct alarm *alarm = earliest_alarm();
    int64_t wait_ms = alarm ? MIN(MAX(alarm->at - loop_now(), 0), LONGEST_WAIT_MS) : -1;
    due_count = epoll_wait(poller, due, EVENTS_PER_TURN, (int)wait_ms);
    for (int i = 0; i < due_count; i++) {
        struct fd_watch *watch = due[i].data.ptr;
        if (watch && watch->ready)
            watch->ready(watch);
    }
    if (alarm && (alarm = earliest_alarm()) && alarm->at <= loop_now()) {
        alarm_clear(alarm);
        if (alarm->ring)
            alarm->ring(alarm);
    }
    return due_count > 0;
}
