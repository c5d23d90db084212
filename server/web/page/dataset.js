// One log: its signals, the role of each column, and the call that identifies a model.
import { ask, download, get, path } from "./api.js";
import { curlBox } from "./curl.js";
import { action, card, element, field, heading, number, quiet, row, select } from "./dom.js";
import { Plot } from "./plot.js";

const MOST_PLOTTED = 16;
const PLOTTED_BY_DEFAULT = 8;
const ROLES = [["", "not used"], ["inputs", "input"], ["outputs", "output"], ["states", "state"],
  ["time", "time"], ["trajectory", "run number"]];

function likelyRole(dataset, index) {
  const name = dataset.columns[index];
  if (index === 0 && (dataset.kinds[0] === "time" || /^(t$|time($|[ _([/]))/i.test(name))) return "time";
  return name === "trajectory" ? name : "";
}

function identifyCard(dataset, onMarked) {
  const roles = dataset.columns.map((name, index) =>
    Object.assign(select(ROLES), { value: likelyRole(dataset, index) }));
  const marked = (role) => dataset.columns.filter((name, index) => roles[index].value === role);

  function request() {
    const params = { dataset: dataset.id };
    for (const [role] of ROLES.slice(1)) {
      const names = marked(role);
      if (names.length) params[role] = names.length === 1 ? names[0] : names;
    }
    return { method: "POST", path: "v1/jobs?wait=1", json: { type: "identify", params } };
  }

  async function identify() {
    if (!marked("outputs").length && !marked("states").length) throw new Error("Mark at least one output.");
    location.hash = path`#/jobs/${(await ask(request())).id}`;
  }

  const curl = curlBox(request());
  const onchange = () => {
    curl.show(request());
    onMarked(["outputs", "states", "inputs"].flatMap(marked));
  };
  return card("Identify a model",
    quiet("Inputs are what you set, and outputs what you measure. ",
      "Mark states in place of outputs only if together they are the plant's whole state."),
    element("form", { onchange },
      element("div", { className: "roles" }, dataset.columns.map((name, index) => field(name, roles[index]))),
      row(action("Identify", identify, "primary"))),
    curl);
}

export async function showDataset(page, { id }) {
  const where = path`v1/datasets/${id}`;
  const dataset = await get(where);
  const data = { path: `${where}/data`, saveAs: `${dataset.id}.csv` };
  const plot = new Plot();
  const plotMarked = (names) => dataset.columns.length > PLOTTED_BY_DEFAULT &&
    plot.show(where, names.slice(0, MOST_PLOTTED));
  page.append(
    heading(dataset.name || "Data set",
      `${number(dataset.rows)} rows of ${dataset.columns.length} columns · `, element("code", {}, dataset.id)),
    element("div", { className: "beside" },
      element("div", {}, identifyCard(dataset, plotMarked),
        card(null, row(action("Download CSV", () => download(data))), curlBox({ path: where }, data))),
      card(null, plot.node)));
  await plot.show(where);
}
