exec_sources = files(
  'command.c',
  'run.c',
  'wrapper.c',
)
