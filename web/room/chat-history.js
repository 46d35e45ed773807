// The lines of a chat room that this page holds: the feed's latest, after any older ones that it has seen or loaded.

/** @typedef {import("../shared/room-types.js").ChatLine} ChatLine */

/** While the reader is at the newest line, older ones than these are let go. */
const MAX_LINES_KEPT = 300;

export class ChatHistory {
  /** Oldest first. @type {ChatLine[]} */
  lines = [];
  /** Whether the room may have lines before the first of `lines`. */
  hasOlder = true;
  /** @type {"idle" | "loading" | "failed"} */
  status = "idle";

  /** @param {import("./sitting.js").Seen} seen */
  constructor(seen) {
    this.seen = seen;
  }

  /** Takes in the feed's latest lines. @param {boolean} atNewest */
  update(atNewest) {
    const { chat, phase } = this.seen.state.room;
    const latest = chat?.lines ?? [];
    const joinsAt = this.lines.findIndex(({ seq }) => seq === latest[0]?.seq);
    // After a long absence there may be a gap before the latest lines, so the older ones are loaded afresh.
    if (joinsAt < 0) this.hasOlder = true;
    const older = this.lines.slice(0, Math.max(joinsAt, 0)).filter((line) => !(line.private && phase === "ended"));
    this.lines = [...older, ...latest];
    if (atNewest && this.lines.length > MAX_LINES_KEPT) {
      this.lines = this.lines.slice(-MAX_LINES_KEPT);
      this.hasOlder = true;
    }
  }

  async loadOlder() {
    const before = this.lines[0]?.seq;
    if (this.status === "loading" || !this.hasOlder || !before) return;
    this.status = "loading";
    this.seen.redraw();
    /** @type {{lines: ChatLine[], next: number | null} | null} */
    const page = await this.seen.api.get("v1/room/lines", { before }).catch(() => null);
    this.status = page ? "idle" : "failed";
    if (page && this.lines[0]?.seq === before) {
      this.lines = [...page.lines, ...this.lines];
      this.hasOlder = page.next !== null;
    }
    this.seen.redraw();
  }
}
