//! Checks that the host's init system can be asked, so that a fault shows before any daemon is declared. Also asks it
//! whether the host is shutting down.

use std::time::Duration;

use nodevouch_api::{Outcome, printable};
use nodevouch_host::{Host, Reader, Reading, now};
use nodevouch_model::{Moment, facts::SystemState};

use crate::monitor::MIN_CHECK_GAP;

const INTERVAL: Duration = Duration::from_secs(30);
const INTERVAL_AFTER_FAULT: Duration = Duration::from_secs(2);

pub(crate) struct InitCheck {
    reading: Reading<Result<SystemState, Outcome>>,
    fault: Option<Outcome>,
    /// What the init system said last.
    pub(crate) state: SystemState,
}

impl InitCheck {
    pub(crate) fn new(host: &Host) -> Self {
        Self { reading: Reading::new(host, MIN_CHECK_GAP), fault: None, state: SystemState::Running }
    }

    /// Checks again if that is due.
    pub(crate) async fn advance(&mut self, host: &mut Host) {
        let prepare = || async |reader: &mut Reader| reader.check_init().await;
        let Some(result) = self.reading.advance(host, INTERVAL, prepare).await else { return };
        let result = result.flatten();
        self.state = result.clone().unwrap_or(self.state);
        self.fault = result.err();
        if self.fault.is_some() {
            self.reading.schedule(now() + INTERVAL_AFTER_FAULT);
        }
    }

    /// Makes the next [`Self::advance`] ask, and wait for the answer.
    pub(crate) fn start_over(&mut self) {
        self.reading.start_over();
    }

    /// Makes the next [`Self::advance`] ask.
    pub(crate) fn make_due(&mut self) {
        self.reading.make_due();
    }

    pub(crate) fn deadline(&self) -> Moment {
        self.reading.deadline()
    }

    /// A notice for the NodeReport, while the init system cannot be asked.
    pub(crate) fn notice(&self) -> Option<String> {
        self.fault.as_ref().map(|fault| printable(&format!("{}: {}", fault.reason, fault.message()), 512))
    }
}
