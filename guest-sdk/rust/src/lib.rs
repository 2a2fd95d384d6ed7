//! The Rust SDK for Millrace transforms. A transform is a schema function, which
//! says what it reads and produces, and gives the function of one row:
//!
//! ```
//! # use millrace_guest_sdk as millrace;
//! use millrace::{Result, Table, Transform, row};
//!
//! const SHOUT: Transform = Transform::new("shout", schema);
//! millrace::export!(SHOUT);
//!
//! fn schema(t: &mut Table) -> Result {
//!     let (name, loud) = (t.string("name")?, t.add_string("loud")?);
//!     t.each_row(move |r| {
//!         r.set(loud, r.get(name).map(str::to_uppercase));
//!         Ok(())
//!     })
//! }
//!
//! let got = SHOUT.trial("name STRING").row(["oak"]).run().unwrap();
//! assert_eq!(got.rows, [row!["oak", "OAK"]]);
//! ```
//!
//! A row's result must depend on that row alone: the host runs several instances,
//! replaces them at will, and transforms the old image of an update again in order
//! to retract it.

mod batch;
mod builder;
mod column;
mod decimal;
mod host;
mod option;
mod parse;
mod row;
mod schema;
mod search;
mod suggest;
mod table;
mod time;
mod transform;
#[cfg(not(target_arch = "wasm32"))]
mod trial;
mod value;
mod view;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod wire;

pub use batch::Batch;
pub use column::{Fits, In, Out, Readable};
pub use decimal::Decimal;
pub use host::fill_random;
#[doc(hidden)]
pub use host::log_line;
pub use option::{Declared, Opt};
pub use row::{Row, RowKind, SideTable};
pub use schema::{Column, Constraint, Field, Key, Kind, Schema, TableId, Type};
pub use table::{Mode, Table};
pub use time::{Date, Time, Timestamp};
pub use transform::{Capability, Transform};
#[cfg(not(target_arch = "wasm32"))]
pub use trial::{Outcome, Trial};
pub use value::Value;

/// Any error, or a message. `?` converts to it.
pub type Error = Box<dyn std::error::Error>;

/// An error from a schema function refuses the job; one from a row function fails that row alone.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Makes one or more constant [`Transform`]s the module's. Use it once.
#[macro_export]
macro_rules! export {
    ($($transform:expr),+ $(,)?) => {
        const _: () = {
            const MILLRACE_EXPORTED: &[$crate::Transform] = &[$($transform),+];
            let _ = MILLRACE_EXPORTED;

            #[cfg(target_arch = "wasm32")]
            const _: () = {
                #[unsafe(export_name = "millrace_abi_v1")]
                extern "C" fn millrace_abi_v1() {}

                #[unsafe(export_name = "millrace_alloc")]
                extern "C" fn millrace_alloc(size: u32) -> u32 {
                    $crate::wire::alloc(size)
                }

                #[unsafe(export_name = "describe")]
                extern "C" fn millrace_describe(_: u32, len: u32) -> u64 {
                    $crate::wire::describe(MILLRACE_EXPORTED, len)
                }

                #[unsafe(export_name = "transform_catalog_table")]
                extern "C" fn millrace_prepare(_: u32, len: u32) -> u64 {
                    $crate::wire::prepare(MILLRACE_EXPORTED, len)
                }

                #[unsafe(export_name = "map_rows")]
                extern "C" fn millrace_map_rows(_: u32, _: u32) -> u64 {
                    $crate::wire::map_rows()
                }
            };
        };
    };
}

/// Writes a line to the job's log, as `println!` would. In the sandbox, `println!` itself prints nothing.
#[macro_export]
macro_rules! log {
    ($($argument:tt)+) => { $crate::log_line(::std::format_args!($($argument)+)) };
}

/// Makes a `Vec<Value>` of values of any types.
#[macro_export]
macro_rules! row {
    ($($value:expr),* $(,)?) => { ::std::vec![$($crate::Value::from($value)),*] };
}
