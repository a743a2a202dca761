"""Holds the control API's real answers against docs/openapi.yaml."""
import functools
import json
import re

import fastjsonschema
import yaml

from lab.network import CHECKOUT

SPEC = yaml.load((CHECKOUT / "docs/openapi.yaml").read_text(), yaml.CSafeLoader)
OPERATIONS = {(method.upper(), path): operation for path, item in SPEC["paths"].items()
              for method, operation in item.items() if method != "parameters"}


def resolve(node):
    """With its references written out, and `allOf` merged."""
    if isinstance(node, list):
        return [resolve(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return resolve(functools.reduce(dict.get, node["$ref"].split("/")[1:], SPEC))
    node = {key: resolve(value) for key, value in node.items()}
    for part in node.pop("allOf", []):
        node = part | node | {"required": part["required"] + node["required"],
                              "properties": part["properties"] | node["properties"]}
    return node


def closed(schema):
    """The file leaves room for later members, but those of today must all be in it."""
    if "items" in schema:
        return schema | {"items": closed(schema["items"])}
    if "properties" in schema:
        members = {name: closed(member) for name, member in schema["properties"].items()}
        return {"additionalProperties": False} | schema | {"properties": members}
    return schema


@functools.cache
def validator(schema_text):
    return fastjsonschema.compile(json.loads(schema_text))


def check_exchange(request, response):
    path = request.target.partition("?")[0]
    found = [operation for (method, pattern), operation in OPERATIONS.items()
             if method == request.method and re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path)]
    if not found:
        assert response.status >= 400, f"{request.method} {path} is not described"
        return
    responses = found[0]["responses"]
    assert response.status >= 400 or str(response.status) in responses
    kind = response.headers.get("Content-Type").partition(";")[0]
    schema = resolve(responses.get(str(response.status)) or responses["default"])["content"][kind]["schema"]
    if kind == "application/json":
        # The result of a stop is an audit record's, which has a schema of its own.
        is_result = found[0]["operationId"] == "stopTask"
        validator(json.dumps(schema if is_result else closed(schema)))(json.loads(response.body))
    if response.status < 300 and "requestBody" in found[0]:
        wanted = resolve(found[0]["requestBody"])["content"]["application/json"]["schema"]
        validator(json.dumps(wanted))(json.loads(request.body))
