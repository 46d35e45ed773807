// The words of a thread's reply while it is being written.

import { route } from "../shared/api.js";
import { follow } from "../shared/feed.js";

/** @typedef {import("./types.js").Assignment} Assignment */

/**
 * Gives a function that takes a thread's live roots, newest first, and returns the latest words of the one whose turn it is.
 * It follows one tree at a time, since a browser has few connections.
 * @param {import("./shell.js").Shell} shell
 * @param {AbortSignal} left
 */
export function replyFollower(shell, left) {
  /** @type {{id: string, words: string, close: () => void} | undefined} */
  let followed;
  left.addEventListener("abort", () => followed?.close());

  /** @param {string} id */
  function start(id) {
    const { close } = follow({
      url: route`v1/roots/${id}/feed`,
      token: shell.session.token,
      onState() {},
      onWords(words) {
        // Finished words stay until the transcript has them.
        reply.words = words[id] ?? reply.words;
        shell.redraw();
      },
    });
    const reply = { id, words: "", close };
    return reply;
  }

  return (/** @type {Assignment[]} */ live) => {
    const root = live.find(({ status }) => status === "running") ?? live[0];
    if (root?.id !== followed?.id) {
      followed?.close();
      followed = root && start(root.id);
    }
    return followed;
  };
}
