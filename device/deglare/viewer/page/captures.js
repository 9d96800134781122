// The last captures: a strip of them, and one shown large with its verdict and unrecovered regions.

import { address, byId, clock, element, fill, setText } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const ADVICE = new Map([
  ["glare", "glare hides the marked text; shift the document"],
  ["blur", "the print is blurred"],
  ["motion", "the document moved"],
  ["too_dark", "the picture is too dark"],
  ["cut_off", "part of the document is outside the picture"],
  ["no_document", "no document was found"],
  ["too_large", "the image is too large for the broker"],
]);

let newestId = null;
let chosenId = null;
let thumbnails = new Map(); // kept, since an image that may not be cached would be fetched again

const imageAddress = (kiosk, { sha256 }) => address("image", { kiosk: kiosk.id, sha256 });

function svgElement(tag, attributes) {
  const node = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** The image under its unrecovered regions. Both are fitted to the same box, so they stay aligned. */
function picture(kiosk, capture) {
  if (!capture.sha256) return element("span", { className: "picture empty" }, "No image");
  const image = element("img", { src: imageAddress(kiosk, capture), alt: `Capture ${capture.sequence}` });
  const marks = svgElement("svg", { "aria-hidden": true });
  image.onload = () => {
    marks.setAttribute("viewBox", `0 0 ${image.naturalWidth} ${image.naturalHeight}`);
    marks.append(...capture.unrecovered.map(([x, y, width, height]) => svgElement("rect", { x, y, width, height })));
  };
  return element("span", { className: "picture" }, image, marks);
}

function thumbnail(kiosk, capture) {
  const onclick = () => {
    chosenId = capture.id;
    for (const [id, button] of thumbnails) button.ariaPressed = String(id === chosenId);
    showChosen(kiosk, capture);
  };
  const label = element("span", { className: `dot ${capture.verdict}` }, `${capture.sequence}`);
  const title = `Capture ${capture.sequence}: ${capture.verdict}`;
  return element("button", { onclick, title, ariaLabel: title }, picture(kiosk, capture), label);
}

function showChosen(kiosk, capture) {
  byId("verdict").hidden = !capture;
  byId("save").hidden = !capture?.sha256;
  const facts = capture ? [`No. ${capture.sequence}`, clock(capture.time)] : [];
  if (capture?.dpi) facts.push(`${Math.round(capture.dpi)} dpi`);
  setText(byId("capture-facts"), facts.join(" · "));

  fill(byId("chosen"), [kiosk?.id, capture?.id], () => {
    if (!capture) return [element("span", { className: "picture empty" }, "Captures will appear here.")];
    const ok = capture.verdict === "ok";
    const reasons = capture.reasons.map((reason) => ADVICE.get(reason) ?? reason).join("; ");
    byId("verdict").className = capture.verdict;
    byId("verdict").replaceChildren(element("strong", {}, ok ? "OK" : "Retake"), ok ? "ready for OCR" : reasons);
    Object.assign(byId("save"), { href: imageAddress(kiosk, capture), download: `capture-${capture.sequence}` });
    const onclick = () => {
      byId("enlarged").replaceChildren(picture(kiosk, capture));
      byId("enlarged").showModal();
    };
    return [element("button", { onclick, title: "Enlarge", disabled: !capture.sha256 }, picture(kiosk, capture))];
  });
}

export function showCaptures(kiosk) {
  const captures = kiosk?.captures ?? [];
  if (captures[0]?.id !== newestId) chosenId = newestId = captures[0]?.id;
  const chosen = captures.find(({ id }) => id === chosenId) ?? captures[0];
  thumbnails = new Map(captures.map((each) => [each.id, thumbnails.get(each.id) ?? thumbnail(kiosk, each)]));
  for (const [id, button] of thumbnails) button.ariaPressed = String(id === chosen.id);
  fill(byId("strip"), [...thumbnails.keys()], () => thumbnails.values());
  showChosen(kiosk, chosen);
}

byId("enlarged").onclick = () => byId("enlarged").close();
byId("enlarged").onclose = () => byId("enlarged").replaceChildren();
