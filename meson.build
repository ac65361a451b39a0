project(
  'miosafs',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
version_argument = '-DMIOSAFS_VERSION="@0@"'.format(meson.project_version())
add_project_arguments('-D_GNU_SOURCE', '-DFUSE_USE_VERSION=314', version_argument, language: 'c')
strict_warnings = cc.get_supported_arguments(
  '-Wconversion',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wundef',
  '-Wvla',
  '-Wwrite-strings',
)

curl = dependency('libcurl', version: '>=7.87', include_type: 'system')
curses = dependency('ncursesw', include_type: 'system')
fuse = dependency('fuse3', version: '>=3.14', include_type: 'system')
glib = dependency('glib-2.0', version: '>=2.74', include_type: 'system')
jansson = dependency('jansson', version: '>=2.14', include_type: 'system')
lws = dependency('libwebsockets', version: '>=4.1', include_type: 'system')
openssl = dependency('openssl', version: '>=3', include_type: 'system')
tsm = dependency('libtsm', include_type: 'system')
uv = dependency('libuv', include_type: 'system')
wslay = cc.find_library('wslay', has_headers: 'wslay/wslay.h') # Debian ships no .pc file
headers = include_directories('include')

subdir('src/base')
subdir('src/procfs')
subdir('src/wire')
subdir('src/guest')
subdir('src/api')
subdir('src/core')
subdir('src/fs')
subdir('src/local')
subdir('src/cli')
subdir('docs')

criterion = dependency('criterion', required: get_option('tests'), include_type: 'system')
if criterion.found()
  subdir('tests')
endif
