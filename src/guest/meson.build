guest_job_sources = files(
  'bash.c',
  'job.c',
  'job_cues.c',
  'job_foreground.c',
  'job_health.c',
  'job_input.c',
  'job_listener.c',
  'job_loading.c',
  'job_output.c',
  'job_saving.c',
  'job_socket.c',
  'jobs.c',
  'kept_file.c',
  'loop.c',
  'mode_log.c',
  'sample.c',
  'scripts.c',
  'spawn.c',
  'store.c',
  'symbols.c',
  'thread_wait.c',
  'variables.c',
  'waiting.c',
)
guest_own_sources = files(
  'bridge.c',
  'files/changes.c',
  'files/content.c',
  'files/entries.c',
  'files/guards.c',
  'files/handles.c',
  'files/listing.c',
  'files/locks.c',
  'files/paging.c',
  'files/paths.c',
  'files/reports.c',
  'files/server.c',
  'files/staging.c',
  'files/watches.c',
  'files/workers.c',
  'holder.c',
  'holder_socket.c',
  'home.c',
  'main.c',
  'peer.c',
  'processes.c',
)
guest_sources = guest_job_sources + procfs_sources + guest_own_sources
guest_headers = files(
  '../../include/miosafs/guest/holder.h',
  '../../include/miosafs/guest/home.h',
  '../../include/miosafs/guest/job.h',
  '../../include/miosafs/guest/kept_file.h',
  '../../include/miosafs/guest/loop.h',
  '../../include/miosafs/guest/mode_log.h',
  '../../include/miosafs/guest/processes.h',
  '../../include/miosafs/guest/roles.h',
  '../../include/miosafs/guest/spawn.h',
  '../../include/miosafs/guest/store.h',
  '../../include/miosafs/guest/waiting.h',
  '../../include/miosafs/procfs/listeners.h',
  '../../include/miosafs/procfs/process.h',
  '../../include/miosafs/procfs/resize.h',
  '../../include/miosafs/procfs/table.h',
  '../../include/miosafs/wire/compression.h',
  '../../include/miosafs/wire/file_terms.h',
  '../../include/miosafs/wire/files.h',
  '../../include/miosafs/wire/frame.h',
  '../../include/miosafs/wire/link.h',
  '../../include/miosafs/wire/pace.h',
  '../../include/miosafs/wire/protocol.h',
  '../../include/miosafs/wire/socket.h',
  'files/server.h',
)

# A build has one C compiler, so musl's is run by hand. The service's guests are x86-64.
guest_compilers = {'miosafs-guest': find_program('musl-gcc')}
if host_machine.cpu_family() != 'x86_64'
  x86_compiler = find_program('x86_64-linux-musl-gcc', required: false)
  if x86_compiler.found() and run_command(
    x86_compiler,
    '-print-file-name=libz.a',
    check: false,
  ).stdout().startswith('/')
    guest_compilers += {'miosafs-guest-x86_64': x86_compiler}
  else
    warning(
      'x86_64-linux-musl-gcc or its libz.a is missing, so the service\'s x86-64 sandboxes will have',
      'no channel. Run scripts/install-packages (on Debian it installs musl-dev:amd64 and',
      'zlib1g-dev:amd64), or put a musl cross compiler of that name, with zlib, in PATH. Then run',
      '`meson setup --reconfigure` on this directory.',
    )
  endif
endif

without_assertions = get_option('b_ndebug') == 'true' or (
  get_option('b_ndebug') == 'if-release' and get_option('buildtype') in ['release', 'plain']
)
guest_programs = []
foreach name, compiler : guest_compilers
  # The system's zlib was built for glibc. It needs nothing that musl lacks, but for the checked
  # forms of two functions, whose extra argument the plain ones ignore.
  static_zlib = run_command(compiler, '-print-file-name=libz.a', check: true).stdout().strip()
  if not static_zlib.startswith('/')
    error('miosafs-guest needs the static zlib, libz.a, which Debian has in zlib1g-dev')
  endif
  guest_programs += custom_target(
    input: guest_sources + wire_sources,
    output: name,
    depend_files: guest_headers,
    command: [
      compiler,
      ['-std=c11', '-Os', '-static', '-s', '-ffunction-sections', '-Wl,--gc-sections'],
      ['-fdata-sections', '-fno-asynchronous-unwind-tables'],
      ['-Wall', '-Wextra', strict_warnings, get_option('werror') ? ['-Werror'] : []],
      without_assertions ? ['-DNDEBUG'] : [],
      ['-D_GNU_SOURCE', version_argument, '-I' + meson.project_source_root() / 'include'],
      ['-idirafter', zlib.get_variable('includedir')],
      ['-o', '@OUTPUT@', '@INPUT@', static_zlib],
      ['-Wl,--defsym=__memcpy_chk=memcpy,--defsym=__memset_chk=memset'],
    ],
    install: true,
    install_dir: get_option('bindir'),
    install_mode: 'rwxr-xr-x',
  )
endforeach
