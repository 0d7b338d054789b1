//! Turns JSON Schema into the model.

mod arrays;
mod attribution;
mod builder;
mod constraints;
mod expand;
mod keywords;
mod objects;
mod places;
mod sources;
mod twins;

use std::collections::{BTreeSet, HashMap};

use self::builder::Builder;
use self::expand::Expander;
use self::places::Places;
use self::sources::Sources;
use self::twins::Twins;
use crate::folder::Folder;
use crate::model::{Digest, Types, canonicalize};
use crate::{Error, Result};

/// What a type is called, and where. None of it enters a digest.
#[derive(Clone, Debug, Default)]
pub(crate) struct Provenance {
    pub(crate) names: BTreeSet<String>,
    pub(crate) sources: BTreeSet<String>,
}

pub(crate) struct Normalized {
    /// The type of each file that was asked for.
    pub(crate) roots: Vec<Digest>,
    pub(crate) types: Types,
    pub(crate) provenance: HashMap<Digest, Provenance>,
}

/// Normalises some files together, so that what they share is done once.
pub(crate) fn normalize(
    folder: &Folder,
    files: &[String],
    reserved_kinds: &BTreeSet<String>,
) -> Result<Normalized> {
    let sources = Sources::load(folder, files.iter().cloned());
    let mut expander = Expander::new(Places::new(&sources));
    let mut tops = Vec::new();
    for file in files {
        let unusable = |why: &str| Error::InvalidSchema { place: file.clone(), reason: why.into() };
        tops.push(expander.places.top(file).map_err(unusable)?);
    }
    expander.targets.extend(&tops);
    let twins = Twins::find(&mut expander, &tops)?;
    let mut builder = Builder::new(expander, twins);
    let roots = tops.iter().map(|top| builder.type_of(&[*top])).collect::<Result<Vec<_>>>()?;
    builder.finish()?;
    let mut definitions = Vec::new();
    for target in builder.expander.targets.clone() {
        definitions.extend(builder.existing_type_of(target)?.map(|ty| (ty, target)));
    }
    builder.finish()?;
    builder.save_policies(reserved_kinds)?;

    let (digests, types) = canonicalize(builder.nodes);
    let places = &builder.expander.places;
    let mut provenance: HashMap<_, Provenance> = HashMap::new();
    for (ty, place) in definitions {
        let known = provenance.entry(digests[ty]).or_default();
        known.names.extend(places.name(place).map(String::from));
        known.sources.insert(places.file(place).into());
    }
    // Every file has strings and numbers, so only a type with children is worth tracing to its own.
    for (ty, parts) in builder.origins {
        if !types[digests[ty]].children().is_empty() {
            let files = parts.iter().map(|part| places.file(*part).into());
            provenance.entry(digests[ty]).or_default().sources.extend(files);
        }
    }
    Ok(Normalized { roots: roots.into_iter().map(|ty| digests[ty]).collect(), types, provenance })
}
