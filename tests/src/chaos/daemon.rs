//! The daemon whose verdicts and taints are judged, and the faults that a round injects into it.
//!
//! It publishes its own health, and has a web server that is probed and that has loaded a library of its own.

use anyhow::Result;
use serde_json::json;

use crate::{
    Nodes,
    fixtures::{self, EXECUTABLE, KINDS, declarations, key, list},
    node::Node,
};

pub(super) const NAME: &str = "bench-1";
pub(super) const UNIT: &str = "bench@1";
const LIBRARY: &str = "/usr/local/lib/libchaos.so";
const PORT: u16 = 20_001;
const MAX_SILENCE: f64 = 3.0;
/// The time for a probe to fail three times: up to 2 s until the first, and a timeout of 2 s for each.
const PROBE_FAILURE: f64 = 8.0;

/// A fault of the daemon itself, which nodevouch must report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DaemonFault {
    Stop,
    Freeze,
    Kill,
    /// Its web server stops answering, while its main process goes on publishing good health.
    Hang,
    ReplaceLibrary,
}

/// Starts the daemon on every node, and declares it with a gate.
pub(super) fn install(lab: &Nodes) -> Result<()> {
    let publish =
        "health publish --key /etc/bench.key --daemon bench-1 --contract bench --runtime bench-1-{node} --every 1s";
    let serve =
        format!("LD_PRELOAD={LIBRARY} python3 -m http.server --bind 127.0.0.1 --directory /srv {PORT} 2> /dev/null");
    for node in lab.all() {
        node.run(&format!("cp /usr/lib/*/libz.so.1 {LIBRARY}"))?;
        let drop_in = format!("[Service]\nExecStart=\nExecStart=/bin/sh -c '{serve} & exec {EXECUTABLE} {publish}'\n");
        node.write_unit(&format!("{UNIT}.service.d/chaos.conf"), &drop_in)?;
    }
    let public_key = fixtures::install_daemons(&lab.all().collect::<Vec<_>>(), 1)?;
    let [mut identity, receipt, mut binding] = declarations(1, &public_key, ("kubernetes.io/os", "linux"));
    identity["spec"]["gate"] = "Continuous".into();
    identity["spec"]["sensitivity"] = json!(["Routine"]);
    identity["spec"]["probes"] = json!([{"httpGet": {"port": PORT}, "periodSeconds": 2}]);
    binding["spec"]["maxSilence"] = format!("{MAX_SILENCE}s").into();
    lab.cluster.apply(list([identity, receipt, binding])).map(drop)
}

pub(super) fn keys() -> Vec<String> {
    KINDS.map(|kind| key(kind, 1)).into()
}

impl DaemonFault {
    pub(super) const ALL: [Self; 5] = [Self::Stop, Self::Freeze, Self::Kill, Self::Hang, Self::ReplaceLibrary];

    pub(super) fn inject(self, node: &Node) -> Result<()> {
        let script = match self {
            Self::Stop => format!("systemctl stop {UNIT}"),
            Self::Kill => format!("systemctl kill --signal KILL {UNIT}"),
            Self::Freeze => format!("systemctl kill --signal STOP {UNIT}"),
            Self::Hang => format!("kill -STOP $(pgrep --parent $(systemctl show -P MainPID {UNIT}))"),
            Self::ReplaceLibrary => format!("{{ cat {LIBRARY}; echo; }} > {LIBRARY}.new; mv {LIBRARY}.new {LIBRARY}"),
        };
        node.run(&script).map(drop)
    }

    /// The declarations that must stop being verified, and how many seconds it takes until the node can know that.
    pub(super) fn affected_declarations(self) -> (Vec<String>, f64) {
        let [identity, receipt, binding] = KINDS.map(|kind| key(kind, 1));
        match self {
            Self::Stop | Self::Kill => (keys(), 0.0),
            Self::Freeze => (vec![binding], MAX_SILENCE),
            Self::Hang => (vec![identity, receipt], PROBE_FAILURE),
            Self::ReplaceLibrary => (vec![receipt], 1.0),
        }
    }

    /// Whether the daemon no longer works. One that is only stale must take no node out of service.
    pub(super) fn breaks_it(self) -> bool {
        self != Self::ReplaceLibrary
    }
}
