/* Holds watch/metrics open for running sandboxes, which fills in their figures in the table. */
#pragma once

#include "survey.h"

#define TOP_FEEDS_MAX 4096

void top_feeds_advance(struct top_survey *survey, gint64 now);
void top_feed_close(struct top_row *row);

/* It has or is getting a feed, and no figures yet. */
bool top_feed_is_starting(const struct top_row *row);
