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
  local_parser_sources,
  tty_sources,
  files(
    '../../src/base/fault.c',
    '../../src/base/text.c',
    '../../src/cli/toml.c',
    '../../src/core/account/errors.c',
    '../../src/core/env/check.c',
    '../../src/core/env/rules.c',
    '../../src/core/env/syntax.c',
    '../../src/core/exec/wrapper.c',
    '../../src/core/metrics/probe.c',
    '../../src/core/metrics/report.c',
    '../../src/core/workspace/inventory.c',
  ),
]
executable(
  'fuzz',
  files('guest.c', 'listing.c', 'local.c', 'main.c', 'mutate_json.c', 'service.c', 'typed.c'),
  cc.get_id() == 'clang' ? fuzzed_sources : [],
  build_by_default: false,
  c_args: instrumented,
  link_args: instrumented,
  dependencies: [glib, jansson, tsm, uv],
  include_directories: headers,
)

test(
  'fuzz',
  find_program('../../scripts/fuzz'),
  args: '--short',
  env: {'FUZZ_BUILD': meson.current_build_dir() / 'clang'},
  suite: 'fuzz',
  timeout: 600,
)
