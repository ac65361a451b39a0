/*
 * A multipart/form-data body, read as it comes. Pure; any bytes are safe. libwebsockets' own reader
 * cannot tell a cut form from a whole one, and works only on the loop's thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct form;

/* Gets each field's content in order, and an empty field's once. False stops the form. */
typedef bool form_reader(void *context, const char *name, uint64_t offset, const char *bytes,
                         size_t length);

/* NULL unless `content_type`, which may be NULL, is that of a form and has a boundary. */
struct form *form_create(const char *content_type, form_reader *reader, void *context);
void form_destroy(struct form *form); /* accepts NULL */

/* False if it is malformed or the reader stopped it; feed it no more then. */
bool form_feed(struct form *form, const char *bytes, size_t length);
bool form_is_whole(const struct form *form);
