//! What the reporter knows of this boot and could not find out again, kept on disk for the next reporter.

use std::{collections::BTreeMap, sync::Arc};

use nodevouch_api::OnlyIf;
use nodevouch_host::SeenContent;
use nodevouch_verify::daemon::{Baseline, RequiredDefaults};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

/// What is known of each DaemonIdentity, by its name.
pub(crate) type Identities = BTreeMap<String, IdentityState>;

/// What is known of one DaemonIdentity.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct IdentityState {
    /// The identity's `onlyIf`, once that has held.
    pub(crate) applied: Option<OnlyIf>,
    /// What is known of each instance of a template, by its unit. Any other identity has one entry, with an empty name.
    pub(crate) daemons: BTreeMap<String, DaemonState>,
}

/// What is known of one daemon's run.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DaemonState {
    pub(crate) baseline: Arc<Baseline>,
    pub(crate) content: Arc<SeenContent>,
    pub(crate) defaults: RequiredDefaults,
}

/// The content of the file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BootState {
    version: u32,
    boot_id: String,
    identities: Identities,
}

impl BootState {
    pub(crate) fn new(boot_id: &str, identities: Identities) -> Self {
        Self { version: VERSION, boot_id: boot_id.into(), identities }
    }

    /// Returns what is known, unless it is of another boot.
    pub(crate) fn into_identities(self, boot_id: &str) -> Identities {
        if self.version == VERSION && self.boot_id == boot_id { self.identities } else { Identities::new() }
    }
}
