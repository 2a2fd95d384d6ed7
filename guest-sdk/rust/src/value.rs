//! Values of any type.

use crate::{Date, Decimal, Time, Timestamp};

/// A value of any column, nested ones included, or of an option of any shape.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// NULL, of any type.
    #[default]
    Null,
    /// A `BOOLEAN`.
    Bool(bool),
    /// An integer of any size. It may be written to any numeric column.
    Int(i64),
    /// A `FLOAT` or a `DOUBLE`.
    Float(f64),
    /// A `DECIMAL`.
    Decimal(Decimal),
    /// A `STRING`.
    String(String),
    /// `BYTES`.
    Bytes(Vec<u8>),
    /// A `DATE`.
    Date(Date),
    /// A `TIME`.
    Time(Time),
    /// A `TIMESTAMP` or a `TIMESTAMP_LTZ`.
    Timestamp(Timestamp),
    /// An `ARRAY`. It may also give all the fields of a `STRUCT`, in order.
    Array(Vec<Value>),
    /// A `MAP`, in order.
    Map(Vec<(Value, Value)>),
    /// A `STRUCT`. A field that is left out is NULL.
    Struct(Vec<(String, Value)>),
}

impl Value {
    /// Makes an array.
    pub fn array(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
        Value::Array(items.into_iter().map(Into::into).collect())
    }

    /// Makes a map.
    pub fn map(entries: impl IntoIterator<Item = (impl Into<Value>, impl Into<Value>)>) -> Value {
        Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }

    /// Makes a struct.
    pub fn fields(fields: impl IntoIterator<Item = (impl Into<String>, impl Into<Value>)>) -> Value {
        Value::Struct(fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// Returns a struct's field, or a map's value for a string key, or else NULL.
    pub fn get(&self, name: &str) -> &Value {
        let found = match self {
            Value::Struct(fields) => fields.iter().find(|field| field.0 == name).map(|field| &field.1),
            _ => self.entries().iter().find(|entry| entry.0.as_str() == Some(name)).map(|entry| &entry.1),
        };
        found.unwrap_or(&Value::Null)
    }

    /// Returns an array's items, or else none.
    pub fn items(&self) -> &[Value] {
        if let Value::Array(items) = self { items } else { &[] }
    }

    /// Returns a map's entries, or else none.
    pub fn entries(&self) -> &[(Value, Value)] {
        if let Value::Map(entries) = self { entries } else { &[] }
    }

    /// Reports whether the value is NULL.
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// Returns the value if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Value::String(text) = self { Some(text) } else { None }
    }

    /// Returns the value if it is a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(b) = *self { Some(b) } else { None }
    }

    /// Returns the value if it is an integer.
    pub fn as_int(&self) -> Option<i64> {
        if let Value::Int(n) = *self { Some(n) } else { None }
    }

    /// Returns the nearest float if the value is a number of any type.
    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Value::Float(f) => Some(f),
            Value::Int(n) => Some(n as f64),
            Value::Decimal(d) => Some(d.to_f64()),
            _ => None,
        }
    }

    pub(crate) fn text(&self) -> String {
        self.as_str().unwrap_or_default().to_owned()
    }

    pub(crate) fn texts(&self) -> Vec<String> {
        self.items().iter().map(Value::text).collect()
    }

    pub(crate) fn text_pairs(&self) -> Vec<(String, String)> {
        self.entries().iter().map(|(key, value)| (key.text(), value.text())).collect()
    }

    /// Names the sort of value for an error, which must not show the value itself.
    pub(crate) fn sort(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Int(_) => "an integer",
            Value::Float(_) => "a float",
            Value::Decimal(_) => "a decimal",
            Value::String(_) => "a string",
            Value::Bytes(_) => "bytes",
            Value::Date(_) => "a date",
            Value::Time(_) => "a time",
            Value::Timestamp(_) => "a timestamp",
            Value::Array(_) => "an array",
            Value::Map(_) => "a map",
            Value::Struct(_) => "a struct",
        }
    }
}

macro_rules! value_from {
    ($($variant:ident: $($from:ty),+;)+) => {$($(
        impl From<$from> for Value {
            fn from(value: $from) -> Value {
                Value::$variant(value.into())
            }
        }
    )+)+};
}

value_from! {
    Bool: bool;
    Int: i8, i16, i32, i64, u32;
    Float: f32, f64;
    Decimal: Decimal;
    String: &str, &String, String;
    Bytes: &[u8], Vec<u8>;
    Date: Date;
    Time: Time;
    Timestamp: Timestamp;
    Array: Vec<Value>;
}

impl From<&Value> for Value {
    fn from(value: &Value) -> Value {
        value.clone()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}
