/*
 * A terminal without a shell. It prompts with one byte and echoes, but for two commands:
 *   flood N   prints N bytes of coloured text
 *   sink N    prompts, swallows N bytes, and prompts again
 */
#pragma once

#include "wire.h"

/* Accepts the upgrade, and returns when the client has left. */
void terminal_serve(BIO *wire, const char *websocket_key);
