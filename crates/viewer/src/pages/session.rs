//! A session, and the pages that have the rest of what it shows in part.

use askama::Template;
use backtrail_recorder::SessionTurn;
use backtrail_search::{Outline, Session, Turn};
use jiff::Timestamp;

use super::{Answer, Failure, Visit};
use crate::html::{Html, Link};
use crate::parts::figures;
use crate::parts::session::SessionSheet;
use crate::parts::turn::{Address, PAGE_WEIGHT, Turns};

/// How many turns a page has, however short they are.
const MAX_TURNS: usize = 8;
/// How many prompts the outline has on either side of the page's first.
const OUTLINE_REACH: usize = 300;

#[derive(Template)]
#[template(path = "pages/detail.html")]
struct DetailPage<'a> {
    title: &'a str,
    back: Link,
    back_label: String,
    body: Html,
}

/// A part of another page, on its own.
pub(super) fn detail(title: &str, back: Link, label: &str, body: Html) -> Result<Answer, Failure> {
    Answer::page(title, &DetailPage { title, back, back_label: label.into(), body })
}

fn open(visit: &Visit) -> Result<(Session, Outline), Failure> {
    let session = visit.recorder.indexed_session(visit.index, &visit.required::<String>("id")?)?;
    let outline = visit.index.outline(&session)?;
    Ok((session, outline))
}

pub(super) fn turns(visit: &Visit) -> Result<Answer, Failure> {
    let (Visit { recorder, index, view, .. }, (session, outline)) = (visit, open(visit)?);
    let mut first = 0;
    if let Some(number) = visit.optional("turn")? {
        SessionTurn::new(&session, &outline, number)?;
        first = outline.turns.partition_point(|turn| turn.number < number);
    }
    let (all, mut turns) = (&outline.turns, Turns::new(recorder, view, &session, &outline)?);
    let listed = first.saturating_sub(OUTLINE_REACH)..all.len().min(first + OUTLINE_REACH);
    let spent = figures::by_session(recorder, index, view, Some(session.started_at))?;
    let mut sheet = SessionSheet::new(view, &turns, &all[listed.clone()], spent.get(&session.id));
    let link = |turn: &Turn| Link::turn(&session.id, turn.number);
    let link_at = |at: Option<usize>| at.and_then(|at| all.get(at)).map(link).unwrap_or_default();
    sheet.beyond = [listed.start.checked_sub(1), Some(listed.end)].map(link_at);
    let sessions = index.sessions()?;
    let place = sessions.iter().position(|it| it.id == session.id).unwrap_or(0);
    let neighbour = |at: Option<usize>| Some(Link::session(&sessions.get(at?)?.id));
    sheet.neighbours =
        [place.checked_sub(1), Some(place + 1)].map(|at| neighbour(at).unwrap_or_default());

    let (mut focus, mut from) = (None, visit.optional("from")?.unwrap_or(0));
    if let Some((turn, time)) = all.get(first).zip(sought(visit)?) {
        let found = turns.locate(turn, time)?;
        (focus, from) = (Some(found.0), found.1);
    }
    sheet.previous = link_at(if from > 0 { Some(first) } else { first.checked_sub(1) });
    let mut weight = 0;
    for (count, turn) in all[first..].iter().enumerate() {
        if count == MAX_TURNS || weight > PAGE_WEIGHT {
            sheet.next = link(turn);
            break;
        }
        let from = if count == 0 { from } else { 0 };
        let mut window = turns.window(turns.address(turn, None), from, PAGE_WEIGHT)?;
        if from > 0 && window.messages.is_empty() {
            return Err(Failure::absent(format!("turn {} is not so long", turn.number)));
        }
        window.focus = focus.take();
        let shown = turns.turn(turn, &window)?;
        weight += shown.len() / 2;
        sheet.turns.push(&shown);
        if let Some(next) = window.next {
            sheet.next = link(turn).with("from", next);
            sheet.end_of_turn = link(turn).with("time", "end");
            break;
        }
    }
    Answer::page(&turns.title(), &sheet)
}

/// The time of the message that the page is to open at.
fn sought(visit: &Visit) -> Result<Option<Timestamp>, Failure> {
    if visit.text("time") == "end" { Ok(Some(Timestamp::MAX)) } else { visit.optional("time") }
}

/// A page with something from one turn.
fn of_turn(
    visit: &Visit,
    show: impl FnOnce(&mut Turns, Address) -> Result<Html, Failure>,
) -> Result<Answer, Failure> {
    let ((session, outline), call) = (open(visit)?, visit.optional::<String>("call")?);
    let turn = SessionTurn::new(&session, &outline, visit.required("turn")?)?.turn;
    let mut turns = Turns::new(visit.recorder, &visit.view, &session, &outline)?;
    let address = turns.address(turn, call.as_deref());
    let (back, label) = (Link::turn(&session.id, turn.number), format!("Turn {}", turn.number));
    detail(&turns.title(), back, &label, show(&mut turns, address)?)
}

pub(super) fn message(visit: &Visit) -> Result<Answer, Failure> {
    of_turn(visit, |turns, address| {
        let mut window = turns.window(address, visit.required("at")?, 0)?;
        if window.messages.is_empty() {
            return Err(Failure::absent("there is no such message"));
        }
        window.focus = Some(window.from);
        Ok(turns.messages(address, &window)?)
    })
}

pub(super) fn subagent(visit: &Visit) -> Result<Answer, Failure> {
    visit.required::<String>("call")?;
    of_turn(visit, |turns, address| {
        let window = turns.window(address, visit.optional("from")?.unwrap_or(0), PAGE_WEIGHT)?;
        Ok(turns.subagent(address, &window)?)
    })
}

pub(super) fn changes(visit: &Visit) -> Result<Answer, Failure> {
    of_turn(visit, |turns, address| Ok(turns.changes(address.turn, visit.optional("file")?)?))
}

pub(super) fn image(visit: &Visit) -> Result<Answer, Failure> {
    let (session, outline) = open(visit)?;
    let turn = SessionTurn::new(&session, &outline, visit.required("turn")?)?;
    let images = visit.recorder.turn_images_until(turn, visit.required("line")?)?;
    let found = images.all.into_iter().nth(visit.required("at")?);
    found.map(|it| Answer::Image(it.image)).ok_or_else(|| Failure::absent("there is no such image"))
}
