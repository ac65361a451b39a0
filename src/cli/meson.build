credential_sources = files(
  'credentials.c',
  'key_file.c',
  'secret_file.c',
  'toml.c',
  'vendor_config.c',
)

miosafs = executable(
  'miosafs',
  credential_sources,
  files(
    'attach.c',
    'background.c',
    'console.c',
    'daemon.c',
    'local_server.c',
    'log.c',
    'main.c',
    'mounting.c',
    'options.c',
    'owner.c',
    'plan.c',
  ),
  c_args: strict_warnings,
  dependencies: [fs, core, fuse],
  install: true,
)

install_data(
  'completion.sh',
  rename: 'miosafs',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)

# systemd looks in share/ under /usr, /usr/local and ~/.local alike.
configure_file(
  input: 'miosafs.service.in',
  output: 'miosafs.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: get_option('datadir') / 'systemd/user',
)
