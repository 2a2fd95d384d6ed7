//! The row being transformed, and the loop around the row function.

use crate::builder::Builder;
use crate::table::Behaviour;
use crate::view::{View, assume};
use crate::{Error, Fits, In, Out, Readable, Result, Value};

/// The kind of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum RowKind {
    /// `+I`
    Insert,
    /// `-U`
    UpdateBefore,
    /// `+U`
    UpdateAfter,
    /// `-D`
    Delete,
}

/// A handle on a further, append-only table that a transform writes to. See [`Row::emit_to`].
#[derive(Clone, Copy)]
pub struct SideTable(pub(crate) usize);

/// The rows of one call.
pub(crate) struct Input<'a> {
    pub rows: usize,
    /// The columns, by the slots of their handles.
    pub columns: &'a [View<'a>],
    /// Empty unless the transform works on kinds.
    pub kinds: &'a [RowKind],
    /// The memory that the columns lie in, if it is in one piece.
    pub argument: &'a [u8],
}

/// Computed columns, and the input row behind each of their rows.
#[derive(Default)]
pub(crate) struct Rows {
    pub columns: Vec<Builder>,
    pub sources: Vec<u32>,
}

impl Rows {
    fn truncate(&mut self, len: usize) {
        self.sources.truncate(len);
        self.columns.iter_mut().for_each(|column| column.truncate(len));
    }
}

/// The result of one call.
#[derive(Default)]
pub(crate) struct Output {
    pub main: Rows,
    pub kinds: Vec<RowKind>,
    pub errors: Vec<(usize, String)>,
    pub sides: Vec<Rows>,
}

/// The row being transformed. Strings that it gives last for the whole batch, `'a`.
pub struct Row<'a> {
    pub(crate) input: Input<'a>,
    pub(crate) output: Output,
    behaviour: Behaviour,
    index: usize,
    /// The number of the output row being set.
    pub(crate) out: usize,
    kind: Option<RowKind>,
    /// The first value that a column refused.
    pub(crate) refused: Option<Error>,
    discarded: bool,
    /// A column has been set for this row.
    written: bool,
    /// There is more to do for this row than to keep or to drop it.
    unusual: bool,
}

impl<'a> Row<'a> {
    pub(crate) fn new(input: Input<'a>, mut output: Output, behaviour: Behaviour) -> Row<'a> {
        output.sides.iter_mut().chain([&mut output.main]).for_each(|rows| rows.truncate(0));
        output.kinds.clear();
        output.errors.clear();
        let unusual = behaviour.multiplies || behaviour.kinds.is_some();
        Row {
            input,
            output,
            behaviour,
            index: 0,
            out: 0,
            kind: None,
            refused: None,
            discarded: false,
            written: false,
            unusual,
        }
    }

    /// Returns an input column's value, or `None` for NULL.
    #[inline(always)]
    pub fn get<T: Readable + ?Sized>(&self, column: In<T>) -> Option<T::Item<'a>> {
        // SAFETY: each input handle has a column.
        unsafe { assume(column.slot < self.input.columns.len()) };
        T::read(&self.input.columns[column.slot], self.index)
    }

    /// Sets a computed column, which is otherwise NULL. A value that it cannot hold fails the row.
    #[inline(always)]
    pub fn set<T: ?Sized>(&mut self, column: Out<T>, value: impl Fits<T>) {
        value.write(self, column);
    }

    /// Sets a string to the parts joined, with no allocation.
    #[inline(always)]
    pub fn concat<const N: usize>(&mut self, column: Out<str>, parts: [&str; N]) {
        self.set_parts(column.slot, std::array::from_fn::<_, N, _>(|i| parts[i].as_bytes()));
    }

    /// Takes back a value that was set.
    #[inline]
    pub fn set_null<T: ?Sized>(&mut self, column: Out<T>) {
        self.builder(column.slot).push_null();
    }

    /// Drops the row: `return r.discard()`. See [`Table::drops_rows`](crate::Table::drops_rows).
    #[inline]
    pub fn discard(&mut self) -> Result {
        if !self.behaviour.drops && !self.behaviour.multiplies {
            return Err("the row function called discard, but the schema function did not call drops_rows".into());
        }
        self.discarded = true;
        Ok(())
    }

    /// Gives an output row with the values set so far, and starts another in which none is set.
    ///
    /// # Panics
    /// Without [`Table::multiplies_rows`](crate::Table::multiplies_rows).
    #[track_caller]
    pub fn emit(&mut self) {
        assert!(self.behaviour.multiplies, "Row::emit needs Table::multiplies_rows");
        self.keep();
    }

