unit_sources = files(
  'awake_test.c',
  'budget_test.c',
  'compression_test.c',
  'credentials_test.c',
  'ctl_syntax_test.c',
  'decode_test.c',
  'env_edit_test.c',
  'env_property_test.c',
  'env_rig.c',
  'env_store_test.c',
  'env_syntax_test.c',
  'errors_test.c',
  'fallback_test.c',
  'leave_key_test.c',
  'lines_test.c',
  'dir_listing_test.c',
  'file_order_test.c',
  'journal_test.c',
  'keys_test.c',
  'modes_test.c',
  'names_test.c',
  'pace_test.c',
  'page_test.c',
  'questions_test.c',
  'records_test.c',
  'refusal_test.c',
  'report_test.c',
  'retry_test.c',
  'sample_test.c',
  'scratch.c',
  'screen_test.c',
  'scrollback_test.c',
  'size_test.c',
  'socket_context_test.c',
  'sse_test.c',
  'standby_test.c',
  'url_test.c',
  'websocket_test.c',
  'wire_test.c',
  'wrapper_test.c',
)
env_writer = executable('env_writer', 'env_writer.c', dependencies: core)
unit_sources += credential_sources + ctl_syntax_sources
test(
  'unit',
  executable(
    'unit',
    unit_sources,
    c_args: [
      '-DENV_WRITER="@0@"'.format(env_writer.full_path()),
      '-DFIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures'),
    ],
    dependencies: [core, criterion],
    override_options: [unoptimised],
  ),
  depends: env_writer,
  priority: 1, # it is long, so it starts early
  suite: 'unit',
  timeout: 300,
)

toml_dump = executable('toml_dump', 'toml_dump.c', credential_sources, dependencies: core)
test(
  'toml',
  find_program('/usr/bin/python3'),
  args: [files('toml_compare.py'), toml_dump],
  suite: 'unit',
  timeout: 300,
)

test(
  'check-layers',
  find_program('/usr/bin/python3'),
  args: files('check_layers_test.py', '../../scripts/check-layers'),
  suite: 'unit',
)

# Core's rules, on a service and a guest that the tests play. The linker takes the stand-ins, and so
# none of the API's calls.
test(
  'rules',
  executable(
    'rules',
    files('gate_test.c', 'lifecycle_test.c', 'scratch.c', 'stand_in.c'),
    dependencies: [core, criterion],
    override_options: [unoptimised],
  ),
  suite: 'unit',
)

# The channel, on such a service, a transport that the tests play, and a clock that they turn.
test(
  'channel',
  executable(
    'channel',
    files('channel_rig.c', 'channel_test.c', 'scratch.c', 'stand_in.c'),
    link_args: '-Wl,--wrap=channel_next_state,--wrap=sandbox_idle_limit_sec',
    dependencies: [core, criterion],
  ),
  suite: 'unit',
)

holder_rig_sources = files('holder_rig.c') + guest_job_sources + procfs_sources
holder_rig_arguments = [
  '-Wl,--wrap=spawn_run,--wrap=spawn_drain,--wrap=spawn_resolve,--wrap=socket_connect',
  '-Wl,--wrap=socket_listen,--wrap=socket_listen_on_loopback,--wrap=socket_accept',
]
test(
  'resume',
  executable(
    'resume',
    files('resume_test.c', 'holder_rig.c'),
    link_with: guest_jobs,
    link_args: holder_rig_arguments,
    dependencies: [core, criterion],
  ),
  suite: 'unit',
  timeout: 300,
)
