//! Whether the operator itself is hearing the cluster. Silence on a dead watch must not be blamed on the nodes.
//!
//! Every operator reads or writes the leader's Lease once a second, and also watches it among the nodes' Leases. When the
//! watch delivers the version that such a probe returned, it has caught up to the moment at which the probe began.
//! That Lease stands still while nobody leads, so contact never reaches past the last thing that the watch delivered.
//! For the same reason only a version that is known to be young brings contact back: behind an old one, the watch may
//! still hold old renewals.

use std::{collections::VecDeque, time::Duration};

use nodevouch_model::Moment;

/// Shorter than the two renewal intervals that a healthy node always has in hand.
const CUT_OFF_AFTER: Duration = Duration::from_millis(3500);
const UNANSWERED_PROBES: usize = 5;

#[derive(Debug, Default)]
pub struct WatchHealth {
    /// Those that the watch has yet to answer.
    probes: VecDeque<Probe>,
    newest: Probe,
    watched: Option<String>,
    delivered: Moment,
    /// When the last probe that proved contact began.
    asked: Moment,
    last: Option<Moment>,
    lost: bool,
    listing: bool,
}

/// The default stands for the start of the process, which every watch is past.
#[derive(Clone, Debug, Default)]
struct Probe {
    version: String,
    began: Moment,
    /// When the probe began that wrote it, or else the last that found another version.
    written_after: Moment,
}

/// A stretch of time in which the operator heard nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outage {
    pub from: Moment,
    pub to: Moment,
}

impl WatchHealth {
    /// A probe that has itself written this version.
    pub fn renewed(&mut self, version: String, began: Moment) {
        self.expect(Probe { version, began, written_after: began });
    }

    /// A probe that has only read it.
    pub fn probed(&mut self, version: String, began: Moment) {
        let written_after = if version == self.newest.version { self.newest.written_after } else { self.newest.began };
        self.expect(Probe { version, began, written_after });
    }

    fn expect(&mut self, probe: Probe) {
        self.newest = probe;
        // No watch could answer it, and after a long list a sound one would be taken for dead and listed again.
        if self.listing {
            return;
        }
        if self.probes.len() == UNANSWERED_PROBES {
            self.probes.pop_front();
        }
        self.probes.push_back(self.newest.clone());
    }

    pub fn watched(&mut self, version: String, now: Moment) {
        (self.watched, self.delivered) = (Some(version), now);
    }

    /// The watch has delivered a node's Lease. Gives the time from which to count it: while cut off, the last contact,
    /// because it may have been on its way since then.
    pub fn lease_delivered(&mut self, now: Moment) -> Option<Moment> {
        self.delivered = now;
        if !self.is_healthy(now) {
            return self.last;
        }
        self.last = Some(self.asked);
        Some(now)
    }

    /// Whether every watch has finished its list, and none has ended since.
    pub fn set_synced(&mut self, whole: bool) {
        self.listing = !whole;
        if !whole {
            self.lose();
        }
    }

    pub fn lose(&mut self) {
        self.lost = true;
        self.probes.clear();
    }

    /// Call while every watch is whole. Gives the gap, if contact has just come back after one.
    pub fn confirm(&mut self, now: Moment) -> Option<Outage> {
        let answered = self.probes.iter().rposition(|probe| Some(&probe.version) == self.watched.as_ref())?;
        let Probe { began, written_after, .. } = self.probes.drain(..=answered).next_back()?;
        if !self.is_healthy(now) && now >= written_after + CUT_OFF_AFTER {
            return None;
        }
        let proven = Some(began.min(self.delivered)).filter(|proven| now < *proven + CUT_OFF_AFTER)?;
        let gap = self.last.filter(|_| !self.is_healthy(now)).map(|from| Outage { from, to: now });
        (self.asked, self.last, self.lost) = (began, Some(proven), false);
        gap
    }

    pub fn is_healthy(&self, now: Moment) -> bool {
        !self.lost && self.last.is_some_and(|last| now < last + CUT_OFF_AFTER)
    }

