// Trees in which a lead hands work to two scouts, each scout sends a mail, and the lead asks the person a question.

import { setTimeout as sleep } from "node:timers/promises";
import { allow, repeats } from "./client.mjs";

const SCOUTS = ["north", "south"];

export class Trees {
  static CONFIG = ["lead", ...SCOUTS].map((bot) => `[bots.${bot}]\nlevel = "ask"`).join("\n");

  /** @type {{id: string, brief: string, answered?: boolean}[]} */
  roots = [];
  /** By assignment, what the server acknowledged. @type {Map<string, {turns: Set<string>, result?: string}>} */
  assignments = new Map();
  /** The outside world. @type {{what: string, effect: string, reported?: boolean}[]} */
  mails = [];
  begun = 0;
  /** The ends that were answered only once a later turn had completed their assignment. */
  overtaken = 0;
  outcomes = {};

  /** @param {import("./client.mjs").Client} client */
  constructor(client) {
    this.client = client;
  }

  entry(id) {
    if (!this.assignments.has(id)) this.assignments.set(id, { turns: new Set() });
    return this.assignments.get(id);
  }

  async begin() {
    const brief = `Errand ${++this.begun}`;
    const { id } = await this.client.post("/v1/bots/lead/messages", { text: brief, thread: "new" });
    this.entry(id);
    this.roots.push({ id, brief });
    return this.roots.at(-1);
  }

  async finish(root) {
    for (;;) {
      const { status, ended_at } = await this.client.get(`/v1/assignments/${root.id}?wait=1`);
      if (ended_at) return;
      if (status !== "needs_input") continue;
      await this.client.post(`/v1/assignments/${root.id}/answer`, { text: "Friday" });
      root.answered = true;
    }
  }

  work() {
    return this.client.work(["lead", ...SCOUTS], async (turn) => {
      const entry = this.entry(turn.assignment_id);
      entry.turns.add(turn.id);
      const text = await (turn.bot === "lead" ? this.lead(turn) : this.scout(turn));
      const { status } = await this.client.inTurn(turn, "end", { kind: "completed", text });
      if (status !== "completed") return;
      // A repeat of `end` gives the status of now, which a later turn may have brought about.
      if ([...entry.turns].at(-1) === turn.id) entry.result = text;
      else this.overtaken++;
    });
  }

  async lead(turn) {
    if (turn.answer) return `${turn.brief} is set for ${turn.answer}`;
    if (turn.kind === "resume") return "NEEDS INPUT: Which day?";
    const answer = await this.client.inTurn(turn, "tools/coordinate_bots", { bot_ids: SCOUTS, message: turn.brief });
    if (!answer.ok) throw new Error(`${turn.id}: ${answer.reason}`);
    for (const receipt of answer.receipts) this.entry(receipt.id);
    return "Handed out.";
  }

  /** It remembers nothing and never repeats its arguments, so only the server stands between it and a second mail. */
  async scout(turn) {
    const { id } = await this.client.inTurn(turn, "effects", { label: "mail", args: { turn: turn.id } });
    const mail = { what: `${turn.bot}'s mail for ${turn.brief}`, effect: id };
    this.mails.push(mail);
    await sleep(20);
    await this.client.inTurn(turn, `effects/${id}`, { result: "accepted" });
    mail.reported = true;
    return `Sent in ${turn.id}`;
  }

  /** @returns {AsyncGenerator<import("./client.mjs").Breach>} */
  async *audit() {
    const records = new Map();
    this.outcomes = {};
    for (const { id, brief, answered } of this.roots) {
      const tree = await this.client.get(`/v1/roots/${id}`).catch(allow(404));
      for (const record of tree?.assignments ?? []) records.set(record.id, record);
      const root = records.get(id);
      if (root?.brief !== brief) yield { check: "lost", what: `the message of ${id}` };
      if (answered && root?.answered_by !== "person") yield { check: "lost", what: `the answer to ${id}` };
    }
    for (const [id, { turns, result }] of this.assignments) {
      const record = records.get(id);
      if (!record) yield { check: "lost", what: `the assignment ${id}` };
      else if (record.executions < turns.size) yield { check: "lost", what: `a turn of ${id}` };
      if (result && record?.result !== result) {
        yield { check: "lost", what: `the result of ${id}: ${result}, found ${record?.result}` };
      }
    }
    for (const { id, outcome, status } of records.values()) {
      this.outcomes[outcome] = (this.outcomes[outcome] ?? 0) + 1;
      if (["done", "interrupted"].includes(outcome)) continue;
      yield { check: "unfinished", what: `the assignment ${id} is ${outcome ?? status}` };
    }

    const listed = await this.client.list("/v1/effects?limit=200", "effects");
    const effects = new Map(listed.map(({ id, state }) => [id, state]));
    for (const { effect, reported } of this.mails) {
      if (effects.has(effect) && (!reported || effects.get(effect) === "accepted")) continue;
      yield { check: "lost", what: `the effect ${effect}` };
    }
    const roots = await this.client.list("/v1/roots?bot=lead&limit=200", "roots");
    const handed = [...records.values()].filter((record) => record.parent_id);
    const all = [
      ...this.mails.map((mail) => mail.what),
      ...roots.map((root) => `the root of ${root.brief}`),
      ...handed.map((record) => `the hand-off of ${record.brief} to ${record.assignee.bot}`),
    ];
    for (const what of repeats(all)) yield { check: "doubled", what };
  }

  figures() {
    return {
      trees: this.roots.length,
      assignments: this.outcomes,
      mails: this.mails.length,
      overtaken: this.overtaken,
    };
  }
}
