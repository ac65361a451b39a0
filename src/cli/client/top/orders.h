/* Pauses and resumes sandboxes in the background. The outcome becomes the fleet's message. */
#pragma once

#include "fleet.h"

void top_order_pause(struct top_row *row);
void top_order_resume(struct top_row *row);

/* Before the exit: waits a moment for those under way, and warns of each that is not confirmed. */
void top_orders_settle(struct top_fleet *fleet);
