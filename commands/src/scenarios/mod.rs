//! Turns `tests/scenarios` into typed Rust calls, and into data for the JavaScript runner and for
//! the judge of both.

mod calls;
mod terms;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::table::{self, Entry, Family};

/// One call, and what it must give.
struct Step<'a> {
    command: &'a Entry,
    args: Vec<Value>,
    data: Value,
}

/// The Rust source and the JSON.
pub fn outputs(families: &[Family], folder: &Path) -> Result<(String, String)> {
    let mut steps = Vec::new();
    for (name, text) in table::files(folder)? {
        let mut scenario = ("", "");
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.is_empty()) {
            let place = format!("{name}.txt:{number}");
            let mut line = line;
            if line.starts_with('[') {
                scenario = line.split_once(" ; ").unwrap_or((line, ""));
                if scenario.1 == "scripted" {
                    continue;
                }
                line = "flushall => OK";
            }
            steps.push(step(families, line, &place, scenario).context(place)?);
        }
    }
    let methods = families.iter().flat_map(|family| {
        table::methods(std::slice::from_ref(family)).map(|(it, _)| {
            json!({ "name": it.js_name(), "command": it.command, "family": family.name, "reads": it.has("read") })
        })
    });
    let data = steps.iter().map(|step| &step.data);
    let json = format!(
        "{{\"methods\": [\n{}\n], \"steps\": [\n{}\n]}}\n",
        methods.format(",\n"),
        data.format(",\n")
    );
    Ok((calls::source(families, &steps)?, json))
}

/// Reads `method args => expected ; tags`, or `method args => expected <- request <- reply`.
fn step<'a>(
    families: &'a [Family],
    line: &str,
    place: &str,
    (title, shared): (&str, &str),
) -> Result<Step<'a>> {
    let (line, tags) = line.split_once(" ; ").unwrap_or((line, ""));
    let (call, outcome) = line.split_once(" => ").context("a step needs ` => `")?;
    let (method, args) = call.split_once(' ').unwrap_or((call, ""));
    let mut outcome = outcome.split(" <- ");
    let expected = terms::parse(outcome.next().unwrap_or_default())?;
    ensure!(expected.len() == 1, "a step expects one value");
    let mut methods = table::methods(families).map(|(command, _)| command);
    let command = methods
        .find(|it| it.js_name() == method)
        .context("there is no such method")?;
    let args = terms::parse(args)?;

    let tags = tags.split_whitespace().chain(shared.split_whitespace());
    let mut data: Map<_, _> = tags
        .map(|tag| match tag.split_once('=') {
            Some((name, servers)) => (name.to_owned(), servers.split(',').collect()),
            None => (tag.to_owned(), true.into()),
        })
        .collect();
    let fields = [
        ("place", place.into()),
        ("scenario", title.into()),
        ("method", method.into()),
        ("args", args.clone().into()),
        ("expected", expected[0].clone()),
    ];
    let script = ["request", "reply"]
        .into_iter()
        .zip(outcome.map(Value::from));
    data.extend(
        fields
            .into_iter()
            .chain(script)
            .map(|(name, value)| (name.to_owned(), value)),
    );
    Ok(Step {
        command,
        args,
        data: data.into(),
    })
}
