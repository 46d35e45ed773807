// The room screen's frame, and the order of its parts.

import { eachFrame, h, render } from "../shared/dom.js";
import { phaseChip } from "../shared/words.js";
import { bots, seating } from "./bots.js";
import { answers, questions } from "./brief.js";
import { Capture } from "./capture.js";
import { ChatScreen } from "./chat.js";
import { Composer } from "./composer.js";
import { Devices } from "./devices.js";
import { Invitation } from "./invitation.js";
import { Minting } from "./minting.js";
import { doorway } from "./parts.js";
import { people } from "./people.js";
import { forgetPlace } from "./places.js";
import { plans } from "./plans.js";
import { figures, results } from "./results.js";
import { beginning, charter, commitments } from "./signing.js";
import { Sitting } from "./sitting.js";
import { Story } from "./story.js";
import { table, turn } from "./table.js";
import { change, needs, sets, tasks } from "./work.js";

/** @typedef {import("./sitting.js").Seen} Seen */

/** @param {import("./places.js").Place} place */
export function showRoom(place) {
  const sitting = new Sitting(place, eachFrame(draw));
  const seen = /** @type {Seen} */ (sitting);
  const [story, capture, devices] = [new Story(seen), new Capture(seen), new Devices(seen)];
  const [composer, invitation] = [new Composer(seen, capture, (route) => story.reveal(route)), new Invitation(seen)];
  const minting = new Minting(seen, (id) => devices.reveal(id));
  const chat = new ChatScreen(seen, capture, invitation);
  /** @type {unknown} */
  let asked;

  function room() {
    const { phase } = seen.state.room;
    const voting = seen.state.room.mine.asks.some(({ kind }) => kind === "plan" || kind === "tension");
    const progress = phase === "live" && figures(seen);
    const gathering = phase === "gather";
    return h(
      "main.room",
      { class: [!seen.me && "watching", seen.seated && "seated"] },
      table(seen),
      h(
        "div.work.stack",
        { tabindex: -1 },
        phase === "ended" && figures(seen),
        change(seen),
        charter(seen),
        gathering && invitation.view(),
        beginning(seen),
        commitments(seen),
        voting && plans(seen),
        tasks(seen),
        questions(seen, capture),
        !voting && plans(seen),
        bots(seen),
        devices.view(),
        seen.me ? [results(seen), needs(seen)] : [needs(seen), progress],
        sets(seen),
        answers(seen),
        seen.me && progress,
      ),
      !seen.me &&
        seen.state.room.results.length > 0 &&
        h("div.made", { role: "group", "aria-label": "What is made", tabindex: 0 }, results(seen)),
      h(
        "div.aside.stack",
        null,
        story.view(),
        people(seen, [seating(seen), minting.view()]),
        !gathering && invitation.view(),
      ),
      seen.seated && composer.view(),
    );
  }

  function drawChat() {
    // A chat has no turns to show, so it is as light or dark as the reader's system.
    document.documentElement.removeAttribute("data-lights");
    document.title = `${seen.state.room.goal.slice(0, 60)} · Wardroom`;
    chat.lines.keepingPlace(() => render(document.body, top(sitting, false), chat.view()));
    capture.dropUnseen();
  }

  function draw() {
    if (sitting.status === "refused") {
      forgetPlace(place);
      document.documentElement.removeAttribute("data-lights");
      render(document.body, shutOut());
      return capture.dropUnseen();
    }
    if (sitting.state?.room.chat) return drawChat();
    const [focused, state] = [document.activeElement, sitting.state];
    const [before, yours] = [asked, state && turn(seen)];
    asked = yours;
    document.documentElement.dataset.lights = state?.room.lights ?? "";
    document.title = [yours && "Your turn", state?.room.goal.slice(0, 60), "Wardroom"].filter(Boolean).join(" · ");
    render(
      document.body,
      top(sitting, Boolean(yours)),
      state ? room() : h("main.doorway.muted", null, "Opening the room…"),
    );
    story.keepScroll();
    capture.dropUnseen();
    // A new turn begins at the top of the page, though never under someone who is typing.
    if (yours && yours !== before && !document.activeElement?.matches("input, textarea")) scrollTo(0, 0);
    // When what had the focus goes, such as an ask that was answered, the keyboard goes on from the next thing to do.
    if (!focused?.isConnected && document.activeElement === document.body)
      /** @type {HTMLElement | null} */ (document.querySelector(".work"))?.focus({ preventScroll: true });
    devices.keepFocus();
  }
  // What a first tap answers goes away, so the second of a double tap would answer whatever took its place.
  addEventListener(
    "click",
    (event) => {
      if (
        event.detail < 2 ||
        !(event.target instanceof Element) ||
        !event.target.closest(".work button:not(.result *)")
      )
        return;
      event.preventDefault();
      event.stopPropagation();
    },
    { capture: true },
  );
  sitting.redraw();
}

/** @param {Sitting} sitting @param {boolean} yours */
function top(sitting, yours) {
  const { status, state, me } = sitting;
  return h(
    "header.top",
    null,
    h("a.brand", { href: "./" }, "Wardroom"),
    h("span.grow.clip.small.muted.viewer", null, state && (me?.label ?? "Watching")),
    state && (yours ? h("span.chip.brass", null, "Your turn") : phaseChip(state.room.phase)),
    h(
      "p.connection",
      { role: "status" },
      status === "reconnecting" && `Reconnecting… Nothing that you ${state?.room.chat ? "sent" : "signed"} is lost.`,
    ),
    toast(sitting),
  );
}

/** @param {Sitting} sitting */
function toast(sitting) {
  const { toast } = sitting;
  return h(
    "div.toast",
    { "aria-live": "polite" },
    toast &&
      h(
        "div.card.row",
        { class: toast.failed && "bad", role: toast.failed ? "alert" : null },
        h("p.grow", null, toast.text),
        toast.failed && h("button", { onclick: () => sitting.tell() }, "Dismiss"),
      ),
  );
}

export function shutOut() {
  return doorway(
    h("h1", null, "You are not in this room"),
    h(
      "p.muted",
      null,
      "This browser has no seat here: it was never taken, or was left or removed, or the link to watch was replaced, or the room was deleted. Ask someone in the room for its link to join, which is not the address in their browser.",
    ),
  );
}
