from fourfold.core.isolate.reader.document import PreparedText
from fourfold.core.isolate.reader.reading import read
from fourfold.core.select import passages
from fourfold_schemas.documents import Document
from fourfold_schemas.metadata import matches
from fourfold_schemas.policy import Policy

HEADER = "| Product | Wholesale | Retail |\n|:--|--:|---|"
TABLE = "\n".join([HEADER, *(f"| Model K{n:03} | {20 + n} | {45 + 2 * n} |" for n in range(90))])


def cut(text):
    return [piece.payload for piece in passages.pieces("0" * 32, Document(id="a", text=text), "log", 1)]


def test_every_passage_from_a_table_has_its_header_and_its_offsets():
    text = f"# Kettles\n\n{TABLE}\n\n# Pans\n\nAsk us."
    *rows, after = cut(text)
    assert len(rows) > 2
    assert [one["text"].count(HEADER) for one in (*rows, after)] == [1] * len(rows) + [0]
    assert all(one["text"].endswith(text[one["start"] : one["end"]]) for one in rows)


def test_the_rest_of_a_long_row_stays_in_its_column():
    last = cut(f"{HEADER}\n| Kettle | {'It is a long story. ' * 200}| 45 |")[-1]["text"]
    assert [cell.strip() for cell in last.splitlines()[-1].split("|")[1::2]] == ["Kettle", "45"]


def test_a_row_that_is_quoted_from_a_long_text_has_its_header():
    quotes = read(PreparedText(f"Prices follow.\n\n{TABLE}", None), "What does K071 cost?", 90).text
    assert HEADER in quotes
    assert "| Model K071 | 91 | 187 |" in quotes


def test_a_filter_compares_values_as_text_and_its_keys_merge():
    assert matches({"year": ["2024"], "beta": [True]}, {"year": 2024.0, "beta": ["no", "true"]})
    assert not any(matches({"audience": wanted}, {"year": 1}) for wanted in (["public"], []))
    narrow = Policy(filter={"audience": "public"}).merged({"filter": {"year": [1]}})
    assert narrow.filter == {"audience": ["public"], "year": [1]}
    assert matches(narrow.merged({"filter": {"audience": None}}).filter, {"year": 1})
    assert narrow.merged({"filter": {}}).filter == narrow.merged({"filter": None}).filter == {}


def test_a_filter_applies_inside_the_search(client, session):
    drafts = [{"id": f"d{n}", "text": f"How long does a refund take? Draft {n}."} for n in range(70)]
    public = {"id": "p", "text": "Money for a refund comes back in a week.", "metadata": {"audience": "public"}}
    client.put_documents(session, [*drafts, public])
    policy = {"collections": [session], "filter": {"audience": ["public"]}}
    receipt = client.turn(session, "How long does a refund take?", policy=policy).receipt
    assert [passage.document for passage in receipt.passages] == ["p"]


def test_the_receipt_and_the_window_have_what_a_citation_needs(client, session):
    text = "# Refunds and fees\n\nCafé 🙂 vouchers never expire.\n\n## Timing\n\nA refund takes five working days."
    client.put_documents(session, [{"id": "r", "title": "Refunds", "url": "https://a.example/r", "text": text}])
    reply = client.turn(session, "How long does a refund take?", policy={"collections": [session]})
    best = reply.receipt.passages[0]
    assert (best.document, best.title, best.url) == ("r", "Refunds", "https://a.example/r")
    assert text[best.start : best.end] == "## Timing\n\nA refund takes five working days."
    assert "[r] Refunds > Refunds and fees > Timing (https://a.example/r)" in str(reply.request)
