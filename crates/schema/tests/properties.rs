//! What holds for random schemas. `BACKTRAIL_SCHEMA_SEEDS` sets how many are tried.

use backtrail_schema::Inventory;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::desk::{Desk, INITIAL, digest, draft, inventory, items};
use crate::random;

fn seeds(usual: u64) -> impl Iterator<Item = (u64, Rng)> {
    let count =
        std::env::var("BACKTRAIL_SCHEMA_SEEDS").map_or(usual, |count| count.parse().unwrap());
    (0..count).map(|seed| (seed, Rng::with_seed(seed)))
}

#[test]
fn renaming_reordering_inlining_and_unrolling_never_change_a_digest() {
    for (seed, mut rng) in seeds(200) {
        let root = random::root(&mut rng);
        let mut respelled = root.clone();
        (0..8).for_each(|_| random::respell(&mut rng, &mut respelled));
        assert_eq!(digest(&root), digest(&respelled), "seed {seed}: {root} and {respelled}");
    }
}

#[test]
fn whatever_is_written_is_read_back_and_passes() {
    for (seed, mut rng) in seeds(40) {
        let desk = Desk::new(json!({}));
        ["one", "two"].iter().for_each(|key| desk.root(key, random::root(&mut rng)));
        desk.schemas.baseline(&draft(INITIAL)).unwrap();
        desk.schemas.check().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let (read, current) =
            (Inventory::read(desk.path("")).unwrap(), desk.schemas.inventory().unwrap());
        assert_eq!(read.compare(&current).changes, [], "seed {seed}");
    }
}

/// The values have no key that their schema leaves open and that is declared later, and the unions
/// are not exclusive. Those are the two limits of the promise.
#[test]
fn a_change_that_needs_no_review_keeps_every_valid_value_valid() {
    let (mut passed_values, mut caught) = (0, 0);
    for (seed, mut rng) in seeds(1000) {
        let before = random::root(&mut rng);
        let mut after = before.clone();
        (0..rng.u8(1..3)).for_each(|_| random::edit(&mut rng, &mut after));
        let comparison = inventory(&json!({}), &before).compare(&inventory(&json!({}), &after));
        let [old, new] = [&before, &after].map(|root| jsonschema::draft202012::new(root).unwrap());
        let values = (0..30).map(|_| random::value(&mut rng, &before, &before, 6));
        let values: Vec<Value> = values.filter(|value| old.is_valid(value)).collect();
        let broken = values.iter().find(|value| !new.is_valid(value));
        if comparison.requires_compatibility_review() {
            caught += usize::from(broken.is_some());
        } else {
            assert_eq!(
                broken,
                None,
                "seed {seed}: {:?} from {before} to {after}",
                items(&comparison)
            );
            passed_values += if comparison.changes.is_empty() { 0 } else { values.len() };
        }
    }
    assert!(passed_values > 1000 && caught > 30, "too little was tried: {passed_values}, {caught}");
}

#[test]
fn damage_to_a_root_or_a_snapshot_gives_an_error_or_a_result_but_no_panic() {
    fn damage(rng: &mut Rng, value: &mut Value) {
        let children: Vec<_> = match value {
            Value::Array(items) => items.iter_mut().collect(),
            Value::Object(entries) => entries.values_mut().collect(),
            _ => Vec::new(),
        };
        match rng.choice(children).filter(|_| rng.u8(..8) > 0) {
            Some(child) => damage(rng, child),
            None => {
                let odd = [
                    json!(null),
                    json!([]),
                    json!({}),
                    json!("#"),
                    json!(-1),
                    json!([[]]),
                    json!({"$ref": "#"}),
                    json!({"union": []}),
                ];
                *value = rng.choice(odd).unwrap();
            }
        }
    }
    let mut refused = 0;
    for (seed, mut rng) in seeds(150) {
        let desk = Desk::new(json!({}));
        desk.root("r", random::root(&mut rng));
        desk.schemas.generate().unwrap();
        let sound = desk.schemas.inventory().unwrap();
        ["roots/r.json", "inventory.json"]
            .iter()
            .for_each(|file| desk.edit_json(file, |it| damage(&mut rng, it)));
        refused += usize::from(desk.schemas.inventory().is_err());
        if let Some(read) = Inventory::read(desk.path("")).ok().and_then(|read| read.digest("r")) {
            assert_eq!(Some(read), sound.digest("r"), "seed {seed}");
        }
    }
    assert!(refused > 30, "{refused}");
}
