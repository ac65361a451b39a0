#include "making.h"

/* A file counts as just made for this long after its close, and a directory after its last file. */
#define JUST_MADE_MS 5000

static bool is_recent(int64_t time) {
    return clock_ms() - time < JUST_MADE_MS;
}

static void note_filling(struct ws_node *node) {
    pid_t group = node->directory->maker;
    for (; group && node && node->directory->maker == group; node = node->parent)
        node->made_at = clock_ms();
}

void making_note_made(struct ws_node *node, struct ws_caller caller) {
    struct ws_filling *filling = &node->workspace->filling;
    if (filling->group != caller.group || !is_recent(filling->latest_at))
        *filling = (struct ws_filling){caller.group, .began_at = clock_ms()};
    node->maker = caller.thread;
    node->made_at = filling->latest_at = clock_ms();
    if (node->directory) {
        node->directory->maker = caller.group;
        note_filling(node);
    } else if (S_ISREG(node->stat.mode) && making_is_filling(node->parent, caller)) {
        node->parent->directory->has_had_files = true;
        note_filling(node->parent);
    }
}

/* The newest file may have taken long to write, which is no pause. */
void making_note_closed(struct ws_node *node) {
    struct ws_filling *filling = &node->workspace->filling;
    if (node->maker && node->made_at == filling->latest_at)
        filling->latest_at = clock_ms();
    node->made_at = clock_ms();
    note_filling(node->parent);
}

/* rsync makes many directories first, and each then waits for its turn. */
bool making_is_filling(const struct ws_node *directory, struct ws_caller caller) {
    const struct ws_filling *filling = &directory->workspace->filling;
    bool awaits_turn = !directory->directory->has_had_files && filling->group == caller.group &&
                       directory->made_at >= filling->began_at && is_recent(filling->latest_at);
    return caller.group > 0 && directory->directory->maker == caller.group &&
           (awaits_turn || is_recent(directory->made_at));
}

bool making_is_maker(const struct ws_node *node, struct ws_caller caller) {
    return caller.thread > 0 && node->maker == caller.thread &&
           (is_recent(node->made_at) || (node->directory && making_is_filling(node, caller)));
}
