// The page's state lives in its address, so that a session or a turn can be linked to.

export const address = (session, turn) => `#${new URLSearchParams({ session, ...(turn && { turn }) })}`;

export function addressed() {
  const found = new URLSearchParams(location.hash.slice(1));
  return { session: found.get("session") || null, turn: found.get("turn") || null };
}
