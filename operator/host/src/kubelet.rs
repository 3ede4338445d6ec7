//! Reads where a kubelet has been told to serve its health.

use std::{num::NonZeroU16, path::Path};

use nodevouch_model::facts::Process;
use serde::Deserialize;

use crate::{files::Files, process::ProcessHandle};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Configuration {
    healthz_port: NonZeroU16,
}

/// Returns the port of the kubelet's `--healthz-port`, or else the `healthzPort` in its `--config`. `None` if neither
/// names one.
pub(crate) fn configured_health_port(files: &mut Files, kubelet: &Process) -> Option<NonZeroU16> {
    let argv = ProcessHandle::open(kubelet.id.pid).ok()??.arguments().ok()??;
    let option = |name: &str| {
        argv.iter().enumerate().find_map(|(index, argument)| match argument.strip_prefix(name)? {
            "" => argv.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        })
    };
    if let Some(port) = option("--healthz-port") {
        return port.parse().ok();
    }
    let text = files.text(Path::new(option("--config")?)).ok()?;
    serde_saphyr::from_str::<Configuration>(&text).ok().map(|configuration| configuration.healthz_port)
}
