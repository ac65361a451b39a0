base_sources = files(
  'blob.c',
  'disk.c',
  'fault.c',
  'lines.c',
  'links.c',
  'spool.c',
  'standby.c',
  'text.c',
  'timer.c',
  'trace.c',
  'waitlist.c',
)
base = declare_dependency(
  link_with: static_library(
    'base',
    base_sources,
    c_args: strict_warnings,
    dependencies: [glib, uv],
    include_directories: headers,
  ),
  dependencies: [glib, uv],
  include_directories: headers,
)
