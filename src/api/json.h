/* Tolerant reading of JSON: a member of the wrong type counts as absent. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <string.h>

static inline json_t *parse_json(const char *text, size_t size) {
    if (size == 0)
        return NULL;
    json_error_t error;
    json_t *value = json_loadb(text, size, JSON_ALLOW_NUL, &error);
    /* An integer of over 63 bits in one sandbox's metadata must not spoil the whole listing. */
    if (!value && json_error_code(&error) == json_error_numeric_overflow)
        value = json_loadb(text, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    return value;
}

static inline const json_t *unwrap(const json_t *reply) {
    const json_t *data = json_object_get(reply, "data");
    return json_is_object(data) ? data : reply;
}

/* NULL also for a string that holds a NUL, which C would silently cut. */
static inline const char *string_member(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    const char *text = json_string_value(member);
    return text && strlen(text) == json_string_length(member) ? text : NULL;
}

/* Negative if absent, or too large to be meant. */
static inline int64_t count_member(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    double value = json_number_value(member);
    return json_is_number(member) && value >= 0 && value < 1e12 ? (int64_t)value : -1;
}

/* The same, and negative for a fraction: half a CPU is not 0 CPUs, nor is 0.5 a success. */
static inline int64_t whole_member(const json_t *object, const char *key) {
    int64_t count = count_member(object, key);
    return (double)count == json_number_value(json_object_get(object, key)) ? count : -1;
}

static inline int flag_member(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    return json_is_boolean(member) ? json_is_true(member) : -1;
}
