//! Who may ask.
//!
//! The token is the first part of the path. A cookie would also go to every other local port.

use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use subtle::ConstantTimeEq as _;

use super::Reply;

/// Gives the name of the page that a request is for, or else the refusal.
pub(super) fn admit<'a>(request: &'a Parts, token: &str) -> Result<&'a str, Reply> {
    let hosts: Vec<_> = request.headers.get_all(header::HOST).iter().collect();
    let is_named = matches!(hosts[..], [host] if host.to_str().is_ok_and(is_loopback));
    if !is_named || request.uri.host().is_some_and(|host| !is_loopback(host)) {
        return Err(Reply::text(StatusCode::FORBIDDEN, "The host must be 127.0.0.1 or localhost."));
    }
    let path = request.uri.path().strip_prefix('/').and_then(|path| path.split_once('/'));
    let path = path.filter(|(given, _)| given.as_bytes().ct_eq(token.as_bytes()).into());
    let Some((_, page)) = path else {
        let text = "Open the whole address that `backtrail ui` printed. It is new at each start.";
        return Err(Reply::text(StatusCode::FORBIDDEN, text));
    };
    if ![Method::GET, Method::HEAD].contains(&request.method) {
        return Err(Reply::text(StatusCode::METHOD_NOT_ALLOWED, "The viewer only reads."));
    }
    Ok(page)
}

/// Any other name may be a site's that now resolves to this machine. A tunnel may change the port.
fn is_loopback(host: &str) -> bool {
    let split = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = split.map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|known| known.eq_ignore_ascii_case(name))
}
