/* Composes the whole screen. */
#pragma once

#include "canvas.h"
#include "view.h"

/* Arranges the view for that many lines first. */
void top_page_draw(struct top_canvas *canvas, struct top_view *view, int height);
