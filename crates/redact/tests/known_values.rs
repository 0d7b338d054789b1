//! The literal values of secrets in `.env` files and the environment.

use backtrail_redact::{Fingerprint, KnownValues, Places, Redactor};

use crate::samples::build;
use crate::{line_with, nested, text_with};

const KEY: [u8; 32] = [1; 32];

fn from_dotenv(file: &str) -> KnownValues {
    let mut values = KnownValues::new(KEY);
    values.add_dotenv(file.as_bytes());
    values
}

fn from_environment(variables: &[(&str, &str)]) -> KnownValues {
    let mut values = KnownValues::new(KEY);
    values.add_environment(variables.iter().map(|&(name, value)| (name.into(), value.into())));
    values
}

/// Builds a redactor as another process would, from stored fingerprints.
fn stored(values: &KnownValues, key: [u8; 32]) -> Redactor {
    let json = serde_json::to_string(&values.fingerprints().collect::<Vec<_>>()).unwrap();
    let mut values = KnownValues::new(key);
    values.extend(serde_json::from_str::<Vec<Fingerprint>>(&json).unwrap());
    Redactor::builder().known_values(values).build()
}

#[track_caller]
fn assert_masked(values: &KnownValues, secrets: &[&str]) {
    let redactor = stored(values, KEY);
    for secret in secrets {
        let input = format!("<{secret}>\nx{secret}");
        assert_eq!(text_with(&redactor, &input), "<REDACTED>\nxREDACTED");
        for depth in 1..=2 {
            let output = line_with(&redactor, &Places::new(), &nested(&input, depth));
            assert_eq!(output, nested("<REDACTED>\nxREDACTED", depth));
        }
    }
}

#[test]
fn secrets_in_the_environment() {
    let values = from_environment(&[
        ("ACME_API_KEY", "plum-otter-42"),
        ("GH_TOKEN", "seventeen-geese"),
        ("APP_SECRET", "this is the test secret"),
        ("PGPASSWORD", r#"a"b\c\nd/é😀"#),
        ("DATABASE_URL", "postgres://app:fig%40tree99@db/app"),
        ("STORAGE", "Endpoint=db;Password=quince-jam;Timeout=30"),
    ]);
    let secrets = ["plum-otter-42", "seventeen-geese", r#"a"b\c\nd/é😀"#, "quince-jam"];
    assert_masked(&values, &secrets);
    assert_masked(&values, &["fig%40tree99", "fig@tree99", "this is the test secret"]);
}

#[test]
fn ordinary_variables_are_no_secrets() {
    let (uuid, hash) = (build("{uuid}", 0), build("{lower 32}", 0));
    let store_path = format!("/nix/store/{hash}-git/bin");
    let ordinary = [
        ("PATH", &*store_path),
        ("PWD", "/srv/projects/app"),
        ("OLDPWD", "/srv/projects"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-a1B2c3D4e5/agent.123"),
        ("CLAUDE_CODE_SESSION_ID", &uuid),
        ("NODE_ENV", "production"),
        ("DB_HOST", "localhost"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("DATABASE_URL", "postgres://bookshop:bookshop@localhost/bookshop"),
        ("API_KEY", "your-api-key-here"),
        ("SECRET_KEY", "${OTHER_SECRET}"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/keys/app.json"),
        ("GIT_CONFIG_KEY_0", "core.hooksPath"),
        ("MAX_THINKING_TOKENS", "10000000"),
        ("DB_PASSWORD", "short12"),
    ];
    for (name, value) in ordinary {
        assert!(from_environment(&[(name, value)]).is_empty(), "{name}");
        assert!(from_dotenv(&format!("{name}={value}")).is_empty(), "{name}");
    }
}

#[test]
fn random_values_of_any_name_count_only_in_dotenv_files() {
    for description in ["{hex 32}", "{base64 43}=", "{alnum 24}"] {
        let value = build(description, 0);
        assert_masked(&from_dotenv(&format!("UPSTREAM={value}")), &[&value]);
        assert!(from_environment(&[("UPSTREAM", &value)]).is_empty());
    }
}

#[test]
fn the_syntax_of_dotenv_files() {
    let values = from_dotenv(concat!(
        "\u{feff}A_PASSWORD=first-one # a comment\r\n",
        "export B_PASSWORD = 'second#one'\n",
        "C_PASSWORD=\"third\\\"one\"\n",
        "# D_PASSWORD=fourth-one\n",
        "not an assignment\n",
        "NOTE=\"never closed\n",
        "E_PASSWORD=fifth-one",
    ));
    assert_masked(&values, &["first-one", "second#one", "third\"one", "fourth-one", "fifth-one"]);
}

#[test]
fn each_line_of_a_long_value_is_known() {
    let lines = [0, 1].map(|seed| build("{alnum 64}", seed));
    let values = from_dotenv(&format!("SIGNING_KEY=\"{}\n{}\"", lines[0], lines[1]));
    assert_masked(&values, &[&lines[0], &lines[1]]);
}

#[test]
fn fingerprints_need_their_key_and_the_whole_value() {
    let values = from_dotenv("DB_PASSWORD=plum-otter-42");
    assert_eq!(text_with(&stored(&values, [2; 32]), "plum-otter-42"), "plum-otter-42");
    let near = "plum-otter-43 plum-otter-4";
    assert_eq!(text_with(&stored(&values, KEY), near), near);
    assert_eq!(format!("{values:?}"), "KnownValues { len: 1, .. }");
}

#[test]
fn any_bytes_may_be_a_dotenv_file() {
    let pieces: [&[u8]; 14] = [
        b"PASSWORD",
        b"=",
        b":",
        b"\"",
        b"'",
        b"\\",
        b"\n",
        b" #",
        b"x://a:",
        b"@",
        b"%4",
        b"\xff",
        b"a1B2c3D4",
        b";",
    ];
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..2000 {
        let mut file: Vec<u8> =
            (0..12).flat_map(|_| rng.choice(pieces).unwrap().to_vec()).collect();
        file.extend(b"\nLAST_PASSWORD=plum-otter-42\n");
        let mut values = KnownValues::new(KEY);
        values.add_dotenv(&file);
        let last = from_dotenv("PASSWORD=plum-otter-42").fingerprints().next().unwrap();
        assert!(values.fingerprints().any(|fingerprint| fingerprint == last));
    }
}
