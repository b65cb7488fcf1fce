// The list of sessions. It is one stop for Tab, and the arrow keys move within it.

import { address, addressed } from "./address.js";
import { call, region } from "./api.js";
import { button, byId, counted, fill, h, time } from "./dom.js";

const PAGE = 50;
const show = region("sessions");
const links = () => [...byId("sessions").querySelectorAll("a")];
let limit = PAGE, drawn = null;

/** With `keep`, as many are listed as before. */
export function listSessions(keep = false) {
  limit = keep ? limit : PAGE;
  return show(async (element, signal) => {
    const contains = byId("filter").value.trim(), was = drawn;
    drawn = null;
    const [page, { refusals }] = await Promise.all([
      call(["sessions"], { query: { contains, limit }, signal }),
      call(["refusals"], { signal }),
    ]);
    drawn = JSON.stringify([contains, page, refusals]);
    if (drawn === was) return;
    const listed = new Set(page.sessions.map((one) => one.session));
    const unborn = refusals.filter(({ session, after }) =>
      !after && session.toLowerCase().includes(contains.toLowerCase()) && !listed.has(session) && listed.add(session));
    const rows = [
      ...page.sessions.map((one) => [one.updated, one.session, [one.user, counted(one.turns, "turn")].filter(Boolean).join(" · ")]),
      ...unborn.map((one) => [one.at, one.session, h("span.worse", "first turn refused")]),
    ].sort(([a], [b]) => new Date(b) - new Date(a));
    const link = ([at, session, facts]) =>
      Object.assign(h("a", h("b", session), h("small", facts)), { href: address(session), title: `${session}\n${time(at)}` });
    const focused = element.contains(document.activeElement) && document.activeElement.hash;
    const more = () => {
      limit = Math.min(limit * 2, 10000);
      listSessions(true);
    };
    fill(element,
      rows.map(link),
      !rows.length && h("p.empty", contains ? "No session's id holds this, and no user has it as their whole id." : "No sessions yet."),
      page.next && button("link", "Show more", more));
    markSession();
    links().find((one) => one.hash === focused)?.focus();
  });
}

export function markSession() {
  const { session } = addressed(), all = links(), current = session && all.find((link) => link.hash === address(session));
  for (const link of all) {
    link.ariaCurrent = link === current ? "page" : null;
    link.tabIndex = link === (current || all[0]) ? 0 : -1;
  }
}

let typing;
byId("filter").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(listSessions, 200);
};
byId("sessions").onkeydown = (event) => {
  const all = links(), at = all.indexOf(document.activeElement);
  const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 }[event.key];
  if (!all[to]) return;
  event.preventDefault();
  all[to].focus();
};
