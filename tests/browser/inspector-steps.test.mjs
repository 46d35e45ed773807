// Steps and forks in the inspector.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test as plainTest } from "node:test";
import { diff } from "../../web/inspector/steps/diff.js";
import { conversationOf } from "../../web/inspector/steps/wire.js";
import { briefUsage, sumUsage } from "../../web/inspector/usage.js";
import { answered, claimWithSteps, INSTRUCTIONS, startShop, takeStep } from "./shop.mjs";
import {
  assertSound,
  button,
  DESKTOP,
  FAILED_REQUEST,
  group,
  PHONE,
  region,
  shows,
  signedIn,
  signedInAs,
  test,
} from "./support.mjs";

const TEAPOT = { text: "Where is my teapot? It is order 4711." };
const row = (page, name) => page.getByRole("treeitem", { name });
const stepsOf = async (server, root) => (await server.get(`/v1/roots/${root}/steps`)).steps;

for (const format of ["openai", "responses", "anthropic"]) {
  test(`a wrong answer is traced through each request, call and result, in ${format}'s format`, async (t) => {
    const server = await startShop(t);
    const root = await answered(server, format, TEAPOT);
    const page = await signedIn(t, server, `/inspector#/roots/${root}`);
    await shows(page.locator(".heading"), "2,400 tokens · 0.004 USD");
    await shows(group(page, "Turns"), /Turn 1 .*3 steps · 2,400 tokens · 0.004 USD/);
    await shows(row(page, "lookup").first(), /1,200 tokens · 0.002 USD.*calls orders\.lookup {"order":"4711"}/);
    await assertSound(page, `steps-${format}`);

    const step = region(page, "Step");
    await row(page, "lost_in_depot").click();
    await shows(group(step, "Arguments"), '"order": "4711"');
    await shows(group(step, "Result"), "status: lost_in_depot");
    await button(step, "Previous step").click();
    await shows(group(step, "Request"), /System prompt.*tools offered.*User.*Where is my teapot/s);
    await shows(group(step, "Response"), /Model calls orders\.lookup.*4711/s);

    await row(page, "It is on its way").last().click();
    await shows(group(step, "Request"), "Since the previous request: 2 new messages.");
    await shows(
      group(step, "Request"),
      /1 earlier message, unchanged.*Model calls.*New.*Result of orders\.lookupNew.*lost_in_depot/s,
    );
    await shows(group(step, "Response"), "It is on its way.");
    assert.doesNotMatch(await step.textContent(), /teapot|cut off|Never promise|__|did not see/);
    assert.deepEqual(await step.locator("h3").allTextContents(), ["Response", "Request"]);
    await button(step, "System prompt, unchanged").click();
    await shows(step, INSTRUCTIONS);
    await assertSound(page, `request-${format}`);
    await button(step, "1 earlier message, unchanged").click();
    await shows(step, "Where is my teapot");

    const last = (await stepsOf(server, root)).at(-1);
    await button(step, "Raw JSON").click();
    const { input } = await server.get(`/v1/steps/${last.id}`);
    await shows(step.locator("pre"), format === "responses" ? '"instructions"' : '"messages"');
    assert.deepEqual(JSON.parse(await step.locator("pre").last().textContent()).input, input);

    await page.waitForURL(`${server.url}/inspector#/roots/${root}?step=${last.id}`);
    const phone = await signedIn(t, server, `/inspector#/steps/${last.id}`, { ...PHONE, colorScheme: "dark" });
    await shows(group(phone, "Response"), "It is on its way.");
    await assertSound(phone, `request-${format}`);
  });
}

test("a changed system prompt is marked, against a request in the thread's tree before", async (t) => {
  const server = await startShop(t);
  await answered(server, "openai", TEAPOT);
  const path = join(server.home, "wardroom.toml");
  await writeFile(path, (await readFile(path, "utf8")).replaceAll("Never promise", "Always promise"));
  await server.restart();
  const root = await answered(server, "openai", { text: "And order 4712?" });
  const [first] = await stepsOf(server, root);
  const page = await signedIn(t, server, `/inspector#/steps/${first.id}`, { ...DESKTOP, colorScheme: "dark" });
  await shows(group(page, "Request"), "2 new messages; the system prompt changed.");
  const prompt = group(page, "System prompt");
  assert.deepEqual(await prompt.locator("del, ins").allTextContents(), ["removed: Never ", "added: Always "]);
  await assertSound(page, "prompt-changed");
  await page.getByRole("link", { name: "the previous request" }).click();
  await shows(group(page, "Response"), "It is on its way.");
});

