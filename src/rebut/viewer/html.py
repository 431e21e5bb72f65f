"""Renders the templates. Whatever they are given is escaped; only `render_markdown` makes markup, and it is inert."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from rebut.core.results import Usage
from rebut.render.markdown import points
from rebut.render.usage import describe_tokens
from rebut.text.strings import counted, one_line, printable
from rebut.text.yaml import without_front_matter


def render_page(template: str, /, **variables: Any) -> str:
    return _environment().get_template(template).render(variables)


@cache
def _read_asset(name: str) -> str:
    return files("rebut.viewer").joinpath("templates", name).read_text("utf-8")


@cache
def content_security_policy(*, live: bool) -> str:
    """Lets nothing run or load but the page's own script and style. Only a `live` page may reach the viewer."""
    server = "'self'" if live else "'none'"
    return (
        f"default-src 'none'; script-src '{_asset_hash('app.js')}'; style-src '{_asset_hash('app.css')}'; "
        f"img-src data:; connect-src {server}; form-action {server}; base-uri 'none'"
    )


def _asset_hash(name: str) -> str:
    digest = hashlib.sha256(_read_asset(name).encode()).digest()
    return f"sha256-{base64.b64encode(digest).decode()}"


@cache
def _markdown_parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["image", "link", "autolink", "reference"])


def render_markdown(document: str) -> Markup:
    """A Markdown document's headings, lists, tables and code. Its links, images and HTML stay as they were typed."""
    tokens = _markdown_parser().parse(printable(without_front_matter(document)))
    for token in tokens:
        token.attrs.pop("style", None)
        token.info = ""
        if token.type.startswith("heading_"):
            # The page's own headings are h1 and h2.
            level = int(token.tag[1]) + 1
            token.tag = f"h{min(6, max(3, level))}"
    return Markup(_markdown_parser().renderer.render(tokens, _markdown_parser().options, {}))


def describe_cost(cost_usd: float | None) -> str:
    if cost_usd is None:
        return "unknown"
    if cost_usd == 0:
        return "free"
    return f"${cost_usd:.2f}" if cost_usd >= 0.1 else f"${cost_usd:.4f}"


def describe_usage(usage: Usage) -> str:
    """Such as `7 calls · 12,000 tokens (none cached) · $0.12`."""
    parts = [counted(usage.calls, "call")]
    if usage.input_tokens + usage.output_tokens:
        parts.append(describe_tokens(usage))
        if usage.cost_usd is not None:
            parts.append(describe_cost(usage.cost_usd))
    return " · ".join(parts)


def pretty_json(value: Any) -> str:
    """A value, or a text that holds JSON, as indented JSON. Any other text is returned as it is."""
    if not isinstance(value, str):
        return json.dumps(value, indent=2, ensure_ascii=False)
    try:
        return json.dumps(json.loads(value), indent=2, ensure_ascii=False)
    except (ValueError, RecursionError):
        return value


def _printable_output(value: Any) -> Any:
    # `Markup` is a subclass of `str`, and would be escaped if it were made into a plain one.
    return printable(value) if type(value) is str else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("rebut.viewer", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_printable_output,
    )
    environment.filters |= {
        "markdown": render_markdown,
        "points": points,
        "line": one_line,
        "usage": describe_usage,
        "dollars": describe_cost,
        "counted": counted,
        "words": lambda name: str(name).replace("_", " "),
    }
    environment.globals |= {
        "asset": lambda name: Markup(_read_asset(name)),
        "content_security_policy": content_security_policy,
    }
    return environment
