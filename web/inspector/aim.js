// Keeps a click from landing on a button that has just taken another's place, as when a card is answered elsewhere.

/** The buttons of cards, effects and waits, and those that act on a whole tree, room or unit. */
const GUARDED = "main :is(.ask, .assignment, .heading) button:not(.inline)";
/** A click that comes sooner than this after a button appeared or moved was aimed at something else. In milliseconds. */
const SETTLE = 600;
/** A smaller shift, in pixels, leaves the pointer on the same button. */
const MIN_SHIFT = 4;
/** For this many milliseconds after a press, the person expects the pressed button to give way to the next. */
const OWN_CHANGE = 5_000;

/**
 * Gives a function through which every redraw must go. The keyboard needs no guard, since focus stays with its element.
 * @param {() => void} refused Called for each click that is stopped.
 * @returns {(redraw: () => void) => void}
 */
export function guardClicks(refused) {
  /** @type {{x: number, y: number} | null} */
  let pointer = null;
  /** The button at which the person is pointing. @type {Element | null} */
  let aimed = null;
  /** A button that replaced `aimed` under a resting pointer. @type {Element | null} */
  let intruder = null;
  /** @type {{button: Element, at: number} | null} */
  let pressed = null;
  /** @type {WeakMap<Element, number>} */
  const timers = new WeakMap();

  /** @param {EventTarget | null} target */
  const buttonAt = (target) => (target instanceof Element ? target.closest(GUARDED) : null);

  /** @param {Element} button */
  function unsettle(button) {
    clearTimeout(timers.get(button));
    button.setAttribute("aria-disabled", "true");
    timers.set(
      button,
      setTimeout(() => button.removeAttribute("aria-disabled"), SETTLE),
    );
  }

  addEventListener("pointermove", (event) => {
    // A finger rests on nothing between its taps.
    pointer = event.pointerType === "touch" ? null : { x: event.clientX, y: event.clientY };
    const button = buttonAt(event.target);
    if (intruder && button === intruder) return;
    aimed = button;
    intruder = null;
  });

  /** @param {MouseEvent} event */
  function onclick(event) {
    const button = buttonAt(event.target);
    if (!button || event.detail === 0) return;
    // The second half of a double click is never a decision of its own.
    const isRepeat = event.detail > 1 && button.closest(".ask");
    if (isRepeat || button === intruder || button.hasAttribute("aria-disabled")) {
      event.preventDefault();
      event.stopPropagation();
      if (isRepeat) return;
      refused();
    } else {
      pressed = { button, at: performance.now() };
    }
    aimed = button;
    intruder = null;
  }
  addEventListener("click", onclick, { capture: true });

  const places = () =>
    new Map([...document.querySelectorAll(GUARDED)].map((button) => [button, button.getBoundingClientRect()]));

  return (redraw) => {
    const before = places();
    redraw();
    for (const [button, { x, y }] of places()) {
      const was = before.get(button);
      if (!was || Math.hypot(x - was.x, y - was.y) >= MIN_SHIFT) unsettle(button);
    }
    const under = pointer && buttonAt(document.elementFromPoint(pointer.x, pointer.y));
    if (!under || under === aimed) return;
    const expected = pressed?.button === aimed && performance.now() - pressed.at < OWN_CHANGE;
    if (aimed && !expected) intruder = under;
    // Someone who works down a list of cards leaves the pointer on each next one. Elsewhere it rests by chance.
    else aimed = under.closest(".ask") ? under : null;
  };
}
