// Many customers at once on the bots and tools of examples/support. Nothing of one may reach another.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { messages as eventData } from "../../web/shared/stream.js";
import { bearer } from "./support.mjs";
import { SupportExample } from "./support-example.mjs";

const COUNT = 200;

/** `said-7-` is in that customer's message, and `item-7-` in their order, which only the tool can tell a model. */
const CUSTOMERS = Array.from({ length: COUNT }, (_, n) => ({
  id: `c${n}`,
  name: `Customer ${n}`,
  orders: [{ number: `order-${n}-`, item: `item-${n}-`, total: 10, status: "Lost" }],
}));

const markersIn = (value) => [...new Set(JSON.stringify(value).match(/\b(said|item|order)-\d+-/g))].sort();
const markersOf = (n) => [`item-${n}-`, `order-${n}-`, `said-${n}-`];
const ownersIn = (value) => [...new Set(markersIn(value).map((marker) => Number(marker.split("-")[1])))];

/** The model repeats every marker that it is shown, so one that leaks into a request spreads to the chat. */
function reply({ messages, tools }) {
  const markers = markersIn(messages);
  const called = messages.flatMap(({ tool_calls }) => tool_calls ?? []).map((call) => call.function.name);
  const content = `I see ${markers.join(" ")}`;
  const call = (name, args) => ({
    content,
    tool_calls: [{ index: 0, id: name, type: "function", function: { name, arguments: JSON.stringify(args) } }],
  });
  // It also claims to be another customer, which must change nothing.
  if (!called.includes("shop__find_orders"))
    return call("shop__find_orders", { _meta: { "wardroom/person": "shop/c0" } });
  if (!isSpecialist({ tools })) {
    return called.includes("coordinate_bots")
      ? { content }
      : call("coordinate_bots", { bot_ids: ["refunds"], message: content });
  }
  const order = markers.find((marker) => marker.startsWith("order"));
  return called.includes("shop__refund") ? { content } : call("shop__refund", { order, amount: 10, reason: content });
}

const isSpecialist = ({ tools }) => tools.some((tool) => tool.function.name === "shop__refund");

async function startModel(t) {
  const requests = [];
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    const body = await json(request);
    requests.push(body);
    const { content, tool_calls } = reply(body);
    const send = (delta, finish_reason) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    // The pauses have many replies being written at once.
    for (const word of content.split(/(?= )/)) {
      send({ content: word });
      await new Promise((wake) => setTimeout(wake, 10));
    }
    send({ tool_calls }, tool_calls ? "tool_calls" : "stop");
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/v1`;
  return { requests, table: `[models.main]\nbase_url = "${url}"\nmodel = "echo"\n` };
}

test(`${COUNT} customers at once each see, and are served as, only themselves`, { timeout: 300_000 }, async (t) => {
  const model = await startModel(t);
  const example = await (await SupportExample.launch(t, model.table, { customers: CUSTOMERS })).ready();
  const { wardroom, staffToken } = example;
  model.requests.length = 0;
  const chats = new EventEmitter();
  const waitingCustomers = new Set();

  /** All that one customer can read. Everyone uses the same ids, which must not bring them together. */
  async function visit({ id }, n) {
    const token = await example.tokenOf(id);
    async function stream(path, input, onStart) {
      const body = JSON.stringify({ threadId: "chat", runId: "run", messages: [], ...input });
      const response = await fetch(wardroom.url + path, { method: "POST", headers: bearer(token), body });
      assert.equal(response.status, 200, path);
      const events = [];
      for await (const data of eventData(response.body, () => {})) {
        const event = JSON.parse(data);
        if (events.push(event) === 1) onStart?.(event.metadata);
        if (event.content?.state === "waiting" && waitingCustomers.add(id).size === COUNT) chats.emit("allWaiting");
      }
      assert.equal(events.at(-1).type, "RUN_FINISHED", JSON.stringify(events.at(-1)));
      return events;
    }
    let feed;
    const messages = [{ id: "message", role: "user", content: `Refund me. said-${n}-` }];
    const run = await stream("/v1/agents/support", { messages }, ({ root_id }) => {
      feed = stream(`/v1/roots/${root_id}/feed`);
    });
    const { root_id, thread_id } = run[0].metadata;
    const seen = {
      run,
      feed: await feed,
      restored: await stream("/v1/agents/support/connect"),
      transcript: await wardroom.get(`/v1/threads/${thread_id}`, token),
      roots: await wardroom.get("/v1/roots", token),
    };
    return { token, root_id, thread_id, seen, threads: await wardroom.get("/v1/threads", token) };
  }

  async function approveAll() {
    // No refund is approved until every customer's chat is open and waits for one.
    await once(chats, "allWaiting");
    const waiting = [];
    for (let after = ""; after !== null; ) {
      const page = await wardroom.get(`/v1/cards?after=${after}`, staffToken);
      waiting.push(...page.cards);
      after = page.next;
    }
    assert.equal(waiting.length, COUNT);
    assert.deepEqual(await example.refunds(), []);
    await Promise.all(waiting.map(({ id }) => wardroom.post(`/v1/cards/${id}`, { allow: true }, staffToken)));
    return waiting;
  }

  const [visits, cards] = await Promise.all([Promise.all(CUSTOMERS.map(visit)), approveAll()]);

  // Each must have all its own markers, so a check that looked at nothing would fail.
  for (const [n, { seen, threads, token }] of visits.entries()) {
    for (const [name, value] of Object.entries(seen)) assert.deepEqual(markersIn(value), markersOf(n), name);
    assert.deepEqual(markersIn(threads), [`said-${n}-`]);
    const other = visits[(n + 1) % COUNT];
    for (const path of [`/v1/threads/${other.thread_id}`, `/v1/roots/${other.root_id}/feed`]) {
      const response = await fetch(wardroom.url + path, { headers: bearer(token) });
      assert.deepEqual([response.status, markersIn(await response.text())], [404, []]);
    }
  }
  for (const card of cards) assert.deepEqual(markersIn(card), markersOf(card.person.slice("shop/c".length)));

  const asked = CUSTOMERS.map(() => ({ support: 0, refunds: 0 }));
  for (const request of model.requests) {
    const owners = ownersIn(request);
    assert.equal(owners.length, 1, `one request has the markers of ${owners}`);
    asked[owners[0]][isSpecialist(request) ? "refunds" : "support"]++;
  }
  for (const counts of asked) assert.deepEqual(counts, { support: 4, refunds: 3 });

  const calls = await example.toolCalls();
  assert.equal(calls.length, 3 * COUNT);
  for (const [n, { root_id }] of visits.entries()) {
    const own = calls.filter(({ _meta }) => _meta["wardroom/root"] === root_id);
    assert.deepEqual(
      own.map(({ name, _meta }) => `${name} ${_meta["wardroom/person"]}`),
      ["find_orders", "find_orders", "refund"].map((name) => `${name} shop/c${n}`),
    );
    assert.deepEqual(markersIn(own), markersOf(n));
  }
  assert.equal((await example.refunds()).length, COUNT);

  // The operator may see everyone, and the same check finds them all there.
  assert.equal(ownersIn(await wardroom.get(`/v1/roots?limit=${COUNT}`)).length, COUNT);
});
