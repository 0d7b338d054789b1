//! Short ways to write a type.

use crate::model::{Digest, Shape, Types, quoted};

/// The names that a tag usually has, the likeliest first.
const TAGS: [&str; 4] = ["kind", "type", "version", "role"];
/// How many members of a union are spelled out.
const MAX_MEMBERS: usize = 6;
const MAX_DEPTH: usize = 3;

/// A type in a few words, without its constraints.
pub(crate) fn brief(types: &Types, ty: Digest) -> String {
    brief_within(types, ty, MAX_DEPTH)
}

fn brief_within(types: &Types, ty: Digest, depth: usize) -> String {
    match &types[ty].shape {
        Shape::Array(items) if depth > 0 => match brief_within(types, *items, depth - 1) {
            items if items.contains(' ') => format!("({items})[]"),
            items => format!("{items}[]"),
        },
        Shape::Union(members) if depth > 0 && members.len() <= MAX_MEMBERS => {
            let mut members =
                Vec::from_iter(members.iter().map(|one| brief_within(types, *one, depth - 1)));
            members.sort_by_cached_key(|member| (member == "null", member.clone()));
            members.join(" | ")
        }
        shape => word(shape),
    }
}

/// The name of a shape, or its value if it is a literal.
pub(crate) fn word(shape: &Shape<Digest>) -> String {
    match shape {
        Shape::Literal(value) => return value.to_string(),
        Shape::Null => "null",
        Shape::Boolean => "boolean",
        Shape::Integer => "integer",
        Shape::Number => "number",
        Shape::String => "string",
        Shape::Never => "never",
        Shape::Opaque => "opaque",
        Shape::Array(_) => "array",
        Shape::Tuple(_) => "tuple",
        Shape::Object(_) => "object",
        Shape::Union(_) => "union",
    }
    .into()
}

/// Names an alternative by the literal that sets it apart from its `siblings`, as in `kind="x"`.
pub(crate) fn tag(types: &Types, ty: Digest, siblings: &[Digest]) -> Option<String> {
    let names = types[ty].as_object()?.properties.keys();
    let tags = names.filter_map(|name| Some((name, types.tag(ty, name)?)));
    let (name, value) = tags
        .filter(|(name, value)| siblings.iter().any(|one| types.tag(*one, name) != Some(value)))
        .min_by_key(|(name, _)| {
            TAGS.iter().position(|usual| *usual == &***name).unwrap_or(TAGS.len())
        })?;
    Some(format!("{}={value}", quoted(name)))
}

/// The step of a path that leads to an alternative, if it has a tag.
pub(crate) fn tag_step(types: &Types, ty: Digest, siblings: &[Digest]) -> Option<String> {
    tag(types, ty, siblings).map(|tag| format!("[{tag}]"))
}

/// Names an alternative by its tag, or else by its only property, or else by its type.
pub(crate) fn alternative_name(types: &Types, ty: Digest, siblings: &[Digest]) -> String {
    let only_property = || {
        let properties = &types[ty].as_object()?.properties;
        let name = properties.keys().next().filter(|_| properties.len() == 1)?;
        Some(format!("{{{}}}", quoted(name)))
    };
    tag(types, ty, siblings).or_else(only_property).unwrap_or_else(|| brief(types, ty))
}
