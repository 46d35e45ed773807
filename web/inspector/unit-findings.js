// Every finding that a unit has had, and what its coder did about it. The unit's record has only the open ones.

import { h } from "../shared/dom.js";
import { prose } from "./parts.js";
import { marked } from "./text.js";

/** @typedef {import("./types.js").Finding & {handling?: {disposition: string, note: string | null}}} Finding */
/** @typedef {{title: string, findings: Finding[]}} Round */

/** @type {Record<string, string>} */
const TONES = { blocking: "bad", major: "bad", minor: "brass" };
/** @type {Record<string, string>} */
const SOURCES = { requested: "Asked for by collaborators", faulted: "From checks and collaborators" };

/** Oldest first. @param {import("./types.js").Logged[]} events One unit's. @returns {Round[]} */
export function roundsOf(events) {
  /** @type {Round[]} */
  const rounds = [];
  /** The latest finding under each id, since each review names its own afresh. @type {Map<string, Finding>} */
  const latest = new Map();
  let reviews = 0;
  for (const event of events) {
    if (event.kind === "work_submitted") {
      for (const handling of event.dispositions) Object.assign(latest.get(handling.id) ?? {}, { handling });
    }
    const verdict = event.approved ? "approved" : "asked for changes";
    const title = event.kind === "judged" ? `Review ${++reviews} ${verdict}` : SOURCES[event.kind];
    if (!title) continue;
    /** A finding that is still open is passed on as it is, and is listed once. @param {Finding} finding */
    const isNew = ({ id, title }) => latest.get(id)?.title !== title || latest.get(id)?.handling;
    const findings = event.findings.filter(isNew).map((/** @type {Finding} */ finding) => ({ ...finding }));
    for (const finding of findings) latest.set(finding.id, finding);
    if (findings.length > 0) rounds.push({ title, findings });
  }
  return rounds;
}

/** @param {Finding} finding */
function findingView({ severity, title, file, line, detail, handling }) {
  const isDeclined = handling?.disposition === "declined";
  return h(
    "li.stack.part",
    null,
    h(
      "p.words",
      null,
      h("span.chip", { class: TONES[severity] ?? "neutral" }, severity),
      " ",
      marked(title),
      " ",
      file && h("code", null, line ? `${file}:${line}` : file),
    ),
    detail && prose(detail),
    handling &&
      h(
        "p.notice.words",
        { class: isDeclined ? "brass" : "good" },
        h("strong", null, isDeclined ? "Declined by the coder" : "Fixed, says the coder"),
        handling.note && [": ", marked(handling.note)],
      ),
  );
}

/** @param {Round[]} rounds */
export function findingsView(rounds) {
  const views = rounds.map(({ title, findings }) => [
    h("h3", null, title),
    h("ul.plain.stack.small", null, findings.map(findingView)),
  ]);
  return views.length > 0 && views;
}
