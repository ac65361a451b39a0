wire_sources = files('crc.c', 'entry.c', 'frame.c')
wire = declare_dependency(
  link_with: static_library(
    'wire',
    wire_sources,
    c_args: strict_warnings,
    include_directories: headers,
  ),
  include_directories: headers,
)
