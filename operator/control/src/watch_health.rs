//! Decides whether the operator's own watches are current, so that silence on a dead watch is not blamed on the nodes.
//!
//! Every replica reads or writes the leader's Lease once a second. That call is a *probe*. The same Lease also arrives
//! through the watch on the nodes' Leases. Once that watch has delivered the version that a probe returned, it has
//! caught up to the time at which the probe began. The latest such time is the *last contact*.
//!
//! The watches are healthy while the last contact is under 3.5 s old and no watch that verdicts need is listing. Any
//! other time is an [`Outage`], in which the replica writes nothing. Afterwards the index gives each node the lost time
//! back.
//!
//! This method has limits:
//!
//! - A lag of up to 3.5 s goes unnoticed.
//! - While nobody leads, the leader's Lease does not change, so even a stalled watch has its latest version. The last
//!   contact therefore never goes past the watch's last delivery, and only the nodes' renewals move it on. A failover
//!   in which no node renews counts as an outage. In one in which they do, up to 7 s more of lag can go unnoticed.
//! - Only the watch on Leases is probed. If the watch on NodeReports stalls alone, that shows as `ReportBehind`.

use std::{collections::VecDeque, time::Duration};

use nodevouch_model::Moment;

/// How old the last contact may be. A healthy node always has two renewal intervals, at least 4 s, left before it turns
/// Unknown. This is shorter, so the operator notices a dead watch before it blames such a node.
const MAX_LAG: Duration = Duration::from_millis(3500);
/// After this many probes in a row whose versions the watch has not delivered, the watch counts as dead.
const MAX_PENDING_PROBES: usize = 5;

/// What is known about how far the operator's watches lag behind the API server.
#[derive(Debug, Default)]
pub struct WatchHealth {
    /// The probes that have not been matched with a version from the watch, oldest first.
    pending_probes: VecDeque<Probe>,
    last_probe: Probe,
    /// The version of the leader's Lease that the watch delivered last.
    delivered_version: Option<String>,
    /// When the watch last delivered any Lease.
    last_delivery: Moment,
    /// When the last confirmed probe began.
    confirmed_probe_began: Moment,
    /// The time up to which the watch is known to have caught up.
    last_contact: Option<Moment>,
    /// A watch has ended or was found dead, and no probe has been confirmed since.
    lost: bool,
    /// Some watch has not finished its list.
    listing: bool,
}

/// One read or write of the leader's Lease. The default stands for the start of the process, because no watch can be
/// further behind than that.
#[derive(Clone, Debug, Default)]
struct Probe {
    /// The resource version that the probe returned.
    version: String,
    began: Moment,
    /// That version is no older than this: the start of the probe that wrote it, or else of the last probe that found
    /// another version.
    written_after: Moment,
}

/// A time in which the operator's watches were not known to be current.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outage {
    /// The last contact before the outage.
    pub from: Moment,
    pub to: Moment,
}

impl WatchHealth {
    /// Records a probe that has written `version` of the leader's Lease.
    pub fn probe_wrote(&mut self, version: String, began: Moment) {
        self.add_probe(Probe { version, began, written_after: began });
    }

    /// Records a probe that has only read `version` of the leader's Lease.
    pub fn probe_read(&mut self, version: String, began: Moment) {
        let last = &self.last_probe;
        let written_after = if version == last.version { last.written_after } else { last.began };
        self.add_probe(Probe { version, began, written_after });
    }

    fn add_probe(&mut self, probe: Probe) {
        self.last_probe = probe;
        // No probe can be confirmed during a list. If these piled up, a working watch would be taken for dead after a
        // long list, and would have to list again.
        if self.listing {
            return;
        }
        if self.pending_probes.len() == MAX_PENDING_PROBES {
            self.pending_probes.pop_front();
        }
        self.pending_probes.push_back(self.last_probe.clone());
    }

    /// Records that the watch has delivered `version` of the leader's Lease.
    pub fn leader_lease_delivered(&mut self, version: String, now: Moment) {
        self.delivered_version = Some(version);
        self.last_delivery = now;
    }

