/* What programs ask a terminal, such as where its cursor is. */
#pragma once

#include "miosafs/core/vt/size.h"

#include <stdint.h>

#define QUESTIONS_MAX 64

struct question {
    uint64_t end; /* in the whole output */
    const struct question_kind *kind;
};

/* Zero it. */
struct question_finder {
    uint64_t position;
    char tail[8]; /* the last bytes, which may begin a question */
};

/*
 * Adds the questions that end in the next `output` to `found`, until that holds QUESTIONS_MAX.
 * With NULL it only keeps its place. Cheap enough for the loop.
 */
void questions_find(struct question_finder *finder, const char *output, size_t size, GArray *found);

/* An answer holds fixed text and these numbers: nothing of the output, and no line end. */
void question_answer(const struct question *question, struct terminal_size size, unsigned x,
                     unsigned y, GString *answers);

/* No question that questions_remove knows is longer. */
#define QUESTION_LENGTH_MAX 4096

/* Removes what any common terminal would answer, which is more than questions_find finds. */
void questions_remove(GString *output);
