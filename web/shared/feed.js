// Follows a room's or a tree's feed, and keeps its state current. Any page of an allowed origin may import this.

import { parseJson } from "./json.js";
import { applyPatch } from "./patch.js";

/** The server writes at least every 15 seconds, so a connection this quiet is dead. */
const MAX_SILENCE_MS = 40_000;
const FIRST_PAUSE_MS = 250;
const MAX_PAUSE_MS = 5_000;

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
  const listening = new AbortController();
  let connection = new AbortController();
  let [timer, failures, tried] = [0, 0, false];
  /** @type {FeedStatus | undefined} */
  let status;

  /** @param {FeedStatus} now @param {Refusal} [refusal] */
  function report(now, refusal) {
    if (now === status) return;
    status = now;
    tell(() => onStatus?.(now, refusal));
  }

  /** @param {number} delay @param {() => void} then */
  function after(delay, then) {
    clearTimeout(timer);
    timer = setTimeout(then, delay);
  }

  function drop() {
    clearTimeout(timer);
    connection.abort();
  }

  function close() {
    listening.abort();
    drop();
  }

  async function connect() {
    drop();
    if (document.hidden) return report("paused");
    connection = new AbortController();
    const { signal } = connection;
    report(tried ? "reconnecting" : "connecting");
    tried = true;
    // However a connection fails, the cure is a new one and its snapshot.
    await read(signal).catch(() => {});
    if (signal.aborted) return;
    drop();
    // Spread out, since every viewer loses a restarting server at once.
    after(Math.min(FIRST_PAUSE_MS * 2 ** failures++, MAX_PAUSE_MS) * (0.5 + Math.random() / 2), connect);
    report("reconnecting");
  }

  /** @param {AbortSignal} signal */
  async function read(signal) {
    const heard = () => signal.aborted || after(MAX_SILENCE_MS, connect);
    heard();
    const response = await fetch(address, { headers: { Authorization: `Bearer ${token}` }, cache: "no-store", signal });
    if (!response.ok || !response.body) {
      // A proxy's own error is not a problem document, and passes.
      const problem = await response.json();
      if (![400, 401, 403, 404].includes(problem.status)) return;
      close();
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
      failures = 0;
      tell(() => onState(/** @type {State} */ (state), event.metadata.seq));
      if (!signal.aborted) report("live");
    }
  }

  document.addEventListener("visibilitychange", connect, listening);
  // A change of network can leave a connection open and dead.
  addEventListener("online", connect, listening);
  addEventListener("offline", connect, listening);
  connect();
  return { close };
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

/** A mistake in the page's own code is shown, and not taken for a broken connection. @param {() => void} listener */
function tell(listener) {
  try {
    listener();
  } catch (error) {
    reportError(error);
  }
}

/**
 * The data of each server-sent event.
 * @param {ReadableStream<Uint8Array>} body
 * @param {() => void} heard Called whenever bytes arrive.
 */
export async function* messages(body, heard) {
  const [reader, decoder] = [body.getReader(), new TextDecoder()];
  let unfinished = "";
  /** @type {string[]} */
  let data = [];
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    heard();
    const lines = decoder.decode(chunk.value, { stream: true }).split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line))) {
      if (line.startsWith("data:")) data.push(line.slice(line[5] === " " ? 6 : 5));
      else if (line === "" && data.length > 0) {
        yield data.join("\n");
        data = [];
      }
    }
  }
}
