// Shows the server's OpenAPI document.

import { $, fill, h, labelled, output } from "./dom.js";

const spec = await (await fetch("openapi.json")).json();
const nameOf = (schema) => schema.$ref.split("/").pop();
const words = (text = "") => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

function type(schema = {}) {
  if (schema.$ref) return [h("a", { href: `#${nameOf(schema)}` }, nameOf(schema))];
  const options = schema.anyOf ?? schema.oneOf;
  if (options) return options.flatMap((option, index) => [index > 0 && " | ", ...type(option)]);
  if (schema.properties?.data?.contentSchema) return type(schema.properties.data.contentSchema);
  if (schema.items) return ["list of ", ...type(schema.items)];
  return [(schema.enum ?? (schema.const ? [schema.const] : null))?.map((value) => `"${value}"`).join(" | ") ?? schema.type ?? "any"];
}

function table(rows) {
  const row = ({ name, required, schema, description }) =>
    h("tr", h("th", h("code", name), required && " *"), h("td", type(schema)), h("td", words(description)));
  return h("table", h("tbody", rows.map(row)));
}

function fields({ properties = {}, required = [] }) {
  const rows = Object.entries(properties);
  return table(rows.map(([name, schema]) => ({ name, schema, required: required.includes(name), description: schema.description })));
}

function example(method, path, body) {
  const given = Object.entries(body?.properties ?? {}).filter(([, field]) => field.examples);
  const data = JSON.stringify(Object.fromEntries(given.map(([name, field]) => [name, field.examples[0]])));
  const address = new URL(`.${path}`, location.href).href.replace(/%7B(\w+)%7D/g, (_, name) => name.toUpperCase());
  const sending = body ? ` \\\n  -H 'Content-Type: application/json' \\\n  -d '${data}'` : "";
  const key = spec.paths[path][method.toLowerCase()].security ? ` \\\n  -H "Authorization: Bearer $KEY"` : "";
  return `curl ${method === "GET" || body ? "" : `-X ${method} `}${address}${key}${sending}`;
}

function replyType({ content = {} }) {
  const types = Object.entries(content).map(([media, { schema = {} }]) => (Object.keys(schema).length > 0 ? schema : { type: media }));
  return { anyOf: types };
}

function operation({ method, path, description, parameters, requestBody, responses, summary }) {
  const sent = requestBody?.content["application/json"]?.schema;
  const body = sent && spec.components.schemas[nameOf(sent.anyOf?.[0] ?? sent)];
  const replies = Object.entries(responses).filter(([status]) => status < "3").map(([name, reply]) => (
    { name, schema: replyType(reply), description: reply.description }
  ));
  return h("details.card",
    h("summary", h(`span.badge.${method === "GET" ? "good" : "plain"}`, method), h("code", path), h("span.facts", summary)),
    description && h("p", words(description)),
    parameters && labelled("Parameters", table(parameters)),
    body && labelled("Body (* required)", fields(body)),
    labelled("Replies", table(replies)),
    labelled("Example", output(example(method, path, body))),
  );
}

const operations = Object.entries(spec.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, details]) => ({ method: method.toUpperCase(), path, ...details })));
const tags = [...new Set(operations.map(({ tags }) => tags[0]))];
fill($("reference"),
  tags.flatMap((tag) => [h("h2", tag), ...operations.filter(({ tags }) => tags[0] === tag).map(operation)]),
  h("h2", "Objects"),
  Object.entries(spec.components.schemas).map(([name, schema]) =>
    h("section.card", { id: name }, h("h3", name), schema.description && h("p", words(schema.description)), fields(schema))),
);
// The browser looked for the address's anchor before any of this was there.
$(location.hash.slice(1))?.scrollIntoView();
