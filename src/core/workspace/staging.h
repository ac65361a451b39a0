/* Files that a transfer puts in /workspace for a moment. Listings leave them out. */
#pragma once

#include "node.h"

/* A new name, which lasts until it is ended or abandoned. */
const char *staging_begin(struct workspace *workspace);

/* No file has the name. */
void staging_end(struct workspace *workspace, const char *name);

/* A file may have it. That is deleted now, or else with the next request. */
void staging_abandon(struct workspace *workspace, const char *name);
GPtrArray *staging_list_abandoned(const struct workspace *workspace);