test("the slider tells each step, and shows it as it stood then", async (t) => {
  const server = await startShop(t);
  const root = await answered(server, "openai", TEAPOT);
  const [, lookup] = await stepsOf(server, root);
  const page = await signedIn(t, server, `/inspector#/roots/${root}`);
  await row(page, "lost_in_depot").waitFor();
  await page.getByRole("slider").fill(String(lookup.started_seq));
  await shows(region(page, "Timeline"), /called orders.+lookup: {"order":"4711"}/);
  await shows(region(page, "Step"), /Running.*It has yet to end/s);
  await shows(region(page, "Tree"), "1 assignment, 2 steps");
  assert.doesNotMatch(
    (await region(page, "Step").textContent()) + (await region(page, "Tree").textContent()),
    /lost_in_depot/,
  );

  await button(page, "Next event").click();
  await shows(region(page, "Timeline"), /got an answer from orders.+lookup: status: lost_in_depot/);
  await shows(region(page, "Step"), /Done.*lost_in_depot/s);
  await assertSound(page, "step-past");
});

test("errors show as errors, and a send that was rejected is not green", async (t) => {
  const server = await startShop(t);
  const failing = await answered(server, "anthropic", { text: "Where is order 0?" });
  const page = await signedIn(t, server, `/inspector#/roots/${failing}`);
  await button(page, "1 failed step").click();
  await shows(region(page, "Tree"), "1 of 3 steps");
  await row(page, "Failed").click();
  await shows(group(page, "Error"), "The order database timed out");
  await assertSound(page, "step-failed");
  await button(page, "Next step").click();
  await shows(group(page, "Request"), /Result of orders\.lookupError/);

  const root = await server.ask("worker", "Mail Ann");
  const turn = await claimWithSteps(server, "worker");
  await page.goto(`${server.url}/inspector#/roots/${root}`);
  const { id } = await server.inTurn(turn, "steps", { key: "send", kind: "tool", name: "mail.send", outward: true });
  await shows(row(page, "mail.send"), "Running");
  await server.inTurn(turn, `steps/${id}`, { error: "550 no such mailbox", result: "accepted" });
  await shows(row(page, "mail.send"), /Failed, but sent.*550 no such mailbox/);
  const effect = group(page, "Effect: mail.send");
  await shows(effect.locator(".chip.bad"), "Sent, and answered with an error");
  await effect.getByRole("link", { name: "Open its step" }).click();
  await shows(group(page, "Error"), "550 no such mailbox");
});

test("an outward step with an error is uncertain, not failed, until the operator settles it", async (t) => {
  const server = await startShop(t);
  const root = await server.ask("worker", "Book a van");
  const turn = await claimWithSteps(server, "worker");
  const ending = { error: "503 calendar locked", result: "uncertain" };
  const id = await takeStep(server, turn, { name: "depot.book_van", outward: true }, ending);
  const page = await signedIn(t, server, `/inspector#/roots/${root}?step=${id}`, PHONE);
  await shows(row(page, "depot.book_van"), /Uncertain.*503 calendar locked/);
  await shows(group(page, "Error"), "503 calendar locked");
  assert.doesNotMatch(await region(page, "Step").textContent(), /Failed/);
  await assertSound(page, "step-in-doubt");
  await server.post(`/v1/effects/${id}/resolve`, { result: "refused", why: "The depot has no booking" });
  await shows(row(page, "depot.book_van"), "Did not happen");
});

test("an owner is told that content is withheld, sees tools only where the bot shows them, and cannot fork", async (t) => {
  const server = await startShop(t);
  const ann = await server.token("person", "Ann");
  const [closed, shown] = [
    await answered(server, "openai", TEAPOT, ann),
    await answered(server, "support", TEAPOT, ann),
  ];
  const page = await signedInAs(t, server, ann, `/inspector#/roots/${closed}`);
  await row(page, "lookup").click();
  await shows(page.getByRole("note"), "withheld from you");
  assert.doesNotMatch(await page.locator("main").textContent(), /lost_in_depot|Fork from here/);
  await assertSound(page, "step-withheld");

  await page.goto(`${server.url}/inspector#/roots/${shown}`);
  await row(page, "lost_in_depot").click();
  await shows(group(page, "Result"), "lost_in_depot");
  await button(page, "Next step").click();
  await shows(page.getByRole("note"), "withheld from you");
  assert.doesNotMatch(await page.locator("main").textContent(), new RegExp(INSTRUCTIONS));
});

