server_sources += files(
  'access.c',
  'address.c',
  'assets.c',
  'connections.c',
  'descriptor.c',
  'http.c',
  'listeners.c',
  'message.c',
  'network.c',
  'peer.c',
  'websocket.c',
  'ws_context.c',
)
