// Work in the states that the routes need, and for each route a request that is in order.

import { finding, WATCH_SECRET } from "../forges/yard.mjs";
import { chat, FRIDGE, install, Outsider } from "../rooms/members.mjs";
import { DINNER, Party } from "../rooms/party.mjs";
import { recording } from "../services.mjs";
import { OPERATOR } from "../support.mjs";

export const CONFIG = `
  [limits]
  seat_rate = 0
  worker_lease = "1h"
  [bots]
  a = {}
  own = { slots = 256 }
  forked = { slots = 256 }
  coder = {}
  reviewer = {}
  [webhooks.ci]
  bot = "a"
  secret_env = "WATCH_SECRET"
  [routines.yearly]
  bot = "a"
  cron = "0 0 29 2 *"
  prompt = "Leap"
  person = "Ann"`;

/** Each gives `tokens` by their kind, `ids` by the word before one in a path, and what else its requests need. */
export class Scenes {
  static async start(yard, services) {
    const issue = async (token) => (await yard.server.post("/v1/tokens", token)).token;
    const tokens = {
      operator: OPERATOR,
      secret: WATCH_SECRET,
      person: await issue({ kind: "person", name: "Ann" }),
      worker: await issue({ kind: "worker", name: "w", bots: ["a", "own"] }),
      runtime: await issue({ kind: "runtime", name: "ci", person: "Ann" }),
    };
    const ids = {
      bots: "a",
      agents: "a",
      hooks: "ci",
      signals: "ci",
      watches: "shop",
      routines: "yearly",
      people: "Nobody",
    };
    yard.reviewer = () => ({ verdict: "request_changes", findings: [finding({ human_gated: true })] });
    yard.work();
    return Object.assign(new Scenes(), { yard, server: yard.server, services, common: { tokens, ids } });
  }

  async spares() {
    const { id } = await this.server.post("/v1/tokens", { kind: "person", name: "Spare" });
    const { url } = await this.server.post("/v1/signin/links", {});
    return { ids: { tokens: id }, code: url.split("#signin=")[1] };
  }

  async browser() {
    const { token } = await this.server.post("/v1/signin", { token: this.common.tokens.person });
    return { tokens: { person: token } };
  }

  /** A turn that runs, with an effect and a step begun and a card open. */
  async turn() {
    const { runtime, worker } = this.common.tokens;
    if (this.root) await this.server.post(`/v1/assignments/${this.root}/cancel`, {});
    await this.server.post("/v1/jobs", { bot_ids: ["own"], message: "Count the chairs", thread: "new" }, runtime);
    const [turn] = (await this.server.post("/v1/turns/claim", { bots: ["own"], wait: 30 }, worker)).turns;
    const effect = await this.server.inTurn(turn, "effects", { label: "mail.send", args: { about: turn.id } });
    const step = await this.server.inTurn(turn, "steps", { key: "count", kind: "tool", name: "count" });
    const card = await this.server.inTurn(turn, "cards", { kind: "approval", title: "May I?" });
    this.root = turn.root_id;
    const work = { roots: turn.root_id, assignments: turn.assignment_id, threads: turn.thread_id, turns: turn.id };
    return {
      tokens: { turn: turn.token },
      ids: { ...work, effects: effect.id, steps: step.id, cards: card.id, tools: "list_bots" },
      turn,
    };
  }

  /** Its bot is no other scene's, whose claims would take the forks. */
  async forkable() {
    const { id } = await this.server.post("/v1/bots/forked/messages", { text: "Count the chairs", thread: "new" });
    const { turns } = await this.server.post("/v1/turns/claim", { bots: ["forked"], wait: 30, max: 256 });
    const turn = turns.find(({ root_id }) => root_id === id);
    const step = await this.server.inTurn(turn, "steps", { key: "count", kind: "tool", name: "count" });
    return { ids: { steps: step.id } };
  }

  async asking() {
    const scene = await this.turn();
    await this.server.complete(scene.turn, "NEEDS INPUT: Which chairs?");
    return scene;
  }

  async failed() {
    const scene = await this.turn();
    await this.server.inTurn(scene.turn, "end", { kind: "failed", text: "It broke" });
    return scene;
  }

  async gathering() {
    const how = { goal: `${DINNER} Design a poster for it.`, by: this.common.tokens.person, follow: false, seats: 3 };
    const party = await Party.open(this.server, ["Ann", "Bo"], how);
    const { token, watch_token, invite } = party.opened;
    await party.seats[0].takeTurn();
    const tokens = { seat: token, watcher: watch_token, invite };
    return { tokens, ids: { rooms: party.id, seats: "st_2" }, party, room: (await party.seats[1].state()).room };
  }

  async outsider() {
    const scene = await this.gathering();
    const outsider = await Outsider.join(scene.party, "Dana");
    return { ...scene, tokens: { seat: outsider.token }, outsider };
  }

  async briefing() {
    const scene = await this.gathering();
    const [ann, bo] = scene.party.seats;
    await bo.takeTurn();
    await ann.post("begin", { helpers: false });
    await scene.party.playUntil("brief");
    const { id } = await ann.post("devices", { ...FRIDGE, label: "Oven" });
    return { ...scene, ids: { ...scene.ids, devices: id }, room: (await ann.state()).room };
  }

  async deciding() {
    const scene = await this.briefing();
    await scene.party.playUntil("decide");
    return { ...scene, room: (await scene.party.seats[0].state()).room };
  }

