local_dependencies = [
  base,
  jansson,
  wslay,
  dependency('threads'),
]

# These hold the pure parsers, and need only base and jansson.
local_parser_sources = files(
  'error.c',
  'http/form.c',
  'http/framing.c',
  'http/head.c',
  'jail/message.c',
  'jail/output.c',
  'service/record.c',
  'service/request.c',
)

local_server = declare_dependency(
  link_with: static_library(
    'local',
    local_parser_sources,
    procfs_sources,
    files(
      'http/connection.c',
      'http/server.c',
      'http/websocket.c',
      'jail/init.c',
      'jail/init_files.c',
      'jail/init_freeze.c',
      'jail/init_processes.c',
      'jail/jail.c',
      'jail/layout.c',
      'service/expiry.c',
      'service/handle_exec.c',
      'service/handle_files.c',
      'service/handle_sandboxes.c',
      'service/handle_terminals.c',
      'service/lifetime.c',
      'service/relay.c',
      'service/router.c',
      'service/sandbox.c',
      'service/snapshots.c',
      'service/store.c',
    ),
    c_args: strict_warnings,
    dependencies: local_dependencies,
  ),
  dependencies: local_dependencies,
)

miosafs_local = executable(
  'miosafs-local',
  'service/main.c',
  c_args: strict_warnings,
  dependencies: local_server,
  install: true,
)
