//! Private keys, in the forms in which tools show them.

use backtrail_redact::{Format, Places};
use serde_json::json;

use crate::samples::build;
use crate::{BUILT_IN, assert_redacts, line, text};

fn armour(side: &str, label: &str) -> String {
    format!("-----{side} {label}-----")
}

/// Returns a key's lines, and what they should become.
fn key(label: &str) -> [Vec<String>; 2] {
    let body = ["MII{base64 61}", "a{base64 63}", "b{base64 63}", "c{alnum 5}=="];
    let body = (0..).zip(body).map(|(seed, line)| build(line, seed)).collect();
    [body, vec!["REDACTED".to_owned(); 4]]
        .map(|body| [vec![armour("BEGIN", label)], body, vec![armour("END", label)]].concat())
}

#[track_caller]
fn check(show: impl Fn(&[String]) -> String) {
    let [input, expected] = key("RSA PRIVATE KEY").map(|lines| show(&lines));
    assert_redacts(&input, &expected);
}

fn decorated(lines: &[String], decorate: impl Fn(usize, &str) -> String) -> String {
    (8..).zip(lines).map(|(number, line)| decorate(number, line) + "\n").collect()
}

#[test]
fn every_label() {
    for kind in ["", "RSA ", "EC ", "DSA ", "OPENSSH ", "ENCRYPTED "] {
        let [input, expected] = key(&format!("{kind}PRIVATE KEY")).map(|lines| lines.join("\n"));
        assert_redacts(&input, &expected);
    }
}

#[test]
fn decorations_stay() {
    check(|lines| decorated(lines, |number, line| format!("{number:>6}→{line}")));
    check(|lines| decorated(lines, |number, line| format!("{number}\t{line}")));
    check(|lines| decorated(lines, |number, line| format!("keys/id.pem-{number}-{line}")));
    check(|lines| decorated(lines, |_, line| format!("+{line}")));
    check(|lines| decorated(lines, |_, line| format!("-{line}\r")));
    check(|lines| decorated(lines, |_, line| format!("    \"{line}\\n\" +")));
    check(|lines| decorated(lines, |_, line| format!("  # {line}")));
}

#[test]
fn on_one_line() {
    check(|lines| lines.join(" "));
    check(|lines| format!("KEY=\"{}\"", lines.join("\\n")));
}

#[test]
fn cut_off_at_either_end() {
    check(|lines| lines[..3].join("\n") + "\n[output truncated]\nmore text");
    check(|lines| format!("some text\n{}", lines[2..].join("\n")));
}

#[test]
fn headers_and_a_pgp_checksum() {
    let [input, expected] = key("PGP PRIVATE KEY BLOCK").map(|mut lines| {
        lines.splice(1..1, ["Comment: made by a test".to_owned(), String::new()]);
        lines.insert(lines.len() - 1, "=a1B2".to_owned());
        lines.join("\n")
    });
    assert_redacts(&input, &expected);
}

#[test]
fn putty() {
    let public = build("AAAA{base64 60}", 0);
    let [input, expected] = key("").map(|lines| {
        let private = lines[1..5].join("\n");
        format!("Public-Lines: 1\n{public}\nPrivate-Lines: 4\n{private}\nPrivate-MAC: none")
    });
    assert_redacts(&input, &expected);
}

#[test]
fn in_a_patch_that_is_an_array_of_lines() {
    let [input, expected] = key("PRIVATE KEY").map(|lines| {
        let lines: Vec<_> = lines[..5].iter().map(|line| format!("+{line}")).collect();
        json!({"structuredPatch": [{"lines": lines}], "id": build("{alnum 30}", 0)}).to_string()
    });
    assert_eq!(line(&input), expected);
}

#[test]
fn a_stream_remembers_the_key_from_line_to_line() {
    let places = Places::new();
    for format in [Format::Text, Format::JsonLines(&places)] {
        let [input, expected] = key("OPENSSH PRIVATE KEY").map(|mut lines| {
            lines.insert(1, String::new());
            lines.push(build("{base64 64}", 9));
            lines
        });
        let mut stream = BUILT_IN.stream(format);
        let mut redact = |line: &String| stream.line(line.as_bytes()).unwrap().to_vec();
        let output: Vec<_> = input.iter().map(|l| String::from_utf8(redact(l)).unwrap()).collect();
        assert_eq!(output, expected);
        assert_eq!(stream.counts().layers["private_key"], 4);
    }
}

#[test]
fn certificates_public_keys_and_code_about_keys_stay() {
    for label in ["CERTIFICATE", "PUBLIC KEY", "PGP PUBLIC KEY BLOCK"] {
        let input = key(label)[0].join("\n");
        assert_eq!(text(&input), input);
    }
    let begin = armour("BEGIN", "PRIVATE KEY");
    let code =
        format!("if has(text, \"{begin}\") {{\n  return parsePrivateKeyFromReader(text)\n}}");
    assert_redacts(&code, &code);
}

#[test]
fn a_stream_resumes_inside_a_key() {
    let [input, expected] = key("RSA PRIVATE KEY");
    let mut saved = "{}".to_owned();
    for (line, expected) in input.iter().zip(expected) {
        let mut stream =
            BUILT_IN.stream(Format::Text).resume(&serde_json::from_str(&saved).unwrap());
        assert_eq!(*stream.line(line.as_bytes()).unwrap(), expected.as_bytes());
        saved = serde_json::to_string(&stream.state()).unwrap();
    }
}
