//! Seeded changes to page tokens and to the names of detached directories.

use std::fs;
use std::time::UNIX_EPOCH;

use backtrail_journal::{DeleteStatus, ListStatus, Page, Revision};
use fastrand::Rng;

use super::fixture::Fixture;

/// Inserts, removes or replaces a few characters of `text`, or cuts it short.
fn mutate(rng: &mut Rng, text: &str) -> String {
    let alphabet: Vec<char> = "0123456789abcdefABFv+-_ é".chars().collect();
    let mut chars: Vec<char> = text.chars().collect();
    for _ in 0..rng.usize(1..3) {
        // The start has the most structure.
        let reach = if rng.bool() { chars.len().min(8) } else { chars.len() };
        let (at, new) = (rng.usize(..=reach), alphabet[rng.usize(..alphabet.len())]);
        match rng.u8(..7) {
            0 => chars.truncate(at),
            1 | 2 if at < chars.len() => drop(chars.remove(at)),
            3 | 4 if at < chars.len() => chars[at] = new,
            _ => chars.insert(at, new),
        }
    }
    chars.into_iter().collect()
}

#[test]
fn any_change_to_a_token_is_stale() {
    let (fixture, mut rng) = (Fixture::new(), Rng::with_seed(1));
    (0..3).for_each(|n| fixture.plant(&format!("s{n}"), UNIX_EPOCH));
    let token = |size| fixture.partition.list(&Page::default().with_size(size)).next.unwrap();
    let good = token(1).to_string();
    assert_eq!(good.len(), token(2).to_string().len());
    let page = |text: &str| Page::default().with_token(text.parse().ok());
    for text in (0..1000).map(|_| mutate(&mut rng, &good)).chain([good.clone()]) {
        let expected = if text == good { ListStatus::Ok } else { ListStatus::Stale };
        assert_eq!(fixture.partition.list(&page(&text)).status, expected, "{text}");
    }
    assert_eq!(fixture.workspace("other").partition.list(&page(&good)).status, ListStatus::Stale);
}

#[test]
fn a_revision_has_one_spelling() {
    let (good, mut rng) = (Fixture::new().publish("one").to_string(), Rng::with_seed(2));
    for text in (0..1000).map(|_| mutate(&mut rng, &good)) {
        let is_hex = text.len() == 64 && text.chars().all(|c| "0123456789abcdef".contains(c));
        let parsed = text.parse::<Revision>().ok().map(|revision| revision.to_string());
        assert_eq!(parsed, is_hex.then_some(text));
    }
}

#[test]
fn any_id_is_read_back_from_its_detached_name_and_no_other_name_is_accepted() {
    let mut rng = Rng::with_seed(3);
    for length in [1, 2, 9, 10, 65, 99, 100, 128] {
        let fixture = Fixture::new();
        let name: String = (0..length).map(|_| ['-', '-', '1', 'a', '_'][rng.usize(..5)]).collect();
        let revision = fixture.half_delete(&name, "delete.remove.directory");
        fixture.assert_hidden_and_reserved(&name);

        let good = format!("{length}-{name}-{revision}");
        let path = |rest: &str| fixture.path(&format!(".deleting-{rest}"));
        for bad in (0..8).map(|_| mutate(&mut rng, &good)).filter(|bad| *bad != good) {
            fs::rename(path(&good), path(&bad)).unwrap();
            let status = fixture.partition.list(&Page::default()).status;
            assert_eq!(status, ListStatus::StoreUnsafe, "{bad}");
            fs::rename(path(&bad), path(&good)).unwrap();
        }
        assert_eq!(fixture.delete(&name, &revision), DeleteStatus::Deleted);
    }
}
