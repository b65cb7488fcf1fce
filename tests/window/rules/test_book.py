import json

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from fourfold.core.window.rules import open_calls
from tests.support.anthropic_rules import problems
from tests.support.anthropic_thinking import sign
from tests.support.content import (
    addition,
    browser_call,
    browser_result,
    citing,
    code,
    code_call,
    code_result,
    document,
    function,
    function_call,
    hit,
    image,
    of_type,
    prose,
    reference,
    search,
    system,
    tabs,
    text,
    tool,
    tool_message,
)
from tests.support.messages import assistant, call, result, user
from tests.support.offline import Offline
from tests.support.openai_rules import chat_problems

BETAS = ["inline-tools-2026-09-15"]
TOOLS = [
    tool("look"),
    {"type": "code_execution_20260120", "name": "code_execution"},
    {"type": "wait_20261101", "name": "wait"},
    *(tool(f"late{n}", defer_loading=True) for n in range(3)),
]
sizes = st.sampled_from([5, 60, 400, 1500])
budgets = st.integers(2500, 9000)


class Agent:
    """Each step is the model's reply to the last window, and what the client sends after it."""

    def __init__(self, model, budget):
        self.session, self.model, self.n, self.running, self.tools = Offline(), model, 0, [], list(TOOLS)
        self.reply = self.session.turn([user("Begin.")], model=model, tools=TOOLS, policy={"budget": budget})

    def step(self, content, *following, **fields):
        before = {part.ref for part in self.session.state.window.parts}
        content, _ = sign(
            self.reply.request | {"model": self.model}, [{"type": "thinking", "thinking": "Hm."}, *content]
        )
        self.reply, self.n = self.session.turn([assistant(content), *following], **fields), self.n + 1
        assert problems(self.reply.request | {"model": self.model}, betas=BETAS) == []
        named = {ref for edit in self.reply.receipt.edits for ref in edit.refs}
        assert before - {None} <= named | {part.ref for part in self.session.state.window.parts}
        assert open_calls(self.session.state.window.parts) >= set(self.running)

    def answered(self, content, *following, **fields):
        self.step([call(id := f"c{self.n}", n=self.n)], user([result(id, content)]), *following, **fields)

    def talk(self, size):
        self.step([text(prose(self.n, size))], user(prose(size, 8)))

    def read(self, size):
        self.answered(prose(self.n, size))

    def run_code(self, size):
        id, rows = f"s{self.n}", json.dumps([{"n": n} for n in range(size)])
        self.step([code(id), code_call(f"{id}a", id)], user([result(f"{id}a", rows)]))
        self.step([code_call(f"{id}b", id)], user([result(f"{id}b", rows), *[text("Hurry.")] * (size == 60)]))
        assert [block["content"] for block in of_type(self.reply.request, "tool_result")[-2:]] == [rows, rows]
        self.step([code_result(id), text("Seven.")], user("Good."))

    def pause(self, size):
        self.step([code(id := f"s{self.n}")])
        self.step([code_result(id), text(prose(1, size))], user("Good."))

    def search(self, size):
        self.step([*search(f"s{self.n}", size), text("Found.")], user("Good."))

    def start(self, size):
        if not self.running:
            self.running.append(id := f"r{self.n}")
            self.step([call(id)], user([result(id, prose(1, size)) | {"status": "running"}]))

    def wait(self, size):
        ended, self.running = [result(id, prose(2, size)) for id in self.running], []
        self.step([call(id := f"w{self.n}", "wait")], user([result(id, "Ready."), *ended]))

    def browse(self, size):
        name, content = ("switch_tab", [tabs()]) if size < 100 else ("get_page_text", [text(prose(3, size)), tabs()])
        self.step([browser_call(id := f"b{self.n}", name)], user([browser_result(id, content)]))

    def shoot(self, size):
        self.answered([image(28, 2100 if size > 100 else 28)] * 7)

    def load(self, size):
        self.tools.append(tool(name := f"late{len(self.tools)}", defer_loading=True))
        self.answered([*[text("Found.")] * (size > 100), reference(name)], tools=self.tools)

    def instruct(self, size):
        told = system([addition("late0")]) if size < 100 else system("Be brief.", clear_at="next_user_message")
        self.step([text("Yes.")], *[user("Next."), told][:: 1 if size in (5, 400) else -1])

    def cite_a_hit(self, size):
        self.answered([hit(f"kb/{self.n}", prose(self.n, size))])
        self.step([citing(self.reply.request, "search_result", size)], user("Good."))

    def cite_a_document(self, size):
        self.step([text("Send it.")], user([document(f"D{self.n}", prose(self.n, size)), text("Here.")]))
        self.step([citing(self.reply.request, "document", size)], user("Good."))

    def note(self, size):
        self.answered("Saved.", scratchpad=prose(self.n, 20))


STEPS = "talk read run_code pause search start wait browse shoot load instruct cite_a_hit cite_a_document note".split()


@settings(max_examples=30, phases=[Phase.generate])
@given(
    st.sampled_from(["claude-opus-5-6", "claude-haiku-4-5", "us.anthropic.claude-opus-4-6-v1"]),
    budgets,
    st.lists(st.tuples(st.sampled_from(STEPS), sizes), min_size=10, max_size=22),
)
def test_the_messages_api_refuses_no_window(model, budget, steps):
    agent = Agent(model, budget)
    for name, size in steps:
        getattr(agent, name)(size)


@settings(max_examples=20, phases=[Phase.generate])
@given(
    st.sampled_from(["gemini-3-pro", "deepseek-v4-pro", "gemma-3-27b-it", "gpt-5.5"]),
    budgets,
    st.lists(
        st.tuples(st.sampled_from(["talk", "write", "read", "instruct", "twice"]), sizes), min_size=8, max_size=20
    ),
)
def test_chat_completions_refuses_no_window(model, budget, steps):
    session, signed = Offline(), {"extra_content": {"google": {"thought_signature": "c2ln+/="}}}
    session.turn(
        [user("Begin.")],
        format="openai",
        model=model,
        system="Help.",
        tools=[function("look")],
        policy={"budget": budget},
    )
    for n, (name, size) in enumerate(steps):
        id, long = f"functions.look:{n}", prose(n, size)
        calls = [function_call(id, arguments=json.dumps({"text": long if name == "write" else n}), **signed)]
        messages = {
            "talk": [assistant(long), user("And?")],
            "instruct": [assistant("Yes."), system("Be brief."), user("And?")],
            "twice": [assistant("One."), assistant("Two."), user(long, name="ann"), user("Yes.", name="bob")],
        }.get(name) or [assistant(None, tool_calls=calls, reasoning_content=long), tool_message(id, long)]
        request = session.turn(messages).request
        assert chat_problems(request | {"model": model}) == []
        assert all(":" in call["id"] for message in request["messages"] for call in message.get("tool_calls", ()))


def test_a_mend_that_needs_room_gets_it_at_any_budget():
    messages = [user("Go."), assistant(prose(1, 300)), user("More."), assistant("Done."), system("Be brief.")]
    whole = Offline().turn(messages, tools=[tool("look")], policy={"token_scale": 1}).tokens
    for budget in range(whole - 12, whole + 1):
        assert (
            Offline().turn(messages, tools=[tool("look")], policy={"token_scale": 1, "budget": budget}).tokens <= budget
        )
