// One capture over the whole page. The wheel, the buttons and + and - zoom it; dragging and the arrow keys pan.

import { byId, setText } from "./dom.js";

const MOST = 16;
const STEP = 1.5;

const [dialog, view, sheet] = ["enlarged", "zoom-view", "zoom-sheet"].map(byId);
let zoom = 1;
let shownId = null;

/** The point at `x`, `y` in the view stays where it is. */
function zoomBy(factor, x = view.clientWidth / 2, y = view.clientHeight / 2) {
  const [before, left, top] = [zoom, view.scrollLeft, view.scrollTop];
  zoom = Math.min(MOST, Math.max(1, zoom * factor));
  sheet.style.setProperty("--zoom", zoom);
  view.scrollTo(((left + x) * zoom) / before - x, ((top + y) * zoom) / before - y);
  setText(byId("zoom-level"), `${zoom.toFixed(1)}×`);
}

export function enlarge(id, picture) {
  shownId = id;
  sheet.replaceChildren(picture);
  dialog.showModal();
  zoomBy(0);
}

/** A capture that the viewer has forgotten must leave the screen too. */
export function closeUnlessAmong(ids) {
  if (dialog.open && !ids.includes(shownId)) dialog.close();
}

view.onwheel = (event) => {
  event.preventDefault();
  const { left, top } = view.getBoundingClientRect();
  zoomBy(STEP ** (-event.deltaY / 150), event.clientX - left, event.clientY - top);
};
view.onpointermove = ({ pointerType, buttons, movementX, movementY }) => {
  if (pointerType === "mouse" && buttons) view.scrollBy(-movementX, -movementY); // a finger scrolls by itself
};
dialog.onkeydown = ({ key }) => {
  if (["+", "=", "-"].includes(key)) zoomBy(key === "-" ? 1 / STEP : STEP);
};
byId("zoom-in").onclick = () => zoomBy(STEP);
byId("zoom-out").onclick = () => zoomBy(1 / STEP);
byId("zoom-close").onclick = () => dialog.close();
dialog.onclose = () => sheet.replaceChildren();
