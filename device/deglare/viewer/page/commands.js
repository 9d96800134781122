// The Capture and Pause buttons. What is under way, and what failed, is kept for each kiosk.

import { address, byId, setText } from "./dom.js";

const PROBLEM_SHOWN_MS = 15_000;
const FAILURES = { capture: "No capture", pause: "Not paused", resume: "Not resumed" };

const underWay = new Set(); // as "button kiosk"
const problems = new Map();
let shown = null;

/** A failure is out of date once the kiosk has captured, or has been paused or resumed. */
const situation = ({ status }) => `${status.sequence} ${status.state === "paused"}`;

async function give(button, action) {
  if (byId(button).ariaDisabled === "true") return;
  const kiosk = shown;
  underWay.add(`${button} ${kiosk.id}`);
  problems.delete(kiosk.id);
  showCommands(shown);
  const request = { method: "POST", headers: { "X-Deglare-Viewer": "1" } };
  const { problem } = await fetch(address(action, { kiosk: kiosk.id }), request)
    .then((response) => response.json())
    .catch(() => ({ problem: "the viewer has stopped" }));
  underWay.delete(`${button} ${kiosk.id}`);
  const until = performance.now() + PROBLEM_SHOWN_MS;
  if (problem) problems.set(kiosk.id, { text: `${FAILURES[action]}: ${problem}`, during: situation(kiosk), until });
  showCommands(shown);
}

/** With null, for a kiosk that is away. The buttons are never truly disabled, which would drop their focus. */
export function showCommands(kiosk) {
  shown = kiosk;
  for (const button of ["capture", "pause"]) {
    byId(button).ariaDisabled = String(!kiosk || underWay.has(`${button} ${kiosk.id}`));
  }
  setText(byId("pause"), kiosk?.status.state === "paused" ? "Resume" : "Pause");
  const old = problems.get(kiosk?.id);
  if (old && (old.during !== situation(kiosk) || performance.now() > old.until)) problems.delete(kiosk.id);
  setText(byId("capture-problem"), problems.get(kiosk?.id)?.text ?? "");
  byId("capture-problem").hidden = !problems.has(kiosk?.id);
}

byId("capture").onclick = () => give("capture", "capture");
byId("pause").onclick = () => give("pause", shown?.status.state === "paused" ? "resume" : "pause");
