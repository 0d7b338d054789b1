//! The home folder and other personal data.

use backtrail_redact::{Counts, PersonalData, Redactor};

use crate::{text, text_with};

#[test]
fn the_home_folder_becomes_a_tilde() {
    let redactor = Redactor::builder().home("/home/dev/").build();
    for template in [
        "§",
        "cd §/app; ls '§'",
        "PATH=§/bin:§/.cargo/bin",
        "It is in §.",
        "file://§/a.html",
        "cc -I§/include",
        r"one\n§/two",
        "§/home/dev",
    ] {
        let output = text_with(&redactor, &template.replace('§', "/home/dev"));
        assert_eq!(output, template.replace('§', "~"));
    }
}

#[test]
fn only_whole_components_at_the_start_of_a_path_are_the_home_folder() {
    let redactor = Redactor::builder().home("/root").home("/").home("app").build();
    let others = "/rooted /root-2 /root.old /rooté /mnt/root ./root </root> ${X}/root x://root app";
    assert_eq!(text_with(&redactor, others), others);
}

#[test]
fn personal_data_is_masked_only_on_request() {
    let input = "dev@example.org, +44 20 7946 0958, (212) 555-0142, 203.0.113.7:80, 2001:db8::7";
    assert_eq!(text(input), input);

    let kinds: Vec<PersonalData> = serde_json::from_str(r#"["email", "phone", "ip"]"#).unwrap();
    let redactor = Redactor::builder().personal_data(kinds).build();
    let mut counts = Counts::default();
    let output = redactor.text_counted(input, &mut counts).unwrap();
    assert_eq!(*output, "REDACTED, REDACTED, REDACTED, REDACTED:80, REDACTED");
    assert_eq!(
        serde_json::to_string(&counts).unwrap(),
        r#"{"replacements":5,"layers":{"pii":5},"pii":{"email":1,"ip":2,"phone":2}}"#
    );

    let others = "git@example.org:a/b logo@2x.png react@18.2.0 127.0.0.1 10.1.2.3 192.168.0.1 ::1 \
                  1.2.3.4.5 v1.2.3.4 999.1.1.1 2026-12-25T08:53:07+01:00 1798188787439 @@ -1,3 +1,4";
    assert_eq!(text_with(&redactor, others), others);
}