test("a fork is shown beside its source, and asks before it acts outward", async (t) => {
  const server = await startShop(t);
  const root = await answered(server, "openai", TEAPOT);
  const [, lookup] = await stepsOf(server, root);
  const page = await signedIn(t, server, `/inspector#/steps/${lookup.id}`);
  async function forkWith(output) {
    await button(page, "Fork from here").click();
    await page.getByLabel("Replace its output").check();
    assert.equal(await page.getByRole("textbox", { name: "Output" }).inputValue(), "status: lost_in_depot");
    await page.getByRole("textbox", { name: "Output" }).fill(output);
  }
  await forkWith("status: delivered");
  await page.getByRole("textbox", { name: "Instructions" }).fill("Answer in one line.");
  await page.getByLabel("Model", { exact: true }).fill("anthropic");
  await assertSound(page, "fork-form");
  await button(page, "Fork").click();

  await shows(group(region(page, "Fork"), "Result"), "It was delivered.");
  await shows(group(region(page, "Source"), "Result"), "It is on its way.");
  await shows(
    region(page, "Where they part"),
    /step 2 of #0 openai.*status: delivered.*Answer in one line.*anthropic/s,
  );
  await shows(region(page, "Source").getByRole("listitem").first(), "lost_in_depot");
  await shows(region(page, "Source").getByRole("listitem").locator("mark"), /^lost_in_depot$/);
  await shows(region(page, "Fork").getByRole("listitem").first().locator("mark"), /^delivered$/);
  await shows(group(region(page, "Fork"), "Result").locator("mark"), "delivered");
  await assertSound(page, "fork");
  await region(page, "Fork").getByRole("button", { name: "It was delivered." }).click();
  await shows(region(page, "Fork"), /Result of orders\.lookup.*status: delivered/s);
  await assertSound(page, "fork-open");
  const phone = await signedIn(t, server, page.url().slice(server.url.length), { ...PHONE, colorScheme: "dark" });
  await shows(region(phone, "Fork"), "It was delivered.");
  await assertSound(phone, "fork");

  await region(page, "Fork").getByRole("link", { name: "Open #0 openai" }).click();
  await page.getByRole("link", { name: "a step of another tree" }).click();
  await shows(page.getByRole("list", { name: "Forks" }), /Fork from orders\.lookup.*Completed/);
  await forkWith("status: stolen");
  await button(page, "Fork").click();
  await shows(group(page, "Card: approval"), /orders\.refund.*Allow makes the real call/s);
  await shows(region(page, "Fork"), "Needs input");
  await assertSound(page, "fork-card");
  await button(page, "Allow").click();
  await shows(region(page, "Fork"), /Completed.*refunded/s);
  assert.equal((await stepsOf(server, root)).length, 3);

  const second = page.url();
  await page.goto(`${server.url}/inspector#/roots/${root}`);
  await page.getByRole("link", { name: "Fork from orders.lookup" }).nth(1).click();
  await page.waitForURL(second);
});

test("3,000 steps and a very long text stay light, live and searchable", async (t) => {
  const server = await startShop(t);
  const root = await server.ask("worker", "Count every bay");
  const turn = await claimWithSteps(server, "worker");
  const usage = { input_tokens: 1, output_tokens: 1 };
  for (let n = 0; n < 3000; n += 50) {
    const bays = Array.from({ length: 50 }, (_, k) => n + k);
    await Promise.all(bays.map((bay) => takeStep(server, turn, { name: `bay ${bay}.` }, { output: { bay }, usage })));
  }
  const page = await signedIn(t, server, `/inspector#/roots/${root}`);
  await shows(region(page, "Tree"), "1 assignment, 3,000 steps");
  await shows(group(page, "Turns"), "3,000 steps · 6,000 tokens");
  const markup = "<img src=x onerror=alert(1)>";
  const long = await takeStep(
    server,
    turn,
    { name: markup },
    { output: `${markup}${"All quiet. ".repeat(20_000)}One kettle.` },
  );
  await shows(region(page, "Tree"), "3,001 steps");
  await page.getByRole("tree").press("End");
  await shows(group(page, "Result"), "Show all 220,039 characters");
  assert.ok((await page.locator("*").count()) < 1500);
  assert.ok((await page.locator("main").textContent()).length < 20_000);
  assert.equal(await page.locator("img").count(), 0);
  await assertSound(page, "steps-many");

  await page.goto(`${server.url}/inspector#/steps/${long}?q=kettle`);
  await shows(group(page, "Result").locator("mark"), "kettle");
  await page.getByLabel("Find").fill("bay 1777.");
  await row(page, "bay 1777.").click();
  await shows(group(page, "Result"), '"bay": 1777');
});

