// One job: its progress, then its result and plots. A model is followed by a controller to tune.
import { cancellation, download, follow, get, isUnfinished, path } from "./api.js";
import { certificateView } from "./certificate.js";
import { curlBox } from "./curl.js";
import {
  action, card, disclosure, element, facts, heading, inWords, link, number, percent, problem, row, when,
} from "./dom.js";
import { duration, statusView } from "./jobs.js";
import { Plot } from "./plot.js";
import { exportOf, showTuning } from "./tuning.js";

const LONGEST_JSON = 100000;
const EXPORTED = { lqr: "controller", ars: "policy" };

function modelFacts({ method, model, held_out, diagnostics, uncertainty, arx, spectral_radius }) {
  const set = uncertainty || (arx && arx.uncertainty);
  const fits = (list) => list && list.map((fit) => (fit === null ? "none" : `${fit.toFixed(1)}%`)).join(", ");
  return [
    ["Method", method],
    ["States", model.A && model.A.length],
    ["Sample time", number(model.dt)],
    ["Spectral radius", number(spectral_radius)],
    held_out ? ["Fit to held-out rows", fits(held_out.fit)] : ["One-step fit", fits(diagnostics.one_step_fit)],
    ["Residuals", diagnostics.residuals_white ? "white" : "correlated"],
    ["Uncertainty set", set ? `${percent(set.confidence)} confidence` : "none"],
  ];
}

// Every member of a result that is a single value, or a spread with a median.
function plainFacts(result) {
  return Object.entries(result).map(([name, value]) => {
    if (value === null) return [];
    if (name === "dataset") return ["data set", link(path`#/datasets/${value}`, value)];
    if (typeof value === "object") return [`median ${inWords(name)}`, number(value.median)];
    return [inWords(name), typeof value === "number" ? number(value) : String(value)];
  });
}

function jsonView(value) {
  const text = JSON.stringify(value, null, 2);
  return element("pre", { tabIndex: 0 }, text.slice(0, LONGEST_JSON), text.length > LONGEST_JSON && "\n…");
}

function summaryOf({ type, result }) {
  if (result.certificate && type === "lqr") return certificateView(result);
  return [facts(type === "identify" ? modelFacts(result) : plainFacts(result)),
    result.certificate && certificateView({ certificate: result.certificate })];
}

function outcomeCard(job, where) {
  const program = job.result && EXPORTED[job.type] && exportOf(job, EXPORTED[job.type]);
  return card(job.type === "identify" ? "Model" : "Result",
    job.error && problem(job.error.detail),
    job.result && summaryOf(job),
    program && row(action(`Download the C ${EXPORTED[job.type]}`, () => download(program), "primary")),
    disclosure("Parameters", () => jsonView(job.params)),
    job.result && disclosure("The whole result", () => jsonView(job.result)),
    curlBox(...[{ path: where }, program].filter(Boolean)));
}

export async function showJob(page, { id, signal }) {
  const where = path`v1/jobs/${id}`;
  let job = await get(where);
  const status = statusView(job);
  const about = element("span", {}, ` ${when(job.created_at)} · `, element("code", {}, job.id));
  page.append(heading(job.label ? `${job.type}: ${job.label}` : job.type, status, about));
  if (isUnfinished(job)) {
    const waiting = card(null, curlBox({ path: `${where}/events` }, cancellation(job)));
    page.append(waiting);
    job = await follow(job, signal, status.show);
    if (signal.aborted) return;
    waiting.remove();
    status.show(job);
  }
  if (duration(job)) about.append(` · took ${duration(job)}`);
  if (!job.result) {
    page.append(outcomeCard(job, where));
    return;
  }
  const plot = new Plot();
  page.append(element("div", { className: "beside" }, outcomeCard(job, where), card(null, plot.node)));
  await Promise.all([plot.show(where), job.type === "identify" && showTuning(page, job, signal)]);
}
