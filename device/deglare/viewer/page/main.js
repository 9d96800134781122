// Polls the viewer for the fleet's state, and hands the chosen kiosk's to each part of the page.

import { showCaptures } from "./captures.js";
import { address, byId, element, fill, sentence, setText, sleep } from "./dom.js";
import { showHealth } from "./health.js";
import { hasFreshFrame, showLive } from "./live.js";

const ACTIVITIES = { starting: "Starting", capturing: "Capturing…", paused: "Paused", waiting: "No camera" };

let fleet = null; // null while the viewer itself does not answer
let chosenId = new URLSearchParams(location.hash.slice(1)).get("kiosk");
let capturing = false;

/** Why nothing current is known of this kiosk, as a headline and a detail; null if all is well. */
function absence(kiosk) {
  if (!fleet) return ["The viewer has stopped", "Start it again, and open the address that it prints."];
  if (fleet.broker.problem) return ["The broker is away", `${sentence(fleet.broker.problem)}. Trying again.`];
  if (!kiosk) return ["No kiosk yet", `None has reported to ${fleet.broker.url}, or this account may not see it.`];
  if (kiosk.presence === "offline") return [`${kiosk.id} is offline`, "It will show here as soon as it is back."];
  if (kiosk.presence === "silent") return [`${kiosk.id} has gone silent`, "It is connected, but sends no status."];
  return null;
}

function whyNoPicture({ state, faults }) {
  if (state === "paused") return ["Paused", "The resume command starts it again."];
  if (state === "starting") return ["Starting", "A new model's first start can take minutes."];
  const cause = faults.map((fault) => sentence(fault.message)).join(" ");
  if (state === "waiting") return ["The camera gives no frames", cause];
  return hasFreshFrame() || state === "capturing" ? null : ["Waiting for frames", cause];
}

function health(kiosk) {
  if (absence(kiosk)) return "bad";
  return kiosk.status.faults.length ? "warn" : "good";
}

function showTabs(kiosks) {
  const tabs = kiosks.map((kiosk) => [kiosk.id, health(kiosk), kiosk.id === chosenId]);
  fill(byId("kiosks"), tabs, () =>
    tabs.map(([id, state, chosen]) => {
      const properties = { className: `dot ${state}`, ariaPressed: String(chosen), onclick: () => choose(id) };
      return element("button", properties, id);
    }),
  );
}

function choose(id) {
  chosenId = id;
  history.replaceState(null, "", `#${new URLSearchParams({ kiosk: id })}`);
  byId("capture-problem").hidden = true;
  show();
}

function show() {
  const kiosks = fleet?.kiosks ?? [];
  const kiosk =
    kiosks.find(({ id }) => id === chosenId) ?? kiosks.find(({ presence }) => presence === "online") ?? kiosks[0];
  chosenId = kiosk?.id ?? chosenId;
  const away = absence(kiosk);
  const status = away ? null : kiosk.status;

  showTabs(kiosks);
  showLive(away ? null : kiosk);
  showCaptures(kiosk);
  showHealth(status, kiosk?.events ?? []);

  const notice = away ?? whyNoPicture(status);
  byId("notice").hidden = !notice;
  fill(byId("notice"), notice ?? ["", ""], ([headline, detail]) => [
    element("strong", {}, headline),
    element("span", {}, detail),
  ]);
  const placed = status?.placement_id ? "Document in place" : "Place a document";
  setText(byId("activity"), status ? (ACTIVITIES[status.state] ?? placed) : "");
  setText(byId("broker"), fleet?.broker.url ?? "");
  byId("broker").className = `dot ${fleet && !fleet.broker.problem ? "good" : "bad"}`;
  byId("capture").disabled = Boolean(away) || capturing;
  document.title = kiosk ? `${kiosk.id} · Deglare` : "Deglare";
}

byId("capture").onclick = async () => {
  capturing = true;
  show();
  const request = { method: "POST", headers: { "X-Deglare-Viewer": "1" } };
  const { problem } = await fetch(address("capture", { kiosk: chosenId }), request)
    .then((response) => response.json())
    .catch(() => ({ problem: "the viewer has stopped" }));
  setText(byId("capture-problem"), `No capture: ${problem}`);
  byId("capture-problem").hidden = !problem;
  capturing = false;
  show();
};

for (;;) {
  fleet = await fetch("state", { signal: AbortSignal.timeout(10_000) })
    .then((response) => response.json())
    .catch(() => null);
  show();
  await sleep(400);
}
