// The official AG-UI client, unmodified, on replies as they are written and on chats that are interrupted.

import assert from "node:assert/strict";
import { test } from "node:test";
import { HttpAgent } from "@ag-ui/client";
import { startPacedModel } from "./paced-model.mjs";
import { bearer, eventually, forbidWarnings, Server } from "./support.mjs";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** A customer's chat with the bot `help`, which runs on `model` unless `bots` says otherwise. */
async function openChat(t, bots = "[bots.help]\nengine = 'model'\nmodel = 'main'\n[bots.clerk]") {
  forbidWarnings(t);
  const model = await startPacedModel(t);
  const server = await Server.start(t, model.table + bots);
  const { token } = await server.post("/v1/tokens", { kind: "person", name: "ann", bots: ["help"] });
  const client = (route = "") =>
    new HttpAgent({ url: `${server.url}/v1/agents/help${route}`, headers: bearer(token), threadId: "chat" });
  return { model, server, token, client, agent: client() };
}

/** Gives a run's events once it has ended. */
async function run(agent, parameters) {
  const events = [];
  await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  return events;
}

function say(agent, content, parameters) {
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  return run(agent, parameters);
}

/** Ends a run as a closed tab does. */
async function leave(agent, running) {
  await agent.detachActiveRun();
  await running;
}

/** Each message as its words, as the tool that it calls, or as its activity's state. */
const shown = (agent) =>
  agent.messages.map(({ role, content, toolCalls }) => {
    if (role === "activity") return `[${content.state ?? content.code}]`;
    return toolCalls ? `${toolCalls[0].function.name}(${toolCalls[0].function.arguments})` : content;
  });
const shows = (agent, words) => eventually(() => shown(agent).at(-1) === words);
const count = (events, type) => events.filter((event) => event.type === type).length;

async function assertRestored({ client, agent }) {
  const reloaded = client("/connect");
  await run(reloaded);
  assert.deepEqual(reloaded.messages, agent.messages);
}

test("words, a remark and a hand-off show as they happen, and a reload gives the same messages", async (t) => {
  const chat = await openChat(t);
  const { model, server, agent } = chat;
  const running = say(agent, "Where is my order?");
  const first = await model.next();
  first.say("\nLet me ");
  await shows(agent, "Let me ");
  first.say("ask.");
  first.call("coordinate_bots", { bot_ids: ["clerk"], message: "Find it" });
  (await model.next()).finish();
  const clerk = await server.claim("clerk");
  await server.inTurn(clerk, "progress", { delta: "Only for help to read" });
  const step = await server.inTurn(clerk, "steps", { key: "1", kind: "tool", name: "find", input: { secret: 1 } });
  await shows(agent, "find({})");
  await server.inTurn(clerk, `steps/${step.id}`, { output: "Shelf 9" });
  await server.complete(clerk, "In Leeds");
  const last = await model.next();
  last.say("It is ");
  await shows(agent, "It is ");
  last.finish("in Leeds.");

  const events = await running;
  const expected = ["Let me ask.", "coordinate_bots({})", "done", "find({})", "done", "It is in Leeds."];
  assert.deepEqual(shown(agent), ["Where is my order?", ...expected]);
  assert.deepEqual([count(events, "MESSAGES_SNAPSHOT"), count(events, "SUBAGENT_FINISHED")], [0, 1]);
  assert.doesNotMatch(JSON.stringify(events), /Only for help|secret|Shelf/);
  await assertRestored(chat);
});

test("a bot with show_tools shows its calls' arguments and results", async (t) => {
  const { server, agent } = await openChat(t, "[bots.help]\nshow_tools = true");
  const running = say(agent, "Look");
  const turn = await server.claim("help");
  for (const [key, end] of [
    ["1", { output: { shelf: 9 } }],
    ["2", { error: "It is gone" }],
  ]) {
    const step = await server.inTurn(turn, "steps", { key, kind: "tool", name: "find", input: { key } });
    await server.inTurn(turn, `steps/${step.id}`, end);
  }
  await server.complete(turn, "Sorry");
  await running;
  assert.deepEqual(shown(agent).slice(1), [
    'find({"key":"1"})',
    '{"shelf":9}',
    'find({"key":"2"})',
    "It is gone",
    "Sorry",
  ]);
});

test("a request that is tried again replaces its words, and keeps the earlier messages", async (t) => {
  const chat = await openChat(t);
  const { model, agent } = chat;
  const picture = { type: "image", source: { type: "data", mimeType: "image/png", value: PIXEL } };
  const content = [{ type: "text", text: "What is this?" }, picture];
  let running = say(agent, content);
  (await model.next()).finish("A dot.");
  await running;

  running = say(agent, "Go on");
  const broken = await model.next();
  broken.say("It is red and");
  await shows(agent, "It is red and");
  broken.breakOff();
  const second = await model.next();
  second.say("It is ");
  await shows(agent, "It is ");
  second.finish("small.");
  await running;
  assert.deepEqual(shown(agent), [content, "A dot.", "Go on", "It is small."]);
  await assertRestored(chat);
});

