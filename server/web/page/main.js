// Shows the screen that the address names: #/SECTION, or #/SECTION/ID.
import { showDataset } from "./dataset.js";
import { showDatasets } from "./datasets.js";
import { element, fill, problem } from "./dom.js";
import { showJob } from "./job.js";
import { showJobs } from "./jobs.js";
import { showMarket, showMarkets } from "./markets.js";
import { showReference } from "./reference.js";

// For each section: the screen without an id, and the one with.
const SECTIONS = new Map([
  ["datasets", [showDatasets, showDataset]],
  ["jobs", [showJobs, showJob]],
  ["markets", [showMarkets, showMarket]],
  ["reference", [showReference, showReference]],
]);

const main = document.querySelector("main");
let visit = new AbortController();

async function navigate() {
  visit.abort();
  visit = new AbortController();
  const [, named, id, query] = /^#?\/?(\w*)\/?([\w-]*)\??(.*)$/.exec(location.hash);
  const section = SECTIONS.has(named) ? named : "datasets";
  for (const tab of document.querySelectorAll("nav a")) {
    tab.setAttribute("aria-current", tab.hash === `#/${section}` ? "page" : "false");
  }
  // A screen that is left keeps its own node, so a late reply cannot reach the next one.
  const page = element("div");
  fill(main, page);
  const show = SECTIONS.get(section)[id ? 1 : 0];
  await show(page, { id, query: new URLSearchParams(query), signal: visit.signal })
    .catch((error) => page.append(problem(error.message)));
}

addEventListener("hashchange", () => {
  navigate();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
navigate();
