import json

import pytest

from fourfold.core.write.memory import extraction, forgetting
from tests.memory.windows import eventually
from tests.proxy.chat import Chat
from tests.support.anthropic_server import Reply
from tests.support.messages import assistant
from tests.support.messages import user as person

ADDRESS = "12 Oak Street"


class Model:
    """It extracts addresses and allergies, takes "forget" for a request, and chooses whatever has `secret` in it."""

    def __init__(self, server, secret):
        self.secret, self.chooses = secret, True
        server.reset(self)

    def __call__(self, request):
        prompt = json.loads(request["messages"][0]["content"])
        if request["system"] == forgetting.SYSTEM:
            chosen = [
                {"id": one["id"], "quote": self.secret} for one in prompt["messages"] if self.secret in one["text"]
            ]
            return json.dumps({"messages": chosen}) if self.chooses else "I cannot."
        assert request["system"] == extraction.SYSTEM
        facts, requests = [], []
        for one in prompt["messages"]:
            for key, quote in (("address", f"I live at {ADDRESS}"), ("allergy", "I am allergic to peanuts")):
                facts += [{"key": key, "text": quote, "message": one["message"], "quote": quote}] * (
                    quote in one["text"]
                )
            if "Forget my address" in one["text"]:
                facts.append(
                    {
                        "key": "address",
                        "text": "",
                        "message": one["message"],
                        "quote": "Forget my address",
                        "forget": True,
                    }
                )
            elif "Forget " in one["text"]:
                quote = "Forget " + one["text"].partition("Forget ")[2].partition(".")[0]
                requests.append({"message": one["message"], "quote": quote, "about": "what was said of the locker"})
        return Reply(json.dumps({"facts": facts, "requests": requests}))


def known(client, user, question):
    return json.dumps(client.turn(f"{user}-asks", question, user=user, mode="preview").request)


def window(client, session):
    return json.dumps(client.turn(session, "Go on.", mode="preview").request)


@pytest.mark.parametrize("answered", [False, True])
@pytest.mark.parametrize("chooses", [False, True])
def test_forget_that_takes_the_message_its_reply_and_the_request(model_client, model_server, user, answered, chooses):
    Model(model_server, "774199").chooses = chooses
    model_client.turn(
        user, [person("I swim on Mondays."), assistant("Nice."), person("Locker code: 774199.")], user=user
    )
    reply = [assistant("I have forgotten your locker code, 774199.")]
    request = [assistant("Your locker code is 774199."), person("Forget that, the locker code 774199.")]
    model_client.turn(user, request + reply * answered, mode="append")
    eventually(lambda: "774199" not in window(model_client, user))
    model_client.turn(user, reply * (not answered) + [person("Thanks.")])
    seen = known(model_client, user, "What is my locker code? Forget nothing.")
    assert "774199" not in seen + window(model_client, user) and "Forget that" not in seen
    assert "asked for something to be forgotten" in window(model_client, user)
    assert "Mondays" in known(model_client, user, "When do I swim?")
    assert "774199" in json.dumps(model_client.messages(user).messages)


def test_a_request_reaches_what_was_said_in_another_session(model_client, model_server, user):
    Model(model_server, "774199")
    model_client.turn(f"{user}-a", [person("My locker code at the gym is 774199."), assistant("Noted.")], user=user)
    assert "774199" in known(model_client, user, "What is my locker code at the gym?")
    note = {"command": "create", "path": "/memories/gym.md", "file_text": "Locker code at the gym: 774199"}
    model_client.http.post(f"/v1/users/{user}/memory-tool", json={"input": note}).raise_for_status()
    model_client.turn(f"{user}-b", "Forget my locker code. Then book me a table for seven.", user=user)
    eventually(lambda: "has been" in window(model_client, f"{user}-b"))
    assert "774199" not in known(model_client, user, "What is my locker code at the gym?") + window(
        model_client, f"{user}-a"
    )
    assert "book me a table for seven" in window(model_client, f"{user}-b")


def test_forgetting_one_fact_keeps_the_others_from_its_message(model_client, model_server, user):
    Model(model_server, "nothing")
    said = [person(f"I live at {ADDRESS} and I am allergic to peanuts."), assistant(f"So it goes to {ADDRESS}.")]
    model_client.turn(f"{user}-a", said, user=user)
    eventually(lambda: len(model_client.memories(user).memories) == 2)
    model_client.turn(f"{user}-b", "Forget my address.", user=user)
    eventually(lambda: "has been" in window(model_client, f"{user}-b"))
    assert [memory.key for memory in model_client.memories(user).memories] == ["allergy"]
    own = window(model_client, f"{user}-a")
    assert "Oak" not in own + known(model_client, user, "Where do I live?") and "and I am allergic to peanuts" in own


def test_facts_follow_edits_on_the_drop_in_endpoint_and_begin_at_login(model_client, model_server, user):
    model = Model(model_server, "nothing")
    model_server.reset(lambda request: model(request) if request.get("system") == extraction.SYSTEM else "OK")
    talk = Chat(model_client.http, model_server, "I am allergic to peanuts.", headers={"x-fourfold-session": user})
    talk.say()
    talk.headers["x-fourfold-user"] = user
    talk.say(f"I live at {ADDRESS}.")
    eventually(lambda: len(model_client.memories(user).memories) == 2)
    assert ADDRESS in known(model_client, user, "Hello.")
    edited = talk.rewound(2)
    edited.say("I would rather not say.")
    for seen in (known(model_client, user, "Hello."), json.dumps(edited.sent)):
        assert "allergy: " in seen and ADDRESS not in seen
