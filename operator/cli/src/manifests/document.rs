//! YAML documents as trees that remember their lines. A document's kind is known only once it has been read whole, so
//! it cannot be read straight into its type.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::Spanned;

const MAX_DOCUMENTS: usize = 10_000;

/// A YAML value and its line.
#[derive(Clone)]
pub(super) struct Yaml {
    /// The line of the value or, if it is the value of a field, of that field's key.
    line: u64,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Scalar(Value),
    List(Vec<Yaml>),
    Map(Vec<(String, Yaml)>),
}

/// Parses every document in a file, within limits on size, nesting and anchors.
pub(super) fn parse(mut bytes: &[u8]) -> Result<Vec<Yaml>, String> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: 64,
            // This reader starts the budget anew for each document, so those are counted below.
            max_nodes: 1_000_000,
            max_events: 2_000_000,
            max_recorded_anchor_events: 100_000,
            // One selector that is shared by hundreds of declarations is fair use. The limits on size still hold.
            enforce_alias_anchor_ratio: false,
        },
    };
    let documents: Result<Vec<_>, _> =
        serde_saphyr::read_with_options(&mut bytes, options).take(MAX_DOCUMENTS + 1).collect();
    match documents {
        Ok(documents) if documents.len() > MAX_DOCUMENTS => {
            Err(format!("it is over the limit of {MAX_DOCUMENTS} documents"))
        }
        Ok(documents) => Ok(documents),
        Err(error) => Err(error.to_string().replace("budget breached", "over a limit of size, nesting or anchors")),
    }
}

impl Yaml {
    fn fields(&self) -> &[(String, Yaml)] {
        if let Content::Map(fields) = &self.content { fields } else { &[] }
    }

    pub(super) fn items(&self) -> &[Yaml] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    /// Returns the first key that does not belong at the top level of a Kubernetes object.
    pub(super) fn stray_field(&self) -> Option<&str> {
        let mut keys = self.fields().iter().map(|(key, _)| key.as_str());
        keys.find(|key| !["apiVersion", "kind", "metadata", "spec", "status"].contains(key))
    }

    pub(super) fn get(&self, key: &str) -> Option<&Yaml> {
        self.fields().iter().find(|(found, _)| found == key).map(|(_, value)| value)
    }

    /// Returns the value of the field `key`, if it is a string.
    pub(super) fn text(&self, key: &str) -> Option<&str> {
        if let Content::Scalar(value) = &self.get(key)?.content { value.as_str() } else { None }
    }

    /// Returns the line of a field such as `spec.list[0].key`. If it is missing, that of its nearest ancestor.
    pub(super) fn line_of(&self, path: &str) -> u64 {
        let fields = self.fields().iter().map(|(key, value)| (key.clone(), value));
        let items = self.items().iter().enumerate().map(|(index, item)| (format!("[{index}]"), item));
        let below = fields.chain(items).find_map(|(step, child)| {
            let rest = path.strip_prefix(&step).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
            Some(child.line_of(rest.trim_start_matches('.')))
        });
        below.unwrap_or(self.line)
    }

    /// Converts to JSON. A field with no value is left out, as the API server leaves it out.
    pub(super) fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(fields) => fields
                .iter()
                .map(|(key, value)| (key.clone(), value.to_json()))
                .filter(|(_, value)| !value.is_null())
                .collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spanned::deserialize(deserializer)
            .map(|spanned| Self { line: spanned.referenced.line(), content: spanned.value })
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyContent)
    }
}

struct AnyContent;

macro_rules! scalars {
    ($($method:ident($type:ty)),+) => {
        $(fn $method<E: de::Error>(self, value: $type) -> Result<Content, E> {
            Ok(Content::Scalar(value.into()))
        })+
    };
}

impl<'de> Visitor<'de> for AnyContent {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E: de::Error>(self) -> Result<Content, E> {
        Ok(Content::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Content, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Content::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Content, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, content)) = entries.next_entry::<Spanned<String>, Content>()? {
            fields.push((key.value, Yaml { line: key.referenced.line(), content }));
        }
        Ok(Content::Map(fields))
    }
}
