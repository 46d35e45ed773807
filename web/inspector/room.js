// One room, now or at any event, as a watcher or any seat saw it.

import { route } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { pictures } from "../shared/pictures.js";
import { phaseChip } from "../shared/words.js";
import { here, link } from "./address.js";
import { changesView } from "./changes.js";
import { choose, copyLink, empty, masthead } from "./parts.js";
import { ownSeat } from "./room-owner.js";
import { comparable, pastTurns, seatPane, stateViews } from "./room-state.js";
import { roomTranscript } from "./room-transcript.js";
import { loggedName, namer, tellAct } from "./room-words.js";
import { changedView, chosenEvent, eventReader, eventsView, slider } from "./timeline.js";

/** @typedef {import("../shared/room-types.js").Moment} Moment */
/** @typedef {import("./shell.js").Shell} Shell */
/** @typedef {{at: number, seat?: string, joined: number, compare: boolean}} Wanted `joined` is the seat's first event. */

/** A room's feed takes a seat's or a watcher's token, which the operator does not hold. */
const POLL = 1_000;

/** @type {import("./shell.js").Page} */
export function roomPage(shell, id) {
  const path = route`v1/rooms/${id}`;
  /** @type {(query?: import("../shared/api.js").Query) => Promise<Moment>} */
  const get = (query) => shell.api.get(path, query);
  const picture = pictures(shell.api, shell.redraw);
  const readLatest = shell.reader(() => get(), POLL);
  const readEvents = eventReader(shell, `${path}/events`);
  const transcript = roomTranscript(shell);
  const readMoment = shell.reader(async (/** @type {Wanted} */ { at, seat, joined, compare }) => {
    /** @param {number} seq */
    const stateAt = async (seq) => (await get({ at: seq, as: seq >= joined ? seat : null })).state;
    const [state, before] = await Promise.all([stateAt(at), compare && at > 1 ? stateAt(at - 1) : null]);
    return { state, changes: compare ? changesView(before ? comparable(before) : {}, comparable(state)) : null };
  });

  /** Only the operator may look through a seat's eyes, or back. @param {Moment} latest */
  function history(latest) {
    const last = latest.last_seq;
    const { value: events = [] } = readEvents(last);
    const joins = events.flatMap(({ type, seq, sender, payload }) =>
      type === "coalition.join" || type === "coalition.admit"
        ? [{ seq, seat: payload.seat ?? sender, label: loggedName(payload.label) }]
        : [],
    );
    const [chosen, seat] = [chosenEvent(last), here.query.as];
    // A seat that never joined is left for the server to refuse.
    const joined = joins.find((join) => join.seat === seat)?.seq ?? 0;
    const wanted = { at: chosen ?? last, seat, joined, compare: chosen !== null };
    const ready = events.length > 0 && (wanted.compare || Boolean(seat));
    const seats = joins.map((join) => [join.seat, join.label]);
    return { last, events, seats, moment: ready ? readMoment(wanted) : null, early: wanted.at < joined };
  }

  return () => {
    const { value: latest, trouble } = readLatest(null);
    if (!latest) return trouble ? empty("This room cannot be shown", trouble.message) : h("p.muted", null, "Loading…");
    const past = shell.session.kind === "operator" ? history(latest) : null;
    const state = past?.moment?.value?.state ?? latest.state;
    const { value: events = [], trouble: logTrouble } = readEvents(latest.last_seq);
    const name = namer(events, state);
    const log = past && { ...past, tell: (/** @type {import("./types.js").Logged} */ event) => tellAct(event, name) };
    const failure = trouble ?? past?.moment?.trouble ?? logTrouble;
    const ref = latest.ref && h("a.clip", { href: link(["rooms"], { ref: latest.ref }) }, latest.ref);
    const own = ownSeat(shell, path, latest);
    return [
      masthead(
        state.room.goal,
        [phaseChip(state.room.phase), ref],
        past && h("div.seen-by", null, choose(shell, "Seen by", "as", past.seats, "A watcher")),
        own.button,
        copyLink(shell),
      ),
      own.notice,
      failure && h("p.notice.bad", { role: "alert" }, failure.message),
      log && slider(shell, log),
      h(
        "div.columns.room",
        { "aria-busy": Boolean(past?.moment?.stale && !failure) },
        h(
          "div.stack",
          null,
          past?.early &&
            h("p.notice", null, `${name(here.query.as ?? "")} had not joined yet, so this is a watcher's view.`),
          log && changedView(log, past.moment?.value?.changes),
          seatPane(state),
        ),
        h(
          "div.stack",
          null,
          transcript(events, past && chosenEvent(latest.last_seq), name),
          stateViews(shell, path, state, name, picture),
          pastTurns(events, past && chosenEvent(latest.last_seq), name),
        ),
        log && eventsView(shell, log),
      ),
    ];
  };
}
