unit_sources = files(
  'budget_test.c',
  'credentials_test.c',
  'ctl_syntax_test.c',
  'decode_test.c',
  'dialer_test.c',
  'env_edit_test.c',
  'env_property_test.c',
  'env_rig.c',
  'env_store_test.c',
  'env_syntax_test.c',
  'errors_test.c',
  'inventory_test.c',
  'keys_test.c',
  'ledger_test.c',
  'names_test.c',
  'probe_test.c',
  'refusal_test.c',
  'report_test.c',
  'scratch.c',
  'screen_test.c',
  'scrollback_test.c',
  'size_test.c',
  'sse_test.c',
  'url_test.c',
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
  ),
  depends: env_writer,
  suite: 'unit',
  timeout: 300,
)
