//! What an author does to the files, whoever it is and whatever the tool.

use fastrand::Rng;

use super::code::{Author, Block, CRLF, Files, LATIN_1, TAIL, Truth, is_whole};

/// An edit returns the name of the file that it changed, or nothing if it found no place.
type Edit = fn(&mut Editor<'_>) -> Option<String>;

pub(super) const RENAME: &str = "rename";

/// Each edit with its weight.
pub(super) const EDITS: [(&str, u32, Edit); 10] = [
    ("insert a block", 6, insert_block),
    ("insert a line", 5, insert_line),
    ("replace a line", 3, replace_line),
    ("delete a line", 1, delete_line),
    ("delete a block", 1, delete_block),
    ("re-indent", 2, reindent),
    ("move within a file", 2, move_within),
    ("move between files", 2, move_between),
    ("new file", 2, new_file),
    (RENAME, 1, rename),
];

pub(super) struct Editor<'a> {
    pub(super) rng: &'a mut Rng,
    pub(super) truth: &'a mut Truth,
    pub(super) author: &'a Author,
    pub(super) files: Files,
    /// The header of the block that was last written in. Half of all edits go there or next to it.
    pub(super) hot: &'a mut String,
}

impl Editor<'_> {
    /// Picks a whole block, by its file and its place there.
    fn pick(&mut self) -> Option<(String, usize)> {
        let blocks = self.files.iter().flat_map(|(file, blocks)| {
            blocks.iter().enumerate().map(move |(index, block)| (file, index, block))
        });
        let whole: Vec<_> = blocks.filter(|(.., block)| is_whole(block)).collect();
        let hot = whole.iter().find(|(.., block)| block[0].trim() == self.hot);
        let (file, index, _) =
            hot.filter(|_| self.rng.bool()).or_else(|| self.rng.choice(&whole))?;
        Some(((*file).clone(), *index))
    }

    /// Picks a line between a header and a tail.
    fn pick_line(&mut self) -> Option<(String, usize, usize)> {
        let (file, index) = self.pick()?;
        let line = self.rng.choice(1..self.files[&file][index].len() - TAIL.len())?;
        Some((file, index, line))
    }

    fn blocks(&mut self, file: &str) -> &mut Vec<Block> {
        self.files.entry(file.to_owned()).or_default()
    }

    fn add_block(&mut self, file: &str, index: usize) {
        let block = self.truth.new_block(self.rng, file, self.author);
        self.hot.clone_from(&block[0]);
        self.blocks(file).insert(index, block);
    }

    fn add_line(&mut self, file: &str, index: usize, line: usize) {
        let text = self.truth.new_line(self.rng, file, self.author);
        self.files[file][index][0].trim().clone_into(self.hot);
        self.blocks(file)[index].insert(line, text);
    }

    /// Takes a block out of a file, unless it is the only one.
    fn take_block(&mut self) -> Option<(String, usize, Block)> {
        let (file, index) = self.pick().filter(|(file, _)| self.files[file].len() > 1)?;
        let block = self.blocks(&file).remove(index);
        Some((file, index, block))
    }

    fn new_name(&mut self, ending: &str) -> String {
        format!("{}{ending}", (0..5).map(|_| self.rng.lowercase()).collect::<String>())
    }
}

fn insert_block(editor: &mut Editor<'_>) -> Option<String> {
    let (file, index) = editor.pick()?;
    let index = index + editor.rng.usize(..2);
    editor.add_block(&file, index);
    Some(file)
}

fn insert_line(editor: &mut Editor<'_>) -> Option<String> {
    let (file, index, line) = editor.pick_line()?;
    let line = line + editor.rng.usize(..2);
    editor.add_line(&file, index, line);
    Some(file)
}

fn replace_line(editor: &mut Editor<'_>) -> Option<String> {
    let (file, index, line) = editor.pick_line()?;
    editor.blocks(&file)[index].remove(line);
    editor.add_line(&file, index, line);
    Some(file)
}

fn delete_line(editor: &mut Editor<'_>) -> Option<String> {
    let (file, index, line) = editor.pick_line()?;
    editor.blocks(&file)[index].remove(line);
    Some(file)
}

fn delete_block(editor: &mut Editor<'_>) -> Option<String> {
    editor.take_block().map(|(file, ..)| file)
}

fn reindent(editor: &mut Editor<'_>) -> Option<String> {
    let (file, index) = editor.pick()?;
    let indent = if editor.rng.bool() { "\t" } else { "  " };
    for line in editor.blocks(&file)[index].iter_mut().filter(|line| !line.is_empty()) {
        line.insert_str(0, indent);
    }
    Some(file)
}

fn move_within(editor: &mut Editor<'_>) -> Option<String> {
    let (file, from, block) = editor.take_block()?;
    let places = editor.files[&file].len() + 1;
    let to = (from + editor.rng.usize(1..places)) % places;
    editor.blocks(&file).insert(to, block);
    Some(file)
}

fn move_between(editor: &mut Editor<'_>) -> Option<String> {
    let (from, _, block) = editor.take_block()?;
    let others: Vec<_> = editor.files.keys().filter(|file| **file != from).cloned().collect();
    let to = editor.rng.choice(others)?;
    let index = editor.rng.usize(..=editor.files[&to].len());
    editor.blocks(&to).insert(index, block);
    Some(format!("{from} > {to}"))
}

pub(super) fn new_file(editor: &mut Editor<'_>) -> Option<String> {
    let ending = editor.rng.choice([".rs", ".rs", CRLF, LATIN_1])?;
    let file = editor.new_name(ending);
    for index in 0..editor.rng.usize(1..=3) {
        editor.add_block(&file, index);
    }
    Some(file)
}

fn rename(editor: &mut Editor<'_>) -> Option<String> {
    let (from, _) = editor.pick()?;
    let to = editor.new_name(&from[from.find('.')?..]);
    *editor.blocks(&to) = editor.files.remove(&from)?;
    Some(format!("{from} > {to}"))
}
