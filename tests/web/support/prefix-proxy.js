// A reverse proxy that serves a dashboard under a path prefix. Its fields may change at any time.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { pipeline } from "node:stream";

const PREFIX = "/tools/flame";

export async function startProxy({ port }) {
  const sockets = new Set();
  const server = createServer();
  const proxy = {
    extraHeaders: {},
    passesWebSockets: true,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  const translate = ({ url, headers, method }) => ({
    host: "127.0.0.1",
    port,
    method,
    path: url.startsWith(`${PREFIX}/`) ? url.slice(PREFIX.length) : "/outside-the-prefix",
    headers: { ...headers, ...proxy.extraHeaders },
  });

  server.on("connection", (socket) => sockets.add(socket));
  server.on("request", (incoming, response) => {
    const outgoing = request(translate(incoming), (reply) => {
      reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    });
    incoming.pipe(outgoing).on("error", () => response.destroy());
  });
  server.on("upgrade", (incoming, socket) => {
    if (!proxy.passesWebSockets) return socket.destroy();
    const { host, path, headers } = translate(incoming);
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    const upstream = connect(port, host);
    upstream.write(`GET ${path} HTTP/1.1\r\n${lines.join("")}\r\n`);
    pipeline(socket, upstream, socket, () => {});
  });

  await once(server.listen(0, "127.0.0.1"), "listening");
  proxy.url = `http://127.0.0.1:${server.address().port}${PREFIX}/`;
  return proxy;
}
