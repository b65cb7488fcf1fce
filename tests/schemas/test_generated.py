import json

import jsonschema
from hypothesis import given
from hypothesis import strategies as st

from fourfold_schemas import subjects
from fourfold_schemas.generate import FOLDER, documents


def test_the_generated_documents_match_the_types():
    on_disk = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.iterdir()}
    assert [name for name, text in documents().items() if on_disk.pop(name, None) != text] == [], "Run `make schemas`."
    assert not on_disk


def test_a_real_exchange_fits_the_published_schemas(client, session):
    turn = {"turn_id": "t", "messages": [{"role": "user", "content": "Hi", "pin": True}], "policy": {"budget": 900}}
    url = f"/v1/sessions/{session}/turns"
    bodies = {"turn": turn, "reply": client.http.post(url, json=turn).json(), "error": client.http.post(url).json()}
    for name, body in bodies.items():
        validator = jsonschema.Draft202012Validator(json.loads((FOLDER / f"{name}.schema.json").read_text()))
        assert validator.is_valid(body) and not validator.is_valid({"messages": [{"role": "robot"}]})


@given(st.text(min_size=1, max_size=256) | st.from_regex(r"_{0,3}[A-Za-z0-9_-]{1,6}", fullmatch=True))
def test_every_id_has_its_own_valid_token(id):
    token = subjects.token(id)
    assert subjects.TOKEN.fullmatch(token) and subjects.untoken(token) == id and token != subjects.UNNAMED_TURN
