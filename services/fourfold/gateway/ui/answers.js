// The answers to the two forms.

import { h, number, table } from "./dom.js";

const FIGURES = [
  ["Input tokens", "tokens", true],
  ["Cost", "cost", true],
  ["Rewrites", "rewrites"],
  ["Values lost", "values_lost"],
  ["Failed turns", "failed"],
];

export function comparison({ before, after, lost, caveats }) {
  const row = ([label, key, relative]) => {
    const gap = after[key] - before[key];
    const size = relative && before[key] ? `${Math.abs((100 * gap) / before[key]).toFixed(1)}%` : number(Math.abs(gap));
    return [label, number(before[key]), number(after[key]), gap && h(gap > 0 ? "span.worse" : "span.better", (gap > 0 ? "+" : "−") + size)];
  };
  return [
    table(["", ">Recorded", ">What if", ">Change"], FIGURES.map(row)),
    h("p.soft", `Replies reused ${number(before.values_used)} exact values.`, lost.length && ` Newly lost: ${lost.join(", ")}`),
    caveats.map((caveat) => h("p.warning", caveat)),
  ];
}

export function explanation({ turn, stored, stored_count, in_window, shown, causes }) {
  const place = (label) => (one) => [
    h("dt", label),
    h("dd", [`turn ${number(one.turn)}`, one.ref, one.where].filter(Boolean).join(", "), h("pre.soft", one.excerpt)),
  ];
  const more = stored_count - stored.length;
  return [
    h(in_window ? "p.better" : "p.worse", `It is ${in_window ? "" : "not "}in the window of turn ${number(turn)}.`),
    !(stored.length || shown.length || causes.length) && h("p.soft", "This session had not stored it by then, and that turn's searches did not find it."),
    h("dl.moves",
      shown.map(place("shown")),
      causes.map((cause) => [h("dt", cause.move), h("dd", `turn ${number(cause.turn)}: ${cause.detail}`)]),
      stored.map(place("stored")),
      more && [h("dt", "stored"), h("dd.soft", `in ${number(more)} more places`)]),
  ];
}
