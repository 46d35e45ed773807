// What feeds and chats share: reading server-sent events, and a connection that comes back by itself.

/** The server writes at least every 15 seconds, so a connection this quiet is dead. */
const MAX_SILENCE_MS = 40_000;
const FIRST_PAUSE_MS = 250;
const MAX_PAUSE_MS = 5_000;

/**
 * Reads one connection, and calls `heard` whenever bytes arrive. `extraMs` lets the next silence be that much longer.
 * @typedef {(signal: AbortSignal, heard: (extraMs?: number) => void) => Promise<void>} Read
 */

/**
 * Calls `read` at `connect()`, when the tab or the network changes, and after a pause whenever it ends without `drop()`.
 * @param {Read} read
 * @param {() => void} onLost Called when `read` throws.
 */
export function reconnecting(read, onLost) {
  const listening = new AbortController();
  let connection = new AbortController();
  let timer = 0;
  let failures = 0;

  /** @param {number} delay */
  function connectAfter(delay) {
    clearTimeout(timer);
    timer = setTimeout(connect, delay);
  }

  function drop() {
    clearTimeout(timer);
    connection.abort();
  }

  async function connect() {
    drop();
    if (listening.signal.aborted) return;
    connection = new AbortController();
    const { signal } = connection;
    const heard = (extraMs = 0) => void (signal.aborted || connectAfter(MAX_SILENCE_MS + extraMs));
    heard();
    // However a connection fails, the cure is a new one and its snapshot.
    const isLost = await read(signal, heard).then(
      () => false,
      () => true,
    );
    if (signal.aborted) return;
    drop();
    // Spread out, since every viewer loses a restarting server at once.
    connectAfter(Math.min(FIRST_PAUSE_MS * 2 ** failures++, MAX_PAUSE_MS) * (0.5 + Math.random() / 2));
    if (isLost) onLost();
  }

  document.addEventListener("visibilitychange", connect, listening);
  // A change of network can leave a connection open and dead.
  addEventListener("online", connect, listening);
  addEventListener("offline", connect, listening);
  return {
    connect,
    drop,
    /** The connection works, so the next pause is the shortest. */
    resetPause() {
      failures = 0;
    },
    close() {
      listening.abort();
      drop();
    },
  };
}

/** A mistake in the page's own code is shown, and not taken for a broken connection. @param {() => void} listener */
export function tell(listener) {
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
