// Agents that hold their own key: the example in Python, and one here that misbehaves.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { chat, Outsider } from "./members.mjs";
import { Party, start } from "./party.mjs";

const EXAMPLE = fileURLToPath(new URL("../../../examples/outside_agent.py", import.meta.url));

test("the example agent joins, bargains, signs and checks the whole chain, through a kill", async (t) => {
  const server = await start(t);
  const party = await Party.open(server, ["Ann", "Bo"], { seats: 3, pack: "trip", follow: false });
  const agent = promisify(execFile)(process.env.PYTHON, [EXAMPLE, party.opened.invite_url, "Dana", "--takes", "pays"]);
  t.after(() => agent.child.kill());
  agent.child.stdin.write("y\n".repeat(20));
  await party.playUntil("decide");
  await server.kill();
  await server.revive();
  const room = await party.playUntil((room) => room.needs[2].status === "done");
  assert.deepEqual(
    [room.needs[2].assignee, room.talk.thread[0].from, room.seats[2].outside, room.common.compared],
    ["st_3", "st_3", true, 2],
  );
  await party.finish();
  const { events, hash } = await party.watcher.get("events?limit=1000");
  assert.ok((await agent).stdout.endsWith(`Checked ${events.length} events. The chain ends at ${hash}\n`));
});

test("a forged, replayed or wrongly addressed event is refused, and changes nothing", async (t) => {
  const server = await start(t);
  const [party, other] = [await Party.open(server, ["Ann"], { seats: 3 }), await Party.open(server, ["Cy"])];
  const [dana, eve] = [await Outsider.join(party, "Dana"), await Outsider.join(party, "Eve")];
  const weak = await server.refusal("/v1/room/join", {
    invite: party.opened.invite,
    name: "Z",
    public_key: "0".repeat(64),
  });
  assert.match(weak.detail, /no Ed25519 key/);
  const good = dana.signed(...chat("Hello"));
  await dana.post("events", good);
  const before = await party.watcher.log();
  const [{ summary: _, event, ...ask }] = (await dana.state()).room.mine.asks;
  const yes = { ...ask, consent: true };
  for (const [code, sent, as = dana] of [
    ["replayed", good],
    ["replayed", dana.signed(...chat("Again"), { id: before[0].id })],
    ["bad_event", good, eve],
    ["bad_event", good, party.seats[0]],
    ["bad_event", { ...dana.signed(...chat("Yes")), payload: { source: "chat", content: "No" } }],
    ["bad_event", dana.signed(...chat("Hi"), {}, eve.privateKey)],
    ["bad_event", dana.signed(...chat("Hi"), { room: other.id })],
    ["bad_event", dana.signed(...chat("Hi"), { sender: "st_1" })],
    ["bad_event", dana.signed(...chat("Hi"), { sender: "host" })],
    ["bad_event", dana.signed(...chat("Hi"), { audience: "host" })],
    ["bad_event", dana.signed("dissolve", { why: "finished" })],
    ["bad_event", dana.signed("observe", { source: "overlap", content: "[]" })],
    ["bad_event", dana.signed("decide", { ...yes, terms: "0".repeat(64) }, { causation_id: event })],
    ["not_yet", dana.signed("offer", { need: "nd_1", terms: null, source: "rules" })],
    ["not_yet", dana.signed("say", { to: null, intent: "ask", text: "Early", source: "rules" })],
    ["invalid_arguments", dana.signed(...chat("Hi"), { extra: 1 })],
    ["invalid_arguments", dana.signed(...chat("x".repeat(501)))],
  ]) {
    assert.equal((await as.refusal("events", sent)).code, code, JSON.stringify(sent));
  }
  assert.equal((await dana.refusal("say", { text: "Sign for me" })).code, "signs_for_itself");
  assert.deepEqual(await party.watcher.log(), before);
  assert.match((await dana.send(...chat("Mail dana@example.org"))).stopped, /e-mail address/);
  await dana.post("leave");
  await Promise.all([party.finish(), other.finish()]);
});

test("an outside agent is awaited in each round, and may replace the result that the host made for it", async (t) => {
  const server = await start(t);
  const party = await Party.open(server, ["Ann"], { seats: 2 });
  const dana = await Outsider.join(party, "Dana");
  party.seats.push(dana);
  dana.follow();
  await party.playUntil("brief");
  await party.seats[0].post("say", { text: "I could do the list", to: "talk" });
  const pass = async () => {
    const stage = (await dana.log()).findLast(({ type }) => type === "coalition.stage");
    await dana.send("pass", {}, { causation_id: stage.id });
  };
  const waiting = await party.playUntil(({ talk }) => talk.waiting_for.length > 0);
  assert.deepEqual([waiting.phase, waiting.talk.waiting_for, waiting.seats[1].state], ["work", ["st_2"], "answering"]);
  await dana.send("offer", { need: "nd_5", terms: { minutes: 5, preferred: true }, source: "model" });
  await pass();
  await dana.send("offer", { need: "nd_4", terms: { minutes: 200, preferred: false }, source: "model" });
  const [asked] = (await dana.state()).room.talk.thread;
  const answer = (text) =>
    dana.send("say", { to: "st_1", intent: "answer", text, source: "model" }, { causation_id: asked.id });
  assert.match((await answer("Ring 020 7946 0958")).stopped, /phone number/);
  await answer("So could we, at a pinch");
  await pass();
  const { results, needs } = await party.playUntil("live");
  const first = results.find(({ id }) => id === needs[4].result);
  assert.equal(first.by, "st_2");

  const made = {
    result: 1,
    need_id: "nd_5",
    title: first.title,
    source: "model",
    sources: [],
    kind: "draft",
    components: first.tree,
  };
  const document = (data, more) => [
    "observe",
    { source: "document", content: JSON.stringify({ ...made, data, ...more }) },
  ];
  const data = { subject: "Come", body: "Do come." };
  const script = [{ id: "root", component: "Link", text: "Go", url: "javascript:alert(1)" }];
  for (const bad of [{ components: script }, { need_id: "nd_1" }, { title: "Other" }]) {
    assert.ok([400, 409].includes((await dana.refusal("events", dana.signed(...document(data, bad)))).status));
  }
  // Half an emoji is escaped within the signed content, which stays as it was sent.
  const { event_id } = await dana.send(...document({ ...data, body: "Do come \ud83c" }));
  const after = (await dana.state()).room.results.filter(({ need_id }) => need_id === "nd_5");
  assert.deepEqual([after[0].replaced_by, after[1].data], [event_id, { ...data, body: "Do come \ufffd" }]);
  await party.finish();
});
