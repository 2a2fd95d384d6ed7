//! Runs a transform natively, for unit tests and debuggers.

use crate::builder::Builder;
use crate::row::{Input, Rows};
use crate::table::{Origin, Request, Source};
use crate::view::View;
use crate::{Column, Key, Kind, Mode, Result, RowKind, Schema, Table, Transform, Value, option, parse};
use std::collections::BTreeMap;

/// The input of a native run. Unlike the host, it sets no limits and does not repair update pairs;
/// `millrace test` runs the real thing.
#[must_use]
pub struct Trial {
    transform: Transform,
    schema: String,
    options: Vec<(String, Value)>,
    aliases: Vec<(String, String)>,
    rows: Vec<Vec<Value>>,
    kinds: Vec<RowKind>,
    mode: Mode,
}

/// The output of a [`Trial`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The produced table, or `None` if the transform dropped it.
    pub table: Option<Schema>,
    /// Its changelog mode.
    pub mode: Mode,
    /// Its rows.
    pub rows: Vec<Vec<Value>>,
    /// The kind of each row.
    pub kinds: Vec<RowKind>,
    /// The error of each input row that failed, by its index.
    pub errors: BTreeMap<usize, String>,
    /// The rows of each side table.
    pub side: Vec<Vec<Vec<Value>>>,
    /// What the schema function warned of.
    pub warnings: Vec<String>,
}

impl Transform {
    /// Starts a native run on a table such as `id BIGINT PRIMARY KEY, name STRING`.
    pub fn trial(self, schema: &str) -> Trial {
        let (options, aliases, rows, kinds) = Default::default();
        Trial { transform: self, schema: schema.to_owned(), options, aliases, rows, kinds, mode: Mode::Append }
    }
}

impl Trial {
    /// Gives an option.
    pub fn option(mut self, name: &str, value: impl Into<Value>) -> Trial {
        self.options.push((name.to_owned(), value.into()));
        self
    }

    /// Declares a type alias.
    pub fn alias(mut self, name: &str, ty: &str) -> Trial {
        self.aliases.push((name.to_ascii_uppercase(), ty.to_owned()));
        self
    }

    /// Adds a row; see [`row!`](crate::row). Decimals, dates and times may be text: `"19.50"`, `"2024-02-29"`.
    pub fn row(mut self, values: impl IntoIterator<Item = impl Into<Value>>) -> Trial {
        self.rows.push(values.into_iter().map(Into::into).collect());
        self.kinds.push(RowKind::Insert);
        self
    }

    /// Adds a row of any kind, which makes the input a retract stream.
    pub fn change(mut self, kind: RowKind, values: impl IntoIterator<Item = impl Into<Value>>) -> Trial {
        self = self.row(values);
        (self.kinds[self.rows.len() - 1], self.mode) = (kind, Mode::Retract);
        self
    }

    /// Runs the transform. The error is for options or a table that are refused.
    pub fn run(self) -> Result<Outcome> {
        let mut table = self.transform.prepare(self.request()?)?;
        let mode = table.worker.behaviour.kinds.unwrap_or(self.mode);
        let mut outcome = Outcome { mode, warnings: table.warnings.clone(), ..Outcome::default() };
        if table.dropped {
            return Ok(outcome);
        }
        let produced = derive(&table)?;
        let builders = self.columns(table.input())?;
        let no_time = Builder::new("", &Kind::BigInt.into());
        let nulls = vec![0; self.rows.len().div_ceil(8)];
        let columns = Vec::from_iter(table.reads.iter().map(|source| match *source {
            Source::Column(i) => view(&builders[i]),
            Source::EventTime => View { validity: &nulls, ..view(&no_time) },
        }));
        if !self.rows.is_empty() {
            let kinds = if table.worker.behaviour.kinds.is_some() { &self.kinds[..] } else { &[] };
            table.worker.run(Input { rows: self.rows.len(), columns: &columns, kinds, argument: &[] });
        }
        self.collect(&table, &produced, &builders, &mut outcome);
        Ok(Outcome { table: Some(produced), ..outcome })
    }

    fn request(&self) -> Result<Request> {
        let mut types = Vec::new();
        for (name, text) in &self.aliases {
            types.push((name.clone(), parse::column(name, text, &types).map_err(|e| format!("type {name}: {e}"))?.ty));
        }
        let mut table = parse::schema(&self.schema, &types).map_err(|e| format!("schema: {e}"))?;
        table.id.name = "default".to_owned();
        let options = option::check(self.transform.options, &Value::map(self.options.clone()), None)?;
        Ok(Request { table, options, types, mode: self.mode, time_zone: "UTC".to_owned(), lenient: false })
    }

