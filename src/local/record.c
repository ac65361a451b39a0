#include "miosafs/local/record.h"

#include "miosafs/base/text.h"
#include "miosafs/local/limits.h"

#include <string.h>

const char *sandbox_state_name(enum sandbox_state state) {
    static const char *const names[] = {
        [SANDBOX_RUNNING] = "running",     [SANDBOX_PAUSED] = "paused",
        [SANDBOX_STOPPED] = "stopped",     [SANDBOX_CREATING] = "creating",
        [SANDBOX_DESTROYED] = "destroyed",
    };
    return names[state];
}

void record_clear(struct record *record) {
    g_free(record->id);
    g_free(record->name);
    g_free(record->size);
}

json_t *record_to_stored(const struct record *record) {
    return json_pack("{ss? ss ss sb sI sI}", "name", record->name, "size", record->size, "state",
                     sandbox_state_name(record->state), "persistent", record->persistent,
                     "timeout_sec", (json_int_t)record->timeout_seconds, "created_us",
                     (json_int_t)record->created_us);
}

bool record_from_stored(const char *id, json_t *stored, struct record *record) {
    json_t *name;
    const char *size;
    const char *state_name;
    int persistent;
    json_int_t timeout;
    json_int_t created;
    if (json_unpack(stored, "{so ss ss sb sI sI}", "name", &name, "size", &size, "state",
                    &state_name, "persistent", &persistent, "timeout_sec", &timeout, "created_us",
                    &created) != 0 ||
        timeout < 0 || timeout > MAX_TIMEOUT_SECONDS)
        return false;
    for (enum sandbox_state state = SANDBOX_RUNNING; state <= SANDBOX_STOPPED; state++) {
        if (strcmp(state_name, sandbox_state_name(state)) != 0)
            continue;
        *record = (struct record){.id = g_strdup(id),
                                  .name = g_strdup(json_string_value(name)),
                                  .size = g_strdup(size),
                                  .state = state,
                                  .persistent = persistent,
                                  .timeout_seconds = timeout,
                                  .created_us = created};
        return true;
    }
    return false;
}

json_t *record_describe(const struct record *record, int64_t idle_ms) {
    bool running = record->state == SANDBOX_RUNNING;
    int64_t timeout = record->timeout_seconds;
    json_t *remaining = running && timeout ? json_integer(MAX(timeout * 1000 - idle_ms, 0)) : NULL;
    struct time_text created = text_of_time(record->created_us / G_USEC_PER_SEC);
    return json_pack("{ss ss# ss? ss sb ss ss ss sb sb so? so? ss}", "id", record->id, "slug",
                     record->id, 8, "name", record->name, "state",
                     sandbox_state_name(record->state), "ready", running, "runtime", "local",
                     "template_id", LOCAL_TEMPLATE, "size", record->size, "persistent",
                     record->persistent, "always_on", timeout == 0, "timeout_sec",
                     timeout ? json_integer(timeout) : NULL, "timeout_remaining_ms", remaining,
                     "created_at", created.text);
}
