unit_sources = files(
  'probe_test.c',
)
test(
  'unit',
  executable('unit', unit_sources, dependencies: [core, criterion]),
  suite: 'unit',
  timeout: 300,
)
