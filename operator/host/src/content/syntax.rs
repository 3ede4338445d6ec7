//! Finds a syntax error in a configuration file, if its name says which format it has.

use std::path::Path;

use serde::de::IgnoredAny;

/// Returns the line of the first syntax error. The parser's message is dropped, because it may quote the file.
pub(super) fn error_line(path: &Path, bytes: &[u8]) -> Option<u32> {
    let text = String::from_utf8_lossy(bytes);
    let line = match path.extension()?.to_str()? {
        "toml" => {
            let offset = toml::de::DeTable::parse(&text).err()?.span().map_or(0, |span| span.start);
            text.bytes().take(offset).filter(|byte| *byte == b'\n').count() as u64 + 1
        }
        "json" => serde_json::from_str::<IgnoredAny>(&text).err()?.line() as u64,
        "yaml" | "yml" => {
            serde_saphyr::from_multiple::<IgnoredAny>(&text).err()?.location().map_or(1, |location| location.line())
        }
        _ => return None,
    };
    line.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_gives_its_line_and_a_valid_file_none_however_it_was_saved() {
        for (name, text, line) in [
            ("a.toml", "version = 2\n[plugins.\"a.b\"]\nx = 1\n", None),
            ("a.toml", "\u{feff}version = 2\r\n# é\r\n", None),
            ("a.toml", "", None),
            ("a.toml", "version = 2\n[plugins\nx = 1\n", Some(2)),
            ("a.toml", "x = 1\n\nx = 2\n", Some(3)),
            ("a.json", "{\"a\": [1]}\r\n", None),
            ("a.json", "{\n\"a\": 1,\n}", Some(3)),
            ("a.yaml", "\u{feff}a: &x [1]\r\nb: *x\r\n---\r\nc: !custom 1\r\n", None),
            ("a.yaml", "# nothing\n", None),
            ("a.yml", "a: 1\nb: c: d\n", Some(2)),
            ("sshd_config", "{[", None),
        ] {
            assert_eq!(error_line(Path::new(name), text.as_bytes()), line, "{text:?}");
        }
    }

    #[test]
    fn endless_nesting_is_an_error_and_no_crash() {
        let text = format!("a = {}", "[".repeat(200_000));
        for (name, text) in [("a.toml", &text[..]), ("a.json", &text[4..]), ("a.yaml", &text[4..])] {
            assert_eq!(error_line(Path::new(name), text.as_bytes()), Some(1), "{name}");
        }
    }
}