    fn columns(&self, table: &Schema) -> Result<Vec<Builder>> {
        let mut columns = Vec::from_iter(table.columns.iter().map(|c| Builder::new(&c.name, &c.ty)));
        for (i, row) in self.rows.iter().enumerate() {
            if row.len() != columns.len() {
                return Err(
                    format!("row {i} has {} values, but the schema has {} columns", row.len(), columns.len()).into()
                );
            }
            for (column, value) in columns.iter_mut().zip(row) {
                let pushed = from_text(column.ty.kind, value).and_then(|value| column.push_value(&value));
                pushed.map_err(|e| format!("row {i}: {e}"))?;
            }
        }
        Ok(columns)
    }

    fn collect(&self, table: &Table, produced: &Schema, input: &[Builder], outcome: &mut Outcome) {
        let output = &table.worker.output;
        outcome.errors.extend(output.errors.iter().cloned());
        let mut rows = Vec::new();
        for (i, source) in output.main.sources.iter().map(|&source| source as usize).enumerate() {
            let row = Vec::from_iter(table.draft.columns.iter().map(|(_, origin)| match *origin {
                Origin::Untouched(from) => view(&input[from]).value(source),
                Origin::Computed(slot) => view(&output.main.columns[slot]).value(i),
            }));
            if let Some((Column { name, .. }, _)) =
                produced.columns.iter().zip(&row).find(|(c, v)| c.not_null && v.is_null())
            {
                outcome.errors.entry(source).or_insert(format!("column {name:?} is NOT NULL, but has no value"));
            }
            rows.push((source, row, *output.kinds.get(i).unwrap_or(&self.kinds[source])));
        }
        let stands = |source: usize| !outcome.errors.contains_key(&source);
        let side_rows = |side: &Rows| {
            let kept = (0..side.sources.len()).filter(|&i| stands(side.sources[i] as usize));
            kept.map(|i| side.columns.iter().map(|column| view(column).value(i)).collect()).collect()
        };
        outcome.side = output.sides.iter().map(side_rows).collect();
        (outcome.rows, outcome.kinds) = rows.into_iter().filter(|row| stands(row.0)).map(|row| (row.1, row.2)).unzip();
    }
}

fn view(b: &Builder) -> View<'_> {
    let children = b.children.iter().map(view).collect();
    View { ty: &b.ty, kind: b.ty.kind, validity: &b.validity, offsets: &b.offsets, data: &b.data, children }
}

fn from_text(kind: Kind, value: &Value) -> Result<Value> {
    Ok(match (value.as_str(), kind) {
        (Some(text), Kind::Decimal) => Value::Decimal(text.parse()?),
        (Some(text), Kind::Date) => Value::Date(text.parse()?),
        (Some(text), Kind::Time) => Value::Time(text.parse()?),
        (Some(text), Kind::Timestamp | Kind::TimestampLtz) => Value::Timestamp(text.parse()?),
        _ => value.clone(),
    })
}

/// Completes the produced table as the host does: keys follow untouched columns.
fn derive(table: &Table) -> Result<Schema> {
    let (input, draft, behaviour) = (table.input(), &table.draft, table.worker.behaviour);
    let repeats = behaviour.multiplies || behaviour.kinds == Some(Mode::Append) && table.mode() != Mode::Append;
    let follow = |name: &String| {
        let copies =
            draft.columns.iter().filter(|c| matches!(c.1, Origin::Untouched(i) if input.columns[i].name == *name));
        copies.map(|(c, _)| c.name.clone()).min_by_key(|copy| copy != name)
    };
    let followed: Option<_> = input.primary_key.columns.iter().map(follow).collect();
    let key = followed.filter(|_| !repeats).map(|columns| Key { name: String::new(), columns });
    let mut produced = Schema {
        id: draft.id.clone().unwrap_or(input.id.clone()),
        columns: draft.columns.iter().map(|(c, _)| c.clone()).collect(),
        primary_key: draft.primary_key.clone().or(key).unwrap_or_default(),
        // The input of a trial has none of these to carry over.
        constraints: draft.constraints.clone().unwrap_or_default(),
        partition_keys: draft.partition_keys.clone().unwrap_or_default(),
        options: draft.options.clone().unwrap_or_default(),
        comment: draft.comment.clone().unwrap_or_default(),
    };
    for (i, Column { name, .. }) in produced.columns.iter().enumerate() {
        if produced.find(name)? != i {
            return Err(format!("duplicate column name {name:?}").into());
        }
    }
    for name in produced.primary_key.columns.clone() {
        let i = produced.find(&name)?;
        produced.columns[i].not_null = true;
    }
    Ok(produced)
}
