//! A publisher that says exactly what a test tells it to.

use std::{
    io::{Read, Write},
    os::unix::net::UnixStream,
    path::Path,
};

use anyhow::Result;
use nodevouch_evidence::{SigningKey, State, Statement, Subject};
use nodevouch_lab::shell::PATIENCE;
use serde_json::{Value, json};

use crate::support::{merged, object};

/// The detail text of every statement. It stands for a secret, and must not appear in any object, log or metric.
pub const DETAIL: &str = "hunter2";

/// Signs the health statements of one daemon on one node.
pub struct Speaker {
    pub key: SigningKey,
    last: Statement,
}

impl Speaker {
    pub fn new(daemon: &str, node: &str) -> Result<Self> {
        let last = Statement {
            subject: Subject::new(daemon, "test/v1", &format!("{daemon}-{node}"))?,
            state: State::Active,
            detail: DETAIL.into(),
            incarnation: fastrand::u64(..).to_string(),
            sequence: 0,
            observed: 0,
            release: None,
            deployment: None,
        };
        Ok(Self { key: SigningKey::generate()?, last })
    }

    /// The publisher's TrustBinding, with these fields changed.
    pub fn binding(&self, changes: Value) -> Value {
        let daemon = &self.last.subject.daemon;
        let key = self.key.public().to_pem();
        let runtime = format!("{daemon}-{{node}}");
        let spec = json!({"daemon": daemon, "healthContract": "test/v1", "sourceRuntime": runtime, "publicKey": key});
        object("TrustBinding", daemon, merged(spec, changes))
    }

    /// The next statement, made now.
    pub fn statement(&mut self) -> Statement {
        self.last.sequence += 1;
        Statement { observed: jiff::Timestamp::now().as_millisecond().unsigned_abs(), ..self.last.clone() }
    }

    pub fn signed(&mut self, edit: impl FnOnce(&mut Statement)) -> Vec<u8> {
        let mut statement = self.statement();
        edit(&mut statement);
        statement.sign(&self.key).unwrap()
    }

    pub fn active(&mut self) -> Vec<u8> {
        self.signed(|_| {})
    }

    /// A statement that the daemon has failed, signed with a key that is not bound.
    pub fn forged(&mut self) -> Vec<u8> {
        Statement { state: State::Failed, ..self.statement() }.sign(&SigningKey::from_seed(&[9; 32])).unwrap()
    }
}

/// A connection to the reporter's health socket.
pub struct Line(pub UnixStream);

/// Puts the length before the bytes, as the health socket expects.
pub fn frame(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

impl Line {
    pub fn open(socket: &Path) -> Result<Self> {
        let stream = UnixStream::connect(socket)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self(stream))
    }

    /// Sends a statement, and gives the reporter's answer.
    pub fn ask(&mut self, statement: &[u8]) -> Result<String> {
        self.0.write_all(&frame(statement))?;
        self.answer()
    }

    pub fn answer(&mut self) -> Result<String> {
        let mut length = [0; 4];
        self.0.read_exact(&mut length)?;
        let mut answer = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut answer)?;
        Ok(String::from_utf8(answer)?)
    }
}
