/* What a killed mount has left in the journals of `write_behind`. */
#pragma once

#include "miosafs/core/account/account.h"

/* Delivers each change once, or keeps it in unsaved/. Calls and commands in its sandbox wait. */
void recovery_start(struct account *account);
