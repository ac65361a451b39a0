/* Figures as short texts and as graphs. NAN shows as "-". */
#pragma once

#include "canvas.h"

struct top_figure {
    char text[32];
};
struct top_figure top_percent(double percent);
struct top_figure top_duration(double seconds);
struct top_figure top_money(double cents);
struct top_figure top_rate(double cents_per_hour);
struct top_figure top_bytes(double bytes);

void top_put_bar(struct top_canvas *canvas, int width, double percent);

/* The last `width` seconds of a row's history; at most TOP_HISTORY. */
void top_put_history(struct top_canvas *canvas, int width, const guint8 *history);
