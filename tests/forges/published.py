"""GitHub's published descriptions of its REST and GraphQL APIs, which `make test-tools` installs."""

import json
import re
from functools import cache
from pathlib import Path

import graphql
import pytest
from jsonschema import Draft4Validator

OCTOKIT = Path(__file__).parents[2] / ".tools/node/node_modules/@octokit"
OPENAPI = OCTOKIT / "openapi/generated/api.github.com.json"
GRAPHQL = OCTOKIT / "graphql-schema/schema.graphql"

# To build the whole schema takes seconds. A field whose type is not among these is left out.
_GRAPHQL_TYPES = """
    Query Mutation Node Actor User Bot Repository PullRequest PageInfo DiffSide BigInt URI
    PullRequestReviewThread PullRequestReviewThreadConnection
    PullRequestReviewComment PullRequestReviewCommentConnection PullRequestReviewCommentState
    ResolveReviewThreadInput ResolveReviewThreadPayload UnresolveReviewThreadInput UnresolveReviewThreadPayload
""".split()
_PLACEHOLDERS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


def require_descriptions():
    if not OPENAPI.exists() or not GRAPHQL.exists():
        pytest.skip("GitHub's API descriptions are not installed: make test-tools")


@cache
def _description():
    return json.loads(OPENAPI.read_bytes())


def _resolved(part):
    while "$ref" in part:
        keys = part["$ref"].split("/")[1:]
        part = _description()
        for key in keys:
            part = part[key]
    return part


def _check(schema, value, where):
    """Stricter than the description, in that a field which it does not name is wrong too."""
    schema = _resolved(schema)
    if value is None:
        assert schema.get("nullable"), f"{where} may not be null"
    elif isinstance(value, dict) and "properties" in schema:
        assert not (missing := set(schema.get("required", [])) - set(value)), f"{where} lacks {missing}"
        for name, item in value.items():
            assert name in schema["properties"], f"{where} has no field {name}"
            _check(schema["properties"][name], item, f"{where}.{name}")
    elif isinstance(value, list) and "items" in schema:
        for item in value:
            _check(schema["items"], item, f"{where}[]")
    else:
        for error in Draft4Validator(schema | {"components": _description()["components"]}).iter_errors(value):
            raise AssertionError(f"{where}: {error.message}")


def _completed(schema, value):
    """`value`, with a placeholder for each required field that it leaves out."""
    schema = _resolved(schema)
    if isinstance(value, list) and "items" in schema:
        return [_completed(schema["items"], item) for item in value]
    if not isinstance(value, dict) or "properties" not in schema:
        return value
    fields = schema["properties"]
    whole = {name: _placeholder(fields[name]) for name in schema.get("required", [])} | value
    return {name: _completed(fields.get(name, {}), item) for name, item in whole.items()}


def _placeholder(schema):
    schema = _resolved(schema)
    if schema.get("nullable"):
        return None
    return schema["enum"][0] if "enum" in schema else _PLACEHOLDERS[schema["type"]]


@cache
def _path_patterns():
    """Those with the fewest variables first, since /pulls/comments/1 is not a pull request called "comments"."""
    templates = sorted(_description()["paths"], key=lambda template: template.count("{"))
    wanted = [template for template in templates if re.match(r"/user$|/repos/.*/(pulls|issues|collab)", template)]
    return [(template, re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template))) for template in wanted]


class Operation:
    """The operation that a request is for. Raises `AssertionError` unless the request is as that describes."""

    def __init__(self, method, path, query, body):
        matches = ((template, pattern.fullmatch(path)) for template, pattern in _path_patterns())
        template, found = next((match for match in matches if match[1]), (None, None))
        self._described = _description()["paths"].get(template, {}).get(method.lower())
        assert self._described, f"GitHub has no operation {method} {path}"
        self.name = self._described["operationId"]
        self.arguments = found.groupdict()
        parameters = {part["name"]: part for part in map(_resolved, self._described.get("parameters", []))}
        for name, text in (self.arguments | query).items():
            assert name in parameters, f"{self.name} has no parameter {name}"
            schema = _resolved(parameters[name]["schema"])
            _check(schema, int(text) if schema["type"] == "integer" and text.isdecimal() else text, name)
        if "requestBody" in self._described:
            _check(self._described["requestBody"]["content"]["application/json"]["schema"], body, "the request")
        else:
            assert body is None, f"{self.name} takes no body"

    def response(self, status, body):
        """The body, completed and checked."""
        assert str(status) in self._described["responses"], f"{self.name} never answers {status}"
        schema = _resolved(self._described["responses"][str(status)])["content"]["application/json"]["schema"]
        whole = _completed(schema, body)
        _check(schema, whole, "the response")
        return whole


@cache
def graphql_schema():
    text = re.sub(r'""".*?"""', "", GRAPHQL.read_text("utf-8"), flags=re.DOTALL)
    known = {*_GRAPHQL_TYPES, "String", "Int", "Boolean", "ID"}

    def is_known(node):
        return graphql.print_ast(node).strip("[]!") in known

    definitions = []
    for source in re.split(r"^(?=(?:type|interface|enum|input|scalar|union|directive) )", text, flags=re.MULTILINE)[1:]:
        kind, name = source.split()[:2]
        if name not in _GRAPHQL_TYPES:
            continue
        if kind not in ("type", "interface", "input"):
            definitions.append(source)
            continue
        node = graphql.parse(source).definitions[0]
        interfaces = [
            interface.name.value for interface in getattr(node, "interfaces", None) or () if is_known(interface)
        ]
        fields = [
            graphql.print_ast(field)
            for field in node.fields
            if is_known(field.type)
            and all(is_known(argument.type) for argument in getattr(field, "arguments", None) or ())
        ]
        implements = f"implements {' & '.join(interfaces)}" if interfaces else ""
        definitions.append(f"{kind} {name} {implements} {{ {' '.join(fields)} }}")
    return graphql.build_schema("\n".join(definitions), assume_valid=True)
