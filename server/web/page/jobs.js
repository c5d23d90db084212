// The list of jobs, kept up to date. It is polled as a whole: a browser allows only six event streams.
import { ask, cancellation, get, isUnfinished, path, poll } from "./api.js";
import { curlBox } from "./curl.js";
import { action, card, element, fill, heading, link, number, quiet, table, tableRow, when } from "./dom.js";
import { olderLink, pagePath } from "./list.js";

// A job's status, with its progress and a way to cancel it while it runs. `show` updates it.
export function statusView(job) {
  const badge = element("span");
  const bar = element("progress", { "aria-label": "Progress" });
  const cancel = action("Cancel", async () => view.show(await ask(cancellation(job))));
  const view = element("span", { className: "status" }, badge, bar, cancel);
  view.show = (now) => {
    Object.assign(badge, { className: `badge ${now.status}`, textContent: now.status });
    bar.value = now.progress;
    bar.hidden = cancel.hidden = !isUnfinished(now);
  };
  view.show(job);
  return view;
}

export const duration = (job) => job.compute_seconds && `${number(job.compute_seconds, 2)} s`;

function jobRow(job) {
  const status = statusView(job);
  const took = element("span");
  const node = tableRow([[link(path`#/jobs/${job.id}`, job.type), job.label && quiet(job.label)], status,
    took, when(job.created_at)]);
  node.show = (now) => {
    status.show(now);
    fill(took, duration(now));
  };
  return node;
}

export async function showJobs(page, { query, signal }) {
  const where = pagePath("jobs", query);
  const list = table(["Job", "Status", "Took", "Submitted"], []);
  const body = list.querySelector("tbody");
  const footer = element("div");
  let rows = new Map();

  // Rows that stay are not moved, so that they keep the keyboard's focus.
  async function refresh() {
    const jobs = await get(where);
    const before = rows;
    rows = new Map(jobs.items.map((job) => [job.id, before.get(job.id) || jobRow(job)]));
    before.forEach((node, id) => rows.has(id) || node.remove());
    jobs.items.forEach((job, index) => {
      const node = rows.get(job.id);
      node.show(job);
      if (!node.parentNode) body.insertBefore(node, body.children[index]);
    });
    if (body.firstChild !== before.values().next().value || rows.size !== before.size) {
      fill(footer, !rows.size && quiet("None yet."), olderLink("jobs", jobs));
    }
  }

  await refresh();
  const trouble = element("p", { className: "problem", role: "alert" });
  page.append(heading("Jobs", "Newest first."), card(null, trouble, list, footer, curlBox({ path: where })));
  poll(signal, 700, trouble, refresh);
}
