miosafs(7)

# NAME

miosafs - the files of a mounted MIOSA account

# DESCRIPTION

Each sandbox is a directory. Read its _metrics_ for its health, write variables
to its _env_, and open its _pty/new_ for a terminal. The mount's _.miosa/help_
lists every file.

# SEE ALSO

*miosafs*(1)
