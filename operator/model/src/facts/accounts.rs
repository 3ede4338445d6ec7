//! Entries of a host's user and group databases.

/// The entries of the host's user or group database that concern one daemon.
#[derive(Clone, Debug, Default)]
pub struct Accounts {
    /// The matching entries, in the order in which the host would find them.
    pub entries: Vec<Account>,
    /// The sources in nsswitch.conf that cannot be queried from here.
    pub unqueried_sources: Vec<String>,
    /// For the group database: pairs of a member's name and its group's name.
    pub memberships: Vec<(String, String)>,
}

/// A user or a group.
#[derive(Clone, Debug, PartialEq)]
pub struct Account {
    pub name: String,
    pub id: u32,
    /// A user's primary group.
    pub gid: Option<u32>,
    /// A user's shell, if its entry has that field.
    pub shell: Option<String>,
}
