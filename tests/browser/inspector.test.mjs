// The inspector, as an operator uses it.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test as plainTest } from "node:test";
import { axisOf } from "../../web/inspector/axis.js";
import { lives } from "../../web/inspector/history.js";
import { narrate, restarts } from "../../web/inspector/narration.js";
import { cutInvoice, hand, stuckRelease, TEAM } from "./stories.mjs";
import {
  assertSound,
  button,
  DESKTOP,
  eventually,
  FAILED_REQUEST,
  group,
  OPERATOR,
  open,
  PHONE,
  region,
  Server,
  shows,
  signedIn,
  tabTo,
  test,
} from "./support.mjs";

const row = (page, name) => page.getByRole("treeitem", { name });
const record = (server, id) => server.get(`/v1/assignments/${id}`);

test("it shows why a tree is stuck, takes the answer, and slides back to before a restart", async (t) => {
  const server = await Server.start(t, TEAM);
  const { root, writer } = await stuckRelease(server);
  const page = await signedIn(t, server, "/inspector");
  await page.getByRole("link", { name: "Prepare the 2.4 release" }).click();

  await shows(row(page, "#0 lead"), "Waits for the work that it handed out");
  await shows(row(page, "#4 mailer"), "Waits for an answer");
  await shows(region(page, "Hold-ups"), /#4 mailer asks for approval.*1,280 customers/);
  await assertSound(page, "tree");
  await button(region(page, "Hold-ups"), "Allow").click();
  await shows(region(page, "Hold-ups"), "#4 mailer waits for a worker to claim mailer's turn");
  assert.deepEqual((await server.claim("mailer")).decided[0].decision, { allow: true });
  await shows(row(page, "#4 mailer"), "Running");
  const bars = await row(page, "#3 writer")
    .locator(".bar")
    .evaluateAll((all) => all.map((bar) => bar.classList[1]));
  assert.deepEqual(bars, ["queued", "cut", "queued", "turn", "others", "queued", "turn", "others"]);

  await row(page, "#3 writer").click();
  const detail = region(page, "Assignment");
  await shows(detail, /It has been sent.*Turn 4 \(first\) was cut.*Turn 5 \(rerun\) ended.*full, its own/);
  await button(detail, "Envelope of turn 5").click();
  assert.equal(await detail.locator("pre").textContent(), writer.envelope);

  await button(page, "Before the restart").click();
  await shows(row(page, "#3 writer"), "Running");
  assert.equal(await page.getByRole("treeitem").count(), 4);
  await shows(detail, "Turn 4 (first) is running");
  assert.equal(await page.getByRole("button", { name: /Cancel/ }).count(), 0);

  const { events } = await server.get(`/v1/roots/${root}/events`);
  const cut = events.find(({ action }) => action === "rerun");
  await page.getByRole("slider").fill(String(cut.seq));
  await shows(region(page, "What changed"), "#3 writer › statuswas runningis queued");
  await assertSound(page, "past");

  // The link shows someone else the same moment, once they have signed in.
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await button(page, "Copy link").click();
  const link = await page.evaluate(() => navigator.clipboard.readText());
  assert.equal(link, `${server.url}/inspector#/roots/${root}?node=3&at=${cut.seq}`);
  await page.waitForURL(link);
  const other = await open(t, link, { ...PHONE, colorScheme: "dark" });
  await other.getByLabel("paste a token").fill(OPERATOR);
  await button(other, "Sign in").tap();
  await shows(region(other, "Assignment"), /#3 writerQueued/);
  await assertSound(other, "past");

  await button(page, "Now").click();
  await shows(row(page, "#4 mailer"), "Running");
  await row(page, "#1 scout").click();
  await shows(detail, /14 changes.*6 successful tool calls.*unknown tag/);
});

test("an open tree outlasts a restart, and keeps a half-typed answer and its focus", async (t) => {
  const server = await Server.start(t, TEAM);
  const root = await server.ask("lead", "Plan the trip");
  await server.inTurn(await server.claim("lead"), "end", { kind: "needs_input", text: "Which month?" });
  const page = await signedIn(t, server, `/inspector#/roots/${root}`, { expected: FAILED_REQUEST });
  const answer = region(page, "Hold-ups").getByLabel("Your answer");
  await answer.fill("Late");

  await server.kill();
  await shows(page.getByRole("status"), "Reconnecting");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "cannot be reached");
  await server.revive();
  await button(page, "Before the restart").waitFor();
  await page.keyboard.type(" May\n");
  assert.equal((await server.claim("lead")).answer, "Late May");
});

test("it resolves an uncertain effect, retries, cancels and exports", async (t) => {
  const server = await Server.start(t, TEAM);
  const failed = await cutInvoice(server);
  const page = await signedIn(t, server, "/inspector#/waiting");
  await page.getByLabel("How do you know?").fill("It is not in the sent folder");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("link", { name: "Waiting" }), "1");
  await assertSound(page, "waiting");
  await button(page, "It did not").click();
  await page.getByText("Nothing waits on you").waitFor();
  const [{ state, why }] = (await server.get("/v1/effects")).effects;
  assert.deepEqual([state, why], ["refused", "It is not in the sent folder"]);

  await page.goto(`${server.url}/inspector#/roots/${failed}`);
  await shows(region(page, "Assignment"), /Failed: interrupted.*mail.send.*Did not happen/s);
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Export").click()]);
  const lines = (await readFile(await download.path(), "utf8")).trim().split("\n").map(JSON.parse);
  assert.equal(download.suggestedFilename(), `${failed}.jsonl`);
  assert.equal(lines.length, (await server.get(`/v1/roots/${failed}`)).seq);

  await button(page, "Retry").click();
  await page.getByRole("link", { name: "An earlier attempt" }).waitFor();
  const retry = page.url().split("/").at(-1);
  page.once("dialog", (dialog) => dialog.dismiss());
  await button(page, "Cancel all").click();
  assert.deepEqual(await record(server, retry).then(({ status, retry_of }) => [status, retry_of]), ["queued", failed]);
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Cancel all").click();
  await shows(row(page, "#0 mailer"), "Cancelled");
});

