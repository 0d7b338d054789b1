//! The viewer's server: read-only, on loopback, and closed to anybody without its token.

mod guard;
mod params;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::Response;
use backtrail_fs::{Environment, random_hex};
use jiff::tz::TimeZone;

pub(crate) use self::params::Params;
use crate::parts::frame::STYLE;
use crate::{Error, Result, pages};

/// How many pages are made at a time.
const WORKERS: usize = 4;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Every response has these.
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("allow", "GET, HEAD"),
];

const ASSETS: [(&str, &str, &str); 3] = [
    ("viewer.css", "text/css; charset=utf-8", STYLE),
    ("viewer.js", "text/javascript; charset=utf-8", include_str!("../../assets/viewer.js")),
    ("icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg")),
];

/// A viewer that has its port, and answers once it is told to [serve](Self::serve).
pub struct Viewer {
    listener: TcpListener,
    port: u16,
    site: Arc<Site>,
}

/// What every request starts from.
pub(crate) struct Site {
    pub(crate) env: Environment,
    pub(crate) work_tree: PathBuf,
    pub(crate) zone: TimeZone,
    token: String,
}

/// A response, but for the headers that all have.
pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) media_type: &'static str,
    pub(crate) body: Vec<u8>,
}

impl Viewer {
    /// Listens on a port of the loopback address, or with 0 on any that is free.
    pub fn bind(env: &Environment, work_tree: &Path, zone: TimeZone, port: u16) -> Result<Self> {
        let refused = |source| Error::Listen { port, source };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(refused)?;
        let port = listener.local_addr().map_err(refused)?.port();
        let (env, work_tree, token) = (env.clone(), work_tree.into(), random_hex::<16>());
        Ok(Self { listener, port, site: Arc::new(Site { env, work_tree, zone, token }) })
    }

    /// The address of the first page. Whoever has it can read all that is recorded.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.site.token)
    }

    /// Answers requests until the process ends.
    pub fn serve(self) -> Result<()> {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().max_blocking_threads(WORKERS).build();
        let routes = Router::new().fallback(answer).with_state(self.site);
        let serve = async {
            self.listener.set_nonblocking(true)?;
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, routes).await
        };
        runtime.and_then(|runtime| runtime.block_on(serve)).map_err(Error::Serve)
    }
}

async fn answer(State(site): State<Arc<Site>>, request: Request) -> Response {
    let (request, _) = request.into_parts();
    let page = match guard::admit(&request, &site.token) {
        Ok(page) => page.to_owned(),
        Err(refusal) => return refusal.into_response(false),
    };
    if let Some((_, media_type, text)) = ASSETS.into_iter().find(|(name, ..)| *name == page) {
        // The token in their address lasts no longer than this program runs.
        return Reply { status: StatusCode::OK, media_type, body: text.into() }.into_response(true);
    }
    let params = Params::parse(request.uri.query().unwrap_or_default());
    let made = tokio::task::spawn_blocking(move || pages::answer(&site, &page, &params)).await;
    let bug = |_| Reply::text(StatusCode::INTERNAL_SERVER_ERROR, "Backtrail has a bug here.");
    made.unwrap_or_else(bug).into_response(false)
}

impl Reply {
    fn text(status: StatusCode, text: &str) -> Self {
        Self { status, media_type: "text/plain; charset=utf-8", body: format!("{text}\n").into() }
    }

    fn into_response(self, may_be_kept: bool) -> Response {
        let mut response = Response::new(Body::from(self.body));
        *response.status_mut() = self.status;
        let keeping = if may_be_kept { "private, max-age=86400" } else { "no-store" };
        let own = [(header::CONTENT_TYPE, self.media_type), (header::CACHE_CONTROL, keeping)];
        let shared = HEADERS.map(|(name, value)| (HeaderName::from_static(name), value));
        for (name, value) in own.into_iter().chain(shared) {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }
}
