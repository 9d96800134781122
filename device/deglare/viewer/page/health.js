// Faults, readings and the latest events. A reading that is missing shows as a dash, never as 0.

import { byId, clock, element, fill, sentence } from "./dom.js";

const number = (value, unit, digits = 0) => (value == null ? "–" : `${value.toFixed(digits)} ${unit}`);
const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** Each as its name, its value, and a line of detail. */
function readings(status) {
  const zones = Object.entries(status.temperatures ?? {}).sort(([, a], [, b]) => b - a);
  const { fps, dropped, latency_ms: latency, exposure_us: exposure, gain_db: gain, held } = status;
  const owed = Object.entries(status.subscribers ?? {}).filter(([, { owed }]) => owed);
  return [
    ["Frame rate", number(fps, "fps", 1), dropped == null ? "" : `${dropped} skipped`],
    ["Latency", number(latency?.p50, "ms"), latency ? `p99 ${number(latency.p99, "ms")}` : ""],
    ["Model", number(status.model_ms, "ms"), joined(status.backend, status.model)],
    ["Exposure", number(exposure && exposure / 1000, "ms", 1), gain == null ? "" : `gain ${number(gain, "dB")}`],
    ["Temperature", number(zones[0]?.[1], "°C"), joined(...zones.map(([zone, c]) => `${zone} ${number(c, "°C")}`))],
    ["Outbox", number(held?.length, "held"), joined(...owed.map(([name, { owed }]) => `${owed} for ${name}`))],
  ];
}

export function showHealth(status, events) {
  fill(byId("faults"), status?.faults ?? [], (faults) =>
    faults.map(({ code, message }) =>
      element("li", { className: "problem" }, element("strong", {}, code), sentence(message)),
    ),
  );
  fill(byId("readings"), readings(status ?? {}), (all) =>
    all.map(([name, value, detail]) =>
      element(
        "div",
        {},
        element("dt", {}, name),
        element("dd", {}, value),
        element("dd", { className: "note", title: detail }, detail),
      ),
    ),
  );
  fill(byId("events"), events, () =>
    events.map(({ time, event, message }) => {
      const text = message ? `${event}: ${message}` : event.replaceAll("_", " ");
      return element("li", { title: text }, element("time", {}, clock(time)), sentence(text));
    }),
  );
}
