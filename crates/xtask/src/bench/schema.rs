//! Whether `schema check` grows in proportion to the history that it checks.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use backtrail_testkit::{Sandbox, run};
use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::meter::{self, median};
use super::table::{Figure, Row, Target};
use crate::Result;

const ROUNDS: usize = 21;
const TYPES_FOR_A_ROOT: usize = 10;

pub(super) fn measure(binary: &Path) -> Result<Vec<Row>> {
    let histories = [History::record(binary, 200)?, History::record(binary, 20)?];
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (history, times) in histories.iter().zip(&mut times) {
            times.push(history.time_check()?);
        }
    }
    histories.iter().try_for_each(History::check_that_a_change_is_seen)?;
    let [measured, baseline] = times.map(|times| Figure::Time(median(times)));
    Ok(vec![Row {
        work: "`schema check` on 200 roots that share 2,000 recursive types".into(),
        measured,
        against: "a tenth of each",
        baseline,
        target: Target::Ratio(12.0),
    }])
}

struct History<'a> {
    binary: &'a Path,
    sandbox: Sandbox,
    roots: usize,
}

impl<'a> History<'a> {
    fn record(binary: &'a Path, roots: usize) -> Result<Self> {
        let history = Self { binary, sandbox: Sandbox::new(), roots };
        fs::create_dir_all(history.sandbox.path("schemas/roots"))?;
        history.write_types("string")?;
        for root in 0..roots {
            let body = format!("../types.json#/$defs/T{}", root * TYPES_FOR_A_ROOT);
            let schema = json!({"type": "object", "properties": {"data": {"$ref": body}}});
            history.write(&format!("schemas/roots/root-{root}.json"), &schema)?;
        }
        let prose = json!({"summary": "Types.", "compatibility": "New.", "verification": "None."});
        history.write("prose.json", &json!({"en": prose}))?;
        run(&mut history.schema(&["baseline", "2026-01-10-initial", "--prose", "prose.json"]))
            .success();
        Ok(history)
    }

    fn write(&self, path: &str, value: &Value) -> Result<()> {
        Ok(fs::write(self.sandbox.path(path), value.to_string())?)
    }

    /// Each type differs from all others, and leads to the next and to two more. So every root
    /// reaches every type.
    fn write_types(&self, first_leaf: &str) -> Result<()> {
        let (count, mut rng) = (self.roots * TYPES_FOR_A_ROOT, Rng::with_seed(1));
        let link = |to: usize| json!({"$ref": format!("#/$defs/T{}", to % count)});
        let define = |number: usize| {
            let properties = json!({
                format!("field{number}"): {"type": if number == 0 { first_leaf } else { "string" }},
                "next": link(number + 1),
                "parent": {"anyOf": [link(rng.usize(..count)), {"type": "null"}]},
                "children": {"type": "array", "items": link(rng.usize(..count))},
            });
            (format!("T{number}"), json!({"type": "object", "properties": properties}))
        };
        self.write("schemas/types.json", &json!({"$defs": Map::from_iter((0..count).map(define))}))
    }

    fn schema(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(self.sandbox.root(), self.binary);
        command.arg("schema").args(args);
        command
    }

    fn time_check(&self) -> Result<Duration> {
        let cost = meter::cost(|| {
            assert!(self.schema(&["check"]).stdout(Stdio::null()).status()?.success());
            Ok(())
        })?;
        Ok(cost.blocking)
    }

    fn check_that_a_change_is_seen(&self) -> Result<()> {
        self.write_types("integer")?;
        let report: Value =
            serde_json::from_str(&run(&mut self.schema(&["check", "--json"])).stdout)?;
        assert_eq!(report["roots"].as_array().map(Vec::len), Some(self.roots));
        Ok(())
    }
}
