// The buttons for speaking and for a photo. They have it read, and hand the words back for the person to confirm.

import { h } from "../shared/dom.js";
import { icon } from "./icons.js";
import { fitted, record } from "./media.js";

/** @typedef {{kind: "voice" | "photo", input_id: string, text: string, answer: unknown}} Read */
/** @typedef {{question?: import("../shared/room-types.js").Question, take: (read: Read) => void}} Target */
/**
 * @typedef {object} Job
 * @property {string} [question] Its id. The input has none.
 * @property {Read["kind"]} kind
 * @property {"opening" | "recording" | "reading"} stage
 * @property {number} seconds
 * @property {() => void} [stop]
 */

const MAX_RECORDING_SECS = 60;

/** @param {number} seconds */
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;

export class Capture {
  /** There is one at a time. @type {Job | undefined} */
  #job;

  /** @param {import("./sitting.js").Seen} seen */
  constructor(seen) {
    this.seen = seen;
  }

  /** @param {Read["kind"]} kind @param {Target} target @param {(job: Job) => Promise<Blob | undefined>} get */
  async #run(kind, { question, take }, get) {
    this.#drop();
    /** @type {Job} */
    const job = { question: question?.id, kind, stage: kind === "voice" ? "opening" : "reading", seconds: 0 };
    this.#job = job;
    const read = async () => {
      const bytes = await get(job);
      if (!bytes || this.#job !== job) return;
      job.stage = "reading";
      this.seen.redraw();
      const words = await this.seen.api.upload(`v1/room/${kind}`, bytes, { question_id: job.question });
      if (this.#job === job) take({ ...words, kind });
    };
    await this.seen.attempt(read());
    if (this.#job === job) this.#drop();
  }

  /** @param {Job} job */
  async #listen(job) {
    const { stop, sound } = await record();
    if (this.#job !== job) return void stop();
    Object.assign(job, { stage: "recording", stop });
    const began = performance.now();
    const timer = setInterval(() => {
      job.seconds = Math.min(MAX_RECORDING_SECS, Math.floor((performance.now() - began) / 1000));
      if (job.seconds === MAX_RECORDING_SECS) stop();
      this.seen.redraw();
    }, 250);
    this.seen.redraw();
    const bytes = await sound.finally(() => clearInterval(timer));
    if (bytes.size === 0 && this.#job === job) throw new Error("Nothing was recorded. Speak, and then press Stop.");
    return bytes;
  }

  #drop() {
    this.#job?.stop?.();
    this.#job = undefined;
    this.seen.redraw();
  }

  /** Call after each draw. The microphone never stays on once its buttons have gone. */
  dropUnseen() {
    if (this.#job && !document.querySelector(".capture.active")) this.#drop();
  }

  /** @param {Target} target */
  view(target) {
    const { question } = target;
    const offered = (/** @type {string} */ service) => this.seen.offers.services.includes(service);
    if (!offered("voice") && !offered("photo")) return null;
    const job = this.#job?.question === question?.id ? this.#job : undefined;
    const recording = job?.stage === "recording";
    const named = (/** @type {string} */ label) => (question ? `${label}: ${question.ask}` : null);
    const speak = () => (job ? job.stop?.() : this.#run("voice", target, (begun) => this.#listen(begun)));
    const onchange = (/** @type {any} */ { currentTarget: input }) => {
      const [file] = input.files;
      // Or else the same photo could not be chosen again.
      input.value = "";
      if (file) this.#run("photo", target, () => fitted(file));
    };
    const choose = (/** @type {any} */ event) => job || event.currentTarget.parentNode.querySelector("input").click();
    const standing = { opening: "Opening the microphone…", recording: "Recording", reading: "Reading it…" };
    return h(
      "div.capture.small",
      { class: job && "active" },
      offered("voice") &&
        job?.kind !== "photo" &&
        h(
          "button",
          {
            type: "button",
            class: recording ? "primary" : "quiet",
            "aria-label": recording ? "Stop recording" : named("Speak"),
            "aria-disabled": Boolean(job) && !recording,
            onclick: speak,
          },
          icon("voice"),
          recording ? "Stop" : "Speak",
        ),
      offered("photo") &&
        job?.kind !== "voice" && [
          h(
            "button.quiet",
            { type: "button", "aria-label": named("Photo"), "aria-disabled": Boolean(job), onclick: choose },
            icon("camera"),
            "Photo",
          ),
          h("input", { type: "file", accept: "image/*", hidden: true, onchange }),
        ],
      recording && h("span.dot.bad.busy"),
      h("span.muted", { "aria-live": "polite" }, job && standing[job.stage]),
      recording && h("span.timer", { role: "timer" }, `${clock(job.seconds)} of ${clock(MAX_RECORDING_SECS)}`),
      job && h("button.quiet", { type: "button", onclick: () => this.#drop() }, "Cancel"),
    );
  }
}
