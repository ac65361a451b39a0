/* Keeps the fleet up to date. None of the files that it uses wakes a sandbox or keeps one awake. */
#pragma once

#include "fleet.h"

struct top_survey {
    struct top_fleet fleet;
    bool is_brief;        /* for --once: no pace is kept */
    bool wants_all_costs; /* not only those of visible rows */

    struct top_reading status, table, account;
    bool has_status;
    gint64 next_usage_at;
    int usage_reads, feed_calls; /* under way */
    bool has_had_feed, lacks_channel;
    GHashTable *reasons_told; /* for which figures are missing */
};

/* It lasts as long as the process, since errands may never return. */
struct top_survey *top_survey_start(const char *mount, bool is_brief);

/* Starts what is due. Call it after each turn of the main context, with `is_visible` up to date. */
void top_survey_advance(struct top_survey *survey);

/* After top_survey_advance: there is a table, and no more figures are on their way. */
bool top_survey_is_complete(const struct top_survey *survey);

struct top_survey *top_survey_of(struct top_fleet *fleet);
