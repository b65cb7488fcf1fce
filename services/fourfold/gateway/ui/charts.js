// The two charts. Turns share a column when there are more than fit, so drawing never grows with the session.

import { CLAIMS, fill, h, number, short, svg } from "./dom.js";

const HEIGHT = 190, TOP = 16, BOTTOM = 20, LEFT = 42, RIGHT = 6;
const NARROWEST = 4, WIDEST = 64;

/** Axes for values up to `top`, and the function that places a value on them. */
function frame(parent, top, label) {
  const width = Math.max(parent.clientWidth, 200);
  const y = (value) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - Math.min(value, top) / top);
  const power = 10 ** Math.floor(Math.log10(top / 4));
  const step = Math.max(1, [1, 2, 5, 10].find((times) => times * power >= top / 5) * power);
  const root = svg("svg", { width, height: HEIGHT, role: "img", "aria-label": label });
  for (let value = 0; value <= top; value += step) {
    root.append(
      svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 7, y: y(value) + 4, "text-anchor": "end" }, short(value)),
    );
  }
  return { root, y, span: width - LEFT - RIGHT };
}

function grouped(rows, most) {
  const size = Math.ceil(rows.length / most);
  return Array.from({ length: Math.ceil(rows.length / size) }, (_, at) => rows.slice(at * size, (at + 1) * size));
}

const tick = (x, turn, anchor) => svg("text", { x, y: HEIGHT - 4, "text-anchor": anchor }, number(turn));
const largest = (rows, key) => rows.reduce((best, row) => (row[key] > best[key] ? row : best));

/** Stacked columns. A shared column shows its largest window, and is marked if any of its turns was rewritten. */
export function drawClaims(parent, rows, selected, { select, zoom }) {
  if (!rows.length) return fill(parent, h("p.empty", "No turn has asked for a window."));
  const peak = Math.max(largest(rows, "tokens").tokens, 1), budget = largest(rows, "budget").budget;
  const top = budget > 3 * peak ? peak * 1.15 : Math.max(budget, peak);
  const { root, y, span } = frame(parent, top, "Tokens by claim over turns");
  const groups = grouped(rows, Math.floor(span / NARROWEST));
  const pitch = Math.min(span / groups.length, WIDEST), gap = pitch > 8 ? pitch * 0.2 : 0.6;
  const x = (at) => LEFT + at * pitch, every = Math.ceil(64 / pitch);
  let line = "";
  groups.forEach((group, at) => {
    const row = largest(group, "tokens"), [first, last] = [group[0].turn, group.at(-1).turn];
    const rewrites = group.filter((one) => one.rewritten).length, failures = group.filter((one) => one.failed).length;
    const facts = [
      group.length > 1 && `Turns ${number(first)} to ${number(last)}. The largest:`,
      `Turn ${number(row.turn)}: ${row.failed ? "no window" : `${number(row.tokens)} of ${number(row.budget)} tokens`}`,
      ...CLAIMS.map((claim) => row.claims[claim] && `${claim} ${number(row.claims[claim])}`),
      rewrites && `rewritten ${rewrites}`,
      failures && `failed ${failures}`,
    ];
    const chosen = first <= selected && selected <= last;
    const column = svg("g", { class: chosen ? "column chosen" : "column", "data-turn": row.turn },
      svg("title", {}, facts.filter(Boolean).join("\n")),
      svg("rect", { class: "lane", x: x(at), width: pitch, y: 0, height: HEIGHT - BOTTOM + 3 }));
    let below = 0;
    for (const claim of CLAIMS.filter((name) => row.claims[name])) {
      const above = below + row.claims[claim];
      const box = { x: x(at) + gap / 2, width: pitch - gap, y: y(above), height: y(below) - y(above) };
      column.append(svg("rect", { class: claim, ...box }));
      below = above;
    }
    const middle = x(at + 0.5), half = Math.min(4, pitch / 2);
    if (rewrites) column.append(svg("path", { class: "rewrite", d: `M${middle - half} 4h${2 * half}l${-half} 7z` }));
    if (failures) column.append(svg("circle", { class: "failed", cx: middle, cy: 7, r: Math.max(half, 3) }));
    if (row.budget && row.budget <= top) line += `${line ? `H${x(at)}V` : `M${x(at)} `}${y(row.budget)}h${pitch}`;
    root.append(column);
    if (at % every === 0 && middle < LEFT + span - 16) root.append(tick(middle, first, "middle"));
  });
  root.append(svg("path", { class: "budget", d: line }));
  if (budget > top) {
    root.append(svg("text", { x: LEFT + span, y: 11, "text-anchor": "end" }, `budget ${number(budget)} ↑`));
  }

  const brush = root.appendChild(svg("rect", { class: "brush", y: 0, height: HEIGHT - BOTTOM, width: 0 }));
  const under = (event) => {
    const at = Math.floor((event.clientX - root.getBoundingClientRect().left - LEFT) / pitch);
    return Math.max(0, Math.min(groups.length - 1, at));
  };
  let start = null;
  const range = (event) => [start, under(event)].sort((a, b) => a - b);
  root.onpointerdown = (event) => {
    start = under(event);
    root.setPointerCapture(event.pointerId);
  };
  root.onpointermove = (event) => {
    if (start === null) return;
    const [from, to] = range(event);
    brush.setAttribute("x", x(from));
    brush.setAttribute("width", (to - from + 1) * pitch);
  };
  root.onpointerup = (event) => {
    if (start === null) return;
    const [from, to] = range(event);
    start = null;
    brush.setAttribute("width", 0);
    if (to - from < 2) select(largest(groups[under(event)], "tokens").turn);
    else zoom([groups[from][0].turn, groups[to].at(-1).turn]);
  };
  return fill(parent, root);
}

export const sum = (rows, key) => rows.reduce((total, row) => total + row[key], 0);

/** Running totals of our cost and of sending everything. */
export function drawCost(parent, rows) {
  if (!rows.length) return fill(parent);
  const top = Math.max(sum(rows, "cost"), sum(rows, "everything_cost"), 1);
  const { root, y, span } = frame(parent, top, "Running cost against sending everything");
  const groups = grouped(rows, 200);
  for (const [name, key] of [["everything", "everything_cost"], ["ours", "cost"]]) {
    let total = 0;
    const points = groups.map((group, at) => `${LEFT + (span * (at + 1)) / groups.length},${y((total += sum(group, key)))}`);
    root.append(svg("polyline", { class: name, points: [`${LEFT},${y(0)}`, ...points].join(" ") }));
  }
  root.append(tick(LEFT, rows[0].turn, "start"), tick(LEFT + span, rows.at(-1).turn, "end"));
  return fill(parent, root);
}
