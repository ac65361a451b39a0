/* PATH is the one variable that may refer to others: to the guest's own PATH and HOME. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether it has $PATH, $HOME, either in braces, or an element that is ~ or begins with ~/. */
bool env_path_has_references(const char *value);

/* Whether it has any other $, or an element that begins with ~ in another way. */
bool env_path_has_false_references(const char *value);

/* Appends one word, in which a POSIX shell expands those references and nothing else. */
void env_path_append_word(GString *out, const char *value);
