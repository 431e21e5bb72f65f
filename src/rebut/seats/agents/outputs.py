"""Reads what each coding agent printed. A failure raises `Failed`, with the agent's own words."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from rebut.core.seat import Reply
from rebut.seats.agents.process import Exited

USAGE_FILE = "usage.json"

_GEMINI_LOGGED_OUT = 41
_NO_SANDBOX = re.compile(r"\A(?:bwrap: |sandbox-exec: |.{0,200}(?:linux-sandbox|Landlock))")


class Failed(Exception):
    def __init__(self, message: str, *, logged_out: bool = False) -> None:
        super().__init__(message)
        self.logged_out = logged_out


def objects_in(text: str) -> list[Any]:
    """Each JSON value that starts a line. Agents print warnings and stack traces around them."""
    found, end = [], 0
    for start in re.finditer(r"^[{\[]", text, re.MULTILINE):
        if start.start() >= end:
            with suppress(ValueError, RecursionError):
                value, end = json.JSONDecoder().raw_decode(text, start.start())
                found.append(value)
    return found


def _events(exited: Exited, kind: str) -> list[dict[str, Any]]:
    # With `verbose` set, Claude Code prints one list of them.
    values = [each for value in objects_in(exited.stdout) for each in (value if isinstance(value, list) else [value])]
    return [each for each in values if isinstance(each, dict) and each.get("type") == kind]


def last_words(exited: Exited) -> str:
    lines = [line.strip() for line in (exited.stderr.strip() or exited.stdout).splitlines()]
    lines = [line for line in lines if line and not line.startswith(("WARNING", "at "))]
    errors = [line for line in lines if re.match(r"\W*(?:\w*error|unknown)\b", line, re.IGNORECASE)]
    return " ".join((errors or lines)[:4]) or f"it exited with status {exited.code} and no answer"


def claude(exited: Exited, _: Path) -> Reply:
    if not (results := _events(exited, "result")):
        raise Failed(last_words(exited))
    result = results[-1]
    # A failure's subtype can be "success".
    if result.get("is_error"):
        raise Failed(str(result.get("result") or result.get("errors") or result.get("subtype")))
    usage, structured = result.get("usage", {}), result.get("structured_output")
    cached = usage.get("cache_read_input_tokens", 0)
    return Reply(
        text=json.dumps(structured, ensure_ascii=False) if structured is not None else result.get("result", ""),
        input_tokens=usage.get("input_tokens", 0) + usage.get("cache_creation_input_tokens", 0) + cached,
        output_tokens=usage.get("output_tokens", 0),
        cached_tokens=cached,
        cost_usd=result.get("total_cost_usd"),
        model=", ".join(result.get("modelUsage", {})),
    )


def codex(exited: Exited, _: Path) -> Reply:
    # `error` events appear in runs that succeed too.
    if not (turns := _events(exited, "turn.completed")):
        failures = _events(exited, "turn.failed")
        raise Failed(failures[-1]["error"]["message"] if failures else last_words(exited))
    items = [event["item"] for event in _events(exited, "item.completed")]
    commands = [item for item in items if item["type"] == "command_execution"]
    # It answers all the same, as though it had read the project.
    if commands and all(each.get("exit_code") and _NO_SANDBOX.match(each["aggregated_output"]) for each in commands):
        raise Failed(f"its sandbox cannot start, so it could read nothing: {commands[0]['aggregated_output']}")
    usage = turns[-1].get("usage", {})
    return Reply(
        text=next((item["text"] for item in reversed(items) if item["type"] == "agent_message"), ""),
        input_tokens=usage.get("input_tokens", 0),
        output_tokens=usage.get("output_tokens", 0),
        cached_tokens=usage.get("cached_input_tokens", 0),
    )


def gemini(exited: Exited, _: Path) -> Reply:
    printed = [each for each in objects_in(f"{exited.stderr}\n{exited.stdout}") if isinstance(each, dict)]
    result = next((each for each in reversed(printed) if each.keys() & {"response", "error"}), {})
    if exited.code or "response" not in result:
        error = result.get("error")
        message = f"{error.get('code', '')} {error.get('message', '')}" if isinstance(error, dict) else ""
        raise Failed(message.strip() or last_words(exited), logged_out=exited.code == _GEMINI_LOGGED_OUT)
    models = result.get("stats", {}).get("models", {})
    tokens = [model.get("tokens", {}) for model in models.values()]
    return Reply(
        text=result["response"],
        input_tokens=sum(each.get("prompt", 0) for each in tokens),
        output_tokens=sum(each.get("candidates", 0) + each.get("thoughts", 0) for each in tokens),
        cached_tokens=sum(each.get("cached", 0) for each in tokens),
        model=", ".join(models),
    )


def copilot(exited: Exited, scratch: Path) -> Reply:
    messages = _events(exited, "assistant.message")
    if exited.code or not messages:
        errors = [event["data"] for event in _events(exited, "session.error")]
        said = [str(errors[-1].get(key) or "") for key in ("statusCode", "message")] if errors else []
        raise Failed(" ".join(said).strip() or last_words(exited))
    models: dict[str, Any] = {}
    with suppress(OSError, ValueError, KeyError):
        models = json.loads((scratch / USAGE_FILE).read_bytes())["modelMetrics"]
    usage = [model.get("usage", {}) for model in models.values()]
    return Reply(
        text=messages[-1]["data"]["content"],
        input_tokens=sum(each.get("inputTokens", 0) for each in usage),
        output_tokens=sum(each.get("outputTokens", 0) for each in usage),
        cached_tokens=sum(each.get("cacheReadTokens", 0) for each in usage),
        model=", ".join(models),
    )


def opencode(exited: Exited, _: Path) -> Reply:
    if errors := [event["error"] for event in _events(exited, "error")]:
        data = errors[-1].get("data", {})
        raise Failed(f"{data.get('statusCode') or errors[-1].get('name', '')} {data.get('message', '')}".strip())
    steps = [event["part"] for event in _events(exited, "step_finish")]
    parts = [event["part"] for event in _events(exited, "text")]
    if exited.code or not (steps or parts):
        raise Failed(last_words(exited))
    tokens = [step.get("tokens", {}) for step in steps]
    caches = [each.get("cache", {}) for each in tokens]
    return Reply(
        text="".join(part["text"] for part in parts if part.get("messageID") == parts[-1].get("messageID")),
        input_tokens=sum(each.get("input", 0) for each in tokens) + sum(sum(each.values()) for each in caches),
        output_tokens=sum(each.get("output", 0) + each.get("reasoning", 0) for each in tokens),
        cached_tokens=sum(each.get("read", 0) for each in caches),
        # It reports 0 for a model whose price it does not know.
        cost_usd=sum(step.get("cost", 0) for step in steps) or None,
    )


def result_object(exited: Exited, _: Path) -> Reply:
    results = _events(exited, "result")
    if exited.code or not results or results[-1].get("is_error"):
        raise Failed(str(results[-1].get("result")) if results else last_words(exited))
    return Reply(text=results[-1]["result"])
