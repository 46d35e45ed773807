// Chats with a bot over AG-UI, through reloads, lost networks and restarts. Any page of an allowed origin may import this.

import { BASE, freshId, Problem, route } from "./api.js";
import { applyEvent, awaitsStaff } from "./chat-messages.js";
import { parseJson } from "./json.js";
import { messages as eventData, reconnecting, tell } from "./stream.js";

/** The slowest upload that is waited for, so that a photo on a poor line is not taken for a dead connection. */
const MIN_UPLOAD_BYTES_PER_MS = 16;

/** @typedef {import("./chat-messages.js").Message} Message */
/** @typedef {{id: string, reason: "question" | "approval" | "action", message: string, metadata: {card: any}}} Interrupt */
/** @typedef {{name: string, description: string, parameters: object, run: (args: any) => unknown}} PageTool */
/** @typedef {{id: string, name: string | null, title: string, updated_at: string, live: boolean}} Thread */
/**
 * @typedef {object} ChatState
 * @property {Message[]} messages One that has not changed is the same object as before.
 * @property {Message[]} unsent The person's messages that the server has yet to confirm.
 * @property {Interrupt[]} interrupts What waits for the person's answer.
 * @property {boolean} working Whether a reply is under way. Waiting for staff does not count.
 * @property {import("./feed.js").FeedStatus} status
 * @property {Problem} [refusal] Why the status is `refused`.
 */
/**
 * A run that the server has yet to confirm. Every try has the same body, and so the same `runId`.
 * @typedef {{runId: string, body: string, said?: Message, tries: number, confirm: () => void, refuse: (problem: Problem) => void}} PendingRun
 */

/** One person's chats with one bot. */
export class ChatClient {
  #getToken;
  /** @type {Promise<string | null> | undefined} */
  #token;

  /**
   * @param {object} options
   * @param {string} options.bot
   * @param {() => Promise<string | null>} options.getToken Gives a fresh token, or null if the person has signed out.
   */
  constructor({ bot, getToken }) {
    this.bot = bot;
    this.#getToken = getToken;
  }

  /** A page of the person's conversations, latest first. @returns {Promise<{threads: Thread[], next: string | null}>} */
  async threads(after = "") {
    return (await this.request(`v1/threads?${new URLSearchParams({ bot: this.bot, after })}`)).json();
  }

  /** @param {{threadId: string, tools?: PageTool[], onChange: (state: ChatState) => void}} options */
  open(options) {
    return openChat(this, options);
  }

  /** The next request gets a fresh token. */
  forgetToken() {
    this.#token = undefined;
  }

  /**
   * A GET, or with `body` a POST. Throws a `Problem` unless it succeeds.
   * @param {string} path
   * @param {string} [body] JSON.
   * @param {AbortSignal} [signal]
   */
  async request(path, body, signal) {
    const send = async () => {
      this.#token ??= this.#getToken();
      const token = await this.#token.catch(() => this.forgetToken());
      if (!token) this.forgetToken();
      if (token === null) throw new Problem(401, "signed_out", "You are signed out");
      const headers = { Authorization: `Bearer ${token}`, ...(body && { "Content-Type": "application/json" }) };
      /** @type {RequestInit} */
      const init = { method: body ? "POST" : "GET", headers, body, signal, cache: "no-store" };
      const response = token && (await fetch(new URL(path, BASE), init).catch(() => null));
      if (!response) throw new Problem(0, "unreachable", "The server cannot be reached");
      if (response.status === 401) this.forgetToken();
      return response;
    };
    let response = await send();
    if (response.status === 401) response = await send();
    if (response.ok) return response;
    const { code = "http", detail = `The server said ${response.status}` } = await response.json().catch(() => ({}));
    throw new Problem(response.status, code, detail);
  }
}

