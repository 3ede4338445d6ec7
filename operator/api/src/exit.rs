//! How a daemon's process has ended.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a run of a unit has ended, as the init system tells it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Exit {
    /// The exit status of the process. Absent if a signal ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<i32>,
    /// The signal that ended the process, such as SIGKILL.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16))]
    pub signal: Option<String>,
    /// ExecStartPre or ExecStartPost, if the process was one of those commands and not the daemon.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16))]
    pub command: Option<String>,
    /// systemd's result for the run, such as exit-code, oom-kill, timeout or watchdog. Absent for a clean stop.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub result: Option<String>,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = match (&self.signal, self.status) {
            (Some(signal), _) => Some(format!("killed by {signal}")),
            (None, Some(status)) => Some(format!("exit status {status}")),
            (None, None) => None,
        };
        let how = how.map(|how| self.command.iter().fold(how, |how, command| format!("{how} in {command}=")));
        let cause = match self.result.as_deref() {
            None => Some("a clean stop".into()),
            Some("exit-code" | "signal") => None,
            Some("oom-kill") => Some("out of memory: the OOM killer has ended one of its processes".into()),
            Some("core-dump") => Some("it dumped core".into()),
            Some("timeout") => Some("systemd's timeout ran out".into()),
            Some("watchdog") => Some("it missed its WatchdogSec=".into()),
            Some("start-limit-hit") => Some("it was started too often".into()),
            Some(other) => Some(format!("systemd's result is {other}")),
        };
        f.write_str(&how.into_iter().chain(cause).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_exit_is_described_by_its_status_or_signal_and_then_its_cause() {
        for (exit, text) in [
            (json!({"status": 3, "result": "exit-code"}), "exit status 3"),
            (json!({"status": 1, "command": "ExecStartPre", "result": "exit-code"}), "exit status 1 in ExecStartPre="),
            (json!({"signal": "SIGTERM"}), "killed by SIGTERM, a clean stop"),
            (
                json!({"signal": "SIGKILL", "result": "oom-kill"}),
                "killed by SIGKILL, out of memory: the OOM killer has ended one of its processes",
            ),
            (json!({"result": "resources"}), "systemd's result is resources"),
        ] {
            assert_eq!(Exit::deserialize(exit).unwrap().to_string(), text);
        }
    }
}
