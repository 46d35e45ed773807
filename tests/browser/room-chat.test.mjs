// A chat room, on the room screen and in the inspector.

import assert from "node:assert/strict";
import { Seat, start } from "../interop/rooms/party.mjs";
import {
  assertSound,
  button,
  eventually,
  FAILED_REQUEST,
  open,
  PHONE,
  region,
  setHidden,
  shows,
  signedIn,
  test,
} from "./support.mjs";

const input = (page) => page.getByRole("textbox", { name: "Your message" });
const log = (page) => page.getByRole("log");
const message = (page, text) => log(page).locator(".message").filter({ hasText: text });

const REPLY = `## Three places
1. **The Boathouse**, by the lock: https://boathouse.example/menu
2. [The Old Mill](javascript:alert(1)) ![a mill](https://mill.example/a.png)

| Place | Walk | Price |
|---|---|---|
| The Boathouse | 10 min | £24 |
| The Old Mill | 25 min | £18 |

> Book by Thursday. <img src=x onerror=alert(1)>

\`\`\`sh
book --people 4
\`\`\``;

async function openChat(server) {
  const opened = await server.post("/v1/rooms", { kind: "chat", title: "Kitchen table", name: "Ann" });
  const bo = new Seat(server, await server.post("/v1/room/join", { invite: opened.invite, name: "Bo" }));
  return { opened, ann: new Seat(server, opened), bo };
}

test("two people and a bot talk in a chat that is opened from the front page", async (t) => {
  const server = await start(t, "[bots.scout]");
  const ann = await signedIn(t, server, "/");
  await button(ann, "Chat").click();
  await ann.getByLabel("Title").fill("Friday supper");
  await ann.getByLabel("Your name").fill("Ann");
  await assertSound(ann, "chat-home");
  await button(ann, "Open the chat").click();
  await ann.getByText("Invite people, or seat a bot").waitFor();
  await ann.getByText("Seat a bot", { exact: true }).click();
  await button(ann, "Seat scout").click();
  await ann.getByPlaceholder("Message scout").fill("Where shall we eat?");
  await ann.keyboard.press("Shift+Enter");
  await ann.keyboard.type("Somewhere near the river.");
  await ann.keyboard.press("Enter");
  await ann.getByText("scout is writing…").waitFor();
  await assertSound(ann, "chat-writing");
  assert.equal(
    await message(ann, "Where").locator(".bubble").innerText(),
    "Where shall we eat?\nSomewhere near the river.",
  );
  await server.complete(await server.claim("scout"), REPLY);
  const reply = message(ann, "Three places");
  await shows(reply, "<img src=x onerror=alert(1)>");
  assert.deepEqual(await reply.locator("a, img").evaluateAll((all) => all.map(({ href, rel }) => [href, rel])), [
    ["https://boathouse.example/menu", "noopener noreferrer"],
  ]);
  assert.equal(await reply.getByRole("row").count(), 3);

  await button(ann, "Show the links").click();
  const bo = await open(t, await region(ann, "Invite").locator("code").first().innerText(), {
    ...PHONE,
    colorScheme: "dark",
  });
  await bo.getByLabel("Your name").fill("Bo");
  await button(bo, "Take a seat").tap();
  await ann.getByText("Here now: you and Bo").waitFor();
  await input(bo).fill("The Boathouse, *please*");
  await button(bo, "Send").tap();
  await message(ann, "The Boathouse, please").waitFor();
  await button(bo, "Private").tap();
  await input(bo).fill("It is her birthday");
  await bo.reload();
  await button(bo, "Send").tap();
  await shows(message(bo, "birthday"), "Only you");
  await input(ann).pressSequentially("Done\nSee you at seven\n");
  await shows(log(bo), /Done.*See you at seven/s);
  assert.doesNotMatch(await log(ann).innerText(), /birthday/);
  await assertSound(ann, "chat");
  await assertSound(bo, "chat");
  await button(bo, "People").tap();
  await shows(region(bo, "People"), /AnnOwner · Here now/);
  await assertSound(bo, "chat-people");

  await input(ann).pressSequentially("Write to ann@example.com\n");
  await shows(ann.getByRole("alert"), "The Steward stopped this line");
  assert.equal(await input(ann).inputValue(), "Write to ann@example.com");
  await setHidden(bo, true);
  await shows(region(ann, "People"), /BoAway/);

  await ann.goto(`${server.url}/inspector#/rooms?kind=chat`);
  await ann.getByRole("link", { name: /Friday supper/ }).click();
  await ann.getByText("See you at seven").first().waitFor();
  assert.doesNotMatch(await ann.locator("main").innerText(), /to sign the charter|Invalid Date|1970|birthday/);
  await assertSound(ann, "chat-inspected");
});

test("older lines load above the reader, who keeps their place", async (t) => {
  const server = await start(t);
  const { opened, ann, bo } = await openChat(server);
  const all = Array.from({ length: 170 }, (_, n) => `Line ${n}`);
  for (const [n, text] of all.entries())
    await (n % 7 ? bo : ann).post("say", { text, to: n % 14 ? "room" : "private" });
  const page = await open(t, opened.url, PHONE);
  const shown = async () => (await log(page).locator(".bubble").allInnerTexts()).map((text) => text.trim());
  const placeOf = async (text) => (await page.getByText(text, { exact: true }).boundingBox()).y;
  await message(page, "Line 169").waitFor();
  assert.deepEqual(await shown(), all.slice(-50));

  // The page is held back, so that the reader's place can be measured before it arrives.
  let route;
  await page.route("**/v1/room/lines*", (held) => (route = held), { times: 1 });
  await log(page).evaluate((element) => element.scrollTo(0, 0));
  await eventually(() => route);
  const place = await placeOf("Line 120");
  await route.continue();
  await message(page, "Line 70").waitFor();
  await bo.post("say", { text: "Meanwhile" });
  await message(page, "Meanwhile").waitFor();
  assert.ok(Math.abs((await placeOf("Line 120")) - place) < 2);
  await assertSound(page, "chat-scrolled");

  await eventually(async () => {
    await log(page).evaluate((element) => element.scrollTo(0, 0));
    return page.getByText("This is the start of the chat").isVisible();
  });
  assert.deepEqual(await shown(), [...all, "Meanwhile"]);
  await button(page, "Jump to the newest").tap();
  assert.ok((await placeOf("Meanwhile")) < PHONE.viewport.height);

  // A page that has missed more lines than the feed holds leaves no gap.
  await setHidden(page, true);
  const missed = Array.from({ length: 60 }, (_, n) => `Missed ${n}`);
  for (const text of missed) await bo.post("say", { text });
  await setHidden(page, false);
  await message(page, "Missed 59").waitFor();
  assert.deepEqual(await shown(), missed.slice(-50));
});

test("a line that could not be sent returns to the input, and is said once", async (t) => {
  const server = await start(t);
  const { opened, bo } = await openChat(server);
  const page = await open(t, opened.url, { expected: FAILED_REQUEST });
  await page.route("**/v1/room/say", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await input(page).pressSequentially("Is anyone there?\n");
  await shows(page.getByRole("alert"), "The server cannot be reached");
  assert.equal(await input(page).inputValue(), "Is anyone there?");
  await input(page).press("Enter");
  await input(page).pressSequentially("Hello?\n");
  await message(page, "Hello?").waitFor();
  const { lines } = await bo.get("lines");
  assert.deepEqual(
    lines.slice(2).map(({ text }) => text),
    ["Is anyone there?", "Hello?"],
  );
});
