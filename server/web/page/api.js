// Calls to the public API. A call is {path, method, json or file, saveAs}, so that the same value is
// both sent and shown as a curl command. Paths are relative, for a daemon behind a proxy's prefix.
import { element } from "./dom.js";
import { askForToken, token } from "./token.js";

// A template tag that escapes its values.
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export async function send(call) {
  const used = token();
  const reply = await fetch(call.path, {
    method: call.method,
    headers: used ? { Authorization: `Bearer ${used}` } : {},
    body: call.file || JSON.stringify(call.json),
  }).catch(() => Promise.reject(new Error("The daemon cannot be reached.")));
  if (reply.ok) return reply;
  if (reply.status === 401 && (token() !== used || await askForToken())) return send(call);
  const refusal = await reply.json().catch(() => ({}));
  throw new Error(refusal.detail || `The daemon answered ${reply.status}.`);
}

export const ask = async (call) => (await send(call)).json();
export const get = (where) => ask({ path: where });

export async function download(call) {
  const href = URL.createObjectURL(await (await send(call)).blob());
  element("a", { href, download: call.saveAs }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export const isUnfinished = (job) => job.status === "queued" || job.status === "running";
export const cancellation = (job) => ({ method: "POST", path: path`v1/jobs/${job.id}/cancel` });

// Resolves to the job once it has ended, or as it is when `signal` aborts.
export async function follow(job, signal, onProgress = () => {}) {
  while (isUnfinished(job) && !signal.aborted) {
    onProgress(job);
    job = await get(path`v1/jobs/${job.id}?wait=0.5`);
  }
  return job;
}

// Runs `refresh` every so often while the tab is in view, until `signal` aborts.
export async function poll(signal, milliseconds, status, refresh) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (signal.aborted) return;
    if (document.hidden) continue;
    status.textContent = await refresh().then(() => "", (error) => error.message);
  }
}
