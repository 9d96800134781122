// The live picture: raw against cleaned. Frames are fetched one at a time, so a slow browser never lags.

import { clearAid, measure } from "./aid.js";
import { address, byId, fill, sleep, svgElement } from "./dom.js";

const STALE_AFTER_MS = 8000;

const stage = byId("stage");
let kioskId = null;
let drawnAt = -Infinity;

export const hasFreshFrame = () => performance.now() - drawnAt < STALE_AFTER_MS;

/** Follow this kiosk; with null, none. */
export function showLive(kiosk) {
  if (kioskId !== (kiosk?.id ?? null)) {
    kioskId = kiosk?.id ?? null;
    drawnAt = -Infinity;
    stage.classList.remove("lit", "paired");
    for (const canvas of stage.querySelectorAll("canvas")) canvas.getContext("2d").reset();
    clearAid();
  }
  outline(kiosk);
}

/** Mark each item that was captured, for as long as it lies there. */
function outline(kiosk) {
  const { placement_id: placement, frame_size: size } = kiosk?.status ?? {};
  const placed = placement && size ? kiosk.captures.filter((each) => each.placement_id === placement) : [];
  const items = placed.filter((each) => each.corners && each.sequence > placed[0].sequence - placed[0].item);
  if (size) byId("outline").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  fill(byId("outline"), items, () =>
    items.map(({ corners, verdict }) => svgElement("polygon", { points: corners.join(" "), class: verdict })),
  );
}

const decode = (bytes) => createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));

function paint(canvas, bitmap) {
  const { width, height } = bitmap;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
}

async function drawNext(shown) {
  const asked = kioskId;
  const response = await fetch(address("frame", { kiosk: asked, shown }));
  if (response.status !== 200) return sleep(200).then(() => shown);
  const both = await response.arrayBuffer();
  const split = Number(response.headers.get("X-Cleaned-Bytes"));
  const [cleaned, raw] = await Promise.all([
    decode(both.slice(0, split)),
    both.byteLength > split ? decode(both.slice(split)) : null,
  ]);
  if (asked === kioskId) {
    paint(byId("cleaned"), cleaned);
    if (raw) paint(byId("raw"), raw);
    stage.style.setProperty("--aspect", cleaned.width / cleaned.height);
    stage.classList.add("lit");
    stage.classList.toggle("paired", Boolean(raw));
    drawnAt = performance.now();
    measure(cleaned, JSON.parse(response.headers.get("X-Exposure")));
  }
  cleaned.close();
  raw?.close();
  return response.headers.get("X-Frame");
}

async function follow() {
  for (let shown = ""; ; ) {
    // A hidden tab gets no animation frames, so it stops asking, and the kiosk stops sending raw frames.
    await new Promise(requestAnimationFrame);
    if (kioskId === null) await sleep(200);
    else shown = await drawNext(shown).catch(() => sleep(500).then(() => shown));
  }
}

byId("slider").oninput = ({ target }) => stage.style.setProperty("--split", `${target.value}%`);
follow();
