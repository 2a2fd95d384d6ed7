import { call, named, send } from "./api.js";
import { $, button, fill, grid, h, heads, number, report } from "./dom.js";

const every = 1000, samples = 40, letters = 20;
const states = { running: "good", failed: "bad", stopped: "warn", finished: "" };
const history = new Map();
let timer, opened, pressed = false;

// A click is lost if its button is replaced while it is held down.
addEventListener("pointerdown", () => { pressed = true; });
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => { pressed = false; });

export async function showJobs() {
  try {
    const jobs = await call("GET", "jobs");
    const job = jobs.find((j) => j.name === opened), more = job && await details(job);
    for (const j of jobs) history.set(j.name, [...history.get(j.name) ?? [], j.rows_per_second].slice(-samples));
    if (pressed || !getSelection().isCollapsed) return;
    fill($("jobs"), jobs.length === 0 ? h("p.empty", "There are no jobs yet. Use millrace job submit.") :
      h("div.card", grid(heads("Job", "State", "Modules", "#Read", "#Written", "#Failed", "#Rows a second", "", ""), jobs.map(row))), more);
  } finally {
    clearTimeout(timer);
    timer = setTimeout(() => $("jobs").hidden || showJobs().catch(report), every);
  }
}

const act = (job, verb, label) => button(label, () => send("POST", named("jobs", job.name, `/${verb}`)).then(showJobs));

function row(job) {
  const s = job.summary ?? {}, rates = history.get(job.name), top = Math.max(1, ...rates);
  const bar = (rate) => {
    const element = h("i");
    element.style.height = `${Math.max(4, 100 * rate / top)}%`;
    return element;
  };
  return h("tr",
    h("td", h("b", job.name)),
    h("td", h(`span.tag.${states[job.state]}`, job.state), job.rebuilding && h("span.tag.warn", "rebuild")),
    h("td", job.modules.map((m) => h("div", `${m.name}@${m.version}`, m.current_version !== m.version && h("span.dim", ` (${m.current_version} is current)`)))),
    [s.rows_read, s.rows_written, s.rows_failed].map((n) => h("td.number", number(n ?? 0))),
    h("td.number.rate", number(job.rows_per_second)),
    h("td", h("div.spark", rates.map(bar))),
    h("td.actions",
      job.modules.some((m) => m.current_version !== m.version && m.ref.toLowerCase() === m.name.toLowerCase()) && act(job, "swap", "Swap"),
      job.state === "running" ? act(job, "stop", "Stop") : act(job, "start", "Start"),
      button(opened === job.name ? "Hide" : "Details", () => {
        opened = opened === job.name ? null : job.name;
        return showJobs();
      })));
}

async function details(job) {
  const log = await call("GET", named("jobs", job.name, "/logs"));
  // A job with no dead-letter file refuses this.
  const dead = await send("GET", named("jobs", job.name, `/dead-letters?limit=${letters}`)).then((r) => r.text(), () => "");
  const line = (l) => `${new Date(l.time).toLocaleTimeString()}  ${l.stage ? `[${l.stage}]` : `${l.level}:`} ${l.text}`;
  return [
    job.error && h("p.problem", job.error),
    h("div.card", h("h2", `Log of ${job.name}`), h("pre", log.slice(-30).map(line).join("\n") || "Nothing yet.")),
    dead && h("div.card", h("h2", "Dead letters", h("span.dim", `up to ${letters}`), h("span.actions", act(job, "replay", "Replay"))), h("pre", dead)),
  ];
}