    /// Records that the watch has delivered a node's Lease, and returns the time from which that renewal counts.
    ///
    /// During an outage that is the last contact, because the renewal may have been on its way since then. `None` if
    /// there has been no contact yet.
    pub fn node_lease_delivered(&mut self, now: Moment) -> Option<Moment> {
        self.last_delivery = now;
        if !self.is_healthy(now) {
            return self.last_contact;
        }
        // `confirm` may have held the last contact back to the previous delivery. This delivery lifts that limit.
        self.last_contact = Some(self.confirmed_probe_began);
        Some(now)
    }

    /// Sets whether every watch that verdicts need has finished its list, and none has ended since.
    pub fn set_synced(&mut self, synced: bool) {
        self.listing = !synced;
        if !synced {
            self.mark_lost();
        }
    }

    /// Begins an outage, which lasts until a later probe is confirmed.
    pub fn mark_lost(&mut self) {
        self.lost = true;
        self.pending_probes.clear();
    }

    /// Moves the last contact on if the watch has delivered the version of a pending probe. Returns the outage, if this
    /// has ended one. Call it only while the watches that verdicts need are synced.
    pub fn confirm(&mut self, now: Moment) -> Option<Outage> {
        let delivered = self.delivered_version.as_ref()?;
        let newest_match = self.pending_probes.iter().rposition(|probe| probe.version == *delivered)?;
        let probe = self.pending_probes.drain(..=newest_match).next_back()?;
        let was_healthy = self.is_healthy(now);
        // An outage ends only on a version that is known to be recent: one that this replica wrote, or saw change. An
        // older one may be a dead leader's last, and the watch may still hold old renewals behind it.
        if !was_healthy && now >= probe.written_after + MAX_LAG {
            return None;
        }
        let contact = probe.began.min(self.last_delivery);
        if now >= contact + MAX_LAG {
            return None;
        }
        let outage = if was_healthy { None } else { self.last_contact.map(|from| Outage { from, to: now }) };
        self.confirmed_probe_began = probe.began;
        self.last_contact = Some(contact);
        self.lost = false;
        outage
    }

    /// Whether the watches are known to be current, so that the replica may decide and write.
    pub fn is_healthy(&self, now: Moment) -> bool {
        !self.lost && self.last_contact.is_some_and(|contact| now < contact + MAX_LAG)
    }

