//! The four schemas as a table, with the one reader and the one encoder that follow it.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Value, json};

use super::{Author, Event, MAX_BYTES, Name, Receipt};
use crate::Digest;

struct Schema {
    id: &'static str,
    /// The domain of the receipt's digest.
    domain: &'static str,
    /// The keys, in the order in which the digest covers them. `sha256` follows them.
    keys: &'static [(&'static str, Role)],
}

/// What a key's value means.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    SchemaId,
    /// Must be 1.
    SchemaVersion,
    Daemon,
    Instance,
    Author,
    BootId,
    BootAge,
    Pid,
    Ticks,
    Executable,
    Version,
    Signal,
    StartupDigest,
    /// Must be `stopped`.
    StopResult,
    /// A string that only the digest cares about.
    Other,
}

const DIGEST: &str = "sha256";

#[rustfmt::skip]
const SCHEMAS: [Schema; 4] = {
    use Role::*;
    [
        Schema {
            id: "nodevouch/startup-receipt@v1",
            domain: "nodevouch.startup-receipt.v1",
            keys: &[
                ("schema", SchemaId), ("daemon", Daemon), ("author", Author), ("bootId", BootId),
                ("activeBootAgeMs", BootAge), ("processId", Pid), ("processStartTicks", Ticks),
                ("executable", Executable), ("version", Version),
            ],
        },
        Schema {
            id: "nodevouch/shutdown-receipt@v1",
            domain: "nodevouch.shutdown-receipt.v1",
            keys: &[
                ("schema", SchemaId), ("daemon", Daemon), ("signal", Signal), ("startupReceiptDigest", StartupDigest),
                ("bootId", BootId), ("stoppedBootAgeMs", BootAge), ("processId", Pid), ("processStartTicks", Ticks),
            ],
        },
        Schema {
            id: "qinglong/local-application-startup-receipt@v1",
            domain: "qinglong.local-application-startup-receipt.v1",
            keys: &[
                ("schemaVersion", SchemaVersion), ("schema", SchemaId), ("instanceId", Instance), ("profile", Other),
                ("aiStatus", Other), ("bootId", BootId), ("activeBootAgeMs", BootAge), ("processId", Pid),
                ("processStartTicks", Ticks), ("nodeExecutable", Executable), ("nodeVersion", Version),
            ],
        },
        Schema {
            id: "qinglong/local-application-shutdown-receipt@v1",
            domain: "qinglong.local-application-shutdown-receipt.v1",
            keys: &[
                ("schemaVersion", SchemaVersion), ("schema", SchemaId), ("instanceId", Instance), ("profile", Other),
                ("signal", Signal), ("stopResult", StopResult), ("startupReceiptDigest", StartupDigest),
                ("bootId", BootId), ("stoppedBootAgeMs", BootAge), ("processId", Pid), ("processStartTicks", Ticks),
                ("nodeExecutable", Other), ("nodeVersion", Other),
            ],
        },
    ]
};

/// Why some bytes are not a receipt. No message repeats the bytes, because the path may lead to a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Flaw {
    #[error("is over 4096 bytes")]
    TooLarge,
    #[error("is not one JSON object")]
    NotJson,
    #[error("has none of the schemas that are known")]
    UnknownSchema,
    #[error("lacks the key {0}")]
    MissingKey(&'static str),
    #[error("repeats a key, or has one that its schema does not")]
    ExtraKey,
    #[error("has a value of the wrong form for {0}")]
    WrongValue(&'static str),
    #[error("does not match its own sha256")]
    WrongDigest,
}

/// A JSON object's entries, including any repeated key, which a map would hide.
struct Entries(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Self)
    }
}

/// Encodes entries as a JSON object with no white space, in the order given.
fn compact<'a>(entries: impl Iterator<Item = (&'a str, &'a Value)>) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Strings and integers always serialize.
    let _ = serde_json::Serializer::new(&mut bytes).collect_map(entries);
    bytes
}

/// Returns a boot id in the kernel's form, with hyphens. systemd writes it without. `None` if `text` is no boot id.
pub(super) fn boot_id(text: &str) -> Option<String> {
    let mut id = [0; 16];
    hex::decode_to_slice(text.replace('-', ""), &mut id).ok()?;
    Some([&id[..4], &id[4..6], &id[6..8], &id[8..10], &id[10..]].map(hex::encode).join("-"))
}