test("a double click decides one card, and not the one that takes its place", async (t) => {
  const server = await Server.start(t, TEAM);
  await server.ask("mailer", "Send both");
  const cards = ["Send the first?", "Send the second?"].map((title) => ({ kind: "approval", title }));
  await server.inTurn(await server.claim("mailer"), "end", { kind: "needs_input", cards });
  const page = await signedIn(t, server, "/inspector#/waiting");
  await button(page, "Allow").first().click();
  await page.getByText("Send the first?").waitFor({ state: "detached" });
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await button(page, "Deny").click();
  const { decided } = await server.claim("mailer");
  assert.deepEqual(
    decided.map(({ decision }) => decision.allow),
    [true, false],
  );
});

/** Ann's request to the mailer, parked on one approval for each title. Gives the root and the cards. */
async function approvals(server, titles) {
  const ann = await server.token("person", "Ann");
  const { id } = await server.post("/v1/bots/mailer/messages", { text: "Pay this week's invoices" }, ann);
  const cards = titles.map((title) => ({ kind: "approval", title }));
  await server.inTurn(await server.claim("mailer"), "end", { kind: "needs_input", cards });
  return { root: id, cards: (await server.get("/v1/cards")).cards };
}

const openTitles = async (server) => (await server.get("/v1/cards")).cards.map(({ title }) => title);

for (const [where, address] of [
  ["Waiting", () => "waiting"],
  ["a tree", (root) => `roots/${root}`],
]) {
  test(`in ${where}, a click does not decide a card that slid under the pointer`, async (t) => {
    const server = await Server.start(t, TEAM);
    const { root, cards } = await approvals(server, ["Pay 10?", "Pay 9,000?", "Pay 20?"]);
    const page = await signedIn(t, server, `/inspector#/${address(root)}`);
    const first = page.getByRole("group").first();
    await shows(first, /Pay 10\?.*For Ann, who asked: Pay this week's invoices/);
    await button(first, "Allow").hover();
    await server.post(`/v1/cards/${cards[0].id}`, { allow: false });
    await shows(first, "Pay 9,000?");
    // However long the person hesitates, they have not aimed at this card.
    await first.locator("[aria-disabled]").first().waitFor({ state: "detached" });
    await page.mouse.down();
    await page.mouse.up();
    await page.getByText("The page changed as you clicked").waitFor();
    assert.deepEqual(await openTitles(server), ["Pay 9,000?", "Pay 20?"]);

    await button(first, "Allow").click();
    await shows(first, "Pay 20?");
    assert.deepEqual(await openTitles(server), ["Pay 20?"]);
  });
}

test("neither a tap nor a key decides the card that has just taken another's place", async (t) => {
  const server = await Server.start(t, TEAM);
  const { cards } = await approvals(server, ["Pay 10?", "Pay 9,000?"]);
  const page = await signedIn(t, server, "/inspector#/waiting", PHONE);
  const allow = button(page, "Allow").first();
  await tabTo(page, allow);
  const { x, y } = await allow.boundingBox();
  // The page's time moves only when this test says, so the tap comes at once on any machine.
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 60_000);
  await server.post(`/v1/cards/${cards[0].id}`, { allow: false });
  await eventually(async () => {
    await page.clock.runFor(200);
    return (await page.getByText("Pay 10?").count()) === 0;
  });
  await page.keyboard.press("Enter");
  await page.touchscreen.tap(x + 10, y + 10);
  await page.clock.resume();
  await page.getByText("The page changed as you clicked").waitFor();
  assert.deepEqual(await openTitles(server), ["Pay 9,000?"]);
});

