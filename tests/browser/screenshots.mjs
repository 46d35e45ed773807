// Makes the pictures in docs/images from the real pages: `tests/browser/run screenshots.mjs`. Each is one `picture`.

import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { answered, startShop } from "./shop.mjs";
import { playUntil, seatedRoom, stuckRelease, TEAM } from "./stories.mjs";
import { open, Server, signedIn, test } from "./support.mjs";

/** `stage` gives a page that is ready to be seen. */
function picture(name, stage) {
  test(name, async (t) => {
    const page = await stage(t);
    const path = fileURLToPath(new URL(`../../docs/images/${name}.png`, import.meta.url));
    await page.screenshot({ path, animations: "disabled" });
  });
}

picture("inspector", async (t) => {
  const server = await Server.start(t, TEAM);
  const { root } = await stuckRelease(server, (seconds) => sleep(seconds * 1000));
  const page = await signedIn(t, server, `/inspector#/roots/${root}?node=3`, {
    viewport: { width: 1120, height: 810 },
  });
  await page.getByRole("button", { name: "Allow", disabled: false }).waitFor();
  return page;
});

picture("steps", async (t) => {
  const server = await startShop(t);
  const message = { text: "Where is my teapot? It is order 4711.", metadata: { ticket: "T-88" } };
  const root = await answered(server, "support", message, await server.token("person", "Ann"));
  const { steps } = await server.get(`/v1/roots/${root}/steps`);
  const page = await signedIn(t, server, `/inspector#/steps/${steps.at(-1).id}`, {
    viewport: { width: 1200, height: 1000 },
  });
  await page.getByRole("treeitem", { name: "lost_in_depot" }).waitFor();
  await page.getByRole("button", { name: "Raw JSON" }).waitFor();
  await page.getByRole("button", { name: "Export", disabled: false }).waitFor();
  return page;
});

picture("room", async (t) => {
  const server = await Server.start(t, "[limits]\nseat_rate = 0");
  const goal = "Picnic on Saturday in Hyde Park, £60. Bring bread and cheese.";
  const room = await seatedRoom(server, goal, ["Ann", "Bo", "Cy"]);
  await playUntil(server, room, "brief");
  const [ann, bo] = room.seats;
  const answer = ({ token }, question_id, value) => server.post("/v1/room/brief", { question_id, value }, token);
  await answer(ann, "limit", 15);
  for (const [n, need] of ["nd_2", "nd_3", "nd_1"].entries()) await answer(room.seats[n], "preference", need);
  await playUntil(server, room, "decide");
  await server.post("/v1/room/decide", { kind: "plan", id: "pl_1", revision: 1, consent: true }, bo.token);
  await server.post("/v1/room/say", { text: "The first looks fair to me.", to: "room" }, bo.token);
  const page = await open(t, ann.url, { viewport: { width: 1120, height: 810 } });
  await page.getByText("Votes: Bo.").waitFor();
  return page;
});
