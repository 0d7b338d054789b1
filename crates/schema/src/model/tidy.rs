//! Removes from each node what says nothing.

use std::collections::BTreeSet;

use super::{Constraint, Json, Node, Operand, Shape};

/// Leaves each union with the members that matter, and then tidies what refers to unions.
pub(super) fn tidy(nodes: &mut Vec<Node<usize>>) {
    let boolean = nodes.len();
    nodes.push(Shape::Boolean.into());
    for at in 0..nodes.len() {
        if let Shape::Union(members) = &nodes[at].shape {
            nodes[at] = Shape::Union(needed_members(nodes, members, boolean)).into();
        }
    }

    let all_are = |shape: Shape<usize>| -> Vec<bool> {
        let is_so = |(at, node): (usize, &Node<usize>)| {
            let alternatives = node.alternatives(at);
            !alternatives.is_empty() && alternatives.iter().all(|one| nodes[*one].is_bare(&shape))
        };
        nodes.iter().enumerate().map(is_so).collect()
    };
    let (is_opaque, is_string) = (all_are(Shape::Opaque), all_are(Shape::String));
    let is_never: Vec<_> = nodes.iter().map(|node| node.alternatives(0).is_empty()).collect();
    for node in nodes {
        match &mut node.shape {
            Shape::Object(object) => {
                object.closed |= object.additional.is_some_and(|ty| is_never[ty]);
                object.additional.take_if(|ty| is_never[*ty] || is_opaque[*ty]);
            }
            Shape::Tuple(elements) => {
                elements.pop_if(|last| last.rest && is_never[last.ty]);
            }
            _ => {}
        }
        node.constraints.retain(|Constraint { keyword, operand }| match operand {
            Operand::Type(ty) if &**keyword == "propertyNames" => {
                !is_opaque[*ty] && !is_string[*ty]
            }
            _ => true,
        });
    }
}

fn needed_members(
    nodes: &[Node<usize>],
    members: &BTreeSet<usize>,
    boolean: usize,
) -> BTreeSet<usize> {
    let has = |shape: Shape<usize>| members.iter().any(|one| nodes[*one].is_bare(&shape));
    let has_both = [true, false].iter().all(|value| has(Shape::Literal(Json::of(value))));
    let [has_boolean, has_integer, has_number, has_string] =
        [Shape::Boolean, Shape::Integer, Shape::Number, Shape::String].map(has);
    let is_needed = |member: &usize| match &nodes[*member].shape {
        Shape::Never => false,
        Shape::Literal(value) if value.is_number() => {
            !(has_number || has_integer && value.is_integer())
        }
        Shape::Literal(value) => match value.text() {
            "true" | "false" => !(has_boolean || has_both),
            text => !(has_string && text.starts_with('"')),
        },
        _ => true,
    };
    members.iter().copied().filter(is_needed).chain(has_both.then_some(boolean)).collect()
}
