// Getting a recording or a photo out of the browser, in a form that the server takes.

/** A JPEG of this size stays under every provider's limit. */
const MAX_SIDE_PIXELS = 2000;

/** @type {Record<string, string>} */
const REFUSALS = {
  NotAllowedError: "The microphone is blocked. Allow it in this site's settings, or type instead.",
  NotFoundError: "This device has no microphone.",
};

/** @typedef {{stop: () => void, sound: Promise<Blob>}} Recording The microphone is released before `sound` settles. */

/** Each error's message is a sentence for a person. @returns {Promise<Recording>} */
export async function record() {
  if (!isSecureContext) throw new Error("A browser records only on a page served over HTTPS, and this one is not.");
  if (!navigator.mediaDevices || !window.MediaRecorder) throw new Error("This browser cannot record.");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(({ name }) => {
    throw new Error(REFUSALS[name] ?? "The microphone could not be opened. Another app may be using it.");
  });
  const release = () => {
    for (const track of stream.getTracks()) track.stop();
  };
  try {
    const recorder = new MediaRecorder(stream);
    /** @type {Blob[]} */
    const parts = [];
    recorder.ondataavailable = ({ data }) => parts.push(data);
    const sound = new Promise((resolve) => {
      recorder.onstop = () => {
        release();
        resolve(new Blob(parts, { type: parts[0]?.type }));
      };
    });
    recorder.start();
    return { stop: () => recorder.stop(), sound };
  } catch {
    release();
    throw new Error("This browser cannot record.");
  }
}

/** Every photo is drawn afresh, which also leaves out where and when it was taken. @param {Blob} file @returns {Promise<Blob>} */
export async function fitted(file) {
  const unreadable = new Error("That file is not a picture that this browser can read.");
  const photo = await createImageBitmap(file).catch(() => Promise.reject(unreadable));
  const scale = Math.min(1, MAX_SIDE_PIXELS / Math.max(photo.width, photo.height));
  const [width, height] = [Math.ceil(photo.width * scale), Math.ceil(photo.height * scale)];
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  // What is transparent would turn black.
  Object.assign(pen, { fillStyle: "white", imageSmoothingQuality: "high" }).fillRect(0, 0, width, height);
  pen.drawImage(photo, 0, 0, width, height);
  photo.close();
  return new Promise((resolve, reject) =>
    canvas.toBlob((jpeg) => (jpeg ? resolve(jpeg) : reject(unreadable)), "image/jpeg", 0.85),
  );
}