plainTest("a restart is told from its event's fields, whatever its detail says", () => {
  const event = { kind: "restart_reconciled", cause: "lease_lapsed", action: "rerun", detail: "Cut short." };
  assert.equal(narrate(event), "was cut when its worker fell silent before it had acted, and runs once more");
});

plainTest("a worker's turn outlasts a restart, and its later cut is not another restart", () => {
  const log = [
    { kind: "started", turn_id: "tn_1" },
    { kind: "restart_reconciled", cause: "restart", action: "kept" },
    { kind: "restart_reconciled", cause: "restart", action: "kept" },
    { kind: "restart_reconciled", cause: "restart", action: "continues" },
  ].map((event, n) => ({ ...event, seq: n + 1, at: new Date(n).toISOString(), assignment_id: "as_1" }));
  const stretches = (events) =>
    lives(events)
      .get("as_1")
      .stretches.map(({ kind, turn }) => turn?.ending ?? kind);
  assert.deepEqual([stretches(log.slice(0, 3)), stretches(log)], [["turn"], ["cut", "queued"]]);
  assert.deepEqual(
    restarts(log).map(({ seq }) => seq),
    [2, 3],
  );
});

plainTest("a long wait leaves the turns their room on the axis", () => {
  const day = 86_400_000;
  const { place, shortened } = axisOf(
    [
      { from: 1000, to: 4000 },
      { from: 0, to: 2000 },
    ],
    0,
    day,
  );
  assert.deepEqual(
    [0, 2000, 4000, day, 2 * day].map((at) => Math.round(place(at))),
    [0, 40, 80, 100, 100],
  );
  assert.deepEqual([shortened, axisOf([], 0, day).place(day / 2), axisOf([], 5, 5).place(5)], [true, 50, 0]);
});

test("roots are filtered and paged, and a person sees only their own", async (t) => {
  const server = await Server.start(t, TEAM);
  const ann = await server.token("person", "Ann");
  const hers = await server.post("/v1/bots/writer/messages", { text: "Draft my toast" }, ann);
  await server.complete(await server.claim("writer"), "Here it is.");
  for (let n = 1; n <= 26; n++) await server.post("/v1/bots/scout/messages", { text: `Errand ${n}.`, thread: "new" });
  const page = await signedIn(t, server, "/inspector");
  const listed = async (tab, ...briefs) => {
    const titles = tab.getByRole("list", { name: "Roots" }).locator("strong");
    await eventually(async () => String(await titles.allTextContents()) === String(briefs));
  };
  await listed(page, ...Array.from({ length: 25 }, (_, n) => `Errand ${26 - n}.`));
  await page.getByRole("link", { name: "Older" }).click();
  await listed(page, "Errand 1.", "Draft my toast");
  await assertSound(page, "roots");
  await page.getByLabel("Status").selectOption("Completed");
  await listed(page, "Draft my toast");
  await page.getByLabel("Bot").selectOption("scout");
  await page.getByRole("link", { name: "Clear the filters" }).click();
  await page.getByRole("link", { name: "Older" }).waitFor();
  await page.getByLabel("Person").fill(" Ann ");
  await page.keyboard.press("Enter");
  await listed(page, "Draft my toast");

  const own = await open(t, `${server.url}/inspector`, { expected: FAILED_REQUEST });
  await own.getByLabel("paste a token").fill(ann);
  await button(own, "Sign in").click();
  await listed(own, "Draft my toast");
  const [{ id: others }] = (await server.get("/v1/roots")).roots;
  for (const id of [others, "nonsense", ".."]) {
    await own.goto(`${server.url}/inspector#/roots/${hers.id}?at=999&node=7`);
    await shows(row(own, "#0 writer"), "Here it is.");
    await own.goto(`${server.url}/inspector#/roots/${id}`);
    await own.getByText("There is no such tree").waitFor();
  }
});

