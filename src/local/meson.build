local_dependencies = [
  base,
  jansson,
  lws,
  dependency('threads'),
]

# These hold the pure parsers, and need only base and jansson.
local_parser_sources = files(
  'form.c',
  'framing.c',
  'message.c',
  'output.c',
  'record.c',
  'refusal.c',
  'request.c',
)

local_server = declare_dependency(
  link_with: static_library(
    'local',
    local_parser_sources,
    files(
      'call.c',
      'connection.c',
      'exchange.c',
      'guest.c',
      'handle_exec.c',
      'handle_files.c',
      'handle_sandboxes.c',
      'handle_terminals.c',
      'headers.c',
      'http.c',
      'init.c',
      'init_files.c',
      'init_freeze.c',
      'init_processes.c',
      'jail.c',
      'loop.c',
      'relay.c',
      'reply.c',
      'sandbox.c',
      'store.c',
    ),
    c_args: strict_warnings,
    dependencies: local_dependencies,
  ),
  dependencies: local_dependencies,
)

miosafs_local = executable(
  'miosafs-local',
  'main.c',
  c_args: strict_warnings,
  dependencies: local_server,
  install: true,
)
