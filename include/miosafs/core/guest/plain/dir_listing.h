/* What a script prints about a guest's files, from bytes to values. */
#pragma once

#include "miosafs/core/guest/files.h"

/* Defines the shell function `show ./NAME…`, which prints a listing of the current directory. */
extern const char dir_listing_shell_function[];

/* Each struct dir_listing in `bytes`. NULL if there is none, or one is cut or malformed. */
GPtrArray *dir_listing_parse(const char *bytes, size_t size);

/* From the stderr of a script that failed. The errno is EIO unless its last line ends in one. */
void dir_listing_explain_failure(const char *bytes, size_t size, struct fault *fault);
