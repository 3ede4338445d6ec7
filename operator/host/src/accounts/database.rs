//! The two account databases, and the format of their files.

use nodevouch_model::facts::Account;

/// Which of the host's account databases is meant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Database {
    Users,
    Groups,
}

impl Database {
    /// The database's name in nsswitch.conf, which is also the name of its file.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Users => "passwd",
            Self::Groups => "group",
        }
    }

    /// Parses one line of the file. `None` for a comment, a NIS entry or a malformed line.
    pub(super) fn parse_line(self, line: &str) -> Option<Account> {
        let mut fields = line.trim_start().split(':');
        let name = fields.next().filter(|name| !name.starts_with(['#', '+', '-']))?.to_owned();
        let id = fields.nth(1)?.parse().ok()?;
        let gid = match self {
            Self::Users => Some(fields.next()?.parse().ok()?),
            Self::Groups => None,
        };
        let shell = fields.nth(2).filter(|_| self == Self::Users).map(|shell| shell.trim_end().to_owned());
        Some(Account { name, id, gid, shell })
    }

    /// Returns the members that one line of the file lists. A user has none.
    pub(super) fn members(self, line: &str) -> impl Iterator<Item = &str> {
        let list = match self {
            Self::Users => None,
            Self::Groups => line.split(':').nth(3),
        };
        list.into_iter().flat_map(|list| list.split(',')).map(str::trim).filter(|member| !member.is_empty())
    }
}
