"""The commands of Anthropic's memory tool, with the replies of the SDK's file system backend."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from fourfold.core.text.credentials import redacted
from fourfold.core.write.memory.authors import authors_after
from fourfold.core.write.memory.paths import MAX_PATH, ROOT, Refusal, inside, parents
from fourfold_schemas.base import Frozen, Json
from fourfold_schemas.memory import Change, File, ToolResult

MAX_FILE_CHARACTERS = 250_000
MAX_TOTAL_CHARACTERS = 10_000_000
MAX_ENTRIES = 5000
"""Files and directories. The last two limits are for a user, over all scopes."""

_DIRECTORY_BYTES = 4096
_LISTED_MATCHES = 100
_LEFT_OUT = "\nMemory keeps no credentials or card numbers, so each was replaced by a mark."

Files = Mapping[tuple[str | None, str], File]
"""By scope and path."""


class _View(Frozen):
    command: Literal["view"]
    path: str
    view_range: list[int] | None = None


class _Create(Frozen):
    command: Literal["create"]
    path: str
    file_text: str


class _Replace(Frozen):
    command: Literal["str_replace"]
    path: str
    old_str: str
    new_str: str | None = None


class _Insert(Frozen):
    command: Literal["insert"]
    path: str
    insert_line: int
    insert_text: str


class _Delete(Frozen):
    command: Literal["delete"]
    path: str


class _Rename(Frozen):
    command: Literal["rename"]
    old_path: str
    new_path: str


_Command = _View | _Create | _Replace | _Insert | _Delete | _Rename
_COMMAND: TypeAdapter[_Command] = TypeAdapter(
    Annotated[_Command, Field(discriminator="command")], config={"defer_build": True}
)


class Tree:
    """One scope's files, as one session's commands leave them. `files` itself is never changed."""

    def __init__(self, files: Files, scope: str | None, session: str | None, now: datetime) -> None:
        self._files, self._scope, self._session, self._now = files, scope, session, now
        self._touched: set[str] = set()
        self._left_out = False

    def run(self, command: Json) -> ToolResult:
        """A command that is refused changes nothing. Results are kept with the memory, so they hold no credential."""
        self._left_out = False
        result = self._run(command)
        notice = _LEFT_OUT if self._left_out and not result.is_error else ""
        return result.model_copy(update={"content": redacted(result.content) + notice})

    def _run(self, command: Json) -> ToolResult:
        try:
            match _COMMAND.validate_python(command):
                case _View() as view:
                    return ToolResult(content=self._view(view))
                case _Create() as create:
                    return ToolResult(content=self._create(create))
                case _Replace() as replace:
                    return ToolResult(content=self._replace(replace))
                case _Insert() as insert:
                    return ToolResult(content=self._insert(insert))
                case _Delete() as delete:
                    return ToolResult(content=self._delete(delete))
                case _Rename() as rename:
                    return ToolResult(content=self._rename(rename))
        except Refusal as refusal:
            return ToolResult(content=str(refusal), is_error=True)
        except ValidationError as failure:
            first = failure.errors(include_input=False)[0]
            if len(first["loc"]) > 1:
                return ToolResult(content=f"Invalid `{first['loc'][1]}` parameter: {first['msg']}.", is_error=True)
            known = "view, create, str_replace, insert, delete or rename"
            return ToolResult(content=f"Invalid `command` parameter: use {known}.", is_error=True)

    def change(self) -> Change:
        after = {path: self._get(path) for path in sorted(self._touched)}
        deleted = tuple((self._scope, path) for path, file in after.items() if file is None)
        return Change(files=tuple(filter(None, after.values())), deleted=deleted)

    def _view(self, command: _View) -> str:
        path = inside(command.path)
        if self._is_directory(path):
            rows = [f"{_size(_DIRECTORY_BYTES)}\t{command.path}"]
            for file in sorted(self._below(path), key=lambda file: file.path.split("/")):
                names = file.path.removeprefix(path).lstrip("/").split("/")
                if len(names) <= 2 and not any(name.startswith(".") for name in names):
                    size, end = (_DIRECTORY_BYTES, "/") if file.text is None else (len(file.text.encode()), "")
                    rows.append(f"{_size(size)}\t{ROOT}/{file.path}{end}")
            title = f"Here're the files and directories up to 2 levels deep in {command.path}, excluding hidden items:"
            return "\n".join([title, *rows])
        first, last = command.view_range if command.view_range and len(command.view_range) == 2 else (1, -1)
        shown = _numbered(self._read(command.path).split("\n"), first - 1, None if last == -1 else last)
        return f"Here's the content of {command.path} with line numbers:\n{shown}"

    def _create(self, command: _Create) -> str:
        path = inside(command.path)
        self._apply(self._way_to(command.path) | {path: self._written(path, command.file_text)})
        return f"File created successfully at: {command.path}"

    def _replace(self, command: _Replace) -> str:
        text, old = self._read(command.path), command.old_str
        if old not in text:
            raise Refusal(f"No replacement was performed, old_str `{old}` did not appear verbatim in {command.path}.")
        lines = list(islice(_lines_of(old, text), _LISTED_MATCHES + 1))
        if text.count(old) > 1:
            listed = ", ".join(map(str, lines[:_LISTED_MATCHES])) + ", ..." * (len(lines) > _LISTED_MATCHES)
            raise Refusal(
                f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: {listed}. "
                "Please ensure it is unique"
            )
        text = text.replace(old, command.new_str or "")
        self._save(command.path, text)
        snippet = _numbered(text.split("\n"), lines[0] - 3, lines[0] + 2)
        return (
            f"The memory file has been edited. Here is the snippet showing the change (with line numbers):\n{snippet}"
        )

    def _insert(self, command: _Insert) -> str:
        text, at = self._read(command.path), command.insert_line
        lines = text.removesuffix("\n").split("\n") if text else []
        if not 0 <= at <= len(lines):
            raise Refusal(f"Invalid `insert_line` parameter: {at}. It should be within the range [0, {len(lines)}].")
        text = "\n".join([*lines[:at], command.insert_text.rstrip("\n"), *lines[at:]])
        self._save(command.path, text.removesuffix("\n") + "\n")
        return f"The file {command.path} has been edited."

    def _delete(self, command: _Delete) -> str:
        if not (path := inside(command.path)):
            raise Refusal(f"The {ROOT} directory itself cannot be deleted. Delete what is in it.")
        if self._find(command.path) is None:
            raise Refusal(f"The path {command.path} does not exist")
        self._apply(dict.fromkeys([path, *(file.path for file in self._below(path))]))
        return f"Successfully deleted {command.path}"

    def _rename(self, command: _Rename) -> str:
        old, new = inside(command.old_path), inside(command.new_path)
        if not old:
            raise Refusal(f"The {ROOT} directory itself cannot be renamed.")
        if (top := self._find(command.old_path)) is None:
            raise _fault("no such file or directory", command.old_path)
        changes = self._way_to(command.new_path)
        if new.startswith(f"{old}/"):
            raise Refusal(f"The directory {command.old_path} cannot be moved into itself.")
        for file in (top, *self._below(old)):
            path = new + file.path.removeprefix(old)
            if len(f"{ROOT}/{path}") > MAX_PATH:
                raise Refusal(f"A path may have up to {MAX_PATH} characters, and this would make a longer one.")
            changes |= {file.path: None, path: file.model_copy(update={"path": path, "editor": self._session})}
        self._apply(changes)
        return f"Successfully renamed {command.old_path} to {command.new_path}"

    def _get(self, path: str) -> File | None:
        return self._files.get((self._scope, path))

    def _find(self, given: str) -> File | None:
        path = inside(given)
        if any((above := self._get(parent)) and above.text is not None for parent in parents(path)):
            raise _fault("not a directory", given)
        return self._get(path)

    def _is_directory(self, path: str) -> bool:
        return not path or ((file := self._get(path)) is not None and file.text is None)

    def _below(self, path: str) -> list[File]:
        prefix = f"{path}/" if path else ""
        return [file for (scope, at), file in self._files.items() if scope == self._scope and at.startswith(prefix)]

    def _read(self, given: str) -> str:
        if self._is_directory(path := inside(given)):
            raise _fault("not a regular file", given)
        if (file := self._get(path)) is None:
            raise Refusal(f"The path {given} does not exist. Please provide a valid path.")
        return file.text or ""

    def _way_to(self, given: str) -> dict[str, File | None]:
        """The directories that a new entry needs."""
        if not (path := inside(given)) or self._find(given):
            raise _fault("already exists", given)
        return {parent: self._written(parent, None) for parent in parents(path) if not self._get(parent)}

    def _save(self, given: str, text: str) -> None:
        path = inside(given)
        self._apply({path: self._written(path, text)})

    def _written(self, path: str, text: str | None) -> File:
        if text and len(text) > MAX_FILE_CHARACTERS:
            raise Refusal(
                f"A file may have up to {MAX_FILE_CHARACTERS} characters, and this one would have {len(text)}. "
                "Nothing was written. Shorten it, or split it into several files."
            )
        if text and (clean := redacted(text)) != text:
            text, self._left_out = clean, True
        authors = authors_after(self._get(path), text or "", self._session)
        return File(scope=self._scope, path=path, text=text, at=self._now, editor=self._session, authors=authors)

    def _apply(self, changes: Mapping[str, File | None]) -> None:
        files = dict(self._files)
        for path, file in changes.items():
            files.pop((self._scope, path), None)
            if file:
                files[self._scope, path] = file
        if len(files) > MAX_ENTRIES or sum(len(file.text or "") for file in files.values()) > MAX_TOTAL_CHARACTERS:
            raise Refusal(
                f"Memory is full: it holds up to {MAX_ENTRIES} files and directories, and {MAX_TOTAL_CHARACTERS} "
                "characters. Nothing was written. Delete what is no longer needed."
            )
        self._files = files
        self._touched.update(changes)


def _fault(reason: str, given: str) -> Refusal:
    return Refusal(f'memory: {reason}: "{given.removeprefix(ROOT).lstrip("/")}"')


def _lines_of(needle: str, text: str) -> Iterator[int]:
    """The line of each occurrence, overlapping ones included."""
    line, counted, at = 1, 0, -1
    while (at := text.find(needle, at + 1)) >= 0:
        line, counted = line + text.count("\n", counted, at), at
        yield line


def _numbered(lines: Sequence[str], start: int, end: int | None) -> str:
    start = max(start, 0)
    return "\n".join(f"{number:>6}\t{line}" for number, line in enumerate(lines[start:end], start + 1))


def _size(size: int) -> str:
    amount, unit = (size, "B") if size < 1024 else (size / 1024, "K")
    return f"{amount:.{0 if amount == int(amount) else 1}f}{unit}"
