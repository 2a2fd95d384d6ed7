// Everything on the page is made here, from text nodes. Nothing is ever parsed as markup.

export const $ = (id) => document.getElementById(id);

/** Makes an element from "tag.class.class". An object among the children sets properties; false and null are left out. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(Infinity)) {
    if (child?.constructor === Object) Object.assign(element, child);
    else if (child != null && child !== false) element.append(child);
  }
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...h("div", children).childNodes);

export const grid = (heads, rows) => h("div.scroll", h("table", h("thead", h("tr", heads)), h("tbody", rows)));

export const heads = (...names) => names.map((name) => h(name.startsWith("#") ? "th.number" : "th", name.replace("#", "")));

export const number = (n) => Math.round(n).toLocaleString("en");

export const count = (n, what) => `${number(n)} ${what}${n === 1 ? "" : "s"}`;

export const size = (n) => (n < 1 << 20 ? `${Math.ceil(n / 1024)} KiB` : `${(n / (1 << 20)).toFixed(1)} MiB`);

export const duration = (s) => (s < 1 ? `${(s * 1000).toFixed(s < 0.01 ? 2 : 0)} ms` : `${s.toFixed(2)} s`);

export const moment = (text) => new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function report(error) {
  $("problem").textContent = error?.message ?? "";
  $("problem").hidden = !error;
}

/** Wraps a handler, so that its button waits for it and its failure is shown. */
export const action = (work) => async (event) => {
  event?.preventDefault();
  const button = event?.submitter ?? event?.currentTarget;
  report(null);
  if (button) button.disabled = true;
  await work(event).catch(report);
  if (button) button.disabled = false;
};

export const button = (label, work) => h("button", { type: "button", onclick: action(work) }, label);

/** What a transform says of itself. */
export const description = (d) =>
  h("div.description",
    h("p", h("b", d.name), d.version && h("span.dim", ` ${d.version}`), " ", d.help,
      d.capabilities.map((c) => h("span.tag.warn", `needs ${c}`))),
    d.options.length > 0 && h("dl", d.options.map((o) => [
      h("dt", h("code", o.name)),
      h("dd", o.help, h("span.dim", ` ${o.type}`, o.required && ", required", o.default != null && `, default ${JSON.stringify(o.default)}`)),
    ])));
