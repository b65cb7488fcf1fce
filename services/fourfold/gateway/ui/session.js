// One session: its charts, the chosen turn, and the two questions.

import { address, addressed } from "./address.js";
import { comparison, explanation } from "./answers.js";
import { call, region } from "./api.js";
import { drawClaims, drawCost, sum } from "./charts.js";
import { CLAIMS, byId, counted, figure, fill, h, number, short, time } from "./dom.js";
import { refusalCard } from "./refusals.js";
import { turnPanel } from "./turn.js";

const regions = Object.fromEntries(["notice", "refusals", "turn", "comparison", "explanation"].map((id) => [id, region(id)]));
const clear = (name) => regions[name](async (element) => fill(element));
let session = null, turn = null, ended = false, range = null;
let rows = [], turns = 0, after = null, loading = false;

const select = (wanted) => (location.hash = address(session, Math.max(1, wanted)));

export function closeSession() {
  [session, turn, range, rows, turns, after, loading] = [null, null, null, [], 0, null, false];
  Object.keys(regions).forEach(clear);
  byId("session").hidden = true;
  fill(byId("totals"));
}

export function openSession(name, wanted) {
  if (name !== session) {
    closeSession();
    session = name;
    byId("session").hidden = false;
    loadRefusals();
    loadTimeline();
  }
  loadTurn(wanted);
}

/** Take in what was committed since. The chosen turn stays. False if it must be asked again. */
export function catchUp() {
  if (!session || loading) return false;
  loadRefusals();
  loadTimeline().then(() => session && !ended && !byId("turn").ariaBusy && loadTurn(addressed().turn));
  return true;
}

function draw() {
  if (byId("session").hidden) return;
  const visible = range ? rows.filter((row) => range[0] <= row.turn && row.turn <= range[1]) : rows;
  if (loading && !rows.length) fill(byId("chart"));
  else drawClaims(byId("chart"), visible, turn, { select, zoom });
  drawCost(byId("cost"), rows);
  byId("unzoom").hidden = !range;
  byId("latest").hidden = !turns || turn === turns;
  fill(byId("count"), turns && `of ${number(turns)}`);
  const progress = `reading turn ${number(rows.at(-1)?.turn ?? 1)} of ${number(turns)}`;
  fill(byId("hint"), loading && turns ? progress : "click a turn, or drag to zoom");
  const [cost, everything, failed] = ["cost", "everything_cost", "failed"].map((key) => sum(rows, key));
  fill(byId("totals"), rows.length && [
    figure(...counted(rows.length - failed, "window").split(" ")),
    failed && figure(h("span.worse", number(failed)), "failed"),
    figure(...counted(sum(rows, "rewritten"), "rewrite").split(" ")),
    figure(...counted(sum(rows, "warnings"), "warning").split(" ")),
    figure(short(cost), "cost in tokens"),
    everything && figure(`${Number(((100 * cost) / everything).toPrecision(3))}%`, "of sending everything"),
  ]);
}

function zoom(chosen) {
  range = chosen;
  draw();
}

function loadRefusals() {
  regions.refusals(async (element, signal) => {
    const found = await call(["refusals"], { query: { session }, signal }).catch(() => null);
    if (found) fill(element, refusalCard(found.refusals));
  });
}

/** A long session's chart fills in page by page, while its turns can already be read. */
function loadTimeline() {
  loading = true;
  return regions.notice(async (element, signal) => {
    try {
      while (loading) {
        const page = await call(["sessions", session, "timeline"], { query: { after }, signal }).catch((error) => {
          if (after && error.type === "not_found") return null;
          throw error;
        });
        if (!page || (after && (page.turns < turns || page.rows[0]?.turn <= rows.at(-1)?.turn))) {
          [rows, after, ended] = [[], null, false]; // An erasure has rewritten the log.
          ["comparison", "explanation"].forEach(clear);
          continue;
        }
        [rows, turns, after, loading] = [rows.concat(page.rows), page.turns, page.end, page.next !== null];
        fill(element);
        byId("session").hidden = false;
        draw();
      }
    } catch (error) {
      if (signal.aborted) return;
      loading = false;
      if (!rows.length) {
        byId("session").hidden = true;
        ["turn", "comparison", "explanation"].forEach(clear);
        fill(byId("totals"));
      }
      throw error;
    }
  });
}

function loadTurn(wanted) {
  if (Number(wanted) !== turn) clear("explanation");
  [turn, ended] = [wanted && Number(wanted), false];
  return regions.turn(async (element, signal) => {
    byId("number").value = wanted ?? "";
    fill(byId("about"));
    draw();
    const view = await call(["sessions", session, "view"], { query: { turn: wanted }, signal });
    [turn, ended] = [view.turn, view.status !== "open"];
    if (!wanted) {
      byId("number").value ||= turn;
      history.replaceState(null, "", address(session, turn)); // A copied link must not follow later turns.
    }
    fill(byId("about"), `${view.turn_id} · ${time(view.at)} · ${number(view.seconds * 1000)} ms`);
    fill(element, turnPanel(session, view));
    draw();
  });
}

/** Asking the same again, as a double click does, waits for the answer that is on its way. */
function asks(form, name, question, show) {
  let asked = null;
  byId(form).onsubmit = (event) => {
    event.preventDefault();
    const body = question(), asking = JSON.stringify([session, body]);
    if (asking === asked && byId(name).ariaBusy) return;
    asked = asking;
    regions[name](async (element, signal) => {
      fill(element, h("p.soft", "Reading the log…"));
      fill(element, show(await call(["sessions", session, form], { body, signal })));
    });
  };
}

asks("what-if", "comparison", () => ({ set: byId("changes").value.trim().split(/\n\s*|(?<=\S)[,;]?\s+(?=[\w.-]+=)/) }), comparison);
asks("why", "explanation", () => ({ text: byId("text").value, turn }), explanation);

byId("changes").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  byId("what-if").requestSubmit();
};
byId("unzoom").onclick = () => zoom(null);
byId("previous").onclick = () => select(Math.min(turn - 1, turns || turn));
byId("next").onclick = () => select(Math.min(turn + 1, turns || turn + 1));
byId("latest").onclick = () => select(turns);
byId("number").onchange = (event) => select((event.target.value = Math.max(1, Math.round(event.target.valueAsNumber) || 1)));
fill(byId("legend"), [...CLAIMS, "budget", "rewrite", "failed"].map((name) => h(`span.key.${name}`, name)));
addEventListener("resize", draw);
