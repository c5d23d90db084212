// The API reference, from the daemon's OpenAPI document.
import { get } from "./api.js";
import { curlBox } from "./curl.js";
import { card, disclosure, element, field, heading, quiet } from "./dom.js";

const DOCUMENT = "v1/openapi.json";

const nameOf = (reference) => reference.split("/").pop();
const alternativesOf = (schema) => schema.anyOf || schema.oneOf || [];

function typeOf(schema) {
  if (schema.$ref) return nameOf(schema.$ref);
  if (schema.const) return JSON.stringify(schema.const);
  if (schema.enum) return schema.enum.filter((choice) => choice !== null).join(" | ");
  if (schema.items) return `list of ${typeOf(schema.items) || "values"}`;
  const types = schema.type ? [schema.type].flat() : alternativesOf(schema).map(typeOf);
  return [...new Set(types)].filter((type) => type && type !== "null").join(" or ");
}

function limitsOf(schema) {
  const limits = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<", default: "default" };
  return Object.keys(limits).filter((key) => key in schema)
    .map((key) => `${limits[key]} ${JSON.stringify(schema[key])}`);
}

// The schemas of the objects that a value may be, or be a list of.
function objectsOf(schema) {
  if (schema.properties) return [schema];
  return schema.items ? objectsOf(schema.items) : alternativesOf(schema).flatMap(objectsOf);
}

function memberView(name, schema, required) {
  const about = [typeOf(schema), required && "required", ...limitsOf(schema)].filter(Boolean).join(", ");
  return [
    element("dt", {}, element("code", {}, name), " ", element("span", { className: "quiet" }, about)),
    element("dd", {}, schema.description,
      objectsOf(schema).length > 0 && disclosure("Members", () => membersView(schema))),
  ];
}

function membersView(schema) {
  const list = (object) => element("dl", { className: "members" }, Object.entries(object.properties)
    .map(([name, member]) => memberView(name, member, (object.required || []).includes(name))));
  const objects = objectsOf(schema);
  if (objects.length === 0) return quiet(schema.description || typeOf(schema));
  if (objects.every((object) => !object.title)) return list(objects[0]);
  return objects.map((object) => disclosure(object.title, () => list(object)));
}

const part = (title, content) => content && [element("h3", {}, title), content];

function contentView(message) {
  if (!message || !message.content) return null;
  const [[mediaType, { schema }]] = Object.entries(message.content);
  return schema ? membersView(schema) : quiet(mediaType);
}

function operationView(api, where, method, operation) {
  const parameters = operation.parameters.map((each) =>
    (each.$ref ? api.components.parameters[nameOf(each.$ref)] : each)).filter((each) => each.in !== "path");
  const [[status, reply]] = Object.entries(operation.responses);
  const title = [element("code", {}, element("b", {}, method.toUpperCase()), ` ${where}`), " ",
    element("span", { className: "quiet" }, operation.summary)];
  return disclosure(title, () => [
    part("Parameters", parameters.length > 0 && element("dl", { className: "members" }, parameters.map((each) =>
      memberView(each.name, { ...each.schema, description: each.description }, each.required)))),
    part("Body", contentView(operation.requestBody)),
    part(`Reply (${status})`, contentView(reply) || quiet("Empty.")),
  ]);
}

function jobTypeView(schemas, type) {
  const params = schemas[`${type}.params`];
  const title = [element("code", {}, element("b", {}, type)), " ",
    element("span", { className: "quiet" }, params.description)];
  return disclosure(title, () => [
    part("Parameters", membersView(params)),
    part("Result", membersView(schemas[`${type}.result`])),
    curlBox({ method: "POST", path: "v1/jobs?wait=60", json: { type, params: params.examples[0] } }),
  ]);
}

export async function showReference(page) {
  const api = await get(DOCUMENT);
  const { schemas } = api.components;
  const types = Object.keys(schemas).filter((name) => name.endsWith(".params"))
    .map((name) => jobTypeView(schemas, name.split(".")[0]));
  const calls = Object.entries(api.paths).flatMap(([where, methods]) =>
    Object.entries(methods).map(([method, operation]) => operationView(api, where, method, operation)));
  const search = element("input", { type: "search", oninput: () => {
    for (const entry of [...types, ...calls]) {
      entry.hidden = !entry.firstChild.textContent.toLowerCase().includes(search.value.toLowerCase());
    }
  } });
  page.append(heading("API reference", `Flyball ${api.info.version}`),
    card(null, field("Find", search), curlBox({ path: DOCUMENT })),
    card("Job types", element("div", { className: "entries" }, types)),
    card("Calls", element("div", { className: "entries" }, calls)),
    card("Errors", membersView(schemas.Problem)));
}
