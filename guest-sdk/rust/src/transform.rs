//! The description of a transform.

use crate::table::Request;
use crate::{Declared, Result, Table};

/// Something that a guest has only if it asks for it, and the job allows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capability {
    /// The real time, from [`Timestamp::now`](crate::Timestamp::now).
    Clock,
    /// Real randomness, from [`fill_random`](crate::fill_random).
    Random,
}

/// One transform. Make it a constant, and give it to [`export!`](crate::export).
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "wasm32"), allow(dead_code, reason = "only the host asks for a description"))]
pub struct Transform {
    pub(crate) name: &'static str,
    pub(crate) version: &'static str,
    pub(crate) help: &'static str,
    pub(crate) options: &'static [&'static dyn Declared],
    pub(crate) types: &'static [&'static str],
    pub(crate) needs: &'static [Capability],
    schema: fn(&mut Table) -> Result,
}

impl Transform {
    /// Returns a transform whose `schema` function is called once for each input table.
    pub const fn new(name: &'static str, schema: fn(&mut Table) -> Result) -> Transform {
        Transform { name, version: "", help: "", options: &[], types: &[], needs: &[], schema }
    }

    /// Sets its version.
    pub const fn version(self, version: &'static str) -> Transform {
        Transform { version, ..self }
    }

    /// Says what it does.
    pub const fn help(self, help: &'static str) -> Transform {
        Transform { help, ..self }
    }

    /// Lists its options. The host checks them before the schema function runs.
    pub const fn options(self, options: &'static [&'static dyn Declared]) -> Transform {
        Transform { options, ..self }
    }

    /// Lists the type aliases that it uses.
    pub const fn types(self, types: &'static [&'static str]) -> Transform {
        Transform { types, ..self }
    }

    /// Lists the capabilities that it always needs.
    pub const fn needs(self, needs: &'static [Capability]) -> Transform {
        Transform { needs, ..self }
    }

    pub(crate) fn prepare(&self, request: Request) -> Result<Table> {
        let mut table = Table::new(request, self.options.iter().map(|option| option.spec().name).collect());
        (self.schema)(&mut table)?;
        table.finish().map(|()| table)
    }
}
