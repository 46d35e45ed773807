// The HTML that the server renders from Markdown, as views. Only the elements named here reach the page.

import { h } from "./dom.js";

const TAGS = new Set(
  "p br hr em strong del code pre blockquote ul ol li table thead tbody tr th td h1 h2 h3 h4 h5 h6 a".split(" "),
);

/** @param {string} html @returns {import("./dom.js").Child} */
export const markup = (html) => childViews(new DOMParser().parseFromString(html, "text/html").body);

/** @param {Node} parent @returns {import("./dom.js").Child[]} */
const childViews = (parent) => [...parent.childNodes].map(nodeView);

/** @param {Node} node @returns {import("./dom.js").Child} */
function nodeView(node) {
  if (!(node instanceof Element) || !TAGS.has(node.localName)) return node.textContent;
  const [tag, children] = [node.localName, childViews(node)];
  if (tag === "a") {
    // The words of a link may name another site, so its address shows on hover.
    const href = node.getAttribute("href");
    return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children);
  }
  if (tag === "ol") return h("ol", { start: node.getAttribute("start") }, children);
  if (tag === "table") return h("div.wide", { tabindex: 0 }, h("table", null, children));
  // A message's headings are no part of the page's outline.
  return /^h\d$/.test(tag) ? h("p.heading", null, children) : h(tag, { dir: tag === "p" ? "auto" : null }, children);
}