    /// Whether the API server answers the probes, but the watch delivers none of their versions. The watch's connection
    /// is then dead, and must be made anew.
    pub fn watch_is_dead(&self) -> bool {
        self.pending_probes.len() == MAX_PENDING_PROBES
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_model::testing::at;

    use super::*;

    /// A leader writes `version` at `began`, and its watch delivers that at `now`.
    fn round_trip(health: &mut WatchHealth, version: u32, began: f64, now: f64) -> Option<Outage> {
        health.probe_wrote(version.to_string(), at(began));
        health.leader_lease_delivered(version.to_string(), at(now));
        health.confirm(at(now))
    }

    /// A standby reads `version`, and its watch delivers that at once.
    fn read(health: &mut WatchHealth, version: u32, now: f64) -> Option<Outage> {
        health.probe_read(version.to_string(), at(now));
        health.leader_lease_delivered(version.to_string(), at(now));
        health.confirm(at(now))
    }

    /// Returns a healthy state, after version 1 was written and delivered at `now`.
    fn in_contact(now: f64) -> WatchHealth {
        let mut health = WatchHealth::default();
        round_trip(&mut health, 1, now, now);
        health
    }

    #[test]
    fn contact_lapses_without_probes_and_returns_with_the_outage() {
        let mut health = WatchHealth::default();
        assert!(!health.is_healthy(at(0.0)));
        assert_eq!([round_trip(&mut health, 1, 0.0, 0.0), round_trip(&mut health, 2, 1.0, 1.0)], [None, None]);
        assert!(health.is_healthy(at(4.4)) && !health.is_healthy(at(4.5)));
        assert_eq!(round_trip(&mut health, 3, 60.0, 60.0), Some(Outage { from: at(1.0), to: at(60.0) }));
    }

    #[test]
    fn a_standby_is_back_in_contact_once_it_has_seen_the_version_change() {
        let mut health = in_contact(10.0);
        assert_eq!(read(&mut health, 2, 60.0), None);
        assert_eq!(read(&mut health, 3, 61.0), Some(Outage { from: at(10.0), to: at(61.0) }));
    }

    #[test]
    fn old_renewals_behind_a_dead_leaders_last_version_stay_old() {
        let mut health = in_contact(10.0);
        read(&mut health, 2, 70.0);
        for second in 70..75 {
            health.probe_read("2".into(), at(second.into()));
            assert_eq!(
                (health.confirm(at(second.into())), health.node_lease_delivered(at(second.into()))),
                (None, Some(at(10.0)))
            );
        }
        assert_eq!(round_trip(&mut health, 3, 75.0, 75.0), Some(Outage { from: at(10.0), to: at(75.0) }));
    }

    #[test]
    fn any_version_makes_contact_for_a_process_that_has_just_started() {
        for (now, holds) in [(3.4, true), (3.5, false)] {
            let mut health = WatchHealth::default();
            read(&mut health, 1, now);
            assert_eq!(health.is_healthy(at(now)), holds);
        }
    }

    #[test]
    fn a_probe_from_before_a_freeze_proves_nothing_after_it() {
        let mut health = WatchHealth::default();
        round_trip(&mut health, 1, 0.0, 0.0);
        assert_eq!(round_trip(&mut health, 2, 1.0, 60.0), None);
        assert!(!health.is_healthy(at(60.0)));
    }

    #[test]
    fn while_nobody_leads_only_the_nodes_renewals_keep_up_contact() {
        for nodes_renew in [false, true] {
            let mut health = in_contact(10.0);
            for second in 11..=15 {
                if nodes_renew && second % 2 == 0 {
                    health.node_lease_delivered(at(f64::from(second) - 0.9));
                }
                assert_eq!(health.is_healthy(at(second.into())), nodes_renew || second <= 13, "{second}");
                health.probe_read("1".into(), at(second.into()));
                assert_eq!(health.confirm(at(second.into())), None);
            }
            let outage = (!nodes_renew).then_some(Outage { from: at(10.0), to: at(16.0) });
            assert_eq!(round_trip(&mut health, 2, 16.0, 16.0), outage);
        }
    }

    #[test]
    fn a_renewal_keeps_up_contact_only_as_far_as_the_last_probe() {
        let mut health = in_contact(10.0);
        health.probe_read("1".into(), at(12.0));
        health.confirm(at(12.0));
        [13.0, 15.0].into_iter().for_each(|now| assert_eq!(health.node_lease_delivered(at(now)), Some(at(now))));
        assert!(health.is_healthy(at(15.4)) && !health.is_healthy(at(15.5)));
    }

    #[test]
    fn a_renewal_that_arrives_during_an_outage_counts_from_the_last_contact() {
        assert_eq!(WatchHealth::default().node_lease_delivered(at(9.0)), None);
        let mut health = in_contact(10.0);
        assert_eq!([13.0, 14.0].map(|now| health.node_lease_delivered(at(now))), [Some(at(13.0)), Some(at(10.0))]);
    }

    #[test]
    fn a_long_list_is_no_sign_of_a_dead_watch() {
        let mut health = WatchHealth::default();
        round_trip(&mut health, 0, 0.0, 0.0);
        health.set_synced(false);
        (1..=20).for_each(|second| health.probe_read("0".into(), at(second.into())));
        health.set_synced(true);
        health.leader_lease_delivered("1".into(), at(20.0));
        assert_eq!((health.confirm(at(20.5)), health.watch_is_dead()), (None, false));
        assert_eq!(round_trip(&mut health, 1, 21.0, 21.0), Some(Outage { from: at(0.0), to: at(21.0) }));
    }

    #[test]
    fn probes_that_the_watch_never_delivers_mean_a_dead_watch() {
        let mut health = WatchHealth::default();
        round_trip(&mut health, 0, 0.0, 0.0);
        for second in 1..=5 {
            assert!(!health.watch_is_dead());
            health.probe_read(second.to_string(), at(second.into()));
            health.confirm(at(second.into()));
        }
        assert!(health.watch_is_dead() && !health.is_healthy(at(5.0)));
    }
}
