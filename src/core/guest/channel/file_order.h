/* Which calls to a file server may overtake which. No input or output. */
#pragma once

#include "miosafs/core/guest/files.h"

/* Whether `later` must reach the guest after `earlier`. `has_locked` is about its handle. */
bool file_op_must_follow(const struct file_op *later, const struct file_op *earlier,
                         bool has_locked);
