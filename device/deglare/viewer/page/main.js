// Polls the viewer for the fleet's state, and hands the chosen kiosk's to each part of the page.

import { advice, showCaptures } from "./captures.js";
import { showCommands } from "./commands.js";
import { arrange, byId, element, fill, sentence, setText, sleep } from "./dom.js";
import { showHealth } from "./health.js";
import { hasFreshFrame, showLive } from "./live.js";

const linkedId = () => new URLSearchParams(location.hash.slice(1)).get("kiosk");

let fleet = null; // null while the viewer itself does not answer
let chosenId = linkedId();
let tabs = new Map();
let revealed = null;

const causes = (status) => (status?.faults ?? []).map((fault) => sentence(fault.message)).join(" ");

/** Why nothing current is known of this kiosk, as a headline and a detail; null if all is well. */
function absence(kiosk) {
  if (!fleet) return ["The viewer has stopped", "Start it again, and open the address that it prints."];
  const { problem, refused, url } = fleet.broker;
  if (problem && refused) return ["The broker refuses the login", `${sentence(problem)}.`];
  if (problem) return ["The broker is away", `${sentence(problem)}. Trying again.`];
  if (!kiosk && chosenId) return [`${chosenId} is not here`, `It has not reported to ${url}.`];
  if (!kiosk) return ["No kiosk yet", `None has reported to ${url}, or this account may not see it.`];
  if (kiosk.presence === "online") return null;
  if (kiosk.status?.state === "stopped" && causes(kiosk.status)) {
    return [`${kiosk.id} stopped on an error`, causes(kiosk.status)];
  }
  if (kiosk.presence === "offline") return [`${kiosk.id} is offline`, "It will show here as soon as it is back."];
  return [`${kiosk.id} has gone silent`, "It sends no status. It may have lost its power or its link."];
}

function whyNoPicture(status) {
  if (status.state === "paused") return ["Paused", "Resume starts it again."];
  if (status.state === "starting") return ["Starting", "A new model's first start can take minutes."];
  if (status.state === "waiting") return ["The camera gives no frames", causes(status)];
  return hasFreshFrame() || status.state === "capturing" ? null : ["Waiting for frames", causes(status)];
}

/** What to tell the document's owner, and its colour. */
function prompt({ status: { platen, placement_id: placement }, captures, events }) {
  if (platen === "empty") return ["Place a document", ""];
  if (platen === "moving") return ["Hold it still", ""];
  const placed = captures.filter((each) => placement && each.placement_id === placement);
  const items = placed.slice(0, placed[0]?.item);
  const failed = items.find(({ verdict }) => verdict !== "ok");
  if (failed) return [sentence(advice(failed)), "warn"];
  const exposed = events.some((each) => each.event === "exposed" && each.placement_id === placement);
  if (items.length || exposed) return ["You may lift it", "good"];
  if (platen === "hand") return ["Take your hand away", "warn"];
  return [platen ? "Hold it still" : "", ""];
}

function showTabs(kiosks) {
  const tab = (id) => element("button", { onclick: () => (location.hash = new URLSearchParams({ kiosk: id })) }, id);
  tabs = new Map(kiosks.map(({ id }) => [id, tabs.get(id) ?? tab(id)]));
  for (const kiosk of kiosks) {
    const health = absence(kiosk) ? "bad" : kiosk.status.faults.length ? "warn" : "good";
    Object.assign(tabs.get(kiosk.id), { className: `dot ${health}`, ariaPressed: String(kiosk.id === chosenId) });
  }
  arrange(byId("kiosks"), [...tabs.values()]);
  const place = `${chosenId} ${tabs.get(chosenId)?.offsetLeft} ${innerWidth}`;
  if (place !== revealed) tabs.get(chosenId)?.scrollIntoView({ block: "nearest", inline: "center" });
  revealed = place;
}

function show() {
  const kiosks = fleet?.kiosks ?? [];
  chosenId ??= (kiosks.find(({ presence }) => presence === "online") ?? kiosks[0])?.id;
  const kiosk = kiosks.find(({ id }) => id === chosenId);
  const away = absence(kiosk);
  const status = away ? null : kiosk.status;

  showTabs(kiosks);
  showLive(away || ["paused", "waiting"].includes(status.state) ? null : kiosk);
  showCommands(away ? null : kiosk);
  showCaptures(kiosk);
  showHealth(status, kiosk?.events ?? []);

  const notice = away ?? whyNoPicture(status);
  byId("notice").hidden = !notice;
  fill(byId("notice"), notice ?? ["", ""], ([headline, detail]) => [
    element("strong", {}, headline),
    element("span", {}, detail),
  ]);
  const [words, colour] = notice ? ["", ""] : prompt(kiosk);
  setText(byId("prompt"), words);
  Object.assign(byId("prompt"), { className: colour, hidden: !words });
  setText(byId("transaction"), status?.transaction ? `Transaction ${status.transaction}` : "");
  setText(byId("broker"), fleet?.broker.url ?? "");
  byId("broker").className = `dot ${fleet && !fleet.broker.problem ? "good" : "bad"}`;
  document.title = chosenId ? `${chosenId} · Deglare` : "Deglare";
}

onhashchange = () => {
  chosenId = linkedId();
  show();
};

for (;;) {
  fleet = await fetch("state", { signal: AbortSignal.timeout(10_000) })
    .then((response) => response.json())
    .catch(() => null);
  show();
  await sleep(250);
}
