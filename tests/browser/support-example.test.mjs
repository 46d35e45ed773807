// examples/support and the chat client that it is built on, in Chromium, on a model whose every chunk the test sends.

import assert from "node:assert/strict";
import { test as plainTest } from "node:test";
import { startPacedModel } from "../interop/paced-model.mjs";
import { freePort, playUntilApproval, SupportExample, startOnPacedModel } from "../interop/support-example.mjs";
import { assertSound, button, DESKTOP, eventually, FAILED_REQUEST, open, PHONE, shows, test } from "./support.mjs";

/** Axe reads a stylesheet of another origin by copying it into the page, which the page's policy blocks. */
const EXPECTED = new RegExp(`${FAILED_REQUEST.source}|^Applying inline style`);
const REFUND = { order: "1041", amount: 48, reason: "The lid arrived <b>cracked</b>." };

/** Ann's page. `doubled` gets every state of it in which a numbered word, such as `w3`, showed twice. */
async function openShop(t, options) {
  const model = await startPacedModel(t);
  const example = await startOnPacedModel(t, model, options);
  const visit = (url) => open(t, url, { hosts: [example.wardroom.url], expected: EXPECTED });
  const page = await visit(example.url);
  const doubled = [];
  await page.exposeFunction("noteDoubled", (text) => doubled.push(text));
  await page.addInitScript(() => {
    new MutationObserver(() => {
      const words = document.querySelector("[role=log]")?.textContent.match(/w\d+/g) ?? [];
      if (new Set(words).size < words.length) noteDoubled(words.join(" "));
    }).observe(document, { subtree: true, childList: true, characterData: true });
  });
  await button(page, "Ann Okafor").waitFor();
  if (options?.looksAtSignIn) await look(page, "sign-in");
  await button(page, "Ann Okafor").click();
  await page.getByText("How can we help?").waitFor();
  return { model, example, page, visit, doubled, log: page.getByRole("log") };
}

/** Checks the page on a phone in the dark, and on a desktop in the light. */
async function look(page, name) {
  for (const [{ viewport }, colorScheme] of [
    [PHONE, "dark"],
    [DESKTOP, "light"],
  ]) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    await assertSound(page, `support-${name}`);
  }
}

async function say(page, text) {
  await page.getByLabel("Message", { exact: true }).fill(text);
  await page.keyboard.press("Enter");
}

/** Waits until the bubbles are exactly these. */
async function bubblesAre(page, ...expected) {
  const read = () => page.locator(".bubble").allTextContents();
  await eventually(async () => JSON.stringify(await read()) === JSON.stringify(expected)).catch(() => {});
  assert.deepEqual(await read(), expected);
}

const atRest = (page) => button(page, "Stop").waitFor({ state: "detached" });
const rootCount = async ({ wardroom }) => (await wardroom.get("/v1/roots")).roots.length;

test("a reply streams, and outlasts a reload and a kill -9 with no word doubled", async (t) => {
  const { model, example, page, doubled } = await openShop(t, { looksAtSignIn: true });
  await look(page, "welcome");
  await say(page, "First");
  const first = await model.next();
  first.say("w1 w2");
  await bubblesAre(page, "You: First", "w1 w2");
  await page.reload();
  await bubblesAre(page, "You: First", "w1 w2");
  first.say(" w3");
  await bubblesAre(page, "You: First", "w1 w2 w3");
  first.finish(" w4");
  await atRest(page);

  const earlier = ["You: First", "w1 w2 w3 w4", "You: Second"];
  await say(page, "Second");
  (await model.next()).say("w5 w6 w7");
  await bubblesAre(page, ...earlier, "w5 w6 w7");
  process.kill(example.wardroomPid, "SIGKILL");
  await shows(page.getByRole("status"), "Reconnecting");
  const again = await model.next();
  again.say("w5 w6");
  await bubblesAre(page, ...earlier, "w5 w6");
  again.finish(" w8 w9");
  await atRest(page);
  await bubblesAre(page, ...earlier, "w5 w6 w8 w9");
  assert.deepEqual([doubled, await rootCount(example)], [[], 2]);

  // A message in the middle of a reply leaves that reply whole.
  await say(page, "Third");
  const third = await model.next();
  third.say("w10");
  await shows(page.getByRole("log"), "w10");
  await Promise.all([page.waitForResponse("**/connect"), say(page, "Fourth")]);
  third.finish(" w11");
  (await model.next()).finish("w12");
  await shows(page.getByRole("log"), "w12");
  await atRest(page);
  const before = await page.locator(".bubble").allTextContents();
  assert.deepEqual(before.slice(4).sort(), ["You: Fourth", "You: Third", "w10 w11", "w12"]);
  await page.reload();
  await bubblesAre(page, ...before);
  assert.deepEqual(doubled, []);

  // The watch on doubled words does notice one.
  await say(page, "w1");
  await eventually(() => doubled.length > 0);
  assert.equal(await example.stop(), 0);
  assert.throws(() => process.kill(example.wardroomPid, 0), { code: "ESRCH" });
});

