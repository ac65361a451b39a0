#include "miosafs/local/service/record.h"

#include <criterion/criterion.h>

/* Every later release must still read this. */
static const char format_1[] = "{\"name\":null,\"size\":\"xs\",\"state\":\"paused\","
                               "\"persistent\":true,\"timeout_sec\":60,\"created_us\":1000000}";

Test(record, format_1_is_read_and_written) {
    json_auto_t *stored = json_loads(format_1, 0, NULL);
    struct local_record record;
    cr_assert(record_from_stored("id", stored, &record));
    cr_assert(!record.name && record.state == SANDBOX_PAUSED && record.timeout_seconds == 60);
    json_auto_t *again = record_to_stored(&record);
    cr_assert(json_equal(stored, again));
    record_clear(&record);
}

Test(record, passing_state_is_damage) {
    json_auto_t *stored = json_loads(format_1, 0, NULL);
    json_object_set_new(stored, "state", json_string("creating"));
    struct local_record record;
    cr_assert_not(record_from_stored("id", stored, &record));
}
