//! Keeps up to date whether the host requires a reboot.

use std::time::Duration;

use nodevouch_api::{Outcome, RebootEvidence, RebootReason};
use nodevouch_host::{Host, Reader, Reading, now};
use nodevouch_model::Moment;

/// The files are watched, so the periodic check only makes up for a lost event.
const INTERVAL: Duration = Duration::from_secs(300);
/// No watch shows that PID 1 has executed itself again, or that a fault has passed.
const INTERVAL_WITH_FINDINGS: Duration = Duration::from_secs(10);
/// An upgrade replaces many files in a row.
const MIN_GAP: Duration = Duration::from_secs(2);

pub(crate) struct RebootCheck {
    reading: Reading<Result<RebootEvidence, Outcome>>,
    /// `None` until the first read has ended.
    pub(crate) evidence: Option<RebootEvidence>,
}

impl RebootCheck {
    pub(crate) fn new(host: &Host) -> Self {
        Self { reading: Reading::new(host, MIN_GAP), evidence: None }
    }

    /// Checks again if that is due.
    pub(crate) async fn advance(&mut self, host: &mut Host) {
        let prepare = || async |reader: &mut Reader| reader.reboot_evidence().await;
        let Some(result) = self.reading.advance(host, INTERVAL, prepare).await else { return };
        let failed =
            |fault: Outcome| RebootEvidence { findings: vec![RebootReason::CheckFailed.because(fault.message())] };
        let evidence = self.evidence.insert(result.flatten().unwrap_or_else(failed));
        if !evidence.findings.is_empty() {
            self.reading.schedule(now() + INTERVAL_WITH_FINDINGS);
        }
    }

    pub(crate) fn deadline(&self) -> Moment {
        self.reading.deadline()
    }
}
