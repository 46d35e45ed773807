// A client that outlasts its server: it repeats each request under one idempotency key until it has an answer.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messages } from "../../../web/shared/stream.js";
import { bearer, OPERATOR } from "../support.mjs";

/**
 * What an audit found wrong.
 * @typedef {{check: "lost" | "doubled" | "unfinished" | "verify", what: string}} Breach
 */

export class Refused extends Error {
  /** @param {string} request @param {{status: number, code: string, detail: string}} problem */
  constructor(request, { status, code, detail }) {
    super(`${request}: ${status} ${code}: ${detail}`);
    Object.assign(this, { status, code });
  }
}

/** For `catch`: gives nothing for a refusal with one of these codes or statuses. @param {(string | number)[]} expected */
export function allow(...expected) {
  return (error) => {
    if (!(error instanceof Refused && expected.some((one) => one === error.code || one === error.status))) throw error;
  };
}

export class Client {
  acknowledged = 0;
  repeated = 0;

  /** @param {{url?: string}} server Has no `url` while it is down. @param {AbortSignal} signal */
  constructor(server, signal) {
    Object.assign(this, { server, signal });
  }

  /** @param {string} path @param {RequestInit} init @param {(response: Response) => Promise<any>} read */
  async insist(path, init, read) {
    for (; ; await sleep(10)) {
      this.signal.throwIfAborted();
      if (!this.server.url) continue;
      let problem;
      try {
        const response = await fetch(this.server.url + path, init);
        if (response.ok) return await read(response);
        problem = await response.json();
      } catch (error) {
        // This is how `fetch` reports a connection that was refused or cut.
        if (!(error instanceof TypeError)) throw error;
      }
      if (problem && problem.status !== 503) throw new Refused(`${init.method ?? "GET"} ${path}`, problem);
      if (init.method === "POST") this.repeated++;
    }
  }

  /** @param {string} path */
  get(path, token = OPERATOR) {
    return this.insist(path, { headers: bearer(token) }, (response) => response.json());
  }

  /** @param {string} path @param {object} body */
  async post(path, body, token = OPERATOR) {
    const headers = { ...bearer(token), "Idempotency-Key": randomUUID() };
    const init = { method: "POST", headers, body: JSON.stringify(body) };
    const answer = await this.insist(path, init, (response) => response.json());
    this.acknowledged++;
    return answer;
  }

  /** Every page of a listing. @param {string} path With a query. @param {string} field */
  async list(path, field, token = OPERATOR) {
    const all = [];
    for (let after = ""; after !== null; ) {
      const page = await this.get(`${path}&after=${after}`, token);
      all.push(...page[field]);
      after = page[field].length > 0 ? page.next : null;
    }
    return all;
  }

  /** The first event of a room's feed. @param {string} token */
  snapshot(token) {
    const reading = new AbortController();
    return this.insist("/v1/feed", { headers: bearer(token), signal: reading.signal }, async ({ body }) => {
      const { value } = await messages(body, () => {}).next();
      if (!value) throw new TypeError("the feed ended before its snapshot");
      reading.abort();
      return JSON.parse(value);
    });
  }

  /** @param {{id: string, token: string}} turn @param {string} route @param {object} body */
  inTurn(turn, route, body) {
    return this.post(`/v1/turns/${turn.id}/${route}`, body, turn.token);
  }

  /** Takes one turn, if there is one soon. @param {string[]} bots @param {(turn: any) => Promise<void>} take */
  async work(bots, take, claim = {}) {
    const { turns } = await this.post("/v1/turns/claim", { bots, wait: 1, ...claim });
    for (const turn of turns) await take(turn).catch(allow("stale_turn"));
  }
}

/** Those that occur more than once. @param {string[]} all */
export function repeats(all) {
  const seen = new Set();
  return all.filter((one) => seen.has(one) || !seen.add(one));
}