/** @param {ChatClient} client @param {Parameters<ChatClient["open"]>[0]} options */
function openChat(client, { threadId, tools = [], onChange }) {
  const path = route`v1/agents/${client.bot}`;
  const connection = reconnecting(read, () => report("reconnecting"));
  /** Oldest first. Only the first is ever in flight. @type {PendingRun[]} */
  const pending = [];
  /** @type {Set<string>} */
  const startedCalls = new Set();
  /** @type {Message[]} */
  let messages = [];
  /** @type {Interrupt[]} */
  let interrupts = [];
  /** @type {ChatState["status"]} */
  let status = "connecting";
  /** @type {Problem | undefined} */
  let refusal;
  /** The run that sent the latest message, until it is stopped. @type {string | undefined} */
  let latestRunId;
  /** Settles once all that is pending has been confirmed or refused. @type {Promise<unknown>} */
  let delivered = Promise.resolve();
  let isUnderWay = false;
  let isWriting = false;
  /** Whether the page has the whole chat, and nothing in it is under way or waits. */
  let isAtRest = false;
  let isClosed = false;

  function report(now = status) {
    if (isClosed) return;
    status = now;
    const unsent = pending.flatMap(({ said }) => (said && !messages.some(({ id }) => id === said.id) ? said : []));
    // While staff are awaited a run stays open, so only the latest message shows whether a reply is owed.
    const last = messages.at(-1);
    const isReplyOwed = latestRunId && last && (last.role === "user" || last.role === "tool" || last.toolCalls);
    const working = pending.length > 0 || (isUnderWay && Boolean(!awaitsStaff(messages) || isWriting || isReplyOwed));
    tell(() => onChange({ messages, unsent, interrupts, working, status, refusal }));
  }

  /** @type {import("./stream.js").Read} */
  async function read(signal, heard) {
    let wasAtRest = isAtRest;
    isAtRest = false;
    for (let run = pending[0]; run; run = pending[0]) {
      heard(run.body.length / MIN_UPLOAD_BYTES_PER_MS);
      const response = await deliver(run, signal);
      // A run tells only its own work from its own start, which is all that a chat at rest lacks.
      if (response && wasAtRest && run.said && run.tries === 1 && pending.length === 0) {
        return follow(response, signal, heard);
      }
      wasAtRest = false;
      response?.body?.cancel().catch(() => {});
    }
    if (document.hidden) {
      connection.drop();
      return report("paused");
    }
    const response = await client.request(`${path}/connect`, JSON.stringify({ threadId }), signal).catch((problem) => {
      if (!isFinal(problem) || problem.status >= 500) throw problem;
      refusal = problem;
    });
    if (response) return follow(response, signal, heard);
    isUnderWay = false;
    report("refused");
    close();
  }

  /** Gives the run's stream, or nothing if it is refused for good. @param {PendingRun} run @param {AbortSignal} signal */
  async function deliver(run, signal) {
    run.tries++;
    const answer = await client.request(path, run.body, signal).catch((/** @type {Problem} */ problem) => problem);
    signal.throwIfAborted();
    if (answer instanceof Problem && !isFinal(answer)) throw answer;
    pending.shift();
    if (answer instanceof Problem) {
      run.refuse(answer);
      return report();
    }
    const { said } = run;
    if (said) latestRunId = run.runId;
    if (said && !messages.some(({ id }) => id === said.id)) messages = [...messages, said];
    interrupts = [];
    isUnderWay = true;
    run.confirm();
    report("live");
    return answer;
  }

  /** @param {Response} response @param {AbortSignal} signal @param {() => void} heard */
  async function follow(response, signal, heard) {
    isWriting = false;
    for await (const data of eventData(/** @type {ReadableStream} */ (response.body), heard)) {
      if (signal.aborted) return;
      const event = parseJson(data);
      if (event.type === "RUN_FINISHED") return finish(event.outcome);
      if (event.type === "RUN_ERROR") {
        if (event.code === "unauthorized") client.forgetToken();
        // The next snapshot has the work that goes on, or says how it failed.
        return event.code === "not_ready" ? report("reconnecting") : undefined;
      }
      if (event.type === "RUN_STARTED") {
        isUnderWay = Boolean(event.metadata?.root_id);
        continue;
      }
      if (event.type.startsWith("TEXT_MESSAGE_")) {
        isWriting = event.type !== "TEXT_MESSAGE_END";
        interrupts = [];
        connection.resetPause();
      }
      messages = applyEvent(messages, event);
      report("live");
    }
    throw new Error("The run broke off");
  }

  /** @param {{interrupts?: Interrupt[], pendingToolCallIds?: string[]}} outcome */
  function finish({ interrupts: open = [], pendingToolCallIds = [] }) {
    interrupts = open;
    isUnderWay = pendingToolCallIds.length > 0;
    // Staff may decide at any time, so the connection comes back while an approval waits.
    if (!awaitsStaff(messages)) {
      connection.drop();
      connection.resetPause();
      isAtRest = !isUnderWay && interrupts.length === 0;
    }
    for (const id of pendingToolCallIds) if (!startedCalls.has(id)) runTool(id);
    report("live");
  }

  /** @param {string} toolCallId */
  async function runTool(toolCallId) {
    startedCalls.add(toolCallId);
    const call = messages.flatMap(({ toolCalls }) => toolCalls ?? []).find(({ id }) => id === toolCallId)?.function;
    const result = { id: freshId(), role: "tool", toolCallId, content: "" };
    try {
      const tool = tools.find(({ name }) => name === call?.name);
      if (!call || !tool) throw new Error("This page has no such tool");
      const output = await tool.run(parseJson(call.arguments));
      result.content = typeof output === "string" ? output : (JSON.stringify(output) ?? "");
    } catch (error) {
      Object.assign(result, { error: error instanceof Error ? error.message : String(error) });
    }
    await submit({ messages: [result] }).catch((problem) => isClosed || reportError(problem));
  }

  /** @param {object} input @param {Message} [said] @returns {Promise<void>} */
  function submit(input, said) {
    if (isClosed) return Promise.reject(closedProblem());
    const runId = freshId();
    const offered = tools.map(({ name, description, parameters }) => ({ name, description, parameters }));
    const body = JSON.stringify({ threadId, runId, messages: [], tools: offered, ...input });
    /** @type {Promise<void>} */
    const settled = new Promise((confirm, refuse) => pending.push({ runId, body, said, tries: 0, confirm, refuse }));
    delivered = settled.catch(() => {});
    if (pending.length === 1) connection.connect();
    report();
    return settled;
  }

  const closedProblem = () => refusal ?? new Problem(0, "closed", "The chat was closed");

  function close() {
    isClosed = true;
    connection.close();
    for (const run of pending.splice(0)) run.refuse(closedProblem());
  }

  connection.connect();
  return {
    /**
     * Resolves once the server has the message, however many tries that takes. Rejects if it is refused.
     * @param {string} text
     * @param {{mimeType: string, value: string}[]} [images] Each `value` is a file in base64.
     */
    send(text, images = []) {
      /** @type {import("./chat-messages.js").Part[]} */
      const parts = images.map((image) => ({ type: "image", source: { type: "data", ...image } }));
      if (text) parts.unshift({ type: "text", text });
      /** @type {Message} */
      const said = { id: freshId(), role: "user", content: images.length > 0 ? parts : text };
      return submit({ messages: [said] }, said);
    },

    /** @param {string} interruptId @param {unknown} payload Words for a question, or true or false. */
    answer: (interruptId, payload) => submit({ resume: [{ interruptId, status: "resolved", payload }] }),

    /** Stops the reply that is under way. */
    async stop() {
      await delivered;
      // Without a run's id the newest work is stopped, which may be the one that waits for staff.
      const runId = awaitsStaff(messages) && !isWriting ? latestRunId : undefined;
      await client.request(`${path}/stop`, JSON.stringify({ threadId, runId }));
      latestRunId = undefined;
      report();
    },

    /** The work goes on. What is unsent is given up. */
    close,
  };
}

/** Whether trying again would not help. A token that has just been fetched may expire, and a slow body may time out. */
function isFinal(/** @type {Problem} */ problem) {
  return problem.code === "signed_out" || !(problem.passing || problem.status === 401 || problem.status === 408);
}
