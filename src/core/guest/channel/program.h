/* miosafs-guest on this machine, and the shell text that installs and starts it in a guest. */
#pragma once

#include "miosafs/core/account/account.h"

/* False, with ENOTSUP, if this machine has none. They are read at the first call. */
bool program_is_installed(struct account *account, struct fault *fault);

/*
 * It prints `<NONCE:WORDS>`: first `hi HOW`; then perhaps `need MACHINE` or `need_gzip MACHINE`,
 * and waits for program_delivery; last `failed WHY`, or `ready` or `greeted` with frames after it.
 * The text is one line with no single quote. `greeting` is hex, or empty.
 */
char *program_script(struct account *account, const char *nonce, const char *how,
                     const char *greeting);

/* What to type after `need`. NULL if there is no program for that machine. */
GString *program_delivery(struct account *account, const char *nonce, const char *machine,
                          bool has_gzip);

#define MARK_MAX 256

/* marks.c. Returns how much of the text is used up. At a mark's end, sets `words`, to be freed. */
size_t mark_find(const char *nonce, const char *text, size_t size, char **words);
