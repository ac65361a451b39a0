/* Key names, as tmux spells them or as people do, and the bytes that those keys send. */
#pragma once

#include "miosafs/base/fault.h"

/*
 * Appends the keys in the NULL-terminated `names`. Each is one character or a name such as Enter,
 * Up or F5, after any prefixes such as C- or Alt+. `application_cursor` selects the arrows that
 * full-screen programs ask for. If any name is unknown, fails with EINVAL and appends nothing.
 */
bool keys_encode(char *const *names, bool application_cursor, GByteArray *out, struct fault *fault);
