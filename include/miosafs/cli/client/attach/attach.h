/* `miosafs attach`: joins the user's terminal to a sandbox's, through the mounted files alone. */
#pragma once

/*
 * `path` is a sandbox or its pty/new, for a fresh terminal, or a terminal's directory. Returns the
 * shell's exit status, 0 after Ctrl-], or 255 after a message on stderr. parting.h says what
 * becomes of a terminal that it leaves.
 *
 * When piped input ends, a fresh terminal gets Ctrl-D whenever it falls quiet, until it ends too;
 * an existing one is only watched.
 */
int attach_main(const char *path);
