"""What the import rules cannot see."""

import ast
from collections import Counter
from pathlib import Path
from typing import get_args

import pytest

from fourfold.core.window.formats import FORMATS, format_named
from fourfold_schemas.base import Format
from fourfold_schemas.errors import FourfoldError

ROOT = Path(__file__).parents[2]
SOURCE = {file: ast.parse(file.read_text()) for top in ("services", "schemas") for file in (ROOT / top).rglob("*.py")}


def files_with(wanted):
    return {file for file, tree in SOURCE.items() if any(map(wanted, ast.walk(tree)))}


def test_every_format_has_a_module_and_an_unknown_one_is_an_error():
    assert set(FORMATS) == set(get_args(Format))
    with pytest.raises(FourfoldError, match="reads only"):
        format_named("gemini")


def test_the_core_reads_no_clock():
    def reads_clock(node):
        return isinstance(node, ast.Call) and ast.unparse(node.func) in ("datetime.now", "date.today")

    assert files_with(reads_clock)
    assert not [file for file in files_with(reads_clock) if "core" in file.relative_to(ROOT).parts]


@pytest.mark.parametrize("type", ["tool_use", "tool_result"])
def test_a_block_type_is_spelt_once(type):
    found = files_with(lambda node: isinstance(node, ast.Constant) and node.value == type)
    assert [file.name for file in found] == ["blocks.py"]


def test_a_public_class_name_has_one_meaning():
    names = Counter(node.name for tree in SOURCE.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1 and not name.startswith("_")]
