//! What the settings lead to, seen from a stand-in for the server.

use std::fs;
use std::sync::mpsc::{self, Receiver};

use backtrail_checkpoint::PersistentStore as _;
use backtrail_fs::{Environment, random_hex};
use backtrail_store_s3::S3Store;
use backtrail_testkit::{Message, Sandbox};

use crate::fixture::{ID, chain, id};
use crate::relay;

/// An endpoint that gives one status, echoes the request as S3 does, and reports it.
fn endpoint(status: u16) -> (String, Receiver<Message>) {
    let (sender, requests) = mpsc::channel();
    let url = relay::serve(move |request| {
        let body = format!("<Error><Code>Because</Code>{:?}</Error>", request.headers);
        sender.send(request).ok()?;
        Some(Message::new(format!("HTTP/1.1 {status} No"), body))
    });
    (url, requests)
}

fn with_keys() -> Environment {
    let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
    names.into_iter().map(|name| (name, random_hex::<12>())).collect()
}

fn refusal(env: &Environment, url: &str) -> String {
    chain(&S3Store::open(env, url).unwrap_err())
}

#[test]
fn unusable_settings_are_refused_on_opening() {
    for url in ["bucket", "s3://", "s3:///x", "s3://u:p@b", "s3://b//x", "s3://b/../x", "s3://.."] {
        assert!(refusal(&with_keys(), url).ends_with("s3://bucket[/prefix]"), "{url}");
    }
    assert!(refusal(&Environment::default(), "s3://b").starts_with("no S3 credentials"));
    for (name, value, complaint) in [
        ("AWS_SECRET_ACCESS_KEY", "", "AWS_SECRET_ACCESS_KEY is missing"),
        ("AWS_SESSION_TOKEN", "a\n", "AWS_SESSION_TOKEN holds a character"),
        ("AWS_REGION", "a/b", "not the name of a region"),
        ("AWS_ENDPOINT_URL", "s3.test", "must be a URL"),
        ("AWS_ENDPOINT_URL", "https://u:p@s3.test", "cannot have a user"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1.test", "set AWS_ALLOW_HTTP"),
        ("AWS_CA_BUNDLE", "/dev/null", "no file with a PEM certificate"),
        ("AWS_PROFILE", "absent", "\"absent\" does not exist"),
    ] {
        let message = refusal(&with_keys().with(name, value), "s3://b");
        assert!(message.contains(complaint), "{message}");
    }
    for (endpoint, allow) in [("http://s3.test", "true"), ("http://[::1]:9", ""), ("", "")] {
        let env = with_keys().with("AWS_ENDPOINT_URL", endpoint).with("AWS_ALLOW_HTTP", allow);
        let store = S3Store::open(&env, "s3://b/x/").unwrap();
        assert!(format!("{store:?}").contains("s3://b/x/\""));
    }
}

#[test]
fn variables_override_the_profile() {
    let (sandbox, (url, requests), secret) = (Sandbox::new(), endpoint(404), random_hex::<12>());
    let folder = sandbox.home().join(".aws");
    fs::create_dir(&folder).unwrap();
    let config = format!(
        "[default]\nregion=first\nendpoint_url={url}\n\
         [profile  work] # note\n# region = no\nregion = second\nendpoint_url = {url}/base\n\
         s3 =\n  region = nested\n[work]\nregion = misplaced\n[profile sso]\nsso_session = x\n"
    );
    fs::write(folder.join("config"), config).unwrap();
    let keys = |name| {
        format!("[{name}]\r\naws_access_key_id={name}\r\naws_secret_access_key={secret}\r\n")
    };
    fs::write(sandbox.path("keys"), keys("default") + &keys("work") + "aws_session_token=t==")
        .unwrap();
    std::os::unix::fs::symlink(sandbox.path("keys"), folder.join("credentials")).unwrap();

    let work = sandbox.env().with("AWS_PROFILE", "work");
    let overridden = work.clone().with("AWS_ACCESS_KEY_ID", "env").with("AWS_REGION", "third");
    let overridden =
        overridden.with("AWS_SECRET_ACCESS_KEY", &secret).with("AWS_ENDPOINT_URL", &url);
    for (env, path, key, region, token) in [
        (sandbox.env(), "/b", "default", "first", None),
        (work, "/base/b", "work", "second", Some("t==")),
        (overridden, "/b", "env", "third", None),
    ] {
        assert!(S3Store::open(&env, "s3://b").unwrap().read(&id(ID)).unwrap().is_none());
        let request = requests.try_recv().unwrap();
        assert_eq!(request.line, format!("GET {path}/checkpoints/{ID}.json HTTP/1.1"));
        let scope: Vec<_> = request.headers["authorization"].split(['=', '/']).collect();
        assert_eq!((scope[1], scope[3]), (key, region));
        assert_eq!(request.headers.get("x-amz-security-token").map(String::as_str), token);
    }
    assert!(refusal(&sandbox.env().with("AWS_PROFILE", "sso"), "s3://b").contains("has no keys"));
}

#[test]
fn retries_are_bounded_and_no_error_holds_a_credential() {
    for (status, tries, cause) in [
        (301, 1, "set AWS_REGION"),
        (400, 1, "status 400 (Because)"),
        (403, 1, "was denied (Because)"),
        (503, 6, "503 Service Unavailable: Because"),
    ] {
        let ((url, requests), keys) = (endpoint(status), with_keys());
        let store = S3Store::open(&keys.clone().with("AWS_ENDPOINT_URL", url), "s3://b").unwrap();
        let error = store.read(&id(ID)).unwrap_err();
        assert!(chain(&error).ends_with(cause), "{}", chain(&error));
        assert_eq!(requests.try_iter().count(), tries);
        let shown = format!("{error:?} {store:?}");
        assert!(!keys.iter().any(|(_, value)| shown.contains(value.to_str().unwrap())));
    }
}
