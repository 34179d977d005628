//! Reads the values of a scenario: JSON without its commas, and with quotes only where needed.

use anyhow::{Context, Result};
use serde_json::{Deserializer, Map, Value, json};

pub fn parse(text: &str) -> Result<Vec<Value>> {
    list(&mut format!("{text}]").as_str())
}

fn list(rest: &mut &str) -> Result<Vec<Value>> {
    let mut elements = Vec::new();
    while !take(rest, "]") {
        elements.push(term(rest, "]} ")?);
    }
    Ok(elements)
}

fn object(rest: &mut &str) -> Result<Value> {
    let mut fields = Map::new();
    while !take(rest, "}") {
        let name = term(rest, ":} ")?;
        let value = if take(rest, ":") {
            term(rest, "]} ")?
        } else {
            true.into()
        };
        fields.insert(name.as_str().map_or(name.to_string(), str::to_owned), value);
    }
    Ok(fields.into())
}

/// A bare word runs to one of `ends`.
fn term(rest: &mut &str, ends: &str) -> Result<Value> {
    if take(rest, "[") {
        return Ok(list(rest)?.into());
    } else if take(rest, "unordered[") {
        return Ok(json!({ "unordered": list(rest)? }));
    } else if take(rest, "{") {
        return object(rest);
    } else if rest.starts_with('"') {
        let mut strings = Deserializer::from_str(rest).into_iter();
        let string = strings.next().context("a string does not end")??;
        *rest = &rest[strings.byte_offset()..];
        return Ok(string);
    }
    let len = rest.find(|it| ends.contains(it)).filter(|&len| len > 0);
    let word;
    (word, *rest) = rest.split_at(len.context("the brackets do not match")?);
    // Null stands for the previous result, as no argument is null.
    Ok(if word == "$" {
        Value::Null
    } else {
        word.parse().unwrap_or_else(|_| word.into())
    })
}

fn take(rest: &mut &str, start: &str) -> bool {
    *rest = rest.trim_start();
    rest.strip_prefix(start)
        .map(|after| *rest = after)
        .is_some()
}
