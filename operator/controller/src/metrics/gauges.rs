//! A metric whose gauges are added up anew for each scrape.

use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

pub(super) type Label<'a> = (&'static str, &'a dyn ToString);

/// The gauges of one metric, one for each set of labels.
pub(super) struct Gauges(Family<Vec<(&'static str, String)>, Gauge>);

impl Gauges {
    pub(super) fn register(registry: &mut Registry, name: &str, help: &str) -> Self {
        let gauges = Self(Family::default());
        registry.register(name, help, gauges.0.clone());
        gauges
    }

    pub(super) fn add(&self, labels: &[Label], value: usize) {
        let labels = labels.iter().map(|(name, value)| (*name, value.to_string())).collect();
        self.0.get_or_create(&labels).inc_by(value as i64);
    }
}
