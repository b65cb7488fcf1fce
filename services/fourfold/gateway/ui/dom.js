// Building elements. A string is always a text node, so users' text can never become markup.

export const CLAIMS = ["system", "tools", "memories", "passages", "history", "turn"];

export const byId = (id) => document.getElementById(id);
export const number = (value) => Math.round(value).toLocaleString("en-US");
export const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 }).format;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const time = (at) => new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

/** Replace an element's children. Lists are flattened, and anything falsy is left out. */
export function fill(parent, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  parent.replaceChildren(fragment);
  return parent;
}

/** `h("p.soft", "text")` is a paragraph with the class `soft`. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, children);
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

export const button = (spec, label, onclick) => Object.assign(h(`button.${spec}`, label), { onclick });

export const figure = (value, label) => h("div", h("dd", value), h("dt", label));

/** A bar that takes `share` of its parent's width. */
export function bar(kind, share) {
  const element = h(`i.${kind}`);
  element.style.width = `${100 * Math.min(1, share)}%`;
  return element;
}

/** A heading that starts with > belongs to a column of numbers. */
export function table(headings, rows) {
  const cell = (tag, content, at) => h(headings[at].startsWith(">") ? `${tag}.number` : tag, content);
  const head = h("tr", headings.map((heading, at) => cell("th", heading.replace(/^>/, ""), at)));
  return h("table", h("thead", head), h("tbody", rows.map((row) => h("tr", row.map((c, at) => cell("td", c, at))))));
}

/** Long text shows its start, and the rest on request. */
export function clipped(text, limit = 700) {
  if (text.length <= limit * 1.2) return h("pre", text);
  const more = button("link", `Show all ${number(text.length)} characters`, () => fill(element, text));
  const element = h("pre", `${text.slice(0, limit)}… `, more);
  return element;
}
