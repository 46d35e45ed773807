// Makes the pictures in docs/images from the real pages: `tests/browser/run screenshots.mjs`. Each is one `picture`.

import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { startPacedModel } from "../interop/paced-model.mjs";
import { playUntilApproval, startOnPacedModel } from "../interop/support-example.mjs";
import { answered, startShop } from "./shop.mjs";
import { playUntil, seatedRoom, stuckRelease, TEAM } from "./stories.mjs";
import { button, open, Server, signedIn, test } from "./support.mjs";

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

picture("support", async (t) => {
  const model = await startPacedModel(t);
  const example = await startOnPacedModel(t, model);
  const page = await open(t, example.url, { hosts: [example.wardroom.url], viewport: { width: 1040, height: 700 } });
  await button(page, "Ann Okafor").click();
  await button(page, "Where is my order?").click();
  (await model.next()).call("shop__find_orders", {});
  (await model.next()).finish(
    "You have two orders:\n- **1041**, the cast-iron teapot, was delivered on Monday.\n- **1057**, the sencha, is due on Friday.",
  );
  await page.getByText("is due on Friday").waitFor();
  await button(page, "Stop").waitFor({ state: "detached" });
  await page.getByLabel("Message", { exact: true }).fill("The teapot's lid is cracked. Can I have my money back?");
  await button(page, "Send").click();
  const refund = { order: "1041", amount: 48, reason: "The lid arrived cracked." };
  await playUntilApproval(model, refund, "I am sorry to hear that. I will ask our refunds team.");
  await page.getByText("Waiting for staff").waitFor();
  await button(page, "Stop").waitFor({ state: "detached" });
  return page;
});
