"""Shapes that are known and not read. Some have roles too, and would pass for messages with nothing in them."""

from typing import Any


def name_of(value: Any) -> str | None:
    """What a file, or one entry of it, is."""
    match value:
        case {"format": "fourfold-export"}:
            return "a Fourfold export, which `fourfold replay` and `fourfold show` read"
        case {"mapping": dict()}:
            return "a ChatGPT data export"
        case {"chat_messages": list()}:
            return "a Claude.ai data export"
        case {"conversations": list()} | {"from": str(), "value": _}:
            return "in the ShareGPT format"
        case {"type": "session_meta" | "response_item" | "event_msg" | "turn_context", "payload": _}:
            return "a Codex session file"
        case {"kind": "request" | "response", "parts": list()}:
            return "a Pydantic AI history"
        case {"parts": [{"type": _}, *_]} if "content" not in value:
            return "in the Vercel AI SDK's format"
        case {"contents": list()} | {"parts": list()} if "content" not in value:
            return "in Gemini's format"
        case {"object": "response" | "chat.completion"}:
            return "one reply from OpenAI, without the conversation that it answers"
        case {"object": "thread.message"}:
            return "a thread of OpenAI's Assistants API"
        case {"blocks": list(), "role": _}:
            return "a LlamaIndex history"
        case {"function_call": dict(), "role": _} | {"role": "function"}:
            return "in OpenAI's retired function-calling format"
        case {"content": list(blocks)}:
            return next(filter(None, map(_name_by_block, blocks)), None)
    return None


def _name_by_block(block: Any) -> str | None:
    match block:
        case {"type": "tool-call" | "tool-result"}:
            return "in the Vercel AI SDK's format"
        case {"text": _} | {"toolUse": _} | {"toolResult": _} if "type" not in block:
            return "in Bedrock's Converse format"
    return None
