//! The types of replies.

use std::{fmt, rc::Rc};

#[derive(Clone)]
pub enum Type {
    Scalar(&'static Scalar),
    Optional(Box<Type>),
    List(Box<Type>),
    Map(Box<Type>),
    /// With the type that takes the place of its `_`, if it has one.
    Defined(Rc<Definition>, Option<Box<Type>>),
    /// `_`, in a definition.
    Placeholder,
}

pub struct Scalar {
    pub name: &'static str,
    /// `None` where the caller chooses.
    pub rust: Option<&'static str>,
    pub ts: &'static str,
    /// Its variant of `resplet_core::reply::Shape`.
    pub shape: &'static str,
}

pub static SCALARS: &[Scalar] = &[
    scalar("any", None, "Reply<S>", "Any"),
    scalar("string", None, "S", "Any"),
    scalar("bytes", None, "Uint8Array<ArrayBuffer>", "Any"),
    scalar("text", None, "string", "Text"),
    scalar("status", Some("()"), "string", "Text"),
    scalar("id", Some("StreamId"), "string", "Text"),
    scalar("flag", Some("bool"), "boolean", "Flag"),
    scalar("count", Some("u64"), "number", "Integer"),
    scalar("integer", Some("i64"), "Integer", "Integer"),
    scalar("unsigned", Some("u64"), "Integer", "Integer"),
    scalar("double", Some("f64"), "number", "Double"),
    scalar("millis", Some("Duration"), "Millis", "Integer"),
    scalar("ttl", Some("Expiry<Duration>"), "Integer", "Integer"),
    scalar("expiry", Some("Expiry<UnixTime>"), "Integer", "Integer"),
];

const fn scalar(
    name: &'static str,
    rust: Option<&'static str>,
    ts: &'static str,
    shape: &'static str,
) -> Scalar {
    Scalar {
        name,
        rust,
        ts,
        shape,
    }
}

/// A type that the table defines.
pub struct Definition {
    pub name: String,
    pub form: Form,
    pub members: Vec<Member>,
    pub doc: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The server sends its fields in order.
    Record,
    /// The server sends its fields by name.
    Named,
    Enum,
}

/// A field, or a variant of an enum.
pub struct Member {
    pub name: String,
    /// `_` for a variant.
    pub ty: Type,
    /// The integer that a server sends for this variant.
    pub code: i8,
    /// Whether the server leaves out the field after this variant.
    pub skips: bool,
    pub doc: String,
}

impl Type {
    /// The types directly inside it.
    pub fn children(&self) -> Vec<Type> {
        match self {
            Self::Optional(inner) | Self::List(inner) | Self::Map(inner) => vec![(**inner).clone()],
            Self::Defined(definition, argument) if definition.form != Form::Enum => {
                let fields = definition.members.iter();
                let resolved = fields.map(|field| match (&field.ty, argument) {
                    (Self::Placeholder, Some(argument)) => (**argument).clone(),
                    (ty, _) => ty.clone(),
                });
                resolved.collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether it is, or has inside it, one of these scalars.
    pub fn mentions(&self, scalars: &[&str]) -> bool {
        match self {
            Self::Scalar(scalar) => scalars.contains(&scalar.name),
            _ => self.children().iter().any(|child| child.mentions(scalars)),
        }
    }

    /// Whether every server sends it alike under both protocols.
    pub fn is_verbatim(&self) -> bool {
        match self {
            Self::Scalar(scalar) => scalar.shape == "Any",
            Self::Optional(inner) => inner.is_verbatim(),
            Self::List(inner) => inner.is_verbatim() && !inner.mentions(&["any"]),
            _ => false,
        }
    }
}

/// As the table spells it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => f.write_str(scalar.name),
            Self::Optional(inner) => write!(f, "{inner}?"),
            Self::List(inner) => write!(f, "list<{inner}>"),
            Self::Map(inner) => write!(f, "map<{inner}>"),
            Self::Defined(definition, Some(argument)) => {
                write!(f, "{}<{argument}>", definition.name)
            }
            Self::Defined(definition, None) => f.write_str(&definition.name),
            Self::Placeholder => f.write_str("_"),
        }
    }
}
