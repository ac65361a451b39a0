/* The text of `env`: `.env` files in, shell assignments out. Pure, and safe on any thread. */
#pragma once

#include "miosafs/base/fault.h"

/* Bytes, both of what one open may write and of what `env` may read as. */
#define ENV_SIZE_LIMIT (64 * 1024)

/* Why another reader of `.env` files would take a value otherwise. */
enum env_ambiguity {
    ENV_UNAMBIGUOUS,
    ENV_AMBIGUOUS_HASH,      /* a # with no blank before it */
    ENV_AMBIGUOUS_ESCAPE,    /* other than \n and \r */
    ENV_AMBIGUOUS_JOINED,    /* quoted parts side by side */
    ENV_AMBIGUOUS_REFERENCE, /* ${NAME} */
    ENV_AMBIGUOUS_RETURN,    /* a CR alone, within quotes */
    ENV_AMBIGUOUS_NOT_UTF8,
};

struct env_statement {
    char *name;
    char *value; /* NULL: unset */
    enum env_ambiguity ambiguity;
};

/* How far a text has been parsed. Zero it. */
struct env_cursor {
    size_t offset;
    unsigned lines;
};

/* An empty array that owns the `struct env_statement`s put in it. */
GPtrArray *env_statements_create(void);

/*
 * Appends the statements from `cursor` on, checks their values, and moves the cursor past them.
 * Unless the text is `whole`, it stops before a last statement that more text could change.
 * A fault is EINVAL; it gives the line's number, and never its content.
 */
bool env_parse(const char *text, size_t size, bool whole, struct env_cursor *cursor,
               GPtrArray *statements, struct fault *fault);

/* Appends the line that both env_parse and a POSIX shell read back as this variable. */
void env_append_assignment(GString *out, const char *name, const char *value);

bool env_name_is_valid(const char *name);

/* Whether `text` starts with a valid name and =. A fault is EINVAL, with that `cure`. */
bool env_check_assignment(const char *text, const char *cure, struct fault *fault);
