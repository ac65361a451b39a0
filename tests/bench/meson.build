bench_server = executable(
  'bench-server',
  files('server.c', 'server_terminal.c', 'wire.c'),
  dependencies: [glib, jansson, openssl],
  build_by_default: false,
)

bench_client = executable(
  'bench-client',
  files('client.c', 'client_bare.c', 'client_library.c', 'client_mount.c', 'wire.c'),
  dependencies: [glib, lws, openssl],
  build_by_default: false,
)

bench_bridge = executable(
  'bench-bridge',
  files('bridge.c', 'client_bare.c', 'wire.c'),
  dependencies: [fuse, glib, openssl],
  build_by_default: false,
)

# For the linters. `run` builds its own.
executable('bench-relay', 'relay.c', dependencies: glib, build_by_default: false)

benchmark(
  'miosafs',
  find_program('run'),
  env: {'BUILD': meson.project_build_root()},
  depends: [miosafs, bench_server, bench_client, bench_bridge],
  verbose: true,
  timeout: 3600,
)
