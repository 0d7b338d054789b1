//! What to call a session.

use backtrail_recorder::CommitLink;
use backtrail_search::{Outline, Session};
use backtrail_words as words;

const WIDTH: usize = 90;
/// What Claude Code puts before a plan that it is told to carry out.
const PLAN_OPENING: &str = "Implement the following plan:";

/// A session's own title, unless that says nothing, as "hi" does. Then it is its first prompt that
/// says more, or the subject of its first commit.
pub(crate) fn title(session: &Session, outline: &Outline, commit: Option<&CommitLink>) -> String {
    let prompts = outline.turns.iter().filter_map(|turn| turn.prompt.as_deref());
    let said = session.title.as_deref().into_iter().chain(prompts).map(essence);
    let mut said = said.filter(|text| !text.is_empty());
    let best = said.clone().find(|text| is_telling(text));
    let best = best.or(commit.map(|commit| &*commit.subject)).or_else(|| said.next());
    best.map_or_else(
        || format!("Session {}", words::session(&session.id)),
        |it| words::cut(it, WIDTH),
    )
}

/// A prompt, or the heading of the plan that it holds.
pub(super) fn essence(text: &str) -> &str {
    let Some(plan) = text.strip_prefix(PLAN_OPENING) else { return text.trim() };
    let heading = plan.trim_start_matches([' ', '#']);
    heading.split(" #").next().unwrap_or(heading).trim()
}

/// Not every language has spaces, so it goes by bytes. A bare command says nothing, however long.
fn is_telling(text: &str) -> bool {
    text.len() >= 12 && (!text.starts_with('/') || text.contains(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_is_called_by_its_heading() {
        assert_eq!(essence("Implement the following plan: # Add tax ## Context So"), "Add tax");
        assert_eq!(essence(" Fix #12 "), "Fix #12");
    }

    #[test]
    fn a_greeting_or_a_bare_command_is_no_title() {
        let texts = ["hi", "/systematic-debugging", "/review the cart", "修复购物车"];
        assert_eq!(texts.map(is_telling), [false, false, true, true]);
    }
}