plainTest("a difference finds what was dropped, changed and added", () => {
  const runs = (before, after) =>
    diff([...before], [...after], String).map(({ change, items }) => `${change} ${items.join("")}`);
  assert.deepEqual(runs("abcde", "acXef"), [
    "same a",
    "removed b",
    "same c",
    "removed d",
    "added X",
    "same e",
    "added f",
  ]);
  assert.deepEqual(runs("aa", "aaa"), ["same aa", "added a"]);
  assert.deepEqual([runs("", ""), runs("a", "")], [[], ["removed a"]]);
  assert.deepEqual(
    runs(`a${"b".repeat(3000)}z`, `a${"c".repeat(3000)}z`).map((run) => run.length),
    [6, 3008, 3006, 6],
  );
});

test("a result's picture is drawn in its step, and named in the next request", async (t) => {
  const server = await startShop(t);
  const root = await answered(server, "responses", { text: "Show me order 7." });
  const page = await signedIn(t, server, `/inspector#/roots/${root}`);
  const step = region(page, "Step");
  await row(page, "lost_in_depot").click();
  const picture = step.getByRole("img", { name: "Image 1 of the result" });
  assert.equal(await picture.evaluate((image) => image.decode().then(() => image.naturalWidth)), 1);
  await row(page, "It is on its way").last().click();
  await shows(group(step, "Request"), /lost_in_depot.*\(an image\)/s);
  assert.doesNotMatch(await step.textContent(), /iVBOR/);
});

plainTest("a worker's model step of any shape is read, or left as JSON", () => {
  for (const body of [null, "words", { messages: "none" }, { messages: [null] }])
    assert.equal(conversationOf(body), null);
  const messages = [
    {
      role: "user",
      content: [null, { type: "image" }, "Hi"],
      tool_calls: [{}, { function: { name: "f", arguments: "{" } }],
    },
  ];
  assert.deepEqual(
    conversationOf({ messages, tools: 7 }).parts.map(({ text }) => text),
    ["(an image)", "Hi", "{}", "{"],
  );
});

plainTest("costs add up by currency, and a small one keeps its digits", () => {
  const call = (cost, currency) => ({ input_tokens: 2, output_tokens: 1, cost, currency });
  const sum = sumUsage([
    call(0.00002, "USD"),
    null,
    call(1200, "EUR"),
    call(0.00001, "USD"),
    { ...call(null, null), undercounted_calls: 1 },
  ]);
  assert.equal(briefUsage(sum), "at least 12 tokens · 0.00003 USD + 1,200.00 EUR");
  assert.equal(sumUsage([null]), null);
});

test("a worker's step is forked with other JSON, and bad JSON is refused", async (t) => {
  const server = await startShop(t);
  await server.ask("worker", "Price the basket");
  const turn = await claimWithSteps(server, "worker");
  await takeStep(server, turn, { name: "basket" }, { output: ["tea"] });
  const price = await takeStep(server, turn, { name: "price" }, { output: { pence: 100 } });
  await server.complete(turn, "100p");
  const page = await signedIn(t, server, `/inspector#/steps/${price}`, { expected: FAILED_REQUEST });
  await button(page, "Fork from here").click();
  await page.getByLabel("Replace its output").check();
  await page.getByLabel("Output, as JSON").fill("{pence");
  await button(page, "Fork").click();
  await shows(page.getByRole("alert"), "what you wrote is not");
  await page.getByLabel("Output, as JSON").fill('{"pence": 250}');
  assert.equal(await page.getByLabel("Model", { exact: true }).count(), 0);
  await page.getByRole("textbox", { name: "Instructions" }).fill("Round up.");
  await button(page, "Fork").click();

  const forked = await claimWithSteps(server, "worker");
  const again = async (name) => (await server.inTurn(forked, "steps", { kind: "tool", key: name, name })).output;
  assert.deepEqual([await again("basket"), await again("price")], [["tea"], { pence: 250 }]);
  await server.complete(forked, "250p");
  await shows(region(page, "Fork"), /250p.*1 step.*{"pence":250}/s);
  await shows(region(page, "Source"), /100p.*1 step.*{"pence":100}/s);
});

