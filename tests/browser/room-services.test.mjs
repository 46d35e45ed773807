// Packs, voice, photos, searches and pictures on the room screen, against a stand-in for the services.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { DINNER, Party, Seat, start } from "../interop/rooms/party.mjs";
import { startServices } from "../interop/services.mjs";
import {
  assertSound,
  button,
  eventually,
  FAILED_REQUEST,
  MICROPHONE,
  open,
  PHONE,
  region,
  shows,
  signedIn,
  test,
} from "./support.mjs";

const WALL = { viewport: { width: 1920, height: 1080 } };
const line = (page) => page.getByRole("textbox", { name: "Your line" });
const composer = (page) => page.getByRole("form", { name: "Say something" });
const story = (page) => region(page, "What has happened");

async function served(t, models) {
  const services = await startServices(t);
  return { services, server: await start(t, services.config("meta", models), services.env) };
}

/** Gives a function that lists the state of each microphone track that the page has opened since. */
async function watchTracks(page) {
  await page.evaluate(() => {
    const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    window.tracks = [];
    navigator.mediaDevices.getUserMedia = async (wanted) => {
      const stream = await ask(wanted);
      window.tracks.push(...stream.getTracks());
      return stream;
    };
  });
  return (n) =>
    page.waitForFunction((n) => tracks.length === n && tracks.every(({ readyState }) => readyState === "ended"), n);
}

async function startRecording(within) {
  await within.getByRole("button", { name: /^Speak/ }).tap();
  await shows(within.getByRole("timer"), /0:(?!00)\d\d of 1:00/);
}

async function choosePhoto(page, within, buffer) {
  const asked = page.waitForEvent("filechooser");
  await within.getByRole("button", { name: /^Photo/ }).tap();
  await (await asked).setFiles({ name: "photo.png", mimeType: "image/png", buffer });
}

/** A PNG of noise, which no format makes small. */
async function hugePhoto(page) {
  const url = await page.evaluate(() => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 2400, height: 1800 });
    const pixels = new ImageData(canvas.width, canvas.height);
    for (let n = 0; n < pixels.data.length; n++) pixels.data[n] = n % 4 === 3 ? 255 : Math.random() * 256;
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    return canvas.toDataURL();
  });
  return Buffer.from(url.split(",")[1], "base64");
}

