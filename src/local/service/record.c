#include "miosafs/local/service/record.h"

#include "miosafs/base/text.h"
#include "miosafs/local/limits.h"

#include <string.h>

const char *sandbox_state_name(enum local_sandbox_state state) {
    static const char *const names[] = {
        [SANDBOX_RUNNING] = "running",     [SANDBOX_PAUSED] = "paused",
        [SANDBOX_STOPPED] = "stopped",     [SANDBOX_CREATING] = "creating",
        [SANDBOX_DESTROYED] = "destroyed",
    };
    return names[state];
}

void record_clear(struct local_record *record) {
    g_free(record->id);
    g_free(record->name);
    g_free(record->size);
}

int64_t record_limit_seconds(const struct local_record *record) {
    int64_t timeout = record->timeout_seconds, idle = record->idle_seconds;
    return record->always_on ? 0 : timeout && idle ? MIN(timeout, idle) : MAX(timeout, idle);
}

json_t *record_to_stored(const struct local_record *record) {
    return json_pack("{ss? ss ss sb sI sI so* so*}", "name", record->name, "size", record->size,
                     "state", sandbox_state_name(record->state), "persistent", record->persistent,
                     "timeout_sec", (json_int_t)record->timeout_seconds, "created_us",
                     (json_int_t)record->created_us, "always_on",
                     record->always_on ? json_true() : NULL, "idle_timeout_sec",
                     record->idle_seconds ? json_integer(record->idle_seconds) : NULL);
}

bool record_from_stored(const char *id, json_t *stored, struct local_record *record) {
    json_t *name;
    const char *size;
    const char *state_name;
    int persistent;
    json_int_t timeout;
    json_int_t created;
    int always_on = false;
    json_int_t idle = 0;
    if (json_unpack(stored, "{so ss ss sb sI sI s?b s?I}", "name", &name, "size", &size, "state",
                    &state_name, "persistent", &persistent, "timeout_sec", &timeout, "created_us",
                    &created, "always_on", &always_on, "idle_timeout_sec", &idle) != 0 ||
        idle < 0 || idle > MAX_TIMEOUT_SECONDS || timeout < 0 || timeout > MAX_TIMEOUT_SECONDS)
        return false;
    for (enum local_sandbox_state state = SANDBOX_RUNNING; state <= SANDBOX_STOPPED; state++) {
        if (strcmp(state_name, sandbox_state_name(state)) != 0)
            continue;
        *record = (struct local_record){.id = g_strdup(id),
                                        .name = g_strdup(json_string_value(name)),
                                        .size = g_strdup(size),
                                        .state = state,
                                        .persistent = persistent,
                                        .always_on = always_on,
                                        .timeout_seconds = timeout,
                                        .idle_seconds = idle,
                                        .created_us = created};
        return true;
    }
    return false;
}

json_t *record_describe(const struct local_record *record, int64_t idle_ms) {
    bool running = record->state == SANDBOX_RUNNING;
    int64_t timeout = record->timeout_seconds;
    int64_t limit = record_limit_seconds(record);
    json_t *remaining = running && limit ? json_integer(MAX(limit * 1000 - idle_ms, 0)) : NULL;
    struct time_text created = text_of_time(record->created_us / G_USEC_PER_SEC);
    return json_pack("{ss ss# ss? ss sb ss ss ss sb sb so? so* so? ss}", "id", record->id, "slug",
                     record->id, 8, "name", record->name, "state",
                     sandbox_state_name(record->state), "ready", running, "runtime", "local",
                     "template_id", LOCAL_TEMPLATE, "size", record->size, "persistent",
                     record->persistent, "always_on", limit == 0, "timeout_sec",
                     timeout ? json_integer(timeout) : NULL, "idle_timeout_sec",
                     record->idle_seconds ? json_integer(record->idle_seconds) : NULL,
                     "timeout_remaining_ms", remaining, "created_at", created.text);
}
