//! Text formatting that the fleet's commands share.

use console::{StyledObject, style};
use nodevouch_api::Verdict;

/// Gives `text` the colour of `verdict`. Colour is shown only on a terminal, and not if NO_COLOR is set.
pub(super) fn paint<T>(verdict: Verdict, text: T) -> StyledObject<T> {
    match verdict {
        Verdict::Verified => style(text).green(),
        Verdict::Failed => style(text).red().bold(),
        Verdict::Unknown => style(text).yellow(),
    }
}

/// Names up to three of `count` nodes, as in "a, b, c and 7 more". `names` need not have them all.
pub(super) fn name_nodes<T: AsRef<str>>(names: impl IntoIterator<Item = T>, count: usize) -> String {
    let first: Vec<_> = names.into_iter().take(3).map(|name| name.as_ref().to_owned()).collect();
    match count.saturating_sub(first.len()) {
        0 => first.join(", "),
        _ if first.is_empty() => format!("{count} nodes"),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
