//! The text of `prompt.txt`, whose separator a prompt may itself contain.

use crate::Redacted;

const SEPARATOR: &str = "\n\n---\n\n";

/// Returns the text, and the prompts' lengths if [`split`] cannot do without them.
pub(crate) fn join(prompts: &[Redacted]) -> (String, Vec<usize>) {
    let prompts: Vec<&str> = prompts.iter().map(|prompt| prompt.as_str()).collect();
    let text = prompts.join(SEPARATOR);
    let is_exact = !text.is_empty() && text.split(SEPARATOR).eq(prompts.iter().copied());
    let lengths = if is_exact { Vec::new() } else { prompts.iter().map(|p| p.len()).collect() };
    (text, lengths)
}

/// Splits by `lengths` if they fit the text, and otherwise at every separator.
pub(crate) fn split(text: &str, lengths: &[usize]) -> Vec<Redacted> {
    let prompts = match split_exactly(text, lengths) {
        Some(prompts) => prompts,
        None if text.is_empty() => Vec::new(),
        None => text.split(SEPARATOR).collect(),
    };
    prompts.into_iter().map(|prompt| Redacted::assume_stored(prompt.to_owned())).collect()
}

/// Carries the prompts' `lengths` in `old` over to `new`, which has the same number of lines.
pub(crate) fn remeasure(lengths: &[usize], old: &[u8], new: &[u8]) -> Vec<usize> {
    let prompts = str::from_utf8(old).ok().and_then(|old| split_exactly(old, lengths));
    let mut lines = new.split(|byte| *byte == b'\n');
    let measure = |prompt: &str| {
        let own = lines.by_ref().take(prompt.split('\n').count());
        let length = own.map(|line| line.len() + 1).sum::<usize>().saturating_sub(1);
        lines.by_ref().take(SEPARATOR.matches('\n').count() - 1).for_each(drop);
        length
    };
    prompts.unwrap_or_default().into_iter().map(measure).collect()
}

fn split_exactly<'a>(mut text: &'a str, lengths: &[usize]) -> Option<Vec<&'a str>> {
    let (last, others) = lengths.split_last()?;
    let mut prompts = Vec::new();
    for length in others {
        let (prompt, rest) = text.split_at_checked(*length)?;
        prompts.push(prompt);
        text = rest.strip_prefix(SEPARATOR)?;
    }
    prompts.push(text);
    (text.len() == *last).then_some(prompts)
}
