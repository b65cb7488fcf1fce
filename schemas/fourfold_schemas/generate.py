"""Writes the JSON Schema and AsyncAPI documents in `json/`. Run it with `make schemas`."""

import json
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

import fourfold_schemas
from fourfold_schemas import subjects
from fourfold_schemas.base import Json
from fourfold_schemas.errors import ErrorReply
from fourfold_schemas.log import Commit
from fourfold_schemas.turns import Reply, Turn
from fourfold_schemas.work import Task, TurnTask

FOLDER = Path(__file__).parent / "json"


def _descendants(kind: type[Task]) -> set[type[Task]]:
    return {found for child in kind.__subclasses__() for found in {child} | _descendants(child)}


def _tasks() -> list[type[Task]]:
    for module in pkgutil.iter_modules(fourfold_schemas.__path__):
        import_module(f"fourfold_schemas.{module.name}")
    ours = (task for task in _descendants(Task) if task.__module__.startswith("fourfold_schemas."))
    return sorted((task for task in ours if hasattr(task, "topic")), key=lambda task: (task.worker, task.topic))


def _asyncapi() -> Json:
    """Actions are Fourfold's: it receives turns and sends windows."""
    log = "{tenant}.{owner}.{kind}.{name}"
    channels: dict[str, tuple[str, str, list[type[BaseModel]]]] = {
        "turns": ("receive", subjects.turns("{tenant}", "{session}"), [Turn]),
        "windows": ("send", subjects.windows("{tenant}", "{session}", "{turn_id}"), [Reply, ErrorReply]),
        "log": ("send", subjects.log("{tenant}.{owner}.session.{session}"), [Commit]),
    }
    channels |= {f"{t.worker}-{t.topic}": ("receive", subjects.work(t.worker, t.topic, log), [t]) for t in _tasks()}
    hops = (t for t in _tasks() if issubclass(t, TurnTask))
    channels |= {f"{t.worker}-hop": ("receive", subjects.hops(t.worker, t.topic, log), [t]) for t in hops}
    models = [model for _, _, kinds in channels.values() for model in kinds]
    refs, schemas = models_json_schema([(m, "validation") for m in models], ref_template="#/components/schemas/{model}")
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Fourfold", "version": "1", "description": "Only `turns` and `windows` are for callers."},
        "defaultContentType": "application/json",
        "channels": {
            name: {
                "address": address,
                "parameters": {token[1:-1]: {} for token in address.split(".") if token.startswith("{")},
                "messages": {kind.__name__: {"payload": refs[kind, "validation"]} for kind in kinds},
            }
            for name, (_, address, kinds) in channels.items()
        },
        "operations": {
            name: {"action": action, "channel": {"$ref": f"#/channels/{name}"}}
            for name, (action, _, _) in channels.items()
        },
        "components": {"schemas": schemas["$defs"]},
    }


def documents() -> dict[str, str]:
    """The files' texts, by name."""
    models: dict[str, type[BaseModel]] = {"turn": Turn, "reply": Reply, "error": ErrorReply, "commit": Commit}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    found: dict[str, Any] = {f"{name}.schema.json": dialect | kind.model_json_schema() for name, kind in models.items()}
    found["asyncapi.json"] = _asyncapi()
    return {name: json.dumps(document, indent=1) + "\n" for name, document in found.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file, text in documents().items():
        (FOLDER / file).write_text(text, encoding="utf-8")
