// Rooms of three who talk, sign, answer their briefs, vote, commit and finish.

import { setTimeout as sleep } from "node:timers/promises";
import { allow, repeats } from "./client.mjs";

const GOAL = "Team dinner next Saturday at 7pm, €100 in all. Bring candles. Write the invitation.";
const [OWNER, ...GUESTS] = ["Ann", "Bo", "Cy"];

/**
 * What the server acknowledged or streamed to one seat.
 * @typedef {{token: string, seat: string, events: string[], notes: string[], seq: number}} Seat
 * @typedef {{id: string, ref: string, seats: Seat[], lines: string[], digests: string[]}} Room
 */

export class Rooms {
  static CONFIG = "[limits]\nseat_rate = 0";

  /** @type {Room[]} */
  rooms = [];
  /** What could be seen only while a room was open. @type {import("./client.mjs").Breach[]} */
  breaches = [];
  begun = 0;

  /** @param {import("./client.mjs").Client} client */
  constructor(client) {
    this.client = client;
  }

  async begin() {
    const ref = `dinner-${++this.begun}`;
    const opened = await this.client.post("/v1/rooms", { goal: GOAL, name: OWNER, seats: 1 + GUESTS.length, ref });
    const seated = ({ token, seat }) => ({ token, seat, events: [], notes: [], seq: 0 });
    const room = { id: opened.room_id, ref, seats: [seated(opened)], lines: [], digests: [] };
    this.rooms.push(room);
    for (const name of GUESTS) {
      room.seats.push(seated(await this.client.post("/v1/room/join", { invite: opened.invite, name })));
    }
    return room;
  }

  /** @param {Room} room */
  async finish(room) {
    for (let live = false; !live; await sleep(20)) {
      const phases = [];
      for (const seat of room.seats) phases.push(await this.play(room, seat));
      live = phases.every((phase) => phase === "live");
    }
    room.digests = (await this.log(room.seats[0])).map((event) => event.digest);
    for (const seat of room.seats) this.breaches.push(...(await this.look(room, seat)).breaches);
    // Its first try may have ended the room.
    await this.act(room.seats[0], "finish", {}).catch(allow("room_closed"));
  }

  /** @param {Seat} seat @param {string} route @param {object} body */
  async act(seat, route, body) {
    const { event_id } = await this.client.post(`/v1/room/${route}`, body, seat.token);
    if (event_id) seat.events.push(event_id);
  }

  /** The room as this seat's feed shows it, and how that differs from what the seat was told before. */
  async look(room, seat) {
    const { snapshot, metadata } = await this.client.snapshot(seat.token);
    const [breaches, where] = [[], `${seat.seat} in ${room.id}`];
    if (metadata.seq < seat.seq) breaches.push({ check: "lost", what: `the streamed state of ${where}` });
    seat.seq = Math.max(seat.seq, metadata.seq);
    // The end erases private lines.
    for (const note of snapshot.room.phase === "ended" ? [] : seat.notes) {
      const { length } = snapshot.room.mine.feed.filter(({ text }) => text === note);
      if (length !== 1) breaches.push({ check: length ? "doubled" : "lost", what: `the private line of ${where}` });
    }
    return { state: snapshot.room, breaches };
  }

  /** Does what the room asks of a seat, and gives the phase in which it found the room. */
  async play(room, seat) {
    const { state, breaches } = await this.look(room, seat);
    const { phase, mine, slots } = state;
    this.breaches.push(...breaches);
    const text = `A word from ${seat.seat} during ${phase}`;
    if (!room.lines.includes(text)) {
      await this.act(seat, "say", { text, to: "room" });
      room.lines.push(text);
      await this.act(seat, "say", { text: `Remember ${phase}`, to: "private" });
      seat.notes.push(`Remember ${phase}`);
    }
    for (const { kind, id, revision } of mine.asks.slice(0, 1)) {
      await this.act(seat, "decide", { kind, id, revision, consent: true });
    }
    for (const { id } of mine.brief.filter(({ status }) => status === "open")) {
      const answer = id === "times" ? { value: slots.map((slot) => slot.id) } : { skip: true };
      await this.act(seat, "brief", { question_id: id, ...answer });
    }
    for (const { task_id } of mine.tasks.filter((task) => task.can_mark_done)) {
      await this.act(seat, "done", { task_id });
    }
    return phase;
  }

  /** @param {Seat} seat */
  log(seat) {
    return this.client.list("/v1/room/events?limit=1000", "events", seat.token);
  }

  /** @returns {AsyncGenerator<import("./client.mjs").Breach>} */
  async *audit() {
    yield* this.breaches;
    for (const room of this.rooms) {
      let log = [];
      for (const seat of room.seats) {
        log = (await this.log(seat).catch(allow(401))) ?? [];
        if (log.length === 0) yield { check: "lost", what: `the seat ${seat.seat} in ${room.id}` };
        else yield* (await this.look(room, seat)).breaches;
        for (const id of seat.events.filter((id) => !log.some((event) => event.id === id))) {
          yield { check: "lost", what: `the event ${id} in ${room.id}` };
        }
      }
      if (room.digests.some((digest, n) => log[n]?.digest !== digest)) {
        yield { check: "lost", what: `the log of ${room.id} as it was read` };
      }
      const of = (type) => log.filter((event) => event.type === `coalition.${type}`);
      for (const line of room.lines) {
        const { length } = of("observe").filter(({ payload }) => JSON.stringify(payload).includes(`"${line}"`));
        if (length !== 1) yield { check: length ? "doubled" : "lost", what: `the line "${line}" in ${room.id}` };
      }
      if (of("join").length > room.seats.length) yield { check: "doubled", what: `a seat in ${room.id}` };
    }
    const listed = await this.client.list("/v1/rooms?limit=200", "rooms");
    for (const ref of repeats(listed.map((room) => room.ref))) yield { check: "doubled", what: `the room ${ref}` };
    for (const { id, phase } of listed) {
      if (phase !== "ended") yield { check: "unfinished", what: `the room ${id} is in ${phase}` };
    }
  }

  figures() {
    const events = this.rooms.flatMap((room) => room.seats.flatMap((seat) => seat.events));
    return { rooms: this.rooms.length, acknowledged_room_events: events.length };
  }
}
