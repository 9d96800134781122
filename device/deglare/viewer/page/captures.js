// The last captures: a strip of them, and one shown large with its verdict, its hidden regions and what was read.

import { address, arrange, byId, clock, element, fill, sentence, setText, svgElement } from "./dom.js";
import { closeUnlessAmong, enlarge } from "./zoom.js";

const ADVICE = new Map([
  ["glare", "glare hides the marked text; shift the document"],
  ["covered", "a hand or another thing hides print"],
  ["blur", "the print is blurred"],
  ["motion", "the document moved"],
  ["too_dark", "the picture is too dark"],
  ["cut_off", "part of the document is outside the picture"],
  ["no_document", "no document was found"],
  ["failed", "the kiosk could not process it"],
  ["too_large", "the image is too large for the broker"],
]);

const inspected = new Map(); // kiosk → the capture that the user chose; without one, the newest is shown
let thumbnails = new Map(); // kept, since an image that may not be cached would be fetched again
let shown = {};
let reachedFor = null;

export const advice = ({ reasons }) =>
  reasons.map((reason) => ADVICE.get(reason) ?? reason.replaceAll("_", " ")).join("; ");
const imageAddress = (kiosk, { sha256 }) => address("image", { kiosk: kiosk.id, sha256 });
const placeholder = (text) => element("span", { className: "picture empty" }, text);

/** The image under its unrecovered regions. Both are fitted to the same box, so they stay aligned. */
function picture(kiosk, capture) {
  if (!capture.sha256) return placeholder("No image");
  const image = element("img", { src: imageAddress(kiosk, capture), alt: `Capture ${capture.sequence}` });
  const marks = svgElement("svg", { "aria-hidden": true });
  image.onload = () => {
    marks.setAttribute("viewBox", `0 0 ${image.naturalWidth} ${image.naturalHeight}`);
    marks.append(...capture.unrecovered.map(([x, y, width, height]) => svgElement("rect", { x, y, width, height })));
  };
  return element("span", { className: "picture" }, image, marks);
}

function inspect(capture) {
  reachedFor = null;
  if (capture) inspected.set(shown.kiosk.id, capture.id);
  else inspected.delete(shown.kiosk.id);
  showCaptures(shown.kiosk);
}

function thumbnail(kiosk, capture) {
  const number = capture.items > 1 ? `${capture.sequence} · ${capture.item}/${capture.items}` : `${capture.sequence}`;
  const label = element("span", { className: `dot ${capture.verdict}` }, number);
  const title = `Capture ${capture.sequence}: ${capture.verdict}`;
  const properties = { onclick: () => inspect(capture), title, ariaLabel: title };
  return element("button", properties, picture(kiosk, capture), label);
}

function facts({ sequence, item, items, time, dpi, blank, transaction }) {
  const parts = [`No. ${sequence}`, items > 1 && `item ${item} of ${items}`, blank && "blank", transaction];
  return [...parts, clock(time), dpi && `${Math.round(dpi)} dpi`].filter(Boolean).join(" · ");
}

/** Each as its name and its text. */
function readings({ barcodes, mrz }) {
  const { type, lines, valid, ...fields } = mrz ?? {};
  return [
    ...(mrz ? [[`${type}, ${valid ? "valid" : "not valid"}`, lines.join("\n")]] : []),
    ...Object.entries(fields)
      .filter(([, value]) => value && typeof value === "string")
      .map(([key, value]) => [sentence(key.replaceAll("_", " ")), value]),
    ...(barcodes ?? []).map(({ format, text }) => [format, text]),
  ];
}

function showChosen(kiosk, capture, otherwise) {
  const read = readings(capture ?? {});
  byId("read").hidden = !read.length;
  fill(byId("read"), read, () => read.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
  setText(byId("capture-facts"), capture ? facts(capture) : "");
  byId("verdict").hidden = !capture;
  byId("save").hidden = byId("enlarge").disabled = !capture?.sha256;
  fill(byId("enlarge"), [kiosk?.id, capture?.id, otherwise], () => {
    if (!capture) return [placeholder(otherwise)];
    const ok = capture.verdict === "ok";
    byId("verdict").className = capture.verdict;
    byId("verdict").replaceChildren(element("strong", {}, ok ? "OK" : "Retake"), ok ? "ready for OCR" : advice(capture));
    byId("save").href = imageAddress(kiosk, capture);
    return [picture(kiosk, capture)];
  });
}

export function showCaptures(kiosk) {
  const captures = kiosk?.captures ?? [];
  const held = captures.some(({ id }) => id === reachedFor) ? reachedFor : null;
  const chosenId = inspected.get(kiosk?.id) ?? held;
  const capture = chosenId ? captures.find(({ id }) => id === chosenId) : captures[0];
  shown = { kiosk, capture };
  thumbnails = new Map(captures.map((each) => [each.id, thumbnails.get(each.id) ?? thumbnail(kiosk, each)]));
  for (const [id, button] of thumbnails) button.ariaPressed = String(id === capture?.id);
  arrange(byId("strip"), [...thumbnails.values()]);
  byId("newest").hidden = !inspected.has(kiosk?.id);
  showChosen(kiosk, capture, chosenId ? "That capture is no longer kept." : "Captures will appear here.");
  closeUnlessAmong([...thumbnails.keys()]);
}

byId("enlarge").onclick = () => {
  inspect(shown.capture);
  enlarge(shown.capture.id, picture(shown.kiosk, shown.capture));
};
// Reaching for Save holds the capture, so that a new one cannot slip in before the click.
byId("save").onpointerenter = byId("save").onfocus = () => (reachedFor = shown.capture?.id);
byId("save").onpointerleave = byId("save").onblur = () => (reachedFor = null);
byId("newest").onclick = () => inspect(null);
