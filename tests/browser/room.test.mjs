// The room screen, as the people in a room use it.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { playUntil, seatedRoom } from "./stories.mjs";
import {
  assertSound,
  button,
  DESKTOP,
  eventually,
  FAILED_REQUEST,
  open,
  PHONE,
  region,
  Server,
  shows,
  signedIn,
  site,
  tabTo,
  test,
} from "./support.mjs";

const CONFIG = "[limits]\nseat_rate = 0";
const DINNER =
  "Birthday dinner for 8 on Friday at 7pm at Luigi's, budget €240. Bring cake and candles, and send invitations.";
const ON_A_PHONE = { ...PHONE, expected: FAILED_REQUEST };

const standing = (page) => region(page, "The Table").getByRole("status");
const lights = (page) => page.evaluate(() => getComputedStyle(document.documentElement).colorScheme);
const line = (page) => page.getByRole("textbox", { name: "Your line" });
const story = (page) => region(page, "What has happened");

/** Keeps a finger on the button until it has gone. */
async function hold(page, target) {
  await target.scrollIntoViewIfNeeded();
  const [handle, touch] = [await target.elementHandle(), await page.context().newCDPSession(page)];
  await handle.waitForElementState("stable");
  const { x, y } = await handle.boundingBox();
  await touch.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [{ x: x + 20, y: y + 20 }] });
  await handle.waitForElementState("hidden");
  await touch.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
}

async function answerBrief(page, preference, minutes = 60) {
  const brief = region(page, "Your agent asks");
  for (const pick of [
    brief.getByRole("checkbox").first(),
    button(brief, `${minutes} minutes`),
    brief.getByRole("radio", { name: preference }),
  ]) {
    await pick.tap();
    const send = await button(brief, "Send").first().elementHandle();
    await send.tap();
    await send.waitForElementState("hidden");
  }
}

/** Looks at a page on its phone, and as a desktop would show it. */
async function look(page, name) {
  await assertSound(page, name);
  await page.setViewportSize(DESKTOP.viewport);
  await assertSound(page, name);
  await page.setViewportSize(PHONE.viewport);
}

