//! Random schemas, values for them, and edits to them.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const DEFINITIONS: usize = 4;
const NAMES: [&str; 5] = ["a", "b", "c", "kind", "version"];

fn reference(at: usize) -> Value {
    json!({"$ref": format!("#/$defs/T{at}")})
}

/// A root with definitions that refer to each other.
pub(crate) fn root(rng: &mut Rng) -> Value {
    // A definition may be a union of earlier ones only, so that every cycle has a value in it.
    let definitions: Map<_, _> =
        (0..DEFINITIONS).map(|at| (format!("T{at}"), schema(rng, 2, at))).collect();
    let alternatives: Vec<_> =
        (0..rng.usize(1..3)).map(|at| object(rng, 2, Some(("version", at.into())))).collect();
    json!({"anyOf": alternatives, "$defs": definitions})
}

fn object(rng: &mut Rng, depth: usize, tag: Option<(&str, Value)>) -> Value {
    let names = NAMES.into_iter().filter(|_| rng.u8(..5) < 2).collect::<Vec<_>>();
    let mut properties: Map<_, _> =
        names.iter().map(|name| (name.to_string(), inner(rng, depth))).collect();
    let mut required: Vec<_> = names.into_iter().filter(|_| rng.bool()).collect();
    if let Some((name, value)) = tag {
        properties.insert(name.into(), json!({"const": value}));
        required.retain(|other| *other != name);
        required.push(name);
    }
    let mut object = json!({"type": "object", "properties": properties, "required": required});
    match rng.u8(..12) {
        0 => object["additionalProperties"] = false.into(),
        1 => object["additionalProperties"] = inner(rng, 0),
        2 => object["patternProperties"] = json!({"^n": inner(rng, 0)}),
        3 => object["minProperties"] = 1.into(),
        _ => {}
    }
    object
}

fn inner(rng: &mut Rng, depth: usize) -> Value {
    schema(rng, depth.saturating_sub(1), DEFINITIONS)
}

/// It may refer directly to the first `usable` definitions.
fn schema(rng: &mut Rng, depth: usize, usable: usize) -> Value {
    match rng.u8(if depth == 0 { 0..9 } else { 5..17 }) {
        0 => json!({"type": rng.choice(["string", "integer", "number", "boolean", "null"])}),
        1 => json!({"type": ["string", "null"], "maxLength": rng.u8(1..3)}),
        2 => json!({"type": "integer", "minimum": rng.u8(..2)}),
        3 => json!({"enum": [rng.choice(["x", "yy"]), rng.u8(..2), rng.bool()]}),
        4 => json!({}),
        5..9 if usable > 0 => reference(rng.usize(..usable)),
        5..9 => json!({"type": "string"}),
        9 => json!({"type": "array", "items": inner(rng, depth)}),
        10 => {
            json!({"type": "array", "prefixItems": [inner(rng, depth), inner(rng, depth)], "minItems": rng.u8(..3), "items": rng.bool()})
        }
        11 => json!({"anyOf": [schema(rng, depth - 1, usable), schema(rng, depth - 1, usable)]}),
        12 => {
            let tagged = ["x", "yy"].map(|kind| object(rng, depth, Some(("kind", kind.into()))));
            json!({"anyOf": tagged})
        }
        13 if usable > 0 => {
            json!({"allOf": [object(rng, depth, None), reference(rng.usize(..usable))]})
        }
        14 => json!({"type": ["integer", "object"], "not": object(rng, depth, None)}),
        _ => object(rng, depth, None),
    }
}

/// The pointers to all schemas in a schema.
pub(crate) fn pointers(schema: &Value) -> Vec<String> {
    let mut found = vec![String::new()];
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let mut add = |step: String, child| {
            found.extend(pointers(child).iter().map(|rest| format!("/{keyword}{step}{rest}")));
        };
        match (&**keyword, value) {
            ("properties" | "patternProperties" | "$defs", Value::Object(all)) => {
                all.iter().for_each(|(name, child)| add(format!("/{name}"), child));
            }
            ("anyOf" | "allOf" | "prefixItems", Value::Array(all)) => {
                all.iter().enumerate().for_each(|(at, child)| add(format!("/{at}"), child));
            }
            ("items" | "additionalProperties" | "not", _) => add(String::new(), value),
            _ => {}
        }
    }
    found
}