test("it chats with a bot, and shows each bot's slots and queue", async (t) => {
  const server = await Server.start(t, TEAM);
  const page = await signedIn(t, server, "/inspector#/bots");
  const lead = page.getByRole("listitem").filter({ hasText: "Chief" });
  await page.getByRole("link", { name: "Chat with lead" }).click();
  await page.getByLabel("Message").fill("Book a table");
  await page.keyboard.press("Enter");
  await server.delegate("lead", ["mailer"], "Mail the restaurant", "I am on it.");
  const card = { kind: "question", title: "Indoors or outdoors?", choices: ["Indoors", "Outdoors"] };
  await server.inTurn(await server.claim("mailer"), "end", { kind: "needs_input", cards: [card] });
  await shows(region(page, "Transcript"), /Book a table.*I am on it.*Indoors or outdoors/);
  assert.equal(await page.getByLabel("Message").inputValue(), "");
  await assertSound(page, "chat");
  await button(page, "Outdoors").click();
  assert.equal((await server.claim("mailer")).decided[0].decision.choice, "Outdoors");

  await page.getByRole("link", { name: "New thread" }).click();
  await page.getByText("Nothing has been said yet").waitFor();
  await page.getByLabel("Message").fill("Another matter");
  await button(page, "Send").dblclick();
  await page.waitForURL(/thread=th_/);
  await shows(region(page, "Transcript"), "Another matter");
  assert.equal((await server.get("/v1/roots")).roots.length, 2);

  await page.getByRole("link", { name: "Bots" }).click();
  await shows(lead, /0 of 4 taken.*\d assignment/);
  await server.claim("lead");
  await shows(lead, "1 of 4 taken");
  await assertSound(page, "bots");
});

test("the keyboard alone opens a tree, walks it, slides and answers", async (t) => {
  const server = await Server.start(t, TEAM);
  const { root } = await stuckRelease(server);
  const page = await signedIn(t, server, "/inspector");
  await tabTo(page, page.getByRole("link", { name: "Prepare the 2.4 release" }));
  await page.keyboard.press("Enter");

  await tabTo(page, page.getByRole("slider"));
  await page.keyboard.press("Home");
  await shows(region(page, "Timeline"), /Event 1 of.*was asked by operator/);
  await shows(region(page, "Tree"), "1 assignment");
  await tabTo(page, button(page, "Now"));
  await page.keyboard.press("Enter");

  await row(page, "#4 mailer").waitFor();
  await tabTo(page, page.getByRole("tree"));
  for (const key of ["End", "ArrowLeft", "ArrowLeft"]) await page.keyboard.press(key);
  await row(page, "#4 mailer").waitFor({ state: "detached" });
  for (const key of ["ArrowRight", "ArrowDown"]) await page.keyboard.press(key);
  await shows(page.getByRole("treeitem", { selected: true }), "#4 mailer");
  await tabTo(page, button(region(page, "Assignment"), "Deny"));
  await page.keyboard.press("Space");
  await shows(region(page, "Assignment"), "Answered by operator: no");
  assert.equal((await record(server, `${root}-4`)).status, "queued");
});

test("markup and very long words stay text, and in their place, on every page", async (t) => {
  const words = `<img src=x onerror=alert(1)><b id=planted>${"W".repeat(300)}</b>`;
  const bot = "b".repeat(64);
  const server = await Server.start(t, `${TEAM}\n[bots.${bot}]\ndescription = "${words}"`);
  const failed = await cutInvoice(server, words, words.slice(0, 100));
  const person = await server.token("person", words.slice(0, 80));
  const { id, thread_id } = await server.post(`/v1/bots/${bot}/messages`, { text: words }, person);
  const turn = await server.claim(bot);
  await hand(server, turn, "scout", words, { done_when: words });
  const cards = [{ kind: "action", title: words, args: { [words]: words }, choices: [words.slice(0, 200)] }];
  await server.inTurn(turn, "end", { kind: "needs_input", text: words, cards });
  const evidence = { ok_tool_calls: null, errors: [words] };
  await server.inTurn(await server.claim("scout"), "end", { kind: "completed", text: words, evidence });

  const pages = {
    roots: `roots?bot=${bot}`,
    asking: `roots/${id}`,
    result: `roots/${id}?node=1&at=999`,
    effect: `roots/${failed}?at=999`,
    waiting: "waiting",
    bots: "bots",
    chat: `bots/${bot}?thread=${thread_id}`,
  };
  for (const device of [PHONE, { ...DESKTOP, colorScheme: "dark" }]) {
    const page = await signedIn(t, server, "/inspector", device);
    for (const [name, path] of Object.entries(pages)) {
      await page.goto(`${server.url}/inspector#/${path}`);
      await page.reload();
      await page.getByText("<img src=x onerror=alert(1)><b id=planted>WWW").first().waitFor();
      await page.getByText("Loading…").waitFor({ state: "detached" });
      await assertSound(page, `long-${name}`);
      assert.equal(await page.locator("img, #planted").count(), 0, name);
    }
  }
});

