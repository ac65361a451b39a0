credential_sources = files(
  'setup/credentials.c',
  'setup/key_file.c',
  'setup/secret_file.c',
  'setup/toml.c',
  'setup/vendor_config.c',
)

# What has only the mount's files, and is shared with the ssh server.
client = static_library(
  'client',
  files(
    'client/attach/attach.c',
    'client/attach/leaving.c',
    'client/console.c',
    'client/files.c',
    'client/find.c',
    'client/run/directory.c',
    'client/run/run.c',
    'client/run/signals.c',
    'client/run/streams.c',
    'client/start.c',
    'common/log.c',
    'common/options.c',
    'common/process.c',
  ),
  c_args: strict_warnings,
  dependencies: [core, fuse],
)

miosafs_ssh = executable(
  'miosafs-ssh',
  files(
    'ssh/channel.c',
    'ssh/child.c',
    'ssh/forward.c',
    'ssh/host.c',
    'ssh/main.c',
    'ssh/reverse.c',
    'ssh/server.c',
    'ssh/session.c',
    'ssh/sftp/files.c',
    'ssh/sftp/names.c',
    'ssh/sftp/packet.c',
    'ssh/sftp/paths.c',
    'ssh/sftp/server.c',
  ),
  c_args: strict_warnings,
  link_with: client,
  dependencies: [core, fuse, libssh],
  install: true,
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
    'client/attach/main.c',
    'client/run/main.c',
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
    'main.c',
    'mount/background.c',
    'mount/daemon.c',
    'mount/local_server.c',
    'mount/mounting.c',
    'setup/owner.c',
    'setup/setup.c',
  ),
  c_args: strict_warnings,
  link_with: client,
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
