//! Runs [`InitStep`]s through the driver of the node's init system.

use std::time::Duration;

use nodevouch_api::{Cause, TransitionReason::Unsupported, UnitState};
use nodevouch_execute::{InitStep, Job};
use nodevouch_host::HostRoot;
use nodevouch_model::init::InitSystem;
use tokio::time::{sleep, timeout};

use super::{driver::InitDriver, openrc::OpenRc, systemd::Systemd};

const RECONNECT_INTERVAL: Duration = Duration::from_millis(200);

/// The executor's connection to the init system. It is open only while a transition needs it.
pub(crate) struct InitConnection {
    host_root: HostRoot,
    driver: Option<Box<dyn InitDriver>>,
}

impl InitConnection {
    pub(crate) fn new(host_root: HostRoot) -> Self {
        Self { host_root, driver: None }
    }

    /// Connects to the init system, which changes nothing on the host. This is where each init system gets its driver.
    pub(crate) async fn open(&mut self, init: InitSystem) -> Result<(), Cause> {
        self.driver = Some(match init {
            InitSystem::Systemd => Box::new(Systemd::connect(self.host_root).await?),
            InitSystem::OpenRc => Box::new(OpenRc { host_root: self.host_root }),
        });
        Ok(())
    }

    /// Closes the connection. It must not stay open between jobs, because nothing would read the signals that it has
    /// subscribed to.
    pub(crate) fn close(&mut self) {
        self.driver = None;
    }

    /// Runs the steps in order, and stops at the first that fails.
    pub(crate) async fn run(&mut self, steps: &[InitStep]) -> Result<(), Cause> {
        for step in steps {
            match step {
                InitStep::Reconnect(init) => {
                    while self.open(*init).await.is_err() {
                        sleep(RECONNECT_INTERVAL).await;
                    }
                }
                InitStep::ReloadUnits => self.driver()?.reload_units().await?,
                InitStep::ClearStartLimit { unit } => self.driver()?.clear_start_limit(unit).await,
                InitStep::Run { job, unit, state } => self.driver()?.run(*job, unit, *state).await?,
                InitStep::TryStart { unit } => {
                    if let Err(cause) = self.driver()?.run(Job::Start, unit, UnitState::Stopped).await {
                        tracing::warn!("{}", cause.message);
                    }
                }
                InitStep::TryStop { unit, limit } => {
                    let _ = timeout(*limit, self.driver()?.run(Job::Stop, unit, UnitState::Running)).await;
                }
                InitStep::Provision { site, decided } => self.driver()?.provision(site, decided).await?,
                InitStep::Reboot => self.driver()?.reboot().await?,
            }
        }
        Ok(())
    }

    fn driver(&mut self) -> Result<&mut Box<dyn InitDriver>, Cause> {
        self.driver.as_mut().ok_or_else(|| Unsupported.because("the executor is not connected to the init system"))
    }
}
