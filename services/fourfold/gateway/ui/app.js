// Which view is shown, and keeping it up with the log.

import { addressed } from "./address.js";
import { call, signOut } from "./api.js";
import { byId, fill } from "./dom.js";
import { listSessions, markSession } from "./list.js";
import { hideOverview, showOverview } from "./overview.js";
import { catchUp, closeSession, openSession } from "./session.js";

const PULSE_MS = 1500;
const REST = 10; // The list and the overview rest this many times as long as they took to load.
let seen = {}, restedAt = 0;

function route() {
  const { session, turn } = addressed();
  document.body.classList.toggle("in-session", Boolean(session));
  document.title = `${session ?? "Overview"} · Fourfold inspector`;
  fill(byId("name"), session ?? "Overview");
  markSession();
  if (session) hideOverview();
  else closeSession();
  return session ? openSession(session, turn) : showOverview();
}

function refresh() {
  closeSession();
  listSessions();
  route();
}

async function pulse() {
  const { session } = addressed(), signal = new AbortController().signal;
  const now = await call(["pulse"], { query: { session }, signal }).catch(() => null);
  const returned = now && !byId("offline").hidden;
  byId("offline").hidden = Boolean(now);
  if (!now) return;
  byId("account").hidden = !now.keyed;
  if (byId("tenant").textContent !== now.tenant) fill(byId("tenant"), now.tenant);
  if (returned) return refresh();
  const here = `${now.session} ${now.refusals}`, anywhere = `${now.sessions} ${now.refusals}`;
  if (session && here !== seen.here && catchUp()) seen.here = here;
  if (anywhere !== seen.anywhere && performance.now() >= restedAt) {
    const began = performance.now();
    [seen.anywhere, restedAt] = [anywhere, Infinity];
    Promise.all([listSessions(true), addressed().session || showOverview()]).then(() => {
      restedAt = performance.now() + REST * Math.min(performance.now() - began, 3000);
    });
  }
}

async function watch() {
  if (!document.hidden) await pulse();
  setTimeout(watch, PULSE_MS);
}

byId("refresh").onclick = refresh;
byId("sign-out").onclick = signOut;
addEventListener("hashchange", route);
refresh();
setTimeout(watch);
