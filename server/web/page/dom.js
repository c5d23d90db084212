// Building blocks of the page. Strings only ever become text nodes, never markup.

export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("aria-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  return fill(node, ...children);
}

// Replaces a node's children. Lists are flattened, and what is false or absent is left out.
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const link = (href, text) => element("a", { href }, text);
export const quiet = (...text) => element("p", { className: "quiet" }, text);
export const row = (...children) => element("div", { className: "row" }, children);
export const field = (label, control) => element("label", {}, element("span", {}, label), control);
export const problem = (message) => element("p", { className: "problem", role: "alert" }, message);

export function card(title, ...children) {
  return element("section", { className: "card" }, title && element("h2", {}, title), children);
}

export function heading(title, ...about) {
  document.title = `${title} · Flyball`;
  return element("div", { className: "heading" }, element("h1", {}, title), quiet(about));
}

export function select(options, properties) {
  return element("select", properties, options.map(([value, text]) => element("option", { value }, text)));
}

export const tableRow = (cells) => element("tr", {}, cells.map((cell) => element("td", {}, cell)));

export function table(columns, rows) {
  const head = element("tr", {}, columns.map((name) => element("th", { scope: "col" }, name)));
  const whole = element("table", {}, element("thead", {}, head), element("tbody", {}, rows.map(tableRow)));
  return element("div", { className: "scrolls" }, whole);
}

// From [name, value] pairs, without those that have no value.
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return element("dl", { className: "facts" }, known.map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value))));
}

// Its content is built when it is opened.
export function disclosure(summary, content) {
  const body = element("div");
  const details = element("details", {}, element("summary", {}, summary), body);
  details.ontoggle = () => details.open && fill(body, content());
  return details;
}

// A button that runs one action at a time, and shows a failure beside itself.
export function action(text, run, className = "") {
  const button = element("button", { className }, text);
  const holder = element("span", { className: "action" }, button);
  button.onclick = async (event) => {
    event.preventDefault();
    if (button.ariaBusy === "true") return;
    button.setAttribute("aria-busy", true); // disabling it would drop the keyboard's focus
    holder.querySelectorAll(".problem").forEach((old) => old.remove());
    await run().catch((error) => holder.append(problem(error.message)));
    button.setAttribute("aria-busy", false);
  };
  return holder;
}

export function number(value, digits = 4) {
  if (typeof value !== "number") return null;
  return Number.isSafeInteger(value) ? value.toLocaleString("en") : String(Number(value.toPrecision(digits)));
}

export const percent = (share) => (typeof share === "number" ? `${number(100 * share)}%` : null);
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const inWords = (name) => name.replace(/_/g, " ");
