// What a controller's certificate says, in words.
import { element, facts, inWords, number, percent } from "./dom.js";

// `result` is that of an lqr job, or just {certificate}.
export function certificateView(result) {
  const { certified, reason, detail, confidence, cost_bound, stable_fraction } = result.certificate;
  const promise = "Stable, and within the cost bound, for every plant in the uncertainty set." +
    (confidence ? ` That set holds the real plant with ${percent(confidence)} confidence.` : "") +
    (result.input_limits ? " It holds only while no input is at a limit." : "");
  return element("div", { className: `certificate ${certified ? "holds" : "withheld"}` },
    element("strong", {}, certified ? "Certified" : `Not certified: ${inWords(reason)}`),
    element("p", {}, certified ? promise : detail),
    facts([
      ["Cost on the model", number(result.cost)],
      ["Cost bound", number(cost_bound)],
      ["Spectral radius", number(result.spectral_radius)],
      ["Drawn plants stabilised", percent(stable_fraction)],
      ["Method", result.method],
    ]),
    (result.warnings || []).map((warning) => element("p", { className: "warning" }, warning)));
}
