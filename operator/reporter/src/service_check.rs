//! Keeps up to date which of the host's running services no DaemonIdentity declares.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use nodevouch_api::{MAX_DISCOVERED, Outcome, UnitName};
use nodevouch_host::{Host, Reader, Reading};
use nodevouch_model::{Moment, known_units};

const INTERVAL: Duration = Duration::from_secs(30);

/// The running services, by the init system's name for each. The value is all the names by which a service could be
/// declared, its own first. It is empty for one that is not worth declaring.
type Services = BTreeMap<String, Vec<String>>;

pub(crate) struct ServiceCheck {
    /// Patterns of the units that are not reported.
    ignored: Vec<String>,
    reading: Reading<Result<Services, Outcome>>,
    services: Services,
    /// `None` until the services have been listed, and while they cannot be.
    pub(crate) undeclared: Option<Arc<[String]>>,
}

impl ServiceCheck {
    pub(crate) fn new(host: &Host, ignored: Vec<String>) -> Self {
        Self { ignored, reading: Reading::new(host, INTERVAL), services: Services::new(), undeclared: None }
    }

    /// Lists the services again if that is due. `declared` are the units of the node's DaemonIdentities.
    pub(crate) async fn advance(&mut self, host: &mut Host, declared: &BTreeSet<String>) {
        let prepare = || {
            let known = self.services.clone();
            async move |reader: &mut Reader| list(reader, known).await
        };
        match self.reading.advance(host, INTERVAL, prepare).await {
            Some(Ok(Ok(services))) => self.services = services,
            Some(Ok(Err(_))) => return self.undeclared = None,
            // A read that is only slow leaves the last list standing.
            Some(Err(_)) | None => return,
        }
        let undeclared = self.services.values().filter(|names| {
            names
                .iter()
                .all(|name| !known_units::is_among(name, declared) && !known_units::is_listed(name, &self.ignored))
        });
        self.undeclared = Some(undeclared.filter_map(|names| names.first().cloned()).take(MAX_DISCOVERED).collect());
    }

    /// Makes the next [`Self::advance`] list the services.
    pub(crate) fn make_due(&mut self) {
        self.reading.make_due();
    }

    pub(crate) fn deadline(&self) -> Moment {
        self.reading.deadline()
    }
}

/// Lists the running services. Only those that are not in `known` are read one by one.
async fn list(reader: &mut Reader, mut known: Services) -> Result<Services, Outcome> {
    let mut services = Services::new();
    for name in reader.services().await?.into_iter().filter(|name| !known_units::is_session(name)) {
        let names = match known.remove(&name) {
            Some(names) => names,
            None => match reader.unit(&name).await {
                Ok(unit) if unit.scheduled || unit.is_short_lived() => Vec::new(),
                Ok(unit) => [unit.qualified_name()].into_iter().chain(unit.names).collect(),
                Err(_) => vec![UnitName::qualify(&name)],
            },
        };
        services.insert(name, names);
    }
    Ok(services)
}
