//! What a schema function works on.

use crate::builder::Builder;
use crate::parse::{self, Aliases};
use crate::row::{Input, Output, Rows};
use crate::{
    Batch, Capability, Column, Constraint, Key, Kind, Result, Row, RowKind, Schema, SideTable, TableId, Type, Value,
};

/// What the changes of a stream may be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Inserts only.
    #[default]
    Append,
    /// New images and deletes, by key.
    Upsert,
    /// Every update is a pair of an old and a new image.
    Retract,
    /// Any kinds, with no promise.
    Raw,
}

/// What the host says of the job.
#[derive(Default)]
pub(crate) struct Request {
    pub table: Schema,
    pub options: Value,
    pub types: Aliases,
    pub mode: Mode,
    pub time_zone: String,
    pub lenient: bool,
}

/// Where the values of an input handle come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Column(usize),
    EventTime,
}

/// Where a produced column comes from.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Untouched(usize),
    /// The slot of its handle.
    Computed(usize),
}

/// The produced table. What is `None` carries over from the input, as far as it still holds.
#[derive(Default)]
pub(crate) struct Draft {
    pub columns: Vec<(Column, Origin)>,
    pub id: Option<TableId>,
    pub primary_key: Option<Key>,
    pub constraints: Option<Vec<Constraint>>,
    pub partition_keys: Option<Vec<String>>,
    pub options: Option<Vec<(String, String)>>,
    pub comment: Option<String>,
}

/// What the row function may do.
#[derive(Clone, Copy, Default)]
pub(crate) struct Behaviour {
    pub drops: bool,
    pub multiplies: bool,
    /// The output's mode, if it works on kinds.
    pub kinds: Option<Mode>,
}

type Mapper = Box<dyn FnMut(&mut Row)>;

/// The row function, with the buffers that it writes to.
#[derive(Default)]
pub(crate) struct Worker {
    pub behaviour: Behaviour,
    pub output: Output,
    mapper: Option<Mapper>,
}

impl Worker {
    /// Transforms a batch into `output`.
    pub fn run(&mut self, input: Input) {
        let mut row = Row::new(input, std::mem::take(&mut self.output), self.behaviour);
        match &mut self.mapper {
            Some(mapper) => mapper(&mut row),
            None => row.each(&mut |_| Ok(())),
        }
        self.output = row.output;
        for column in &mut self.output.main.columns {
            column.align(self.output.main.sources.len());
        }
        if self.behaviour.kinds == Some(Mode::Append) {
            self.output.kinds.clear();
            self.output.kinds.resize(self.output.main.sources.len(), RowKind::Insert);
        }
    }
}

/// What a schema function works on. The produced table starts as the input, every column untouched.
pub struct Table {
    pub(crate) request: Request,
    pub(crate) declared: Vec<&'static str>,
    pub(crate) draft: Draft,
    /// By the slots of the handles.
    pub(crate) reads: Vec<Source>,
    pub(crate) capabilities: Vec<Capability>,
    pub(crate) used_types: Vec<String>,
    pub(crate) side_tables: Vec<Schema>,
    pub(crate) warnings: Vec<String>,
    pub(crate) dropped: bool,
    pub(crate) worker: Worker,
}

fn owned(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}

impl Table {
    pub(crate) fn new(request: Request, declared: Vec<&'static str>) -> Table {
        let columns = request.table.columns.iter().cloned().zip((0..).map(Origin::Untouched)).collect();
        let draft = Draft { columns, ..Draft::default() };
        let (reads, capabilities, used_types, side_tables, warnings, dropped, worker) = Default::default();
        Table { request, declared, draft, reads, capabilities, used_types, side_tables, warnings, dropped, worker }
    }

    /// Returns the input table.
    pub fn input(&self) -> &Schema {
        &self.request.table
    }

    /// Returns the input's changelog mode.
    pub fn mode(&self) -> Mode {
        self.request.mode
    }

    /// Returns the job's zone, as an IANA name or as `+hh:mm`.
    pub fn time_zone(&self) -> &str {
        &self.request.time_zone
    }

    /// Reads a type, such as `ARRAY<DECIMAL(10,2)>` or an alias.
    pub fn parse_type(&self, text: &str) -> Result<Type> {
        Ok(parse::column("", text, &self.request.types)?.ty)
    }

