//! The inventory as Markdown. Every name and value stands in a code span that it cannot end.

use std::collections::{HashMap, HashSet};

use crate::Inventory;
use crate::model::{Digest, Json, Node, Object, Operand, Shape, property_step, quoted};
use crate::notation::{tag_step, word};
use crate::phrases::Phrases;

/// A union with more members gets an entry of its own.
const MAX_INLINE_MEMBERS: usize = 6;
/// How many characters of its path, from the end, name a type that has no name.
const MAX_TITLE: usize = 80;
const MAX_SOURCES: usize = 4;

/// Renders each root, and below it the types that no earlier root has. Headings start at `level`.
pub(crate) fn catalog(inventory: &Inventory, phrases: &Phrases, level: usize) -> String {
    let mut catalog =
        Catalog { inventory, phrases, titles: HashMap::new(), entries: HashSet::new() };
    let (mut seen, mut sections) = (HashSet::new(), Vec::new());
    for (key, root) in &inventory.roots {
        let types = inventory.types.unseen_from(root.digest, &mut seen);
        catalog.name(root.digest, || quoted(key));
        types.iter().for_each(|ty| catalog.name_children(*ty));
        sections.push((key, root, types));
    }
    catalog.entries = seen.into_iter().filter(|ty| catalog.needs_entry(*ty)).collect();

    let (marks, mut text) = ("#".repeat(level), String::new());
    for (key, root, types) in sections {
        let (key, settings, ty) = (quoted(key), &root.settings, catalog.mention(root.digest));
        text += &format!("\n{marks} `{key}`\n\n{ty} · `{settings}` · `{}`\n", root.digest);
        for ty in types.into_iter().filter(|ty| catalog.entries.contains(ty)) {
            text += &format!("\n{marks}# {}", catalog.entry(ty));
        }
    }
    text
}

struct Catalog<'a> {
    inventory: &'a Inventory,
    phrases: &'a Phrases,
    titles: HashMap<Digest, String>,
    /// The types that are linked to. The others are spelled out where they are used.
    entries: HashSet<Digest>,
}