test("three phones take a room from its goal to its files, through a kill", async (t) => {
  const server = await Server.start(t, CONFIG);
  const ann = await signedIn(t, server, "/", ON_A_PHONE);
  await ann.getByLabel("The goal", { exact: true }).fill(DINNER);
  await ann.getByLabel("Your name").fill("Ann");
  await look(ann, "home");
  await button(ann, "Open the room").tap();
  await ann.getByRole("img", { name: "A QR code" }).waitFor();
  const invitation = await region(ann, "Invite").getByText("#invite=").textContent();
  await look(ann, "gather");

  const people = [ann];
  for (const name of ["Bo", "Cy"]) {
    const page = await open(t, invitation, ON_A_PHONE);
    await page.getByLabel("Your name").fill(name);
    await shows(page.getByRole("main"), DINNER);
    if (name === "Bo") await look(page, "join");
    await button(page, "Take a seat").tap();
    people.push(page);
  }
  const [, bo, cy] = people;
  await button(bo, "Hold to sign").tap();
  await bo.getByText("Keep holding").waitFor();
  await shows(standing(ann), "Waiting for Bo and Cy to sign the charter.");
  for (const page of people) await hold(page, button(page, "Hold to sign"));

  await shows(standing(ann), "Your turn: answer");
  await look(ann, "brief");
  await answerBrief(ann, /schedule/, 15);
  await shows(standing(ann), "Waiting for Bo and Cy to answer the brief.");
  assert.deepEqual([await lights(ann), await lights(bo)], ["dark", "light"]);
  await look(ann, "night");

  await line(bo).fill("Half a thought");
  await server.kill();
  await bo.getByText("Reconnecting").waitFor();
  await button(bo, "Say").tap();
  await shows(bo.getByRole("alert"), "cannot be reached");
  await look(bo, "reconnecting");
  await server.revive();
  await bo.getByText("Reconnecting").waitFor({ state: "hidden" });
  assert.equal(await line(bo).inputValue(), "Half a thought");
  await answerBrief(bo, /budget/);
  await answerBrief(cy, /place/);

  await shows(region(ann, "Plans"), "You would take");
  await look(ann, "decide");
  const votes = (page) => button(page, "Vote for this");
  await votes(ann).last().tap();
  await shows(region(bo, "Plans"), "Votes: Ann.");
  for (const page of [bo, cy]) await votes(page).first().tap();
  for (const page of people) {
    await shows(region(page, "Plans"), "The vote was split");
    if (page === ann) await look(page, "tension");
    await votes(page).first().tap();
  }
  for (const page of people) {
    const signs = button(region(page, "Your part"), "Hold to sign");
    await signs.first().waitFor();
    if (page === ann) await look(page, "commit");
    while ((await signs.count()) > 0) await hold(page, signs.first());
  }

  await shows(region(cy, "Results"), "Total:240.00EUR");
  await look(cy, "live");
  for (const [name, file, words] of [
    [/^Download CSV.*budget/, /budget.*\.csv$/, /240|80\.00|30\.00/],
    [/^Add to calendar/, /\.ics$/, /LOCATION:Luigi's/],
    [/^Download text/, /\.txt$/, /Luigi's/],
  ]) {
    const [saved] = await Promise.all([cy.waitForEvent("download"), cy.getByRole("button", { name }).tap()]);
    assert.match(saved.suggestedFilename(), file);
    assert.match(await readFile(await saved.path(), "utf8"), words);
  }
  await cy
    .getByRole("button", { name: /^Done:/ })
    .first()
    .tap();
  await shows(region(ann, "So far"), "1 of 5");
  ann.once("dialog", (dialog) => dialog.accept());
  await button(ann, "Finish the room").tap();
  await shows(region(bo, "How it went"), "erased");
  await look(bo, "ended");
  await bo.reload();
  await region(bo, "Results").waitFor();
  for (const page of people) assert.match(page.url(), /\/#\/room\/\w{8}$/);
});

test("one input shows where each line went, and a delta takes neither its text nor its focus", async (t) => {
  const server = await Server.start(t, CONFIG);
  const room = await seatedRoom(server, DINNER, ["Ann", "Bo"]);
  await playUntil(server, room, "live");
  const [ann, bo] = [await open(t, room.seats[0].url, ON_A_PHONE), await open(t, room.seats[1].url)];
  const outcome = ann.getByRole("form", { name: "Say something" }).getByRole("status");
  async function say(text, to, reply) {
    await ann.getByLabel("Send to").selectOption({ label: to });
    await line(ann).fill(text);
    await outcome.filter({ hasText: reply }).waitFor({ state: "detached" });
    if (to === "A change") await ann.getByRole("checkbox", { name: /budget/ }).check();
    await line(ann).press("Enter");
    await shows(outcome, reply);
  }

  await line(bo).pressSequentially("Still typ");
  await say("I can only stay until nine", "Auto", "Kept private");
  await shows(story(ann), "I can only stay until nine");
  await assertSound(ann, "said-privately");
  await say("Who is driving?", "Auto", "Kept private");
  await button(ann, "Tell everyone").tap();
  await shows(story(bo), "Who is driving?");
  await say("Ring me on 020 7946 0958", "Everyone", "The Steward stopped this line");
  await say("We have 300 euros now", "A change", "as a change");
  await shows(region(bo, "A change"), "It reopens 1 need");
  await bo.keyboard.type("ing");
  assert.equal(await line(bo).inputValue(), "Still typing");

  for (const [tab, words] of [
    ["Steward", "Stopped a line of Ann"],
    ["Calls", "check vault"],
    ["Talk", "agents may talk"],
    ["Private", "I offered for you"],
  ]) {
    await story(bo).getByRole("button", { name: tab }).click();
    await shows(story(bo), words);
    assert.doesNotMatch(await bo.content(), /until nine|7946/);
    await assertSound(bo, `tab-${tab}`);
  }
  await bo.getByLabel("Send to").selectOption("private");
  await bo.reload();
  assert.deepEqual(
    [await line(bo).inputValue(), await bo.getByLabel("Send to").inputValue()],
    ["Still typing", "private"],
  );

  await playUntil(server, room, "live");
  await shows(region(bo, "Results"), "Earlier versions (1)");
  ann.once("dialog", (dialog) => dialog.accept());
  const gone = await open(t, room.seats[1].url, { expected: FAILED_REQUEST });
  await line(gone).waitFor();
  await bo.close();
  await button(ann, "Remove Bo").tap();
  for (const _ of ["at once", "after a reload"]) {
    await gone.getByRole("heading", { name: "You are not in this room" }).waitFor();
    await gone.reload();
  }
});

test("a keyboard alone takes a room with helpers to its results", async (t) => {
  const server = await Server.start(t, CONFIG);
  const { url } = await server.post("/v1/rooms", { goal: "Fix the roof", name: "Ann", seats: 3 });
  const page = await open(t, url);
  async function press(target, key = "Enter") {
    await tabTo(page, target);
    const pressed = await target.elementHandle();
    await page.keyboard.press(key);
    if (key === "Enter") await pressed.waitForElementState("hidden");
  }
  await press(button(page, "Hold to sign"));
  await press(button(page, "Begin with helpers"));
  await tabTo(page, button(page, "Send").first());
  await page.keyboard.press("Enter");
  await page.locator("input:invalid:focus").waitFor();
  await press(page.getByRole("checkbox", { name: "None of these" }), "Space");
  await press(button(page, "Send").first());
  await press(button(page, "Skip").first());
  await press(button(page, "Skip").first());
  await press(button(page, "Vote for this").first());
  await press(button(page, "Hold to sign"));
  await press(page.getByRole("button", { name: /^Done:/ }));
  await shows(standing(page), "Everything is done.");
});

test("a double click presses one button, and not the one that takes its place", async (t) => {
  const server = await Server.start(t, CONFIG);
  const room = await seatedRoom(server, "Fix the roof", ["Ann"]);
  await playUntil(server, room, "live");
  const page = await open(t, room.seats[0].url);
  const done = page.getByRole("button", { name: /^Done:/ });
  await done.first().click();
  await shows(region(page, "So far"), "1 of 3");
  await done.first().dispatchEvent("click", { detail: 2 });
  await line(page).fill("Hi all");
  await line(page).press("Enter");
  await shows(story(page), "Hi all");
  assert.equal(await done.count(), 2);
});

test("markup stays text, and 32 seats with long words fit a phone and a wall", async (t) => {
  const server = await Server.start(t, CONFIG);
  const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
  const long = "W".repeat(80);
  const names = [markup, long, ...Array.from({ length: 30 }, (_, n) => `Guest ${n}`)];
  const room = await seatedRoom(server, `${markup} for €99. Bring ${long.repeat(4)}.`, names);
  const page = await open(t, room.seats[1].url, PHONE);
  await shows(region(page, "The charter"), "Guest 29");
  await assertSound(page, "crowded-gather");
  for (const to of ["room", "private", "talk"]) {
    await server.post("/v1/room/say", { text: markup + long, to }, room.seats[1].token);
  }
  await playUntil(server, room, "decide");
  await region(page, "Plans").waitFor();
  await assertSound(page, "crowded-decide");
  await playUntil(server, room, "live");
  const wall = await open(t, room.seats[0].watch_url, { viewport: { width: 1920, height: 1080 } });
  for (const viewer of [page, wall]) {
    await shows(region(viewer, "Results"), markup.slice(0, 10));
    assert.equal(await viewer.locator("main img, main script").count(), 0);
    await assertSound(viewer, "crowded-live");
  }
  assert.equal(await line(wall).count(), 0);
});

test("a wall shows the standing, the progress and the newest line without scrolling", async (t) => {
  const server = await Server.start(t, CONFIG);
  const room = await seatedRoom(server, DINNER, ["Ann", "Bartholomew", "Cy", "Dolores", "Ed", "Flo", "Gus", "Hal"]);
  const wall = await open(t, room.seats[0].watch_url, { viewport: { width: 1920, height: 1080 } });
  await playUntil(server, room, "decide");
  await region(wall, "Plans").waitFor();
  await assertSound(wall, "wall-decide");
  await playUntil(server, room, "live");
  await server.post("/v1/room/say", { text: "See you there", to: "room" }, room.seats[1].token);
  for (const part of [story(wall).getByText("See you there"), standing(wall), region(wall, "So far")]) {
    await part.waitFor();
    const { y, height } = await part.boundingBox();
    assert.ok(y + height <= 1080, `${part} ends at ${y + height}`);
  }
  await assertSound(wall, "wall-live");
});

test("a spark shows whose agent is at work, and each output who made it", async (t) => {
  const waiting = [];
  const model = await site(t, (_, response) => waiting.push(response));
  const config = `${CONFIG}\n[models.m]\nbase_url = "${model}/v1"\nmodel = "m"\n[rooms]\nmodel = "m"`;
  const server = await Server.start(t, config);
  const room = await seatedRoom(server, "Fix the roof", ["Ann"]);
  const page = await open(t, room.seats[0].url, PHONE);
  const answer = async (content) =>
    (await eventually(() => waiting.shift())).end(JSON.stringify({ choices: [{ message: { content } }] }));

  await shows(region(page, "What it needs"), "Reading the goal");
  const needs = ["list", "draft"].map((kind) => ({ kind, title: `A ${kind} for the roofer`, detail: "Soon" }));
  await answer(JSON.stringify({ needs, slots: [] }));
  await shows(region(page, "What it needs"), "by a model");
  await hold(page, button(page, "Hold to sign"));
  await region(page, "The Table").locator(".spark").waitFor();
  await assertSound(page, "busy");
  for (const _ of [1, 2]) await answer("No idea");
  await shows(region(page, "Your agent asks"), "by rules");
  assert.equal(await page.locator(".spark").count(), 0);
});

test("the example page draws a room's results from another origin", async (t) => {
  const url = await site(t, async (request, response) => {
    const [file, type] = request.url === "/page.js" ? ["page.js", "text/javascript"] : ["index.html", "text/html"];
    response
      .writeHead(200, { "content-type": type })
      .end(await readFile(new URL(`../../examples/page/${file}`, import.meta.url)));
  });
  const server = await Server.start(t, `allowed_origins = ["${url}"]\n${CONFIG}`);
  const room = await seatedRoom(server, DINNER, ["Ann", "Bo"]);
  const page = await open(t, url, { hosts: [server.url] });
  await page.getByLabel("link to watch").fill(room.seats[0].watch_url);
  await button(page, "Follow").click();
  await page.getByRole("heading", { name: DINNER }).waitFor();
  await playUntil(server, room, "live");
  await page.getByRole("cell", { name: "Luigi's" }).waitFor();
  await assertSound(page, "example");
});

test("the front page seats its opener in person, and a removal shuts every old link and offers new ones", async (t) => {
  const server = await Server.start(t, CONFIG);
  const ann = await signedIn(t, server, "/", ON_A_PHONE);
  ann.on("dialog", (dialog) => dialog.accept());
  await ann.getByLabel("The goal", { exact: true }).fill(DINNER);
  await ann.getByLabel("Your name").fill("Ann");
  await button(ann, "Open the room").tap();
  const panel = region(ann, "Invite");
  const link = (kind) => panel.getByText(`#${kind}=`).textContent();
  const [invite, watch] = [await link("invite"), await link("watch")];
  const [{ id }] = (await server.get("/v1/rooms")).rooms;
  assert.equal((await server.get(`/v1/rooms/${id}`)).state.room.opener, "st_1");

  const [guest, wall] = [await open(t, invite, ON_A_PHONE), await open(t, watch, ON_A_PHONE)];
  await guest.getByLabel("Your name").fill("\u202EnnA");
  await button(guest, "Take a seat").tap();
  await shows(region(wall, "The room"), "nnA (2)");
  await button(ann, "Remove nnA (2)").tap();
  await wall.getByRole("heading", { name: "You are not in this room" }).waitFor();
  await shows((await open(t, invite, ON_A_PHONE)).getByRole("alert"), "revoked");

  await shows(panel, "These links are new");
  await assertSound(ann, "new-links");
  const renewed = await link("invite");
  await button(await open(t, renewed, ON_A_PHONE), "Take a seat").waitFor();
  await button(panel, "Replace the links").tap();
  await eventually(async () => (await link("invite")) !== renewed);
  await shows((await open(t, renewed, ON_A_PHONE)).getByRole("alert"), "revoked");

  const lastWall = await open(t, await link("watch"), ON_A_PHONE);
  await button(ann, "Finish the room").tap();
  await shows(lastWall.locator("main"), "This room has ended");
  await button(panel, "Replace the links").tap();
  await lastWall.getByRole("heading", { name: "You are not in this room" }).waitFor();
  await shows((await open(t, await link("watch"), ON_A_PHONE)).locator("main"), "This room has ended");
});
