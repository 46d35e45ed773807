// The waterfall's scale. A wait of hours would leave no room for turns of seconds, so idle gaps are drawn shorter.

/** The longest that an idle gap is drawn, as a share of the time in which some turn ran. */
const MAX_GAP_SHARE = 0.25;

/**
 * @param {import("./history.js").Turn[]} turns
 * @param {number} from
 * @param {number} to
 * @returns {{length: number, shortened: boolean, place: (at: number) => number}} `place` is a percentage.
 */
export function axisOf(turns, from, to) {
  /** @type {{from: number, to: number}[]} */
  const gaps = [];
  let reached = from;
  for (const turn of [...turns.toSorted((one, other) => one.from - other.from), { from: to, to }]) {
    if (turn.from > reached) gaps.push({ from: reached, to: turn.from });
    reached = Math.max(reached, turn.to ?? to);
  }
  const busy = gaps.reduce((rest, gap) => rest - (gap.to - gap.from), to - from);
  const longest = busy > 0 ? busy * MAX_GAP_SHARE : Infinity;
  const long = gaps.filter((gap) => gap.to - gap.from > longest);

  /** @param {number} at */
  const drawn = (at) =>
    long.reduce((length, gap) => {
      const passed = Math.min(Math.max(at, gap.from), gap.to) - gap.from;
      return length - passed * (1 - longest / (gap.to - gap.from));
    }, at - from);
  const whole = drawn(to) || 1;
  return {
    length: to - from,
    shortened: long.length > 0,
    place: (at) => (drawn(Math.min(Math.max(at, from), to)) / whole) * 100,
  };
}
