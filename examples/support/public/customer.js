// The customer's page: their conversations, and the one that is open.

import { ChatClient } from "wardroom/chat.js";
import { eachFrame, h, render, submitted } from "wardroom/dom.js";
import { photoUrl, readPhoto } from "./photos.js";
import { transcript } from "./transcript.js";

const SUGGESTIONS = ["Where is my order?", "Something arrived broken", "I would like a refund"];

/** @type {{name?: string, demoCustomers: {id: string, name: string}[]}} */
const session = await (await fetch("api/session")).json();
const client = new ChatClient({
  bot: "support",
  getToken: async () => (await (await fetch("api/token", { method: "POST" })).json()).token,
});

/** @type {ReturnType<ChatClient["open"]>} */
let chat;
/** @type {import("wardroom/chat.js").ChatState} */
let state;
/** @type {import("wardroom/chat.js").Thread[]} */
let threads = [];
/** The photo that goes with the next message. @type {import("./photos.js").Photo | undefined} */
let photo;
let trouble = "";
let isListOpen = false;

const redraw = eachFrame(() => render(document.body, session.name ? chatPage() : signInPage()));

/** The address holds the conversation's name, so a reload comes back to it. */
function openConversation() {
  if (!location.hash) history.replaceState(null, "", `#${crypto.randomUUID()}`);
  chat?.close();
  state = { messages: [], unsent: [], interrupts: [], working: false, status: "connecting" };
  trouble = "";
  isListOpen = false;
  chat = client.open({
    threadId: location.hash.slice(1),
    onChange(now) {
      if (now.unsent.length < state.unsent.length || now.status !== state.status) listConversations();
      state = now;
      redraw();
    },
  });
  redraw();
}

async function listConversations() {
  ({ threads } = await client.threads().catch(() => ({ threads })));
  redraw();
}

/** @param {Error} error */
function showTrouble(error) {
  trouble = "code" in error && error.code === "over_budget" ? "You have reached today's limit." : error.message;
  redraw();
}

const messageBox = () => /** @type {HTMLTextAreaElement} */ (document.querySelector("textarea"));

function send(text = messageBox().value.trim()) {
  const sent = photo;
  if (!text && !sent) return;
  chat.send(text, sent ? [sent] : []).catch((error) => {
    // A message that was refused goes back into the box.
    messageBox().value = `${text}\n${messageBox().value}`.trim();
    photo ??= sent;
    showTrouble(error);
  });
  if (text === messageBox().value.trim()) messageBox().value = "";
  trouble = "";
  setPhoto(undefined);
  document.querySelector(".scroller")?.scrollTo(0, 0);
}

/** @param {typeof photo} chosen */
function setPhoto(chosen) {
  photo = chosen;
  redraw();
}

/** A stand-in for real sign-in, as in backend.mjs. @param {string} id */
function signIn(id) {
  // biome-ignore lint/suspicious/noDocumentCookie: not every browser has the Cookie Store API
  document.cookie = `demo_customer=${id}; SameSite=Strict`;
  location.assign("./");
}

/** @param {string} look @param {string} label @param {() => unknown} onclick */
const button = (look, label, onclick, props = {}) =>
  h("button", { type: "button", class: look, onclick, ...props }, label);

function signInPage() {
  return h(
    "main.doorway",
    null,
    h(
      "div.card.stack",
      null,
      h("p.logo", null, "Kettle & Co"),
      h("h1", null, "Who are you today?"),
      h("p.notice.brass.small", null, "A stand-in for your product's own sign-in. This demo has no passwords."),
      session.demoCustomers.map(({ id, name }) => button("", name, () => signIn(id))),
    ),
  );
}

