use std::sync::LazyLock;

use backtrail_agents::all;
use backtrail_redact::{Format, PersonalData, Redactor};
use bstr::ByteSlice as _;
use serde_json::Value;

static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    Redactor::builder().home("/home/dev").personal_data([PersonalData::Email]).build()
});

/// No line is added, valid JSON stays valid, and redacting twice changes nothing.
pub(crate) fn redact(input: &[u8]) {
    let places = all()[input.len() % all().len()].places();
    for format in [Format::Text, Format::JsonLines(places)] {
        let (mut first, mut second) = (REDACTOR.stream(format), REDACTOR.stream(format));
        for line in input.split_str("\n") {
            let Ok(once) = first.line(line) else { break };
            assert!(!once.contains(&b'\n'));
            let is_json = |bytes| serde_json::from_slice::<Value>(bytes).is_ok();
            assert!(matches!(format, Format::Text) || !is_json(line) || is_json(&once));
            assert_eq!(second.line(&once).unwrap().as_bstr(), once.as_bstr());
        }
    }
}
