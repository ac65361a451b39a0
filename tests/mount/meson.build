# The guest's program with the build's own compiler and sanitizers, for the cases and the linter.
checked_guest = executable(
  'miosafs-guest-checked',
  guest_own_sources,
  'guest_reports.c',
  objects: guest_jobs.extract_all_objects(recursive: false),
  c_args: strict_warnings,
  dependencies: [wire, dependency('threads')],
)

unhurried = executable(
  'miosafs-unhurried',
  'unhurried.c',
  objects: miosafs.extract_all_objects(recursive: false),
  link_args: '-Wl,--wrap=file_defer,--wrap=requests_have_reader',
  link_with: client,
  dependencies: [fs, core, curses, fuse],
)

old_guest = custom_target(
  input: 'fixtures/752c7ed/guest.tar.xz',
  output: 'miosafs-guest-752c7ed',
  command: [find_program('build-old-guest'), '@INPUT@', '@OUTPUT@'],
)

# Debian's git brings this library. Named first, it takes the place of the build's own libcurl.
gnutls_curl = ['-Wl,--no-as-needed', '-l:libcurl-gnutls.so.4', '-Wl,--as-needed']
with_gnutls = executable(
  'miosafs-gnutls',
  objects: miosafs.extract_all_objects(recursive: false),
  link_args: cc.has_multi_link_arguments(gnutls_curl) ? gnutls_curl : [],
  link_with: client,
  dependencies: [fs, core, curses, fuse],
)

subdir('bin')

case_init = executable('case-init', 'init.c', override_options: ['b_sanitize=none'])

# Always run, so that a new case needs no entry here; the output changes only with the list.
case_list = custom_target(
  output: 'case_list.c',
  command: [find_program('list-cases'), '@OUTPUT@'],
  build_always_stale: true,
)

mount_tests = executable(
  'mount-tests',
  'run_case.c',
  case_list,
  c_args: [
    '-DISOLATE="@0@"'.format(meson.current_source_dir() / 'isolate'),
    '-DBUILD_DIR="@0@"'.format(meson.current_build_dir()),
  ],
  dependencies: [criterion, glib],
  # It starts anew for each case, and holds no product code.
  override_options: ['b_sanitize=none', unoptimised],
)

# More jobs than cores, as cases spend much of their time waiting.
test(
  'mount',
  find_program('/usr/bin/python3'),
  args: [files('../fake/forkserver.py'), mount_tests, '--jobs=10', '--verbose'],
  depends: [installed_programs, case_init],
  priority: 2, # it is the longest, so it starts first
  timeout: 1800,
)
