//! Writes a column in the layout of the ABI.

use crate::{Decimal, Kind, Result, Time, Timestamp, Type, Value};
use std::ptr;

/// The longest string that is copied as whole words, since a small `memory.copy` costs more than
/// the row around it. Such a copy reads and writes past the string's end.
pub(crate) const SHORT: usize = 32;

/// The days of 0000-01-01 and 9999-12-31.
const DAYS: std::ops::RangeInclusive<i32> = -719_528..=2_932_896;

/// A column being built. Its buffers are kept from batch to batch.
pub(crate) struct Builder {
    pub name: String,
    pub ty: Type,
    pub len: usize,
    /// It ends with the byte of the last NULL, so that other values cost nothing here.
    pub validity: Vec<u8>,
    pub offsets: Vec<u32>,
    pub data: Vec<u8>,
    pub children: Vec<Builder>,
}

impl Builder {
    pub fn new(name: &str, ty: &Type) -> Builder {
        Builder {
            name: name.to_owned(),
            ty: ty.clone(),
            len: 0,
            validity: Vec::new(),
            offsets: if ty.kind.has_offsets() { vec![0] } else { Vec::new() },
            data: Vec::new(),
            children: ty.fields.iter().map(|f| Builder::new(&f.name, &f.ty)).collect(),
        }
    }

    /// Makes the column `len` values long: rows that were not set become NULL, and what was set
    /// for a row that came to nothing is forgotten.
    #[inline(always)]
    pub fn align(&mut self, len: usize) -> &mut Builder {
        if self.len != len {
            self.resize(len);
        }
        self
    }

    #[cold]
    fn resize(&mut self, len: usize) {
        if self.len > len {
            self.truncate(len);
        }
        while self.len < len {
            self.push_null();
        }
    }

    /// Keeps `len` values, and no part of another.
    pub fn truncate(&mut self, len: usize) {
        self.len = len;
        self.validity.truncate(len.div_ceil(8));
        if let Some(bits) = self.validity.get_mut(len / 8) {
            *bits |= 0xff << (len % 8);
        }
        self.offsets.truncate(len + 1);
        let end = self.offsets.last().map_or(len, |&end| end as usize);
        self.data.truncate(match self.ty.kind {
            Kind::Boolean => len.div_ceil(8),
            kind => end * kind.width().max(1),
        });
        self.children.iter_mut().for_each(|child| child.truncate(end));
    }

    pub fn push_null(&mut self) {
        self.validity.resize(self.len / 8 + 1, 0xff);
        self.validity[self.len / 8] &= !(1 << (self.len % 8));
        match self.ty.kind {
            Kind::Boolean => return self.push_bool(false),
            Kind::Struct => self.children.iter_mut().for_each(Builder::push_null),
            kind => self.data.resize(self.data.len() + kind.width(), 0),
        }
        self.end();
    }

    /// Completes a value whose bytes or children have been appended.
    pub fn end(&mut self) {
        if self.ty.kind.has_offsets() {
            self.offsets.push(self.children.first().map_or(self.data.len(), |child| child.len) as u32);
        }
        self.len += 1;
    }

    #[inline]
    pub fn push_bool(&mut self, value: bool) {
        let (at, bit) = (self.len / 8, self.len % 8);
        self.data.resize(at + 1, 0);
        self.data[at] = self.data[at] & !(1 << bit) | u8::from(value) << bit;
        self.len += 1;
    }

    fn push_fixed<const N: usize>(&mut self, bytes: [u8; N]) {
        self.data.extend_from_slice(&bytes);
        self.len += 1;
    }

    // The two setters below run for nearly every row. Each makes one test and has one call, which is rarely taken.

    #[cold]
    #[inline(never)]
    fn make_room(&mut self, row: usize, bytes: usize) {
        self.align(row).data.reserve(bytes);
        self.offsets.reserve(1);
    }

    /// Sets value number `row` of a `BIGINT` or a `DOUBLE`.
    #[inline(always)]
    pub fn set_word(&mut self, row: usize, bytes: [u8; 8]) {
        if (self.len != row) | (self.data.capacity() - self.data.len() < 8) {
            self.make_room(row, 8);
        }
        let used = self.data.len();
        // SAFETY: there is room for the bytes.
        unsafe {
            self.data.as_mut_ptr().add(used).cast::<[u8; 8]>().write(bytes);
            self.data.set_len(used + 8);
        }
        self.len = row + 1;
    }

    /// Sets value number `row` to a string or bytes, joined from parts. Those that lie well inside
    /// `argument`, as the host's strings do, can be read past their ends.
    #[inline(always)]
    pub fn set_parts<const N: usize>(&mut self, row: usize, parts: [&[u8]; N], argument: &[u8]) {
        let room = parts.iter().fold(SHORT, |sum, part| sum.saturating_add(part.len()));
        if (self.len != row)
            | (self.data.capacity() - self.data.len() < room)
            | (self.offsets.capacity() == self.offsets.len())
        {
            self.make_room(row, room);
        }
        let (data, mut used) = (self.data.as_mut_ptr(), self.data.len());
        for part in parts {
            let at = part.as_ptr().addr().wrapping_sub(argument.as_ptr().addr());
            // SAFETY: there is room for all the parts and SHORT bytes more, and a short copy reads within `argument`.
            unsafe {
                if part.len() <= SHORT && at < argument.len().saturating_sub(SHORT) {
                    ptr::copy_nonoverlapping(argument.as_ptr().add(at), data.add(used), SHORT);
                } else {
                    ptr::copy_nonoverlapping(part.as_ptr(), data.add(used), part.len());
                }
            }
            used += part.len();
        }
        let ends = self.offsets.len();
        // SAFETY: the bytes up to `used` have been written, and there is room for an offset.
        unsafe {
            self.data.set_len(used);
            self.offsets.as_mut_ptr().add(ends).write(used as u32);
            self.offsets.set_len(ends + 1);
        }
        self.len = row + 1;
    }

