#include "miosafs/core/terminal/answers.h"

void answers_finish(struct answers *answers) {
    g_clear_pointer(&answers->waiting, g_array_unref);
}

void answers_renew(struct answers *answers, bool by_typing, int64_t now_ms) {
    if (answers->refused && by_typing)
        answers_finish(answers);
    answers->refused = false;
    answers->left = ANSWERS_MAX;
    answers->expires_at = now_ms + ANSWERS_MINUTES * 60000;
}

bool answers_follow(struct answers *answers, const char *output, size_t size, bool has_reader,
                    int64_t now_ms) {
    if (answers->refused && size > 0)
        answers_finish(answers);
    if (!answers->waiting && !has_reader)
        answers->waiting = g_array_new(FALSE, FALSE, sizeof(struct question));
    GArray *found = has_reader ? NULL : answers->waiting;
    guint before = found ? found->len : 0;
    questions_find(&answers->finder, output, size, found);
    guint count = found ? found->len - before : 0;
    if (count == 0 || answers->refused)
        return true;
    answers->refused = count > answers->left || now_ms >= answers->expires_at;
    answers->left -= MIN(count, answers->left);
    return !answers->refused;
}

bool answers_are_due(const struct answers *answers) {
    return answers->waiting && answers->waiting->len > 0 && !answers->refused;
}

GArray *answers_take(struct answers *answers) {
    return answers_are_due(answers) ? g_steal_pointer(&answers->waiting) : NULL;
}