  /** With a picture, a device, a bot, and a task that the seat may mark done. */
  async live() {
    const scene = await this.briefing();
    const { party } = scene;
    await party.playUntil("live");
    const picture = await party.watcher.until(({ results }) => results.find(({ kind }) => kind === "image"));
    const device = await install(party.seats[0], FRIDGE);
    await party.seats[0].post("bots", { bot: "a" });
    const ids = { ...scene.ids, results: picture.id, media: picture.data.hash, devices: device.id };
    return { ...scene, tokens: { ...scene.tokens, device: device.token }, ids };
  }

  async tasked() {
    const scene = await this.live();
    for (const seat of scene.party.seats) {
      const task = (await seat.state()).room.mine.tasks.find((one) => one.can_mark_done);
      if (task) return { tokens: { seat: seat.token }, task };
    }
  }

  async idle() {
    const id = await this.yard.ship({ task: "Greet the customer" }, this.common.tokens.runtime);
    await this.yard.until(id, "idle");
    return { ids: { units: id } };
  }

  async stopped() {
    const scene = await this.idle();
    await this.server.post(`/v1/units/${scene.ids.units}/stop`, {});
    await this.yard.until(scene.ids.units, "ended");
    return scene;
  }

  async pull() {
    const { repo } = this.yard;
    const branch = `work-${repo.opened.length}`;
    await repo.push(branch, { [`${branch}.txt`]: "Done.\n" });
    return { pr: await repo.openPull(branch) };
  }
}

/** The first that matches an operation names its scene. */
const SCENES = [
  [/assignments.*answer/, "asking"],
  [/fork/, "forkable"],
  [/retry|resolve/, "failed"],
  [/turns\/\{|assignments|roots\/|steps\/|threads|cards|mcp/, "turn"],
  [/signout/, "browser"],
  [/signin$|tokens\//, "spares"],
  [/POST .*room\/events/, "outsider"],
  [/preview|join|begin|seats|remove|leave|finish|DELETE|room\/bots/, "gathering"],
  [/room\/(brief|devices$|devices.*approve)/, "briefing"],
  [/decide/, "deciding"],
  [/done/, "tasked"],
  [/room\/|rooms\/|feed/, "live"],
  [/recover/, "stopped"],
  [/units\//, "idle"],
  [/rebase/, "pull"],
];

export const sceneOf = (operation) => SCENES.find(([pattern]) => pattern.test(operation))?.[1];

/** After one of these has succeeded, its scene is of no more use. */
export const SPENDS =
  /^DELETE|^POST .*(end|cancel|stop|answer|retry|resolve|signin|signout|join|begin|seats|link|remove|leave|finish|brief|decide|done|approve|wake|recover|rebase|\{card\}|cards\/\{id\}|\{effect\}|\{step\})$/;

/** By path, less `/v1/`. Any other route takes `{}`. */
export const BODIES = {
  signin: ({ code }) => ({ code }),
  qr: () => ({ text: "Hi" }),
  tokens: () => ({ kind: "person", name: "Cy" }),
  "effects/{id}/resolve": () => ({ result: "accepted", why: "Seen" }),
  "turns/claim": () => ({ bots: ["a"] }),
  "turns/batch": () => ({ turns: [] }),
  "turns/{id}/effects": () => ({ label: "mail.send" }),
  "turns/{id}/effects/{effect}": () => ({ result: "accepted" }),
  "turns/{id}/steps": () => ({ key: "look", kind: "tool", name: "look" }),
  "turns/{id}/cards": () => ({ kind: "approval", title: "May I?" }),
  "turns/{id}/end": () => ({ kind: "completed", text: "Done" }),
  "bots/{bot}/messages": () => ({ text: "Hello" }),
  "agents/{bot}": () => ({ threadId: "t", messages: [{ role: "user", content: "Hello" }] }),
  "assignments/{id}/answer": () => ({ text: "All" }),
  "cards/{id}": () => ({ allow: true }),
  jobs: () => ({ bot_ids: ["a"], message: "Hello" }),
  "inbox/ack": () => ({ ids: [] }),
  mcp: () => ({ jsonrpc: "2.0", id: 1, method: "tools/list" }),
  "hooks/{name}": () => Buffer.from("The build failed"),
  "watches/{name}": () => Buffer.from("{}"),
  units: ({ repo }) => ({ forge: "main", repo, task: "Greet the customer" }),
  "pulls/rebase": ({ repo, pr }) => ({ forge: "main", repo, pr }),
  "units/{id}/wake": () => ({ wait: 1, text: "Be polite" }),
  "units/{id}/recover": () => ({ source: "s", text: "Go on" }),
  rooms: () => ({ goal: DINNER, name: "Ann", seats: 2, timezone: "UTC", pack: "dinner" }),
  "rooms/{id}/seats": () => ({ name: "Cy" }),
  "room/preview": ({ tokens }) => ({ invite: tokens.invite }),
  "room/join": ({ tokens }) => ({ invite: tokens.invite, name: "Cy" }),
  "room/begin": () => ({ helpers: true }),
  "room/brief": ({ room }) => ({ question_id: room.mine.brief[0].id, skip: true }),
  "room/decide": ({ room }) => {
    const { kind, id, revision } = room.mine.asks[0];
    return { kind, id, revision, consent: true };
  },
  "room/done": ({ task }) => ({ task_id: task.task_id }),
  "room/say": () => ({ text: "Hello" }),
  "room/remove": () => ({ seat: "st_2" }),
  "room/events": ({ outsider }) => outsider?.signed(...chat("Hello")),
  "room/bots": () => ({ bot: "a" }),
  "room/goal": () => ({ goal: "Plan it" }),
  "room/voice": recording,
  "room/photo": ({ picture }) => picture,
  "room/devices": () => FRIDGE,
  "room/devices/{id}/approve": ({ room }) => ({ manifest: room.devices[0].manifest }),
  "room/devices/{id}/readings": () => ({ field: "heat", value: 1 }),
};
