//! What must hold for any bytes that Backtrail's parsers are given. `fuzz/run` looks for exceptions.

#![expect(clippy::unwrap_used, reason = "a panic is what a target reports")]

mod agents;
mod checkpoint;
mod redactor;
mod schema;
mod transcript;

/// One parser, with its promises.
pub struct Target {
    /// What it is called, and its folder in `fuzz/seeds`.
    pub name: &'static str,
    /// Panics if a promise is broken.
    pub run: fn(&[u8]),
}

/// All of them.
pub static TARGETS: [Target; 6] = [
    Target { name: "checkpoint", run: checkpoint::read },
    Target { name: "dialects", run: agents::read_transcript },
    Target { name: "lines", run: transcript::read },
    Target { name: "payloads", run: agents::read_payloads },
    Target { name: "redactor", run: redactor::redact },
    Target { name: "schema", run: schema::normalize },
];

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use backtrail_fs::list_dir;

    use super::*;

    fn run_all(target: &Target, path: &Path) -> usize {
        if path.is_dir() {
            return list_dir(path).unwrap().iter().map(|path| run_all(target, path)).sum();
        }
        (target.run)(&fs::read(path).unwrap());
        1
    }

    #[test]
    fn every_target_has_seeds_and_passes_them() {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds");
        for target in &TARGETS {
            assert!(run_all(target, &seeds.join(target.name)) > 0, "{}", target.name);
        }
    }
}
