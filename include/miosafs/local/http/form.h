/* A multipart/form-data body, read as it comes. Pure; any bytes are safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct http_form;

/* Gets each field's content in order, and an empty field's once. False stops the form. */
typedef bool form_reader(void *context, const char *name, uint64_t offset, const char *bytes,
                         size_t length);

/* NULL unless `content_type`, which may be NULL, is that of a form and has a boundary. */
struct http_form *form_create(const char *content_type, form_reader *reader, void *context);
void form_destroy(struct http_form *form);

/* False if it is malformed or the reader stopped it; feed it no more then. */
bool form_feed(struct http_form *form, const char *bytes, size_t length);
bool form_is_whole(const struct http_form *form);