test("an answer that reaches its limit goes on in the same message", async (t) => {
  const { model, agent } = await openChat(t);
  const running = say(agent, "Count");
  (await model.next()).finish("One, two, ", "length");
  const rest = await model.next();
  rest.say("three");
  await shows(agent, "One, two, three");
  rest.finish(".");
  assert.equal(count(await running, "TEXT_MESSAGE_START"), 1);
  assert.deepEqual(shown(agent), ["Count", "One, two, three."]);
});

test("a reload in the middle of a reply gets the words so far, and then the rest", async (t) => {
  const { model, agent, client } = await openChat(t);
  const running = say(agent, "Hello");
  const answer = await model.next();
  answer.say("Good ");
  await shows(agent, "Good ");
  await leave(agent, running);
  answer.say("morning");

  const reloaded = client("/connect");
  const following = run(reloaded);
  await shows(reloaded, "Good morning");
  answer.finish(", Ann.");
  await following;
  assert.deepEqual(shown(reloaded), ["Hello", "Good morning, Ann."]);
  assert.equal(reloaded.messages[0].id, agent.messages[0].id);
});

for (const [how, parameters] of [
  ["the same runId", { runId: "1" }],
  ["a new runId", {}],
]) {
  test(`a client that lost its run goes on with ${how}, and sends nothing twice`, async (t) => {
    const { model, server, agent } = await openChat(t);
    let running = say(agent, "Hello", { runId: "1" });
    const answer = await model.next();
    answer.say("One ");
    await shows(agent, "One ");
    await leave(agent, running);
    answer.say("two ");

    running = run(agent, parameters);
    await shows(agent, "One two ");
    await leave(agent, running);
    answer.finish("three");
    const [root] = (await server.get("/v1/roots")).roots;
    await server.ended(root.id);
    assert.equal(count(await run(agent, parameters), "MESSAGES_SNAPSHOT"), 0);
    assert.deepEqual(shown(agent), ["Hello", "One two three"]);
    assert.equal((await server.get("/v1/roots")).roots.length, 1);
  });

  test(`after a kill in the middle of a reply, a run with ${how} replaces its words`, async (t) => {
    const { model, server, agent } = await openChat(t);
    const running = say(agent, "Hello", { runId: "1" });
    (await model.next()).say("One two ");
    await shows(agent, "One two ");
    await leave(agent, running);
    await server.kill();
    await server.revive();

    const again = run(agent, parameters);
    const answer = await model.next();
    answer.say("Uno ");
    await shows(agent, "Uno ");
    answer.finish("dos");
    await again;
    assert.deepEqual(shown(agent), ["Hello", "Uno dos"]);
  });
}

test("a message that is sent in the middle of a reply gets both replies whole", async (t) => {
  for (const steer of [false, true]) {
    const { server, agent, client } = await openChat(t, `[bots.help]\ncapabilities = { steer = ${steer} }`);
    const first = say(agent, "One");
    const turn = await server.claim("help");
    await server.inTurn(turn, "progress", { delta: "First " });
    await shows(agent, "First ");
    await leave(agent, first);
    const second = say(agent, "Two");
    await server.inTurn(turn, "progress", { delta: "of " });
    await eventually(() => shown(agent)[1] === "First of ");
    await server.complete(turn, "First of all");
    await server.complete(await server.claim("help"), "Second");
    await second;
    assert.deepEqual(shown(agent), ["One", "First of all", "Two", "Second"]);
    await assertRestored({ agent, client });
  }
});

test("a worker's words give way to its reply if that differs, and to nothing if it fails", async (t) => {
  const chat = await openChat(t, "[bots.help]");
  const { server, agent } = chat;
  for (const end of [
    { kind: "completed", text: "Other words" },
    { kind: "failed", text: "It broke" },
  ]) {
    const running = say(agent, "Hello");
    const turn = await server.claim("help");
    await server.inTurn(turn, "progress", { delta: "A draft" });
    await shows(agent, "A draft");
    await server.inTurn(turn, "end", end);
    await running;
  }
  assert.deepEqual(shown(agent), ["Hello", "Other words", "Hello", "[provider_error]"]);
  await assertRestored(chat);
});

