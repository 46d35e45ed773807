// People in a room, who do what it asks of them. Each follows it with the stock AG-UI client.

import assert from "node:assert/strict";
import { HttpAgent } from "@ag-ui/client";
import { messages } from "../../../web/shared/stream.js";
import { checkPublished } from "../a2ui.mjs";
import { bearer, eventually, Server } from "../support.mjs";

export const YEAR = new Date().getUTCFullYear() + 1;
export const DINNER = `Team dinner on 4 July ${YEAR} at 7pm, €100 in all. Bring candles. Write the invitation.`;

/** Every state that any seat has been sent by deltas. */
export const STATES = [];

export class Seat {
  /** By question id. Any other question is skipped, but for times. */
  answers = {};

  constructor(server, { token, seat }) {
    Object.assign(this, { server, token, seat });
  }

  post(route, body = {}) {
    return this.server.post(`/v1/room/${route}`, body, this.token);
  }

  get(route) {
    return this.server.get(`/v1/room/${route}`, this.token);
  }

  refusal(route, body = {}) {
    return this.server.refusal(`/v1/room/${route}`, body, this.token);
  }

  async upload(route, body, type) {
    const headers = { ...bearer(this.token), ...(type && { "Content-Type": type }) };
    return (await fetch(`${this.server.url}/v1/room/${route}`, { method: "POST", headers, body })).json();
  }

  async state() {
    const reading = new AbortController();
    const { body } = await fetch(`${this.server.url}/v1/feed`, { headers: bearer(this.token), signal: reading.signal });
    const { value } = await messages(body, () => {}).next();
    reading.abort();
    return JSON.parse(value).snapshot;
  }

  /** Whatever `look` finds in the room, once it does. */
  until(look) {
    return eventually(async () => look((await this.state()).room));
  }

  follow() {
    const agent = new HttpAgent({ url: `${this.server.url}/v1/feed`, headers: bearer(this.token) });
    const run = agent.runAgent(undefined, { onStateChanged: ({ state }) => void STATES.push(state) });
    this.followed = () => run.then(() => agent.state);
  }

  async log() {
    return (await this.get("events?limit=1000")).events.filter((event) => event.type);
  }

  /** It does nothing in a room that is already `over`. */
  async takeTurn(over = () => false) {
    const { room } = await this.state();
    if (over(room)) return;
    const { mine, slots } = room;
    for (const { kind, id, revision } of mine.asks.slice(0, 1)) {
      await this.post("decide", { kind, id, revision, consent: true });
    }
    for (const { id } of mine.brief.filter(({ status }) => status === "open")) {
      const value = { times: slots.map((slot) => slot.id), ...this.answers }[id];
      await this.post("brief", { question_id: id, ...(value === undefined ? { skip: true } : { value }) });
    }
  }
}

/** A server that must pass `verify` when the test is over. */
export async function start(t, config = "", env = {}) {
  let server;
  t.after(() => server?.kill("SIGTERM").then(() => server.command("verify")));
  const limited = async (home) =>
    `[limits]\nseat_rate = 0\n${typeof config === "function" ? await config(home) : config}`;
  server = await Server.start(t, limited, env);
  return server;
}

export class Party {
  /** The first name is the opener's. `seats` may leave room for more. */
  static async open(server, names, { goal = DINNER, by, follow = true, ...more } = {}) {
    const party = new Party();
    party.server = server;
    party.opened = await server.post("/v1/rooms", { goal, name: names[0], seats: names.length, ...more }, by);
    party.id = party.opened.room_id;
    party.seats = [new Seat(server, party.opened)];
    for (const name of names.slice(1)) party.seats.push(new Seat(server, await party.join({ name })));
    party.watcher = new Seat(server, { token: party.opened.watch_token });
    if (follow) for (const seat of [...party.seats, party.watcher]) seat.follow();
    return party;
  }

  join(body) {
    return this.server.post("/v1/room/join", { invite: this.opened.invite, ...body });
  }

  /** Gives the room as a watcher sees it, once it is in that phase or `goal` holds of it. */
  playUntil(goal) {
    const reached = typeof goal === "function" ? goal : (room) => room.phase === goal;
    return eventually(async () => {
      for (const seat of this.seats) {
        const { room } = await this.watcher.state();
        if (reached(room)) return room;
        await seat.takeTurn(reached);
      }
    });
  }

  /**
   * Ends the room. What the deltas have made of each viewer's state must be what a snapshot says, and
   * its events must be within their schema.
   */
  async finish() {
    await this.seats[0].post("finish");
    for (const event of await this.seats[0].log()) checkPublished("room-event", event);
    for (const seat of [...this.seats, this.watcher].filter((seat) => seat.followed)) {
      assert.deepEqual(await seat.followed(), await seat.state());
    }
  }
}
