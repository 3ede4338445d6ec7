//! The ways in which asking systemd fails, each with its cure.

use std::{fmt, io::ErrorKind};

use nodevouch_api::{Outcome, Reason};

use super::names::{ACCESS_DENIED, NO_SERVER};

pub(super) const NO_ANSWER: &str = "no answer in time";

#[derive(Clone, Debug)]
pub(super) enum Failure {
    /// A security policy forbids the connection or the call.
    Denied(String),
    /// Neither the system bus nor systemd's private socket can be connected to.
    NoBus(String),
    /// systemd has not answered. It may be reloading or re-executing.
    Silent(String),
    /// systemd has answered with an error, or with something that cannot be read.
    BadReply(String),
}

impl From<zbus::Error> for Failure {
    fn from(error: zbus::Error) -> Self {
        let text = error.to_string();
        match error {
            zbus::Error::InputOutput(error) if error.kind() == ErrorKind::PermissionDenied => Self::Denied(text),
            zbus::Error::MethodError(name, ..) if name.as_str() == ACCESS_DENIED => Self::Denied(text),
            zbus::Error::MethodError(name, ..) if name.as_str() == NO_SERVER => {
                Self::NoBus("the host has neither a system bus that answers nor systemd's private socket".into())
            }
            zbus::Error::MethodError(name, ..) if name.starts_with("org.freedesktop.systemd1.") => Self::BadReply(text),
            zbus::Error::Variant(_) => Self::BadReply(text),
            _ => Self::Silent(text),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Denied(text) | Self::NoBus(text) | Self::Silent(text) | Self::BadReply(text)) = self;
        // The bus adds a long description of the message to a denial.
        formatter.write_str(text.split([';', '\n']).next().filter(|_| matches!(self, Self::Denied(_))).unwrap_or(text))
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        let (reason, cure) = match &failure {
            Failure::Denied(text) => (Reason::AccessDenied, cure_of_denial(text)),
            Failure::NoBus(_) => (
                Reason::InitUnavailable,
                "start dbus or run as root, or use init: None on a host with neither systemd nor OpenRC",
            ),
            Failure::Silent(_) => (Reason::InitUnavailable, "check the node's load, and that systemctl answers there"),
            Failure::BadReply(_) => (Reason::InitUnavailable, "see systemd's log, with journalctl _PID=1"),
        };
        Self::new(reason, format!("cannot ask systemd: {failure}; {cure}"))
    }
}

/// Says how to lift the denial that has this text. Only some denials name their security module.
pub fn cure_of_denial(text: &str) -> &'static str {
    if text.contains("AppArmor") {
        "set the chart's appArmorProfile to Unconfined"
    } else {
        "under SELinux, install the modules in config/selinux on the node, or on Bottlerocket use the chart's \
         values/bottlerocket.yaml"
    }
}

/// Returns the outcome for a reply that is not what systemd should send.
pub(super) fn bad_reply(error: impl fmt::Display) -> Outcome {
    Failure::BadReply(error.to_string()).into()
}
