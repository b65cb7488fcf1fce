// Turns that were refused before they were stored. The log has nothing of them.

import { counted, h, time } from "./dom.js";

const SHOWN = 3;

/** `link` names each one's session, where they are of several. */
export function refusalCard(refusals, link) {
  if (!refusals.length) return null;
  const line = (one) => h("p.problem",
    h("small", link && [link(one), " · "], [time(one.at), one.after ? `after turn ${one.after}` : "its first turn", one.turn_id].filter(Boolean).join(" · ")),
    `${one.error.type}: ${one.error.message}`);
  const rest = refusals.slice(SHOWN);
  return h("section.card",
    h("header", h("h2", "Refused turns"), h("span.soft", "their messages were not stored")),
    refusals.slice(0, SHOWN).map(line),
    rest.length && h("details", h("summary", counted(rest.length, "earlier one")), rest.map(line)));
}
