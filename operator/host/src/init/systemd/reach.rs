//! Follows a job from one unit to all that it would reach. D-Bus gives only the direct edges.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_api::{MAX_AFFECTED, Outcome};
use nodevouch_model::facts::{ActiveState, Edges, Reach, Unit};
use zbus::zvariant::OwnedObjectPath;

use super::{
    Systemd,
    bus::{Bus, MANAGER, unavailable},
    properties,
};

/// Nearly every unit conflicts with these, and nothing that runs hangs on them.
const ENDS: [&str; 2] = ["shutdown.target", "umount.target"];

/// Its name, description, load, active and sub state, whom it follows, its path, and its job's id, type and path.
pub(super) type Listed =
    (String, String, String, String, String, String, OwnedObjectPath, u32, String, OwnedObjectPath);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Missing,
    Idle,
    Running,
}

struct Graph<'a> {
    bus: &'a Bus,
    watched: &'a mut BTreeSet<String>,
    origin: &'a str,
    states: BTreeMap<String, State>,
    /// Of those that are active.
    invocations: BTreeMap<String, String>,
    truncated: bool,
}

impl Systemd {
    /// `unit` must have been asked for, and `stopped_dependents` would be started with it. Adds the units that the job passes through to `watched`.
    pub(super) async fn follow_edges(
        &self,
        unit: &Unit,
        stopped_dependents: &[String],
        watched: &mut BTreeSet<String>,
    ) -> Result<Reach, Outcome> {
        let bus = self.bus.as_ref().ok_or_else(|| unavailable("it has not been asked yet"))?;
        let mut graph = Graph {
            bus,
            watched,
            origin: &unit.id,
            states: BTreeMap::new(),
            invocations: BTreeMap::new(),
            truncated: false,
        };
        let Edges { stops, starts, conflicts, reloads } = &unit.edges;
        graph.learn([stops, starts, conflicts, reloads].into_iter().flatten()).await?;
        // A stop is passed on by a unit that is not running too.
        let exists = |state| state != State::Missing;
        let dependents = graph.spread(stops.clone(), |edges| &edges.stops, exists).await?;
        let reloads = graph.spread(reloads.clone(), |edges| &edges.reloads, |state| state == State::Running).await?;
        let started = graph
            .spread([starts, stopped_dependents].concat(), |edges| &edges.starts, |state| state == State::Idle)
            .await?;
        let opposed = started.values().flat_map(|edges| &edges.conflicts).chain(conflicts).cloned().collect();
        let conflicts = graph.spread(opposed, |edges| &edges.stops, exists).await?;
        let running =
            |units: BTreeMap<String, _>| units.into_keys().filter(|name| graph.is(name) == State::Running).collect();
        let [dependents, conflicts, reloads]: [BTreeSet<_>; 3] = [dependents, conflicts, reloads].map(running);
        let company = graph.invocations.into_iter().filter(|(name, _)| dependents.contains(name)).collect();
        // One that has fallen is brought back only if it may be, unless another pulls it in.
        let pulled: BTreeSet<_> = started.values().flat_map(|edges| &edges.starts).chain(starts).collect();
        let pulls = started
            .keys()
            .filter(|name| pulled.contains(name) || !stopped_dependents.contains(name))
            .cloned()
            .collect();
        Ok(Reach {
            dependents,
            company,
            conflicts,
            reloads,
            pulls,
            provides: BTreeSet::new(),
            truncated: graph.truncated,
        })
    }
}

impl Graph<'_> {
    fn is(&self, name: &str) -> State {
        self.states.get(name).copied().unwrap_or(State::Missing)
    }

    /// One call for all of them.
    async fn learn(&mut self, names: impl IntoIterator<Item = &String>) -> Result<(), Outcome> {
        let new: Vec<_> =
            names.into_iter().filter(|name| !self.states.contains_key(*name) && !ENDS.contains(&&***name)).collect();
        if !new.is_empty() {
            let reply = self.bus.call(MANAGER, "ListUnitsByNames", &new).await?;
            for (name, _, load, active, ..) in reply.body().deserialize::<Vec<Listed>>().map_err(unavailable)? {
                let state = match (&*load, &*active) {
                    ("loaded", "inactive" | "failed") => State::Idle,
                    (_, "inactive" | "failed") => State::Missing,
                    _ => State::Running,
                };
                self.states.insert(name, state);
            }
        }
        Ok(())
    }

    /// The units from `ahead` on that the job `passes` through, each with its edges.
    async fn spread(
        &mut self,
        mut ahead: Vec<String>,
        next: impl Fn(&Edges) -> &Vec<String>,
        passes: impl Fn(State) -> bool,
    ) -> Result<BTreeMap<String, Edges>, Outcome> {
        let mut reached = BTreeMap::new();
        while !ahead.is_empty() {
            self.learn(&ahead).await?;
            for name in std::mem::take(&mut ahead) {
                if name == self.origin || reached.contains_key(&name) || !passes(self.is(&name)) {
                    continue;
                }
                if reached.len() == MAX_AFFECTED {
                    self.truncated = true;
                    return Ok(reached);
                }
                let found = properties(self.bus, &name, self.watched).await?;
                if found.active_state.parse() == Ok(ActiveState::Active) {
                    self.invocations.insert(name.clone(), hex::encode(&found.invocation_id));
                }
                let edges = found.edges();
                ahead.extend_from_slice(next(&edges));
                reached.insert(name, edges);
            }
        }
        Ok(reached)
    }
}
