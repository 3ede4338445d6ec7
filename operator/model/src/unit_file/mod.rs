//! Unit files, read as systemd reads them.

pub mod search;

use crate::diagnostic::Place;

/// A unit file followed by its drop-ins.
#[derive(Debug, Default)]
pub struct UnitText {
    assignments: Vec<Assignment>,
    /// Each comment, without its `#` or `;`.
    pub comments: Vec<(String, Place)>,
    /// The path of the unit file.
    path: String,
}

/// One `Key=value` line.
#[derive(Debug)]
pub struct Assignment {
    pub section: String,
    pub key: String,
    pub value: String,
    pub place: Place,
}

const BLANK: [char; 4] = [' ', '\t', '\n', '\r'];

impl UnitText {
    /// Parses the files in the order in which they apply. Each is given as its path and its text.
    pub fn parse<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut unit = Self::default();
        for (path, text) in files {
            if unit.path.is_empty() {
                unit.path = path.into();
            }
            unit.add_file(path, text);
        }
        unit
    }

    /// Removes each assignment that `keep` rejects.
    pub(crate) fn retain(&mut self, keep: impl Fn(&Assignment) -> bool) {
        self.assignments.retain(keep);
    }

    fn add_file(&mut self, path: &str, text: &str) {
        let mut section = String::new();
        let mut joined = String::new();
        let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split(['\r', '\0']));
        // The empty line ends a continuation that the file leaves open.
        for (line, number) in lines.chain([""]).zip(1..) {
            let place = Place::Line(path.into(), number);
            if let Some(comment) = line.trim_start_matches(BLANK).strip_prefix(['#', ';']) {
                self.comments.push((comment.trim().into(), place));
                continue;
            }
            joined += line;
            // An odd number of trailing backslashes continues the line.
            if (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
                joined.pop();
                joined.push(' ');
                continue;
            }
            let statement = std::mem::take(&mut joined);
            let statement = statement.trim_matches(BLANK);
            if let Some(header) = statement.strip_prefix('[') {
                // systemd ignores the rest of a file after a malformed section header.
                let Some(name) = header.strip_suffix(']') else { return };
                section = name.into();
            } else if let Some((key, value)) = statement.split_once('=') {
                let key = key.trim_matches(BLANK).to_owned();
                let value = value.trim_matches(BLANK).to_owned();
                self.assignments.push(Assignment { section: section.clone(), key, value, place });
            }
        }
    }

    /// Every assignment in a section, in order.
    pub fn section<'a>(&'a self, section: &'a str) -> impl Iterator<Item = &'a Assignment> {
        self.assignments.iter().filter(move |assignment| assignment.section == section)
    }

    /// Every assignment to `key` in a section, in order.
    pub fn get<'a>(&'a self, section: &'a str, key: &'a str) -> impl Iterator<Item = &'a Assignment> {
        self.section(section).filter(move |assignment| assignment.key == key)
    }

    /// Every assignment to `key`, in any section.
    pub fn anywhere<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Assignment> {
        self.assignments.iter().filter(move |assignment| assignment.key == key)
    }

    /// Returns the assignments to a `[Service]` list that are in effect. An empty assignment resets the list.
    pub fn list<'a>(&'a self, key: &'a str) -> Vec<&'a Assignment> {
        let all: Vec<_> = self.get("Service", key).collect();
        all.rsplit(|assignment| assignment.value.is_empty()).next().unwrap_or_default().to_vec()
    }

    /// Returns the last value of a `[Service]` directive that `parse` accepts. As in systemd, an invalid or empty value
    /// leaves the previous one in effect.
    pub fn last<T>(&self, key: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        self.get("Service", key).filter_map(|assignment| parse(&assignment.value)).last()
    }

    /// Whether the `[Unit]` dependency `key` names `unit`. An empty assignment does not reset a dependency.
    pub fn depends(&self, key: &str, unit: &str) -> bool {
        self.get("Unit", key).any(|assignment| words(&assignment.value).iter().any(|named| named == unit))
    }

    /// Where a directive was last set, or else the top of the unit file.
    pub fn place(&self, key: &str) -> Place {
        self.anywhere(key).last().map_or_else(|| Place::Line(self.path.clone(), 1), |last| last.place.clone())
    }
}

