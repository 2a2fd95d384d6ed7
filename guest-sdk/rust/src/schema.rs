//! Types and tables.

use crate::{Result, suggest};
use std::fmt;

/// What sort of values a type holds.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal,
    String,
    Bytes,
    Date,
    Time,
    Timestamp,
    TimestampLtz,
    Array,
    Map,
    Struct,
}

/// Each kind, in order, with its name and then its other spellings.
pub(crate) const KINDS: [(Kind, &[&str]); 17] = [
    (Kind::Boolean, &["BOOLEAN", "BOOL"]),
    (Kind::TinyInt, &["TINYINT", "BYTE"]),
    (Kind::SmallInt, &["SMALLINT", "SHORT", "INT2"]),
    (Kind::Int, &["INT", "INTEGER", "INT4"]),
    (Kind::BigInt, &["BIGINT", "LONG", "INT8"]),
    (Kind::Float, &["FLOAT", "REAL", "FLOAT4"]),
    (Kind::Double, &["DOUBLE", "FLOAT8"]),
    (Kind::Decimal, &["DECIMAL", "NUMERIC", "DEC"]),
    (Kind::String, &["STRING", "VARCHAR", "CHAR", "CHARACTER", "TEXT"]),
    (Kind::Bytes, &["BYTES", "BINARY", "VARBINARY", "BLOB", "BYTEA"]),
    (Kind::Date, &["DATE"]),
    (Kind::Time, &["TIME"]),
    (Kind::Timestamp, &["TIMESTAMP", "DATETIME"]),
    (Kind::TimestampLtz, &["TIMESTAMP_LTZ", "TIMESTAMPTZ", "TIMESTAMP_TZ"]),
    (Kind::Array, &["ARRAY"]),
    (Kind::Map, &["MAP"]),
    (Kind::Struct, &["STRUCT", "ROW"]),
];

impl Kind {
    /// Returns the name, such as `BIGINT`.
    pub fn name(self) -> &'static str {
        KINDS[self as usize].1[0]
    }

    pub(crate) fn named(name: &str) -> Option<Kind> {
        KINDS.iter().find(|(_, names)| names.contains(&name)).map(|(kind, _)| *kind)
    }

    /// Reports whether it is `TINYINT`, `SMALLINT`, `INT` or `BIGINT`.
    pub fn is_integer(self) -> bool {
        matches!(self, Kind::TinyInt | Kind::SmallInt | Kind::Int | Kind::BigInt)
    }

    /// Reports whether it is an integer, a float or a decimal.
    pub fn is_numeric(self) -> bool {
        self.is_integer() || matches!(self, Kind::Float | Kind::Double | Kind::Decimal)
    }

    /// Reports whether it is a date, a time or a timestamp.
    pub fn is_temporal(self) -> bool {
        matches!(self, Kind::Date | Kind::Time | Kind::Timestamp | Kind::TimestampLtz)
    }

    /// Returns the bytes of one value, or 0 if that is not a whole or a fixed number.
    pub(crate) fn width(self) -> usize {
        match self {
            Kind::TinyInt => 1,
            Kind::SmallInt => 2,
            Kind::Int | Kind::Float | Kind::Date => 4,
            Kind::BigInt | Kind::Double | Kind::Time | Kind::Timestamp | Kind::TimestampLtz => 8,
            Kind::Decimal => 16,
            _ => 0,
        }
    }

    pub(crate) fn has_offsets(self) -> bool {
        matches!(self, Kind::String | Kind::Bytes | Kind::Array | Kind::Map)
    }
}

/// The type of a column or a field. See [`Table::parse_type`](crate::Table::parse_type).
#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    /// What sort of values it holds.
    pub kind: Kind,
    /// The digits of a decimal, or the fraction digits of a time if they were declared.
    pub precision: Option<u32>,
    /// The digits after a decimal's point.
    pub scale: u32,
    /// An array's element, a map's key and value, or a struct's fields.
    pub fields: Vec<Field>,
    /// The name under which the type was declared, or empty.
    pub alias: String,
}

/// A part of a nested type.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
}

impl Type {
    /// Reports whether a timestamp holds nanoseconds rather than microseconds.
    pub(crate) fn nanos(&self) -> bool {
        self.precision > Some(6)
    }
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Type {
        Type { kind, precision: None, scale: 0, fields: Vec::new(), alias: String::new() }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.kind.name())?;
        let precision = self.precision.unwrap_or(0);
        let parts = |text: fn(&Field) -> String| Vec::from_iter(self.fields.iter().map(text));
        match self.kind {
            Kind::Decimal => write!(f, "({precision},{})", self.scale),
            Kind::Timestamp | Kind::TimestampLtz if self.nanos() => write!(f, "({precision})"),
            Kind::Array | Kind::Map => write!(f, "<{}>", parts(|p| p.ty.to_string()).join(",")),
            Kind::Struct => write!(f, "<{}>", parts(|p| format!("{} {}", quoted(&p.name), p.ty)).join(", ")),
            _ => Ok(()),
        }
    }
}

pub(crate) fn in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii()
}

fn quoted(name: &str) -> String {
    if name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(in_word) {
        return name.to_owned();
    }
    format!("`{}`", name.replace('`', "``"))
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// A row with NULL here fails.
    pub not_null: bool,
    /// The declared length of a string, or 0. It is kept for sinks, and not enforced.
    pub length: i64,
    /// The default, as text. It never replaces a NULL.
    pub default: Option<String>,
    /// Its comment.
    pub comment: String,
    /// Its type where it came from.
    pub source_type: String,
    /// Its options.
    pub options: Vec<(String, String)>,
}

impl Column {
    /// Returns a column with no other attributes.
    pub fn new(name: &str, ty: impl Into<Type>) -> Column {
        Column {
            name: name.to_owned(),
            ty: ty.into(),
            not_null: false,
            length: 0,
            default: None,
            comment: String::new(),
            source_type: String::new(),
            options: Vec::new(),
        }
    }
}

/// The name of a table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableId {
    /// Its database, or empty.
    pub database: String,
    /// Its schema, or empty.
    pub schema: String,
    /// Its own name.
    pub name: String,
}

/// A primary key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Key {
    /// Its name, or empty.
    pub name: String,
    /// Its columns, or none if the table has no key.
    pub columns: Vec<String>,
}

/// A key other than the primary one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Constraint {
    /// Its name.
    pub name: String,
    /// `UNIQUE_KEY`, `INDEX_KEY`, `FOREIGN_KEY` or `VECTOR_INDEX_KEY`.
    pub kind: String,
    /// Its columns.
    pub columns: Vec<String>,
    /// For each column, whether it is sorted downwards; or empty.
    pub descending: Vec<bool>,
}

/// The definition of a table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    /// Its name.
    pub id: TableId,
    /// Its columns.
    pub columns: Vec<Column>,
    /// Its primary key.
    pub primary_key: Key,
    /// Its other keys.
    pub constraints: Vec<Constraint>,
    /// The columns that it is partitioned by.
    pub partition_keys: Vec<String>,
    /// Its options.
    pub options: Vec<(String, String)>,
    /// Its comment.
    pub comment: String,
}

impl Schema {
    /// Returns the position of a column, or an error that suggests another name.
    pub fn find(&self, name: &str) -> Result<usize> {
        let found = self.columns.iter().position(|c| c.name == name);
        found.ok_or_else(|| suggest::unknown("column", name, &Vec::from_iter(self.columns.iter().map(|c| &*c.name))))
    }
}