/// Rewrites a root in a way that leaves its type alone.
pub(crate) fn respell(rng: &mut Rng, root: &mut Value) {
    let all = pointers(root);
    let (copy, pointer) = (root.clone(), rng.choice(&all[1..]).unwrap());
    let fresh = format!("N{}", rng.u64(..));
    let place = root.pointer_mut(pointer).unwrap();
    match rng.u8(..6) {
        0 => {
            let old = rng.choice(copy["$defs"].as_object().unwrap().keys()).unwrap();
            let text = copy.to_string().replace(&format!("{old}\""), &format!("{fresh}\""));
            *root = serde_json::from_str(&text).unwrap();
        }
        1 => all.iter().rev().for_each(|pointer| shuffle(rng, root.pointer_mut(pointer).unwrap())),
        // Inlining a reference inside its own definition unrolls it.
        2 | 3 => {
            let references =
                all.iter().filter(|pointer| copy.pointer(pointer).unwrap().get("$ref").is_some());
            let is_shallow = all.iter().all(|pointer| pointer.matches('/').count() < 60);
            let references = references.filter(|_| is_shallow);
            let Some(pointer) = rng.choice(Vec::from_iter(references)) else { return };
            let place = root.pointer_mut(pointer).unwrap();
            *place = copy.pointer(&place["$ref"].as_str().unwrap()[1..]).unwrap().clone();
        }
        4 => {
            let extracted = std::mem::replace(
                place,
                json!({"$ref": format!("#/$defs/{fresh}"), "title": fresh}),
            );
            root["$defs"][fresh] = extracted;
        }
        _ => *place = json!({"anyOf": [place, false, place]}),
    }
}

fn shuffle(rng: &mut Rng, schema: &mut Value) {
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (&**keyword, value) {
            ("anyOf" | "allOf" | "required" | "enum" | "type", Value::Array(all)) => {
                rng.shuffle(all);
            }
            ("properties" | "$defs", Value::Object(all)) => {
                let mut entries = Vec::from_iter(std::mem::take(all));
                rng.shuffle(&mut entries);
                all.extend(entries);
            }
            _ => {}
        }
    }
}

/// Changes a root somewhere, for better or worse. The only new name is `new`.
pub(crate) fn edit(rng: &mut Rng, root: &mut Value) {
    let pointer = rng.choice(pointers(root)).unwrap();
    let place = root.pointer_mut(&pointer).unwrap();
    let name = rng.choice(NAMES).unwrap();
    if let Some(members) = place.get_mut("anyOf").and_then(Value::as_array_mut) {
        match rng.bool() {
            true => members.push(object(rng, 1, Some(("version", 7.into())))),
            false => members.truncate(1),
        }
    } else if place.get("properties").is_some() {
        let required = place["required"].as_array_mut().unwrap();
        match rng.u8(..9) {
            0..3 => _ = required.pop(),
            3 if !required.contains(&name.into()) => required.push(name.into()),
            4 => _ = place["properties"].as_object_mut().unwrap().remove(name),
            5 => place["additionalProperties"] = inner(rng, 0),
            _ => place["properties"]["new"] = inner(rng, 1),
        }
    } else {
        *place = schema(rng, 0, 0);
    }
}

fn says_nothing(root: &Value, schema: &Value) -> bool {
    match (schema["$ref"].as_str(), schema["anyOf"].as_array()) {
        (Some(reference), _) => says_nothing(root, root.pointer(&reference[1..]).unwrap()),
        (_, Some(members)) => members.iter().all(|member| says_nothing(root, member)),
        _ => *schema == json!({}),
    }
}

/// A value that is likely to fit. It has the key `new` only where the schema gives its type.
pub(crate) fn value(rng: &mut Rng, root: &Value, schema: &Value, depth: usize) -> Value {
    let choose = |rng: &mut Rng, keyword: &str| rng.choice(schema[keyword].as_array()?).cloned();
    if depth == 0 {
        return Value::Null;
    } else if let Some(reference) = schema["$ref"].as_str() {
        return value(rng, root, root.pointer(&reference[1..]).unwrap(), depth);
    } else if let Some(member) = choose(rng, "anyOf").or_else(|| choose(rng, "allOf")) {
        return value(rng, root, &member, depth);
    } else if let Some(literal) = choose(rng, "enum").or_else(|| schema.get("const").cloned()) {
        return literal;
    }
    let any = rng.choice(["string", "integer", "null", "object"]).unwrap();
    let kind = choose(rng, "type").unwrap_or_else(|| schema["type"].as_str().unwrap_or(any).into());
    match kind.as_str().unwrap() {
        "string" => rng.choice(["", "x", "yy"]).into(),
        "integer" => rng.u8(..3).into(),
        "number" => 0.5.into(),
        "boolean" => rng.bool().into(),
        "array" => {
            let item = |at: usize| schema["prefixItems"].get(at).unwrap_or(&schema["items"]);
            (0..rng.usize(..3)).map(|at| value(rng, root, item(at), depth - 1)).collect()
        }
        "object" => {
            let mut object = Map::new();
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if schema["required"].as_array().unwrap().contains(&json!(name)) || rng.bool() {
                    object.insert(name.clone(), value(rng, root, property, depth - 1));
                }
            }
            if let Some(values) =
                schema.get("additionalProperties").or(schema["patternProperties"].get("^n"))
                && !says_nothing(root, values)
            {
                object.extend(
                    rng.bool().then(|| ("new".into(), value(rng, root, values, depth - 1))),
                );
            }
            object.into()
        }
        _ => Value::Null,
    }
}
