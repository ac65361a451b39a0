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
    'check/commands.c',
    'check/extras.c',
    'check/machine.c',
    'check/main.c',
    'check/service.c',
    'check/sleep.c',
    'check/terminal.c',
    'check/terminals.c',
    'check/trials.c',
    'check/waiting.c',
    'console.c',
    'daemon.c',
    'local_server.c',
    'log.c',
    'main.c',
    'mount_table.c',
    'mounting.c',
    'options.c',
    'owner.c',
    'parting.c',
    'run.c',
    'run_directory.c',
    'run_options.c',
    'run_sandbox.c',
    'run_signals.c',
    'run_streams.c',
    'setup.c',
    'top/canvas.c',
    'top/errand.c',
    'top/feeds.c',
    'top/figures.c',
    'top/fleet.c',
    'top/keys.c',
    'top/live.c',
    'top/once.c',
    'top/orders.c',
    'top/page.c',
    'top/start.c',
    'top/survey.c',
    'top/table.c',
    'top/terminal.c',
    'top/view.c',
    'top/visit.c',
  ),
  c_args: strict_warnings,
  dependencies: [fs, core, curses, fuse],
  install: true,
)

# miosafs looks for its server and for the guest's program beside itself.
custom_target(
  input: [miosafs_local, guest_programs],
  output: ['miosafs-local'] + guest_compilers.keys(),
  command: ['ln', '--symbolic', '--relative', '--force', '@INPUT@', '@OUTDIR@'],
  build_by_default: true,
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
