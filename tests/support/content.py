"""Content that is not plain text, as the providers write it."""

import base64
import io
import random
from functools import cache

from PIL import Image
from pypdf import PdfWriter

from tests.support.anthropic_content import all_blocks
from tests.support.messages import call, result

RUNNER = "code_execution_20260120"
WORDS = "harbour ledger crate signal orchard lantern permit tariff meadow anchor".split()


def prose(seed, words):
    return " ".join(random.Random(seed).choices(WORDS, k=words)) + "."


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def system(content, **fields):
    return {"role": "system", "content": content, **fields}


def tool(name, **fields):
    return {"name": name, "description": f"The {name} tool.", "input_schema": {"type": "object"}, **fields}


def reference(name):
    return {"type": "tool_reference", "tool_name": name}


def addition(name):
    return {"type": "tool_addition", "tool": {"type": "tool_reference", "name": name}}


def thought(label="a"):
    return {"type": "thinking", "thinking": f"Thought {label}.", "signature": f"signed-{label}"}


def noise(size):
    return base64.b64encode(random.Random(size).randbytes(size)).decode()


@cache
def _png(width, height, padding):
    Image.new("1", (width, height)).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue() + bytes(padding)).decode()


def image(width=56, height=56, padding=0):
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": _png(width, height, padding)},
    }


def pdf(pages, padding=0):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(72, 72)
    if padding:
        writer.add_attachment("padding", random.Random(0).randbytes(padding))
    writer.write(file := io.BytesIO())
    data = base64.b64encode(file.getvalue()).decode()
    return {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}}


def document(title, words):
    source = {"type": "text", "media_type": "text/plain", "data": words}
    return {"type": "document", "title": title, "source": source, "citations": {"enabled": True}}


def hit(source, words):
    return {"type": "search_result", "source": source, "title": source, "content": [text(words)]}


def citing(request, kind, place=-1):
    """Text that cites one of the request's documents or search results, as a reply to it would."""
    sources = [block for block in all_blocks(request) if block["type"] == kind]
    if not sources:
        return text("Nothing to cite.")
    place %= len(sources)
    if kind == "document":
        where = {"type": "char_location", "document_index": place, "document_title": sources[place].get("title")}
    else:
        where = {"type": "search_result_location", "search_result_index": place, "source": sources[place]["source"]}
    return text("So it says.", citations=[where | {"cited_text": "it"}])


def code(id):
    return {"type": "server_tool_use", "id": id, "name": "code_execution", "input": {"code": "print(await look())"}}


def code_call(id, runner):
    return call(id) | {"caller": {"type": RUNNER, "tool_id": runner}}


def code_result(id):
    return {"type": "code_execution_tool_result", "tool_use_id": id, "content": {"stdout": "7", "return_code": 0}}


def search(id, size):
    found = {"type": "web_search_result", "url": "https://a.example", "title": "A", "encrypted_content": noise(size)}
    return [
        {"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": "news"}},
        {"type": "web_search_tool_result", "tool_use_id": id, "content": [found]},
    ]


def tabs(count=2):
    page = {"title": "Prices", "url": "https://a.example/prices"}
    return {"type": "browser_state", "tabs": [page | {"tab_id": f"t{n}", "active": not n} for n in range(count)]}


def browser_call(id, name):
    return call(id, name) | {"toolset_name": "browser"}


def browser_result(id, content):
    return result(id, content) | {"toolset_name": "browser"}


def function(name):
    return {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}


def function_call(id, name="look", arguments="{}", **fields):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}, **fields}


def tool_message(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def of_type(request, kind):
    return [block for block in all_blocks(request) if block["type"] == kind]


def dropped(reply):
    """What the receipt says was dropped, with the references of each."""
    return {edit.detail: edit.refs for edit in reply.receipt.edits if edit.type == "dropped"}
