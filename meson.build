project(
  'miosafs',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: [
    'c_std=c11',
    'warning_level=2',
    'buildtype=debugoptimized',
    'b_ndebug=if-release', # assertions are on in every build that is tested, and off in packages
  ],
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
libssh = dependency('libssh', version: '>=0.10', include_type: 'system')
lws = dependency('libwebsockets', version: ['>=4.1', '<4.5'], include_type: 'system')
openssl = dependency('openssl', version: '>=3', include_type: 'system')
tsm = dependency('libtsm', include_type: 'system')
uv = dependency('libuv', include_type: 'system')
wslay = cc.find_library('wslay', has_headers: 'wslay/wslay.h') # Debian ships no .pc file

# src/api/socket_stream.c reaches under libwebsockets, and says what it relies on. It is tested with
# 4.1 and 4.3. Before admitting a newer version, run the mount cases sockets/* and valgrind/* on it.
if lws.version().version_compare('>=4.4')
  warning('miosafs is not tested with libwebsockets ' + lws.version())
endif
foreach name : ['lws_get_socket_fd', 'lws_get_ssl', 'lws_http_client_read', 'lws_rx_flow_control']
  if not cc.has_function(name, dependencies: lws)
    error('libwebsockets lacks ' + name + '; use a build like Debian\'s libwebsockets-dev')
  endif
endforeach
foreach name : ['LWS_ROLE_WS', 'LWS_WITH_CLIENT', 'LWS_WITH_LIBUV']
  cc.has_header_symbol('lws_config.h', name, dependencies: lws, required: true)
endforeach
# It calls OpenSSL on that library's sessions. libcurl may use any TLS.
lws_uses_openssl = cc.has_header_symbol('lws_config.h', 'LWS_WITH_TLS', dependencies: lws)
foreach other : ['LWS_WITH_MBEDTLS', 'LWS_WITH_GNUTLS', 'LWS_WITH_BORINGSSL', 'USE_WOLFSSL']
  if cc.has_header_symbol('lws_config.h', other, dependencies: lws)
    lws_uses_openssl = false
  endif
endforeach
if not lws_uses_openssl
  error('libwebsockets must be built with OpenSSL, as Debian\'s libwebsockets-dev is')
endif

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
