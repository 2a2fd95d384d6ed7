//! Reads a column in the layout of the ABI.

use crate::{Date, Decimal, Kind, Time, Timestamp, Type, Value};

/// Lets the compiler leave out a check, of something that holds for every handle, row and buffer of
/// the one table that an instance has. Natively there may be several tables, so it is checked.
///
/// # Safety
/// In Wasm, the condition must hold.
#[inline(always)]
pub(crate) unsafe fn assume(condition: bool) {
    if cfg!(target_arch = "wasm32") {
        // SAFETY: the caller's promise.
        unsafe { std::hint::assert_unchecked(condition) }
    }
    assert!(condition, "the handle belongs to another table");
}

/// The values of a column, borrowed from the host's argument or from a builder.
///
/// In Wasm it relies on what the host promises: there is a value for each row, offsets never fall
/// and lie within `data`, and a `STRING` that is not NULL is UTF-8.
pub struct View<'a> {
    pub(crate) ty: &'a Type,
    /// `ty.kind`, one load nearer.
    pub(crate) kind: Kind,
    /// Values beyond its end are not NULL.
    pub(crate) validity: &'a [u8],
    pub(crate) offsets: &'a [u32],
    pub(crate) data: &'a [u8],
    pub(crate) children: Vec<View<'a>>,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub(crate) fn is_null(&self, i: usize) -> bool {
        self.validity.get(i / 8).is_some_and(|bits| bits >> (i % 8) & 1 == 0)
    }

    #[inline(always)]
    fn fixed<const N: usize>(&self, i: usize) -> [u8; N] {
        // SAFETY: see the type's comment.
        unsafe {
            assume(i * N + N <= self.data.len());
            self.data.as_ptr().add(i * N).cast::<[u8; N]>().read()
        }
    }

    pub(crate) fn bool(&self, i: usize) -> bool {
        self.data[i / 8] >> (i % 8) & 1 == 1
    }

    /// Returns an integer, or the number behind a date or a time.
    #[inline(always)]
    pub(crate) fn int(&self, i: usize) -> i64 {
        if self.kind == Kind::BigInt { i64::from_le_bytes(self.fixed(i)) } else { self.other_int(i) }
    }

    #[cold]
    fn other_int(&self, i: usize) -> i64 {
        match self.kind.width() {
            1 => i8::from_le_bytes(self.fixed(i)).into(),
            2 => i16::from_le_bytes(self.fixed(i)).into(),
            4 => i32::from_le_bytes(self.fixed(i)).into(),
            _ => i64::from_le_bytes(self.fixed(i)),
        }
    }

    #[inline]
    pub(crate) fn float(&self, i: usize) -> f64 {
        match self.kind {
            Kind::Double => f64::from_le_bytes(self.fixed(i)),
            Kind::Float => f32::from_le_bytes(self.fixed(i)).into(),
            Kind::Decimal => self.decimal(i).to_f64(),
            _ => self.int(i) as f64,
        }
    }

    pub(crate) fn decimal(&self, i: usize) -> Decimal {
        match self.kind {
            Kind::Decimal => Decimal { unscaled: i128::from_le_bytes(self.fixed(i)), scale: self.ty.scale },
            _ => self.int(i).into(),
        }
    }

    pub(crate) fn date(&self, i: usize) -> Date {
        Date::from_days(self.int(i) as i32)
    }

    pub(crate) fn time(&self, i: usize) -> Time {
        Time(self.int(i))
    }

    pub(crate) fn timestamp(&self, i: usize) -> Timestamp {
        match self.kind {
            Kind::Date => self.date(i).at(Time::default()),
            kind if kind == Kind::Time || self.ty.nanos() => Timestamp::from_nanos(self.int(i)),
            _ => Timestamp::from_micros(self.int(i)),
        }
    }

    #[inline(always)]
    fn range(&self, i: usize) -> std::ops::Range<usize> {
        // SAFETY: see the type's comment.
        let [start, end] = unsafe {
            assume(i + 1 < self.offsets.len());
            self.offsets.as_ptr().add(i).cast::<[u32; 2]>().read()
        };
        start as usize..end as usize
    }

    #[inline]
    pub(crate) fn bytes(&self, i: usize) -> &'a [u8] {
        &self.data[self.range(i)]
    }

    /// Returns a value that is not NULL.
    #[inline(always)]
    pub(crate) fn text(&self, i: usize) -> &'a str {
        if cfg!(not(target_arch = "wasm32")) {
            return std::str::from_utf8(self.bytes(i)).expect("a STRING is UTF-8");
        }
        // SAFETY: see the type's comment. An instance has one table, so a string handle's column is a STRING.
        unsafe { std::str::from_utf8_unchecked(self.data.get_unchecked(self.range(i))) }
    }

    pub(crate) fn value(&self, i: usize) -> Value {
        let children = &self.children;
        match self.kind {
            _ if self.is_null(i) => Value::Null,
            Kind::Boolean => self.bool(i).into(),
            Kind::TinyInt | Kind::SmallInt | Kind::Int | Kind::BigInt => self.int(i).into(),
            Kind::Float | Kind::Double => self.float(i).into(),
            Kind::Decimal => self.decimal(i).into(),
            Kind::String => self.text(i).into(),
            Kind::Bytes => self.bytes(i).into(),
            Kind::Date => self.date(i).into(),
            Kind::Time => self.time(i).into(),
            Kind::Timestamp | Kind::TimestampLtz => self.timestamp(i).into(),
            Kind::Array => Value::array(self.range(i).map(|j| children[0].value(j))),
            Kind::Map => Value::map(self.range(i).map(|j| (children[0].value(j), children[1].value(j)))),
            Kind::Struct => Value::fields(self.ty.fields.iter().zip(children).map(|(f, c)| (&f.name, c.value(i)))),
        }
    }
}
