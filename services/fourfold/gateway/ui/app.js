// The page's state lives in its address, so that a session or a turn can be linked to.

import { comparison, explanation } from "./answers.js";
import { call, region } from "./api.js";
import { drawClaims, drawCost, sum } from "./charts.js";
import { CLAIMS, button, byId, counted, fill, h, number, short, time } from "./dom.js";
import { turnPanel } from "./turn.js";

const regions = Object.fromEntries(["sessions", "notice", "turn", "comparison", "explanation"].map((id) => [id, region(id)]));
let session = null, turn = null, turns = 0, rows = [], range = null, loading = false;

const address = (session, turn) => `#${new URLSearchParams({ session, ...(turn && { turn }) })}`;
const select = (wanted) => (location.hash = address(session, Math.max(1, Math.min(wanted, turns || wanted))));

function listSessions(shown = [], before = null) {
  return regions.sessions(async (element, signal) => {
    const page = await call(["sessions"], { query: { contains: byId("filter").value.trim(), before }, signal });
    const all = [...shown, ...page.sessions];
    const link = (one) => {
      const facts = [one.user, counted(one.turns, "turn")].filter(Boolean).join(" · ");
      const element = h("a", h("b", one.session), h("small", facts));
      return Object.assign(element, { href: address(one.session), title: `${one.session}\n${time(one.updated)}` });
    };
    fill(element,
      all.map(link),
      !all.length && h("p.empty", "No sessions."),
      page.next && button("link", "Show more", () => listSessions(all, page.next)));
    markSession();
  });
}

function markSession() {
  for (const link of byId("sessions").querySelectorAll("a")) link.ariaCurrent = link.hash === address(session) ? "page" : null;
}

function draw() {
  if (byId("session").hidden) return;
  const visible = range ? rows.filter((row) => range[0] <= row.turn && row.turn <= range[1]) : rows;
  if (loading && !rows.length) fill(byId("chart"));
  else drawClaims(byId("chart"), visible, turn, { select, zoom });
  drawCost(byId("cost"), rows);
  byId("unzoom").hidden = !range;
  const progress = `reading turn ${number(rows.at(-1)?.turn ?? 1)} of ${number(turns)}`;
  fill(byId("hint"), loading && turns ? progress : "click a turn, or drag to zoom");
  const [cost, everything] = [sum(rows, "cost"), sum(rows, "everything_cost")];
  const figure = (value, label) => h("div", h("dd", value), h("dt", label));
  fill(byId("totals"), rows.length && [
    figure(...counted(rows.length - sum(rows, "failed"), "window").split(" ")),
    figure(...counted(sum(rows, "rewritten"), "rewrite").split(" ")),
    figure(...counted(sum(rows, "warnings"), "warning").split(" ")),
    figure(short(cost), "cost"),
    everything && figure(`${Number(((100 * cost) / everything).toPrecision(3))}%`, "of sending everything"),
  ]);
}

function zoom(chosen) {
  range = chosen;
  draw();
}

/** A long session's chart fills in page by page, while its turns can already be read. */
function loadTimeline() {
  [rows, range, turns, loading] = [[], null, 0, true];
  return regions.notice(async (element, signal) => {
    fill(element);
    byId("session").hidden = false;
    draw();
    try {
      for (let after = null; loading; draw()) {
        const page = await call(["sessions", session, "timeline"], { query: { after }, signal });
        [rows, turns, after, loading] = [rows.concat(page.rows), page.turns, page.next, page.next !== null];
      }
    } catch (error) {
      if (!signal.aborted) byId("session").hidden = true;
      throw error;
    }
  });
}

function loadTurn(wanted) {
  regions.explanation(async (element) => fill(element));
  turn = wanted && Number(wanted);
  return regions.turn(async (element, signal) => {
    byId("number").value = wanted ?? "";
    fill(byId("about"));
    const view = await call(["sessions", session, "view"], { query: { turn: wanted }, signal });
    byId("number").value = turn = view.turn;
    fill(byId("about"), `${view.turn_id} · ${time(view.at)} · ${number(view.seconds * 1000)} ms`);
    fill(element, turnPanel(view));
    draw();
  });
}

function route() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  if (!wanted.get("session")) return;
  if (wanted.get("session") !== session) {
    session = wanted.get("session");
    fill(byId("name"), session);
    fill(byId("turn"));
    regions.comparison(async (element) => fill(element));
    markSession();
    loadTimeline();
  }
  loadTurn(wanted.get("turn"));
}

function asks(form, name, body, show) {
  byId(form).onsubmit = (event) => {
    event.preventDefault();
    regions[name](async (element, signal) => {
      fill(element, h("p.soft", "Reading the log…"));
      fill(element, show(await call(["sessions", session, form], { body: body(), signal })));
    });
  };
}

asks("what-if", "comparison", () => ({ set: byId("changes").value.trim().split(/\n\s*|(?<=\S)[,;]?\s+(?=[\w.-]+=)/) }), comparison);
asks("why", "explanation", () => ({ text: byId("text").value, turn }), explanation);

let typing;
byId("filter").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(listSessions, 200);
};
byId("changes").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  byId("what-if").requestSubmit();
};
byId("refresh").onclick = () => {
  session = null;
  listSessions();
  route();
};
byId("unzoom").onclick = () => zoom(null);
byId("previous").onclick = () => select(turn - 1);
byId("next").onclick = () => select(turn + 1);
byId("number").onchange = (event) => select(Math.round(event.target.valueAsNumber) || 1);
fill(byId("legend"), [...CLAIMS, "budget", "rewrite", "failed"].map((name) => h(`span.key.${name}`, name)));
addEventListener("hashchange", route);
addEventListener("resize", draw);
listSessions();
route();