test("one refund is made, and only once staff approve it", async (t) => {
  const { model, example, page, log, visit } = await openShop(t);
  const refundCalls = async () => (await example.toolCalls()).filter(({ name }) => name === "refund").length;
  const staff = await visit(example.staffUrl);
  /** Has staff press `choice`. Gives what the specialist was then told. */
  async function decide(choice, reply) {
    await button(staff, choice).click();
    const specialist = await model.next();
    specialist.finish(reply);
    (await model.next()).finish(reply);
    await shows(log, reply);
    await atRest(page);
    await staff.getByText("Nothing is waiting.").waitFor();
    return specialist.body.messages.at(-1).content;
  }
  async function ask(text) {
    await say(page, text);
    await playUntilApproval(model, REFUND, "I will ask our refunds team.");
    await shows(log, "Waiting for staff");
  }

  await ask("I want my money back");
  await decide("Deny", "Staff said no.");
  await shows(log, "Declined by staff");
  assert.equal(await refundCalls(), 0);
  await shows(staff.getByRole("article"), "You denied this.");

  await ask("The <i>lid</i> is cracked");
  for (const words of ["shop/ann", "The <i>lid</i> is cracked", REFUND.reason, "48"]) {
    await shows(staff.getByRole("article").nth(1), words);
  }
  await look(staff, "staff");
  const [card] = (await example.wardroom.get("/v1/cards", example.staffToken)).cards;
  const refusal = await example.wardroom.refusal(`/v1/cards/${card.id}`, { allow: true }, await example.tokenOf("ann"));
  assert.equal(refusal.status, 403);

  // The request outlasts other talk, a reply that is stopped, and a crash.
  await say(page, "Are you open on Sundays?");
  (await model.next()).finish("Yes, until four.");
  await shows(log, "Yes, until four.");
  await atRest(page);
  await say(page, "And on Mondays?");
  await model.next();
  await button(page, "Stop").click();
  await atRest(page);
  await look(page, "waiting");
  const killed = example.wardroomPid;
  process.kill(killed, "SIGKILL");
  await eventually(() => example.wardroomPid !== killed);
  assert.deepEqual([await refundCalls(), await example.refunds()], [0, []]);

  assert.match(await decide("Approve", "Your 48 USD are on their way."), /Refunded 48 USD/);
  await shows(log, "Approved by staff");
  assert.deepEqual([await refundCalls(), await example.refunds()], [1, ["1041.json"]]);
  await look(page, "refunded");

  await ask("Once more, please");
  assert.match(await decide("Approve", "It was refunded before."), /has a refund already/);
});

test("markup stays text, a photo goes in, a question is answered, and a reply stops", async (t) => {
  const { model, page, log } = await openShop(t);
  const buffer = await page.screenshot();
  await page.getByLabel("Add a photo").setInputFiles({ name: "pot.png", mimeType: "image/png", buffer });
  await page.getByAltText("The photo to send").waitFor();
  await say(page, "<u>Look</u>");
  const lookup = await model.next();
  assert.match(JSON.stringify(lookup.body.messages), /data:image\/jpeg;base64/);
  lookup.call("shop__find_orders", {});
  const reply = await model.next();
  assert.match(reply.body.messages.at(-1).content, /Cast-iron teapot/);
  assert.doesNotMatch(reply.body.messages.at(-1).content, /Gooseneck/);
  const markup = '<img src=x onerror="alert(1)"> <script>alert(2)</script> [run](javascript:alert(3))';
  reply.finish(`A **teapot**:\n- one\n- \`<two>\`\n\n${markup} [Help](https://example.org/help)`);
  await shows(log, markup);
  await shows(log, "Order lookup");
  const tags = await page.locator(".bubble.bot *").evaluateAll((all) => all.map((element) => element.localName));
  assert.deepEqual(tags, ["p", "strong", "ul", "li", "li", "code", "p", "a"]);
  await shows(page.getByRole("navigation"), "<u>Look</u>");
  await atRest(page);

  await say(page, "Send another");
  (await model.next()).call("ask_person", { question: "Which colour?", choices: ["Red", "Black"] });
  await button(page, "Black").waitFor();
  await page.reload();
  await page.getByAltText("Your photo").waitFor();
  await button(page, "Black").waitFor();
  await look(page, "question");
  await button(page, "Black").click();
  const long = await model.next();
  assert.match(JSON.stringify(long.body.messages.at(-1)), /Black/);
  long.say("Black is a fine");
  await shows(log, "Black is a fine");
  await button(page, "Stop").click();
  await long.hungUp;
  await atRest(page);
  await shows(log, "Black is a fine");

  await page.getByRole("link", { name: "New conversation" }).click();
  await page.getByText("How can we help?").waitFor();
  await page.setViewportSize(PHONE.viewport);
  await button(page, "Chats").click();
  await look(page, "list");
  await page.getByRole("link", { name: "<u>Look</u>" }).click();
  await shows(log, "Which colour?");
});

