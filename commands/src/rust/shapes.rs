//! The shapes that the core's normaliser follows.

use heck::{ToLowerCamelCase, ToShoutySnakeCase};
use itertools::Itertools;

use crate::table::{self, Family, Form, Type};

pub fn module(families: &[Family]) -> String {
    let replies = replies(families);
    let mut all = replies.clone();
    let mut next = 0;
    while let Some(ty) = all.get(next) {
        all.extend(ty.children());
        next += 1;
    }
    let statics = all
        .iter()
        .unique_by(|ty| name(ty))
        .sorted_by_key(|ty| name(ty));
    let statics =
        statics.map(|ty| format!("pub(crate) static {}: Shape = {};", name(ty), shape(ty)));
    format!(
        "//! The shape of each kind of reply.

        use crate::reply::{{Choice, Shape}};

        /// Every shape that a command can have, for a front end that knows them by number.
        pub static ALL: &[&Shape] = &[{}];

        {}",
        replies
            .iter()
            .map(|ty| format!("&{}", name(ty)))
            .format(", "),
        statics.format("\n"),
    )
}

/// One reply of each shape, in the order of `ALL`. Those that need none come first.
pub fn replies(families: &[Family]) -> Vec<Type> {
    let replies = table::methods(families).flat_map(|(command, _)| command.replies());
    let replies = replies.unique_by(|ty| name(ty));
    replies
        .sorted_by_key(|ty| (!ty.is_verbatim(), name(ty)))
        .cloned()
        .collect()
}

/// The name of the shape of `ty`, which types of the same shape share.
pub fn name(ty: &Type) -> String {
    match ty {
        Type::Scalar(scalar) => scalar.shape.to_uppercase(),
        Type::Optional(inner) if name(inner) == "ANY" => name(inner),
        Type::Optional(inner) => format!("OPTIONAL_{}", name(inner)),
        Type::List(element) => format!("LIST_OF_{}", name(element)),
        Type::Map(value) => format!("MAP_OF_{}", name(value)),
        Type::Defined(it, None) => it.name.to_shouty_snake_case(),
        Type::Defined(it, Some(of)) => {
            format!("{}_OF_{}", it.name.to_shouty_snake_case(), name(of))
        }
        Type::Placeholder => "ANY".to_owned(),
    }
}

fn shape(ty: &Type) -> String {
    match ty {
        Type::Scalar(scalar) => format!("Shape::{}", scalar.shape),
        Type::Optional(inner) if name(inner) != "ANY" => {
            format!("Shape::Optional(&{})", name(inner))
        }
        Type::Optional(_) | Type::Placeholder => "Shape::Any".to_owned(),
        Type::List(element) => format!("Shape::List(&{})", name(element)),
        Type::Map(value) => format!("Shape::Map(&{})", name(value)),
        Type::Defined(definition, _) if definition.form == Form::Enum => {
            let choices = definition.members.iter().map(|it| {
                format!(
                    "Choice {{ name: {:?}, code: {}, skips: {} }}",
                    it.name, it.code, it.skips
                )
            });
            format!("Shape::Choice(&[{}])", choices.format(", "))
        }
        Type::Defined(definition, _) => {
            let fields = definition.members.iter().zip(ty.children());
            let fields = fields
                .map(|(it, ty)| format!("({:?}, &{})", it.name.to_lower_camel_case(), name(&ty)));
            let form = if definition.form == Form::Named {
                "Named"
            } else {
                "Record"
            };
            format!("Shape::{form}(&[{}])", fields.format(", "))
        }
    }
}