    /// Reads a table, such as `id BIGINT NOT NULL, why STRING`, and names it beside the input.
    pub fn parse_schema(&self, name: &str, columns: &str) -> Result<Schema> {
        let id = TableId { name: name.to_owned(), ..self.input().id.clone() };
        Ok(Schema { id, ..parse::schema(columns, &self.request.types)? })
    }

    /// Gives the function of one row. An error from it fails that row alone. A transform that only
    /// picks, copies or renames columns needs none.
    pub fn each_row(&mut self, mut f: impl FnMut(&mut Row) -> Result + 'static) -> Result {
        self.set_mapper(Box::new(move |row| row.each(&mut f)))
    }

    /// Gives a function of whole batches, in place of a row function.
    pub fn each_batch(&mut self, mut f: impl FnMut(&mut Batch) + 'static) -> Result {
        self.set_mapper(Box::new(move |row| Batch::run(row, &mut f)))
    }

    fn set_mapper(&mut self, mapper: Mapper) -> Result {
        match self.worker.mapper.replace(mapper) {
            Some(_) => Err("the schema function may call each_row or each_batch only once".into()),
            None => Ok(()),
        }
    }

    pub(crate) fn read(&mut self, name: &str, want: &str, accept: fn(Kind) -> bool) -> Result<usize> {
        let i = self.input().find(name)?;
        let have = &self.input().columns[i].ty;
        if !accept(have.kind) {
            let advice = "declare its type in the schema";
            return Err(format!("column {name:?} is {have}, but the transform needs {want}; {advice}").into());
        }
        Ok(self.slot(Source::Column(i)))
    }

    pub(crate) fn slot(&mut self, source: Source) -> usize {
        self.reads.iter().position(|&read| read == source).unwrap_or_else(|| {
            self.reads.push(source);
            self.reads.len() - 1
        })
    }

    pub(crate) fn compute(&mut self, column: Column) -> Result<usize> {
        parse::check(&column.ty).map_err(|e| format!("column {:?}: {e}", column.name))?;
        if self.draft.columns.iter().any(|(c, origin)| c.name == column.name && matches!(origin, Origin::Computed(_))) {
            return Err(format!("duplicate column name {:?}", column.name).into());
        }
        let builders = &mut self.worker.output.main.columns;
        let slot = builders.len();
        builders.push(Builder::new(&column.name, &column.ty));
        self.put(column, Origin::Computed(slot));
        Ok(slot)
    }

    /// Appends a column, or replaces the one of that name where it stands.
    fn put(&mut self, column: Column, origin: Origin) {
        match self.draft.columns.iter_mut().find(|(c, _)| c.name == column.name) {
            Some(place) => *place = (column, origin),
            None => self.draft.columns.push((column, origin)),
        }
    }

    fn find_produced(&self, name: &str) -> Result<usize> {
        self.draft.columns.iter().position(|(c, _)| c.name == name).ok_or_else(|| {
            let gone = || format!("column {name:?} is no longer in the produced table").into();
            self.input().find(name).err().unwrap_or_else(gone)
        })
    }

    /// Adds the input column `from` again, under the name `to`. It replaces a column of that name.
    pub fn copy(&mut self, from: &str, to: &str) -> Result {
        let i = self.input().find(from)?;
        self.put(Column { name: to.to_owned(), ..self.input().columns[i].clone() }, Origin::Untouched(i));
        Ok(())
    }

    /// Renames a column of the produced table. Keys follow it.
    pub fn rename(&mut self, from: &str, to: &str) -> Result {
        self.column_mut(from).map(|column| column.name = to.to_owned())
    }