test("tokens expire and answers are lost, and each message is sent once", async (t) => {
  const { model, example, page, doubled } = await openShop(t, { env: { TOKEN_LIFETIME: "2s" } });
  await say(page, "First");
  const first = await model.next();
  first.say("w1");
  await bubblesAre(page, "You: First", "w1");
  for (const _expiry of [1, 2]) await page.waitForResponse("**/api/token");
  first.finish(" w2");
  await bubblesAre(page, "You: First", "w1 w2");
  await atRest(page);

  // The server takes the message and finishes its work, while the page hears nothing of either.
  let isCut = true;
  await page.route("**/v1/agents/support", async (route) => {
    if (!isCut) return route.continue();
    await route.fetch();
    await route.abort();
  });
  await say(page, "Second");
  (await model.next()).finish("w3");
  await shows(page.getByRole("status"), "Reconnecting");
  await bubblesAre(page, "You: First", "w1 w2", "You: SecondSending…");
  await look(page, "reconnecting");
  isCut = false;
  await bubblesAre(page, "You: First", "w1 w2", "You: Second", "w3");
  assert.deepEqual([doubled, await rootCount(example)], [[], 2]);
});

test("a failure shows, and a message past the spending limit goes back into the box", async (t) => {
  const { model, page, log } = await openShop(t, { prices: "price_in = 1000000\nprice_out = 0" });
  await say(page, "First");
  (await model.next()).call("shop__find_orders", {});
  await shows(log, "we could not answer that. You have reached today's limit");
  await say(page, "Second");
  await shows(page.getByRole("alert"), "today's limit");
  assert.equal(await page.getByLabel("Message", { exact: true }).inputValue(), "Second");
  await bubblesAre(page, "You: First");
  await look(page, "limit");
});

test("the chat client runs a page's tools once each, and ends when its person signs out", async (t) => {
  const { model, example, page } = await openShop(t);
  await page.evaluate(
    async (token) => {
      const { ChatClient } = await import("wardroom/chat.js");
      const run = ({ view }) => ({ opened: view, times: ++window.runs });
      const tools = [{ name: "open", description: "Opens a view", parameters: { type: "object" }, run }];
      window.runs = 0;
      const open = (token, onChange) =>
        new ChatClient({ bot: "support", getToken: async () => token }).open({ threadId: "tools", tools, onChange });
      open(null, (state) => Object.assign(window, { signedOut: state }));
      await open(token, (state) => Object.assign(window, { state })).send("Show my cart");
    },
    await example.tokenOf("bo"),
  );
  (await model.next()).call("open", { view: "cart" });
  const reply = await model.next();
  assert.match(reply.body.messages.at(-1).content, /"opened":"cart","times":1/);
  reply.finish("There it is.");
  await page.waitForFunction(() => !state.working && state.messages.at(-1).content === "There it is.");
  const ending = await page.evaluate(() => [runs, signedOut.status, signedOut.refusal.code]);
  assert.deepEqual(ending, [1, "refused", "signed_out"]);
});

plainTest("it says what to mend when there is no binary, or no model", async (t) => {
  const table = `[models.main]\nbase_url = "http://127.0.0.1:${await freePort()}/v1"\nmodel = "gone"\nretries = 0\n`;
  for (const [env, message] of [
    [{ WARDROOM_BIN: "/nowhere/wardroom" }, /No wardroom binary was found/],
    [{}, /Start your model, or choose another under \[models.main\]/],
  ]) {
    const example = await SupportExample.launch(t, table, { env });
    assert.equal((await example.exited)[0], 1);
    assert.match(example.output, message);
  }
});