    /// The API server answers, but the watch delivers nothing of it: its connection is dead, and must be made anew.
    pub fn watch_is_dead(&self) -> bool {
        self.probes.len() == UNANSWERED_PROBES
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_model::testing::at;

    use super::*;

    fn round_trip(contact: &mut WatchHealth, version: u32, began: f64, now: f64) -> Option<Outage> {
        contact.renewed(version.to_string(), at(began));
        contact.watched(version.to_string(), at(now));
        contact.confirm(at(now))
    }

    fn read(contact: &mut WatchHealth, version: u32, now: f64) -> Option<Outage> {
        contact.probed(version.to_string(), at(now));
        contact.watched(version.to_string(), at(now));
        contact.confirm(at(now))
    }

    /// By version 1, at that time.
    fn in_contact(now: f64) -> WatchHealth {
        let mut contact = WatchHealth::default();
        round_trip(&mut contact, 1, now, now);
        contact
    }

    #[test]
    fn contact_lapses_without_probes_and_returns_with_its_gap() {
        let mut contact = WatchHealth::default();
        assert!(!contact.is_healthy(at(0.0)));
        assert_eq!([round_trip(&mut contact, 1, 0.0, 0.0), round_trip(&mut contact, 2, 1.0, 1.0)], [None, None]);
        assert!(contact.is_healthy(at(4.4)) && !contact.is_healthy(at(4.5)));
        assert_eq!(round_trip(&mut contact, 3, 60.0, 60.0), Some(Outage { from: at(1.0), to: at(60.0) }));
    }

    #[test]
    fn a_standby_is_back_in_contact_once_it_has_seen_the_version_change() {
        let mut contact = in_contact(10.0);
        assert_eq!(read(&mut contact, 2, 60.0), None);
        assert_eq!(read(&mut contact, 3, 61.0), Some(Outage { from: at(10.0), to: at(61.0) }));
    }

    #[test]
    fn old_renewals_behind_a_dead_leaders_last_version_stay_old() {
        let mut contact = in_contact(10.0);
        read(&mut contact, 2, 70.0);
        for second in 70..75 {
            contact.probed("2".into(), at(second.into()));
            assert_eq!(
                (contact.confirm(at(second.into())), contact.lease_delivered(at(second.into()))),
                (None, Some(at(10.0)))
            );
        }
        assert_eq!(round_trip(&mut contact, 3, 75.0, 75.0), Some(Outage { from: at(10.0), to: at(75.0) }));
    }

    #[test]
    fn any_version_makes_contact_for_a_process_that_has_just_started() {
        for (now, holds) in [(3.4, true), (3.5, false)] {
            let mut contact = WatchHealth::default();
            read(&mut contact, 1, now);
            assert_eq!(contact.is_healthy(at(now)), holds);
        }
    }

    #[test]
    fn an_answer_from_before_a_freeze_proves_nothing_after_it() {
        let mut contact = WatchHealth::default();
        round_trip(&mut contact, 1, 0.0, 0.0);
        assert_eq!(round_trip(&mut contact, 2, 1.0, 60.0), None);
        assert!(!contact.is_healthy(at(60.0)));
    }

    #[test]
    fn while_nobody_leads_only_the_nodes_renewals_keep_up_contact() {
        for nodes_renew in [false, true] {
            let mut contact = in_contact(10.0);
            for second in 11..=15 {
                if nodes_renew && second % 2 == 0 {
                    contact.lease_delivered(at(f64::from(second) - 0.9));
                }
                assert_eq!(contact.is_healthy(at(second.into())), nodes_renew || second <= 13, "{second}");
                contact.probed("1".into(), at(second.into()));
                assert_eq!(contact.confirm(at(second.into())), None);
            }
            let gap = (!nodes_renew).then_some(Outage { from: at(10.0), to: at(16.0) });
            assert_eq!(round_trip(&mut contact, 2, 16.0, 16.0), gap);
        }
    }

    #[test]
    fn a_renewal_keeps_up_contact_only_as_far_as_the_last_probe() {
        let mut contact = in_contact(10.0);
        contact.probed("1".into(), at(12.0));
        contact.confirm(at(12.0));
        [13.0, 15.0].into_iter().for_each(|now| assert_eq!(contact.lease_delivered(at(now)), Some(at(now))));
        assert!(contact.is_healthy(at(15.4)) && !contact.is_healthy(at(15.5)));
    }

    #[test]
    fn a_renewal_that_comes_while_cut_off_counts_from_the_last_contact() {
        assert_eq!(WatchHealth::default().lease_delivered(at(9.0)), None);
        let mut contact = in_contact(10.0);
        assert_eq!([13.0, 14.0].map(|now| contact.lease_delivered(at(now))), [Some(at(13.0)), Some(at(10.0))]);
    }

    #[test]
    fn a_long_list_is_no_sign_of_a_dead_watch() {
        let mut contact = WatchHealth::default();
        round_trip(&mut contact, 0, 0.0, 0.0);
        contact.set_synced(false);
        (1..=20).for_each(|second| contact.probed("0".into(), at(second.into())));
        contact.set_synced(true);
        contact.watched("1".into(), at(20.0));
        assert_eq!((contact.confirm(at(20.5)), contact.watch_is_dead()), (None, false));
        assert_eq!(round_trip(&mut contact, 1, 21.0, 21.0), Some(Outage { from: at(0.0), to: at(21.0) }));
    }

    #[test]
    fn probes_that_the_watch_never_delivers_mean_a_dead_watch() {
        let mut contact = WatchHealth::default();
        round_trip(&mut contact, 0, 0.0, 0.0);
        for second in 1..=5 {
            assert!(!contact.watch_is_dead());
            contact.probed(second.to_string(), at(second.into()));
            contact.confirm(at(second.into()));
        }
        assert!(contact.watch_is_dead() && !contact.is_healthy(at(5.0)));
    }
}
