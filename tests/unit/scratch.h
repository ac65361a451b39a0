/* A directory for one test. Use the first two as its .init and .fini. */
#pragma once

extern char *scratch;

void scratch_start(void);
void scratch_stop(void);

/* Runs a script there, which must succeed. */
void scratch_run(const char *script);
