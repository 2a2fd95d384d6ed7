//! The argument and the reply of `map_rows`.

use super::address;
use crate::builder::Builder;
use crate::row::{Input, Rows};
use crate::table::{Origin, Source};
use crate::view::View;
use crate::{Kind, Table, Type};

/// The `u32` fields of a batch header, and the sizes of a header and a node in such words.
const ROWS: usize = 0;
const NODE_COUNT: usize = 1;
const NODES: usize = 2;
const KINDS: usize = 3;
const SOURCES: usize = 4;
const ERROR_COUNT: usize = 5;
const ERRORS: usize = 6;
const SIDE: usize = 7;
const HEADER: usize = 8;
const NODE: usize = 5;

/// Returns the `count` items that the host wrote at an address, or none for the address 0.
///
/// # Safety
/// They must be valid values of `T`.
unsafe fn items<T>(argument: &[u8], at: u32, count: usize) -> &[T] {
    if at == 0 || count == 0 {
        return &[];
    }
    let bytes = &argument[(at - address(argument)) as usize..][..count * size_of::<T>()];
    // SAFETY: they lie in the argument, where every buffer is aligned to 8.
    unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), count) }
}

fn words(argument: &[u8], at: u32, count: usize) -> &[u32] {
    // SAFETY: any four bytes are a u32.
    unsafe { items(argument, at, count) }
}

fn bytes(argument: &[u8], at: u32, count: usize) -> &[u8] {
    // SAFETY: any byte is a u8.
    unsafe { items(argument, at, count) }
}

/// Transforms the batch in `argument`, and writes the reply.
pub fn map(table: &mut Table, argument: &[u8], reply: &mut Vec<u32>) {
    let header = words(argument, address(argument), HEADER);
    let rows = header[ROWS] as usize;
    let mut nodes = words(argument, header[NODES], header[NODE_COUNT] as usize * NODE);
    let mut columns = Vec::with_capacity(table.reads.len());
    for source in &table.reads {
        if let Source::Column(i) = *source {
            columns.push(read_column(&table.request.table.columns[i].ty, &mut nodes, argument));
        }
    }
    let event_time = Type::from(Kind::BigInt);
    if let Some(slot) = table.reads.iter().position(|&source| source == Source::EventTime) {
        columns.insert(slot, read_column(&event_time, &mut nodes, argument));
    }
    // SAFETY: the host sends only the four kinds.
    let kinds = unsafe { items(argument, header[KINDS], rows) };
    table.worker.run(Input { rows, columns: &columns, kinds, argument });
    write_reply(table, reply);
}

fn read_column<'a>(ty: &'a Type, nodes: &mut &[u32], argument: &'a [u8]) -> View<'a> {
    let (&[len, validity, offsets, data, data_len], rest) = nodes.split_first_chunk().expect("a node for each column");
    *nodes = rest;
    View {
        ty,
        kind: ty.kind,
        validity: bytes(argument, validity, len.div_ceil(8) as usize),
        offsets: if len == 0 { &[] } else { words(argument, offsets, len as usize + 1) },
        data: bytes(argument, data, data_len as usize),
        children: ty.fields.iter().map(|f| read_column(&f.ty, nodes, argument)).collect(),
    }
}

/// Writes all the headers, then their nodes, then the errors.
fn write_reply(table: &mut Table, reply: &mut Vec<u32>) {
    let output = &mut table.worker.output;
    let headers = 1 + output.sides.len();
    reply.clear();
    reply.resize(headers * HEADER, 0);
    let computed =
        table.draft.columns.iter().filter_map(|c| if let Origin::Computed(slot) = c.1 { Some(slot) } else { None });
    write_rows(&mut output.main, computed, 0, reply);
    for (i, side) in output.sides.iter_mut().enumerate() {
        write_rows(side, 0..side.columns.len(), (i + 1) * HEADER, reply);
    }
    let errors = reply.len();
    for (row, message) in &output.errors {
        reply.extend([*row as u32, address(message.as_bytes()), message.len() as u32]);
    }
    // The reply will move no more, so places in it can become addresses.
    let start = address(reply);
    let place = |word: usize| start + 4 * word as u32;
    for header in reply.chunks_mut(HEADER).take(headers) {
        header[NODES] = place(header[NODES] as usize);
    }
    reply[KINDS] = address(&output.kinds);
    (reply[ERROR_COUNT], reply[ERRORS]) = (output.errors.len() as u32, place(errors));
    reply[SIDE] = if headers > 1 { place(HEADER) } else { 0 };
}

fn write_rows(rows: &mut Rows, slots: impl Iterator<Item = usize>, header: usize, reply: &mut Vec<u32>) {
    let first = reply.len();
    slots.for_each(|slot| write_column(&mut rows.columns[slot], reply));
    reply[header + ROWS] = rows.sources.len() as u32;
    reply[header + NODE_COUNT] = ((reply.len() - first) / NODE) as u32;
    reply[header + NODES] = first as u32;
    reply[header + SOURCES] = address(&rows.sources);
}

fn write_column(c: &mut Builder, reply: &mut Vec<u32>) {
    if !c.validity.is_empty() {
        c.validity.resize(c.len.div_ceil(8), 0xff);
    }
    reply.extend([c.len as u32, address(&c.validity), address(&c.offsets), address(&c.data), c.data.len() as u32]);
    c.children.iter_mut().for_each(|child| write_column(child, reply));
}
