bench_server = executable(
  'bench-server',
  files('server.c', 'server_terminal.c', 'wire.c'),
  dependencies: [glib, jansson, openssl],
  build_by_default: false,
)

# For the linters. `run` builds its own.
executable('bench-relay', 'relay.c', dependencies: glib, build_by_default: false)

benchmark(
  'miosafs',
  find_program('run'),
  env: {'BUILD': meson.project_build_root()},
  depends: [miosafs, miosafs_ssh, bench_server],
  verbose: true,
  timeout: 3600,
)
