subdir('workspace')

ctl_syntax_sources = files('ctl_syntax.c')
fs_sources = files(
  'caller.c',
  'ctl.c',
  'eviction.c',
  'fs.c',
  'handle.c',
  'listing.c',
  'lookup.c',
  'names.c',
  'node.c',
  'operations.c',
  'parked.c',
  'place.c',
  'poll.c',
  'sink.c',
  'snapshot.c',
  'stream.c',
  'temporary.c',
  'tree/command.c',
  'tree/data.c',
  'tree/env.c',
  'tree/help.c',
  'tree/lifecycle.c',
  'tree/resize.c',
  'tree/sandbox.c',
  'tree/terminal.c',
  'tree/top.c',
)
fs = declare_dependency(
  link_with: static_library(
    'fs',
    fs_sources + ctl_syntax_sources + workspace_fs_sources,
    c_args: strict_warnings,
    dependencies: [core, fuse],
  ),
  dependencies: [core, fuse],
)
