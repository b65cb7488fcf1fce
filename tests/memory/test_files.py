import re
import tempfile
from datetime import UTC, datetime

import pytest
from anthropic.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fourfold.core.write.memory import files
from fourfold.core.write.memory.authors import files_without
from fourfold.core.write.memory.files import Tree
from fourfold.core.write.memory.state import Stored


class Disk:
    """Commands through the fold, as the writer runs them."""

    def __init__(self):
        self.stored = Stored()

    def run(self, command, session="s", scope=None, **fields):
        tree = Tree(self.stored.files, scope, session, datetime.now(UTC))
        result = tree.run({"command": command, **fields})
        self.stored = self.stored.after((tree.change(), 1))
        return result


NAMES = st.sampled_from(["a", "a", "b", "a.md", ".h", "笔 记%"])
PATHS = st.builds(
    lambda names, end: "/".join(["/memories", *names]) + end,
    st.lists(NAMES, min_size=1, max_size=3),
    st.sampled_from(["", "", "/"]),
)
TEXTS = st.lists(st.sampled_from(["x", "y", "é", "\n", "\n", "\r\n", "\u2028", " ", "w" * 600]), max_size=9).map(
    "".join
)
NUMBERS = st.integers(-2, 5)


def commands(paths):
    def shape(command, **fields):
        return st.fixed_dictionaries({"command": st.just(command), **fields})

    return st.one_of(
        shape("create", path=paths, file_text=TEXTS),
        shape("view", path=paths | st.just("/memories"), view_range=st.none() | st.lists(NUMBERS, max_size=3)),
        shape(
            "str_replace", path=paths, old_str=st.sampled_from(["x", "y", "é", "\n", "xx", "y\n", ""]), new_str=TEXTS
        ),
        shape("insert", path=paths, insert_line=NUMBERS, insert_text=TEXTS),
        shape("delete", path=paths),
        shape("rename", old_path=paths, new_path=paths | PATHS),
    )


@st.composite
def sequences(draw):
    """Most commands name a path that was created, or one of its directories."""
    made = draw(st.lists(PATHS, min_size=1, max_size=4))
    above = [parent for path in made if (parent := path.rstrip("/").rpartition("/")[0]) != "/memories"]
    start = [{"command": "create", "path": path, "file_text": draw(TEXTS)} for path in made]
    return start + draw(st.lists(commands(st.sampled_from(made * 2 + above)), min_size=4, max_size=14))


def without_directory_sizes(reply):
    """Those depend on the file system."""
    if not reply.startswith("Here're"):
        return reply
    title, own, *rows = reply.split("\n")
    return "\n".join([title, own.partition("\t")[2], *(re.sub(r"^\S+(?=\t.*/$)", "", row) for row in rows)])


@settings(max_examples=100)
@given(sequences())
@example([{"command": "create", "path": "/memories/./a//b", "file_text": "é" * 512}])
def test_replies_and_files_are_those_of_the_sdks_backend(sequence):
    disk = Disk()
    with tempfile.TemporaryDirectory() as folder:
        sdk = BetaLocalFilesystemMemoryTool(folder)
        for command in [*sequence, {"command": "view", "path": "/memories"}]:
            ours = disk.run(**command)
            if "into itself" in ours.content:  # The SDK refuses too, with an errno, and leaves new directories behind.
                continue
            try:
                expected = sdk.call(command), False
            except ToolError as error:
                expected = error.content, True
            cut = expected[0].partition(" in lines: ")[0] if ", ..." in ours.content else None
            if cut:
                assert ours.is_error and ours.content.startswith(cut)
            else:
                assert (without_directory_sizes(ours.content), ours.is_error) == (
                    without_directory_sizes(expected[0]),
                    expected[1],
                )
        on_disk = {
            str(path.relative_to(sdk.memory_root)): path.read_bytes().decode() if path.is_file() else None
            for path in sdk.memory_root.rglob("*")
        }
    assert {file.path: file.text for file in disk.stored.files.values()} == on_disk


