"""No text of a document that the filter leaves out reaches a window or a finding, by any route."""

import json
import uuid

from hypothesis import example, given, settings
from hypothesis import strategies as st

from fourfold_schemas.metadata import matches

QUESTION = "What is the discount code for kettles?"
CODES = {"a": "ZEBRA-4417", "b": "OTTER-9023", "c": "HERON-5581"}
PADDING = " ".join(f"The discount on kettles holds in shop {n}." for n in range(22))

values = st.lists(st.sampled_from(["public", "staff"]), max_size=2)
labels = st.dictionaries(st.sampled_from(["audience", "region"]), values, max_size=2)
names = st.sampled_from(sorted(CODES))
steps = st.one_of(
    st.tuples(st.sampled_from(["ask", "ask_tightly", "search", "read_back", "thank", "work"])),
    st.tuples(st.sampled_from(["delegate", "delegate_by_api"]), names),
    st.tuples(st.just("relabel"), names, labels),
    st.tuples(st.just("narrow"), labels),
)


class Conversation:
    def __init__(self, client):
        self.client, self.id, self.labels, self.calls, self.seen = client, uuid.uuid4().hex, {}, 0, set()
        self.filter, self.changes = {}, {"collections": [self.id], "own_tools": ["recall", "delegate"]}
        for name in CODES:
            self.relabel(name, {"audience": ["staff" if name == "a" else "public"]})
        self.say("Hello")

    def relabel(self, name, metadata):
        text = f"The discount code for kettles is {CODES[name]}. {PADDING}"
        self.labels[name] = metadata
        self.client.put_documents(self.id, [{"id": name, "text": text, "metadata": metadata}])

    def narrow(self, filter):
        self.filter = self.filter | filter
        self.changes["filter"] = self.filter

    def ask(self):
        self.say(QUESTION)

    def ask_tightly(self):
        """The passages do not fit, so they get a deep read."""
        self.changes["budget"] = 1100
        self.say(QUESTION)
        self.changes["budget"] = 20_000

    def thank(self):
        self.say("Thanks!")

    def search(self):
        self.call("fourfold_recall", {"query": QUESTION})

    def read_back(self):
        for n in range(1, len(self.client.messages(self.id).messages) + 1)[-4:]:
            self.call("fourfold_recall", {"ref": f"m{n}"})

    def work(self):
        self.call("clock", {}, result="Noon")

    def delegate(self, name):
        self.call("fourfold_delegate", {"tasks": [{"question": QUESTION, "document": name}]})

    def delegate_by_api(self, name):
        self.thank()
        tasks = [{"question": QUESTION, "document": name, "collection": self.id}]
        self.check(self.client.delegate(self.id, tasks).model_dump_json())

    def say(self, text):
        self.turn([{"role": "assistant", "content": "Yes."}] * (text != "Hello") + [{"role": "user", "content": text}])

    def call(self, name, input, result=None):
        self.calls += 1
        use = {"type": "tool_use", "id": f"c{self.calls}", "name": name, "input": input}
        answer = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": use["id"], "content": result}]}
        self.turn([{"role": "assistant", "content": [use]}, *[answer] * bool(result)])

    def turn(self, messages):
        tools = [{"name": "clock", "input_schema": {"type": "object"}}]
        self.check(json.dumps(self.client.turn(self.id, messages, tools=tools, policy=self.changes).request))

    def check(self, text):
        self.seen = {name for name, code in CODES.items() if code in text}
        assert all(matches(self.filter, self.labels[name]) for name in self.seen)


PUBLIC = ("narrow", {"audience": ["public"]})


def test_each_route_shows_a_document_until_it_is_filtered_out(client):
    for route, *arguments in [("ask",), ("ask_tightly",), ("search",), ("delegate", "a"), ("delegate_by_api", "a")]:
        talk = Conversation(client)
        talk.narrow({"audience": ["staff"]} if route != "ask_tightly" else {})
        getattr(talk, route)(*arguments)
        assert "a" in talk.seen, route
        talk.narrow({"audience": ["public"]})
        talk.work()
        talk.read_back()
        getattr(talk, route)(*arguments)


@settings(max_examples=8)
@given(st.lists(steps, min_size=4, max_size=9))
@example([("delegate", "b"), ("search",), PUBLIC, ("relabel", "b", {}), ("thank",), ("read_back",)])
@example([("delegate", "a"), ("search",), ("ask_tightly",), ("read_back",), PUBLIC, ("work",), ("search",)])
def test_no_filtered_out_text_reaches_a_window(client, steps):
    talk = Conversation(client)
    for name, *arguments in [("ask",), *steps, ("ask",)]:
        getattr(talk, name)(*arguments)
