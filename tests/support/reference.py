"""Prints docs/reference.md from a daemon's OpenAPI document; with --openapi, the document itself."""

import json
import sys
import tempfile

from support.daemon import Daemon

INTRODUCTION = """# Reference

Made by `make docs` from the tables that the daemon validates with; `/v1/openapi.json` has the same for programs.
[The API](api.md) gives the conventions. **Bold** fields are required.
"""
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
FORMATS = {"dataset-id": "data set id", "job-id": "job id"}


def alternatives(schema):
    return [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]


def kind(schema):
    if "anyOf" in schema:
        return " or ".join(map(kind, alternatives(schema)))
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2].lower()
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"] if choice)
    name = schema.get("type", "any")
    name = name[0] if isinstance(name, list) else name
    if name == "array":
        return f"list of {kind(schema['items'])}"
    bounds = [f"{sign} {schema[key]:g}" for key, sign in BOUNDS.items() if key in schema]
    return " ".join([FORMATS.get(schema.get("format"), name), *bounds])


def members_of(schema):
    """The object schema that a field holds, alone or in a list, if it has one."""
    for each in alternatives(schema):
        found = each if each.get("properties") else members_of(each["items"]) if "items" in each else None
        if found:
            return found
    return None


class Page:
    def __init__(self):
        self.lines, self.described, self.section = [INTRODUCTION], {}, ""

    def heading(self, level, title, text=""):
        self.section = title
        self.lines += [f"{'#' * level} {title}", "", *([text, ""] if text else [])]

    def rows(self, schema, prefix):
        """An object that has been described already is pointed to, not repeated."""
        for name, field in schema["properties"].items():
            path, inner = f"`{prefix}{name}`", members_of(field)
            here = f"{path} in {self.section}"
            first = self.described.setdefault(json.dumps(inner["properties"]), here) if inner else here
            text = field.get("description", "") + ("" if first is here else f" Its members are those of {first}.")
            text += f" Default: `{json.dumps(field['default'])}`." if "default" in field else ""
            cells = [f"**{path}**" if name in schema.get("required", ()) else path, kind(field), text.strip()]
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
            if inner and first is here:
                yield from self.rows(inner, f"{prefix}{name}.")

    def table(self, title, schema):
        for case in [schema] if schema.get("properties") else schema.get("oneOf", schema.get("anyOf", [])):
            if not case.get("properties"):
                continue
            first = self.described.setdefault(json.dumps(case["properties"]), self.section)
            if first is self.section:
                self.lines += [f"| {title} | Type | Meaning |", "|---|---|---|", *self.rows(case, ""), ""]
            else:
                self.lines += [f"{title}: as in {first}.", ""]

    def job_type(self, name, schemas):
        params = schemas[f"{name}.params"]
        self.heading(3, name, params["description"])
        self.lines += ["```json", json.dumps({"type": name, "params": params["examples"][0]}), "```", ""]
        self.table("Params", params)
        self.table("Result", schemas[f"{name}.result"])

    def call(self, title, operation):
        self.heading(3, title, operation["summary"])
        query = {each["name"]: each["schema"] for each in operation["parameters"] if each.get("in") == "query"}
        self.table("Query", {"properties": query})
        for name, part in (
            ("Body", operation.get("requestBody", {})),
            ("Reply", next(iter(operation["responses"].values()))),
        ):
            self.table(name, part.get("content", {}).get("application/json", {}).get("schema", {}))


def reference(document):
    page, schemas = Page(), document["components"]["schemas"]
    page.heading(2, "Job types")
    for name in schemas:
        if name.endswith(".params"):
            page.job_type(name.removesuffix(".params"), schemas)
    page.heading(2, "Calls")
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if path.startswith("/v1/") or path in ("/healthz", "/metrics"):
                page.call(f"{method.upper()} {path}", operation)
    return "\n".join(page.lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        served = daemon.get("/v1/openapi.json")
    sys.stdout.write(json.dumps(served) if "--openapi" in sys.argv else reference(served))
