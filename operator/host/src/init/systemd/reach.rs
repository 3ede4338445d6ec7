//! Finds every unit that a job on one unit would reach. D-Bus gives only the direct dependencies.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_api::{MAX_AFFECTED, Outcome};
use nodevouch_model::{
    facts::{ActiveState, Edges, Reach, Unit},
    known_units::disruption_of_killing,
};

use super::{
    bus::{Bus, ListedUnit},
    failure::bad_reply,
    names::MANAGER,
    properties::read_properties,
};

/// Targets that are not followed. Nearly every unit conflicts with them, and no running unit depends on them.
const IGNORED_TARGETS: [&str; 2] = ["shutdown.target", "umount.target"];

/// What decides whether a unit passes a job on.
#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Not running, and not loaded.
    Missing,
    /// Loaded, and inactive or failed.
    Idle,
    Running,
}

/// The part of systemd's dependency graph that has been read.
struct Graph<'a> {
    bus: &'a Bus,
    watched: &'a mut BTreeSet<String>,
    /// The unit that the job is for.
    origin: &'a str,
    states: BTreeMap<String, State>,
    /// The invocation id of each active unit that has been read.
    invocations: BTreeMap<String, String>,
    /// The units that have been read, and have an unfinished job.
    with_job: BTreeSet<String>,
    /// The units that have been read, and whose stop may kill container shims or login sessions.
    may_kill_guests: BTreeSet<String>,
    /// Whether a traversal has stopped at [`MAX_AFFECTED`] units.
    truncated: bool,
}

/// Follows a stop, a reload and a start of `unit` through the units' dependencies.
///
/// `stopped_dependents` are the units that would be started with it. Adds each unit that is read to `watched`.
pub(super) async fn follow_edges(
    bus: &Bus,
    unit: &Unit,
    stopped_dependents: &[String],
    watched: &mut BTreeSet<String>,
) -> Result<Reach, Outcome> {
    let mut graph = Graph {
        bus,
        watched,
        origin: &unit.id,
        states: BTreeMap::new(),
        invocations: BTreeMap::new(),
        with_job: BTreeSet::new(),
        may_kill_guests: BTreeSet::new(),
        truncated: false,
    };
    let Edges { stops, starts, conflicts, reloads } = &unit.edges;
    graph.read_states([stops, starts, conflicts, reloads].into_iter().flatten()).await?;

    // Even a unit that is not running passes a stop on.
    let exists = |state| state != State::Missing;
    let stopped = graph.traverse(stops.clone(), |edges| &edges.stops, exists).await?;
    let reloaded = graph.traverse(reloads.clone(), |edges| &edges.reloads, |state| state == State::Running).await?;
    let to_start = [starts, stopped_dependents].concat();
    let started = graph.traverse(to_start, |edges| &edges.starts, |state| state == State::Idle).await?;
    let in_conflict = started.values().flat_map(|edges| &edges.conflicts).chain(conflicts).cloned().collect();
    let stopped_by_conflict = graph.traverse(in_conflict, |edges| &edges.stops, exists).await?;

    // The executor starts a stopped dependent only if it may. So one counts here only if another unit pulls it in.
    let pulled_in: BTreeSet<_> = started.values().flat_map(|edges| &edges.starts).chain(starts).collect();
    let is_unavoidable = |name: &&String| pulled_in.contains(name) || !stopped_dependents.contains(name);
    let has_job = stopped.keys().any(|name| graph.with_job.contains(name));
    let dependents = graph.only_running(stopped);
    let origin = Some(&unit.id).filter(|_| unit.may_kill_guests && unit.active == ActiveState::Active);
    let mut kills = BTreeSet::new();
    for name in dependents.intersection(&graph.may_kill_guests).chain(origin) {
        let processes = bus.unit_processes(name).await?;
        kills.extend(processes.iter().filter_map(|(_, _, command_line)| disruption_of_killing(command_line)));
    }
    Ok(Reach {
        conflicts: graph.only_running(stopped_by_conflict),
        reloads: graph.only_running(reloaded),
        would_start: started.keys().filter(is_unavoidable).cloned().collect(),
        provides: BTreeSet::new(),
        has_job,
        kills,
        truncated: graph.truncated,
        running_dependents: graph.invocations.into_iter().filter(|(name, _)| dependents.contains(name)).collect(),
        dependents,
    })
}

impl Graph<'_> {
    fn state_of(&self, name: &str) -> State {
        self.states.get(name).copied().unwrap_or(State::Missing)
    }

    fn only_running(&self, units: BTreeMap<String, Edges>) -> BTreeSet<String> {
        units.into_keys().filter(|name| self.state_of(name) == State::Running).collect()
    }

    /// Reads the state of each unit whose state is not known yet, all in one call.
    async fn read_states(&mut self, names: impl IntoIterator<Item = &String>) -> Result<(), Outcome> {
        let new: Vec<_> = names
            .into_iter()
            .filter(|name| !self.states.contains_key(*name) && !IGNORED_TARGETS.contains(&&***name))
            .collect();
        if !new.is_empty() {
            let reply = self.bus.call(MANAGER, "ListUnitsByNames", &new).await?;
            for (name, _, load, active, ..) in reply.body().deserialize::<Vec<ListedUnit>>().map_err(bad_reply)? {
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

    /// Follows the edges that `next` selects, from the units in `pending` on, through each unit whose state
    /// `passes_through` accepts. Returns those units with their edges.
    async fn traverse(
        &mut self,
        mut pending: Vec<String>,
        next: impl Fn(&Edges) -> &Vec<String>,
        passes_through: impl Fn(State) -> bool,
    ) -> Result<BTreeMap<String, Edges>, Outcome> {
        let mut reached = BTreeMap::new();
        while !pending.is_empty() {
            self.read_states(&pending).await?;
            for name in std::mem::take(&mut pending) {
                if name == self.origin || reached.contains_key(&name) || !passes_through(self.state_of(&name)) {
                    continue;
                }
                if reached.len() == MAX_AFFECTED {
                    self.truncated = true;
                    return Ok(reached);
                }
                let properties = read_properties(self.bus, &name, self.watched).await?;
                if properties.is_active() {
                    self.invocations.insert(name.clone(), hex::encode(&properties.invocation_id));
                }
                if properties.has_job() {
                    self.with_job.insert(name.clone());
                }
                if properties.may_kill_guests() {
                    self.may_kill_guests.insert(name.clone());
                }
                let edges = properties.edges();
                pending.extend_from_slice(next(&edges));
                reached.insert(name, edges);
            }
        }
        Ok(reached)
    }
}
