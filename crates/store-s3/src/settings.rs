//! Where the bucket is and how to sign for it, from the usual AWS settings.

use std::net::IpAddr;

use backtrail_fs::Environment;
use object_store::aws::AmazonS3Builder;
use ureq::http::Uri;

use crate::error::{Result, S3Error};
use crate::profile::{self, Profile};

/// Asking the metadata service takes long where there is none, and may borrow a role by surprise.
const INSTANCE_CREDENTIALS: &str = "BACKTRAIL_S3_INSTANCE_CREDENTIALS";

/// The parts of `s3://bucket[/prefix]`.
pub(crate) struct Location {
    pub(crate) bucket: String,
    /// Empty, or ending with a slash.
    pub(crate) prefix: String,
}

impl Location {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let rest = url.strip_prefix("s3://").ok_or(S3Error::InvalidUrl)?.trim_end_matches('/');
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        let is_sound = object_store::path::Path::parse(&prefix).is_ok() && !prefix.starts_with('/');
        if !(is_label(bucket) && is_sound) {
            return Err(S3Error::InvalidUrl);
        }
        Ok(Self { bucket: bucket.to_owned(), prefix })
    }
}

/// Describes the bucket to the client. Nothing is sent.
pub(crate) fn configure(env: &Environment, bucket: &str) -> Result<AmazonS3Builder> {
    let settings = Settings::load(env)?;
    let region = settings.get(&["AWS_REGION", "AWS_DEFAULT_REGION"], "region");
    let region = region.unwrap_or("us-east-1");
    require(is_label(region), "the AWS region", "is not the name of a region")?;
    let client = AmazonS3Builder::new().with_bucket_name(bucket).with_region(region);
    let client = match settings.get(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"], "endpoint_url") {
        Some(endpoint) => {
            check_endpoint(endpoint, is_on(env, "AWS_ALLOW_HTTP"))?;
            client.with_endpoint(endpoint)
        }
        // Amazon's certificate does not cover a host name made from a bucket with a dot.
        None => client.with_virtual_hosted_style_request(
            bucket.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-')),
        ),
    };
    match settings.keys()? {
        Some(Keys { id, secret, token }) => {
            let client = client.with_access_key_id(id).with_secret_access_key(secret);
            Ok(token.into_iter().fold(client, AmazonS3Builder::with_token))
        }
        None if is_on(env, INSTANCE_CREDENTIALS) => Ok(client),
        None => Err(S3Error::NoCredentials),
    }
}

/// The first of these variables that is set.
pub(crate) fn variable<'a>(env: &'a Environment, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| env.get(name)?.to_str())
}

pub(crate) fn is_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

struct Settings<'a> {
    env: &'a Environment,
    /// The name of the profile, if the user has chosen one.
    chosen: Option<&'a str>,
    profile: Option<Profile>,
}

struct Keys<'a> {
    id: &'a str,
    secret: &'a str,
    token: Option<&'a str>,
}

impl<'a> Settings<'a> {
    fn load(env: &'a Environment) -> Result<Self> {
        let chosen = variable(env, &["AWS_PROFILE"]);
        match (chosen, profile::load(env, chosen.unwrap_or("default"))?) {
            (Some(name), None) => Err(S3Error::UnknownProfile { profile: name.to_owned() }),
            (chosen, profile) => Ok(Self { env, chosen, profile }),
        }
    }

    fn get(&self, variables: &[&str], key: &str) -> Option<&str> {
        variable(self.env, variables).or_else(|| self.in_profile(key))
    }

    fn in_profile(&self, key: &str) -> Option<&str> {
        self.profile.as_ref()?.get(key).map(String::as_str)
    }

    /// Takes all three from one place, since a token belongs to its keys.
    fn keys(&self) -> Result<Option<Keys<'_>>> {
        let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        let mut values = names.map(|name| variable(self.env, &[name]));
        if let [None, None, _] = values {
            values = names.map(|name| self.in_profile(&name.to_ascii_lowercase()));
            // With a role, the keys are only the means to assume it.
            let is_indirect = ["role_arn", "sso_session", "sso_start_url", "credential_process"]
                .iter()
                .any(|key| self.in_profile(key).is_some());
            let has_keys = values[0].is_some() && self.in_profile("role_arn").is_none();
            if !has_keys && (is_indirect || self.chosen.is_some()) {
                let profile = self.chosen.unwrap_or("default").to_owned();
                return Err(S3Error::ProfileWithoutKeys { profile });
            }
        }
        for (name, value) in names.into_iter().zip(values) {
            let is_plain = value.unwrap_or_default().bytes().all(|b| matches!(b, b' '..=b'~'));
            require(is_plain, name, "holds a character that no credential has")?;
        }
        let missing =
            |name| S3Error::InvalidSetting { name, reason: "is missing beside the other key" };
        match values {
            [Some(id), Some(secret), token] => Ok(Some(Keys { id, secret, token })),
            [None, None, _] => Ok(None),
            [None, ..] => Err(missing(names[0])),
            [_, None, _] => Err(missing(names[1])),
        }
    }
}

fn check_endpoint(endpoint: &str, allows_http: bool) -> Result<()> {
    let name = "the S3 endpoint";
    let uri: Uri = endpoint.parse().unwrap_or_default();
    let is_url = matches!(uri.scheme_str(), Some("http" | "https"));
    require(is_url, name, "must be a URL that starts with https:// or http://")?;
    require(!endpoint.contains(['@', '?', '#']), name, "cannot have a user or a query")?;
    let is_safe = uri.scheme_str() == Some("https") || is_loopback(&uri) || allows_http;
    require(is_safe, name, "is not encrypted; set AWS_ALLOW_HTTP=true to use it anyway")
}

fn is_on(env: &Environment, name: &str) -> bool {
    let value = variable(env, &[name]).unwrap_or_default().to_ascii_lowercase();
    matches!(value.as_str(), "1" | "true" | "yes" | "on")
}

/// Whether it is safe as part of a host name or a path.
fn is_label(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b))
}

fn require(holds: bool, name: &'static str, reason: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(S3Error::InvalidSetting { name, reason }) }
}
