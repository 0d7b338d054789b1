//! Ties a session to the model that it was held with.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::{Error, Result};

/// Where a session's requests go. It has no place for a key, so rotating one changes nothing.
///
/// ```
/// # use backtrail_journal::{Options, Provider};
/// let provider = Provider::new("work", "openai", "gpt-5").endpoint("https://llm.example/v1");
/// let options = Options::new("my-agent").provider(provider);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Provider {
    id: String,
    kind: String,
    model: String,
    endpoint: String,
    deployment: String,
    api: String,
}

impl Provider {
    /// Takes the name that the user knows it by, the kind of service, and the model.
    pub fn new(id: &str, kind: &str, model: &str) -> Self {
        let (endpoint, deployment, api) = Default::default();
        Self { id: id.into(), kind: kind.into(), model: model.into(), endpoint, deployment, api }
    }

    /// Sets the URL. Its user, password, query and fragment do not count, since they may hold a
    /// key; nor do a default port, a final slash and the case of the host.
    pub fn endpoint(self, url: &str) -> Self {
        Self { endpoint: normalise(url), ..self }
    }

    /// Sets the deployment, for a service that has them.
    pub fn deployment(self, deployment: &str) -> Self {
        Self { deployment: deployment.into(), ..self }
    }

    /// Sets which of the service's APIs, or which version, is used.
    pub fn api(self, selector: &str) -> Self {
        Self { api: selector.into(), ..self }
    }

    pub(crate) fn binding(&self) -> Binding {
        let Self { id, kind, model, endpoint, deployment, api } = self.clone();
        let routing = serde_json::json!([kind, endpoint, model, deployment, api]).to_string();
        Binding { id, kind, model, fingerprint: hex::encode(Sha256::digest(routing)) }
    }
}

fn normalise(url: &str) -> String {
    let url = url.trim().split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = url.split_once("://").unwrap_or(("https", url));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default().to_ascii_lowercase();
    let scheme = scheme.to_ascii_lowercase();
    let default_port = if scheme == "http" { ":80" } else { ":443" };
    let host = host.strip_suffix(default_port).unwrap_or(&host);
    format!("{scheme}://{host}{}", path.trim_end_matches('/'))
}

/// What every record of a bound session carries as `provider`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Binding {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    model: String,
    fingerprint: String,
}

/// What to do about a session that is bound otherwise than the caller is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Remedy {
    /// The session was held with the provider of this id.
    #[error("select the provider {0:?}, which it was held with")]
    SelectProvider(String),
    /// The provider of this id now has another type, endpoint, model, deployment or API.
    #[error("restore the type, endpoint, model, deployment and API that the provider {0:?} had")]
    RestoreRouting(String),
    /// The session, or a part of it, is bound to no one provider.
    #[error("start a new session, since this one is not bound to one provider throughout")]
    StartNew,
}

/// The bindings that a session's records have.
#[derive(Default)]
pub(crate) struct Bindings {
    /// That of the first record.
    first: Option<Option<Binding>>,
    /// How the last one was spelled, which nearly always saves parsing the next.
    spelling: String,
    is_mixed: bool,
}

impl Bindings {
    /// Takes in a record's `provider`, which is empty if it has none.
    pub(crate) fn add(&mut self, json: &str) {
        if self.first.is_some() && json == self.spelling {
            return;
        }
        json.clone_into(&mut self.spelling);
        let binding = serde_json::from_str(json).ok();
        self.is_mixed |= binding.is_none() && !json.is_empty();
        self.is_mixed |= *self.first.get_or_insert_with(|| binding.clone()) != binding;
    }

    pub(crate) fn add_record(&mut self, record: &Value) {
        let provider = record.get("provider").filter(|provider| !provider.is_null());
        self.add(&provider.map(Value::to_string).unwrap_or_default());
    }

    /// Takes in the bindings of other records if those all have the same, and says whether they do.
    pub(crate) fn merge(&mut self, other: &Self) -> bool {
        if other.first.is_some() && !other.is_mixed {
            self.add(&other.spelling);
        }
        !other.is_mixed
    }

    pub(crate) fn check(self, provider: Option<&Provider>) -> Result<()> {
        let wanted = provider.map(Provider::binding);
        let remedy = match (self.first, wanted) {
            _ if self.is_mixed => Remedy::StartNew,
            (None, _) => return Ok(()),
            (Some(stored), wanted) if stored == wanted => return Ok(()),
            (Some(None), _) => Remedy::StartNew,
            (Some(Some(stored)), Some(wanted)) if stored.id == wanted.id => {
                Remedy::RestoreRouting(stored.id)
            }
            (Some(Some(stored)), _) => Remedy::SelectProvider(stored.id),
        };
        Err(Error::Binding(remedy))
    }
}
