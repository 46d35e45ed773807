// A server under test, and a client for its own routes.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const OPERATOR = "the-operators-token";

export const BINARY =
  process.env.WARDROOM_BIN ?? fileURLToPath(new URL("../../target/debug/wardroom", import.meta.url));

export class Server {
  log = "";

  /** Starts one in a folder of its own, which goes when the test `t` ends. `config` may be a function of that folder. */
  static async start(t, config, env = {}) {
    const server = new Server();
    server.home = await mkdtemp(join(tmpdir(), "wardroom-"));
    server.env = env;
    t.after(async () => {
      await server.kill("SIGTERM");
      await rm(server.home, { recursive: true, force: true });
    });
    await writeFile(
      join(server.home, "wardroom.toml"),
      typeof config === "function" ? await config(server.home) : config,
    );
    await server.boot();
    return server;
  }

  async boot(listen = "127.0.0.1:0") {
    this.process = spawn(BINARY, ["serve", "--listen", listen], {
      cwd: this.home,
      env: { ...process.env, WARDROOM_ADMIN_TOKEN: OPERATOR, WARDROOM_LOG: "error", ...this.env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    this.process.stderr.on("data", (text) => {
      this.log += text;
      if (!this.env.WARDROOM_LOG) process.stderr.write(text);
    });
    const { value: line } = await createInterface(this.process.stdout)[Symbol.asyncIterator]().next();
    assert.ok(line, "the server says where it listens");
    this.url = line.split(" ").at(-1);
  }

  async kill(signal = "SIGKILL") {
    if (this.process?.kill(signal)) await once(this.process, "exit");
  }

  /** SIGKILL, and a new server on the same folder and another port. */
  async restart() {
    await this.kill();
    await this.boot();
  }

  /** After a `kill`: a new server on the same folder and port, where an open page finds it again. */
  revive() {
    return this.boot(new URL(this.url).host);
  }

  /** Runs a command in the server's folder. It gives `stdout` and `stderr`, or fails with those and its `code`. */
  command(...args) {
    const env = { ...process.env, WARDROOM_ADMIN_TOKEN: OPERATOR, ...this.env };
    return promisify(execFile)(BINARY, args, { cwd: this.home, env });
  }

  /** Gives the problem that a POST is refused with. */
  async refusal(path, body, token = OPERATOR) {
    const response = await fetch(this.url + path, {
      method: "POST",
      headers: bearer(token),
      body: JSON.stringify(body),
    });
    assert.ok(!response.ok, `POST ${path} was taken`);
    return response.json();
  }

  /** Gives the answer's JSON, and fails on a problem. */
  async request(method, path, body, token = OPERATOR) {
    const response = await fetch(this.url + path, { method, headers: bearer(token), body: JSON.stringify(body) });
    const answer = await response.json();
    assert.ok(response.ok, `${method} ${path}: ${JSON.stringify(answer)}`);
    return answer;
  }

  get(path, token) {
    return this.request("GET", path, undefined, token);
  }

  post(path, body, token) {
    return this.request("POST", path, body, token);
  }

  async token(kind, name) {
    return (await this.post("/v1/tokens", { kind, name })).token;
  }

  /** Sends a message as the operator. Gives the id that it began, answered or steered. */
  async ask(bot, text) {
    return (await this.post(`/v1/bots/${bot}/messages`, { text })).id;
  }

  /** An assignment's record, once it has an outcome. */
  ended(id) {
    return eventually(async () => {
      const record = await this.get(`/v1/assignments/${id}?wait=5`);
      return record.outcome && record;
    });
  }

  nextCard() {
    return eventually(async () => (await this.get("/v1/cards")).cards[0]);
  }

  async claim(bot) {
    const { turns } = await this.post("/v1/turns/claim", { bots: [bot], wait: 30 });
    assert.ok(turns[0], `${bot} got no turn`);
    return turns[0];
  }

  inTurn(turn, route, body) {
    return this.post(`/v1/turns/${turn.id}/${route}`, body, turn.token);
  }

  complete(turn, text) {
    return this.inTurn(turn, "end", { kind: "completed", text });
  }

  /** Has `from` take its next turn, hand `message` to `bots` and end on `words`. */
  async delegate(from, bots, message, words = "") {
    const turn = await this.claim(from);
    const answer = await this.inTurn(turn, "tools/coordinate_bots", { bot_ids: bots, message });
    assert.ok(answer.ok, answer.reason);
    await this.complete(turn, words);
    return turn;
  }
}

export function bearer(token) {
  return { Authorization: `Bearer ${token}` };
}

/** Waits for something that must happen. The limit only keeps a broken test from hanging. */
export async function eventually(look) {
  const limit = Date.now() + 60_000;
  for (;;) {
    const found = await look();
    if (found) return found;
    assert.ok(Date.now() < limit, "it never happened");
    await sleep(20);
  }
}

/** Fails the test `t` if anything warns on the console, which is all that a client does about an event that it drops. */
export function forbidWarnings(t) {
  const said = [];
  for (const level of ["warn", "error"]) t.mock.method(console, level, (...words) => said.push(words));
  t.after(() => assert.deepEqual(said, []));
}
