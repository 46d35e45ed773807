// The feed client, imported by a page of another origin.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { eventually, FAILED_REQUEST, OPERATOR, open, Server, setHidden, site, test } from "./support.mjs";

const BOTS = "[bots.lead]\n[bots.scout]\n";

async function elsewhere(t, expected = FAILED_REQUEST, feed) {
  const script = await readFile(new URL("embed.js", import.meta.url));
  const url = await site(t, (request, response) => {
    if (request.url === "/feed") return feed(response);
    const [type, body] =
      request.url === "/embed.js" ? ["text/javascript", script] : ["text/html", "<title>Ours</title>"];
    response.writeHead(200, { "content-type": type }).end(body);
  });
  const server = await Server.start(t, `allowed_origins = ["${url}"]\n${BOTS}`);
  return { url, server, page: await open(t, url, { hosts: [server.url], expected }) };
}

const watch = (page, server, url, token = OPERATOR) =>
  page.evaluate(async (given) => (await import("/embed.js")).watch(...given), [server.url, url, token]);
const status = (page, wanted) => eventually(() => page.evaluate((wanted) => seen.statuses.at(-1) === wanted, wanted));
const state = (page) => page.evaluate(() => seen.states.at(-1));

async function catchesUp(page, server, root) {
  const tree = await server.get(`/v1/roots/${root}`);
  await eventually(async () => (await state(page))?.seq === tree.seq);
  assert.deepEqual(await state(page), tree);
}

test("it follows a tree through a restart, a lost network and a hidden tab", async (t) => {
  const { server, page } = await elsewhere(t);
  const root = await server.ask("lead", "Survey the coast");
  await server.delegate("lead", ["scout"], "Look north");
  await watch(page, server, `v1/roots/${root}/feed`);
  await status(page, "live");
  const turn = await server.claim("scout");
  await catchesUp(page, server, root);
  assert.ok(
    await page.evaluate(() => seen.states[0].assignments[0].origin === seen.states.at(-1).assignments[0].origin),
  );

  await server.kill();
  await status(page, "reconnecting");
  await server.revive();
  await catchesUp(page, server, root);

  await page.context().setOffline(true);
  await status(page, "reconnecting");
  await server.inTurn(turn, "effects", { label: "drone.launch" });
  await page.context().setOffline(false);
  await catchesUp(page, server, root);

  await setHidden(page, true);
  await status(page, "paused");
  await server.complete(turn, "Rocks");
  await setHidden(page, false);
  await catchesUp(page, server, root);
});

test("it follows a room, and hidden tabs leave connections for the one that is shown", async (t) => {
  const { url, server, page } = await elsewhere(t);
  const { token } = await server.post("/v1/rooms", { goal: "Plan the picnic", name: "Ann", seats: 2 });
  for (let tabs = 0; tabs < 8; tabs++) {
    const tab = await page.context().newPage();
    await tab.goto(url);
    await watch(tab, server, "v1/feed", token);
    await status(tab, "live");
    assert.match(JSON.stringify((await state(tab)).room), /Plan the picnic/);
    await setHidden(tab, true);
  }
});

test("it gives up on a revoked token, and says why", async (t) => {
  const { server, page } = await elsewhere(t);
  const root = await server.ask("lead", "Survey the coast");
  const { id, token } = await server.post("/v1/tokens", { kind: "operator", name: "page" });
  await watch(page, server, `v1/roots/${root}/feed`, token);
  await status(page, "live");
  await server.request("DELETE", `/v1/tokens/${id}`);
  await status(page, "unauthorized");
});

test("it takes a new snapshot after a silence, and after a delta that does not fit", async (t) => {
  const streams = [];
  const send = (stream, event) => stream.write(`data: ${JSON.stringify({ ...event, metadata: { seq: 1 } })}\n\n`);
  const { url, server, page } = await elsewhere(t, null, (response) => {
    send(response, { type: "STATE_SNAPSHOT", snapshot: { connection: streams.push(response) } });
  });
  const connection = (n) => eventually(async () => (await state(page))?.connection === n);
  await page.clock.install();
  await watch(page, server, `${url}/feed`);
  await connection(1);
  await page.clock.fastForward(41_000);
  await connection(2);
  send(streams[1], { type: "STATE_DELTA", delta: [{ op: "replace", path: "/missing", value: 1 }] });
  await connection(3);
});

test("an origin that is not listed cannot import it", async (t) => {
  const { server, page } = await elsewhere(t, /CORS|Failed to load/);
  await writeFile(join(server.home, "wardroom.toml"), BOTS);
  await server.post("/v1/config/reload", {});
  await assert.rejects(watch(page, server, "v1/feed"), /Failed to fetch/);
});
