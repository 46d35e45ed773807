// Tells `hooks.py` what is real for each request, and counts the answers.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { BODIES, SPENDS, sceneOf } from "./scenes.mjs";

export class Cast {
  /** By operation, how many answers had each status. */
  answers = new Map();

  static async start(t, scenes) {
    const cast = Object.assign(new Cast(), { scenes });
    const server = createServer(async (request, response) => {
      try {
        response.end(JSON.stringify((await cast[request.url.slice(1)](await json(request))) ?? null));
      } catch (error) {
        response.writeHead(500).end(error.stack);
      }
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close().closeAllConnections());
    cast.url = `http://127.0.0.1:${server.address().port}`;
    return cast;
  }

  async stage(operation) {
    const name = sceneOf(operation);
    if (!this.scene || this.staged !== name || (this.isChanged && this.operation !== operation)) {
      const { common, yard, services } = this.scenes;
      const { tokens, ids, ...rest } = name ? await this.scenes[name]() : {};
      const merged = { tokens: { ...common.tokens, ...tokens }, ids: { ...common.ids, ...ids } };
      this.scene = { ...merged, repo: yard.repo.name, picture: services.picture, ...rest };
      [this.staged, this.isChanged] = [name, false];
    }
    this.operation = operation;
    return this.scene;
  }

  /**
   * An operation's first request is replaced by one that is in order. Of every four after that, one keeps its generated
   * ids, one has real ids, and two also have every other field of their bodies made real.
   */
  async before({ operation, kinds, is_described }) {
    const n = Object.values(this.answers.get(operation) ?? {}).reduce((sum, count) => sum + count, 0);
    const [scene, path] = [await this.stage(operation), operation.split(" ")[1]];
    const whole = is_described && n === 0;
    const named = [...path.matchAll(/(\w+)\/\{(\w+)\}/g)].map(([, word, name]) => [name, scene.ids[word]]);
    const body = BODIES[path.replace("/v1/", "")]?.(scene) ?? {};
    const isBytes = Buffer.isBuffer(body);
    const fields = isBytes ? [] : Object.entries(body).filter((_, at) => whole || (n % 4 > 1 && (at + n) % 2 === 0));
    const tokens = (/hooks|watches/.test(path) ? ["secret"] : kinds).map((kind) => scene.tokens[kind]).filter(Boolean);
    return {
      whole,
      token: tokens.toReversed()[Math.floor(n / 4) % tokens.length],
      // Schemathesis reuses ids that it has read, and would revoke the cast's own tokens or erase its people.
      parameters: n % 4 === 1 && !/^\/v1\/(tokens|people)/.test(path) ? {} : Object.fromEntries(named),
      body: Object.fromEntries(fields),
      bytes: isBytes ? body.toString("hex") : undefined,
    };
  }

  after({ operation, status, is_described }) {
    if (!is_described) return;
    const answers = this.answers.get(operation) ?? {};
    this.answers.set(operation, { ...answers, [status]: (answers[status] ?? 0) + 1 });
    if (status >= 300 || operation.startsWith("GET")) return;
    this.isChanged = true;
    if (SPENDS.test(operation)) this.scene = undefined;
  }

  figures() {
    const statuses = {};
    for (const [status, count] of [...this.answers.values()].flatMap(Object.entries)) {
      statuses[status] = (statuses[status] ?? 0) + count;
    }
    return { operations: this.answers.size, requests: Object.values(statuses).reduce((a, b) => a + b, 0), statuses };
  }

  hasSucceeded(operation) {
    return Object.keys(this.answers.get(operation) ?? {}).some((status) => status < 300);
  }
}