function chatPage() {
  const { messages, unsent, interrupts, working, status, refusal } = state;
  const isEmpty = status === "live" && messages.length + unsent.length === 0;
  function toggleList() {
    isListOpen = !isListOpen;
    redraw();
  }
  return h(
    "div.app",
    { class: isListOpen && "listing" },
    h(
      "header",
      null,
      h("h1.logo.grow", null, "Kettle & Co"),
      h("span.small.muted.wide-only", null, `${session.name} (demo)`),
      button("quiet narrow-only", "Chats", toggleList, { "aria-expanded": isListOpen }),
      button("quiet", "Sign out", () => signIn("")),
    ),
    conversationList(),
    h(
      "main",
      null,
      h(
        "div.scroller",
        { tabindex: 0, role: "log", "aria-label": "Messages", "aria-busy": working },
        h(
          "div.messages",
          null,
          isEmpty && welcome(),
          transcript(state),
          interrupts.map(interruptCard),
          working && h("p.typing.busy", { "aria-hidden": true }, "•••"),
        ),
      ),
      h(
        "footer",
        null,
        h("div", { role: "status" }, status === "reconnecting" && h("p.notice.brass.small", null, "Reconnecting…")),
        (refusal || trouble) && h("p.notice.bad.small", { role: "alert" }, refusal?.message ?? trouble),
        composer(),
      ),
    ),
  );
}

function conversationList() {
  const links = threads.map(({ name, title }) => {
    const current = `#${name}` === location.hash && "page";
    return h("a.clip", { key: name, href: `#${name}`, "aria-current": current }, title || "A photo");
  });
  return h("nav", { "aria-label": "Conversations" }, h("a.button", { href: "#" }, "New conversation"), links);
}

function welcome() {
  const suggestions = SUGGESTIONS.map((text) => button("", text, () => send(text)));
  return h(
    "div.welcome.stack",
    null,
    h("h2", null, `Hello, ${session.name?.split(" ")[0]}. How can we help?`),
    h("p.muted", null, "Our assistant can find your orders. A member of staff checks every refund."),
    h("div.row", null, suggestions),
  );
}

/** The bot asks something. Any typed message answers a question too. */
function interruptCard(/** @type {import("wardroom/chat.js").Interrupt} */ { id, reason, message, metadata }) {
  /** @type {string[]} */
  const choices = reason === "question" ? metadata.card.choices : ["Yes", "No"];
  const answer = (/** @type {string} */ choice) =>
    chat.answer(id, reason === "question" ? choice : choice === "Yes").catch(showTrouble);
  const buttons = choices.map((choice) => button("", choice, () => answer(choice)));
  return h(
    "div.bubble.bot",
    { key: id },
    h("p.words", null, message),
    buttons.length > 0 && h("div.row", null, buttons),
  );
}

function composer() {
  /** @param {{target: HTMLInputElement}} event */
  async function attach({ target }) {
    const file = target.files?.[0];
    target.value = "";
    if (!file) return;
    await readPhoto(file).then(setPhoto, () =>
      showTrouble(new Error("That file is not a photo that this browser can read.")),
    );
  }
  /** @param {KeyboardEvent} event */
  function sendOnEnter(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  }
  return h(
    "form.composer",
    { onsubmit: submitted(() => send()) },
    photo &&
      h(
        "div.attached.row",
        null,
        h("img", { src: photoUrl(photo), alt: "The photo to send" }),
        button("quiet", "Remove", () => setPhoto(undefined)),
      ),
    h("textarea", {
      "aria-label": "Message",
      placeholder: "Write a message",
      rows: 1,
      onkeydown: sendOnEnter,
    }),
    h(
      "label.button.quiet",
      null,
      "Add a photo",
      h("input.unseen", { type: "file", accept: "image/*", onchange: attach }),
    ),
    h("span.grow"),
    state.working && button("", "Stop", () => chat.stop().catch(showTrouble)),
    h("button.primary", { type: "submit" }, "Send"),
  );
}

if (session.name) {
  addEventListener("hashchange", openConversation);
  // An unsent message lives only in this page.
  addEventListener("beforeunload", (event) => state.unsent.length > 0 && event.preventDefault());
  openConversation();
}
redraw();
