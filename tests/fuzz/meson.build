# scripts/fuzz builds this with clang, in a directory of its own. Other builds only give
# clang-tidy its compile commands.
instrumented = []
if cc.get_id() == 'clang'
  instrumented = [
    '-fsanitize=fuzzer,address,undefined',
    '-fno-sanitize-recover=all',
    '-fno-sanitize-coverage=stack-depth', # it varies with the stack's address
  ]
endif

fuzzed_sources = [
  api_parser_sources,
  ctl_syntax_sources,
  holder_rig_sources,
  local_parser_sources,
  wire_sources,
  vt_sources,
  files(
    '../../src/base/disk.c',
    '../../src/base/fault.c',
    '../../src/base/links.c',
    '../../src/base/text.c',
    '../../src/cli/ssh/sftp/packet.c',
    '../../src/cli/setup/toml.c',
    '../../src/cli/client/files.c',
    '../../src/cli/client/top/fleet.c',
    '../../src/core/account/errors.c',
    '../../src/core/browser/batch.c',
    '../../src/core/browser/controls.c',
    '../../src/core/browser/in_page.c',
    '../../src/core/browser/reply.c',
    '../../src/core/browser/steps.c',
    '../../src/core/browser/verbs.c',
    '../../src/core/browser/views.c',
    '../../src/core/env/check.c',
    '../../src/core/env/path.c',
    '../../src/core/env/rules.c',
    '../../src/core/env/syntax.c',
    '../../src/core/guest/files.c',
    '../../src/core/guest/channel/file_messages.c',
    '../../src/core/guest/channel/marks.c',
    '../../src/core/guest/channel/stream.c',
    '../../src/core/guest/plain/dir_listing.c',
    '../../src/core/guest/plain/wrapper.c',
    '../../src/core/guest/reports.c',
    '../../src/core/metrics/sample.c',
    '../../src/core/metrics/report.c',
    '../../src/core/workspace/journal_format.c',
  ),
]
executable(
  'fuzz',
  files('channel.c', 'guest.c', 'listing.c', 'local.c', 'main.c', 'mutate_json.c'),
  files('browser.c', 'holder_files.c', 'service.c', 'sftp.c', 'terminal.c', 'top.c', 'typed.c'),
  cc.get_id() == 'clang' ? fuzzed_sources : [],
  build_by_default: false,
  c_args: instrumented,
  link_args: instrumented + holder_rig_arguments,
  dependencies: [glib, jansson, tsm, uv, zlib],
  include_directories: headers,
)

test(
  'fuzz',
  find_program('../../scripts/fuzz'),
  args: '--short',
  env: {'FUZZ_BUILD': meson.current_build_dir() / 'clang'},
  priority: 1, # it is long, so it starts early
  suite: 'fuzz',
  timeout: 600,
)
