import json

import pytest

from fourfold.client import FourfoldError
from tests.admin.traces import QUESTION, Names, add_dead_letters, converse, showing, visit
from tests.support.messages import user


async def populate(client, runtime, tenant, names, marker):
    converse(client, names, marker)
    client.remember(names.user, "locker", f"The locker code is {marker}.")
    client.put_documents(names.collection, [{"id": "it", "title": marker, "text": f"The locker code is {marker}."}])
    client.turn(f"{marker}-only", "Hello.", mode="append")
    return await add_dead_letters(runtime, tenant, names, marker)


async def test_tenants_with_the_same_names_neither_see_nor_change_each_others_data(
    tenants, beside, upstream, session, marker
):
    acme, zenith, names = tenants["acme"], tenants["zenith"], Names(session, f"{session}@example.com")
    ours, theirs = f"{marker}acme", f"{marker}zenith"
    await populate(acme, beside, "acme", names, ours)
    letter = await populate(zenith, beside, "zenith", names, theirs)
    upstream.reset(json.dumps)  # The drop-in endpoint's reply shows what the model was sent.
    # Both have now been read through every cache.
    warming = visit(zenith, names, ("get", "post"))
    before = visit(zenith, names, ("get",))

    answers = visit(acme, names, letter=letter)

    assert not showing(answers, theirs) and not showing(warming, ours)
    assert showing(answers, ours) & showing(warming, theirs) >= {
        "get /v1/sessions/{session}/references/{ref}",
        "get /v1/users/{user}/memories",
        "get /v1/collections/{collection}/documents/{id}",
        "post /v1/sessions/{session}/turns",
        "post /v1/sessions/{session}/delegations",
        "post /v1/users/{user}/memory-tool",
    }
    assert answers["post /v1/dead-letters/{id}/retry"][0] == 404
    assert all(status == 200 for route, (status, _) in answers.items() if route.startswith(("put", "delete")))
    after = visit(zenith, names, ("get",))
    assert {route for route in before if before[route] != after[route]} <= {"get /metrics"}
    fresh = {"user": names.user, "mode": "preview", "policy": {"collections": [names.collection]}}
    window = zenith.turn(f"{session}-2", QUESTION, **fresh)
    assert theirs in json.dumps(window.request) and len(window.receipt.passages) == 1


def test_the_tenant_comes_from_the_key_and_never_from_an_id_or_the_body(tenants, session, marker):
    tenants["zenith"].turn(session, marker, mode="append")
    for id in (session, f"zenith.{session}", f"../zenith/{session}", "*", ">"):
        with pytest.raises(FourfoldError, match="not_found"):
            tenants["acme"].messages(id)
        assert tenants["acme"].erase_session(id).sessions == tenants["acme"].erase_user(id).sessions == 0
    with pytest.raises(FourfoldError, match="tenant"):
        tenants["acme"].turn(session, "Hello.", tenant="zenith")
    assert tenants["zenith"].messages(session).messages == [user(marker)]
