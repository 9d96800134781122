// The focus and exposure aid: a loupe, a sharpness meter, a histogram, and clipped pixels in red.

import { byId, setText } from "./dom.js";

const EVERY_MS = 200;
const SPAN = 4; // pixels over which an edge is measured
const EDGE = 24; // grey levels; less is noise
const TOO_BRIGHT = 240;
const TOO_DARK = 60;

const scratch = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
let pointer = [0.5, 0.5];
let sharpest = 0;
let measuredAt = 0;

function middleOf(bitmap) {
  const [width, height] = [bitmap.width >> 1, bitmap.height >> 1];
  Object.assign(scratch.canvas, { width, height });
  scratch.drawImage(bitmap, -(width >> 1), -(height >> 1));
  return scratch.getImageData(0, 0, width, height);
}

/** 100 if edges rise within one pixel, and 0 if they take SPAN or more. Null without any edges. */
function sharpness({ data, width, height }) {
  let [steepest, whole, edges] = [0, 0, 0];
  for (const step of [4, 4 * width]) {
    for (let y = 0; y < height - SPAN; y += 2) {
      for (let x = 0; x < width - SPAN; x++) {
        const at = (y * width + x) * 4;
        const rise = Math.abs(data[at + SPAN * step] - data[at]);
        if (rise < EDGE) continue;
        let [most, path] = [0, 0];
        for (let n = 0; n < SPAN; n++) {
          const change = Math.abs(data[at + (n + 1) * step] - data[at + n * step]);
          most = Math.max(most, change);
          path += change;
        }
        steepest += most * rise;
        whole += path * rise;
        edges++;
      }
    }
  }
  return edges < 50 ? null : Math.round((100 * (SPAN * (steepest / whole) - 1)) / (SPAN - 1));
}

function showSharpness(now) {
  sharpest = Math.max(sharpest, now ?? 0);
  setText(byId("sharpness"), `${now ?? "–"}`);
  setText(byId("sharpest"), sharpest ? `best so far ${sharpest}` : "");
  byId("sharpness-meter").value = now ?? 0;
}

function showLoupe(cleaned) {
  const loupe = byId("loupe");
  const left = Math.round(pointer[0] * (cleaned.width - loupe.width));
  const top = Math.round(pointer[1] * (cleaned.height - loupe.height));
  loupe.getContext("2d").drawImage(cleaned, -left, -top);
}

function drawHistogram(counts) {
  const canvas = byId("histogram");
  const pen = canvas.getContext("2d");
  const [tallest, width] = [Math.max(...counts), canvas.width / counts.length];
  pen.reset();
  counts.forEach((count, bin) => {
    pen.fillStyle = bin === counts.length - 1 ? "#ff6b6b" : "#9fb2c4";
    pen.fillRect(bin * width, canvas.height, width, -canvas.height * Math.sqrt(count / tallest));
  });
}

function drawMask(base64) {
  const { width, height } = byId("clipped");
  const [bits, image] = [atob(base64), new ImageData(width, height)];
  for (let at = 0; at < width * height; at++) {
    if (bits.charCodeAt(at >> 3) & (128 >> (at & 7))) image.data.set([255, 60, 60, 200], 4 * at);
  }
  byId("clipped").getContext("2d").putImageData(image, 0, 0);
}

/** The kiosk measures these on the whole mosaic, where a glint may clip one angle of the four. */
function showExposure({ paper, clipped, histogram, mask }) {
  drawHistogram(histogram);
  drawMask(mask);
  const advice = paper > TOO_BRIGHT ? "Too bright" : paper < TOO_DARK ? "Too dark, or empty" : "Well exposed";
  setText(byId("exposure"), `${advice}: paper at ${paper} of 255, ${(clipped * 100).toFixed(1)}% clipped.`);
}

export function measure(cleaned, exposure) {
  if (byId("aid").hidden || performance.now() - measuredAt < EVERY_MS) return;
  showLoupe(cleaned);
  showSharpness(sharpness(middleOf(cleaned)));
  if (exposure) showExposure(exposure);
  else setText(byId("exposure"), "Exposure is judged on raw frames, and none are coming.");
  measuredAt = performance.now();
}

export function clearAid() {
  for (const id of ["loupe", "histogram", "clipped"]) byId(id).getContext("2d").reset();
  sharpest = 0;
  showSharpness(null);
  setText(byId("exposure"), "");
}

byId("aid-toggle").onclick = ({ target }) => {
  const open = byId("aid").hidden;
  byId("aid").hidden = byId("clipped").hidden = !open;
  target.ariaPressed = String(open);
  clearAid();
};
byId("sharpness-reset").onclick = () => (sharpest = 0);
byId("stage").onpointermove = ({ clientX, clientY, currentTarget }) => {
  const { left, top, width, height } = currentTarget.getBoundingClientRect();
  pointer = [(clientX - left) / width, (clientY - top) / height].map((share) => Math.min(1, Math.max(0, share)));
};
