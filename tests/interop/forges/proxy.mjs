// Stands between Wardroom and its forge. It keeps the writes that it passed on, and can mishandle one.

import { once } from "node:events";
import { createServer, request as send } from "node:http";
import { buffer } from "node:stream/consumers";

function kindOf({ method, url }, body) {
  // Before a large push git tries the way with an empty one.
  if (url.endsWith("/git-receive-pack")) return String(body) === "0000" ? undefined : "git.push";
  if (method === "GET" || url.endsWith("/git-upload-pack")) return undefined;
  if (method === "PATCH") return "pull.update";
  return { pulls: "pull.create", comments: "pull.comment", merge: "pull.merge" }[url.split("/").at(-1)] ?? url;
}

export class Relay {
  writes = [];
  traps = new Map();

  static async start(t, target) {
    const relay = new Relay();
    const server = createServer((request, response) => relay.serve(target, request, response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close().closeAllConnections());
    relay.url = `http://127.0.0.1:${server.address().port}`;
    return relay;
  }

  /**
   * `handle(pass, response)` takes the next write of a kind, the next `read`, the next read of a `permission`, or the
   * `git.refs` that a push asks for first. It gives the answer, or nothing to drop the connection.
   */
  trap(kind, handle) {
    return new Promise((sprung) => this.traps.set(kind, (...given) => handle(...given).finally(sprung)));
  }

  count(kind) {
    return this.writes.filter((write) => write.kind === kind).length;
  }

  async serve(target, request, response) {
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    const kind = kindOf(request, body);
    const pass = async () => {
      // A push begins with the ref's old and new commits and its name.
      const write = { kind, url: request.url, what: String(body).split("\0")[0] };
      if (kind) this.writes.push(write);
      const { "transfer-encoding": _, ...headers } = request.headers;
      const outward = send(target + request.url, { method: request.method, headers, agent: false }).end(body);
      const [answer] = await once(outward, "response");
      write.refused = answer.statusCode >= 400 && answer.statusCode < 500;
      return { status: answer.statusCode, headers: answer.headers, body: await buffer(answer) };
    };
    const read = request.url.endsWith("/permission") ? "permission" : "read";
    const name = kind ?? (request.url.endsWith("=git-receive-pack") ? "git.refs" : read);
    const trap = this.traps.get(name);
    this.traps.delete(name);
    const answer = await (trap ? trap(pass, response) : pass().catch(() => undefined));
    if (answer) response.writeHead(answer.status, answer.headers).end(answer.body);
    else response.destroy();
  }
}