test("a tree of 1,000 draws only the rows in sight, and stays live", async (t) => {
  const server = await Server.start(t, TEAM.replace("[limits]", "[limits]\nrequests = 2000"));
  const root = await server.ask("lead", "Survey every bay");
  const turn = await server.claim("lead");
  for (let n = 1; n < 1000; n += 37) {
    await Promise.all(Array.from({ length: 37 }, (_, k) => hand(server, turn, "scout", `Survey bay ${n + k}.`)));
  }
  await server.complete(turn, "");
  const page = await signedIn(t, server, `/inspector#/roots/${root}?node=640`);
  await shows(region(page, "Tree"), "1,000 assignments");
  await row(page, "#643 scout").waitFor();
  assert.ok((await page.locator("*").count()) < 1500);

  await page.getByRole("tree").press("End");
  await shows(region(page, "Assignment"), "#999 scout");
  await server.post(`/v1/assignments/${root}-999/cancel`, {});
  await shows(row(page, "#999 scout"), "Cancelled");
  await page.getByRole("tree").evaluate((pane) => pane.scrollTo(0, pane.scrollHeight / 4));
  await row(page, "#251 scout").waitFor();
  await assertSound(page, "thousand");

  await page.getByRole("slider").fill("3");
  await shows(region(page, "Tree"), "2 assignments");
  await button(page, "Now").click();
  await page.getByLabel("Find").fill("bay 777.");
  await shows(region(page, "Tree"), "1 of 1,000");
  await page.getByRole("treeitem").click();
  await shows(region(page, "Assignment"), "Survey bay 777.");
});

test("a result is shown whole in a tree whose feed has only previews", async (t) => {
  const server = await Server.start(t, TEAM.replace("[limits]", "[limits]\nrequests = 100"));
  const root = await server.ask("lead", "Survey every bay");
  const turn = await server.claim("lead");
  // Twenty results of 225 kB pass the 4 MiB that a snapshot holds whole.
  const bays = Array.from({ length: 20 }, (_, n) => n + 1);
  for (const bay of bays) await hand(server, turn, "scout", `Survey bay ${bay}.`);
  await server.complete(turn, "");
  for (const bay of bays) {
    await server.complete(await server.claim("scout"), `${"All quiet here. ".repeat(14_000)}That ends bay ${bay}.`);
  }
  const page = await signedIn(t, server, `/inspector#/roots/${root}`);
  const readsRecord = page.waitForRequest(`${server.url}/v1/assignments/${root}-7`);
  await row(page, "#7 scout").click();
  await readsRecord;
  await shows(region(page, "Assignment"), "That ends bay 7.");
});

test("the inspector has words for every kind of event, status and wait in the API", async (t) => {
  const server = await Server.start(t, "");
  const { Change, Status, Outcome, WaitKind, CutCause, Reconciled } = (await server.get("/openapi.json")).components
    .schemas;
  const page = await open(t, `${server.url}/inspector`);
  const known = await page.evaluate(async (waits) => {
    const { NARRATION, CUTS, RECONCILED } = await import("/web/inspector/narration.js");
    const { STATUSES, OUTCOMES, waitFor } = await import("/web/inspector/words.js");
    const worded = waits.filter((kind) => !waitFor(kind, "x").startsWith("on "));
    return [
      Object.keys(NARRATION),
      Object.keys(STATUSES),
      OUTCOMES,
      worded,
      Object.keys(CUTS),
      Object.keys(RECONCILED),
    ];
  }, WaitKind.enum);
  const kinds = Change.oneOf.map((variant) => (variant.allOf?.at(-1) ?? variant).properties.kind.enum[0]);
  assert.deepEqual(
    known.map((list) => list.toSorted()),
    [kinds, Status.enum, Outcome.enum, WaitKind.enum, CutCause.enum, Reconciled.enum].map((list) => list.toSorted()),
  );
});

test("a card outside a fork has no warning about forks", async (t) => {
  const server = await Server.start(t, TEAM);
  await stuckRelease(server);
  const page = await signedIn(t, server, "/inspector#/waiting");
  await shows(group(page, "Card: approval"), "Prepare the 2.4 release");
  assert.doesNotMatch(await group(page, "Card: approval").textContent(), /real call/);
});
