// One turn: its receipt, and tabs for its window, changes, candidates and side work.

import { CLAIMS, bar, button, clipped, counted, fill, h, number, table } from "./dom.js";
import { requestPanel } from "./request.js";

const PAGE = 200;
const PART_CLAIMS = { memories: "memories", scratchpad: "memories", passages: "passages", context: "turn" };
const WITHOUT_A_WINDOW = {
  stored: "This turn only stored its messages.",
  delegated: "This turn ran subtasks, and asked for no window.",
  open: "The workers still have this turn.",
};
let preferred = "Window";

export function turnPanel(session, view) {
  const reply = view.status === "window" && view.reply;
  const added = view.parts.filter((part) => part.new), side = view.subtasks.length + view.reads.length;
  const tabs = [
    reply && ["Window", "", () => [prompt(reply.request), parts(view.parts)]],
    view.messages.length && ["Published", `${view.messages.length}`, () => parts(view.messages, "turn")],
    view.parts.length && ["Changes", `+${added.length} −${view.removed.length}`, () => changes(added, view.removed)],
    reply && ["Candidates", `${view.candidates.length}`, () => candidates(view.candidates)],
    (reply || side) && ["Fan-out", `${side}`, () => sideWork(view)],
    reply && ["Request", "", () => requestPanel(session, view.turn)],
  ];
  return [
    reply && receipt(reply),
    view.error && h("p.problem", `${view.error.type}: ${view.error.message}`),
    view.status in WITHOUT_A_WINDOW && h("p.soft", WITHOUT_A_WINDOW[view.status]),
    tabbed(tabs.filter(Boolean)),
  ];
}

function receipt({ tokens, receipt }) {
  const claims = CLAIMS.filter((claim) => receipt.claims[claim]);
  const cached = `${number(receipt.cached_tokens)} tokens unchanged`;
  const edit = ({ move, type, refs, tokens, detail }) => {
    const named = refs.slice(0, 8).join(", ") + (refs.length > 8 ? ` and ${refs.length - 8} more` : "");
    const notes = [detail, tokens && counted(tokens, "raw token")].filter(Boolean).join(" · ");
    return [h("dt", move), h("dd", `${type} ${named} `, h("span.soft", named && notes ? `· ${notes}` : notes))];
  };
  return [
    h("div.meter", claims.map((claim) => bar(claim, receipt.claims[claim] / receipt.budget))),
    h("div.legend",
      claims.map((claim) => h(`span.key.${claim}`, `${claim} ${number(receipt.claims[claim])}`)),
      h("b.end", `${number(tokens)} of ${number(receipt.budget)}`)),
    h("dl.moves",
      receipt.edits.map(edit),
      h("dt", "cache"),
      h("dd", receipt.rewritten ? [`rewritten: ${receipt.reason} `, h("span.soft", `· ${cached}`)] : cached)),
    receipt.warnings.map((warning) => h("p.warning", warning)),
  ];
}

function tabbed(tabs) {
  if (!tabs.length) return null;
  const panel = h("div.panel"), row = h("div.tabs");
  const open = (at) => {
    [...row.children].forEach((tab, place) => tab.setAttribute("aria-selected", place === at));
    fill(panel, tabs[at][2]());
  };
  row.setAttribute("role", "tablist");
  panel.setAttribute("role", "tabpanel");
  tabs.forEach(([name, count], at) => {
    const tab = button("tab", [name, count && h("small", count)], () => {
      preferred = name;
      open(at);
    });
    tab.setAttribute("role", "tab");
    row.append(tab);
  });
  open(Math.max(0, tabs.findIndex(([name]) => name === preferred)));
  return [row, panel];
}

function prompt(request) {
  const messages = request.messages ?? request.input;
  const opening = messages.findIndex(({ role }) => role !== "system" && role !== "developer");
  const system = [request.system ?? request.instructions ?? [], messages.slice(0, opening).map((message) => message.content)]
    .flat(2).map((block) => block?.text ?? block).join("\n");
  const tools = (request.tools ?? []).filter((tool) => !tool.defer_loading).map((tool) => tool.function ?? tool);
  const shown = (claim, text) => text && h(`article.part.${claim}`, h("header", h("b", claim)), clipped(text, 200));
  return [shown("system", system), shown("tools", tools.map((tool) => tool.name ?? tool.type).join(", "))];
}

