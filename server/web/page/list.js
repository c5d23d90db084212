// One page of a collection as a table, newest first, with a link to the older ones.
import { get, path } from "./api.js";
import { curlBox } from "./curl.js";
import { card, link, quiet, table } from "./dom.js";

export const pagePath = (collection, query) =>
  `v1/${collection}${query.has("after") ? path`?after=${query.get("after")}` : ""}`;

export const olderLink = (collection, page) =>
  page.next && link(path`#/${collection}?after=${page.next}`, "Older");

export async function listCard({ collection, query, title, empty, columns, cells }) {
  const where = pagePath(collection, query);
  const page = await get(where);
  return card(title, page.items.length ? table(columns, page.items.map(cells)) : quiet(empty),
    olderLink(collection, page), curlBox({ path: where }));
}
