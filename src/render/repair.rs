//! The damage in a conversation, and its mended copy.

use std::io;

use backtrail_agents::Diagnosis;
use backtrail_recorder::Repair;

use super::planted;
use crate::context::Context;
use crate::ui::{Ui, style, words};

/// How many findings of one kind get a line each.
const NAMED_PER_KIND: usize = 5;

pub(crate) fn write(ui: &mut Ui, context: &Context, repair: &Repair) -> io::Result<()> {
    let findings = &repair.diagnosis.findings;
    let mut unnamed = findings.omitted();
    for (at, finding) in findings.kept().iter().enumerate() {
        let alike = findings.kept()[..at].iter().filter(|other| other.code == finding.code);
        if alike.count() >= NAMED_PER_KIND {
            unnamed += 1;
            continue;
        }
        let place = format!("Line {}: ", finding.line);
        ui.line(&[(style::BAD, &place), (style::PLAIN, &format_args!("{}.", finding.message))])?;
    }
    if unnamed > 0 {
        let more = words::count(unnamed, "more place");
        ui.line(&[(style::FAINT, &format_args!("It is damaged in {more}."))])?;
    }
    ui.line(&[(style::STRONG, &verdict(repair))])?;
    repair.notices.iter().for_each(|notice| ui.note(notice));
    match &repair.copy {
        None => Ok(()),
        Some(copy) if copy.is_apart => {
            copy.notices.iter().for_each(|notice| ui.note(notice));
            let path = ui.path(&copy.transcript_path);
            ui.note(format_args!("Wrote the copy to {path}."));
            Ok(())
        }
        Some(copy) => planted::write(ui, context, copy, false),
    }
}

fn verdict(repair: &Repair) -> String {
    let Diagnosis { findings, turns, turns_lost, every_turn_fails, .. } = &repair.diagnosis;
    let (agent, all) = (repair.agent.display_name(), words::count(*turns, "turn"));
    let session = format!("session {}", words::session(&repair.session_id));
    let since = if repair.diagnosis.is_compacted { " since its last compaction" } else { "" };
    let loss = format!("{agent} would lose {turns_lost} of the {all} of {session}{since}");
    match (*turns_lost, *every_turn_fails) {
        _ if repair.is_sound() => format!("No damage in {session}, which has {all}{since}."),
        _ if findings.is_empty() => format!("{agent} has only a part of {session}: {all}{since}."),
        (0, false) => {
            format!("{agent} would lose no whole turn of {session}, which has {all}{since}.")
        }
        (0, true) => format!("In {session}, every new turn would fail."),
        (_, false) => format!("{loss}."),
        (_, true) => format!("{loss}, and every new turn would fail."),
    }
}