@pytest.mark.parametrize(
    "path",
    [
        "/memories/../x",
        "/memories/a/../b",
        "/memories/..",
        "/memories/..\\x",
        "/memories/%2e%2e%2fx",
        "/memories/%2E%2E/x",
        "/memories/..%5cx",
        "/memories/%252e%252e%252fx",
        "/memories/%25%32%65%25%32%65/x",
        "/memories/%c0%ae%c0%ae/x",
        "/memories/．．／x",
        "/memories/a\0b",
        "/memories/a%00b",
        "/memories/a\nb",
        "/memoriesX",
        "/memoriesX/y",
        "memories/a",
        "/elsewhere",
        "",
    ],
)
def test_every_command_refuses_a_path_that_is_not_plainly_inside(path):
    disk = Disk()
    disk.run("create", path="/memories/ok", file_text="x")
    before = disk.stored.files
    fields = {"file_text": "x", "old_str": "x", "new_str": "y", "insert_line": 0, "insert_text": "x"}
    results = [disk.run(name, path=path, **fields) for name in ("view", "create", "str_replace", "insert", "delete")]
    results += [disk.run("rename", old_path=a, new_path=b) for a, b in ((path, "/memories/n"), ("/memories/ok", path))]
    assert all(one.is_error and re.search("must start with|outside|control character", one.content) for one in results)
    assert disk.stored.files == before


@pytest.mark.parametrize("name", ["100% sure.md", "a%20b", "v1..2.txt", "顧客/メモ.md", "x" * 255])
def test_ordinary_names_are_taken(name):
    assert not Disk().run("create", path=f"/memories/{name}", file_text="x").is_error


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ({"command": "move"}, "`command`"),
        ({"command": ["view"]}, "`command`"),
        ({"command": "create", "path": "/memories/b"}, "`file_text`"),
        ({"command": "view", "path": 7}, "`path`"),
        ({"command": "insert", "path": "/memories/d/a", "insert_line": "end", "insert_text": ""}, "`insert_line`"),
        ({"command": "delete", "path": "/memories/"}, "cannot be deleted"),
        ({"command": "rename", "old_path": "/memories", "new_path": "/memories/x"}, "cannot be renamed"),
        ({"command": "rename", "old_path": "/memories/d", "new_path": "/memories/d/e/f"}, "into itself"),
        ({"command": "rename", "old_path": "/memories/d", "new_path": "/memories" + "/xx" * 338}, "1024"),
        ({"command": "create", "path": "/memories/" + "x" * 256, "file_text": ""}, "255"),
        ({"command": "create", "path": "/memories/" + "x/" * 600, "file_text": ""}, "1024"),
        ({"command": "create", "path": "/memories/e/b", "file_text": "x" * 250_001}, "250000"),
        ({"command": "insert", "path": "/memories/d/a", "insert_line": 0, "insert_text": "x" * 250_000}, "250000"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(command, words):
    disk = Disk()
    disk.run("create", path="/memories/d/a", file_text="x")
    before, result = disk.stored.files, disk.run(**command)
    assert result.is_error and words in result.content
    assert disk.stored.files == before


def test_a_full_memory_refuses_more_and_can_be_emptied(monkeypatch):
    monkeypatch.setattr(files, "MAX_ENTRIES", 3)
    monkeypatch.setattr(files, "MAX_TOTAL_CHARACTERS", 10)
    disk = Disk()
    disk.run("create", path="/memories/a", file_text="x" * 8, scope="other")
    assert "full" in disk.run("create", path="/memories/b", file_text="xxx").content
    assert "full" in disk.run("create", path="/memories/b/c/d", file_text="").content
    disk.run("delete", path="/memories/a", scope="other")
    assert not disk.run("create", path="/memories/b/c/d", file_text="x" * 10).is_error


def test_a_replacement_without_new_text_deletes():
    disk = Disk()
    disk.run("create", path="/memories/a", file_text="keep drop")
    disk.run("str_replace", path="/memories/a", old_str=" drop")
    assert disk.stored.files[None, "a"].text == "keep"


def test_erasing_a_session_takes_out_its_lines_and_keeps_the_others():
    disk = Disk()
    disk.run("create", "gone", path="/memories/d/shared", file_text="first secret\n")
    disk.run("create", "gone", path="/memories/private/own", file_text="secret")
    disk.run("insert", "kept", path="/memories/d/shared", insert_line=0, insert_text="likes tea")
    disk.run("insert", "gone", path="/memories/d/shared", insert_line=0, insert_text="second secret")
    disk.run("create", None, path="/memories/callers", file_text="")
    left = files_without(disk.stored.files.values(), "gone")
    assert {file.path: file.text for file in left} == {"d": None, "d/shared": "likes tea", "callers": ""}
    assert "gone" not in repr(left)
