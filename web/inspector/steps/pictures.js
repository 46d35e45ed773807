// The pictures in a tool's result.

import { h } from "../../shared/dom.js";

/** @typedef {{media_type: string, base64: string}} Picture */

/** A worker's step may hold anything, and an SVG could run a script. */
const MEDIA_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** Null unless a step's output is a text with pictures. @param {any} output @returns {{text: string, images: Picture[]} | null} */
export function resultWithPictures(output) {
  const isPicture = (/** @type {any} */ image) =>
    MEDIA_TYPES.includes(image?.media_type) &&
    /^[A-Za-z0-9+/]+={0,2}$/.test(image.base64) &&
    image.base64.length % 4 === 0;
  return typeof output?.text === "string" && Array.isArray(output.images) && output.images.every(isPicture)
    ? output
    : null;
}

/** An address for an `img`, which its caller must revoke. @param {Picture} picture */
export function addressOf({ media_type, base64 }) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return URL.createObjectURL(new Blob([bytes], { type: media_type }));
}

/** The addresses of the pictures that were last drawn. One step is open at a time. @type {string[]} */
let addresses = [];

/** @param {Picture[]} pictures */
export function picturesView(pictures) {
  for (const address of addresses) URL.revokeObjectURL(address);
  addresses = pictures.map(addressOf);
  return addresses.map((src, n) => h("img.result-picture", { src, alt: `Image ${n + 1} of the result` }));
}
