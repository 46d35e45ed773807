// The form with which a person adds a device.

import { h } from "../shared/dom.js";
import { field, fold } from "./parts.js";
import { currentNeeds } from "./work.js";

/** @typedef {import("../shared/room-types.js").Template} Template */

/** The choice that stands beside the templates. No template's id has a space. */
const SENTENCE = "a sentence";
const MAX_ROWS = { resource: 32, device: 8 };
const USUAL_MINUTES = 120;

/** @param {FormData} form @param {Template} template */
function filled(form, { id, base }) {
  const all = (/** @type {string} */ name) => form.getAll(name).map(String);
  const common = { template: id, label: form.get("label"), needs: all("needs") };
  if (base === "device") {
    const [units, thresholds] = [all("unit"), all("threshold").map(Number)];
    return { ...common, fields: all("field").map((id, n) => ({ id, unit: units[n], threshold: thresholds[n] })) };
  }
  // A time without a zone is read as the browser's own.
  const windows = all("start").map((start, n) => ({ start: new Date(start), end: new Date(all("end")[n] ?? "") }));
  return { ...common, windows, minutes: Number(form.get("minutes")) };
}

/** What the browser's own checks let through. @param {ReturnType<typeof filled>} form */
function fault(form) {
  if (form.needs.length === 0) return "Tick at least one need.";
  const backwards = "windows" in form && form.windows.some(({ start, end }) => end <= start || +end <= Date.now());
  return backwards && "Each “Until” must be after its “Free from”, and still to come.";
}

/** @param {number} n */
function hoursRow(n) {
  const time = (/** @type {string} */ name) => ({ name, type: "datetime-local", required: true });
  return h("div.hours", { key: n }, field("Free from", "input", time("start")), field("Until", "input", time("end")));
}

/** @param {number} n @param {Template} template */
function fieldRow(n, { fields }) {
  const { id, unit, threshold } = fields[n] ?? {};
  const name = { pattern: "[A-Za-z0-9_\\-]+", title: "Letters, digits, - and _", autocapitalize: "none" };
  return h(
    "div.measure",
    { key: n },
    field("Measures", "input", { name: "field", required: true, placeholder: "heat", value: id, ...name }),
    field("Unit", "input", { name: "unit", maxlength: 16, placeholder: "°C", value: unit }),
    field("Threshold", "input", { name: "threshold", type: "number", step: "any", required: true, value: threshold }),
  );
}

export class Minting {
  #chosen = "";
  /** How many rows of hours or of fields there are, once the person has changed that. */
  #rows = 0;
  /** Counts the devices added, so that the next gets an empty form. */
  #added = 0;

  /** @param {import("./sitting.js").Seen} seen @param {(id: string) => void} onMinted */
  constructor(seen, onMinted) {
    this.seen = seen;
    this.onMinted = onMinted;
  }

  /** @param {SubmitEvent} event @param {Template} [template] */
  async #submit(event, template) {
    event.preventDefault();
    const form = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
    const device = template && filled(form, template);
    const wrong = device && fault(device);
    if (wrong) return this.seen.tell(wrong, true);
    const minted = await this.seen.act("devices", device ?? { sentence: form.get("sentence") });
    if (!minted) return;
    [this.#added, this.#rows] = [this.#added + 1, 0];
    this.onMinted(minted.id);
  }

  /** @param {Template} template */
  #blanks(template) {
    const { id, base, label, fields, minutes } = template;
    const [books, rows] = [base === "resource", this.#rows || fields.length || 1];
    const resize = (/** @type {number} */ to, /** @type {string} */ words) => {
      const onclick = () => {
        this.#rows = to;
        this.seen.redraw();
      };
      return to >= 1 && to <= MAX_ROWS[base] && h("button.small", { type: "button", onclick }, words);
    };
    /** @param {import("../shared/room-types.js").Need} need */
    const pick = ({ id, title, kind }) => {
      const checked = kind === "place" || (!books && kind === "schedule");
      const box = h("input", { type: "checkbox", name: "needs", value: id, checked });
      return h("label", { key: id }, box, h("span.clip", null, title));
    };
    const name = { name: "label", maxlength: 80, required: true, placeholder: books ? "The hall" : "The fridge" };
    const longest = { name: "minutes", type: "number", min: 1, required: true, value: minutes ?? USUAL_MINUTES };
    const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
    return h(
      "div.stack",
      { key: id },
      field("Its name", "input", { ...name, value: id === base ? "" : label }),
      Array.from({ length: rows }, (_, n) => (books ? hoursRow(n) : fieldRow(n, template))),
      books && h("p.small.muted", null, `In your own time zone, ${timeZone}.`),
      h("div.row", null, resize(rows + 1, books ? "More hours" : "Another field"), resize(rows - 1, "Drop the last")),
      books && field("Longest booking, in minutes", "input", longest),
      h(
        "fieldset.touches.small",
        null,
        h("legend", null, books ? "It can be booked for" : "A reading over its threshold reopens"),
        currentNeeds(this.seen).map(pick),
      ),
    );
  }

  view() {
    const { seen } = this;
    const { templates, model } = seen.offers;
    if (!seen.seated || !seen.me?.signed || templates.length === 0 || seen.state.room.needs.length === 0) return null;
    const chosen = this.#chosen || templates[0]?.id;
    const template = templates.find(({ id }) => id === chosen);
    const onchange = (/** @type {any} */ event) => {
      [this.#chosen, this.#rows] = [event.currentTarget.value, 0];
      seen.redraw();
    };
    const kinds = [...templates, ...(model ? [{ id: SENTENCE, label: "Describe it in a sentence" }] : [])];
    const sentence = { name: "sentence", rows: 2, maxlength: 500, required: true };
    return fold(
      "Add a device",
      h(
        "form.stack",
        { "aria-label": "Add a device", onsubmit: (/** @type {SubmitEvent} */ event) => this.#submit(event, template) },
        field(
          "Kind",
          "select",
          { value: chosen, onchange },
          kinds.map(({ id, label }) => h("option", { value: id }, label)),
        ),
        template
          ? this.#blanks(template)
          : field("What it is", "textarea", { ...sentence, placeholder: "Our van is free all day on Saturday" }),
        h("p.small.muted", null, "It is tested first, and takes a seat only once you approve it."),
        h("button.primary", null, "Make and test it"),
      ),
      `device ${this.#added}`,
    );
  }
}
