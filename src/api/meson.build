url_sources = files('url.c')
api_parser_sources = files('decode.c', 'refusal.c', 'sse.c')
api_sources = files(
  'budget.c',
  'call.c',
  'client.c',
  'dial.c',
  'dialer.c',
  'exchange.c',
  'file_sink.c',
  'link.c',
  'outflow.c',
  'reset_guard.c',
  'routes.c',
  'sinks.c',
  'socket.c',
  'transport.c',
)
api_dependencies = [base, curl, jansson, lws]
api = declare_dependency(
  link_with: static_library(
    'api',
    api_sources + api_parser_sources + url_sources,
    c_args: strict_warnings,
    dependencies: api_dependencies,
  ),
  dependencies: api_dependencies,
)
