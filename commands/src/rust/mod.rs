//! Writes `client-core/src/commands`.

mod methods;
pub mod shapes;
pub mod types;

use itertools::Itertools;

use crate::table::Family;

/// Each file's name, with its source.
pub fn files(families: &[Family]) -> Vec<(String, String)> {
    let mut files = vec![
        ("mod".to_owned(), index(families)),
        ("shapes".to_owned(), shapes::module(families)),
    ];
    files.extend(
        families
            .iter()
            .map(|family| (family.name.clone(), module(family))),
    );
    files
}

fn index(families: &[Family]) -> String {
    let names = || families.iter().map(|family| &family.name);
    format!(
        "//! The types in the parameters and results of [`Client`](crate::command::Client)'s commands.

        #![allow(clippy::type_complexity)]

        {} pub mod shapes;

        {} pub use crate::{{args::{{Area, Interval, Number, Origin}}, reply::{{Expiry, StreamId}}}};",
        names().map(|name| format!("mod {name};")).join(""),
        names().map(|name| format!("pub use {name}::*;")).join(""),
    )
}

fn module(family: &Family) -> String {
    let definitions = family.definitions.iter().map(|it| types::definition(it));
    format!(
        "use crate::command::prelude::*;\n\n{}\n\n{}",
        methods::family(family),
        definitions.format("\n\n"),
    )
}
