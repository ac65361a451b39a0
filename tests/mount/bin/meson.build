# miosafs looks for miosafs-local beside itself. Cases see this directory as /usr/local/bin.
installed_programs = custom_target(
  input: [miosafs, miosafs_local],
  output: ['miosafs', 'miosafs-local'],
  command: ['cp', '--remove-destination', '@INPUT@', '@OUTDIR@'],
  build_by_default: true,
)
