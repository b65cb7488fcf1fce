"""The keys that tie the sessions of the drop-in endpoint together. They hold hashes and ids, and no text."""

import orjson

from fourfold.adapters.jetstream.store import Store
from fourfold.adapters.jetstream.streams import KEYS
from fourfold.adapters.jetstream.tombstones import last_seq, stored
from fourfold_schemas.branches import APART, OPENING, Lineage, root_of
from fourfold_schemas.subjects import Key, token, untoken


def subject(word: str, key: Key, name: str) -> str:
    """Erasing the session at `key` removes it."""
    return f"fourfold.keys.{word}.{key.path}.{name}"


def beside(key: Key, session: str) -> Key:
    """The log of another session of the same user, or likewise of none."""
    if key.owner.startswith("u"):
        return key.model_copy(update={"name": token(session)})
    return Key.session(key.tenant, token(session), None)


def root_key(key: Key) -> Key:
    return beside(key, root_of(untoken(key.name)))


async def add_branch(store: Store, root: Key, session: str) -> None:
    """Erasing the root reads these keys, to erase the copies too."""
    await store.append(subject("branch", root, token(session)), b"")


async def branches_of(store: Store, root: Key) -> list[Key]:
    found = await store.subjects(KEYS, subject("branch", root, "*"))
    return [beside(root, untoken(name.rpartition(".")[2])) for name in found]


async def line_of(store: Store, key: Key) -> Lineage:
    entry = await store.last(KEYS, subject("line", key, "own"))
    return Lineage.model_validate_json(entry.data) if entry else Lineage(session=untoken(key.name))


async def keep_line(store: Store, key: Key, line: Lineage) -> None:
    await store.append(subject("line", key, "own"), line.model_dump_json().encode())


async def followed(store: Store, key: Key) -> str | None:
    """The branch that the user's memory has as the line of this conversation, if it has branched."""
    entry = await store.last(KEYS, subject("line", root_key(key), "followed"))
    return entry.data.decode() if entry else None


async def keep_followed(store: Store, key: Key) -> None:
    await store.append(subject("line", root_key(key), "followed"), untoken(key.name).encode())


async def copy_bookmarks(store: Store, key: Key, to: Key) -> None:
    async for entry in stored(store, KEYS, subject("mark", key, "*"), await last_seq(store, KEYS)):
        if entry.data.startswith(b"{"):  # The other kind is a caller's claim to the id.
            await store.append(subject("mark", to, entry.subject.rpartition(".")[2]), entry.data)


def shares_bookmarks(name: str) -> bool:
    """Conversations that open alike, and have no header, all file their bookmarks under the first of them."""
    return name.startswith(OPENING) and root_of(name) == name


async def drop_shared_bookmarks(store: Store, key: Key, through: int) -> None:
    """Remove one conversation's bookmarks, and leave the others'. A later one has a `filed` key for each of its own."""
    opening = beside(key, key.name.partition(APART)[0])
    async for entry in stored(store, KEYS, subject("mark" if key == opening else "filed", key, "*"), through):
        mark = await store.last(KEYS, subject("mark", opening, entry.subject.rpartition(".")[2]))
        point = orjson.loads(mark.data)["point"] if mark and mark.data.startswith(b"{") else None
        if mark and mark.seq <= through and (point is None or root_of(point["session"]) == key.name):
            await store.delete(KEYS, mark.seq)