/** The newest parts. A very long window gives the rest on request. */
function parts(list, mark = "") {
  const replied = list.findLastIndex((part) => part.role === "assistant");
  const part = (one, at) => {
    const current = at > replied && one.kind !== "note" && one.kind !== "recalled";
    const speaker = { tool_result: "tool result", tool_use: "tool call" }[one.type] ?? one.role;
    return h(`article.part.${mark || (PART_CLAIMS[one.kind] ?? (current ? "turn" : "history"))}`,
      h("header",
        h("b", speaker),
        one.kind !== "message" && h("span.tag", one.kind),
        one.is_error && h("span.tag.error", "error"),
        one.new && !mark && h("span.tag.new", "new"),
        h("small", [one.ref, counted(one.tokens, "raw token")].filter(Boolean).join(" · "))),
      clipped(one.text),
      one.images.map(image));
  };
  const page = (end) => {
    const start = Math.max(0, end - PAGE);
    const earlier = start && button("link", `Show earlier parts (${number(start)})`, () => earlier.replaceWith(page(start)));
    return h("div", earlier, list.slice(start, end).map((one, at) => part(one, start + at)));
  };
  return page(list.length);
}

/** An image elsewhere is named and not loaded, since its site would learn of this page. */
function image(url) {
  if (!/^data:image\/(png|jpeg|gif|webp);base64,/.test(url)) return h("small", `Image: ${url.slice(0, 300)}`);
  return Object.assign(h("img"), { src: url, alt: "An image in this message", loading: "lazy" });
}

function changes(added, removed) {
  return [
    h("h3", "Entered the window"), parts(added, "added"),
    h("h3", removed.length ? "Left the window" : "Nothing left the window"), parts(removed, "removed"),
  ];
}

function candidates(list) {
  if (!list.length) return h("p.empty", "The selector proposed nothing for this turn.");
  return table(["Source", ">Rank", ">Score", "Outcome", "Text"], list.map(({ source, rank, hit, shown }) => [
    [source, h("small", hit.document ?? (hit.n ? `m${hit.n}` : ""))],
    number(rank),
    [hit.score.toFixed(2), hit.strong && h("small", "strong")],
    h(shown ? "span.tag.new" : "span.tag", shown ? "in window" : "passed over"),
    clipped(hit.text, 200),
  ]));
}

function sideWork({ subtasks, reads, seconds }) {
  if (!subtasks.length && !reads.length) return h("p.empty", "This turn had no subtasks or deep reads.");
  const end = Math.max(seconds, 0.001);
  const task = ({ question, finding }, at, track) => h("article.task",
    h("header", h("b", `${at + 1}. ${question}`), h(finding?.status === "answered" ? "span.tag.new" : "span.tag", finding?.status ?? "running")),
    track,
    finding?.answer && clipped(finding.answer, 300),
    finding?.quotes.map((quote) => h("blockquote", quote.heading && h("small", quote.heading), clipped(quote.text))),
    finding?.assumptions.map((assumption) => h("p.soft", `Assumes: ${assumption}`)),
    finding?.detail && h("p.soft", finding.detail),
    finding?.conflicts_with.length && h("p.warning", `Conflicts with subtask ${finding.conflicts_with.map((at) => at + 1).join(", ")}.`));
  const track = (took) => h("div.track",
    h("div.meter", bar(took === null ? "late" : "system", (took ?? end) / end)),
    h("small", took === null ? "no finding" : `${number(took * 1000)} ms`));
  return [
    subtasks.length && h("h3", "Subtasks, from the start of the turn"), subtasks.map((one, at) => task(one, at, track(one.seconds))),
    reads.length && h("h3", "Deep reads"), reads.map((one, at) => task(one, at)),
  ];
}
