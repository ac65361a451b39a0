test(
  'local-unit',
  executable(
    'local-unit',
    files(
      'form_test.c',
      'framing_test.c',
      'message_test.c',
      'output_test.c',
      'record_test.c',
      'request_test.c',
    ),
    dependencies: [local_server, criterion],
    override_options: [unoptimised],
  ),
  suite: 'local',
)

# Debian's aiohttp is seen only by Debian's own Python.
system_python = find_program('/usr/bin/python3', 'python3')
topics = [
  'slow_clients',
  'exec',
  'files',
  'http',
  'isolation',
  'lifecycle',
  'lingering',
  'process',
  'terminals',
]
foreach topic : topics
  foreach user : topic in ['http', 'slow_clients'] ? ['self'] : ['self', 'ordinary']
    test(
      'local-@0@-@1@'.format(topic, user),
      system_python,
      args: ['-B', '-m', 'unittest', 'test_' + topic],
      env: {'MIOSAFS_LOCAL': miosafs_local.full_path(), 'RUN_AS': user},
      workdir: meson.current_source_dir(),
      depends: miosafs_local,
      suite: 'local',
      timeout: 300,
    )
  endforeach
endforeach
