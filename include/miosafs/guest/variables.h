/*
 * The variables that the service keeps for the sandbox, in a file of NAME='value' lines. It may
 * change them at any time, and a terminal has those of its start.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define VARIABLES_FILE_MAX (64 * 1024)

/* NAME=value strings, one after another. `strings` is to free, and NULL if none are known. */
struct variable_list {
    char *strings;
    size_t size;
};

struct variable_list variables_read(void);

/* What a shell would expand or run is left out. */
struct variable_list variables_parse(const char *text, size_t size);
