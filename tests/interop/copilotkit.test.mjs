// CopilotKit's core, unmodified, with the server as its runtime.

import assert from "node:assert/strict";
import { test } from "node:test";
import { z } from "zod";
import { startPacedModel } from "./paced-model.mjs";
import { bearer, eventually, forbidWarnings, Server } from "./support.mjs";

process.env.COPILOTKIT_TELEMETRY_DISABLED = "true";
const { CopilotKitCore } = await import("@copilotkit/core");

async function start(t, more = "") {
  forbidWarnings(t);
  const model = await startPacedModel(t);
  const server = await Server.start(
    t,
    `${model.table}[bots.help]\nengine = "model"\nmodel = "main"\n${more}\n[bots.clerk]\nlevel = "ask"`,
  );
  const { token } = await server.post("/v1/tokens", { kind: "person", name: "ann", bots: ["help"] });
  // It asks for its runtime's agents only in a browser.
  globalThis.window ??= globalThis;
  const realFetch = fetch;
  t.mock.method(globalThis, "fetch", (url, init) => {
    assert.ok(String(url).startsWith(server.url), `it asked for ${url}`);
    return realFetch(url, init);
  });

  /** What a page has once it has loaded. */
  async function load(tools = [], properties = {}) {
    const core = new CopilotKitCore({
      runtimeUrl: `${server.url}/v1/copilotkit`,
      headers: bearer(token),
      tools,
      properties,
    });
    const agent = await eventually(() => core.getAgent("help"));
    assert.deepEqual(Object.keys(core.agents), ["help"]);
    agent.threadId = "chat/1";
    return {
      core,
      agent,
      connected: core.connectAgent({ agent }),
      words: () => agent.messages.map((message) => message.content ?? message.toolCalls[0].function.name),
      async say(content) {
        await this.connected;
        agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
        await core.runAgent({ agent });
      },
    };
  }
  return { model, server, load };
}

test("a reply streams, and a reload in the middle of it shows the chat and the rest", async (t) => {
  const { model, load } = await start(t);
  const page = await load();
  const greeting = page.say("Hello");
  (await model.next()).finish("Hi");
  await greeting;
  const running = page.say("Count");
  const answer = await model.next();
  answer.say("One ");
  await eventually(() => page.words().at(-1) === "One ");

  const reloaded = await load();
  await eventually(() => reloaded.words().at(-1) === "One ");
  answer.finish("two");
  await Promise.all([running, reloaded.connected]);
  assert.deepEqual(page.words(), ["Hello", "Hi", "Count", "One two"]);
  assert.deepEqual(reloaded.agent.messages, page.agent.messages);
});

test("a page that connects again after a kill has no word twice", async (t) => {
  const { model, server, load } = await start(t);
  const page = await load();
  const running = page.say("Count");
  (await model.next()).say("One two ");
  await eventually(() => page.words().at(-1) === "One two ");
  await page.agent.detachActiveRun();
  await running;
  await server.kill();
  await server.revive();

  const connected = page.core.connectAgent({ agent: page.agent });
  (await model.next()).finish("One two three");
  await connected;
  assert.deepEqual(page.words(), ["Count", "One two three"]);
});

for (const who of ["the page that asked", "a page that has reloaded"]) {
  test(`${who} stops a reply, which ends the model's request`, async (t) => {
    const { model, server, load } = await start(t);
    const page = await load();
    const running = page.say("Count");
    const answer = await model.next();
    answer.say("One ");
    const stopper = who === "the page that asked" ? page : await load();
    await eventually(() => stopper.words().at(-1) === "One ");
    stopper.core.stopAgent({ agent: stopper.agent });
    await Promise.all([running, stopper.connected, answer.hungUp]);
    assert.equal((await server.get("/v1/roots")).roots[0].status, "cancelled");
    assert.deepEqual(stopper.words(), ["Count", "One "]);
  });
}

test("a tool in the page runs once, and the bot goes on from its result", async (t) => {
  const { model, server, load } = await start(t);
  const opened = [];
  const parameters = z.object({ path: z.string() });
  const tools = [{ name: "open_page", parameters, handler: async ({ path }) => `Opened ${opened.push(path)}` }];
  const page = await load(tools);
  const running = page.say("Show my orders");
  (await model.next()).call("open_page", { path: "/orders" });
  const answer = await model.next();
  assert.match(answer.body.messages.at(-1).content, /Opened 1/);
  answer.finish("There you are.");
  await running;

  const reloaded = await load(tools);
  await reloaded.connected;
  for (const { words } of [page, reloaded]) {
    assert.deepEqual(words(), ["Show my orders", "open_page", "Opened 1", "There you are."]);
  }
  assert.deepEqual([opened, (await server.get("/v1/roots")).roots.length], [["/orders"], 1]);
});

test("a question of the bot or of a teammate is a message, and what is typed next answers it", async (t) => {
  const { model, server, load } = await start(t, "level = 'ask'");
  const page = await load();
  let running = page.say("Book it");
  (await model.next()).call("ask_person", { question: "Which day?", choices: ["Monday", "Friday"] });
  await running;
  assert.deepEqual(page.words(), ["Book it", "Which day?\n\n- Monday\n- Friday"]);

  running = page.say("Friday");
  const answered = await model.next();
  assert.match(answered.body.messages.at(-1).content, /answered: Friday/);
  answered.call("coordinate_bots", { bot_ids: ["clerk"], message: "Book Friday" });
  (await model.next()).finish();
  const cards = [{ kind: "question", title: "For how many?" }];
  await server.inTurn(await server.claim("clerk"), "end", { kind: "needs_input", text: "", cards });
  await running;

  const reloaded = await load();
  await reloaded.connected;
  assert.deepEqual(reloaded.words(), page.words());
  assert.equal(reloaded.words().at(-1), "For how many?");
  running = reloaded.say("Four");
  const clerk = await server.claim("clerk");
  assert.equal(clerk.decided[0].decision.text, "Four");
  await server.complete(clerk, "Booked");
  (await model.next()).finish("It is booked.");
  await running;
  assert.deepEqual(reloaded.words().slice(-2), ["Four", "It is booked."]);
  assert.equal((await server.get("/v1/roots")).roots.length, 1);
});

test("with wait_for_staff off, a run ends while staff decide, and connecting again gets the outcome", async (t) => {
  const { model, server, load } = await start(t, "[bots.refunds]\napprovers = ['sam']");
  const page = await load([], { wait_for_staff: false });
  const running = page.say("Refund me");
  (await model.next()).call("coordinate_bots", { bot_ids: ["refunds"], message: "Refund her" });
  (await model.next()).finish("I have asked.");
  const cards = [{ kind: "approval", title: "Refund?" }];
  await server.inTurn(await server.claim("refunds"), "end", { kind: "needs_input", text: "", cards });
  await running;
  await page.core.connectAgent({ agent: page.agent });
  assert.deepEqual(
    page
      .words()
      .slice(-2)
      .map((words) => words.state ?? words)
      .sort(),
    ["I have asked.", "waiting"],
  );

  await server.post(`/v1/cards/${(await server.nextCard()).id}`, { allow: true });
  const connected = page.core.connectAgent({ agent: page.agent });
  await server.complete(await server.claim("refunds"), "Done");
  (await model.next()).finish("Refunded.");
  await connected;
  assert.equal(page.words().at(-1), "Refunded.");
});
