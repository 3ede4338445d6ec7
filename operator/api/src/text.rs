//! String types with a fixed format. Each format is defined once, and is checked both by the API server, through a CEL
//! rule, and during deserialization.

use std::{borrow::Cow, fmt, ops::Deref, sync::LazyLock};

use regex_lite::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// Declares a string type with a maximum length, a pattern, and the message for a value that does not match.
macro_rules! text {
    ($name:ident, max $max:literal, $pattern:expr, $must:literal) => {
        #[doc = concat!("A string that ", $must, ".")]
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($pattern).ok());
                if text.chars().count() > $max {
                    Err(format!("must have at most {} characters", $max))
                } else if PATTERN.as_ref().is_some_and(|pattern| pattern.is_match(&text)) {
                    Ok(Self(text))
                } else {
                    Err(format!("{}, but is {text:?}", $must))
                }
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({
                    "type": "string",
                    "maxLength": $max,
                    "x-kubernetes-validations": [{"rule": format!("self.matches(r'{}')", $pattern), "message": $must}],
                })
            }
        }
    };
}

pub(crate) const DURATION: &str = r"^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$";
pub(crate) const LABEL_KEY: &str = r"^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$";

// 247 leaves room for ".service" within systemd's limit of 255 characters.
text!(UnitName, max 247, r"^[A-Za-z0-9:_\\-][A-Za-z0-9:_.\\-]*(@[A-Za-z0-9:_\\-][A-Za-z0-9:_.@\\-]*)?$",
    "must name one unit, such as containerd.service or getty@tty1, and not a template or a pattern");
text!(UnitOrTemplate, max 247, r"^[A-Za-z0-9:_\\-][A-Za-z0-9:_.\\-]*(@([A-Za-z0-9:_\\-][A-Za-z0-9:_.@\\-]*|\.service)?)?$",
    "must name one unit, such as containerd.service, or a service's template, such as ceph-osd@.service, and not a pattern");
text!(HttpPath, max 256, r"^/[A-Za-z0-9._~!$&\x27()*+,;=:@%/?-]*$", "must be the path of a URL, such as /healthz");
text!(GrpcService, max 256, r"^[!-~]*$", "must be the name of a gRPC service, with no spaces");
text!(AbsolutePath, max 1024, r"^/[^\x00-\x1f\x7f]*[^/\x00-\x1f\x7f]$",
    "must be the absolute path of a file, with no control characters");
text!(FilePattern, max 1024, r"^/(\*?[^\x00-\x1f\x7f*\[{])*\*?$",
    "must be an absolute path, in which * and ? are the only wildcards (a directory stands for all the files below it)");
text!(AccountName, max 64, r"^[0-9]*[A-Za-z_][A-Za-z0-9_.@$-]*$",
    "must be a user or group name (a number goes in uid or gid)");
text!(ObjectName, max 253, r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$",
    "must be an object name of lower-case letters, digits, hyphens and dots");
text!(Identifier, max 256, r"^ *[^ \x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$",
    "must be one line that is not blank");
// 28 leaves room for a hyphen and two more characters within the limit of 31 for an account name.
text!(Prefix, max 28, r"^[a-z]([a-z0-9-]*[a-z0-9])?$", "must be lower-case letters, digits and hyphens, such as acme");
text!(TaggedDigest, max 256, r"^sha256-[0-9a-f]{64}$", "must be sha256- and 64 lower-case hex digits");
text!(Commit, max 256, r"^[0-9a-fA-F]{40}$", "must be 40 hex digits");
text!(Sha256, max 256, r"^(sha256[:-])?[0-9a-fA-F]{64}$", "must be a SHA-256 of 64 hex digits, as sha256sum prints it");
text!(DurationText, max 32, DURATION, "must be a duration with its unit, such as 500ms, 15s or 1m30s");
text!(TimeOfDay, max 5, r"^([01][0-9]|2[0-3]):[0-5][0-9]$", "must be a time from 00:00 to 23:59, in quotes");
text!(LabelKey, max 317, LABEL_KEY, "must be a label key, such as pool or example.com/pool");
text!(LabelValue, max 63, r"^([A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)?$",
    "must be a label value of letters, digits, hyphens, underscores and dots");

impl Sha256 {
    /// Whether this digest equals `hex`, ignoring case and any `sha256:` or `sha256-` prefix.
    pub fn is(&self, hex: &str) -> bool {
        self.get(self.len() - 64..).is_some_and(|digits| digits.eq_ignore_ascii_case(hex))
    }
}

impl UnitOrTemplate {
    /// The full systemd name, as [`UnitName::qualified`] gives it.
    pub fn qualified(&self) -> String {
        UnitName::qualify(self)
    }

    /// For a template, what the names of its instances start with, such as `ceph-osd@`.
    pub fn instance_prefix(&self) -> Option<&str> {
        let stem = self.strip_suffix(".service").unwrap_or(self);
        stem.split_once('@').filter(|(_, instance)| instance.is_empty()).map(|_| stem)
    }
}

impl UnitName {
    /// The full name of the template of which `unit` is an instance. `None` if it is not an instance of a service.
    pub fn template_of(unit: &str) -> Option<String> {
        let (name, _) = unit.strip_suffix(".service")?.split_once('@')?;
        Some(format!("{name}@.service"))
    }

    /// The full systemd name: `.service` is appended unless the name already ends in a unit type.
    pub fn qualified(&self) -> String {
        Self::qualify(self)
    }

    /// Like [`Self::qualified`], for any text, such as a wildcard pattern.
    pub fn qualify(name: &str) -> String {
        const TYPES: [&str; 11] =
            ["service", "socket", "target", "device", "mount", "automount", "swap", "timer", "path", "slice", "scope"];
        match name.rsplit_once('.') {
            Some((_, suffix)) if TYPES.contains(&suffix) => name.to_owned(),
            _ => format!("{name}.service"),
        }
    }
}

/// Escapes and truncates untrusted text so that it is safe as one line of a status, a log or a terminal. The result has
/// at most `max` bytes.
pub fn printable(text: &str, max: usize) -> String {
    let mut line = String::new();
    for c in text.chars() {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
        if line.len() > max {
            line.truncate(line.floor_char_boundary(max.saturating_sub('…'.len_utf8())));
            line.push('…');
            break;
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_without_a_type_is_a_service() {
        for (given, qualified) in [
            ("sshd", "sshd.service"),
            ("ssh.socket", "ssh.socket"),
            ("php8.2-fpm", "php8.2-fpm.service"),
            ("getty@tty1", "getty@tty1.service"),
            (r"mnt-my\x2ddisk.mount", r"mnt-my\x2ddisk.mount"),
        ] {
            assert_eq!(UnitName::try_from(given.to_owned()).unwrap().qualified(), qualified);
        }
    }

    #[test]
    fn control_characters_are_escaped_and_long_text_is_cut_between_characters() {
        assert_eq!(printable("a\n\u{1b}[2Jb\u{202e}", 64), r"a\n\u{1b}[2Jb\u{202e}");
        assert_eq!(printable("ééééé", 8), "éé…");
        assert_eq!(printable("éééé", 8), "éééé");
    }
}
