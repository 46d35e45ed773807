// What the lists of roots, rooms and units share: search, dates, paging, and the hits beneath each row.

import { h } from "../shared/dom.js";
import { here, ID, link, linkToId } from "./address.js";
import { hitsView } from "./hits.js";
import { empty, entered, heading, loaded, pager } from "./parts.js";

/** @typedef {import("../shared/dom.js").Child} Child */
/** @typedef {import("./address.js").Query} Query */
/** @typedef {import("./shell.js").Shell} Shell */
/** @typedef {import("./hits.js").Hit} Hit */
/**
 * @template Row
 * @typedef {object} Listing
 * @property {string} name The last part of its route, and the field of a page that holds the rows.
 * @property {string} noun
 * @property {string} searches What the search box finds.
 * @property {string} [skips] A sentence on what the search box does not find, shown when nothing matches.
 * @property {() => Child} filters
 * @property {(address: Query) => Query} query The filters in the address, as the route takes them.
 * @property {(rows: Row[]) => Promise<Row[]>} [complete] Reads whatever else the rows show.
 * @property {(row: Row, hits: Child) => Child} row
 * @property {(row: Row, hit: Hit) => string} linkToHit
 * @property {(row: Row, hit: Hit) => string} [placeOfHit] Where a hit is, if more can be said than its field.
 * @property {Child} none Shown when there is nothing at all to list.
 */

const PAGE = 25;
/** Milliseconds after a key at which a search is sent. */
const TYPING_PAUSE = 250;
/** A search may answer with an empty page that has a next. This many are read in a row before the reader is asked. */
const MAX_EMPTY_PAGES = 10;

/**
 * A plain date is a day where the reader is, though the server would take it as one in UTC.
 * @param {string | undefined} date
 * @param {number} daysLater
 */
function localMidnight(date, daysLater) {
  const day = new Date(`${date}T00:00`);
  if (!/^\d{4}-\d\d-\d\d$/.test(date ?? "") || Number.isNaN(day.getTime())) return date;
  day.setDate(day.getDate() + daysLater);
  return day.toISOString();
}

/** @param {Shell} shell @param {string} label @param {string} name */
function dateField(shell, label, name) {
  const onchange = (/** @type {Event} */ event) => shell.adjust({ [name]: entered(event), after: null });
  return h(
    "label.field",
    null,
    label,
    h("input", { type: "date", max: "9999-12-31", value: here.query[name], onchange }),
  );
}

/** The box, and the words to search for, which follow it once typing pauses. @param {Shell} shell @param {string} placeholder */
function searchBox(shell, placeholder) {
  let timer = 0;
  let settled = here.query.q;
  /** @param {Event} event */
  function oninput(event) {
    clearTimeout(timer);
    timer = setTimeout(() => {
      timer = 0;
      shell.redraw();
    }, TYPING_PAUSE);
    shell.adjust({ q: entered(event), after: null });
  }
  return () => {
    if (!timer) settled = here.query.q;
    const input = h("input", { type: "search", value: here.query.q, placeholder, oninput });
    return { q: settled?.trim(), box: h("label.field.search", null, "Search", input) };
  };
}

/** @template {{id: string}} Row @param {Shell} shell @param {Listing<Row>} listing */
export function listingPage(shell, listing) {
  const { name, noun } = listing;
  const title = name.replace(/^./, (letter) => letter.toUpperCase());
  const search = searchBox(shell, listing.searches);

  /** @param {Query} query @returns {Promise<{rows: Row[], next: string | null, hits?: Record<string, Hit[]>, index_behind?: boolean}>} */
  async function load(query) {
    let page = await shell.api.get(`v1/${name}`, { ...query, limit: PAGE });
    for (let read = 1; page[name].length === 0 && page.next && read < MAX_EMPTY_PAGES; read++) {
      page = await shell.api.get(`v1/${name}`, { ...query, after: page.next, limit: PAGE });
    }
    return { ...page, rows: (await listing.complete?.(page[name])) ?? page[name] };
  }
  const read = shell.reader(load, 2_000);

  /** @param {Row} row @param {Hit[]} hits */
  const hitsOf = (row, hits = []) =>
    hitsView(
      hits,
      (hit) => listing.linkToHit(row, hit),
      (hit) => listing.placeOfHit?.(row, hit),
    );

  return () => {
    const { since, until, after } = here.query;
    const { q, box } = search();
    const dates = { since: localMidnight(since, 0), until: localMidnight(until, 1) };
    const query = { ...listing.query(here.query), q, ...dates, after };
    const reading = read(query);
    const nothing = (/** @type {string | null} */ next) => {
      if (next) return empty(`No ${noun} matches so far`, "Older ones have yet to be searched.");
      const isFiltered = Object.values(query).some(Boolean);
      return isFiltered
        ? empty(
            `No ${noun} matches`,
            q && "Only whole words match, and all of them must. ",
            q && listing.skips && `${listing.skips} `,
            h("a", { href: link([name]) }, "Clear the filters"),
          )
        : listing.none;
    };
    return [
      heading(title),
      h(
        "div.filters",
        { role: "search" },
        box,
        dateField(shell, "From", "since"),
        dateField(shell, "To", "until"),
        listing.filters(),
      ),
      q &&
        q.match(ID)?.[0] === q &&
        h("p.notice.accent", null, "That is an id. ", h("a", { href: linkToId(q) }, "Open it")),
      loaded(reading, ({ rows, next, hits, index_behind }) => [
        index_behind && h("p.notice.brass", null, "The newest work is still being indexed, and may be missing here."),
        rows.length > 0
          ? h(
              "ul.card.plain.listing",
              { "aria-label": title, "aria-busy": reading.stale },
              rows.map((row) => listing.row(row, hitsOf(row, hits?.[row.id]))),
            )
          : nothing(next),
        pager("after", next),
      ]),
    ];
  };
}
