"""How a message's body is stored. Format 1 has no header, and is plain JSON. Format 2 is that JSON, compressed."""

from collections.abc import Mapping

from fourfold.adapters.packing import Packer
from fourfold.core.offload import offload
from fourfold_schemas.errors import FourfoldError

FORMAT = "Fourfold-Format"
"""`2/<bytes of the JSON>`."""
_QUICKER = 8
"""Than parsing."""

PACKER = Packer(  # These words are part of format 2, and may never change.
    b'{"version":1,"release":"0.2.0","at":"2027-01-01T00:00:00.000000Z","event":{"type":"accepted","ticket":{"turn_id":"'
    b'","digest":"","mode":"window","attempt":1,"deadline":"2027-"},"messages":[{"n":1,"role":"assistant","at":"2027-",'
    b'"format":"anthropic","published":{"role":"assistant","content":[{"type":"text","text":""},{"type":"tool_use","id":'
    b'"toolu_","name":"","input":{}}]},"tokens":[1],"preamble":false},{"n":2,"role":"user","at":"","format":"openai",'
    b'"published":{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_","content":""}]},"tokens":[1],'
    b'"preamble":false}],"scope":null,"setup":null,"prompt":null,"context":null,"billed":null,"reads_the_same":false,'
    b'"prices":{},"plan":null,"done":false,"restart":null,"withdrawn":null},"redacted":false,"checkpoint":null}'
    b'"event":{"type":"windowed","basis":1,"answers":{},"selection":{"history":[],"passages":[],"memories":[],'
    b'"withdrawn":[],"tools":null,"warnings":[],"fallback":false},"findings":[],"draft":{"rewrite":null,"parts":['
    b'{"role":"assistant","kind":"message","n":1,"ref":"m1.1","block":{"type":"text","text":""},"tokens":1,"pin":false,'
    b'"sources":[],"quotes":[],"after_result":false,"plain":false,"call":null,"native":null,"altered":false,'
    b'"measured":false,"extra":null},{"role":"user","kind":"compact","n":2,"ref":"m2","block":{"type":"tool_result",'
    b'"measured":false,"extra":null}],"frame":null,"carry":null,"outside":0,"reads":[],"edits":[],"passages":[],'
    b'"warnings":[],"size":1,"settled":1,"fallback":null},"receipt":{"budget":100000,"claims":{"system":0,"tools":0,'
    b'"memories":0,"passages":0,"history":0,"turn":1,"reply":8000},"token_scale":1.5,"cached_tokens":1,"passages":[],'
    b'"edits":[{"move":"write","type":"stored","detail":"m1 to m2","refs":[],"tokens":1},{"move":"compress","type":'
    b'"compacted","detail":"","refs":["m2"],"tokens":1}],"cleared_tool_uses":0,"cleared_tokens":0,"rewritten":false,'
    b'"reason":null,"warnings":[],"note_costs":[]},"sent":1},"redacted":false,"checkpoint":null}'
)


async def packed(data: bytes) -> tuple[bytes, dict[str, str]]:
    """The body to store, and the header that goes with it."""
    return await offload(len(data) // _QUICKER, PACKER.pack, data), {FORMAT: f"2/{len(data)}"}


async def unpacked(body: bytes, headers: Mapping[str, str]) -> bytes:
    if FORMAT not in headers:
        return body
    if not headers[FORMAT].startswith("2/"):
        raise FourfoldError.of("unavailable", "A later Fourfold stored this. Upgrade every role.")
    return await offload(unpacked_size(headers) // _QUICKER, PACKER.unpack, body)


def unpacked_size(headers: Mapping[str, str]) -> int:
    """0 in format 1."""
    return int(headers.get(FORMAT, "0").rpartition("/")[2])
