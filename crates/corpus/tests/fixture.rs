#![expect(clippy::unwrap_used, reason = "a test's set-up")]

use std::fs::{self, File};
use std::io::{Read as _, Write as _};
use std::path::{Path, PathBuf};

use backtrail_corpus::{
    CaptureOptions, Captured, Format, Home, Lane, Record, RecordFile, Session, Source, Staged,
};
use backtrail_git::Repository;
use backtrail_redact::{Places, Redactor, RuleSet};
use backtrail_testkit::{Sandbox, TestRepo};

/// One session of a made-up agent, in a repository with one commit.
pub(crate) struct Fixture {
    pub(crate) repo: TestRepo,
    pub(crate) lane: Lane,
    pub(crate) session: Session,
    pub(crate) sources: Vec<Source>,
    pub(crate) redactor: Redactor,
    pub(crate) places: Places,
}

impl Fixture {
    pub(crate) fn new() -> Self {
        let repo = Sandbox::new().init_repo("repo");
        repo.commit_all("first");
        Self::in_repo(repo)
    }

    pub(crate) fn in_repo(repo: TestRepo) -> Self {
        let session = Session {
            agent: "agent".into(),
            id: "session-1".into(),
            work_tree: repo.root().into(),
            branch: Some("main".into()),
        };
        Self {
            lane: resolve(&repo),
            session,
            sources: vec![Source::transcript(repo.sandbox().path("main.jsonl"), Format::JsonLines)],
            redactor: Redactor::builder().home(repo.sandbox().home()).build(),
            places: Places::new(),
            repo,
        }
    }

    /// Adds a rule that matches its own mask, so that lines with `tripwire` are refused.
    pub(crate) fn with_refusing_rule(mut self) -> Self {
        let rules = "[[rules]]\nid = \"loop\"\nregex = \"tripwire|REDACTED\"\n";
        self.redactor = Redactor::builder().rules(RuleSet::from_toml(rules).unwrap()).build();
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.repo.sandbox().path(name)
    }

    pub(crate) fn transcript(&self) -> &Path {
        &self.sources[0].path
    }

    pub(crate) fn add_side_file(&mut self, name: &str, format: Format) -> PathBuf {
        let path = self.path(&name.replace('/', "-"));
        self.sources.push(Source::side_file(name, &path, format));
        path
    }

    pub(crate) fn append(&self, bytes: impl AsRef<[u8]>) {
        append(self.transcript(), bytes);
    }

    pub(crate) fn rewrite(&self, bytes: impl AsRef<[u8]>) {
        fs::write(self.transcript(), bytes).unwrap();
    }

    pub(crate) fn options(&self) -> CaptureOptions<'_> {
        CaptureOptions::new(&self.redactor, &self.places)
    }

    pub(crate) fn try_capture(&self) -> Captured {
        self.lane.capture(&self.session, &self.sources, self.options()).unwrap()
    }

    #[track_caller]
    pub(crate) fn capture_with(&self, options: CaptureOptions<'_>) -> Captured {
        let captured = self.lane.capture(&self.session, &self.sources, options).unwrap();
        assert!(captured.failures.is_empty(), "{:?}", captured.failures);
        captured
    }

    /// Captures, and returns the codes of the findings.
    #[track_caller]
    pub(crate) fn findings(&self) -> Vec<&'static str> {
        self.capture_with(self.options()).findings.iter().map(|finding| finding.code()).collect()
    }

    #[track_caller]
    pub(crate) fn capture(&self) -> Record {
        self.capture_with(self.options()).record.unwrap()
    }

    #[track_caller]
    pub(crate) fn finish(&self) -> Record {
        self.capture_with(CaptureOptions { session_over: true, ..self.options() }).record.unwrap()
    }

    #[track_caller]
    pub(crate) fn stage(&self) -> Option<Staged> {
        let outcome = self.lane.stage(&self.session, &self.sources).unwrap();
        assert!(outcome.failures.is_empty(), "{:?}", outcome.failures);
        outcome.entry
    }

    /// The body of each generation, oldest first.
    pub(crate) fn bodies(&self) -> Vec<String> {
        let records = self.lane.generations(&self.session.agent, &self.session.id).unwrap();
        records.items.iter().map(|record| text(record.body())).collect()
    }
}

pub(crate) fn state_dir(repo: &Repository) -> PathBuf {
    let dir = repo.common_dir().join("backtrail");
    fs::create_dir_all(&dir).unwrap();
    dir
}

pub(crate) fn try_resolve(repo: &TestRepo) -> backtrail_corpus::Result<Lane> {
    let env = repo.sandbox().env();
    let (repo, head) = Repository::discover_with_head(&env, repo.root()).unwrap();
    Home::locate(&env)?.resolve(&repo, &head, &state_dir(&repo))
}

pub(crate) fn resolve(repo: &TestRepo) -> Lane {
    try_resolve(repo).unwrap()
}

pub(crate) fn append(path: &Path, bytes: impl AsRef<[u8]>) {
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    file.write_all(bytes.as_ref()).unwrap();
}

pub(crate) fn text(file: RecordFile<'_>) -> String {
    let mut text = String::new();
    file.read_all().unwrap().read_to_string(&mut text).unwrap();
    text
}

/// Numbered records of about 100 bytes each.
pub(crate) fn lines(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|n| format!("{{\"n\":{n},\"text\":\"{}\"}}\n", "some words ".repeat(7))).collect()
}

/// A made-up token in a vendor's format.
pub(crate) fn token() -> String {
    let mut rng = fastrand::Rng::with_seed(7);
    ["gh", "p_"].concat() + &(0..36).map(|_| rng.alphanumeric()).collect::<String>()
}

/// Every file at or below `path`.
pub(crate) fn files(path: &Path) -> Vec<PathBuf> {
    if !path.symlink_metadata().unwrap().is_dir() {
        return vec![path.into()];
    }
    backtrail_fs::list_dir(path).unwrap().iter().flat_map(|entry| files(entry)).collect()
}

pub(crate) fn any_file_holds(path: &Path, needle: &str) -> bool {
    files(path)
        .iter()
        .any(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(needle))
}

pub(crate) fn header_path(record: &Record) -> PathBuf {
    let name = format!("{:06}-{}.header.json", record.generation(), record.id());
    record.body().path().with_file_name(name)
}
