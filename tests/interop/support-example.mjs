// A copy of examples/support, set up as its user would and started by its one command.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { BINARY, eventually, OPERATOR, Server } from "./support.mjs";

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export class SupportExample {
  output = "";

  /** `modelTable` takes the place of its `[models.main]`. What Wardroom sends the tools is copied to a file. */
  static async launch(t, modelTable, { customers, env, prices = "price_in = 0\nprice_out = 0" } = {}) {
    const example = new SupportExample();
    const home = await mkdtemp(join(tmpdir(), "wardroom-support-"));
    const filter = (path) => basename(path) !== "data";
    await cp(new URL("../../examples/support", import.meta.url), home, { recursive: true, filter });
    const url = `http://127.0.0.1:${await freePort()}`;
    let config = await readFile(join(home, "wardroom.toml"), "utf8");
    for (const [old, replacement] of [
      [/^\[models\.main\]\n(.+\n)+/m, `${modelTable}${prices}\n`],
      [/http:\/\/127\.0\.0\.1:3000/, url],
      [/\["node", "tools\.mjs"\]/, '["sh", "-c", "tee -a calls.jsonl | node tools.mjs"]'],
    ]) {
      assert.match(config, old);
      config = config.replace(old, replacement);
    }
    await writeFile(join(home, "wardroom.toml"), config);
    if (customers) await writeFile(join(home, "customers.json"), JSON.stringify(customers));

    const settings = { WARDROOM_BIN: BINARY, WARDROOM_LISTEN: "127.0.0.1:0", WARDROOM_ADMIN_TOKEN: OPERATOR };
    const child = spawn(process.execPath, [join(home, "start.mjs")], { env: { ...process.env, ...settings, ...env } });
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (example.output += text));
    Object.assign(example, { home, url, process: child, exited: once(child, "close") });
    t.after(async () => {
      await example.stop();
      await rm(home, { recursive: true, force: true });
    });
    return example;
  }

  async ready() {
    await eventually(() => {
      assert.equal(this.process.exitCode, null, this.output);
      return this.output.includes("Operator ");
    });
    this.staffUrl = this.output.match(/Staff +(\S+)/)[1];
    this.staffToken = this.staffUrl.split("=")[1];
    this.wardroom = Object.assign(new Server(), { url: this.output.match(/Wardroom is at (\S+),/)[1] });
    return this;
  }

  /** Gives its exit status. */
  async stop() {
    this.process.kill("SIGINT");
    return (await this.exited)[0];
  }

  get wardroomPid() {
    return Number([...this.output.matchAll(/as process (\d+)/g)].at(-1)[1]);
  }

  /** A token from the shop's backend, as a signed-in page gets one. */
  async tokenOf(id) {
    const response = await fetch(`${this.url}/api/token`, {
      method: "POST",
      headers: { cookie: `demo_customer=${id}` },
    });
    return (await response.json()).token;
  }

  /** The `params` of every call that reached the tools. */
  async toolCalls() {
    const lines = (await readFile(join(this.home, "calls.jsonl"), "utf8")).trim().split("\n");
    const requests = lines.map((line) => JSON.parse(line));
    return requests.filter(({ method }) => method === "tools/call").map(({ params }) => params);
  }

  /** The files of the refunds that the shop has made. */
  refunds() {
    return readdir(join(this.home, "data/refunds")).catch(() => []);
  }
}

/** Starts it on a paced model, which first answers the check of each bot. */
export async function startOnPacedModel(t, model, options) {
  const example = await SupportExample.launch(t, model.table, options);
  for (const _bot of ["refunds", "support"]) (await model.next()).call("list_bots", {});
  return example.ready();
}

/** Plays both bots up to the card for a refund. `remark` is what the front bot says as it hands the work on. */
export async function playUntilApproval(model, refund, remark = "") {
  const front = await model.next();
  front.say(remark);
  front.call("coordinate_bots", { bot_ids: ["refunds"], message: `Refund order ${refund.order}. ${refund.reason}` });
  for (const answer of [await model.next(), await model.next()]) {
    if (answer.body.tools.some((tool) => tool.function.name === "shop__refund")) answer.call("shop__refund", refund);
    else answer.finish();
  }
}