    /// Takes columns out of the produced table. They can still be read.
    pub fn remove(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result {
        let names = owned(names);
        names.iter().try_for_each(|name| self.find_produced(name).map(drop))?;
        self.draft.columns.retain(|(c, _)| !names.contains(&c.name));
        Ok(())
    }

    /// Leaves only these columns in the produced table, in this order.
    pub fn select(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result {
        let kept = names.into_iter().map(|name| Ok(self.draft.columns[self.find_produced(name.as_ref())?].clone()));
        self.draft.columns = kept.collect::<Result<_>>()?;
        Ok(())
    }

    /// Returns a column of the produced table, to change any attribute but its type.
    pub fn column_mut(&mut self, name: &str) -> Result<&mut Column> {
        self.find_produced(name).map(|i| &mut self.draft.columns[i].0)
    }

    /// Declares the produced table's primary key, or with `None::<&str>` that it has none. Without this,
    /// the input's key survives if its columns do and rows do not multiply. It is a claim: rows that
    /// share a key fail the job wherever that can be seen.
    pub fn set_key(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        self.draft.primary_key = Some(Key { name: String::new(), columns: owned(names) });
    }

    /// Replaces the produced table's other keys.
    pub fn set_constraints(&mut self, constraints: Vec<Constraint>) {
        self.draft.constraints = Some(constraints);
    }

    /// Replaces the produced table's partition keys.
    pub fn set_partition_keys(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        self.draft.partition_keys = Some(owned(names));
    }

    /// Returns the produced table's name, to change it.
    pub fn id_mut(&mut self) -> &mut TableId {
        self.draft.id.get_or_insert_with(|| self.request.table.id.clone())
    }

    /// Returns the produced table's options, to change them.
    pub fn options_mut(&mut self) -> &mut Vec<(String, String)> {
        self.draft.options.get_or_insert_with(|| self.request.table.options.clone())
    }

    /// Replaces the produced table's comment.
    pub fn set_comment(&mut self, comment: &str) {
        self.draft.comment = Some(comment.to_owned());
    }

    /// Declares that the row function may call [`Row::discard`].
    pub fn drops_rows(&mut self) {
        self.worker.behaviour.drops = true;
    }

    /// Declares that the row function gives its rows, any number of them, by calling [`Row::emit`].
    pub fn multiplies_rows(&mut self) {
        self.worker.behaviour.multiplies = true;
    }

    /// Gives the row function [`Row::kind`] and [`Row::set_kind`], and declares the output's mode. The
    /// host then no longer repairs update pairs: use [`Mode::Raw`] if they may break. With
    /// [`Mode::Append`] every row becomes `+I`.
    pub fn works_on_kinds(&mut self, output: Mode) {
        self.worker.behaviour.kinds = Some(output);
    }

    /// Declares a further, append-only table. Its id must differ from the produced table's.
    pub fn side_table(&mut self, table: Schema) -> Result<SideTable> {
        table.columns.iter().try_for_each(|c| parse::check(&c.ty))?;
        let columns = table.columns.iter().map(|c| Builder::new(&c.name, &c.ty)).collect();
        self.worker.output.sides.push(Rows { columns, sources: Vec::new() });
        self.side_tables.push(table);
        Ok(SideTable(self.side_tables.len() - 1))
    }

    /// Asks for a capability that these options call for.
    pub fn needs(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
        }
    }

    /// Declares that these options use a type alias, which then cannot be dropped while the job runs.
    /// One that shows in the produced table needs no call.
    pub fn uses_type(&mut self, alias: &str) {
        self.used_types.push(alias.to_owned());
    }

    /// Tells the user something that does not stop the job.
    pub fn warn(&mut self, warning: impl ToString) {
        self.warnings.push(warning.to_string());
    }

    /// Removes the input table, and all its rows, from the stream.
    pub fn drop_table(&mut self) {
        self.dropped = true;
    }

    /// Checks what the schema function declared.
    pub(crate) fn finish(&mut self) -> Result {
        if self.worker.mapper.is_none() {
            self.reads.clear();
        }
        for (Column { name, ty, .. }, origin) in self.draft.columns.iter().filter(|_| !self.dropped) {
            let Origin::Computed(slot) = *origin else { continue };
            let builder = &mut self.worker.output.main.columns[slot];
            if self.worker.mapper.is_none() {
                return Err(
                    format!("column {name:?} is computed, but the schema function did not call each_row").into()
                );
            } else if builder.ty != *ty {
                return Err(format!("column {name:?} was added as {}, and cannot become {ty}", builder.ty).into());
            }
            builder.name.clone_from(name);
        }
        Ok(())
    }
}
