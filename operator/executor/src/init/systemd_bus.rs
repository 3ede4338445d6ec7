//! The executor's D-Bus calls to systemd, over the host's system bus or systemd's private socket.

use std::time::Duration;

use futures::StreamExt;
use nodevouch_api::{
    Cause,
    TransitionReason::{ActionFailed, Interrupted, Unsupported},
};
use nodevouch_execute::Job;
use nodevouch_host::{HostRoot, MANAGER, SYSTEMD};
use zbus::{
    Connection, MatchRule, Message, MessageStream,
    zvariant::{DynamicType, OwnedObjectPath, OwnedValue, Value},
};

/// systemd does not answer while it reloads, which can take this long on a busy node.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

const LOGIND: &str = "org.freedesktop.login1";
/// How the names of the errors start that mean that the host has no logind, or no bus on which to reach it.
const NO_LOGIND: [&str; 5] = [
    "org.freedesktop.DBus.Error.ServiceUnknown",
    "org.freedesktop.DBus.Error.NameHasNoOwner",
    "org.freedesktop.DBus.Error.UnknownObject",
    "org.freedesktop.DBus.Error.Spawn.",
    "org.freedesktop.systemd1.",
];

/// A connection to systemd, subscribed to the ends of its jobs.
pub(super) struct SystemdBus {
    connection: Connection,
    /// The `JobRemoved` signals, which give each job's result.
    removed_jobs: MessageStream,
}

impl SystemdBus {
    pub(super) async fn connect(host_root: HostRoot) -> Result<Self, Cause> {
        let connect = async {
            let connection =
                nodevouch_host::connect_to_systemd(host_root).await.map_err(|fault| fault.message().to_owned())?;
            Self::subscribe(connection).await.map_err(|error| format!("cannot ask systemd: {}", explain(&error)))
        };
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, connect).await;
        let connected = connected.map_err(|_| format!("systemd has not answered in {CONNECT_TIMEOUT:?}"));
        connected.flatten().map_err(|message| Unsupported.because(message))
    }

    async fn subscribe(connection: Connection) -> zbus::Result<Self> {
        let rule = MatchRule::builder()
            .sender(SYSTEMD)?
            .path(MANAGER.path)?
            .interface(MANAGER.interface)?
            .member("JobRemoved")?
            .build();
        let systemd =
            Self { removed_jobs: MessageStream::for_match_rule(rule, &connection, Some(4096)).await?, connection };
        systemd.call("Subscribe", &()).await?;
        Ok(systemd)
    }

    /// Calls a method of systemd's manager.
    async fn call(&self, method: &str, body: &(impl serde::Serialize + DynamicType)) -> zbus::Result<Message> {
        self.connection.call_method(Some(SYSTEMD), MANAGER.path, Some(MANAGER.interface), method, body).await
    }

    /// Resets the unit's start limit and its count of automatic restarts. An error is ignored: a unit that is not
    /// loaded has neither.
    pub(super) async fn clear_start_limit(&self, unit: &str) {
        let _ = self.call("ResetFailedUnit", &unit).await;
    }

    /// Queues a job for the unit, and waits for it to end.
    pub(super) async fn run(&mut self, job: Job, unit: &str) -> Result<(), Cause> {
        let queued = self.call(&format!("{job}Unit"), &(unit, "replace")).await;
        self.await_job(queued, &format!("{job} of {unit}"), unit).await
    }

    /// Does what `systemctl daemon-reload` does.
    pub(super) async fn reload_units(&self) -> Result<(), Cause> {
        let reloaded = self.call("Reload", &()).await;
        reloaded
            .map(drop)
            .map_err(|error| ActionFailed.because(format!("systemd did not reload its units: {}", explain(&error))))
    }

    /// Does what `systemctl reboot` does. It asks logind if there is one, because the kubelet's graceful node shutdown
    /// works through logind's inhibitor locks.
    pub(super) async fn reboot(&self) -> Result<(), Cause> {
        let interactive = false;
        let manager = Some("org.freedesktop.login1.Manager");
        let mut reply =
            self.connection.call_method(Some(LOGIND), "/org/freedesktop/login1", manager, "Reboot", &interactive).await;
        if let Err(zbus::Error::MethodError(name, ..)) = &reply
            && NO_LOGIND.iter().any(|start| name.starts_with(start))
        {
            reply = self.call("StartUnit", &("reboot.target", "replace-irreversibly")).await;
        }
        match &reply {
            Err(error @ zbus::Error::MethodError(name, ..)) if !name.ends_with(".NoReply") => {
                Err(ActionFailed.because(format!("the reboot was refused: {}", explain(error))))
            }
            // The shutdown itself may be why no answer has come. The boot id will tell.
            Ok(_) | Err(_) => Ok(()),
        }
    }

    /// Returns systemd's major version, such as 252 for `252.39-1~deb12u1`.
    pub(super) async fn version(&self) -> Result<u32, Cause> {
        let properties = Some("org.freedesktop.DBus.Properties");
        let reply = self
            .connection
            .call_method(Some(SYSTEMD), MANAGER.path, properties, "Get", &(MANAGER.interface, "Version"))
            .await;
        let text = reply.and_then(|reply| Ok(String::try_from(reply.body().deserialize::<OwnedValue>()?)?));
        let text = text.map_err(|error| ActionFailed.because(format!("systemd does not say its version: {error}")))?;
        Ok(text.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok()).unwrap_or_default())
    }

    /// Runs a program of the host to its end, as a transient unit.
    pub(super) async fn run_once(&mut self, unit: &str, program: &str, arguments: &[&str]) -> Result<(), Cause> {
        // The path, the arguments from `argv[0]` on, and whether a failure is ignored.
        let command = vec![(program, [&[program], arguments].concat(), false)];
        let properties = vec![
            ("Type", Value::from("oneshot")),
            ("CollectMode", "inactive-or-failed".into()),
            ("ExecStart", command.into()),
        ];
        let auxiliary_units = Vec::<(&str, Vec<(&str, Value)>)>::new();
        let queued = self.call("StartTransientUnit", &(unit, "fail", properties, auxiliary_units)).await;
        self.await_job(queued, &format!("run of {program}"), unit).await
    }

    /// Waits for the job that the reply `queued` names. `what` and `unit` describe the job in an error.
    async fn await_job(&mut self, queued: zbus::Result<Message>, what: &str, unit: &str) -> Result<(), Cause> {
        let our_job = queued.and_then(|reply| reply.body().deserialize::<OwnedObjectPath>());
        let our_job = our_job
            .map_err(|error| ActionFailed.because(format!("systemd did not take the {what}: {}", explain(&error))))?;
        while let Some(Ok(signal)) = self.removed_jobs.next().await {
            match signal.body().deserialize::<(u32, OwnedObjectPath, String, String)>() {
                Ok((_, job, _, result)) if job == our_job && result == "done" => return Ok(()),
                Ok((_, job, _, result)) if job == our_job => {
                    return Err(ActionFailed.because(format!("the {what} ended as {result}; see journalctl -u {unit}")));
                }
                _ => {}
            }
        }
        Err(Interrupted.because(format!("the bus went away during the {what}")))
    }
}

/// Returns the error's text and, if a security policy has denied the call, the cure.
fn explain(error: &zbus::Error) -> String {
    let text = error.to_string();
    match error {
        zbus::Error::MethodError(name, ..) if name.ends_with(".AccessDenied") => {
            format!("{text}; {}", nodevouch_host::cure_of_denial(&text))
        }
        _ => text,
    }
}
