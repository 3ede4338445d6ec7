//! Tests of the commands that need no cluster. Each runs the real binary.
#![cfg(test)]
#![cfg(target_os = "linux")]

mod check;
mod health;
mod lint;
mod receipt;
mod registry;
mod support;
