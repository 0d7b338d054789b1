//! Files that look like code, and the truth about their lines.
//!
//! A block is a header, body lines and the [`TAIL`]. Headers and body lines are written once, so
//! their text names their author. A tail is by the author of its header. The truth can therefore be
//! read off any version of a file, whatever git did to produce it.

use std::collections::{BTreeMap, HashMap};
use std::{fmt, fs};

use backtrail_fs::list_dir;
use backtrail_testkit::TestRepo;
use fastrand::Rng;

/// The lines that end every block.
pub(super) const TAIL: [&str; 3] = ["return result;", "}", ""];
const HEADER: &str = "fn ";
pub(super) const CRLF: &str = ".crlf.rs";
pub(super) const LATIN_1: &str = ".latin1.rs";

/// Lines without their ends, from one header up to the next.
pub(super) type Block = Vec<String>;
/// The files of a work tree, by name.
pub(super) type Files = BTreeMap<String, Vec<Block>>;

#[derive(Clone, PartialEq)]
pub(super) enum Author {
    /// A colleague, or anyone before `enable`.
    Unrecorded,
    Human,
    Agent {
        session: String,
        prompt: String,
    },
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unrecorded => f.pad("unknown"),
            Self::Human => f.pad("human"),
            Self::Agent { session, prompt } => f.pad(&format!("{session:.4} {prompt}")),
        }
    }
}

/// The author of every unique line that was ever written.
#[derive(Default)]
pub(super) struct Truth(HashMap<String, Author>);

impl Truth {
    pub(super) fn new_line(&mut self, rng: &mut Rng, file: &str, author: &Author) -> String {
        let n = self.0.len();
        let text = match rng.u8(..4) {
            0 => format!("x{n:02x};"),
            1 if file.ends_with(LATIN_1) => format!("print(\"café n°{n}\");"),
            1 => format!("result += {n};"),
            2 => format!("check(&result, {n})?;"),
            _ => format!("let value_{n} = compute(input, {});", rng.u8(..)),
        };
        self.0.insert(text.clone(), author.clone());
        format!("    {text}")
    }

    pub(super) fn new_block(&mut self, rng: &mut Rng, file: &str, author: &Author) -> Block {
        let mut block = vec![format!("{HEADER}step_{}(input: &Input) {{", self.0.len())];
        self.0.insert(block[0].clone(), author.clone());
        block.extend((0..rng.usize(1..=4)).map(|_| self.new_line(rng, file, author)));
        block.extend([format!("    {}", TAIL[0]), TAIL[1].into(), TAIL[2].into()]);
        block
    }

    /// The author of each line. A repeated line has none where a merge has torn its block apart.
    pub(super) fn authors(&self, blocks: &[Block]) -> Vec<Option<&Author>> {
        let writer = |line: &str| {
            self.0.get(line.trim()).unwrap_or_else(|| panic!("nobody wrote the line {line:?}"))
        };
        let mut authors = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            // The tail of a torn block may have slipped to the end of the next one.
            let is_sure = blocks[index.saturating_sub(1)..=index].iter().all(is_whole);
            authors.extend(block.iter().map(|line| match is_repeated(line) {
                true => is_sure.then(|| writer(&block[0])),
                false => Some(writer(line)),
            }));
        }
        authors
    }
}

pub(super) fn is_repeated(line: &str) -> bool {
    TAIL.contains(&line.trim())
}

fn is_header(line: &str) -> bool {
    line.trim().starts_with(HEADER)
}

pub(super) fn is_whole(block: &Block) -> bool {
    let rest = block.iter().skip_while(|line| !is_repeated(line));
    is_header(&block[0]) && rest.map(|line| line.trim()).eq(TAIL)
}

pub(super) fn read_files(repo: &TestRepo) -> Files {
    let paths = list_dir(repo.root())
        .unwrap()
        .into_iter()
        .filter(|path| path.extension().is_some_and(|end| end == "rs"));
    paths
        .map(|path| {
            let name = path.file_name().unwrap().to_str().unwrap().to_owned();
            (name, parse(&decode(&fs::read(path).unwrap())))
        })
        .collect()
}

fn parse(text: &str) -> Vec<Block> {
    let lines: Block = text.lines().map(str::to_owned).collect();
    lines.chunk_by(|_, next| !is_header(next)).map(<[_]>::to_vec).collect()
}

pub(super) fn render(file: &str, blocks: &[Block]) -> String {
    let end = if file.ends_with(CRLF) { "\r\n" } else { "\n" };
    blocks.iter().flatten().flat_map(|line| [line, end]).collect()
}

/// Every file is read and written as Latin-1, of which most use only ASCII.
pub(super) fn decode(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub(super) fn encode(text: &str) -> Vec<u8> {
    text.chars().map(|c| u8::try_from(c).unwrap()).collect()
}
