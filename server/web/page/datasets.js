// The first screen: upload a log, or open an earlier one.
import { ask, path } from "./api.js";
import { curlBox } from "./curl.js";
import { card, element, fill, heading, link, number, problem, quiet, when } from "./dom.js";
import { listCard } from "./list.js";

const upload = (file) => ({ method: "POST", path: path`v1/datasets?name=${file.name}`, file });

function dropZone(signal) {
  const status = element("div", { role: "status" });
  const input = element("input", { type: "file" });
  const zone = element("label", { className: "drop" }, element("strong", {}, "Drop a CSV here, or choose one"),
    element("span", { className: "quiet" }, "A column for each signal and a row for each sample"), input);

  async function receive(file) {
    if (!file) return;
    fill(status, quiet(`Reading ${file.name}…`));
    try {
      const dataset = await ask(upload(file));
      if (!signal.aborted) location.hash = path`#/datasets/${dataset.id}`;
    } catch (error) {
      fill(status, problem(error.message));
      input.value = "";
    }
  }

  // Anywhere in the window, since a near miss would make the browser open the file instead.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") receive(event.dataTransfer.files[0]);
    }, { signal });
  }
  input.onchange = () => receive(input.files[0]);
  return card(null, zone, status, curlBox(upload({ name: "log.csv" })));
}

export async function showDatasets(page, { query, signal }) {
  page.append(
    heading("From a log to a controller",
      "Flyball fits a model to your plant's log, designs a controller and says how far to trust it."),
    dropZone(signal));
  page.append(await listCard({
    collection: "datasets",
    query,
    title: "Logs",
    empty: "None yet. examples/heater.csv is one to try.",
    columns: ["Name", "Rows", "Columns", "Stored"],
    cells: (dataset) => [
      link(path`#/datasets/${dataset.id}`, dataset.name || dataset.id),
      number(dataset.rows),
      dataset.columns.slice(0, 6).join(", ") + (dataset.columns.length > 6 ? ", …" : ""),
      when(dataset.created_at),
    ],
  }));
}
