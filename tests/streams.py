"""A provider's whole reply, as its server-sent events."""

import json
import re
import secrets


def streamed(dialect, whole):
    # Agents merge messages and tool calls that have the same id.
    whole = json.loads(
        re.sub(r'"((?:msg|toolu|call|fc|resp)_1)"', rf'"\g<1>{secrets.token_hex(4)}"', json.dumps(whole))
    )
    events = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "google": lambda reply: [reply]}[dialect]
    lines = [
        f"event: {each.get('type')}\n" * ("type" in each) + f"data: {json.dumps(each)}\n\n" for each in events(whole)
    ]
    return "".join([*lines, "data: [DONE]\n\n" * (dialect == "chat")]).encode()


def _chat(whole):
    (choice,) = whole["choices"]
    delta = choice["message"]
    for index, call in enumerate(delta.get("tool_calls", [])):
        call["index"] = index
    chunk = whole | {"object": "chat.completion.chunk"}
    return [
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}], "usage": None},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
    ]


def _responses(whole):
    return [
        {"type": "response.created", "response": {"id": whole["id"]}},
        {"type": "response.output_item.done", "output_index": 0, "item": whole["output"][0]},
        {"type": "response.completed", "response": whole},
    ]


def _anthropic(whole):
    (block,) = whole["content"]
    if block["type"] == "text":
        empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    return [
        {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]},
        {"type": "message_stop"},
    ]
