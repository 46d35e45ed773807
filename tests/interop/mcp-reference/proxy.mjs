// A proxy on loopback between Wardroom and the conformance suite.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";

/**
 * Passes each request on to `target` with `headers` added, and gives its own address. With `declinesInitialize` it answers
 * that request itself, as a server does that has only version 2026-07-28.
 */
export async function startProxy(t, target, { headers, declinesInitialize }) {
  const proxy = createServer(async (incoming, outgoing) => {
    const body = await text(incoming);
    const { id, method } = declinesInitialize && body ? JSON.parse(body) : {};
    if (method === "initialize") {
      const error = { code: -32022, message: "Unsupported protocol version", data: { supported: ["2026-07-28"] } };
      outgoing.writeHead(400, { "content-type": "application/json" });
      return outgoing.end(JSON.stringify({ jsonrpc: "2.0", id, error }));
    }
    request(target, { method: incoming.method, headers: { ...incoming.headers, ...headers } })
      .on("response", (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)))
      .on("error", () => outgoing.destroy())
      .end(body);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}/mcp`;
}
