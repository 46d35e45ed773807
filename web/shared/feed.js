// Follows a room's or a tree's feed, and keeps its state current. Any page of an allowed origin may import this.

import { parseJson } from "./json.js";
import { applyPatch } from "./patch.js";
import { messages, reconnecting, tell } from "./stream.js";

/**
 * `paused` is a hidden tab, which gives its connection back because a browser has only six for each server.
 * `refused` is final: the token is wrong or revoked, or there is no such feed.
 * @typedef {"connecting" | "live" | "reconnecting" | "paused" | "refused"} FeedStatus
 */
/** @typedef {{status: number, code: string, detail: string}} Refusal */

/**
 * @template State
 * @param {object} options
 * @param {string | URL} options.url Such as `v1/feed`. A relative one starts at the server that this module came from.
 * @param {string} options.token
 * @param {(state: State, seq: number) => void} options.onState Parts that a delta left alone are the same objects as before.
 * @param {(words: Record<string, string>) => void} [options.onWords] What a tree's bots are writing, by assignment.
 * @param {(status: FeedStatus, refusal?: Refusal) => void} [options.onStatus]
 * @returns {{close: () => void}}
 */
export function follow({ url, token, onState, onWords, onStatus }) {
  const address = new URL(url, new URL("../../", import.meta.url));
  const connection = reconnecting(read, () => report("reconnecting"));
  let tried = false;
  /** @type {FeedStatus | undefined} */
  let status;

  /** @param {FeedStatus} now @param {Refusal} [refusal] */
  function report(now, refusal) {
    if (now === status) return;
    status = now;
    tell(() => onStatus?.(now, refusal));
  }

  /** @type {import("./stream.js").Read} */
  async function read(signal, heard) {
    if (document.hidden) {
      connection.drop();
      return report("paused");
    }
    report(tried ? "reconnecting" : "connecting");
    tried = true;
    const response = await fetch(address, { headers: { Authorization: `Bearer ${token}` }, cache: "no-store", signal });
    if (!response.ok || !response.body) {
      // A proxy's own error is not a problem document, and passes.
      const problem = await response.json();
      if (![400, 401, 403, 404].includes(problem.status)) return report("reconnecting");
      connection.close();
      return report("refused", problem);
    }
    /** @type {State | undefined} */
    let state;
    /** @type {Map<string, [assignment: string, words: string]>} */
    const writing = new Map();
    const tellWords = () => tell(() => onWords?.(Object.fromEntries(writing.values())));
    for await (const data of messages(response.body, heard)) {
      if (signal.aborted) return;
      const event = parseJson(data);
      if (applyWords(writing, event) || event.type === "STATE_SNAPSHOT") tellWords();
      if (event.type === "STATE_SNAPSHOT") state = event.snapshot;
      else if (event.type === "STATE_DELTA") state = applyPatch(state, event.delta);
      else continue;
      connection.resetPause();
      tell(() => onState(/** @type {State} */ (state), event.metadata.seq));
      if (!signal.aborted) report("live");
    }
    if (!signal.aborted) report("reconnecting");
  }

  connection.connect();
  return { close: connection.close };
}

/**
 * Keeps the messages that have begun and not ended. Returns whether their words changed.
 * @param {Map<string, [assignment: string, words: string]>} writing
 * @param {any} event
 */
function applyWords(writing, { type, messageId, metadata, delta }) {
  if (type === "TEXT_MESSAGE_START") writing.set(messageId, [metadata.assignment_id, ""]);
  if (type === "TEXT_MESSAGE_END") return writing.delete(messageId);
  const message = type === "TEXT_MESSAGE_CONTENT" && writing.get(messageId);
  if (message) message[1] += delta;
  return Boolean(message);
}