test(
  "a recording or a photo counts only once it is confirmed, and the microphone is let go",
  async (t) => {
    const { server, services } = await served(t, { photo: "anthropic" });
    const party = await Party.open(server, ["Ann", "Bo"], { follow: false });
    const [ann] = party.seats;
    await party.playUntil("brief");
    const page = await open(t, party.opened.url, { ...PHONE, expected: FAILED_REQUEST });
    const released = await watchTracks(page);
    const questions = region(page, "Your agent asks").getByRole("listitem");
    const limit = questions.filter({ has: page.getByRole("spinbutton") });
    // The feed may show a line before its post is answered, and the answer turns the story to that line.
    const lineTaken = () => eventually(async () => (await line(page).inputValue()) === "");
    const statuses = async () => (await ann.state()).room.mine.brief.map(({ status }) => status);

    services.transcript = "An hour and a half";
    await startRecording(limit);
    await assertSound(page, "recording");
    await button(limit, "Stop recording").tap();
    await shows(limit, "Your answer: 90 minutes");
    await released(1);
    const [{ filename, bytes }] = services.requests;
    assert.deepEqual([filename.split(".").at(-1), bytes.includes("A_OPUS")], ["webm", true]);
    services.seen = "A menu with tapas at 6 euros.";
    await choosePhoto(page, questions.last(), services.picture);
    await shows(questions.last(), "That did not answer the question");
    assert.equal(await button(questions.last(), "Confirm").count(), 0);
    await assertSound(page, "heard");
    assert.deepEqual(await statuses(), ["open", "open", "open"]);
    await button(limit, "Confirm").tap();
    await limit.waitFor({ state: "detached" });
    assert.equal(await page.locator("[type=number][name='/answer']").inputValue(), "90");

    // Neither a cancelled recording is sent, nor one whose question has gone.
    await startRecording(composer(page));
    await assertSound(page, "recording-line");
    await button(composer(page), "Cancel").tap();
    await released(2);
    await startRecording(questions.last());
    await button(questions.last(), "Skip").tap();
    await released(3);
    assert.equal(services.requests.length, 2);

    services.transcript = "See you at seven";
    await startRecording(composer(page));
    await page.evaluate(() => {
      const now = performance.now.bind(performance);
      performance.now = () => now() + 60_000;
    });
    await shows(composer(page), "Nothing is sent until you press Say");
    await released(4);
    assert.equal(await line(page).inputValue(), "See you at seven");
    await assertSound(page, "spoken");
    await line(page).fill("See you at eight");
    await page.getByLabel("Send to").selectOption("Everyone");
    await button(page, "Say").tap();
    await shows(story(page).getByRole("listitem"), /^Ann(?!'s).*spokenSee you at eight/);
    await shows(region(page, "The Table"), "You, last line spoken");
    await lineTaken();

    const huge = await hugePhoto(page);
    assert.ok(huge.length > 10 << 20);
    await page.getByLabel("Send to").selectOption("Auto");
    await choosePhoto(page, composer(page), huge);
    await shows(composer(page), `From your photo: “${services.seen}”`);
    await button(page, "Say").tap();
    // That line used up the reading's id, so the next goes without it.
    await button(page, "Tell everyone").tap();
    await shows(story(page).getByRole("listitem"), /^Ann.*\dA menu/);
    await choosePhoto(page, composer(page), services.picture);
    await shows(composer(page), "From your photo");
    await page.getByLabel("Send to").selectOption("Everyone");
    await button(page, "Say").tap();
    await shows(region(page, "The Table"), "You, last line from a photo");
    await lineTaken();
    await button(story(page), "Private").tap();
    await shows(story(page).getByRole("listitem"), "spokenAn hour and a half");
    await assertSound(page, "inputs");

    await choosePhoto(page, composer(page), Buffer.from("no picture"));
    await shows(page.getByRole("alert"), "not a picture");
    services.fail("photo", "down");
    await choosePhoto(page, composer(page), services.picture);
    await shows(page.getByRole("alert"), "503");
    await page.evaluate(() => Object.defineProperty(window, "isSecureContext", { value: false }));
    await button(composer(page), "Speak").tap();
    await shows(page.getByRole("alert"), "HTTPS");
  },
  MICROPHONE,
);

test(
  "a room opened with a pack shows its sets, its searches and its picture",
  async (t) => {
    const { server, services } = await served(t);
    const page = await signedIn(t, server, "/", PHONE);
    await page.getByLabel("The goal", { exact: true }).fill(`${DINNER} Design a poster for it.`);
    await page.getByLabel("Your name").fill("Ann");
    await page.getByLabel("People").fill("2");
    await page.getByLabel("Pack").selectOption("A meal out");
    await page.getByText("Finds food that everyone would eat").waitFor();
    await assertSound(page, "pack");
    await button(page, "Open the room").tap();
    await shows(region(page, "The charter"), "the pack “A meal out”");
    await button(composer(page), "Speak").tap();
    await shows(page.getByRole("alert"), "The microphone is blocked");
    await button(page, "Dismiss").tap();

    const link = (name) => region(page, "Invite").getByText(`#${name}=`).textContent();
    const [invite, watch] = [(await link("invite")).split("=")[1], await link("watch")];
    const token = await page.evaluate(
      () =>
        Object.values(localStorage)
          .join()
          .match(/"token":"(.+?)"/)[1],
    );
    const seats = [{ token }, await server.post("/v1/room/join", { invite, name: "Bo" })].map(
      (one) => new Seat(server, one),
    );
    seats[0].answers = { cuisines: "Thai, haggis, pizza", prices: "cheap" };
    seats[1].answers = { cuisines: "pizza, thai", prices: "cheap" };
    await Object.assign(new Party(), { seats, watcher: seats[0] }).playUntil("live");

    await shows(region(page, "In common"), /pizzathai1 of yours stayed private.*Too few answered/);
    const found = region(page, "Results").getByRole("link", { name: "Café Lola" }).first();
    assert.deepEqual(await found.evaluate(({ href, target, rel }) => [href, target, rel]), [
      "https://lola.example/",
      "_blank",
      "noopener noreferrer",
    ]);
    await shows(story(page), "web searchFound 2 pages");
    await button(story(page), "Web").tap();
    await shows(story(page), /SearXNG“Team dinner.*2 pages. The first: Pepe's/s);
    const download = page.waitForEvent("download");
    await page.getByRole("button", { name: "Download picture" }).tap();
    assert.deepEqual(await readFile(await (await download).path()), services.picture);

    const [{ id }] = (await server.get("/v1/rooms")).rooms;
    const [wall, inspector] = [await open(t, watch, WALL), await signedIn(t, server, `/inspector#/rooms/${id}`)];
    for (const [name, viewer] of Object.entries({ found: page, "found-wall": wall, "found-inspector": inspector })) {
      const picture = region(viewer, "Results").getByRole("img");
      assert.equal(await picture.evaluate((img) => img.decode().then(() => img.naturalWidth)), 64);
      await assertSound(viewer, name);
    }
    assert.doesNotMatch(await wall.locator("body").textContent(), /haggis|stayed private/);
    await shows(region(inspector, "Sets"), "pizza, thai");
    await shows(region(inspector, "Searches"), "2 pages");

    services.fail("search", "down");
    services.fail("image", "down");
    const lacking = await Party.open(server, ["Cy"], { goal: `${DINNER} Design a poster for it.`, follow: false });
    await lacking.playUntil("live");
    const other = await open(t, lacking.opened.url, PHONE);
    await button(story(other), "Web").tap();
    await shows(story(other), "Failed: ");
    await shows(region(other, "Results"), "There is no picture");
    assert.equal(await other.getByRole("button", { name: "Download picture" }).count(), 0);
  },
  ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream=deny"],
);
