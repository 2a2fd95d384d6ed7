import { count, description, duration, grid, h, heads } from "./dom.js";

const kinds = { "+I": "insert", "-U": "before", "+U": "after", "-D": "delete" };
const numeric = /^(TINYINT|SMALLINT|INT|BIGINT|FLOAT|DOUBLE|DECIMAL)/;

export function showResult(r) {
  const origins = r.after.flatMap((t) => t.origins);
  const failed = new Set(r.failures.map((f) => f.position));
  const fate = (column) => {
    if (r.after.length === 0 || origins.some((o) => o.column === column.name)) return {};
    const replaced = r.after.some((t) => t.columns.some((c) => c.name === column.name));
    return { style: "gone", note: replaced ? "replaced" : "removed" };
  };
  const lineage = (column, origin) => {
    if (!origin.computed_by) return origin.column === column.name ? { note: "untouched" } : { style: "moved", note: `← ${origin.column}` };
    return { style: "computed", note: `ƒ ${origin.computed_by}`, title: `Computed by ${origin.computed_by}, which reads ${origin.reads?.join(", ") ?? "no column"}` };
  };
  return [
    r.error && h("p.problem", { role: "alert" }, r.error),
    (r.transforms.length > 0 || r.summary) && h("div.card.about", h("div", r.transforms.map(description)), r.summary && figures(r.summary)),
    r.before.length === 0 && !r.error && h("p.empty", "Now drop in a sample."),
    r.before.map((t) => table("Before", t, fate, failed)),
    r.after.map((t) => table("After", t, lineage, new Set())),
    r.failures.length > 0 && h("div.card", { id: "failures" },
      h("h2", "Errors", h("span.dim", count(r.summary?.rows_failed ?? r.failures.length, "row"))),
      grid(heads("#At", "Stage", "Reason"), r.failures.map((f) => h("tr", h("td.number.dim", f.position), h("td", f.stage), h("td.wrap", f.reason))))),
    r.log.length > 0 && h("div.card", h("h2", "Log"), h("pre", r.log.join("\n"))),
  ];
}

function figures(s) {
  const figure = (value, label, style = "") => h(`div.figure.${style}`, h("b", value), h("span", label));
  return h("div.figures",
    figure(s.rows_read.toLocaleString("en"), "rows in"),
    figure(s.rows_written.toLocaleString("en"), "rows out"),
    figure(s.rows_failed.toLocaleString("en"), "failed", s.rows_failed > 0 ? "bad" : ""),
    s.stages.filter((stage) => stage.role === "transform").map((stage) => figure(duration(stage.seconds ?? 0), stage.name)),
    figure(duration(s.seconds), `in all, ${s.engine}`));
}

function table(title, t, mark, failed) {
  const marks = t.columns.map((column, i) => mark(column, t.origins[i]));
  const styles = t.columns.map((column, i) => `${marks[i].style ?? ""}.${numeric.test(column.type) ? "number" : ""}`);
  const head = (column, i) => h(`th.${styles[i]}`, { title: marks[i].title ?? "" },
    h("div.name", column.name, t.primary_key.includes(column.name) && h("span.tag", "key")),
    h("div.type", column.type, !column.nullable && " NOT NULL"),
    h("div.lineage", marks[i].note));
  const row = (r) => h(failed.has(r.position) ? "tr.failed" : "tr",
    h("td.number.dim", r.position), h("td", h(`span.kind.${kinds[r.kind]}`, r.kind)),
    r.cells.map((cell, i) => h(`td.${styles[i]}`, cell ?? h("span.null", "NULL"))));
  const shown = t.rows.length < t.total_rows ? `the first ${t.rows.length} of ` : "";
  return h(`div.card.${title.toLowerCase()}`,
    h("h2", title, h("span.dim", `${shown}${count(t.total_rows, "row")}`), h("span.tag", t.changelog)),
    grid([h("th.narrow.number", { title: "The row's place in the sample" }, "At"), h("th.narrow", "Kind"), t.columns.map(head)], t.rows.map(row)));
}
