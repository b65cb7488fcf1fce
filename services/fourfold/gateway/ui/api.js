// Calls to the gateway. The key stays in this tab, and travels only in a header.

import { byId, fill, h } from "./dom.js";

const KEY = "fourfold-key";
let login = null;

function askForKey() {
  login ??= new Promise((resolve) => {
    const dialog = byId("login");
    const known = sessionStorage.getItem(KEY);
    fill(byId("login-reason"), known ? "That key was refused." : "It is kept until you close this tab.");
    dialog.onclose = () => login && dialog.showModal();
    dialog.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(KEY, byId("key").value.trim());
      byId("key").value = "";
      login = null;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  return login;
}

export const hasKey = () => Boolean(sessionStorage.getItem(KEY));

export function signOut() {
  sessionStorage.removeItem(KEY);
  history.replaceState(null, "", location.pathname);
  location.reload();
}

/** With `raw`, the reply's text. A failure has the gateway's `type` for it, if the gateway answered. */
export async function call(segments, { query = {}, body, signal, raw }) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const url = `v1/${segments.map(encodeURIComponent).join("/")}?${new URLSearchParams(given)}`;
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const headers = { ...(key && { "x-fourfold-key": key }), ...(body && { "content-type": "application/json" }) };
    const options = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal, cache: "no-store" };
    const response = await fetch(url, options).catch(() => null);
    const reply = await (raw && response?.ok ? response.text() : response?.json())?.catch(() => null);
    signal.throwIfAborted();
    if (response?.status === 401) await (key === sessionStorage.getItem(KEY) && askForKey());
    else if (response?.ok && reply) return reply;
    else throw Object.assign(new Error(reply?.error?.message ?? "The gateway did not answer. Is it running?"), { type: reply?.error?.type });
  }
}

/** A part of the page that shows only the outcome of its latest request. */
export function region(id) {
  let controller = new AbortController();
  return async (work) => {
    controller.abort();
    const { signal } = (controller = new AbortController());
    const element = byId(id);
    element.setAttribute("aria-busy", "true");
    try {
      await work(element, signal);
    } catch (error) {
      if (!signal.aborted) fill(element, h("p.problem", error.message.replace(/^session: /, "")));
    } finally {
      if (!signal.aborted) element.removeAttribute("aria-busy");
    }
  };
}