test("an unknown model is refused, and a fork that will ask no model offers none", async (t) => {
  const server = await startShop(t);
  const last = (await stepsOf(server, await answered(server, "openai", TEAPOT))).at(-1);
  const page = await signedIn(t, server, `/inspector#/steps/${last.id}`, { expected: FAILED_REQUEST });
  await button(page, "Fork from here").click();
  await page.getByLabel("Model", { exact: true }).fill("nonesuch");
  await button(page, "Fork").click();
  await shows(page.getByRole("alert"), "choose one of: anthropic, openai");
  await page.getByLabel("Replace its output").check();
  await page.getByRole("textbox", { name: "Output" }).waitFor();
  assert.equal(await page.getByRole("form", { name: "Fork" }).getByRole("textbox").count(), 1);
});

test("history that outgrew the context is a warning, on the row and in the step", async (t) => {
  const server = await startShop(t, "context = 8000,");
  const scans = "Parcel scanned. ".repeat(600);
  await answered(server, "openai", { text: `Where is order 1? ${scans}` });
  const root = await answered(server, "openai", { text: `Where is order 2? ${scans}` });
  const page = await signedIn(t, server, `/inspector#/roots/${root}`);
  await row(page, /\d messages? left out/)
    .first()
    .click();
  await shows(
    page.getByRole("note", { name: "History left out" }),
    /did not see \d earlier.*outgrows the model's context/,
  );
  await assertSound(page, "left-out");
});

test("a tree leads along its thread, to the whole of it, and to its person's roots", async (t) => {
  const server = await startShop(t);
  const ann = await server.token("person", "Ann");
  const roots = [];
  for (const text of ["First order 1", "Second order 2", "Third order 3", `Fourth ${"scan ".repeat(400)}end`]) {
    roots.push(await answered(server, "openai", { text }, ann));
    await answered(server, "openai", { text: "Someone else's order 9" });
  }
  const page = await signedIn(t, server, `/inspector#/roots/${roots[1]}`, PHONE);
  const follow = (name) => page.getByRole("link", { name, exact: true }).last().click();
  await shows(page.getByRole("navigation", { name: "Thread" }), "Previous: First order 1Next: Third order 3");
  await assertSound(page, "thread-links");
  await follow("Next: Third order 3");
  await follow("Previous: Second order 2");
  await shows(page.locator("h1"), "Second order 2");
  await follow("Whole thread");
  await shows(region(page, "Transcript"), "Fourth");
  assert.doesNotMatch(await region(page, "Transcript").textContent(), /scan end/);
  await button(page, "Show all 2,010 characters").click();
  await shows(region(page, "Transcript"), "scan end");
  await follow("Open its tree");
  await shows(page.locator("h1"), "Fourth");
  await follow("Ann");
  await shows(page.getByRole("list", { name: "Roots" }), "First order 1");
  assert.equal(await page.getByRole("listitem").count(), 4);
});

test("JSON in a string is laid out like any other, and a small tree has Find", async (t) => {
  const server = await startShop(t);
  const root = await server.ask("worker", "Price the basket");
  const turn = await claimWithSteps(server, "worker");
  await takeStep(server, turn, { name: "quoted" }, { output: '{"pence":  12345678901234567890}' });
  await takeStep(server, turn, { name: "broken" }, { output: "{pence" });
  const page = await signedIn(t, server, `/inspector#/roots/${root}`);
  await row(page, "{pence").waitFor();
  await page.getByLabel("Find").fill("quoted");
  await shows(region(page, "Tree"), "1 of 2 steps");
  await row(page, '{"pence":12345678901234567890}').click();
  assert.equal(await group(page, "Result").locator("pre").textContent(), '{\n  "pence": 12345678901234567890\n}');
});

test("a worker's fork that waits for a card says so, and its card warns of the real call", async (t) => {
  const server = await startShop(t);
  await server.ask("worker", "Mail Ann");
  const turn = await claimWithSteps(server, "worker");
  const send = { key: "send", kind: "tool", name: "mail.send", outward: true };
  const source = await takeStep(server, turn, send, { output: "sent", result: "accepted" });
  await server.complete(turn, "Sent.");
  const { id } = await server.post(`/v1/steps/${source}/fork`, {});
  await assert.rejects(server.inTurn(await claimWithSteps(server, "worker"), "steps", send), /needs_approval/);
  const page = await signedIn(t, server, `/inspector#/forks/${id}`);
  await shows(region(page, "Fork"), /Needs approval.*Waits for you to allow or deny a call/s);
  await page.goto(`${server.url}/inspector#/roots`);
  await shows(page.getByRole("listitem"), "Needs approval");
  assert.doesNotMatch(await page.getByRole("list", { name: "Roots" }).textContent(), /below|Running/);
  await page.goto(`${server.url}/inspector#/waiting`);
  await shows(group(page, "Card: approval"), "Allow makes the real call");
});