test("a question is never shown as words, is asked again after a reload, and then stays in the chat", async (t) => {
  const { model, agent, client } = await openChat(t);
  const running = say(agent, "Book a table");
  const answer = await model.next();
  answer.say("Gladly.\nNEEDS IN");
  await shows(agent, "Gladly.\n");
  answer.finish("PUT: When?");
  await running;

  const reloaded = client("/connect");
  await run(reloaded);
  const [{ id, message }] = reloaded.pendingInterrupts;
  assert.deepEqual([shown(reloaded), message], [["Book a table", "Gladly."], "When?"]);
  const resuming = run(agent, { resume: [{ interruptId: id, status: "resolved", payload: "At 8" }] });
  (await model.next()).finish("Booked.");
  await resuming;
  const later = client("/connect");
  await run(later);
  assert.deepEqual(shown(later), ["Book a table", "Gladly.", "When?", "At 8", "Booked."]);
});

test("a run stays open while staff decide, and a stop of a later reply leaves their card", async (t) => {
  const chat = await openChat(t, "[bots.help]\napprovers = ['sam']");
  const { server, token, agent, client } = chat;
  const asking = say(agent, "Refund me");
  const cards = [{ kind: "approval", title: "Refund?" }];
  await server.inTurn(await server.claim("help"), "end", { kind: "needs_input", text: "I will ask.", cards });
  await shows(agent, "[waiting]");
  await leave(agent, asking);

  const chatter = say(agent, "Hello?");
  await server.claim("help");
  const stop = async () => (await server.post("/v1/agents/help/stop", { threadId: "chat" }, token)).stopped.length;
  assert.deepEqual([await stop(), await stop()], [1, 0]);
  assert.equal((await chatter).at(-1).outcome.type, "cancelled");

  agent.url = client("/connect").url;
  const following = run(agent);
  const card = await server.nextCard();
  await eventually(() => agent.isRunning && shown(agent).length === 4);
  await server.post(`/v1/cards/${card.id}`, { allow: true }, await server.token("person", "sam"));
  await server.complete(await server.claim("help"), "Refunded");
  assert.equal((await following).at(-1).outcome.type, "success");
  assert.deepEqual(shown(agent), ["Refund me", "I will ask.", "[allowed]", "Hello?", "Refunded"]);
  await assertRestored(chat);
});

test("a tool in the page is called, and its result goes on with the same work", async (t) => {
  const { model, server, agent, client } = await openChat(t);
  const tools = [{ name: "open_page", description: "Opens a page", parameters: { type: "object" } }];
  const asking = say(agent, "Show my orders", { tools });
  const calling = await model.next();
  calling.say("One moment.");
  calling.call("open_page", { path: "/orders" });
  const [toolCallId] = (await asking).at(-1).outcome.pendingToolCallIds;
  assert.deepEqual((await run(client("/connect"))).at(-1).outcome.pendingToolCallIds, [toolCallId]);

  agent.addMessage({ id: "result", role: "tool", toolCallId, content: "Opened 3 orders" });
  const running = run(agent, { tools });
  const answer = await model.next();
  assert.match(answer.body.messages.at(-1).content, /Opened 3 orders/);
  answer.finish("There you are.");
  await running;
  const expected = [
    "Show my orders",
    "One moment.",
    'open_page({"path":"/orders"})',
    "Opened 3 orders",
    "There you are.",
  ];
  assert.deepEqual(shown(agent), expected);
  assert.equal((await server.get("/v1/roots")).roots.length, 1);
  const reloaded = client("/connect");
  await run(reloaded);
  assert.deepEqual(shown(reloaded), expected);
});

test("a tree's feed has each reply once, though its request was tried again", async (t) => {
  const { model, server, token } = await openChat(t);
  const { id } = await server.post("/v1/bots/help/messages", { text: "Hello" }, token);
  const agent = new HttpAgent({ url: `${server.url}/v1/roots/${id}/feed`, headers: bearer(token) });
  const broken = await model.next();
  broken.say("Good ev");
  const running = run(agent);
  await shows(agent, "Good ev");
  broken.breakOff();
  const answer = await model.next();
  answer.say("Good ");
  await shows(agent, "Good ");
  answer.finish("day");
  await running;
  assert.deepEqual([shown(agent), agent.state.assignments[0].result], [["Good day"], "Good day"]);
});

const STEERED = "[bots.help]\ncapabilities = { steer = true }\n[bots.clerk]";

/** Sends a message, and leaves its run once the server has it. */
async function sayAndLeave(agent, content) {
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  let running;
  await new Promise((onRunStartedEvent) => {
    running = agent.runAgent({}, { onRunStartedEvent: () => onRunStartedEvent() });
  });
  await leave(agent, running);
}

