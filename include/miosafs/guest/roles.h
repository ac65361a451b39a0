/* The roles in which miosafs-guest runs. Each returns an exit status. */
#pragma once

/* Hands its terminal to the holder, starting one if it must. `greeting` is frames, in hex. */
int bridge_main(const char *program, const char *nonce, const char *greeting);

/* Owns the jobs, and ends when it has none and no connection. It closes its output once ready. */
int holder_main(void);

/* The file server, which runs as a job. */
int files_main(const char *root);
