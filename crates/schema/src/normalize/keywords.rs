//! What each keyword of JSON Schema applies to. Any other keyword is an annotation.

use std::ops::BitAnd;

use serde_json::Value;

/// A set of the kinds of JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Kinds(u8);

impl Kinds {
    pub(super) const NONE: Self = Self(0);
    pub(super) const NULL: Self = Self(1);
    pub(super) const BOOLEAN: Self = Self(2);
    pub(super) const INTEGER: Self = Self(4);
    const FRACTION: Self = Self(8);
    pub(super) const NUMBER: Self = Self::INTEGER.or(Self::FRACTION);
    pub(super) const STRING: Self = Self(16);
    pub(super) const ARRAY: Self = Self(32);
    pub(super) const OBJECT: Self = Self(64);
    pub(super) const ANY: Self = Self(127);
    const ALL_BUT_NULL: Self = Self(Self::ANY.0 - Self::NULL.0);

    const NAMED: [(&str, Self); 7] = [
        ("null", Self::NULL),
        ("boolean", Self::BOOLEAN),
        ("integer", Self::INTEGER),
        ("number", Self::NUMBER),
        ("string", Self::STRING),
        ("array", Self::ARRAY),
        ("object", Self::OBJECT),
    ];

    pub(super) const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::NAMED.iter().find(|(known, _)| *known == name).map(|(_, kinds)| *kinds)
    }

    pub(super) fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if number.as_f64().is_some_and(|n| n.fract() != 0.0) => {
                Self::FRACTION
            }
            Value::Number(_) => Self::INTEGER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    /// Splits it into the fewest sets that have names.
    pub(super) fn each(self) -> impl Iterator<Item = Self> {
        let has_fractions = self.overlaps(Self::FRACTION);
        let named = Self::NAMED.into_iter().map(|(_, kinds)| kinds);
        named.filter(move |one| self & *one == *one && !(has_fractions && *one == Self::INTEGER))
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// How a keyword's value is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// It makes the node's shape.
    Shape,
    /// A plain value.
    Value,
    /// A bound on a size, which says nothing if it is 0, or a switch, which says nothing if off.
    Floor,
    Schema,
    /// A schema for what its own schema, with all that it includes, does not describe.
    Unevaluated,
    /// For each property, a schema or a list of other properties.
    Dependencies,
    /// With `then` and `else`.
    Condition,
}

pub(super) const SLOT: &str = "x-attribution-slot";
pub(super) const MARK: &str = "x-attribution";

pub(super) fn meaning(keyword: &str) -> Option<(Kinds, Form)> {
    Some(match keyword {
        "type" | "const" | "enum" => (Kinds::ANY, Form::Shape),
        "items" | "prefixItems" => (Kinds::ARRAY, Form::Shape),
        "properties" | "required" | "patternProperties" | "additionalProperties" => {
            (Kinds::OBJECT, Form::Shape)
        }
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
            (Kinds::NUMBER, Form::Value)
        }
        "minLength" => (Kinds::STRING, Form::Floor),
        "maxLength" | "pattern" | "contentEncoding" | "contentMediaType" => {
            (Kinds::STRING, Form::Value)
        }
        "contentSchema" => (Kinds::STRING, Form::Schema),
        "format" => (Kinds::ALL_BUT_NULL, Form::Value),
        "minItems" | "uniqueItems" => (Kinds::ARRAY, Form::Floor),
        "maxItems" | "minContains" | "maxContains" => (Kinds::ARRAY, Form::Value),
        "contains" => (Kinds::ARRAY, Form::Schema),
        "unevaluatedItems" => (Kinds::ARRAY, Form::Unevaluated),
        "minProperties" => (Kinds::OBJECT, Form::Floor),
        "maxProperties" => (Kinds::OBJECT, Form::Value),
        "propertyNames" => (Kinds::OBJECT, Form::Schema),
        "unevaluatedProperties" => (Kinds::OBJECT, Form::Unevaluated),
        "dependencies" | "dependentRequired" | "dependentSchemas" => {
            (Kinds::OBJECT, Form::Dependencies)
        }
        // It is OpenAPI's and not JSON Schema's, but to lose it loses data.
        "nullable" => (Kinds::ANY, Form::Floor),
        "not" => (Kinds::ANY, Form::Schema),
        "if" => (Kinds::ANY, Form::Condition),
        _ => return None,
    })
}

/// The keywords of a schema that mean something, with their values.
pub(super) fn keywords_of(schema: &Value) -> impl Iterator<Item = (&str, &Value, Kinds, Form)> {
    schema.as_object().into_iter().flatten().filter_map(|(keyword, value)| {
        meaning(keyword).map(|(kinds, form)| (&**keyword, value, kinds, form))
    })
}
