"""An agent on the Anthropic SDK. The one line that is about Fourfold is `base_url`."""

import os

import anthropic

client = anthropic.Anthropic(base_url=os.environ.get("FOURFOLD_URL", "http://127.0.0.1:8400"))


@anthropic.beta_tool
def track_order(order_id: str) -> str:
    """Say where an order is."""
    return f"Order {order_id} left the Leeds depot this morning, and arrives on Friday."


runner = client.beta.messages.tool_runner(
    model="claude-sonnet-5-6",
    max_tokens=2000,
    tools=[track_order],
    messages=[{"role": "user", "content": "Where is order A-1042?"}],
)
print(*(block.text for block in runner.until_done().content if block.type == "text"))
