#include "fuzz.h"

#include <jansson.h>

static const char *const odd_values[] = {
    "null",  "true",   "false",  "0",         "-1",           "0.5",   "65536",
    "1e300", "\"\"",   "\"..\"", "\"a\\nb\"", "\"a\\u0000\"", "[]",    "{}",
    "[[]]",  "\"/a\"", "86401",  "256",       "4294967296",   "\"0\"", "999999999999",
};

/* A member of an object, or with no key an element of an array. */
struct place {
    json_t *parent, *value;
    const char *key;
    size_t index;
};

static void collect(json_t *parent, GArray *places) {
    struct place place = {.parent = parent};
    json_array_foreach(parent, place.index, place.value) {
        collect(place.value, g_array_append_val(places, place));
    }
    json_object_foreach(parent, place.key, place.value) {
        collect(place.value, g_array_append_val(places, place));
    }
}

static void change(const struct place *place, const struct place *other, unsigned *seed) {
    int action = rand_r(seed) % 4;
    if (action == 0 && place->key) {
        json_object_del(place->parent, place->key);
        return;
    }
    const char *odd = odd_values[rand_r(seed) % G_N_ELEMENTS(odd_values)];
    json_t *value = rand_r(seed) % 2 ? json_deep_copy(other->value)
                                     : json_loads(odd, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    if (place->key)
        json_object_set_new(place->parent, action == 1 && other->key ? other->key : place->key,
                            value);
    else
        (action == 1 ? json_array_insert_new : json_array_set_new)(place->parent, place->index,
                                                                   value);
}

size_t mutate_json(char *bytes, size_t size, size_t room, unsigned seed) {
    json_auto_t *root = json_loadb(bytes, size, JSON_ALLOW_NUL, NULL);
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct place));
    collect(root, places);
    if (places->len == 0)
        return 0;
    const struct place *place = &g_array_index(places, struct place, rand_r(&seed) % places->len);
    const struct place *other = &g_array_index(places, struct place, rand_r(&seed) % places->len);
    change(place, other, &seed);
    size_t made = json_dumpb(root, NULL, 0, JSON_COMPACT);
    return made <= room ? json_dumpb(root, bytes, room, JSON_COMPACT) : 0;
}
