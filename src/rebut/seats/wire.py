"""Requests and replies in the model library's terms."""

import json
from typing import Any, cast

from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from rebut.core.seat import JsonSchema, Message, Reply, Request, ToolCall
from rebut.core.text import estimate_tokens

# The engine keeps the deadline. This only has to outlast it.
_CLIENT_TIMEOUT = 3600

# What OpenAI's strict mode and Gemini both document. The library narrows it further for Anthropic.
_PROVIDER_KEYWORDS = frozenset(
    {"$defs", "$ref", "type", "description", "enum", "items", "minItems", "maxItems", "minimum", "maximum"}
    | {"anyOf", "properties", "additionalProperties", "required"}
)


def unsupported(model: Model) -> frozenset[str]:
    """What the library already knows that this model lacks."""
    lacks = {
        "schema": not model.profile.get("supports_json_schema_output"),
        "tools": not model.profile.get("supports_tools", True),
        "cache": model.system != "anthropic",
        "store": type(model).__name__ != "OpenAIResponsesModel",
        "max_completion_tokens": model.profile.get("openai_chat_supports_max_completion_tokens", True),
    }
    return frozenset(feature for feature, lacking in lacks.items() if lacking)


def features(request: Request, refused: frozenset[str]) -> list[str]:
    """The optional parts that this request is sent with."""
    limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
    offered = ["tools"] * bool(request.tools) + ["schema", "cache", "store", limit]
    return [feature for feature in offered if feature not in refused]


async def send(model: Model, request: Request, refused: frozenset[str], tuning: dict[str, Any]) -> ai.ModelResponse:
    using = features(request, refused)
    settings: dict[str, Any] = {"max_retries": 0, "timeout": _CLIENT_TIMEOUT} | tuning
    if "max_tokens" in using:
        settings["max_tokens"] = request.max_output_tokens
    if "max_completion_tokens" in using:
        settings["extra_body"] = {"max_completion_tokens": request.max_output_tokens}
    if "store" in using:
        settings["openai_store"] = False
    parameters = ModelRequestParameters()
    if "tools" in using:
        parameters.function_tools = [
            ToolDefinition(name=t.name, description=t.description, parameters_json_schema=t.parameters, strict=False)
            for t in request.tools
        ]
        if not request.may_use_tools:
            settings["tool_choice"] = "none"
    messages = list(request.messages)
    if "schema" in using:
        is_restricted = model.profile.get("json_schema_transformer") is not None
        schema = _only(_PROVIDER_KEYWORDS, request.reply_schema) if is_restricted else request.reply_schema
        parameters.output_mode = "native"
        parameters.output_object = OutputObjectDefinition(schema, name="reply", strict=True)
    else:
        wanted = json.dumps(request.reply_schema, ensure_ascii=False, separators=(",", ":"))
        first_reply = next((at for at, said in enumerate(messages) if said.role != "user"), len(messages))
        messages.insert(first_reply, Message(role="user", text=f"The reply's JSON Schema:\n{wanted}"))
    history = _conversation(request.system, messages, cache="cache" in using)
    return await model_request(
        model,
        history,
        model_settings=cast(ModelSettings, settings),
        model_request_parameters=parameters,
        instrument=False,
    )


def _only(keywords: frozenset[str], schema: JsonSchema) -> JsonSchema:
    kept = {key: value for key, value in schema.items() if key in keywords}
    for key in ("properties", "$defs"):
        if key in kept:
            kept[key] = {name: _only(keywords, inner) for name, inner in kept[key].items()}
    if "items" in kept:
        kept["items"] = _only(keywords, kept["items"])
    return kept


def _conversation(system: str, messages: list[Message], *, cache: bool) -> list[ai.ModelMessage]:
    history: list[ai.ModelMessage] = []
    parts: list[ai.ModelRequestPart] = [ai.SystemPromptPart(system)]
    for message in messages:
        if message.role == "assistant":
            history += [ai.ModelRequest(_joined(parts)), _response(message)]
            parts = []
        elif call := message.answers:
            parts.append(ai.ToolReturnPart(call.name, message.text, call.id))
        else:
            parts.append(
                ai.UserPromptPart([message.text, ai.CachePoint()] if cache and message.shared else message.text)
            )
    return [*history, ai.ModelRequest(_joined(parts))]


def _joined(parts: list[ai.ModelRequestPart]) -> list[ai.ModelRequestPart]:
    """Many chat templates refuse two user messages in a row."""
    joined = parts[:1]
    for part in parts[1:]:
        last = joined[-1]
        texts = [each.content for each in (last, part) if isinstance(each, ai.UserPromptPart)]
        if len(texts) == 2 and all(isinstance(text, str) for text in texts):
            joined[-1] = ai.UserPromptPart("\n\n".join(map(str, texts)))
        else:
            joined.append(part)
    return joined


def _response(message: Message) -> ai.ModelMessage:
    if message.state is not None:
        return ai.ModelMessagesTypeAdapter.validate_python(message.state)[0]
    return ai.ModelResponse([ai.TextPart(message.text)])


def read(response: ai.ModelResponse, request: Request, refused: frozenset[str]) -> Reply:
    text = "".join(part.content for part in response.parts if isinstance(part, ai.TextPart))
    calls = [
        ToolCall(id=call.tool_call_id, name=call.tool_name, arguments=_arguments(call)) for call in response.tool_calls
    ]
    notices = []
    if not response.usage.input_tokens:
        notices.append("reports no token counts, so they are estimated.")
    if {"max_tokens", "max_completion_tokens"} <= refused:
        notices.append("takes no limit on a reply's length, so one reply can pass the token budget.")
    return Reply(
        text=text,
        finish="cut_off"
        if response.finish_reason in ("length", "error")
        else "refused"
        if response.finish_reason == "content_filter"
        else "complete",
        tool_calls=calls,
        input_tokens=response.usage.input_tokens or estimate_tokens(request.prompt),
        output_tokens=response.usage.output_tokens or estimate_tokens(text),
        cached_tokens=response.usage.cache_read_tokens,
        # Reasoning models sign their tool calls, and want the signature back.
        state=ai.ModelMessagesTypeAdapter.dump_python([response], mode="json") if calls else None,
        notices=notices,
    )


def _arguments(call: ai.ToolCallPart) -> dict[str, Any]:
    try:
        return call.args_as_dict()
    except (ValueError, AssertionError):
        return {}
