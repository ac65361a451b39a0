credential_sources = files(
  'setup/credentials.c',
  'setup/key_file.c',
  'setup/secret_file.c',
  'setup/toml.c',
  'setup/vendor_config.c',
)

miosafs = executable(
  'miosafs',
  credential_sources,
  files(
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
    'client/attach/attach.c',
    'client/console.c',
    'client/files.c',
    'client/find.c',
    'client/run/directory.c',
    'client/run/run.c',
    'client/run/signals.c',
    'client/run/streams.c',
    'client/top/canvas.c',
    'client/top/child.c',
    'client/top/feeds.c',
    'client/top/figures.c',
    'client/top/fleet.c',
    'client/top/io.c',
    'client/top/keys.c',
    'client/top/live.c',
    'client/top/main.c',
    'client/top/page.c',
    'client/top/poller.c',
    'client/top/table.c',
    'client/top/terminal.c',
    'client/top/verbs.c',
    'client/top/view.c',
    'common/log.c',
    'common/options.c',
    'common/process.c',
    'main.c',
    'mount/background.c',
    'mount/daemon.c',
    'mount/local_server.c',
    'mount/mounting.c',
    'setup/owner.c',
    'setup/setup.c',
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
