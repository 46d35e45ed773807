// The front page: opening a room, and the rooms that this browser is in.

import { h, render, submitted } from "../shared/dom.js";
import { currentSession, inBrowser, linkSecrets, requireSession, signOut } from "../shared/session.js";
import { field, list, panel, trouble } from "./parts.js";
import { addressOf, enter, forgetPlace, places } from "./places.js";

/** @typedef {import("../shared/session.js").Session} Session */
/** @typedef {{id: string, title: string, description: string}} Pack */

const EXAMPLE = "Birthday dinner for 8 on Friday at 7pm, budget €240. Bring cake, and send invitations.";

const KINDS = { plan: "Plan something", chat: "Chat" };

export async function showHome() {
  // A guest has rooms, and no need to sign in.
  const optional = places().length > 0 && location.hash !== "#/signin" && !linkSecrets.signin;
  const session = await (optional ? currentSession().catch(() => null) : requireSession(document.body));
  /** @type {unknown} */
  let error;
  /** A room can be opened without them. @type {{packs: Pack[]}} */
  const { packs } = (await session?.api.get("v1/packs").catch(() => null)) ?? { packs: [] };
  /** @type {Pack | undefined} */
  let pack;
  let kind = "plan";

  function kindChoice() {
    const option = (/** @type {[string, string]} */ [value, label]) => {
      const onclick = () => {
        [kind, error] = [value, undefined];
        draw();
      };
      return h("button.quiet", { "aria-pressed": value === kind, onclick }, label);
    };
    return h("div.tabs.kinds", { role: "group", "aria-label": "Kind of room" }, Object.entries(KINDS).map(option));
  }

  function packChoice() {
    const onchange = (/** @type {any} */ event) => {
      pack = packs.find(({ id }) => id === event.currentTarget.value);
      draw();
    };
    const options = [{ id: "", title: "None" }, ...packs].map(({ id, title }) => h("option", { value: id }, title));
    const about = pack?.description ?? "A pack brings ready-made needs, private questions and rules.";
    return (
      packs.length > 0 && [
        field("Pack (optional)", "select", { onchange, "aria-describedby": "pack" }, options),
        h("p.small.muted", { id: "pack", "aria-live": "polite" }, about),
      ]
    );
  }

  /** @param {Session} session @param {Record<string, string>} fields */
  async function open({ api }, { goal, title, name, seats, closes }) {
    const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();
    try {
      const room =
        kind === "chat"
          ? { kind, title }
          : { goal, seats: Number(seats), pack: pack?.id, closes: closes ? new Date(closes) : null };
      const { token } = await api.post("v1/rooms", { ...room, name, timezone, as_me: true });
      inBrowser.set("name", name);
      enter({ token });
    } catch (refusal) {
      error = refusal;
      draw();
    }
  }

  /** @param {import("./places.js").Place} place */
  function known(place) {
    const goal = place.goal ?? "A room";
    function onclick() {
      if (!confirm("Remove this room from this browser? You will need a link to get back in.")) return;
      forgetPlace(place);
      draw();
    }
    return h(
      "li.place",
      { key: place.key },
      h("a.grow.clip", { href: addressOf(place) }, goal),
      h("span.small.muted.clip", null, place.name ?? "Watching"),
      h("button.quiet.small", { onclick, "aria-label": `Forget ${goal}` }, "Forget"),
    );
  }

  function draw() {
    const actions = session
      ? [
          h("a.button.quiet.small", { href: "inspector" }, "Inspector"),
          h("button.quiet.small", { onclick: signOut }, "Sign out"),
        ]
      : h("a.button.quiet.small", { href: "#/signin" }, "Sign in to open a room");
    render(
      document.body,
      h("header.top", null, h("span.brand.grow", null, "Wardroom"), actions),
      h(
        "main.home.stack",
        null,
        h("h1", null, session ? "Open a room" : "Welcome back"),
        session && [
          kindChoice(),
          h(
            "p.muted",
            null,
            kind === "chat"
              ? "Talk with people and bots, with nothing to plan or sign. The room stays open until you end it."
              : "Say what you want to get done together. Everyone gets an agent, and nothing binds anyone until they sign.",
          ),
          kind === "chat"
            ? chatForm((fields) => open(session, fields), error)
            : form((fields) => open(session, fields), packChoice(), error),
        ],
        places().length > 0 && panel("Your rooms", {}, list("ul", places(), known)),
      ),
    );
  }
  draw();
}

const nameField = () =>
  field("Your name", "input", {
    name: "name",
    maxlength: 80,
    required: true,
    autocomplete: "given-name",
    value: inBrowser.get("name"),
  });

/** @param {(fields: Record<string, string>) => void} open @param {unknown} error */
function chatForm(open, error) {
  return h(
    "form.card.stack",
    { key: "chat", onsubmit: submitted(open) },
    field("Title", "input", { name: "title", maxlength: 200, required: true, placeholder: "Kitchen table" }),
    nameField(),
    trouble(error),
    h("button.primary", null, "Open the chat"),
  );
}

/** @param {(fields: Record<string, string>) => void} open @param {import("../shared/dom.js").Child} packs @param {unknown} error */
function form(open, packs, error) {
  return h(
    "form.card.stack",
    { onsubmit: submitted(open) },
    field("The goal", "textarea", { name: "goal", rows: 4, maxlength: 2000, required: true, placeholder: EXAMPLE }),
    h(
      "div.pair",
      null,
      nameField(),
      field("People", "input", { name: "seats", type: "number", min: 1, max: 32, required: true, value: 3 }),
    ),
    packs,
    field("Closes (optional)", "input", {
      name: "closes",
      type: "datetime-local",
    }),
    h("p.small.muted", null, "Otherwise it stays open for a week, or until the goal's last day."),
    trouble(error),
    h("button.primary", null, "Open the room"),
  );
}
