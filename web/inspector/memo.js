// Work that a view would otherwise repeat at every redraw.

/**
 * Gives a function that computes again only when one of its arguments is not the same as last time.
 * @template {unknown[]} A
 * @template T
 * @param {(...args: A) => T} compute
 * @returns {(...args: A) => T}
 */
export function memo(compute) {
  /** @type {{args: A, value: T} | undefined} */
  let last;
  return (...args) => {
    if (!last?.args.every((arg, n) => arg === args[n])) last = { args, value: compute(...args) };
    return last.value;
  };
}
