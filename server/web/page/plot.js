// A plot with a button for each of its views, drawn by the daemon at the width that it is shown.
import { download, get, path, send } from "./api.js";
import { curlBox } from "./curl.js";
import { action, element, fill, problem } from "./dom.js";

const NARROWEST = 280;
const WIDEST = 4000;

export class Plot {
  constructor() {
    this.tabs = element("div", { className: "tabs", role: "group", "aria-label": "Views" });
    this.image = element("img");
    this.stage = element("div", { className: "stage" });
    this.curl = curlBox();
    this.node = element("div", { className: "plot", hidden: true }, this.tabs, this.stage,
      element("div", { className: "below" }, this.curl, action("Save SVG", () => download(this.call))));
    new ResizeObserver(() => {
      clearTimeout(this.resizing);
      this.resizing = setTimeout(() => this.view && this.width() !== this.drawnWidth && this.draw(), 150);
    }).observe(this.stage);
  }

  width() {
    return Math.min(WIDEST, Math.max(NARROWEST, this.stage.clientWidth));
  }

  // Shows a job, data set or market by its path, in the same view as before if it has that one.
  async show(owner, columns = []) {
    this.owner = owner;
    this.columns = columns;
    const { views } = await get(`${owner}/plots`);
    if (this.owner !== owner) return;
    this.node.hidden = views.length === 0;
    this.view = views.find((view) => this.view && view.name === this.view.name) || views[0];
    if (views.map((view) => view.name).join("") !== this.tabs.textContent) {
      fill(this.tabs, views.map((view) => element("button", { title: view.summary, onclick: () => {
        this.view = view;
        this.draw();
      } }, view.name)));
    }
    this.tabs.hidden = views.length < 2;
    if (this.view) await this.draw();
  }

  async draw() {
    if (!this.node.isConnected) return;
    const { name, summary } = this.view;
    this.drawnWidth = this.width();
    const columns = this.columns.length ? path`&columns=${this.columns.join(",")}` : "";
    const query = path`?view=${name}&width=${this.drawnWidth}` + columns;
    const call = this.call = { path: `${this.owner}/plot.svg${query}`, saveAs: `${name}.svg` };
    for (const tab of this.tabs.children) tab.setAttribute("aria-pressed", tab.textContent === name);
    this.curl.show(call);
    this.stage.setAttribute("aria-busy", true);
    const drawn = await send(call).then((reply) => reply.blob()).catch((error) => error);
    if (this.call !== call) return;
    this.stage.setAttribute("aria-busy", false);
    if (drawn instanceof Blob) {
      const src = URL.createObjectURL(drawn);
      this.image.addEventListener("load", () => URL.revokeObjectURL(src), { once: true });
      fill(this.stage, Object.assign(this.image, { src, alt: summary }));
    } else {
      fill(this.stage, problem(drawn.message));
    }
  }
}
