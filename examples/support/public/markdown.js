// A bot's light Markdown as elements. Its words only ever become text nodes, so markup in them stays text.

import { h } from "wardroom/dom.js";

/** @typedef {import("wardroom/dom.js").Child} Child */

const ITEM = /^ *(?:[-*]|\d+\.) /;
const BLOCK =
  /^```\w*\n([\s\S]*?)(?:^```|(?![\s\S]))|(?:^ *(?:[-*]|\d+\.) .*\n?)+|(?:^(?! *(?:[-*]|\d+\.) |```\w*\n).+\n?)+/gm;
const SPAN = /(`[^`\n]+`|\*\*[^*\n]+\*\*|\*[^*\s][^*\n]*\*|\[[^[\]\n]+\]\(https?:\/\/[^\s)]+\))/;

/** @param {string} text @returns {Child} */
export function markdown(text) {
  return [...text.matchAll(BLOCK)].map(([block, code]) => {
    if (code !== undefined) return h("pre", null, code);
    if (!ITEM.test(block)) return h("p.words", null, spans(block.trim().replace(/^#+ (.*)/gm, "**$1**")));
    const start = block.match(/^ *(\d+)/)?.[1];
    const lines = block.trimEnd().split("\n");
    const items = lines.map((line) => h("li", null, spans(line.replace(ITEM, ""))));
    return h(start ? "ol" : "ul", { start }, items);
  });
}

/** @param {string} text @returns {Child} */
function spans(text) {
  return text.split(SPAN).map((part, index) => {
    if (index % 2 === 0) return part;
    if (part.startsWith("`")) return h("code", null, part.slice(1, -1));
    if (part.startsWith("**")) return h("strong", null, part.slice(2, -2));
    if (part.startsWith("*")) return h("em", null, part.slice(1, -1));
    const [words, href] = part.slice(1, -1).split("](");
    return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, words);
  });
}
