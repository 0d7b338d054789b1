//! One module for each part of the viewer: it reads a request's parameters, asks the recorder, and
//! fills a template.

mod blame;
mod commits;
mod controls;
mod failure;
mod files;
mod search;
mod session;
mod sessions;
mod stats;
mod visit;

use std::time::Duration;

use askama::Template;
use axum::http::StatusCode;
use backtrail_recorder::{Recorder, describe};
use backtrail_words as words;

use self::failure::Failure;
use self::visit::Visit;
use crate::html::Html;
use crate::parts::frame::PageFrame;
use crate::parts::view::{Reach, View};
use crate::server::{Params, Reply, Site};

/// How long a page waits for a running worker.
const PATIENCE: Duration = Duration::from_secs(2);

type Route = fn(&Visit) -> Result<Answer, Failure>;

enum Answer {
    Page { title: String, body: Html },
    Image(backtrail_agents::Image),
}

impl Answer {
    fn page(title: &str, body: &impl Template) -> Result<Self, Failure> {
        Ok(Self::Page { title: words::cut(title, 100), body: Html::of(body) })
    }
}

/// A page's tab, how much it shows, and what makes it.
fn route(page: &str) -> Option<(&'static str, Reach, Route)> {
    use Reach::{Excerpts, Whole};
    Some(match page {
        "" => ("Sessions", Excerpts, sessions::list),
        "session" => ("Sessions", Excerpts, session::turns),
        "subagent" => ("Sessions", Excerpts, session::subagent),
        "message" => ("Sessions", Whole, session::message),
        "changes" => ("Sessions", Whole, session::changes),
        "image" => ("Sessions", Whole, session::image),
        "commits" => ("Commits", Excerpts, commits::list),
        "commit" => ("Commits", Excerpts, commits::one),
        "review" => ("Commits", Excerpts, commits::range),
        "files" => ("Files", Excerpts, files::list),
        "blame" => ("Files", Excerpts, blame::file),
        "why" => ("Files", Excerpts, blame::line),
        "search" => ("Search", Excerpts, search::hits),
        "stats" => ("Stats", Excerpts, stats::charts),
        _ => return None,
    })
}

/// Makes a page from what is on record now.
pub(crate) fn answer(site: &Site, page: &str, params: &Params) -> Reply {
    let (route, mut warnings) = (route(page), Vec::new());
    let made = match route {
        Some((_, reach, route)) => visit(site, params, reach, route, &mut warnings),
        None => Err(Failure::absent("there is no such page")),
    };
    let (status, title, body) = match made {
        Ok(Answer::Page { title, body }) => (StatusCode::OK, title, body),
        Ok(Answer::Image(image)) => {
            return Reply {
                status: StatusCode::OK,
                media_type: image.media_type,
                body: image.bytes,
            };
        }
        Err(failure) => failure.page(),
    };
    let repository = site.work_tree.file_name().unwrap_or_default().to_string_lossy();
    let (tab, warnings) = (route.map_or("", |(tab, ..)| tab), &warnings);
    let frame = PageFrame { title: &title, repository: &repository, tab, warnings, body: &body };
    let body = Html::of(&frame).finish().into_owned().into();
    Reply { status, media_type: "text/html; charset=utf-8", body }
}

fn visit(
    site: &Site,
    params: &Params,
    reach: Reach,
    route: Route,
    warnings: &mut Vec<String>,
) -> Result<Answer, Failure> {
    let recorder = Recorder::open(&site.env, &site.work_tree)?;
    if !recorder.is_caught_up().unwrap_or(false) {
        let reason = match recorder.catch_up(PATIENCE) {
            Ok(0) => None,
            Ok(waiting) => Some(format!("{} not done yet", words::count(waiting, "job"))),
            Err(error) => Some(describe(&error)),
        };
        let warning = |why| format!("This may be out of date: {why}. `backtrail status` says why.");
        warnings.extend(reason.map(warning));
    }
    recorder.with_index(&|_, _| {}, |index| {
        let view = View::new(reach, &site.zone);
        match route(&Visit { recorder: &recorder, index, params, view }) {
            // This may be damage to the index, which is then built anew.
            Err(Failure::Recorder(error)) => Err(error),
            other => Ok(other),
        }
    })?
}
