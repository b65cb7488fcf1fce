// The request as it was sent. It is never parsed here, since that would round long numbers and reorder keys.

import { call } from "./api.js";
import { button, clipped, counted, fill, h } from "./dom.js";

const SHOWN = 20000;

/** Only white space is added, and only between tokens. */
function indented(text) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]/g, (token) => {
    depth += { "{": 1, "[": 1, "}": -1, "]": -1 }[token] ?? 0;
    if (token.length > 1) return token;
    return token === ":" ? ": " : "}]".includes(token) ? line() + token : token + line();
  });
}

export function requestPanel(session, turn) {
  const panel = h("div", h("p.soft", "Reading the log…"));
  const options = { query: { turn }, raw: true, signal: new AbortController().signal };
  call(["sessions", session, "request"], options).then((text) => {
    const file = new Blob([text], { type: "application/json" }), status = h("small", counted(file.size, "byte"));
    const shown = h("div.code", clipped(text, SHOWN));
    const copy = async () => {
      try {
        await navigator.clipboard.writeText(text);
        fill(status, "Copied.");
      } catch {
        fill(status, "The browser does not let this page copy. Use Download.");
      }
    };
    const download = () => {
      const href = URL.createObjectURL(file);
      Object.assign(h("a"), { href, download: `${session}-turn-${turn}.json` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    };
    const indent = Object.assign(h("input"), { type: "checkbox" });
    indent.onchange = () => fill(shown, clipped(indent.checked ? indented(text) : text, SHOWN));
    fill(panel, h("header.actions", button("", "Copy", copy), button("", "Download", download), h("label", indent, " Indent"), status), shown);
  }, (error) => fill(panel, h("p.problem", error.message)));
  return panel;
}
