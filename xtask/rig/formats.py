"""One answer in each vendor's wire format: whole, and as a stream of server-sent events."""

from __future__ import annotations

import itertools
import json
import time
from collections.abc import Callable
from typing import Any, NamedTuple

Json = dict[str, Any]

# The tokens that every answer reports. The input includes the cached.
INPUT, CACHED, OUTPUT = 1200, 200, 34

ids = itertools.count(1)


class Call(NamedTuple):
    name: str
    arguments: Json | str


Format = Callable[[str, str, Call | None], tuple[Json, str]]


def halves(text: str) -> list[str]:
    """Text is streamed in two pieces, which catches a reader that fails to join them."""
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def stream(events: list[Json]) -> str:
    def name(event: Json) -> str:
        return f"event: {event['type']}\n" if "type" in event else ""

    return "".join(f"{name(event)}data: {json.dumps(event)}\n\n" for event in events)


def anthropic(model: str, text: str, call: Call | None) -> tuple[Json, str]:
    n = next(ids)
    usage = {
        "input_tokens": INPUT - CACHED,
        "cache_read_input_tokens": CACHED,
        "cache_creation_input_tokens": 0,
        "output_tokens": OUTPUT,
    }
    blocks: list[Json] = [{"type": "text", "text": text}] if text else []
    if call:
        use = {"type": "tool_use", "id": f"toolu_{n}", "name": call.name}
        blocks.append({**use, "input": call.arguments})
    stop = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    head = {"id": f"msg_{n}", "type": "message", "role": "assistant", "model": model}
    opening: dict[str, object] = {
        **head,
        "content": [],
        "stop_reason": None,
        "usage": {**usage, "output_tokens": 1},
    }
    events: list[Json] = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": part} for part in halves(text)]
        else:
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return {**head, **stop, "content": blocks, "usage": usage}, stream(events)


def responses(model: str, text: str, call: Call | None) -> tuple[Json, str]:
    n = next(ids)
    items: list[Json] = []
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        items.append({"type": "message", "id": f"msg_{n}", "role": "assistant", "content": content})
    if call:
        named = {"id": f"fc_{n}", "call_id": f"call_{n}", "name": call.name}
        if isinstance(call.arguments, str):
            items.append({"type": "custom_tool_call", **named, "input": call.arguments})
        else:
            items.append(
                {"type": "function_call", **named, "arguments": json.dumps(call.arguments)}
            )
    items = [{**item, "status": "completed"} for item in items]
    usage = {
        "input_tokens": INPUT,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT + OUTPUT,
    }
    head = {"id": f"resp_{n}", "object": "response", "created_at": int(time.time()), "model": model}
    whole = {**head, "status": "completed", "output": items, "usage": usage}
    opening = {**head, "status": "in_progress", "output": [], "usage": None}
    events: list[Json] = [{"type": "response.created", "response": opening}]
    for index, item in enumerate(items):
        added = {"type": "response.output_item.added", "output_index": index}
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            events.append({**added, "item": {**item, "content": []}})
            delta = {"type": "response.output_text.delta", **at, "content_index": 0}
            events += [{**delta, "delta": part} for part in halves(text)]
        elif item["type"] == "function_call":
            events.append({**added, "item": {**item, "arguments": ""}})
            delta = {"type": "response.function_call_arguments.delta", **at}
            events.append({**delta, "delta": item["arguments"]})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return whole, stream([{**event, "sequence_number": i} for i, event in enumerate(events)])


def chat(model: str, text: str, call: Call | None) -> tuple[Json, str]:
    n = next(ids)
    usage = {
        "prompt_tokens": INPUT,
        "completion_tokens": OUTPUT,
        "total_tokens": INPUT + OUTPUT,
        "prompt_tokens_details": {"cached_tokens": CACHED},
    }
    message: Json = {"role": "assistant", "content": text}
    deltas: list[Json] = [{"role": "assistant"}, *({"content": part} for part in halves(text))]
    if call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        calls = [{"index": 0, "id": f"call_{n}", "type": "function", "function": function}]
        message["tool_calls"] = calls
        deltas.append({"tool_calls": calls})
    head = {"id": f"chatcmpl-{n}", "created": int(time.time()), "model": model}
    last = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    chunk = {**head, "object": "chat.completion.chunk"}
    events: list[Json] = [
        {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        for delta in deltas
    ]
    events.append({**chunk, "choices": [{**last, "delta": {}}], "usage": usage})
    choices = [{**last, "message": message}]
    whole = {**head, "object": "chat.completion", "usage": usage, "choices": choices}
    return whole, stream(events) + "data: [DONE]\n\n"


def gemini(model: str, text: str, call: Call | None) -> tuple[Json, str]:
    usage = {
        "promptTokenCount": INPUT,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT,
        "totalTokenCount": INPUT + OUTPUT,
    }

    def response(parts: list[Json], last: bool) -> Json:
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
        if not last:
            return {"candidates": [candidate], "modelVersion": model}
        candidates = [{**candidate, "finishReason": "STOP"}]
        return {"candidates": candidates, "modelVersion": model, "usageMetadata": usage}

    parts: list[Json] = [{"text": part} for part in halves(text)]
    if call:
        parts.append({"functionCall": {"name": call.name, "args": call.arguments}})
    parts = parts or [{"text": ""}]
    events = [response([part], index == len(parts) - 1) for index, part in enumerate(parts)]
    return response(parts, True), stream(events)
