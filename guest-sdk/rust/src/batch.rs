//! Works a column at a time.

use crate::{Error, Fits, In, Out, Readable, Row};

/// The rows of one call. See [`Table::each_batch`](crate::Table::each_batch).
pub struct Batch<'r, 'a> {
    row: &'r mut Row<'a>,
    /// Values that a column refused, by output row.
    refused: Vec<(usize, Error)>,
}

impl<'a> Batch<'_, 'a> {
    pub(crate) fn run(row: &mut Row<'a>, f: &mut impl FnMut(&mut Batch)) {
        row.output.main.sources.extend(0..row.input.rows as u32);
        let mut batch = Batch { row, refused: Vec::new() };
        f(&mut batch);
        let output = &mut batch.row.output;
        for (out, error) in batch.refused {
            output.errors.extend(output.main.sources.get(out).map(|&source| (source as usize, error.to_string())));
        }
        output.errors.sort_by_key(|error| error.0);
        output.errors.dedup_by_key(|error| error.0);
    }

    /// Returns the number of input rows, which is at least 1.
    pub fn rows(&self) -> usize {
        self.row.input.rows
    }

    /// Returns an input column's values, with `None` for NULL.
    pub fn values<T: Readable + ?Sized>(
        &self,
        column: In<T>,
    ) -> impl ExactSizeIterator<Item = Option<T::Item<'a>>> + use<'a, T> {
        let view = &self.row.input.columns[column.slot];
        (0..self.rows()).map(move |i| T::read(view, i))
    }

    /// Appends values to a computed column, which starts empty. Output rows beyond its end are NULL.
    pub fn extend<T: ?Sized>(&mut self, column: Out<T>, values: impl IntoIterator<Item = impl Fits<T>>) {
        for value in values {
            self.row.out = self.row.output.main.columns[column.slot].len;
            self.row.set(column, value);
            if let Some(error) = self.row.refused.take() {
                self.refused.push((self.row.out, error));
                self.row.set_null(column);
            }
        }
    }

    /// Gives the input row behind each output row, in order. Without it, each input row gives one.
    pub fn set_sources(&mut self, sources: impl IntoIterator<Item = usize>) {
        self.row.output.main.sources = sources.into_iter().map(|source| source as u32).collect();
    }

    /// Fails an input row; any output of it is ignored. Its first error counts.
    pub fn fail(&mut self, row: usize, error: impl Into<Error>) {
        self.row.output.errors.push((row, error.into().to_string()));
    }
}
