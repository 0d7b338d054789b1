//! The ways in which providers and agents spell the name of one model.

/// What Amazon Bedrock puts between a region and a model.
const MAKERS: [&str; 3] = ["anthropic.", "openai.", "google."];

/// Evens out case, and the dots or dashes in a version.
pub(super) fn fold(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace(['.', '@'], "-")
}

/// Lists the folded names under which a model may be priced, the most exact first.
///
/// Only what says where a model runs, or which snapshot it is, is ever taken off.
pub(super) fn candidates(name: &str) -> Vec<String> {
    let name = name.trim().to_ascii_lowercase();
    let last = name.rsplit('/').next().unwrap_or_default();
    let bare = MAKERS.iter().find_map(|maker| last.split_once(maker)).map_or(last, |it| it.1);
    let mut found = vec![fold(&name), fold(last)];
    let bare = fold(bare);
    let shorter = std::iter::successors(Some(bare.as_str()), |name| without_suffix(name));
    found.extend(shorter.map(str::to_owned));
    found
}

fn without_suffix(name: &str) -> Option<&str> {
    // `#` stands for a digit. Only Anthropic's names get a bare `-v1`: `deepseek-v3` is a model.
    let forms = ["[1m]", "-latest", "-default", "-20######", "-20##-##-##", "-v#:#", "-#:#"];
    let revision = name.starts_with("claude-").then_some("-v#");
    forms.into_iter().chain(revision).find_map(|form| {
        let (rest, end) = name.split_at_checked(name.len().checked_sub(form.len())?)?;
        let fits = |(a, b): (u8, u8)| if a == b'#' { b.is_ascii_digit() } else { a == b };
        form.bytes().zip(end.bytes()).all(fits).then_some(rest)
    })
}
