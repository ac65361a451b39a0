zlib = dependency('zlib', version: '>=1.2.12', include_type: 'system')
wire_sources = files('compression.c', 'entry.c', 'frame.c', 'link.c', 'pace.c', 'socket.c')
wire = declare_dependency(
  link_with: static_library(
    'wire',
    wire_sources,
    c_args: strict_warnings,
    dependencies: zlib,
    include_directories: headers,
  ),
  dependencies: zlib,
  include_directories: headers,
)
