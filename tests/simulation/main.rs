//! Tests of the pure crates that need more than one of `nodevouch-control`, `nodevouch-verify` and `nodevouch-execute`.
#![cfg(test)]

mod faults;
mod overrides;