impl Schema {
    fn entries<'a>(&self, values: &'a [Value]) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        self.keys.iter().map(|(key, _)| *key).zip(values)
    }

    fn digest(&self, values: &[Value]) -> String {
        Digest::in_domain(self.domain, &compact(self.entries(values))).to_hex()
    }

    /// Builds a receipt from `values`, which are in the order of the schema's keys.
    fn read(&self, values: &[Value], digest: String) -> Result<Receipt, Flaw> {
        let mut name = Name::Daemon(String::new());
        let mut author = Author::Daemon;
        let mut boot = String::new();
        let mut boot_age_ms = 0;
        let mut process_id = 0;
        let mut process_start_ticks = 0;
        let mut executable = String::new();
        let mut version = String::new();
        let mut signal = None;
        let mut startup_digest = String::new();
        for ((key, role), value) in self.keys.iter().zip(values) {
            let wrong = Flaw::WrongValue(key);
            let text = value.as_str().ok_or(wrong);
            let number = value.as_u64().ok_or(wrong);
            let require = |holds: bool| if holds { Ok(()) } else { Err(wrong) };
            match role {
                Role::SchemaId | Role::Other => require(value.is_string())?,
                Role::SchemaVersion => require(*value == 1)?,
                Role::StopResult => require(*value == "stopped")?,
                Role::Daemon => name = Name::Daemon(text?.into()),
                Role::Instance => name = Name::Instance(text?.into()),
                Role::Author => author = text?.parse().map_err(|_| wrong)?,
                Role::BootId => boot = boot_id(text?).ok_or(wrong)?,
                Role::BootAge => boot_age_ms = number?,
                Role::Pid => process_id = u32::try_from(number?).ok().filter(|pid| *pid > 0).ok_or(wrong)?,
                Role::Ticks => process_start_ticks = text?.parse().map_err(|_| wrong)?,
                Role::Executable => executable = text?.into(),
                Role::Version => version = text?.into(),
                Role::Signal => signal = Some(text?.to_owned()),
                Role::StartupDigest => startup_digest = text?.into(),
            }
        }
        let event = match signal {
            Some(signal) => Event::Stopped { signal, startup_digest },
            None => Event::Started { author, executable, version },
        };
        Ok(Receipt { name, boot_id: boot, boot_age_ms, process_id, process_start_ticks, event, digest })
    }
}

impl Receipt {
    /// Reads any of the four schemas. The order and the spacing of the keys are free, since the digest fixes its own.
    pub fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        if bytes.len() > MAX_BYTES {
            return Err(Flaw::TooLarge);
        }
        let Entries(entries) = serde_json::from_slice(bytes).map_err(|_| Flaw::NotJson)?;
        let get =
            |key| entries.iter().find(|(found, _)| found == key).map(|(_, value)| value).ok_or(Flaw::MissingKey(key));
        let id = get("schema")?;
        let schema = SCHEMAS.iter().find(|schema| id == schema.id).ok_or(Flaw::UnknownSchema)?;
        let values = schema.keys.iter().map(|(key, _)| get(key).cloned()).collect::<Result<Vec<_>, _>>()?;
        let stated_digest = get(DIGEST)?;
        if entries.len() > values.len() + 1 {
            return Err(Flaw::ExtraKey);
        }
        let receipt = schema.read(&values, schema.digest(&values))?;
        if *stated_digest == receipt.digest { Ok(receipt) } else { Err(Flaw::WrongDigest) }
    }

    /// Returns the file's content, always in nodevouch's own schema, with the digest of the fields as they now are.
    pub fn encode(&self) -> Vec<u8> {
        let (Name::Daemon(name) | Name::Instance(name)) = &self.name;
        let [own_startup, own_shutdown, ..] = &SCHEMAS;
        let schema = match self.event {
            Event::Started { .. } => own_startup,
            Event::Stopped { .. } => own_shutdown,
        };
        let value = |(_, role): &(_, Role)| match (role, &self.event) {
            (Role::SchemaId, _) => json!(schema.id),
            (Role::Daemon, _) => json!(name),
            (Role::BootId, _) => json!(self.boot_id),
            (Role::BootAge, _) => json!(self.boot_age_ms),
            (Role::Pid, _) => json!(self.process_id),
            (Role::Ticks, _) => json!(self.process_start_ticks.to_string()),
            (Role::Author, Event::Started { author, .. }) => json!(<&str>::from(author)),
            (Role::Executable, Event::Started { executable: text, .. })
            | (Role::Version, Event::Started { version: text, .. })
            | (Role::Signal, Event::Stopped { signal: text, .. })
            | (Role::StartupDigest, Event::Stopped { startup_digest: text, .. }) => json!(text),
            _ => Value::Null,
        };
        let values: Vec<_> = schema.keys.iter().map(value).collect();
        let digest = json!(schema.digest(&values));
        [compact(schema.entries(&values).chain([(DIGEST, &digest)])), b"\n".to_vec()].concat()
    }
}