    /// Appends a value of any type. After an error the column is as it was.
    pub fn push_value(&mut self, value: &Value) -> Result {
        self.append(value).map_err(|error| {
            self.truncate(self.len);
            format!("column {:?}: {error}", self.name).into()
        })
    }

    fn append(&mut self, value: &Value) -> Result {
        let kind = self.ty.kind;
        match (value, kind) {
            (Value::Null, _) => self.push_null(),
            (&Value::Bool(b), Kind::Boolean) => self.push_bool(b),
            (&Value::Int(n), _) if kind.is_integer() => self.append_int(n)?,
            (&Value::Int(n), Kind::Decimal) => self.append_decimal(n.into())?,
            (&Value::Int(n), Kind::Float | Kind::Double) => self.append(&Value::Float(n as f64))?,
            (&Value::Float(f), Kind::Float) => self.push_fixed((f as f32).to_le_bytes()),
            (&Value::Float(f), Kind::Double) => self.push_fixed(f.to_le_bytes()),
            (&Value::Decimal(d), Kind::Decimal) => self.append_decimal(d)?,
            (Value::String(text), Kind::String | Kind::Bytes) => self.set_parts(self.len, [text.as_bytes()], &[]),
            (Value::Bytes(bytes), Kind::Bytes) => self.set_parts(self.len, [bytes], &[]),
            (&Value::Time(time), Kind::Time) => self.append_int(time.nanos())?,
            (&Value::Date(date), Kind::Date | Kind::Timestamp | Kind::TimestampLtz) => {
                self.append_moment(date.at(Time::default()))?
            }
            (&Value::Timestamp(moment), Kind::Time) => self.append_int(moment.time().nanos())?,
            (&Value::Timestamp(moment), Kind::Date | Kind::Timestamp | Kind::TimestampLtz) => {
                self.append_moment(moment)?
            }
            (Value::Array(items), Kind::Array) => self.append_items(items)?,
            (Value::Array(items), Kind::Struct) if items.len() == self.children.len() => self.append_items(items)?,
            (Value::Map(entries), Kind::Map) => {
                if entries.iter().any(|(key, _)| key.is_null()) {
                    return Err("a map's key cannot be NULL".into());
                }
                self.append_items(entries.iter().flat_map(|(key, value)| [key, value]))?
            }
            (Value::Struct(fields), Kind::Struct) => self.append_fields(fields)?,
            _ => return Err(format!("{} cannot hold {}", self.ty, value.sort()).into()),
        }
        Ok(())
    }

    fn append_int(&mut self, n: i64) -> Result {
        let width = self.ty.kind.width();
        if !matches!(n >> (8 * width - 1), 0 | -1) {
            return Err(format!("{n} is out of range for {}", self.ty).into());
        }
        self.data.extend_from_slice(&n.to_le_bytes()[..width]);
        self.len += 1;
        Ok(())
    }

    fn append_decimal(&mut self, d: Decimal) -> Result {
        let fitted = d.rescale(self.ty.scale).filter(|d| d.fits(self.ty.precision.unwrap_or(0)));
        self.push_fixed(fitted.ok_or_else(|| format!("{d} does not fit {}", self.ty))?.unscaled.to_le_bytes());
        Ok(())
    }

    fn append_moment(&mut self, moment: Timestamp) -> Result {
        let (date, seconds, nanos) = (moment.date(), moment.seconds(), i64::from(moment.subsec_nanos()));
        let n = match self.ty.kind {
            _ if !DAYS.contains(&date.days()) => None,
            Kind::Date => Some(date.days().into()),
            _ if self.ty.nanos() => (i128::from(seconds) * 1_000_000_000 + i128::from(nanos)).try_into().ok(),
            _ => Some(seconds * 1_000_000 + nanos / 1000),
        };
        self.append_int(
            n.ok_or_else(|| format!("the year {} is out of range for {}", date.year_month_day().0, self.ty))?,
        )
    }

    /// Deals items out to the children in turn, which suits all three nested kinds.
    fn append_items<'a>(&mut self, items: impl IntoIterator<Item = &'a Value>) -> Result {
        let count = self.children.len();
        for (i, item) in items.into_iter().enumerate() {
            self.children[i % count].append(item)?;
        }
        self.end();
        Ok(())
    }

    fn append_fields(&mut self, fields: &[(String, Value)]) -> Result {
        let mut items = vec![&Value::Null; self.children.len()];
        for (name, value) in fields {
            let i = self.children.iter().position(|child| child.name == *name);
            items[i.ok_or_else(|| format!("{} has no field {name:?}", self.ty))?] = value;
        }
        self.append_items(items)
    }
}
