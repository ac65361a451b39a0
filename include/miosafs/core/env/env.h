/*
 * One sandbox's variables, stored under STATE_DIR/env/ and shared with other mounts.
 *
 * Calls on one env take effect in the order in which they were made; the disk is touched only on
 * libuv's pool. Any waiter may be NULL. Faults and notes never hold a value.
 */
#pragma once

#include "miosafs/base/waitlist.h"

struct env;
struct env_edit;

/* Touches no disk. `note` gets advice, and failures that have no waiter to go to. */
struct env *env_create(const char *state_dir, const char *sandbox_id,
                       void (*note)(void *context, const struct fault *note), void *context);

/* Queued work and open edits still finish, but send no more notes. */
void env_destroy(struct env *env);

/* Reads the disk again, after all earlier commits: another mount may have changed it. */
void env_load(struct env *env, struct waiter *waiter);

/* The file's content as of the last load or commit, borrowed; NULL before the first. */
GBytes *env_text(const struct env *env);

/* The same as sorted, unquoted "NAME=value"; none before the first. Free it with g_strfreev. */
char **env_assignments(const struct env *env);

/* Reads `from` after its earlier commits, and only then queues the replacement of `to`. */
void env_copy(struct env *from, struct env *to, struct waiter *waiter);

/* Deletes what is stored, for a sandbox that was destroyed. Later changes fail with ENOENT. */
void env_forget(struct env *env);

/* One open for writing; `replace` is O_TRUNC, which takes effect with the first commit. */
struct env_edit *env_edit_begin(struct env *env, bool replace);

/*
 * Checks the complete assignments, and that the result could be stored, but shows nothing to
 * readers. A rejection fails every later call on this edit, and undoes its commits for each
 * variable that nobody has changed since.
 */
void env_edit_write(struct env_edit *edit, const void *bytes, size_t size, struct waiter *waiter);

/* The edit now replaces everything, with the first `size` bytes written to it so far. */
void env_edit_truncate(struct env_edit *edit, size_t size);

/*
 * Commits, if there were writes since the last flush. An unterminated last line counts, and later
 * writes may extend it; if it is invalid, the flush fails and the edit's commits are undone, but
 * later writes may still complete it.
 */
void env_edit_flush(struct env_edit *edit, struct waiter *waiter);

/* The last close: commits what is left, such as a bare truncation, sends the notes, and frees. */
void env_edit_end(struct env_edit *edit);

/* Replaces everything or nothing. Empty text leaves no variable. */
void env_replace(struct env *env, GBytes *text, struct waiter *waiter);
