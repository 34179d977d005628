//! One measurement beside its peer's, and its form as a line of JSON.

use anyhow::{Context, Result};
use serde_json::{Value, json};

pub struct Row {
    pub id: String,
    pub name: String,
    pub ours: f64,
    pub peer: f64,
    pub peer_name: String,
    pub unit: String,
}

impl Row {
    pub fn parse_lines(lines: &str) -> Result<Vec<Self>> {
        let parse = |line| Self::parse(line).with_context(|| format!("not a figure: {line}"));
        lines.lines().map(parse).collect()
    }

    fn parse(line: &str) -> Option<Self> {
        let object: Value = serde_json::from_str(line).ok()?;
        let text = |field: &str| object[field].as_str().map(str::to_owned);
        Some(Self {
            id: text("id")?,
            name: text("row")?,
            ours: object["ours"].as_f64()?,
            peer: object["peer"].as_f64()?,
            peer_name: text("peer_name")?,
            unit: text("unit")?,
        })
    }

    pub fn to_json(&self) -> String {
        // Spelled out, because a `Value` would sort the fields.
        format!(
            r#"{{"id":{},"row":{},"ours":{},"peer":{},"peer_name":{},"unit":{}}}"#,
            json!(self.id),
            json!(self.name),
            json!(self.ours),
            json!(self.peer),
            json!(self.peer_name),
            json!(self.unit),
        )
    }

    /// How many times better ours is. Only a rate is better when higher.
    pub fn ratio(&self) -> f64 {
        if self.unit == "ops/s" {
            self.ours / self.peer
        } else {
            self.peer / self.ours
        }
    }
}
