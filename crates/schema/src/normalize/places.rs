//! Positions in the source files, and the references between them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::{iter, ptr};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::sources::{Sources, sibling, split};
use crate::model::Json;
use crate::{Error, Result};

/// A value in a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Place(usize);

struct Site<'a> {
    value: &'a Value,
    file: &'a str,
    parent: Option<Place>,
    key: Cow<'a, str>,
}

/// The places that have been visited.
pub(super) struct Places<'a> {
    sources: &'a Sources,
    sites: Vec<Site<'a>>,
    by_address: HashMap<*const Value, Place>,
    anchors: HashMap<Place, HashMap<&'a str, Place>>,
    /// For the top of a file, the schemas in it that have an `$id`.
    ids: HashMap<Place, HashMap<String, Place>>,
}

impl<'a> Places<'a> {
    pub(super) fn new(sources: &'a Sources) -> Self {
        let (sites, by_address, anchors, ids) = Default::default();
        Self { sources, sites, by_address, anchors, ids }
    }

    /// The top of a file, or what is wrong with the file.
    pub(super) fn top(&mut self, file: &str) -> Result<Place, &'a str> {
        let (file, value) = self.sources.get(file)?;
        Ok(self.visit(Site { value, file, parent: None, key: "".into() }))
    }

    fn visit(&mut self, site: Site<'a>) -> Place {
        *self.by_address.entry(ptr::from_ref(site.value)).or_insert_with(|| {
            self.sites.push(site);
            Place(self.sites.len() - 1)
        })
    }

    fn visit_child(&mut self, parent: Place, key: Cow<'a, str>, value: &'a Value) -> Place {
        self.visit(Site { value, file: self.file(parent), parent: Some(parent), key })
    }

    pub(super) fn value(&self, place: Place) -> &'a Value {
        self.sites[place.0].value
    }

    pub(super) fn file(&self, place: Place) -> &'a str {
        self.sites[place.0].file
    }

    /// The name of a definition, or the title of a file.
    pub(super) fn name(&self, place: Place) -> Option<&str> {
        let site = &self.sites[place.0];
        match site.parent {
            None => site.value.get("title")?.as_str(),
            Some(parent) => {
                matches!(&*self.sites[parent.0].key, "$defs" | "definitions" | "schemas")
                    .then_some(&site.key)
            }
        }
    }

    pub(super) fn child(&mut self, place: Place, key: &str) -> Option<Place> {
        let (key, value) = match self.value(place) {
            Value::Array(items) => (key.to_owned().into(), items.get(key.parse::<usize>().ok()?)?),
            value => value.as_object()?.get_key_value(key).map(|(key, one)| (key.into(), one))?,
        };
        Some(self.visit_child(place, key, value))
    }

    /// The members of the array under a keyword, if the keyword is there.
    pub(super) fn list(&mut self, place: Place, keyword: &str) -> Result<Option<Vec<Place>>> {
        let Some(list) = self.child(place, keyword) else { return Ok(None) };
        let items =
            self.value(list).as_array().ok_or_else(|| self.error(list, "must be a list"))?;
        let visit = |(at, item): (usize, _)| self.visit_child(list, at.to_string().into(), item);
        Ok(Some(items.iter().enumerate().map(visit).collect()))
    }

    /// The entries of the object under a keyword.
    pub(super) fn entries(&mut self, place: Place, keyword: &str) -> Result<Vec<(&'a str, Place)>> {
        let Some(map) = self.child(place, keyword) else { return Ok(Vec::new()) };
        let entries = self.value(map).as_object();
        let entries = entries.ok_or_else(|| self.error(map, "must be an object"))?;
        Ok(entries
            .iter()
            .map(|(key, one)| (&**key, self.visit_child(map, key.into(), one)))
            .collect())
    }

    pub(super) fn text(&self, place: Place) -> Result<&'a str> {
        self.value(place).as_str().ok_or_else(|| self.error(place, "must be a string"))
    }

    fn lineage(&self, place: Place) -> impl Iterator<Item = Place> {
        iter::successors(Some(place), |place| self.sites[place.0].parent)
    }

    pub(super) fn error(&self, place: Place, reason: impl Into<String>) -> Error {
        let sites = self.lineage(place).map(|place| &self.sites[place.0]);
        let step = |site: &Site| format!("/{}", site.key.replace('~', "~0").replace('/', "~1"));
        let steps: Vec<_> = sites.filter(|site| site.parent.is_some()).map(step).collect();
        let pointer: String = steps.into_iter().rev().collect();
        let mark = if pointer.is_empty() { "" } else { "#" };
        Error::InvalidSchema {
            place: format!("{}{mark}{pointer}", self.file(place)),
            reason: reason.into(),
        }
    }

    /// Follows the `$ref` at a place.
    pub(super) fn resolve(&mut self, place: Place) -> Result<Place> {
        let reference = self.text(place)?;
        self.find(place, reference).map_err(|fault| {
            self.error(place, format!("refers to {}, {fault}", Json::of(reference)))
        })
    }

    fn find(&mut self, from: Place, reference: &str) -> Result<Place, String> {
        let (path, fragment) = split(reference);
        // A schema with an `$id` is a document of its own, even inside another.
        let is_start = |place: &Place| match own_id(self.value(*place)) {
            Some(id) => path.is_empty() || path == id,
            None => path.is_empty() && self.sites[place.0].parent.is_none(),
        };
        let start = self.lineage(from).find(is_start);
        let mut place = match start.or_else(|| self.embedded(from, path)) {
            Some(start) => start,
            None => {
                let file = sibling(self.file(from), path).map_err(|why| format!("which {why}"))?;
                self.top(&file).map_err(|why| format!("but {file} {why}"))?
            }
        };
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let dangling = || "which does not exist".to_owned();
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return self.anchors_in(place).get(&*fragment).copied().ok_or_else(dangling);
        }
        for step in fragment.split('/').skip(1) {
            let key = step.replace("~1", "/").replace("~0", "~");
            place = self.child(place, &key).ok_or_else(dangling)?;
        }
        Ok(place)
    }

    /// Finds the schema that is bundled in the same file under an `$id`.
    fn embedded(&mut self, from: Place, path: &str) -> Option<Place> {
        let top = self.lineage(from).last()?;
        if !self.ids.contains_key(&top) {
            let all = self.below(top, |_| true).into_iter();
            let id = |place: Place| {
                Some((self.address(self.sites[place.0].parent, own_id(self.value(place))?), place))
            };
            self.ids.insert(top, all.filter_map(id).collect());
        }
        self.ids[&top].get(&self.address(Some(from), path)).copied()
    }

    /// Puts a relative path after the folders of the `$id`s around a place.
    fn address(&self, place: Option<Place>, path: &str) -> String {
        let around = place.into_iter().flat_map(|place| self.lineage(place));
        around.filter_map(|place| own_id(self.value(place))).fold(path.into(), |path, base| {
            let folder = base.rfind('/').filter(|_| !path.contains(':')).map_or(0, |at| at + 1);
            format!("{}{path}", &base[..folder])
        })
    }

    fn anchors_in(&mut self, document: Place) -> &HashMap<&'a str, Place> {
        if !self.anchors.contains_key(&document) {
            let places = self.below(document, |value| own_id(value).is_none());
            let anchor = |place| {
                let value = self.value(place);
                let old_form = value["$id"].as_str().and_then(|id| id.strip_prefix('#'));
                Some((value["$anchor"].as_str().or(old_form)?, place))
            };
            self.anchors.insert(document, places.into_iter().filter_map(anchor).collect());
        }
        &self.anchors[&document]
    }

    /// A place, and all in it that can be reached through values that are `open`.
    fn below(&mut self, start: Place, open: impl Fn(&Value) -> bool) -> Vec<Place> {
        let (mut found, mut waiting) = (Vec::new(), vec![start]);
        while let Some(place) = waiting.pop() {
            let value = self.value(place);
            let keys = value.as_object().into_iter().flatten().map(|(key, _)| key.clone());
            let positions = (0..value.as_array().map_or(0, Vec::len)).map(|at| at.to_string());
            for key in keys.chain(positions) {
                let child = self.child(place, &key);
                waiting.extend(child.filter(|child| open(self.value(*child))));
            }
            found.push(place);
        }
        found
    }
}

fn own_id(schema: &Value) -> Option<&str> {
    Some(split(schema.get("$id")?.as_str()?).0).filter(|id| !id.is_empty())
}
