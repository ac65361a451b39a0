/* Runs `miosafs attach` as a child, which has the terminal and its signal handlers to itself. */
#pragma once

#include "fleet.h"
#include "miosafs/cli/common/log.h"

#include <sys/types.h>

struct top_visit {
    pid_t child; /* 0 while there is none */
    struct captured_stderr complaints;
};

/* A failure of either becomes the fleet's message. */
void top_visit_begin(struct top_visit *visit, const struct top_row *row);

/* Ends the visit if the child has ended. With a signal, it sends that and waits. */
void top_visit_reap(struct top_visit *visit, struct top_fleet *fleet, int signal_number);
