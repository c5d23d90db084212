"""A daemon whose replies are all checked against its own OpenAPI document."""

import functools
import json
import re

import jsonschema

from support.daemon import Daemon

LARGEST_CHECKED = 200_000  # bytes


def closed(schema):
    """The schema with undeclared members forbidden, so that one missing from its table is caught."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    result = {key: closed(value) for key, value in schema.items()}
    if "object" in schema.get("type", ()) and schema.get("properties") and not {"oneOf", "anyOf"} & set(schema):
        result["additionalProperties"] = False
    return result


def outline(value):
    """The value with each long array cut short, which keeps its shape and is quick to check."""
    if isinstance(value, dict):
        return {key: outline(member) for key, member in value.items()}
    return [outline(item) for item in value[:2]] if isinstance(value, list) else value


def shape(value):
    if isinstance(value, dict):
        return tuple((key, shape(member)) for key, member in value.items())
    return tuple(map(shape, value)) if isinstance(value, list) else type(value)


class Contract:
    def __init__(self, text):
        self.document = closed(json.loads(text))
        self.resolver = jsonschema.RefResolver.from_schema(self.document)
        self.patterns = {re.compile(re.sub(r"\{\w+\}", "[^/]+", path)): path for path in self.document["paths"]}
        self.seen = set()

    def check(self, method, target, reply):
        media_type = reply.headers.get("Content-Type", "").partition(";")[0]
        path = next((path for rule, path in self.patterns.items() if rule.fullmatch(target.partition("?")[0])), None)
        operation = self.document["paths"].get(path, {}).get(method.lower())
        if not operation or not media_type or len(reply.body) > LARGEST_CHECKED:
            return
        response = operation["responses"][str(reply.status) if reply.status < 400 else "default"]
        schema = response["content"][media_type].get("schema")
        if not schema:
            return
        value = outline(reply.json)
        key = (method, path, reply.status, shape(value))
        if key not in self.seen:
            self.validate(schema, value, f"{method} {path}")
            self.seen.add(key)

    def validate(self, schema, value, what):
        """Picks the case of a job's type first, so that an error names the member at fault."""
        cases = [case for case in schema.get("oneOf", ()) if type_of(case) == value.get("type")]
        if len(cases) == 1:
            schema = {key: member for key, member in schema.items() if key != "oneOf"} | {"allOf": cases}
        errors = jsonschema.Draft202012Validator(schema, resolver=self.resolver).iter_errors(value)
        error = jsonschema.exceptions.best_match(errors)
        assert not error, f"{what} breaks the OpenAPI document at {list(error.absolute_path)}: {error.message[:400]}"


def type_of(case):
    return case.get("properties", {}).get("type", {}).get("const")


contract_of = functools.cache(Contract)


class CheckedDaemon(Daemon):
    contract = None

    def start(self):
        super().start()
        if not self.contract and self.url.startswith("http:"):
            self.contract = contract_of(super().call("GET", "/v1/openapi.json", headers={"Connection": "close"}).body)

    def call(self, method, path, body=None, headers=None):
        reply = super().call(method, path, body, headers)
        self.contract.check(method, path, reply)
        return reply
