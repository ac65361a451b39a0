/* The holder's one loop, its lists and its memory. With nothing to do it does not wake. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/stat.h>

#define OWNER_OF(pointer, type, member)                                                            \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

/* A link, or the head of a list. Zero it. */
struct chain {
    struct chain *previous, *next;
};

/* A link that is in a list already keeps its place. */
void chain_append(struct chain *list, struct chain *link);
void chain_remove(struct chain *link);

/* NULL at the end. Give the list itself for its first link. */
struct chain *chain_next(const struct chain *list, const struct chain *link);

/* Zeroed; and as realloc. They wait for memory, and after half a minute end the program. */
void *memory_take(size_t size);
void *memory_resize(void *memory, size_t size);
char *memory_copy(const char *bytes, size_t size); /* with a NUL after it */

/* As pwrite, to the end. False sets errno. */
bool write_whole(int fd, const void *bytes, size_t size, uint64_t offset);

static inline bool is_same_file(const struct stat *one, const struct stat *other) {
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* Whether more can be spent on jobs, and leave enough for a mount to connect. False sets errno. */
bool descriptors_are_spare(void);

/* A descriptor that it owns, or -1. */
struct fd_watch {
    int fd;
    void (*ready)(struct fd_watch *watch); /* NULL only wakes the loop */
    uint32_t events;
};

/* `events` is EPOLLIN, EPOLLOUT or 0. */
void watch_set(struct fd_watch *watch, uint32_t events);
void watch_close(struct fd_watch *watch);

/* A one-shot timer. Zero it. */
struct alarm {
    struct chain link;
    int64_t at;
    void (*ring)(struct alarm *alarm); /* likewise */
};

void alarm_set(struct alarm *alarm, int64_t delay_ms, void (*ring)(struct alarm *));
void alarm_clear(struct alarm *alarm);
bool alarm_is_set(const struct alarm *alarm);

/* Both in ms. The first stands still while the guest is paused. */
int64_t loop_now(void);
int64_t loop_unix_now(void);
int64_t loop_now_us(void);

/* Waits once, and serves what is due. Returns whether a descriptor was ready. */
bool loop_turn(void);
