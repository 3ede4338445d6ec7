//! Finds the main process that a StartupReceipt is about. For a daemon that is down, says whether it stopped cleanly.

use nodevouch_api::{Outcome, ProcessEvidence, Reason};
use nodevouch_model::facts::{ActiveState, PidFile, Process, SubState, Supervisor, Tracking};

use super::input::ReceiptInput;
use crate::daemon::{account, describe::display_name, finding::Finding, history::History, receipt_file};

/// Returns the running main process. If there is none, the error is the receipt's finding.
pub(in crate::daemon) fn main_process<'a>(
    input: ReceiptInput<'a>,
    history: &History,
) -> Result<&'a Process, Box<Finding>> {
    let identity = &input.identity_finding.outcome;
    if !input.identity_finding.is_up() {
        return Err(how_it_stopped(input, history).unwrap_or_else(|| identity.clone().into()).into());
    }
    let name = display_name(input.daemon);
    let unit = input.daemon.supervisor.unit();
    let has_main = unit.is_none_or(|unit| unit.service.as_ref().is_some_and(|service| service.main_pid.is_some()));
    match input.daemon.processes.first().filter(|_| has_main) {
        Some(main) if input.identity_finding.has_live_process() => Ok(main),
        Some(_) => Err(Finding::from(Outcome::new(Reason::Starting, format!("{name} is starting"))).into()),
        None => {
            let message = format!(
                "a receipt needs a running main process, and {name} has none; \
                 set PIDFile= if it forks, or else keep only its DaemonIdentity"
            );
            Err(Finding::from(Outcome::new(Reason::NoMainProcess, message)).into())
        }
    }
}

/// Returns the finding for a daemon that is down: `StoppedGracefully` or `StopUnproven`. Either way the receipt has
/// failed, because the daemon is not serving.
///
/// `None` unless a start in this boot left a receipt, its process is gone, and the init system has finished with it.
fn how_it_stopped(input: ReceiptInput, history: &History) -> Option<Finding> {
    use Reason::{PidFileMissing, ProcessExited, UnitFailed, UnitInactive};
    let identity = &input.identity_finding.outcome;
    let receipts = input.receipts?;
    let startup = receipt_file::startup(receipts, account::declared_uid(input.identity, input.daemon)).ok()?;
    // Only these prove that it has stopped. For any other reason the receipt repeats the identity's outcome.
    let has_stopped = matches!(identity.reason, UnitInactive | UnitFailed | ProcessExited | PidFileMissing);
    let name_check =
        receipt_file::check_daemon_name(&receipts.path, startup, &input.spec.daemon, input.spec.daemon_id.as_deref());
    if !has_stopped || receipt_file::process(receipts, startup).is_ok() || name_check.is_err() {
        return None;
    }
    let pid = startup.process_id;
    // A later run that wrote no receipt must not be credited with an earlier one's stop.
    let is_last_run = history.last_process.is_none_or(|last| last.start_ticks <= startup.process_start_ticks);
    let init_agrees = stopped_cleanly(&input.daemon.supervisor, pid)?;
    let outcome = if !receipt_file::has_shutdown_receipt(receipts, startup) {
        Outcome::new(Reason::StopUnproven, format!("process {pid} left no shutdown receipt: {}", identity.message()))
    } else if init_agrees && is_last_run {
        let message = format!("{} has stopped, and left a shutdown receipt", display_name(input.daemon));
        Outcome::new(Reason::StoppedGracefully, message)
    } else {
        let how = identity.message();
        let message = format!("process {pid} left a shutdown receipt, but that is not how the last run ended: {how}");
        Outcome::new(Reason::StopUnproven, message)
    };
    let evidence =
        ProcessEvidence { process_id: pid, process_start_ticks: startup.process_start_ticks, ..Default::default() };
    Some(Finding { evidence: Some(evidence.into()), ..outcome.into() })
}

/// Whether the supervisor counts the end of process `pid` as a clean stop. `None` until it has finished with that
/// process.
fn stopped_cleanly(supervisor: &Supervisor, pid: u32) -> Option<bool> {
    let unit = match supervisor {
        Supervisor::Init(unit) => unit,
        Supervisor::PidFile { file: PidFile::Names { pid: named, .. }, .. } => return Some(*named == pid),
        Supervisor::PidFile { .. } | Supervisor::Receipt(_) => return Some(true),
    };
    let follows_process = unit.service.as_ref().is_none_or(|service| matches!(service.tracking, Tracking::Direct));
    match unit.active {
        ActiveState::Inactive => Some(unit.service.as_ref()?.last_main_pid.is_none_or(|last| last == pid)),
        ActiveState::Failed => Some(false),
        _ if unit.sub == SubState::AutoRestart => Some(false),
        // This init system will never notice the death.
        ActiveState::Active | ActiveState::Activating if !follows_process => Some(false),
        ActiveState::Active | ActiveState::Activating | ActiveState::Deactivating => None,
    }
}
