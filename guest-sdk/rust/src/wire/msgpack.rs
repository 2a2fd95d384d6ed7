//! The part of MessagePack that control messages use.

use crate::{Result, Value};

pub fn decode(bytes: &[u8]) -> Result<Value> {
    Reader(bytes).value().ok_or_else(|| "the host's message is not MessagePack".into())
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: u64) -> Option<&'a [u8]> {
        let (taken, rest) = self.0.split_at_checked(len.try_into().ok()?)?;
        self.0 = rest;
        Some(taken)
    }

    /// Reads a big-endian number of `1 << size` bytes.
    fn number(&mut self, size: u8) -> Option<u64> {
        Some(self.take(1 << size)?.iter().fold(0, |n, &byte| n << 8 | u64::from(byte)))
    }

    /// Reads a length that is in the tag's low bits, or else follows a tag of `wide` or more.
    fn length(&mut self, tag: u8, short: u8, wide: u8) -> Option<u64> {
        if tag < 0xc0 { Some((tag - short).into()) } else { self.number(tag - wide) }
    }

    fn value(&mut self) -> Option<Value> {
        let tag = self.number(0)? as u8;
        Some(match tag {
            0..=0x7f | 0xe0.. => (tag as i8).into(),
            0xc0 => Value::Null,
            0xc2 | 0xc3 => (tag == 0xc3).into(),
            0xca => f32::from_bits(self.number(2)? as u32).into(),
            0xcb => f64::from_bits(self.number(3)?).into(),
            0xcc..=0xcf => Value::Int(self.number(tag - 0xcc)?.try_into().ok()?),
            0xd0..=0xd3 => {
                let spare = 64 - (8 << (tag - 0xd0));
                Value::Int((self.number(tag - 0xd0)? << spare) as i64 >> spare)
            }
            0xc4..=0xc6 => self.number(tag - 0xc4).and_then(|len| self.take(len))?.into(),
            0xa0..=0xbf | 0xd9..=0xdb => {
                let len = self.length(tag, 0xa0, 0xd9)?;
                std::str::from_utf8(self.take(len)?).ok()?.into()
            }
            0x90..=0x9f | 0xdc | 0xdd => {
                Value::Array((0..self.length(tag, 0x90, 0xdb)?).map(|_| self.value()).collect::<Option<_>>()?)
            }
            0x80..=0x8f | 0xde | 0xdf => {
                let len = self.length(tag, 0x80, 0xdd)?;
                Value::Map((0..len).map(|_| Some((self.value()?, self.value()?))).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}

pub fn encode(value: &Value, out: &mut Vec<u8>) {
    let mut head = |tag: u8, bytes: &[u8]| {
        out.push(tag);
        out.extend_from_slice(bytes);
    };
    let mut sized = |short: u8, wide: u8, len: usize| match len {
        0..16 => head(short | len as u8, &[]),
        _ => head(wide, &(len as u32).to_be_bytes()),
    };
    match value {
        Value::Bool(b) => head(0xc2 | u8::from(*b), &[]),
        Value::Int(n) => head(0xd3, &n.to_be_bytes()),
        Value::Float(f) => head(0xcb, &f.to_be_bytes()),
        Value::String(text) => {
            sized(0xa0, 0xdb, text.len());
            out.extend_from_slice(text.as_bytes());
        }
        Value::Array(items) => {
            sized(0x90, 0xdd, items.len());
            items.iter().for_each(|item| encode(item, out));
        }
        Value::Map(entries) => {
            sized(0x80, 0xdf, entries.len());
            entries.iter().flat_map(|(key, value)| [key, value]).for_each(|item| encode(item, out));
        }
        _ => head(0xc0, &[]), // NULL; a message holds no other sort of value
    }
}
