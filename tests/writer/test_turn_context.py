from tests.support.messages import assistant, dump, user


def test_context_is_never_recalled_and_goes_with_a_turn_that_is_replaced(client, session):
    client.turn(session, "Which locker is mine?", user=session, context="Locker PAGE-1 is on screen.")
    edited = client.turn(
        session, [assistant("That one."), user("And this locker?")], context="Locker PAGE-2 is on screen."
    )
    shown = dump(client.turn(session, [assistant("That one."), user("Thanks.")], replaces=edited.turn_id).request)
    assert (shown.count("PAGE-1"), shown.count("PAGE-2")) == (1, 0)
    elsewhere = dump(client.turn(f"{session}-2", "Which locker is mine?", user=session).request)
    assert "<fourfold_recalled>" in elsewhere
    assert "PAGE" not in elsewhere
