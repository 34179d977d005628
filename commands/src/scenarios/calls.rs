//! Spells each step as the call that a Rust user would write.

use anyhow::{Context, Result};
use heck::{ToLowerCamelCase, ToSnakeCase, ToUpperCamelCase};
use itertools::Itertools;
use serde_json::Value;

use super::Step;
use crate::{
    rust::types::spell,
    table::{Definition, Entry, Family, Form, Parameter, Part, Type},
};

pub fn source(families: &[Family], steps: &[Step<'_>]) -> Result<String> {
    let calls: Vec<_> = (steps.iter())
        .map(|step| call(step).with_context(|| step.data["place"].to_string()))
        .try_collect()?;
    let definitions = families.iter().flat_map(|family| &family.definitions);
    Ok(format!(
        "use std::{{ops::Bound::*, time::Duration}};

        use resplet_embassy::{{UnixTime, Value, commands::*}};
        use serde_json::json;

        use crate::rust::{{Json, Object, Run, ToJson}};

        pub static CALLS: &[fn(&Run) -> Json] = &[{}];\n\n{}",
        calls.join(","),
        definitions.map(|it| to_json(it)).format("\n\n"),
    ))
}

fn call(Step { command, args, .. }: &Step<'_>) -> Result<String> {
    let mut call = method(command, args)?;
    let mut reply = command.reply.as_ref();
    let options = args
        .get(command.parameters().count())
        .and_then(Value::as_object);
    for (name, value) in options.into_iter().flatten() {
        let option = command
            .options()
            .find(|it| it.js_name() == *name)
            .context("no such option")?;
        let args = match value {
            Value::Array(several) if option.parameters().count() > 1 => several,
            one => &vec![one.clone()],
        };
        // Rust has one method for an option and its twin in seconds.
        let is_twin = |it: &&Entry| matches!((&it.parts[0], &option.parts[0]), (Part::Word(a), Part::Word(b)) if a == b);
        let twin = command
            .options()
            .find(is_twin)
            .filter(|_| option.takes_seconds());
        call += &method(option, args)?.replacen(
            &option.rust_name(),
            &twin.unwrap_or(option).rust_name(),
            1,
        );
        reply = option.reply.as_ref().or(reply);
    }
    let result = concrete(reply.context("no reply")?);
    let client = if command.has("held") {
        "run.held().client()"
    } else {
        "run.redis"
    };
    let runner = if command.gives_seconds() {
        "in_seconds"
    } else {
        "json"
    };
    Ok(format!("|run| run.{runner}::<{result}>({client}{call})"))
}

fn method(entry: &Entry, args: &[Value]) -> Result<String> {
    let mut spelled = Vec::new();
    for (index, parameter) in entry.parameters().enumerate() {
        spelled.push(argument(
            parameter,
            args.get(index).context("an argument is missing")?,
        ));
    }
    Ok(format!(".{}({})", entry.rust_name(), spelled.join(", ")))
}

fn argument(Parameter { kind, choice, .. }: &Parameter, given: &Value) -> String {
    let list = |spell: &dyn Fn(&Value) -> String| match given {
        Value::Array(elements) if elements.is_empty() => "()".to_owned(),
        Value::Array(elements) => format!("[{}]", elements.iter().map(spell).format(", ")),
        one => format!("[{}]", spell(one)),
    };
    let duration = |scale: f64| {
        let number = given.as_f64().unwrap_or_default();
        format!("Duration::from_micros({})", (number * scale).round())
    };
    match kind.name {
        "keys" | "keys?" | "values" | "values?" => list(&text),
        "gets" => format!("&{}", list(&text)),
        "pairs" | "key-pairs" => pairs(given),
        "streams" => format!("&{}", pairs(given)),
        "choice" => variant(choice, given),
        "bit" | "integer" | "count" | "unsigned" | "double" => given.to_string(),
        "doubles" => format!("&{}", list(&float)),
        "millis" | "wait-millis" => duration(1e3),
        "seconds" | "wait-seconds" => duration(1e6),
        "unix-millis" => format!("UnixTime::from_millis({given})"),
        "unix-seconds" => format!("UnixTime::from_secs({given})"),
        "scores" | "scores-downwards" => bounds(given, &float),
        "names" | "names-downwards" => bounds(given, &text),
        "scored" => format!(
            "&{}",
            list(&|it| format!("({}, {})", float(&it["score"]), text(&it["member"])))
        ),
        "places" => format!(
            "&{}",
            list(&|it| format!("({}, {})", position(it), text(&it["member"])))
        ),
        "origin" if given.is_object() => position(given),
        "area" => {
            let sizes = ["radius", "width", "height"]
                .into_iter()
                .filter_map(|it| given.get(it));
            let shape = given.get("radius").map_or("Box", |_| "Radius");
            format!(
                "Area::{shape}({}, {})",
                sizes.map(float).format(", "),
                variant("Unit", &given["unit"])
            )
        }
        _ => text(given),
    }
}

fn text(given: &Value) -> String {
    match given {
        Value::Null => "run.last_bytes()".to_owned(),
        Value::String(text) => format!("{text:?}"),
        number => format!("\"{number}\""),
    }
}

fn float(given: &Value) -> String {
    format!("{:?}", given.as_f64().unwrap_or_default())
}

fn variant(choice: &str, given: &Value) -> String {
    format!(
        "{choice}::{}",
        given.as_str().unwrap_or_default().to_upper_camel_case()
    )
}

fn pairs(given: &Value) -> String {
    let fields = given.as_object().into_iter().flatten();
    format!(
        "[{}]",
        fields
            .map(|(name, value)| format!("({name:?}, {})", text(value)))
            .format(", ")
    )
}

fn position(given: &Value) -> String {
    format!(
        "Position {{ longitude: {}, latitude: {} }}",
        float(&given["longitude"]),
        float(&given["latitude"])
    )
}

fn bounds(given: &Value, spell: &dyn Fn(&Value) -> String) -> String {
    let end = |excluded, included| match (given.get(excluded), given.get(included)) {
        (Some(end), _) => format!("Excluded({})", spell(end)),
        (_, Some(end)) => format!("Included({})", spell(end)),
        _ => "Unbounded".to_owned(),
    };
    format!("({}, {})", end("gt", "gte"), end("lt", "lte")).replace("(Unbounded, Unbounded)", "..")
}

/// `ty` with the strings and collections of `std`.
fn concrete(ty: &Type) -> String {
    spell(ty, &mut |open| match open {
        Type::List(element) => format!("Vec<{}>", concrete(element)),
        Type::Map(value) => format!("Object<{}>", concrete(value)),
        _ if open.mentions(&["any"]) => "Value".to_owned(),
        _ if open.mentions(&["bytes"]) => "Vec<u8>".to_owned(),
        _ => "String".to_owned(),
    })
}

fn to_json(definition: &Definition) -> String {
    let Definition {
        name,
        members,
        form,
        ..
    } = definition;
    let mut open = Vec::new();
    let body = if *form == Form::Enum {
        "json!(format!(\"{self:?}\").to_lowercase())".to_owned()
    } else {
        let fields = members.iter().map(|it| {
            spell(&it.ty, &mut |_| {
                open.push(format!("T{}", open.len()));
                String::new()
            });
            format!(
                "{:?}: self.{}.to_json()",
                it.name.to_lower_camel_case(),
                it.name.to_snake_case()
            )
        });
        format!("json!({{ {} }})", fields.format(", "))
    };
    let bounded = open.iter().map(|it| format!("{it}: ToJson")).join(", ");
    format!(
        "impl<{bounded}> ToJson for {name}<{}> {{ fn to_json(&self) -> Json {{ {body} }} }}",
        open.join(", ")
    )
}
