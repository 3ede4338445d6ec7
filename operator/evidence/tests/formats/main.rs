//! Tests of the wire formats, against bytes that Idunn's own code made and against damaged bytes.
#![cfg(test)]

mod decoders;
mod keys;
#[cfg(all(feature = "io", unix))]
mod publisher;
mod query;
mod vectors;
