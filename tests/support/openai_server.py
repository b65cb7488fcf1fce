"""Strict Chat Completions and Responses APIs on loopback. Scripts are those of `AnthropicServer`.

OpenAI generates its SDK's types from its OpenAPI document. Each request is checked against those types and against the
rules that they cannot express, and each reply and event against the SDK's models.
"""

import json
import uuid
from functools import cache
from itertools import pairwise
from types import GeneratorType

from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import Response, ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter, ValidationError

from fourfold.core.text.tokens import count
from tests.support import anthropic_server
from tests.support.anthropic_server import AnthropicServer, Reply
from tests.support.anthropic_thinking import blocks
from tests.support.openai_rules import chat_problems
from tests.support.responses_rules import responses_problems

CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"
_PARAMS = {CHAT: CompletionCreateParamsStreaming, RESPONSES: ResponseCreateParamsStreaming}
_adapter = cache(TypeAdapter)


def history(request):
    return request.get("messages") or request["input"]


def tool_names(request):
    return [tool.get("function", tool).get("name") for tool in request.get("tools") or ()]


def results(request):
    """The texts of the tool results in a request."""
    said = [item.get("output", item.get("content")) for item in history(request) if _is_result(item)]
    return [text if isinstance(text, str) else "".join(part["text"] for part in text) for text in said]


