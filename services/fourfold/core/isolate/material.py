"""The text behind a reference or a document id. Each resolves only within the session's own tenant and log."""

import base64
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from fourfold.core.offload import offload
from fourfold.core.ports import Log, Unreadable
from fourfold.core.window.content import inner
from fourfold.core.window.editions import Edition, version_of
from fourfold.core.window.references import exact_text
from fourfold_schemas.base import Json
from fourfold_schemas.isolation import Subtask
from fourfold_schemas.log import State
from fourfold_schemas.metadata import matches
from fourfold_schemas.subjects import Key

_TITLE_CHARACTERS = 120
ReadPdf = Callable[[str, bytes], Awaitable[str]]
"""For a tenant."""


class Material(NamedTuple):
    text: str
    title: str = ""
    edition: str | None = None


async def referenced(log: Log, read_pdf: ReadPdf, key: Key, state: State, ref: str) -> Material:
    """The text comes first, as `fourfold_recall` pages it, so that a quote's offset reads it back. PDFs follow."""
    blocks = await log.reference(key, state, ref)
    if blocks is None:
        raise Unreadable("This session has no such ref.")
    texts = [exact_text(blocks)]
    texts += [await read_pdf(key.tenant, await offload(len(data), _decoded, data)) for data in _pdfs(blocks)]
    title = blocks[0].get("title") if len(blocks) == 1 else None
    return Material("\n\n".join(filter(None, texts)), title[:_TITLE_CHARACTERS] if isinstance(title, str) else "")


async def material_of(log: Log, read_pdf: ReadPdf, key: Key, state: State, task: Subtask) -> Material:
    """Raises `Unreadable`, with the reason."""
    if task.ref is not None:
        return await referenced(log, read_pdf, key, state, task.ref)
    if task.text is not None:
        return Material(task.text)
    collections = state.setup.policy.collections
    if task.collection:  # A caller may name any collection, and the model only an attached one.
        by_model = state.open and state.open.plan and state.open.plan.calls
        collections = () if by_model and task.collection not in collections else (task.collection,)
    for collection in collections:
        document = await log.document(key.tenant, collection, str(task.document))
        if document and matches(state.setup.policy.filter, document.metadata):  # Otherwise it is as good as absent.
            edition = Edition(collection, document.id, version_of(document))
            return Material(document.text, (document.title or "")[:_TITLE_CHARACTERS], edition.id)
    raise Unreadable("No such document is in the task's collection or, if it names none, the session's.")


def _pdfs(blocks: list[Json]) -> list[str]:
    found = []
    for block in blocks:
        match block:
            case {"type": "document", "source": {"type": "base64", "data": data}}:
                found.append(data)
            case {"type": "file", "file": {"file_data": data}}:
                found.append(data.rpartition(",")[2])
            case _:
                found += _pdfs(inner(block))
    return found


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except ValueError:
        raise Unreadable("The PDF is not valid base64.") from None