impl Catalog<'_> {
    fn node(&self, ty: Digest) -> &Node<Digest> {
        &self.inventory.types[ty]
    }

    fn names(&self, ty: Digest) -> impl Iterator<Item = String> {
        let provenance = self.inventory.provenance.get(&ty);
        provenance.into_iter().flat_map(|known| &known.names).map(|name| quoted(name))
    }

    fn name(&mut self, ty: Digest, path: impl FnOnce() -> String) {
        if !self.titles.contains_key(&ty) {
            let title = self.names(ty).next().unwrap_or_else(|| {
                let path = path();
                let start = path.char_indices().nth_back(MAX_TITLE);
                start.map(|(at, _)| format!("…{}", &path[at..])).unwrap_or(path)
            });
            self.titles.insert(ty, title);
        }
    }

    /// Names those that have no name yet by their paths from a type that has one.
    fn name_children(&mut self, parent: Digest) {
        let (types, title) = (&self.inventory.types, self.titles[&parent].clone());
        let (node, children) = (&types[parent], types[parent].children());
        for (name, property) in node.as_object().into_iter().flat_map(|object| &object.properties) {
            self.name(property.ty, || format!("{title}{}", property_step(name)));
        }
        for (position, &child) in children.iter().enumerate() {
            self.name(child, || match &node.shape {
                Shape::Array(_) => format!("{title}[]"),
                Shape::Tuple(_) => format!("{title}[{position}]"),
                Shape::Union(_) => {
                    title.clone() + &tag_step(types, child, &children).unwrap_or_default()
                }
                _ => format!("{title}[*]"),
            });
        }
    }

    /// Whatever can be part of a cycle needs one, so that spelling out the others comes to an end.
    fn needs_entry(&self, ty: Digest) -> bool {
        let node = self.node(ty);
        let is_array = |ty: &Digest| matches!(self.node(*ty).shape, Shape::Array(_));
        node.constraints.iter().any(|one| matches!(one.operand, Operand::Type(_)))
            || match &node.shape {
                Shape::Object(_) | Shape::Tuple(_) => true,
                Shape::Array(items) => {
                    self.inventory.types.alternatives(*items).iter().any(is_array)
                }
                Shape::Union(members) => {
                    members.len() > MAX_INLINE_MEMBERS || self.names(ty).next().is_some()
                }
                _ => false,
            }
    }

    fn mention(&self, ty: Digest) -> String {
        if self.entries.contains(&ty) {
            return format!("[`{}`](#t-{ty:.12})", self.titles[&ty]);
        }
        let constraints = self.constraints(ty);
        let shape = self.shape(ty);
        if constraints.is_empty() { shape } else { format!("{shape} ({})", constraints.join(", ")) }
    }

    fn shape(&self, ty: Digest) -> String {
        match &self.node(ty).shape {
            Shape::Array(items) => format!("`array`‹{}›", self.mention(*items)),
            Shape::Union(_) => self.members(ty).join(" | "),
            Shape::Opaque => format!("**`opaque`** ({})", self.phrases.unchecked),
            shape => format!("`{}`", word(shape)),
        }
    }

    fn members(&self, union: Digest) -> Vec<String> {
        let mut members =
            Vec::from_iter(self.node(union).children().into_iter().map(|one| self.mention(one)));
        members.sort_by_cached_key(|member| (member == "`null`", member.clone()));
        members
    }

    fn constraints(&self, ty: Digest) -> Vec<String> {
        let constraints = self.node(ty).constraints.iter().map(|one| match &one.operand {
            Operand::Value(value) => format!("`{}: {value}`", quoted(&one.keyword)),
            Operand::Type(ty) => format!("`{}`: {}", quoted(&one.keyword), self.mention(*ty)),
        });
        constraints.collect()
    }

    fn entry(&self, ty: Digest) -> String {
        let (mut facts, mut lines) = (Vec::new(), Vec::new());
        match &self.node(ty).shape {
            Shape::Object(object) => lines = self.keys(object),
            Shape::Union(_) => {
                facts.push(self.phrases.one_of.into());
                lines = self.members(ty);
            }
            Shape::Tuple(elements) => {
                for (position, element) in elements.iter().enumerate() {
                    let more = if element.rest { "…" } else { "" };
                    lines.push(self.line(
                        &format!("[{position}{more}]"),
                        element.optional,
                        element.ty,
                    ));
                }
            }
            _ => {}
        }
        if facts.is_empty() {
            facts.push(self.shape(ty));
        }
        lines.extend(self.constraints(ty));
        facts.push(format!("`{ty:.12}`"));
        facts.extend(self.names(ty).skip(1).map(|name| format!("`{name}`")));
        let sources =
            self.inventory.provenance.get(&ty).into_iter().flat_map(|known| &known.sources);
        let source = |(at, file): (usize, &String)| {
            if at < MAX_SOURCES { format!("`{}`", quoted(file)) } else { "…".into() }
        };
        facts.extend(sources.take(MAX_SOURCES + 1).enumerate().map(source));
        let list: String = lines.iter().map(|line| format!("\n- {line}")).collect();
        let end = if list.is_empty() { "" } else { "\n" };
        format!(
            "<a id=\"t-{ty:.12}\"></a>`{}`\n\n{}\n{list}{end}",
            self.titles[&ty],
            facts.join(" · ")
        )
    }

    fn line(&self, name: &str, is_optional: bool, ty: Digest) -> String {
        let flag =
            if is_optional { format!(" ({})", self.phrases.optional) } else { String::new() };
        format!("`{name}`{flag}: {}", self.mention(ty))
    }

    fn keys(&self, object: &Object<Digest>) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, property) in &object.properties {
            let policy = property.attribution.iter().map(|policy| {
                let kinds = Json::of(&policy.qualified_kinds);
                format!(
                    " (`x-attribution-slot: {}`, `x-attribution: {kinds}`)",
                    quoted(&policy.binding)
                )
            });
            lines.push(
                self.line(&quoted(name), property.optional, property.ty)
                    + &String::from_iter(policy),
            );
        }
        for (pattern, ty) in &object.patterns {
            lines.push(self.line(&format!("pattern: {}", Json::of(pattern)), false, *ty));
        }
        lines.extend(
            object
                .additional
                .map(|ty| format!("{}: {}", self.phrases.other_keys, self.mention(ty))),
        );
        lines.extend(object.closed.then(|| self.phrases.closed.into()));
        lines
    }
}
