use std::fs;

use backtrail_schema::{Directory, Inventory};
use serde_json::Value;

/// A schema is refused, or else its inventory reads back as it was written.
pub(crate) fn normalize(input: &[u8]) {
    if serde_json::from_slice::<Value>(input).is_err() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let (root, schemas) = (folder.path().join("roots/r.json"), Directory::new(folder.path()));
    fs::create_dir(folder.path().join("roots")).unwrap();
    fs::write(root, input).unwrap();
    let Ok(current) = schemas.inventory() else { return };
    schemas.generate().unwrap();
    assert_eq!(Inventory::read(folder.path()).unwrap().compare(&current).changes, []);
}
