//! The product must go on reading what its release stored. `6e3f73b/README.md` describes the files that these tests open.
#![cfg(test)]

mod approvals;
mod health;
mod journal;
mod keys;
mod objects;
mod observer;
mod receipts;
mod reports;

use std::{fs, path::PathBuf};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// The boot of n1 in which everything was captured.
const BOOT_ID: &str = "cfe882e4-9c3d-4161-8a7e-32ef3965dfe6";

fn path(file: &str) -> PathBuf {
    nodevouch_lab::repository().join("tests/released/6e3f73b").join(file)
}

fn bytes(file: &str) -> Vec<u8> {
    fs::read(path(file)).unwrap_or_else(|error| panic!("cannot read {file}: {error}"))
}

fn read<T: DeserializeOwned>(file: &str) -> T {
    serde_json::from_slice(&bytes(file)).unwrap_or_else(|error| panic!("cannot parse {file}: {error}"))
}

/// The stored objects of one resource, such as `nodereports`.
fn objects(resource: &str) -> Vec<Value> {
    let mut list: Value = read(&format!("cluster/{resource}.json"));
    serde_json::from_value(list["items"].take()).unwrap()
}

fn object<T: DeserializeOwned>(resource: &str, name: &str) -> T {
    let found = objects(resource).into_iter().find(|object| object["metadata"]["name"] == name);
    serde_json::from_value(found.unwrap_or_else(|| panic!("there is no {resource}/{name}"))).unwrap()
}

/// Reads `stored` as a `T`, and asserts that writing it again drops, adds and changes nothing.
#[track_caller]
fn round_trip<T: DeserializeOwned + Serialize>(stored: &Value) -> T {
    let typed = T::deserialize(stored).unwrap_or_else(|error| panic!("{error}: {stored}"));
    assert_eq!(&serde_json::to_value(&typed).unwrap(), stored);
    typed
}
