// What the tenant's windows cost and saved, and the first step for a tenant that has none.

import { address } from "./address.js";
import { call, hasKey, region } from "./api.js";
import { byId, counted, figure, fill, h, number, short, table } from "./dom.js";
import { refusalCard } from "./refusals.js";

const show = region("overview");
let drawn = null;

const percent = (share) => (share === null ? "–" : `${(100 * share).toFixed(1)}%`.replace("-", "−"));
const money = (usd) => {
  const digits = usd && Math.abs(usd) < 1 ? 4 : 2;
  return usd === null ? "–" : usd.toLocaleString("en-US", { style: "currency", currency: "USD", minimumFractionDigits: digits }).replace("-", "−");
};
const about = (row, text) => (row.estimated && text !== "–" ? `≈ ${text}` : text);
const saving = (row) => h(row.saved_share > 0 ? "span.better" : row.saved_share < 0 ? "span.worse" : "span", percent(row.saved_share));
const trouble = (count) => h(count ? "span.worse" : "span", number(count));
const link = ({ session }) => Object.assign(h("a", session), { href: address(session) });
const card = (title, note, ...content) => h("section.card", h("header", h("h2", title), h("span.soft", note)), content);

const COLUMNS = {
  Turns: (row) => number(row.turns),
  Tokens: (row) => about(row, short(row.tokens)),
  Cached: (row) => percent(row.cache_share),
  Cost: (row) => about(row, money(row.cost_usd)),
  Everything: (row) => money(row.everything_usd),
  Saved: saving,
  Rewrites: (row) => number(row.rewrites),
  Fallbacks: (row) => trouble(row.fallbacks),
  Failures: (row) => trouble(row.failures),
};

function figures(rows, heading, label, columns = Object.keys(COLUMNS)) {
  const cells = (row) => [label(row), ...columns.map((name) => COLUMNS[name](row))];
  return h("div.wide", table([heading, ...columns.map((name) => `>${name}`)], rows.map(cells)));
}

export function hideOverview() {
  byId("overview").hidden = byId("period").hidden = true;
  show(async () => {});
}

export function showOverview() {
  byId("overview").hidden = byId("period").hidden = false;
  return show(async (element, signal) => {
    const was = drawn;
    drawn = null;
    for (let usage; !usage?.complete; ) {
      usage = await call(["usage"], { query: { days: byId("period").value, wait: 1 }, signal });
      const { refusals } = usage.refused ? await call(["refusals"], { signal }) : { refusals: [] };
      const empty = usage.complete && !usage.total.turns;
      const none = empty && !(await call(["sessions"], { query: { limit: 1 }, signal })).sessions.length;
      const now = JSON.stringify([usage, refusals, none]);
      if (usage.complete) drawn = now;
      if (now === was) return;
      fill(element,
        !usage.complete && h("p.warning", "The gateway is still reading the log, so these figures will grow."),
        none ? firstStep() : empty ? h("p.empty", "No turn asked for a window in this period.") : report(usage),
        refusalCard(refusals, link));
    }
  });
}

function report({ total, days, models, costliest, troubled }) {
  const windows = total.turns - total.failures, model = (row) => row.model ?? h("span.soft", "not named");
  const priced = total.cost_usd !== null, lost = total.saved_share < 0;
  const notes = [
    `Input only, at list prices. The provider reported ${number(windows - total.estimated)} of ${counted(windows, "window")}.`,
    total.estimated && "≈ marks figures with estimates in them: publish each reply's usage to replace those.",
    "Everything is the whole conversation sent on every turn, with caching, and is always an estimate.",
    total.unpriced && `Money leaves out ${counted(total.unpriced, "window")} whose model was not named, or has no listed price.`,
  ];
  return [
    h("section.card",
      h("dl.figures.headline",
        figure(h(lost ? "span.worse" : "span.better", `≈ ${priced ? money(Math.abs(total.saved_usd)) : percent(Math.abs(total.saved_share))}`),
          `${lost ? "more" : "less"} than sending everything${priced ? ` (${percent(Math.abs(total.saved_share))})` : ""}`),
        priced && figure(COLUMNS.Cost(total), "input cost"),
        figure(...counted(total.turns, "turn").split(" ")),
        figure(COLUMNS.Tokens(total), "tokens"),
        figure(percent(total.cache_share), "from the cache"),
        figure(...counted(total.rewrites, "rewrite").split(" ")),
        figure(trouble(total.fallbacks), "fell back"),
        figure(trouble(total.failures), "failed")),
      h("p.soft", h("small", notes.filter(Boolean).join(" ")))),
    h("div.pair",
      card("Costliest sessions", "", figures(costliest, "Session", link, ["Turns", priced ? "Cost" : "Tokens", "Saved"])),
      card("Most troubled sessions", "", troubled.length
        ? figures(troubled, "Session", link, ["Turns", "Fallbacks", "Failures"])
        : h("p.empty", "No stored turn failed, or needed a fallback."))),
    card("By model", "", figures(models, "Model", model)),
    card("By day", "in UTC", figures(days, "Day and model", (row) => [row.day, h("small", model(row))])),
  ];
}

function firstStep() {
  const base = new URL(".", location.href).href, keyed = hasKey();
  const turn = [
    `curl ${base}v1/sessions/first/turns`,
    keyed && '-H "x-fourfold-key: $FOURFOLD_API_KEY"',
    "-H 'content-type: application/json'",
    `-d '{"messages": [{"role": "user", "content": "Hello"}]}'`,
  ];
  return card("No sessions yet", "the first one appears here by itself",
    keyed && h("p.soft", "Both commands read your key from FOURFOLD_API_KEY."),
    h("p", "See what Fourfold would have saved on a run of your own. Give it a Claude Code session file, a LangChain dump, Responses items or plain messages:"),
    h("pre.code", `FOURFOLD_URL=${base.slice(0, -1)} fourfold import FILE`),
    h("p", "Or publish a first turn:"),
    h("pre.code", turn.filter(Boolean).join(" \\\n  ")));
}

byId("period").onchange = showOverview;