test("a second message's run also tells the first one's reply, which a teammate held up", async (t) => {
  const { server, agent } = await openChat(t, STEERED);
  await sayAndLeave(agent, "Where is it?");
  await server.delegate("help", ["clerk"], "Find it");
  const running = say(agent, "And your hours?");
  await server.complete(await server.claim("help"), "9 to 5");
  await server.complete(await server.claim("clerk"), "Leeds");
  await server.complete(await server.claim("help"), "In Leeds");
  assert.equal((await running).at(-1).result, "9 to 5");
  assert.deepEqual(shown(agent).slice(2), ["9 to 5", "In Leeds"]);
});

for (const route of ["", "/connect"]) {
  test(`a run at "${route}" tells the reply to a line that its turn never saw, and that turn's question`, async (t) => {
    const { server, agent, client } = await openChat(t, STEERED);
    await sayAndLeave(agent, "One");
    const turn = await server.claim("help");
    await server.inTurn(turn, "progress", { delta: "Well" });
    await sayAndLeave(agent, "Two");
    agent.url = client(route).url;
    const running = run(agent);
    await server.inTurn(turn, "progress", { delta: "." });
    await eventually(() => shown(agent).includes("Well."));
    await server.complete(turn, "Well.\nNEEDS INPUT: Cancel all orders?");
    await server.complete(await server.claim("help"), "Second");
    await running;
    assert.equal(shown(agent).at(-1), "Second");
    assert.equal(agent.pendingInterrupts[0].message, "Cancel all orders?");
  });
}

test("a tab that waits for staff shows what another tab says meanwhile", async (t) => {
  const { server, agent, client } = await openChat(t, "[bots.help]\napprovers = ['sam']");
  await sayAndLeave(agent, "Refund me");
  const cards = [{ kind: "approval", title: "Refund?" }];
  await server.inTurn(await server.claim("help"), "end", { kind: "needs_input", text: "", cards });
  const other = client("/connect");
  const waiting = run(other);
  await shows(other, "[waiting]");
  const asking = say(agent, "Hello?");
  await server.complete(await server.claim("help"), "Still here");
  await asking;
  await shows(other, "Still here");
  assert.deepEqual(shown(other), ["Refund me", "[waiting]", "Hello?", "Still here"]);
  await leave(other, waiting);
});

test("a long chat comes back as its latest part, and keeps what its client has", async (t) => {
  const { server, token, client } = await openChat(t, "[bots.help]\nslots = 1");
  const all = [];
  for (let n = 0; n < 300; n++) {
    const messages = [{ id: `m${n}`, role: "user", content: `Ask ${n}` }];
    const body = JSON.stringify({ threadId: "chat", messages });
    const sent = await fetch(client().url, { method: "POST", headers: bearer(token), body });
    await server.complete(await server.claim("help"), `Reply ${n}`);
    const id = (await sent.text()).match(/"messageId":"(.*?)"/)[1];
    all.push(...messages, { id, role: "assistant", content: `Reply ${n}` });
  }
  const words = all.map(({ content }) => content);
  const reloaded = client("/connect");
  for (const _ of ["a reload", "a reconnection"]) {
    assert.equal(count(await run(reloaded), "MESSAGES_SNAPSHOT"), 1);
    assert.deepEqual(shown(reloaded), words.slice(-400));
  }
  reloaded.setMessages(all);
  assert.equal(count(await run(reloaded), "MESSAGES_SNAPSHOT"), 1);
  assert.deepEqual(shown(reloaded), words);
});

test("a client that gives all its messages one id can answer two questions alike", async (t) => {
  const { server, token, client } = await openChat(t, "[bots.help]");
  for (const [content, reply] of [
    ["Go", "NEEDS INPUT: Sure?"],
    ["yes", "NEEDS INPUT: Quite sure?"],
    ["yes", "Done"],
  ]) {
    const body = JSON.stringify({ threadId: "chat", messages: [{ id: "1", role: "user", content }] });
    const sent = await fetch(client().url, { method: "POST", headers: bearer(token), body });
    await server.complete(await server.claim("help"), reply);
    await sent.text();
  }
  assert.equal((await server.get("/v1/roots")).roots[0].result, "Done");
});

test("a reload has only the latest of very many tool calls, each with its result", async (t) => {
  const { server, agent, client } = await openChat(t, "[bots.help]\nshow_tools = true");
  await sayAndLeave(agent, "Look");
  const turn = await server.claim("help");
  for (let n = 0; n < 260; n++) {
    const input = n === 259 ? "x".repeat(70_000) : n;
    const step = await server.inTurn(turn, "steps", { key: `${n}`, kind: "tool", name: "find", input });
    await server.inTurn(turn, `steps/${step.id}`, { output: n });
  }
  await server.complete(turn, "Found");
  const reloaded = client("/connect");
  await run(reloaded);
  const words = shown(reloaded);
  assert.deepEqual([...words.slice(0, 3), ...words.slice(-3)], ["Look", "find(4)", "4", "find({})", "259", "Found"]);
});