/// Parses a boolean as systemd does.
pub fn boolean(value: &str) -> Option<bool> {
    match &*value.to_ascii_lowercase() {
        "1" | "yes" | "y" | "true" | "t" | "on" => Some(true),
        "0" | "no" | "n" | "false" | "f" | "off" => Some(false),
        _ => None,
    }
}

/// Parses an octal file mode.
pub fn mode(value: &str) -> Option<u32> {
    u32::from_str_radix(value, 8).ok().filter(|mode| *mode <= 0o7777 && !value.starts_with('+'))
}

/// Splits text into words at white space. Quotes group words, and a backslash escapes the next character, even within
/// quotes.
pub fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    // `None` between words. A pair of quotes begins a word, even if it stays empty.
    let mut word = None::<String>;
    let mut quote = None;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.get_or_insert_default().extend(characters.next()),
            '"' | '\'' if quote.is_none_or(|open| open == character) => {
                word.get_or_insert_default();
                quote = if quote.is_some() { None } else { Some(character) };
            }
            _ if quote.is_none() && BLANK.contains(&character) => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.into_iter().chain(word).collect()
}

/// Returns the special characters, such as `-` or `+`, that come before the path in an `Exec…=` command.
pub(crate) fn command_prefixes(command: &str) -> &str {
    &command[..command.len() - command.trim_start_matches(['"', '\'', '@', '-', ':', '+', '!', '|']).len()]
}

/// Fills in the specifiers that stand for the unit's name, or for one of the system's directories.
pub fn expand(text: &str, unit: &str) -> String {
    let name = unit.rsplit_once('.').map_or(unit, |(name, _)| name);
    let (prefix, instance) = name.split_once('@').unwrap_or((name, ""));
    let last = prefix.rsplit('-').next().unwrap_or(prefix);
    let names = [("%n", unit), ("%N", name), ("%p", prefix), ("%i", instance), ("%j", last)];
    let directories = [
        ("%E", "/etc"),
        ("%S", "/var/lib"),
        ("%t", "/run"),
        ("%C", "/var/cache"),
        ("%L", "/var/log"),
        ("%D", "/usr/share"),
        ("%T", "/tmp"),
        ("%V", "/var/tmp"),
    ];
    let specifiers = [&names[..], &directories].concat();
    let fill =
        |part: &str| specifiers.iter().fold(part.to_owned(), |part, (specifier, value)| part.replace(specifier, value));
    text.split("%%").map(fill).collect::<Vec<_>>().join("%")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_joined_and_split_as_systemd_does() {
        let text = "\u{feff}[Service]\r\nA = one \\\r\n# skipped\r\n two\r\nB=x\\\\\nC=1\rD=2\n; E=3\n[Other]\nF=4\n[Service]\nG=open\\";
        let unit = UnitText::parse([("u", text), ("d", "H=in no section\n[Service\nI=past a bad header")]);
        let found: Vec<_> =
            unit.section("Service").map(|assignment| format!("{}={}", assignment.key, assignment.value)).collect();
        assert_eq!(found, ["A=one   two", r"B=x\\", "C=1", "D=2", "G=open"]);
        assert_eq!([unit.place("A"), unit.place("Z")].map(|place| place.to_string()), ["u:4", "u:1"]);
    }

    #[test]
    fn quotes_group_words_and_specifiers_name_the_unit() {
        assert_eq!(words(r#" a "b 'c' \" d"e '' f\ g"#), ["a", r#"b 'c' " de"#, "", "f g"]);
        assert_eq!(expand("%N %p/%j/%i %%n %E", "acme-web@1.service"), "acme-web@1 acme-web/web/1 %n /etc");
    }
}
