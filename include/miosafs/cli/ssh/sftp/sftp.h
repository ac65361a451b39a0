/* An SFTP server of version 3, with OpenSSH's extensions, on a sandbox's mounted files. */
#pragma once

/* Serves standard input and output until the former ends. Returns the exit status. */
int sftp_serve(const char *sandbox);
