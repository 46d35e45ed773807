// Small reads for whatever a view draws, a few at a time.

const MAX_IN_FLIGHT = 3;
const RETRY = 5_000;

/**
 * Gives a function that returns what `load` gave for `key`, or nothing until it has. Nothing is queued: each answer
 * causes a redraw, which asks for whatever is in sight by then.
 * @template T
 * @param {import("./shell.js").Shell} shell
 * @returns {(key: string, load: () => Promise<T>) => T | undefined}
 */
export function lazyReader(shell) {
  /** @type {Map<string, T | undefined>} */
  const known = new Map();
  let inFlight = 0;

  /** @param {string} key @param {() => Promise<T>} load */
  async function read(key, load) {
    known.set(key, undefined);
    inFlight++;
    try {
      known.set(key, await load());
    } catch {
      setTimeout(() => known.delete(key), RETRY);
    }
    inFlight--;
    shell.redraw();
  }

  return (key, load) => {
    if (!known.has(key) && inFlight < MAX_IN_FLIGHT) read(key, load);
    return known.get(key);
  };
}
