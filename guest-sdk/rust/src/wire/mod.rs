//! The guest's side of the ABI. Only `export!` calls it.

mod batch;
mod message;
mod msgpack;

use crate::builder::SHORT;
use crate::{Result, Table, Transform, Value};
use std::cell::RefCell;

/// What lasts from one call to the next, and what the host is about to write or read.
#[derive(Default)]
struct State {
    argument: Vec<u64>,
    message: Vec<u8>,
    words: Vec<u32>,
    table: Option<Table>,
}

thread_local! {
    static STATE: RefCell<State> = {
        // The standard library has nowhere to report a panic. The host knows this wording.
        std::panic::set_hook(Box::new(|panic| crate::log!("thread 'main' {panic}")));
        RefCell::default()
    };
}

fn bytes(words: &[u64]) -> &[u8] {
    // SAFETY: any initialised memory is bytes.
    unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) }
}

/// Returns where a slice lies in memory, or 0 if it is empty.
fn address<T>(items: &[T]) -> u32 {
    if items.is_empty() { 0 } else { items.as_ptr() as u32 }
}

fn reply<T>(items: &[T]) -> u64 {
    u64::from(address(items)) << 32 | size_of_val(items) as u64
}

pub fn alloc(size: u32) -> u32 {
    STATE.with_borrow_mut(|state| {
        let words = size as usize / 8 + SHORT / 8 + 2;
        if state.argument.len() < words {
            state.argument = Vec::new(); // so that its memory can be used again
            state.argument = vec![0; words + words / 16];
        }
        state.argument.as_mut_ptr() as u32
    })
}

pub fn describe(transforms: &[Transform], len: u32) -> u64 {
    answer(transforms, len, |transform, _, _| Ok(message::description(transform, transforms)))
}

pub fn prepare(transforms: &[Transform], len: u32) -> u64 {
    answer(transforms, len, |transform, request, prepared| {
        Ok(message::table_reply(prepared.insert(transform.prepare(message::read_request(request)?)?)))
    })
}

pub fn map_rows() -> u64 {
    STATE.with_borrow_mut(|state| {
        let table = state.table.as_mut().expect("transform_catalog_table comes before map_rows");
        batch::map(table, bytes(&state.argument), &mut state.words);
        reply(&state.words)
    })
}

fn answer(
    transforms: &[Transform],
    len: u32,
    handle: impl FnOnce(&Transform, &Value, &mut Option<Table>) -> Result<Value>,
) -> u64 {
    STATE.with_borrow_mut(|state| {
        let answer = msgpack::decode(&bytes(&state.argument)[..len as usize]).and_then(|request| {
            let name = request.get("transform").text();
            let found = transforms.iter().find(|t| name.is_empty() || transforms.len() == 1 || t.name == name);
            handle(found.ok_or_else(|| format!("the module has no transform {name:?}"))?, &request, &mut state.table)
        });
        state.message.clear();
        msgpack::encode(&answer.unwrap_or_else(|error| message::refusal(error.to_string())), &mut state.message);
        reply(&state.message)
    })
}
