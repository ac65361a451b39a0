/* What miosafs-guest prints of processes and ports, as the service's rows. Any bytes are safe. */
#pragma once

#include "miosafs/api/types.h"

GArray *reports_parse_processes(GBytes *text); /* of struct api_process */
GArray *reports_parse_listeners(GBytes *text); /* of struct api_listener */
