// Markets, each with its current matching.
import { get, path, poll } from "./api.js";
import { curlBox } from "./curl.js";
import {
  card, element, facts, field, fill, heading, inWords, link, number, quiet, table, when,
} from "./dom.js";
import { listCard } from "./list.js";
import { Plot } from "./plot.js";

const MOST_ROWS = 100;

export async function showMarkets(page, { query }) {
  page.append(heading("Markets", "Two sides, matched round after round while their preferences are learned."));
  page.append(await listCard({
    collection: "markets",
    query,
    empty: "None yet. POST /v1/markets creates one.",
    columns: ["Market", "Created"],
    cells: (market) => [link(path`#/markets/${market.id}`, market.label || market.id), when(market.created)],
  }));
}

function matchingTable(round, sought) {
  const rows = [
    ...round.matches.map(({ agent, arm }) => [agent, arm]),
    ...round.unmatched.map(({ agent, reason }) => [agent, `none (${inWords(reason)})`]),
  ].filter((cells) => cells.some((cell) => cell.toLowerCase().includes(sought.toLowerCase())));
  return [table(["Agent", "Arm"], rows.slice(0, MOST_ROWS)),
    rows.length > MOST_ROWS && quiet(`The first ${MOST_ROWS} of ${number(rows.length)}.`)];
}

export async function showMarket(page, { id, signal }) {
  const where = path`v1/markets/${id}`;
  const counts = element("div");
  const matching = element("div", {}, quiet("No round has been played yet."));
  const search = element("input", { type: "search" });
  const trouble = element("p", { className: "problem", role: "alert" });
  const curl = curlBox({ path: where });
  const plot = new Plot();
  let round = null;
  let seen = "";
  search.oninput = () => round && fill(matching, matchingTable(round, search.value));

  async function show(market) {
    if (JSON.stringify(market) === seen) return;
    fill(counts, facts([["Round", number(market.round)], ["Agents", number(market.agents)],
      ["Arms", number(market.arms)], ["Rewards", number(market.rewards)], ["Algorithm", market.algorithm]]));
    await plot.show(where);
    seen = JSON.stringify(market);
    if (market.round === 0 || (round && round.round === market.round)) return;
    const latest = `${where}/rounds/${market.round}`;
    curl.show({ path: where }, { path: latest });
    round = await get(latest);
    search.oninput();
  }

  const market = await get(where);
  page.append(heading(market.label || "Market", element("code", {}, market.id)),
    element("div", { className: "beside" },
      card("Current matching", trouble, counts, field("Find", search), matching, curl), card(null, plot.node)));
  poll(signal, 2000, trouble, async () => show(await get(where)));
  await show(market);
}
