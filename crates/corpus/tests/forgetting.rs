use std::thread;

use backtrail_corpus::{CaptureOptions, Error, Holdings, Home, SourceLine};

use crate::fixture::{Fixture, any_file_holds, lines};

#[test]
fn a_forgotten_session_leaves_nothing_and_is_refused_by_every_lane() {
    let mut fixture = Fixture::new().with_refusing_rule();
    for (id, word) in [("session-10", "kept"), ("session-1", "quokka")] {
        fixture.session.id = id.into();
        fixture.rewrite(format!("\"{word}\"\n\"{word} tripwire\"\n"));
        fixture.capture();
        fixture.rewrite(format!("[\"{word}\"]\n"));
        fixture.capture();
        fixture.append(format!("\"{word} again\"\n"));
        fixture.stage().unwrap();
    }
    let (home, lane) = (Home::locate(&fixture.repo.sandbox().env()).unwrap(), &fixture.lane);
    let all = Some(Holdings { generations: 2, raw_files: 2 });
    assert_eq!(lane.holdings("session-1").unwrap(), all);

    assert!(any_file_holds(home.path(), "quokka"));
    home.mark_forgotten("session-1").unwrap();
    lane.remove("session-1").unwrap();
    let other = fixture.repo.sandbox().init_repo("other");
    for lane in [lane, &crate::fixture::resolve(&other)] {
        let Fixture { session, sources, .. } = &fixture;
        assert!(matches!(lane.stage(session, sources), Err(Error::Forgotten { .. })));
        let captured = lane.capture(session, sources, fixture.options());
        assert!(matches!(captured, Err(Error::Forgotten { .. })));
    }
    assert!(!any_file_holds(home.path(), "quokka"));
    assert_eq!(lane.holdings("session-1").unwrap(), None);
    assert_eq!(lane.holdings("session-10").unwrap(), all);
    assert_eq!(home.forgotten().unwrap(), ["session-1"]);
    assert!(matches!(home.mark_forgotten("../x"), Err(Error::UnsafeName { .. })));
}

#[test]
fn a_capture_that_is_under_way_is_waited_for() {
    let fixture = Fixture::new();
    fixture.append(lines(0..3));
    let home = Home::locate(&fixture.repo.sandbox().env()).unwrap();
    thread::scope(|scope| {
        let mut forget = |line: SourceLine<'_>, _: &mut bool| {
            if line.offset == 0 {
                home.mark_forgotten("session-1").unwrap();
                scope.spawn(|| fixture.lane.remove("session-1").unwrap());
            }
            None
        };
        let options = CaptureOptions { filter: Some(&mut forget), ..fixture.options() };
        assert!(fixture.capture_with(options).grew);
    });
    assert!(!any_file_holds(home.path(), "some words"));
}
