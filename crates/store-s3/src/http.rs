//! Carries the client's requests.
//!
//! The transport that comes with `object_store` reads the process's environment, takes answers of
//! any size, and puts the body of a refusal into its error, where S3 echoes the session token.

use std::io::Read as _;
use std::sync::Arc;
use std::time::Duration;

use backtrail_fs::Environment;
use http_body_util::BodyExt as _;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use ureq::http::{Request, Response, StatusCode, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use crate::bucket::{CONCURRENCY, MAX_OBJECT_SIZE};
use crate::error::{Result, S3Error};
use crate::profile;
use crate::settings::{is_loopback, variable};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a connection may be silent.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a request may take, however steadily it trickles.
const TOTAL_TIMEOUT: Duration = Duration::from_secs(600);

/// An answer that asking again would not change.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Final {
    #[error("status {status} ({code})")]
    Refusal { status: StatusCode, code: String },
    #[error("the answer is too large")]
    TooLarge,
}

#[derive(Clone)]
pub(crate) struct Transport {
    agent: Agent,
    proxy: Option<Proxy>,
    /// Hosts, and their subdomains, that are reached without the proxy.
    direct: Arc<[String]>,
}

impl Transport {
    pub(crate) fn new(env: &Environment) -> Result<Self> {
        #[expect(
            deprecated,
            reason = "it lacks post-quantum key exchange, but is far less to build"
        )]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(crypto).root_certs(roots(env)?);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .user_agent(concat!("backtrail/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(CONCURRENCY)
            .max_idle_connections_per_host(CONCURRENCY)
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(IDLE_TIMEOUT))
            .timeout_per_write(Some(IDLE_TIMEOUT))
            .timeout_global(Some(TOTAL_TIMEOUT));
        let proxy = variable(env, &["https_proxy", "HTTPS_PROXY"]).map(Proxy::new).transpose();
        let invalid = |_| S3Error::InvalidSetting { name: "HTTPS_PROXY", reason: "is not a URL" };
        let direct = variable(env, &["no_proxy", "NO_PROXY"]).unwrap_or_default().split(',');
        let direct = direct.map(|host| host.trim().replace("*.", ".").to_ascii_lowercase());
        Ok(Self {
            agent: config.build().new_agent(),
            proxy: proxy.map_err(invalid)?,
            direct: direct.map(|host| host.trim_start_matches('.').to_owned()).collect(),
        })
    }

    fn proxy_for(&self, uri: &Uri) -> Option<Proxy> {
        let host = format!(".{}", uri.host()?.to_ascii_lowercase());
        let is_direct =
            self.direct.iter().any(|end| end == "*" || host.ends_with(&format!(".{end}")));
        let is_wanted = uri.scheme_str() == Some("https") && !is_loopback(uri) && !is_direct;
        self.proxy.clone().filter(|_| is_wanted)
    }

    fn exchange(&self, request: Request<&[u8]>) -> std::result::Result<HttpResponse, HttpError> {
        let proxy = self.proxy_for(request.uri());
        let sent = if request.method() == "PUT" {
            self.agent.run(self.agent.configure_request(request).proxy(proxy).build())
        } else {
            self.agent.run(self.agent.configure_request(request.map(drop)).proxy(proxy).build())
        };
        let (head, body) = sent.map_err(transient)?.into_parts();
        let mut bytes = Vec::new();
        body.into_reader().take(MAX_OBJECT_SIZE + 1).read_to_end(&mut bytes).map_err(transient)?;
        if bytes.len() as u64 > MAX_OBJECT_SIZE {
            return Err(HttpError::new(HttpErrorKind::Unknown, Final::TooLarge));
        }
        if !head.status.is_success() {
            let (status, code) = (head.status, error_code(&bytes));
            // The client knows these: no such key, a failed condition, and what is worth a retry.
            let is_expected =
                matches!(status.as_u16(), 304 | 404 | 408 | 409 | 412 | 429 | 500 | 502..);
            if !is_expected || code == "NoSuchBucket" {
                return Err(HttpError::new(
                    HttpErrorKind::Unknown,
                    Final::Refusal { status, code },
                ));
            }
            bytes = code.into_bytes();
        }
        Ok(Response::from_parts(head, bytes.into()))
    }
}

/// The proxy's address may hold a password.
impl std::fmt::Debug for Transport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> std::result::Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let (transport, body) = (self.clone(), body.collect().await?.to_bytes());
        let exchange = move || transport.exchange(Request::from_parts(head, &body));
        tokio::task::spawn_blocking(exchange).await.map_err(transient)?
    }
}

/// Asks the client to try again. That is safe for every request of this store: one that has taken
/// effect already either does the same again or fails its condition.
fn transient(error: impl std::error::Error + Send + Sync + 'static) -> HttpError {
    HttpError::new(HttpErrorKind::Request, error)
}

/// The one word of a refusal that is safe to show, such as `AccessDenied`.
fn error_code(body: &[u8]) -> String {
    let body = String::from_utf8_lossy(body);
    let code = body.split_once("<Code>").and_then(|(_, rest)| Some(rest.split_once("</Code>")?.0));
    let is_word = |code: &&str| code.len() <= 64 && code.bytes().all(|b| b.is_ascii_alphanumeric());
    code.filter(is_word).unwrap_or("no reason given").to_owned()
}

fn roots(env: &Environment) -> Result<RootCerts> {
    let name = "AWS_CA_BUNDLE";
    let Some(path) = env.get(name) else { return Ok(RootCerts::WebPki) };
    let bundle = profile::read(path.into())?;
    let certificates = ureq::tls::parse_pem(&bundle).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    match certificates.collect::<Vec<_>>().as_slice() {
        [] => Err(S3Error::InvalidSetting { name, reason: "names no file with a PEM certificate" }),
        certificates => Ok(RootCerts::new_with_certs(certificates)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_for_encrypted_requests_to_other_hosts() {
        let env = [("HTTPS_PROXY", "http://proxy.test:3128"), ("NO_PROXY", "a.test, *.B.test")];
        let transport = Transport::new(&Environment::from_iter(env)).unwrap();
        let is_proxied = |url: &str| transport.proxy_for(&url.parse().unwrap()).is_some();
        assert!(["https://s3.test", "https://data.test"].into_iter().all(is_proxied));
        let direct = ["http://s3.test", "https://[::1]:9", "https://a.test", "https://x.b.test"];
        assert!(!direct.into_iter().any(is_proxied));
    }
}
