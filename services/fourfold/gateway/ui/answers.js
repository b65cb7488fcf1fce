// The answers to the two forms.

import { counted, h, number, table } from "./dom.js";

const FIGURES = [
  ["Failed turns", "failed"],
  ["Input tokens", "tokens", true],
  ["Cost", "cost", true],
  ["Rewrites", "rewrites"],
  ["Values lost", "values_lost"],
];

/** A turn that fails sends nothing, so beside new failures no figure is a saving. */
export function comparison({ before, after, newly_failed, lost, caveats }) {
  const row = ([label, key, relative]) => {
    const gap = newly_failed && key !== "failed" ? 0 : after[key] - before[key];
    const size = relative && before[key] ? `${Math.abs((100 * gap) / before[key]).toFixed(1)}%` : number(Math.abs(gap));
    return [label, number(before[key]), number(after[key]), gap && h(gap > 0 ? "span.worse" : "span.better", (gap > 0 ? "+" : "−") + size)];
  };
  return [
    newly_failed && h("p.problem", h("b", `${counted(newly_failed, "turn")} would fail. `), caveats[0], " A failed turn sends nothing, so a lower figure is no saving."),
    table(["", ">Recorded", ">What if", ">Change"], FIGURES.map(row)),
    h("p.soft", `Replies reused ${number(before.values_used)} exact values.`, lost.length && ` Newly lost: ${lost.join(", ")}`),
    caveats.slice(newly_failed ? 1 : 0).map((caveat) => h("p.warning", caveat)),
  ];
}

export function explanation({ turn, stored, stored_count, in_window, shown, partial, causes }) {
  const place = (label) => (one) => [
    h("dt", label),
    h("dd", [`turn ${number(one.turn)}`, one.ref, one.where, one.inside && `only within ${one.inside}`].filter(Boolean).join(", "), h("pre.soft", one.excerpt)),
  ];
  const more = stored_count - stored.length;
  return [
    h(in_window ? "p.better" : "p.worse", `It is ${in_window ? "" : "not "}in the window of turn ${number(turn)}${!in_window && partial.length ? ", except as a part of a longer value" : ""}.`),
    !(stored.length || shown.length || causes.length) && h("p.soft", "This session had not stored it by then, and that turn's searches did not find it."),
    h("dl.moves",
      shown.map(place("shown")),
      partial.map(place("partial")),
      causes.map((cause) => [h("dt", cause.move), h("dd", `turn ${number(cause.turn)}: ${cause.detail}`)]),
      stored.map(place("stored")),
      more && [h("dt", "stored"), h("dd.soft", `in ${number(more)} more places`)]),
  ];
}