    /// Returns the input row's kind.
    ///
    /// # Panics
    /// Without [`Table::works_on_kinds`](crate::Table::works_on_kinds).
    #[track_caller]
    pub fn kind(&self) -> RowKind {
        *self.input.kinds.get(self.index).expect("Row::kind needs Table::works_on_kinds")
    }

    /// Sets the output row's kind, which is otherwise the input's.
    ///
    /// # Panics
    /// Without [`Table::works_on_kinds`](crate::Table::works_on_kinds).
    #[track_caller]
    pub fn set_kind(&mut self, kind: RowKind) {
        assert!(self.behaviour.kinds.is_some(), "Row::set_kind needs Table::works_on_kinds");
        self.kind = Some(kind);
    }

    /// Writes a row to a side table. It stands if the input row is dropped, but not if it fails.
    pub fn emit_to(&mut self, table: SideTable, values: impl AsRef<[Value]>) -> Result {
        let (side, values) = (&mut self.output.sides[table.0], values.as_ref());
        if values.len() != side.columns.len() {
            return Err(format!("the side table has {} columns, not {}", side.columns.len(), values.len()).into());
        }
        let pushed = side.columns.iter_mut().zip(values).try_for_each(|(column, value)| column.push_value(value));
        match pushed {
            Ok(()) => side.sources.push(self.index as u32),
            Err(_) => side.truncate(side.sources.len()),
        }
        pushed
    }

    /// Returns a column, ready for this row's value.
    #[inline(always)]
    pub(crate) fn builder(&mut self, slot: usize) -> &mut Builder {
        let row = self.out;
        self.unaligned(slot).align(row)
    }

    #[inline(always)]
    fn unaligned(&mut self, slot: usize) -> &mut Builder {
        // SAFETY: each output handle has a column.
        unsafe { assume(slot < self.output.main.columns.len()) };
        self.written = true;
        &mut self.output.main.columns[slot]
    }

    #[inline(always)]
    pub(crate) fn set_word(&mut self, slot: usize, bytes: [u8; 8]) {
        let row = self.out;
        self.unaligned(slot).set_word(row, bytes);
    }

    #[inline(always)]
    pub(crate) fn set_parts<const N: usize>(&mut self, slot: usize, parts: [&[u8]; N]) {
        let (row, argument) = (self.out, self.input.argument);
        self.unaligned(slot).set_parts(row, parts, argument);
    }

    pub(crate) fn set_value(&mut self, slot: usize, value: &Value) {
        if let Err(error) = self.builder(slot).push_value(value) {
            self.refused.get_or_insert(error);
            self.unusual = true;
        }
    }

    /// Calls the row function for each row. It is generic so that the function becomes the loop's body.
    #[inline(always)]
    pub(crate) fn each(&mut self, f: &mut impl FnMut(&mut Row) -> Result) {
        for index in 0..self.input.rows {
            (self.index, self.discarded, self.written) = (index, false, false);
            let first = self.out;
            match f(self) {
                Ok(()) if !self.unusual && !self.discarded => {
                    self.output.main.sources.push(index as u32);
                    self.out += 1;
                }
                Ok(()) if !self.unusual && !self.written => {}
                verdict => self.settle(verdict, first),
            }
        }
    }

    fn keep(&mut self) {
        self.output.main.sources.push(self.index as u32);
        if self.behaviour.kinds.is_some() {
            self.output.kinds.push(self.kind.unwrap_or(self.kind()));
        }
        self.out += 1;
    }

    /// Acts on the row function's verdict. The row's output began at `first`.
    #[inline(never)]
    fn settle(&mut self, verdict: Result, first: usize) {
        let refused = self.refused.take();
        let error = verdict.err().or(refused.filter(|_| !self.discarded));
        if error.is_some() || self.discarded {
            self.out = first;
            self.output.main.sources.truncate(first);
            self.output.kinds.truncate(first);
        } else if !self.behaviour.multiplies {
            self.keep();
        }
        if let Some(error) = error {
            self.output.errors.push((self.index, error.to_string()));
        }
        for column in self.output.main.columns.iter_mut().filter(|column| column.len > self.out) {
            column.truncate(self.out);
        }
        self.kind = None;
        self.unusual = self.behaviour.multiplies || self.behaviour.kinds.is_some();
    }
}
