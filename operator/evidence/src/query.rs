//! Idunn's snapshot query: the request with which a consumer asks for projections, and the answers to it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    projection::{PROJECTOR, SCHEMA},
    wire,
};

const REQUEST: &str = "cultnet.snapshot_request.v0";

/// A request for projections.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    schema_version: String,
    #[serde(default)]
    message_id: String,
    schema_ids: Option<Vec<String>>,
    record_keys: Option<Vec<String>>,
}

/// Why a request gets no projections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    #[error("the message is not a MessagePack map with the fields of a request")]
    Malformed,
    #[error("the message is not a {REQUEST}")]
    OtherMessage,
    #[error("messageId is blank")]
    BlankMessageId,
    #[error("schemaIds or recordKeys has a blank or repeated entry")]
    InvalidFilter,
    #[error("the request is too large")]
    RequestTooLarge,
    #[error("the response would be too large; ask for fewer recordKeys")]
    ResponseTooLarge,
}

/// A signed projection, as it is served.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// See [`crate::projection::record_key`].
    pub key: String,
    /// When it was signed, in the form of RFC 3339.
    pub stored_at: String,
    pub bytes: Vec<u8>,
}

#[derive(Serialize)]
#[serde(tag = "schemaVersion", rename_all_fields = "camelCase")]
enum Answer<'a> {
    #[serde(rename = "cultnet.snapshot_response_raw.v0")]
    Response { message_id: &'a str, documents: Vec<Document<'a>> },
    #[serde(rename = "cultnet.error.v0")]
    Error { error: String },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    schema_id: &'static str,
    record_key: &'a str,
    stored_at: &'a str,
    payload_encoding: &'static str,
    #[serde(with = "serde_bytes")]
    payload: &'a [u8],
    source_runtime_id: &'static str,
    source_agent_id: Option<&'static str>,
    source_role: &'static str,
    tags: [&'static str; 1],
}

impl Answer<'_> {
    fn encode(&self) -> Vec<u8> {
        // Strings and bytes always serialize.
        rmp_serde::to_vec_named(self).unwrap_or_default()
    }
}

impl QueryError {
    /// Returns the message that tells the consumer of this error.
    pub fn encode(self) -> Vec<u8> {
        Answer::Error { error: self.to_string() }.encode()
    }
}

impl Request {
    /// Decodes and checks a request. Keys that it does not know are ignored.
    pub fn decode(bytes: &[u8]) -> Result<Self, QueryError> {
        // serde would also take the fields from an array.
        rmp::decode::read_map_len(&mut &*bytes).map_err(|_| QueryError::Malformed)?;
        let request: Self = wire::decode(bytes).map_err(|_| QueryError::Malformed)?;
        let is_invalid = |filter: &Vec<String>| {
            let mut seen = BTreeSet::new();
            filter.iter().any(|entry| entry.trim().is_empty() || !seen.insert(entry))
        };
        if request.schema_version != REQUEST {
            Err(QueryError::OtherMessage)
        } else if request.message_id.trim().is_empty() {
            Err(QueryError::BlankMessageId)
        } else if request.schema_ids.iter().chain(&request.record_keys).any(is_invalid) {
            Err(QueryError::InvalidFilter)
        } else {
            Ok(request)
        }
    }

    /// Returns the response, with those of `records` that the request asks for.
    pub fn answer<'a>(&self, records: impl IntoIterator<Item = &'a Record>) -> Vec<u8> {
        let passes =
            |filter: &Option<Vec<String>>, value| filter.as_ref().is_none_or(|all| all.iter().any(|one| one == value));
        let wanted = records
            .into_iter()
            .filter(|record| passes(&self.schema_ids, SCHEMA) && passes(&self.record_keys, &record.key));
        let documents = wanted.map(|record| Document {
            schema_id: SCHEMA,
            record_key: &record.key,
            stored_at: &record.stored_at,
            payload_encoding: "messagepack",
            payload: &record.bytes,
            source_runtime_id: PROJECTOR,
            source_agent_id: None,
            source_role: "authenticated-provider-health-projector",
            tags: ["public-health"],
        });
        Answer::Response { message_id: &self.message_id, documents: documents.collect() }.encode()
    }
}
