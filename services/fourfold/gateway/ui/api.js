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

export async function call(segments, { query = {}, body, signal }) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const url = `v1/${segments.map(encodeURIComponent).join("/")}?${new URLSearchParams(given)}`;
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const headers = { ...(key && { "x-fourfold-key": key }), ...(body && { "content-type": "application/json" }) };
    const options = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal, cache: "no-store" };
    const response = await fetch(url, options).catch(() => null);
    const reply = await response?.json().catch(() => null);
    signal.throwIfAborted();
    if (response?.status === 401) await askForKey();
    else if (response?.ok && reply) return reply;
    else throw new Error(reply?.error?.message ?? "The gateway did not answer. Is it running?");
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
      if (!signal.aborted) fill(element, h("p.problem", error.message));
    } finally {
      if (!signal.aborted) element.removeAttribute("aria-busy");
    }
  };
}
