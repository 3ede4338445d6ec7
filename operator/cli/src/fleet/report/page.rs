//! The frame of a report's page, and the parts that both pages use.

use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use nodevouch_api::printable;
use serde::Serialize;

/// The page may load nothing and run nothing, whatever text has found its way into it.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// A table shows this many rows, and the rest on a click.
const OPEN_ROWS: usize = 15;
/// A list of nodes shows this many names, and the rest on a click.
const OPEN_NAMES: usize = 2;

/// Where a report comes from.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Origin {
    pub(super) generated_at: Timestamp,
    /// The kubeconfig's context.
    pub(super) context: Option<String>,
    /// The version of this command.
    pub(super) version: &'static str,
}

/// The colours of the style sheet, as its class names.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Tone {
    Bad,
    Unsure,
    Stale,
    Good,
    Plain,
}

/// Escapes the control characters, and those that would reorder what follows them. The templates escape the HTML.
pub(super) fn text(untrusted: &str) -> String {
    printable(untrusted, 4096)
}

pub(super) fn document(title: &str, headline: Markup, origin: &Origin, body: Markup, not_proven: &[&str]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "nodevouch: " (text(title)) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    p.origin {
                        strong { "nodevouch " (origin.version) }
                        @if let Some(context) = &origin.context { " · " (text(context)) }
                        " · " (origin.generated_at)
                    }
                    h1 { (text(title)) }
                    p.headline { (headline) }
                }
                main {
                    (body)
                    section {
                        h2 { "What this does not prove" }
                        ul { @for limit in not_proven { li { (limit) } } }
                    }
                }
            }
        }
    };
    page.into_string()
}

pub(super) fn badge(tone: Tone, label: impl ToString) -> Markup {
    html! { span.badge.(tone) { (label.to_string()) } }
}

/// A large number with its label. A zero has no colour.
pub(super) fn tile(tone: Tone, number: usize, label: &str) -> Markup {
    html! { div.tile.(if number == 0 { Tone::Plain } else { tone }) { b { (number) } span { (label) } } }
}

/// A table with these rows, or the sentence `if_none`.
pub(super) fn table(headings: &[&str], rows: impl IntoIterator<Item = Markup>, if_none: &str) -> Markup {
    table_under(html! { @for heading in headings { th { (heading) } } }, rows, if_none)
}

/// Like [`table`], with any cells for its heading.
pub(super) fn table_under(heading: Markup, rows: impl IntoIterator<Item = Markup>, if_none: &str) -> Markup {
    let rows: Vec<_> = rows.into_iter().collect();
    let part = |rows: &[Markup]| html! { div.scroll { table { thead { tr { (heading) } } tbody { @for row in rows { tr { (row) } } } } } };
    let (first, rest) = rows.split_at(rows.len().min(OPEN_ROWS));
    html! {
        @if first.is_empty() { p.none { (if_none) } } @else { (part(first)) }
        @if !rest.is_empty() { details.more { summary { (rest.len()) " more rows" } (part(rest)) } }
    }
}

/// The names of all these nodes.
pub(super) fn nodes(names: &[&String]) -> Markup {
    let join = |names: &[&String]| names.iter().map(|name| text(name)).collect::<Vec<_>>().join(", ");
    let (first, rest) = names.split_at(names.len().min(OPEN_NAMES));
    html! {
        @if rest.is_empty() { span.names { (join(first)) } }
        @else { details.names { summary { (join(first)) " and " (rest.len()) " more" } (join(rest)) } }
    }
}
