// Designs a controller for an identified model, again whenever a weight changes.
//
// A plot needs a stored job, so each design is one. It is a draft that the next one replaces, unless
// it has been downloaded.
import { ask, cancellation, download, follow, path, send } from "./api.js";
import { certificateView } from "./certificate.js";
import { curlBox } from "./curl.js";
import { action, card, element, field, fill, number, problem, quiet, row } from "./dom.js";
import { Plot } from "./plot.js";

const SETTLE_MILLISECONDS = 120;

export const exportOf = (job, name) =>
  ({ path: path`v1/jobs/${job.id}/export?format=c`, saveAs: `${name}.c` });

// A slider's middle is the default: one over the signal's variance in the log.
function signalControls(name, std, extras) {
  const slider = element("input", {
    type: "range", min: -3, max: 3, step: 0.1, value: 0, "aria-label": `Weight on ${name}`,
  });
  const factor = element("span", { className: "quiet" }, "× 1");
  slider.oninput = () => {
    slider.setAttribute("aria-valuetext", fill(factor, `× ${number(10 ** slider.value, 2)}`).textContent);
  };
  const boxes = extras.map((extra) =>
    element("input", { type: "number", step: "any", placeholder: "none", "aria-label": `${extra} of ${name}` }));
  return {
    node: element("div", { className: "signal" }, row(element("b", {}, name), factor), slider,
      row(boxes.map((box, index) => field(extras[index], box)))),
    weight: () => Number((10 ** slider.value / (std * std || 1)).toPrecision(4)),
    extra: (index) => (boxes[index].value === "" ? null : boxes[index].valueAsNumber),
  };
}

function weightsForm(id, { model, log }) {
  const spread = (log.y || log.x).std;
  const measured = (model.outputs || model.states).map((name, i) =>
    signalControls(name, spread[i], ["Set point"]));
  const inputs = model.inputs.map((name, i) => signalControls(name, log.u.std[i], ["Minimum", "Maximum"]));
  const group = (legend, signals) =>
    element("fieldset", {}, element("legend", {}, legend), signals.map((signal) => signal.node));
  const given = (signals, index) => {
    const values = signals.map((signal) => signal.extra(index));
    return values.some((value) => value !== null) ? values : undefined;
  };

  function request() {
    const [min, max] = [given(inputs, 0), given(inputs, 1)];
    const [Q, R] = [measured, inputs].map((signals) => signals.map((signal) => signal.weight()));
    const params = { model: id, Q, R, setpoint: given(measured, 0), input_limits: (min || max) && { min, max } };
    return { method: "POST", path: "v1/jobs", json: { type: "lqr", label: "from the web page", params } };
  }

  const node = element("form", { onsubmit: (event) => event.preventDefault() },
    group("More weight holds it tighter", measured), group("More weight moves it less", inputs));
  return { node, request };
}

// A draft that cannot be deleted, because another job now uses it, simply stays.
async function discard(job) {
  if (!job || job.kept) return;
  await send({ method: "DELETE", path: path`v1/jobs/${job.id}` }).catch(() => {});
}

// Resolves to null if `signal` aborts first.
async function design(call, signal) {
  const job = await follow(await ask(call), signal);
  if (!signal.aborted) return job;
  await discard(await ask(cancellation(job)));
  return null;
}

export async function showTuning(page, model, signal) {
  const fit = model.result.linearized || model.result;
  if (!fit.model.A || !fit.model.inputs.length) return;
  const form = weightsForm(model.id, fit);
  const verdict = element("div", { className: "stage", role: "status" }, quiet("Designing…"));
  const outcome = element("div");
  const curl = curlBox();
  const plot = new Plot();
  let shown = null;
  let attempt = new AbortController();
  let touched = false;
  let timer;

  // Nothing can be downloaded but the design for the weights on screen.
  function setBusy(busy) {
    verdict.setAttribute("aria-busy", busy);
    save.firstChild.disabled = busy || !shown || !shown.result;
  }

  const save = action("Download the C controller", () => {
    shown.kept = true;
    return download(exportOf(shown, "controller"));
  }, "primary");

  async function redesign() {
    const call = form.request();
    const mine = attempt.signal;
    const job = await design(call, mine).catch((error) => ({ kept: true, error: { detail: error.message } }));
    if (!job || mine.aborted) return;
    const replaced = shown;
    shown = job;
    fill(verdict, job.result ? certificateView(job.result) : problem(job.error ? job.error.detail : job.status));
    curl.show(...(job.result ? [call, exportOf(job, "controller")] : [call]));
    outcome.hidden = !job.result;
    setBusy(false);
    if (job.result) await plot.show(path`v1/jobs/${job.id}`).catch(() => {}); // it may be replaced by now
    await discard(replaced);
  }

  form.node.oninput = () => {
    attempt.abort();
    attempt = new AbortController();
    setBusy(true);
    clearTimeout(timer);
    timer = setTimeout(redesign, SETTLE_MILLISECONDS);
  };
  signal.addEventListener("abort", () => {
    attempt.abort();
    if (!touched) discard(shown); // only looking at a model leaves nothing behind
  });
  const touch = () => (touched = true);
  page.append(element("div", { className: "beside", id: "controller", onclick: touch, oninput: touch },
    card("Controller", form.node, row(save),
      quiet("Each change replaces the last design, unless you have downloaded it."), curl),
    card(null, verdict, fill(outcome, plot.node))));
  setBusy(true);
  await redesign();
}