def _is_result(item):
    return item.get("role") == "tool" or item.get("type") == "function_call_output"


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def _walk(value):
    """The SDK's types say `Iterable`, which pydantic checks only as it is read."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | GeneratorType) or type(value).__name__ == "ValidatorIterator":
        for item in value:
            _walk(item)


def _off_spec(route, body):
    params = _PARAMS[route]
    found = [f"{name}: unknown parameter" for name in body if name not in params.__annotations__]
    found += ["tool_choice: only allowed with tools"] * (
        route == CHAT and "tool_choice" in body and "tools" not in body
    )
    found += ["stream_options: only allowed with stream"] * bool(body.get("stream_options") and not body.get("stream"))
    checked = {name: value for name, value in body.items() if name != "input"}  # `responses_problems` has the items.
    try:
        _walk(_adapter(params).validate_python(checked | {"stream": True}))
    except ValidationError as failure:
        found.append(str(failure)[:600])
    return found


def _texts(value):
    """What the model reads of a history."""
    if isinstance(value, dict):
        value = [value.get(key) for key in ("content", "text", "output", "tool_calls", "function", "name", "arguments")]
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []


def _halves(text):
    return filter(None, (text[: len(text) // 2], text[len(text) // 2 :]))


class OpenAIServer(AnthropicServer):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.RequestHandlerClass = _Handler

    def counts(self, body):
        """Input tokens, and those of the longest prefix that an earlier request had too."""
        prefix = json.dumps([body.get("tools"), body.get("instructions")])
        total, cached = count(json.dumps(body.get("tools") or "")) + count(body.get("instructions") or ""), 0
        for item in history(body):
            prefix, total = hash((prefix, json.dumps(item))), total + 3 + sum(map(count, _texts(item)))
            cached = total if prefix in self.cached else cached
            self.cached.add(prefix)
        return total, cached


class _Handler(anthropic_server._Handler):
    def _decide(self, body, size):
        server, route = self.server, self.path.partition("?")[0]
        if route not in _PARAMS:
            return self._reject(404, f"no route {route}")
        if self.record.headers.get("authorization", "").removeprefix("Bearer ") not in server.keys:
            return self._reject(401, "invalid API key")
        rules = chat_problems if route == CHAT else lambda body: responses_problems(body, server.issued)
        if found := _off_spec(route, body) or rules(body) or self._unstored(body):
            return self._reject(400, "; ".join(found))
        self.record.tokens, cached = server.counts(body)
        if server.window and self.record.tokens > server.window:
            return self._reject(400, f"This model's maximum context length is {server.window} tokens.")
        reply = server.script(body)
        reply = reply if isinstance(reply, Reply) else Reply(reply if isinstance(reply, str) else json.dumps(reply))
        self._pause(reply.delay)
        if reply.status != 200:
            return lambda: self._json(reply.status, _error("scripted failure"), reply.retry_after)
        counts = self.record.tokens, cached, count(json.dumps(reply.content))
        if route == CHAT:
            whole = _completion(body, reply, *counts)
            frames = lambda: _chunks(whole, body)  # noqa: E731
        else:
            whole = _response(body, reply, server.issued, *counts)
            frames = lambda: _events(whole)  # noqa: E731
        return (lambda: self._frames(list(frames()), reply)) if body.get("stream") else lambda: self._json(200, whole)

    def _unstored(self, body):
        items = body.get("input") if body.get("store") is False and isinstance(body.get("input"), list) else ()
        bare = [item for item in items if item.get("type") == "reasoning" and not item.get("encrypted_content")]
        return [f"item {item['id']} not found: items are not persisted when store is false" for item in bare]

    def _reject(self, status, reason):
        self.server.rejected.append(reason)
        return lambda: self._json(status, _error(reason))

    def _frames(self, frames, reply):
        self._head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for frame in frames[: reply.cut_after]:
            self._pause(reply.pace)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(frame.encode()), frame.encode()))
        self.wfile.write(b"0\r\n\r\n")


def _error(message):
    return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}


def _completion(body, reply, read, cached, written):
    content = blocks(reply.content)
    calls = [
        {"id": _id("call"), "type": "function", "function": {"name": b["name"], "arguments": json.dumps(b["input"])}}
        for b in content
        if b["type"] == "tool_use"
    ]
    text = "".join(block.get("text", "") for block in content) or None
    message = {"role": "assistant", "content": text, "refusal": None, "annotations": []}
    message |= ({"tool_calls": calls} if calls else {}) | reply.extra
    finish = reply.stop_reason or ("tool_calls" if calls else "stop")
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    whole = {"id": _id("chatcmpl"), "object": "chat.completion", "created": 1, "model": body["model"]}
    whole["choices"] = [{"index": 0, "message": message, "finish_reason": finish, "logprobs": None}]
    whole["usage"] = usage | {"prompt_tokens_details": {"cached_tokens": cached}}
    ChatCompletion.model_validate(whole)
    return whole


def _chunks(whole, body):
    (choice,) = whole["choices"]
    message, deltas = choice["message"], [{"role": "assistant", "content": ""}]
    for field in ("reasoning_content", "content"):
        deltas += [{field: piece} for piece in _halves(message.get(field) or "")]
    for index, call in enumerate(message.get("tool_calls", ())):
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        pieces = _halves(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces]
    parts = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    parts.append({"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
    parts += [{"choices": [], "usage": whole["usage"]}] * bool((body.get("stream_options") or {}).get("include_usage"))
    for part in parts:
        chunk = whole | {"object": "chat.completion.chunk", "usage": None} | part
        ChatCompletionChunk.model_validate(chunk)
        yield f"data: {json.dumps(chunk)}\n\n"
    yield "data: [DONE]\n\n"


def _response(body, reply, led_by, read, cached, written):
    output = [_item(block, body) for block in blocks(reply.content)]
    for before, item in pairwise(output):
        led_by |= {item["id"]: before["id"]} if before["type"] == "reasoning" else {}
    usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    usage["input_tokens_details"] = {"cached_tokens": cached, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    whole = {"id": _id("resp"), "object": "response", "created_at": 1, "model": body["model"], "error": None}
    whole |= {"status": reply.stop_reason or "completed", "output": output, "usage": usage, "parallel_tool_calls": True}
    whole |= {"tools": body.get("tools", []), "tool_choice": body.get("tool_choice", "auto")}
    Response.model_validate(whole)
    return whole


def _item(block, body):
    if block["type"] == "thinking":
        sealed = (
            {"encrypted_content": _id("sealed")} if "reasoning.encrypted_content" in body.get("include", ()) else {}
        )
        return {"type": "reasoning", "id": _id("rs"), "summary": []} | sealed
    if block["type"] == "tool_use":
        call = {"call_id": _id("call"), "name": block["name"], "arguments": json.dumps(block["input"])}
        return {"type": "function_call", "id": _id("fc"), "status": "completed"} | call
    part = {"type": "output_text", "text": block["text"], "annotations": []}
    return {"type": "message", "id": _id("msg"), "role": "assistant", "status": "completed", "content": [part]}


def _events(whole):
    opening = {"response": whole | {"status": "in_progress", "output": [], "usage": None}}
    events = [("created", opening), ("in_progress", opening)]
    for index, item in enumerate(whole["output"]):
        at, empty, inner = {"output_index": index, "item_id": item["id"]}, {}, []
        if item["type"] == "function_call":
            empty = {"arguments": ""}
            inner = [("function_call_arguments.delta", {"delta": piece}) for piece in _halves(item["arguments"])]
            inner.append(("function_call_arguments.done", {"name": item["name"], "arguments": item["arguments"]}))
        elif item["type"] == "message":
            at, empty, (part,) = at | {"content_index": 0}, {"content": []}, item["content"]
            inner = [("content_part.added", {"part": part | {"text": ""}})]
            inner += [("output_text.delta", {"delta": piece, "logprobs": []}) for piece in _halves(part["text"])]
            inner += [
                ("output_text.done", {"text": part["text"], "logprobs": []}),
                ("content_part.done", {"part": part}),
            ]
        events.append(("output_item.added", {"output_index": index, "item": item | empty}))
        events += [(kind, at | fields) for kind, fields in inner]
        events.append(("output_item.done", {"output_index": index, "item": item}))
    for number, (kind, fields) in enumerate([*events, (whole["status"], {"response": whole})]):
        event = {"type": f"response.{kind}", "sequence_number": number} | fields
        _adapter(ResponseStreamEvent).validate_python(event)
        yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
