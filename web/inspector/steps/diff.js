// What two sequences have in common, and what each has alone.

/** @typedef {import("./wire.js").Part} Part */
/** @template T @typedef {{change: "same" | "added" | "removed", items: T[]}} Run */

/** The comparison takes this many steps at most. Beyond it, all that lies between the common ends counts as replaced. */
const MAX_CELLS = 4_000_000;

/**
 * @template T
 * @param {T[]} before
 * @param {T[]} after
 * @param {(item: T) => string} keyOf Equal for items that are the same.
 * @returns {Run<T>[]}
 */
export function diff(before, after, keyOf) {
  /** @type {Map<string, number>} */
  const numbers = new Map();
  /** @param {T} item */
  function numberOf(item) {
    const key = keyOf(item);
    if (!numbers.has(key)) numbers.set(key, numbers.size);
    return numbers.get(key);
  }
  const [old, now] = [before.map(numberOf), after.map(numberOf)];
  const shorter = Math.min(old.length, now.length);
  let head = 0;
  while (head < shorter && old[head] === now[head]) head++;
  let tail = 0;
  while (tail < shorter - head && old.at(-1 - tail) === now.at(-1 - tail)) tail++;

  /** @type {Run<T>[]} */
  const runs = [];
  let [i, j] = [0, 0];
  const middle = align(old.slice(head, old.length - tail), now.slice(head, now.length - tail));
  for (const change of [...Array(head).fill("same"), ...middle, ...Array(tail).fill("same")]) {
    if (runs.at(-1)?.change !== change) runs.push({ change, items: [] });
    runs.at(-1)?.items.push(/** @type {T} */ (change === "removed" ? before[i] : after[j]));
    if (change !== "added") i++;
    if (change !== "removed") j++;
  }
  return runs;
}

/** Compares two requests' messages. @param {Part[]} before @param {Part[]} after */
export const diffParts = (before, after) =>
  diff(before, after, ({ kind, name, text }) => JSON.stringify([kind, name, text]));

/** The changes that turn `old` into `now`, by their longest common subsequence. @param {unknown[]} old @param {unknown[]} now */
function align(old, now) {
  if (old.length * now.length > MAX_CELLS) return [...old.map(() => "removed"), ...now.map(() => "added")];
  const width = now.length + 1;
  const lengths = new Uint16Array((old.length + 1) * width);
  /** How much is common to `old` from `i` on and `now` from `j` on. @param {number} i @param {number} j */
  const common = (i, j) => lengths[i * width + j] ?? 0;
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      lengths[i * width + j] =
        old[i] === now[j] ? common(i + 1, j + 1) + 1 : Math.max(common(i + 1, j), common(i, j + 1));
    }
  }
  const changes = [];
  for (let [i, j] = [0, 0]; i < old.length || j < now.length; ) {
    const isSame = i < old.length && old[i] === now[j];
    const isRemoved = j === now.length || (i < old.length && common(i + 1, j) >= common(i, j + 1));
    const change = isSame ? "same" : isRemoved ? "removed" : "added";
    changes.push(change);
    if (change !== "added") i++;
    if (change !== "removed") j++;
  }
  return changes;
}
