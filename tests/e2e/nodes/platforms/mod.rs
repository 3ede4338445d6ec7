//! What other distributions and clusters do differently, as far as a namespace node can show it.

mod clusters;
mod hosts;
mod no_bus;

use nodevouch_lab::Nodes;

use crate::Test;

pub fn all() -> Vec<(&'static str, Test<Nodes>)> {
    [&no_bus::ALL[..], &hosts::ALL, &clusters::ALL].concat()
}
