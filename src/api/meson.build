url_sources = files('url.c')
api_parser_sources = files('decode.c', 'decode_reports.c', 'refusal.c', 'sse.c', 'websocket.c')
api_sources = files(
  'budget.c',
  'call.c',
  'client.c',
  'exchange.c',
  'link.c',
  'retry.c',
  'routes.c',
  'sinks.c',
  'socket.c',
  'socket_connect.c',
  'socket_context.c',
  'socket_stream.c',
  'socket_write.c',
  'transport.c',
)
api_dependencies = [base, curl, jansson, lws, openssl]
api = declare_dependency(
  link_with: static_library(
    'api',
    api_sources + api_parser_sources + url_sources,
    c_args: strict_warnings,
    dependencies: api_dependencies,
  ),
  dependencies: api_dependencies,
)
