// The focus and exposure aid: a loupe, a sharpness meter, a histogram, and clipped pixels in red.

import { byId, setText } from "./dom.js";

const CLIPPED = 250; // JPEG smears a true 255 a little
const EVERY_MS = 200;

const scratch = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
let pointer = [0.5, 0.5];
let sharpest = 0;
let measuredAt = 0;

function pixelsOf(bitmap) {
  Object.assign(scratch.canvas, { width: bitmap.width, height: bitmap.height });
  scratch.drawImage(bitmap, 0, 0);
  return scratch.getImageData(0, 0, bitmap.width, bitmap.height);
}

/** Gradient energy in the middle of the picture, over its brightness so that exposure does not count. */
function sharpness({ data, width, height }) {
  let energy = 0;
  let light = 1;
  for (let y = height >> 2; y < height * 0.75; y++) {
    for (let x = width >> 2; x < width * 0.75; x++) {
      const at = (y * width + x) * 4;
      energy += (data[at + 4] - data[at]) ** 2 + (data[at + width * 4] - data[at]) ** 2;
      light += data[at] ** 2;
    }
  }
  return energy / light;
}

function showFocus(cleaned) {
  const now = sharpness(pixelsOf(cleaned));
  sharpest = Math.max(sharpest, now);
  const share = sharpest ? now / sharpest : 0;
  setText(byId("sharpness"), `${Math.round(share * 100)}%`);
  byId("sharpness-meter").value = share;

  const loupe = byId("loupe");
  const left = Math.round(pointer[0] * (cleaned.width - loupe.width));
  const top = Math.round(pointer[1] * (cleaned.height - loupe.height));
  loupe.getContext("2d").drawImage(cleaned, -left, -top);
}

/** Counts each grey level, and turns `image` into a mask of its clipped pixels. */
function countAndMask({ data }) {
  const counts = new Uint32Array(256);
  for (let at = 0; at < data.length; at += 4) {
    const level = data[at];
    counts[level]++;
    data[at] = 255;
    data[at + 1] = data[at + 2] = 60;
    data[at + 3] = level >= CLIPPED ? 220 : 0;
  }
  return counts;
}

function drawHistogram(counts) {
  const canvas = byId("histogram");
  const pen = canvas.getContext("2d");
  const tallest = Math.max(...counts);
  pen.clearRect(0, 0, canvas.width, canvas.height);
  counts.forEach((count, level) => {
    pen.fillStyle = level >= CLIPPED ? "#ff6b6b" : "#9fb2c4";
    pen.fillRect(level, canvas.height, 1, -canvas.height * Math.sqrt(count / tallest));
  });
}

function showExposure(raw) {
  const image = pixelsOf(raw);
  const counts = countAndMask(image);
  Object.assign(byId("clipped"), { width: raw.width, height: raw.height });
  byId("clipped").getContext("2d").putImageData(image, 0, 0);
  drawHistogram(counts);

  const total = raw.width * raw.height;
  const clipped = counts.slice(CLIPPED).reduce((sum, count) => sum + count) / total;
  let paper = 255; // a card may fill under a tenth of the frame
  for (let brighter = counts[paper]; brighter < total * 0.05; brighter += counts[paper]) paper--;
  const advice = clipped > 0.05 ? "Too bright" : paper < 60 ? "Too dark, or empty" : "Well exposed";
  setText(byId("exposure"), `${advice}: paper at ${paper} of 255, ${(clipped * 100).toFixed(1)}% clipped.`);
}

export function measure(cleaned, raw) {
  if (byId("aid").hidden || performance.now() - measuredAt < EVERY_MS) return;
  showFocus(cleaned);
  if (raw) showExposure(raw);
  else setText(byId("exposure"), "Exposure is judged on raw frames, and none are coming.");
  measuredAt = performance.now();
}

byId("aid-toggle").onclick = ({ target }) => {
  const open = byId("aid").hidden;
  byId("aid").hidden = byId("clipped").hidden = !open;
  target.ariaPressed = String(open);
  sharpest = 0;
};
byId("sharpness-reset").onclick = () => (sharpest = 0);
byId("stage").onpointermove = ({ clientX, clientY, currentTarget }) => {
  const { left, top, width, height } = currentTarget.getBoundingClientRect();
  pointer = [(clientX - left) / width, (clientY - top) / height].map((share) => Math.min(1, Math.max(0, share)));
};
