terminal_sources = files(
  'launch.c',
  'scrollback.c',
  'terminal.c',
  'terminals.c',
  'views.c',
)
