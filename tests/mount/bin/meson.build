# miosafs looks for the others beside itself. Cases see this directory as /usr/local/bin.
installed_programs = custom_target(
  input: [
    [miosafs, miosafs_local, miosafs_ssh, guest_programs],
    [checked_guest, old_guest, unhurried, with_gnutls],
  ],
  output: [
    'miosafs',
    'miosafs-local',
    'miosafs-ssh',
    guest_compilers.keys(),
    'miosafs-guest-checked',
    'miosafs-guest-752c7ed',
    'miosafs-unhurried',
    'miosafs-gnutls',
  ],
  command: ['cp', '--remove-destination', '@INPUT@', '@OUTDIR@'],
  build_by_default: true,
)
