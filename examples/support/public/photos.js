// Photos on their way into a message, and out of one.

/** @typedef {{mimeType: string, value: string}} Photo */

const MAX_SIDE = 1568;

/** Scales a photo to what every provider takes. That also drops its EXIF data, such as where it was taken. */
export async function readPhoto(/** @type {File} */ file) {
  const bitmap = await createImageBitmap(file);
  const scale = Math.min(1, MAX_SIDE / Math.max(bitmap.width, bitmap.height));
  const canvas = document.createElement("canvas");
  canvas.width = Math.ceil(bitmap.width * scale);
  canvas.height = Math.ceil(bitmap.height * scale);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  // What is transparent would turn black in a JPEG.
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return { mimeType: "image/jpeg", value: canvas.toDataURL("image/jpeg", 0.85).replace(/^.*,/, "") };
}

/** @type {Map<string, string>} */
const urls = new Map();

/** @param {Photo} photo */
export function photoUrl({ mimeType, value }) {
  if (!urls.has(value)) {
    const bytes = Uint8Array.from(atob(value), (character) => character.charCodeAt(0));
    urls.set(value, URL.createObjectURL(new Blob([bytes], { type: mimeType })));
  }
  return urls.get(value);
}
