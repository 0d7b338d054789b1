use std::fs;
use std::path::Path;

/// Fails if a file in a crate's `tests` directory is not a module of its `main.rs`.
///
/// Each crate has one test binary, so such a file would silently never run.
pub fn assert_every_test_file_is_listed(manifest_dir: &str) {
    let dir = Path::new(manifest_dir).join("tests");
    let main = fs::read_to_string(dir.join("main.rs")).expect("the crate has a tests/main.rs");
    for path in backtrail_fs::list_dir(&dir).expect("the tests directory is readable") {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(module) = name.strip_suffix(".rs").filter(|module| *module != "main") {
            assert!(main.contains(&format!("mod {module};")), "tests/main.rs leaves out {name}");
        }
    }
}
