/* Files that a transfer puts in /workspace for a moment. Listings leave them out. */
#pragma once

#include "node.h"

/* A new name, which lasts until it is ended or abandoned. */
const char *staging_begin(struct workspace *workspace);

/* No file has the name. */
void staging_end(struct workspace *workspace, const char *name);

/* A file may have it. That is deleted now, or else by the next script that runs. */
void staging_abandon(struct workspace *workspace, const char *name);
