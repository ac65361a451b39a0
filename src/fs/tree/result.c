/* What the directories of terminals and commands share: `result`, since/, and their verbs. */
#include "miosafs/base/text.h"
#include "miosafs/fs/ctl.h"

void read_output(const struct place *place, struct reading_request request,
                 struct bytes_waiter *waiter) {
    if (place->terminal)
        terminal_read(place->terminal, request, waiter);
    else
        command_read(place->command, request, waiter);
}

void fetch_result(const struct place *place, bool may_block, struct bytes_waiter *waiter) {
    read_output(place, (struct reading_request){VIEW_RESULT, .waits = may_block}, waiter);
}

int64_t result_size_max(const struct place *place G_GNUC_UNUSED) {
    return READING_SIZE_MAX;
}

static void fetch_page(const struct place *place, bool may_block, struct bytes_waiter *waiter) {
    uint64_t offset = g_ascii_strtoull(place->name, NULL, 10);
    read_output(place, (struct reading_request){VIEW_SINCE, offset, may_block}, waiter);
}

static bool find_page(const struct place *since, const char *name, struct place *child) {
    static const struct entry page = {
        .parent = "since", .fetch = fetch_page, .size = result_size_max};
    return place_find_number(since, name, 0, INT64_MAX, &page, child);
}

const struct directory since_directory = {.find = find_page};

static struct reading_terms *terms_of(const struct place *place) {
    return place->terminal ? &place->terminal->terms : &place->command->terms;
}

void ctl_set_deadline(const struct ctl_request *request, struct waiter *waiter) {
    terms_of(request->place)->deadline_ms = request->number;
    waiter->wake(waiter, NULL);
}

void ctl_set_until(const struct ctl_request *request, struct waiter *waiter) {
    struct reading_terms *terms = terms_of(request->place);
    g_autofree char *words = g_strjoinv(" ", request->arguments);
    g_free(terms->until);
    terms->until = *words ? text_without_quotes(words) : NULL;
    waiter->wake(waiter, NULL);
}
