//! Typed handles on columns.

use crate::table::Source;
use crate::view::View;
use crate::{Column, Date, Decimal, Kind, Result, Row, Table, Time, Timestamp, Type, Value, parse};
use std::{borrow::Cow, fmt, io::Write, marker::PhantomData};

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub struct $name<T: ?Sized> {
            pub(crate) slot: usize,
            holds: PhantomData<fn(&T)>,
        }

        impl<T: ?Sized> $name<T> {
            fn new(slot: usize) -> Self {
                $name { slot, holds: PhantomData }
            }
        }

        impl<T: ?Sized> Copy for $name<T> {}

        impl<T: ?Sized> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }
    };
}

handle! {
    /// A handle on an input column, for [`Row::get`]. A guest is sent only the columns that it has handles on.
    In
}

handle! {
    /// A handle on a computed column, for [`Row::set`].
    Out
}

/// What an [`In`] can read. Only the SDK implements it.
pub trait Readable {
    /// One value. Strings and bytes are borrowed from the batch.
    type Item<'a>;

    #[doc(hidden)]
    fn read<'a>(view: &View<'a>, i: usize) -> Option<Self::Item<'a>>;
}

macro_rules! readers {
    ($($(#[$doc:meta])* $method:ident: $type:ty => $item:ty, $read:ident, $want:literal, $accept:expr;)+) => {
        $(impl Readable for $type {
            type Item<'a> = $item;

            #[inline(always)]
            fn read<'a>(view: &View<'a>, i: usize) -> Option<$item> {
                if view.is_null(i) { None } else { Some(view.$read(i)) }
            }
        })+

        /// Handles on input columns. An unknown column, or one of another type, is an error.
        impl Table {
            $($(#[$doc])* pub fn $method(&mut self, name: &str) -> Result<In<$type>> {
                self.read(name, $want, $accept).map(In::new)
            })+

            /// Reads when each change happened at its source, in milliseconds since 1970. It is NULL
            /// where the source does not say.
            pub fn event_time(&mut self) -> In<i64> {
                In::new(self.slot(Source::EventTime))
            }
        }
    };
}

readers! {
    /// Reads a `STRING`.
    string: str => &'a str, text, "STRING", |k| k == Kind::String;
    /// Reads an integer of any size.
    int: i64 => i64, int, "an integer", Kind::is_integer;
    /// Reads any number as the nearest float.
    float: f64 => f64, float, "a number", Kind::is_numeric;
    /// Reads a `DECIMAL` or an integer.
    decimal: Decimal => Decimal, decimal, "DECIMAL or an integer", |k| k == Kind::Decimal || k.is_integer();
    /// Reads a `BOOLEAN`.
    bool: bool => bool, bool, "BOOLEAN", |k| k == Kind::Boolean;
    /// Reads `BYTES` or a `STRING`.
    bytes: [u8] => &'a [u8], bytes, "BYTES", |k| k == Kind::Bytes || k == Kind::String;
    /// Reads a `DATE`.
    date: Date => Date, date, "DATE", |k| k == Kind::Date;
    /// Reads a `TIME`.
    time: Time => Time, time, "TIME", |k| k == Kind::Time;
    /// Reads any date or time. A `TIMESTAMP_LTZ` is given in UTC, and a `TIME` falls on 1970-01-01.
    timestamp: Timestamp => Timestamp, timestamp, "a date or a time", Kind::is_temporal;
    /// Reads a column of any type, nested ones included.
    value: Value => Value, value, "", |_| true;
}

macro_rules! adders {
    ($($(#[$doc:meta])* $method:ident: $type:ty, $kind:ident;)+) => {$(
        $(#[$doc])* pub fn $method(&mut self, name: &str) -> Result<Out<$type>> {
            self.compute(Column::new(name, Kind::$kind)).map(Out::new)
        }
    )+};
}

/// Each of these appends a computed column, or replaces the input column of that name where it stands.
impl Table {
    adders! {
        /// Adds a `STRING`.
        add_string: str, String;
        /// Adds a `BIGINT`.
        add_int: i64, BigInt;
        /// Adds a `DOUBLE`.
        add_float: f64, Double;
        /// Adds a `BOOLEAN`.
        add_bool: bool, Boolean;
        /// Adds `BYTES`.
        add_bytes: [u8], Bytes;
        /// Adds a `DATE`.
        add_date: Date, Date;
        /// Adds a `TIME`.
        add_time: Time, Time;
        /// Adds a `TIMESTAMP`, which holds microseconds.
        add_timestamp: Timestamp, Timestamp;
        /// Adds a `TIMESTAMP_LTZ`, whose values are given in UTC.
        add_timestamp_ltz: Timestamp, TimestampLtz;
    }

    /// Adds a `DECIMAL`. Values are rounded half away from zero to its scale.
    pub fn add_decimal(&mut self, name: &str, precision: u32, scale: u32) -> Result<Out<Decimal>> {
        self.compute(Column::new(name, Type { precision: Some(precision), scale, ..Kind::Decimal.into() }))
            .map(Out::new)
    }

    /// Adds a column of any type, such as `ARRAY<INT>` or an alias.
    pub fn add(&mut self, name: &str, ty: &str) -> Result<Out<Value>> {
        let column = parse::column(name, ty, &self.request.types).map_err(|e| format!("column {name:?}: {e}"))?;
        self.add_column(column)
    }

    /// Adds a column of any type, with its attributes.
    pub fn add_column(&mut self, column: Column) -> Result<Out<Value>> {
        self.compute(column).map(Out::new)
    }
}

/// What an [`Out<T>`] can be set to: a `T`, owned or borrowed, or an `Option` of one. Only the SDK
/// implements it.
#[diagnostic::on_unimplemented(message = "a column of `{T}` cannot be set to `{Self}`")]
pub trait Fits<T: ?Sized> {
    #[doc(hidden)]
    fn write(self, row: &mut Row, column: Out<T>);
}

macro_rules! fits {
    ($($type:ty: $($from:ty),+ => |$row:ident, $column:ident, $value:ident| $write:expr;)+) => {$(
        fits!(@each $type, |$row, $column, $value| $write, $($from),+);
    )+};
    (@each $type:ty, |$row:ident, $column:ident, $value:ident| $write:expr, $($from:ty),+) => {$(
        impl Fits<$type> for $from {
            #[inline(always)]
            fn write(self, $row: &mut Row, $column: Out<$type>) {
                let $value = self;
                $write
            }
        }

        impl Fits<$type> for Option<$from> {
            #[inline(always)]
            fn write(self, row: &mut Row, column: Out<$type>) {
                match self {
                    Some(value) => row.set(column, value),
                    None => row.set_null(column),
                }
            }
        }
    )+};
}

fits! {
    str: &str, &String, String, Cow<'_, str> => |row, column, text| row.set_parts(column.slot, [text.as_bytes()]);
    str: fmt::Arguments<'_> => |row, column, text| {
        let builder = row.builder(column.slot);
        builder.data.write_fmt(text).expect("a Display implementation returned an error");
        builder.end()
    };
    [u8]: &[u8] => |row, column, bytes| row.set_parts(column.slot, [bytes]);
    [u8]: &Vec<u8>, Vec<u8> => |row, column, bytes| row.set_parts(column.slot, [bytes.as_slice()]);
    i64: i64 => |row, column, n| row.set_word(column.slot, n.to_le_bytes());
    f64: f64 => |row, column, f| row.set_word(column.slot, f.to_le_bytes());
    bool: bool => |row, column, b| row.builder(column.slot).push_bool(b);
    Decimal: Decimal => |row, column, d| row.set_value(column.slot, &d.into());
    Date: Date => |row, column, date| row.set_value(column.slot, &date.into());
    Time: Time => |row, column, time| row.set_value(column.slot, &time.into());
    Timestamp: Timestamp => |row, column, moment| row.set_value(column.slot, &moment.into());
}

impl<V: Into<Value>> Fits<Value> for V {
    fn write(self, row: &mut Row, column: Out<Value>) {
        row.set_value(column.slot, &self.into());
    }
}
