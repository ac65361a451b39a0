/* What each key does. */
#pragma once

#include "view.h"

enum top_wish {
    TOP_GO_ON,
    TOP_ATTACH, /* to the selected sandbox */
    TOP_QUIT
};

enum top_wish top_press(struct top_view *view, int key);
