//! Lists who runs on a host, and as which users and groups.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    time::Duration,
};

use nodevouch_api::Outcome;
use nodevouch_model::{
    cgroup::Cgroups,
    registry::usage::{Placement, Workload},
};
use rustix::io::Errno;

use crate::{clock, fault::fault, files::Files, proc_status::field, process};

/// A younger process is left out, so that a short `sudo -u` by an administrator fails nothing.
const MIN_AGE: Duration = Duration::from_secs(3);
/// The kubelet has a directory `NAMESPACE_NAME_UID` here for each pod.
const POD_LOGS: &str = "/var/log/pods";

impl Files<'_> {
    /// Returns the processes that have one of `ids` as a user or a group, and the services that run as root. The
    /// processes of a service or a pod that have the same ids are returned as one.
    pub fn workloads(&mut self, ids: &[u32]) -> Result<BTreeSet<Workload>, Outcome> {
        let init = fs::read_to_string("/proc/1/cgroup").map_err(|error| fault("/proc/1/cgroup", error))?;
        let has_systemd = Cgroups(&init).units().last() == Some("init.scope");
        let mut workloads = BTreeSet::new();
        let mut pods = None;
        for pid in process::all() {
            let read = |name| match fs::read(format!("/proc/{pid}/{name}")) {
                Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
                // The process has ended.
                Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::SRCH)) => {
                    Ok(String::new())
                }
                Err(error) => Err(fault(format_args!("/proc/{pid}"), error)),
            };
            let status = read("status")?;
            let numbers = |labels: &[&str]| -> Vec<u32> {
                labels.iter().flat_map(|label| field(&status, label).split_whitespace().flat_map(str::parse)).collect()
            };
            let uids = numbers(&["Uid:"]);
            let gids = numbers(&["Gid:", "Groups:"]);
            let has_id = uids.iter().chain(&gids).any(|id| ids.contains(id));
            // A zombie and a thread of the kernel have no memory.
            if !(has_id || uids.contains(&0)) || field(&status, "VmSize:").is_empty() {
                continue;
            }
            let table = read("cgroup")?;
            let cgroups = Cgroups(&table);
            let process = format!("process {pid} ({})", field(&status, "Name:"));
            let (name, placement) = match (cgroups.pod(), cgroups.service(), cgroups.units().last()) {
                (None, Some(service), _) => (service.to_owned(), Placement::Service(service.into())),
                _ if !has_id || table.is_empty() => continue,
                (Some(uid), ..) => {
                    let name = pods.get_or_insert_with(|| self.pod_names()).get(&uid).unwrap_or(&uid);
                    (format!("pod {name}"), Placement::Pod)
                }
                (None, None, Some(scope)) => (format!("{process} in {scope}"), Placement::Elsewhere),
                (None, None, None) => (process, if has_systemd { Placement::Elsewhere } else { Placement::Unknown }),
            };
            let workload = Workload { name, placement, uids, gids };
            let is_old = || {
                process::stat(pid).is_ok_and(|stat| clock::now().since(clock::from_ticks(stat.starttime)) >= MIN_AGE)
            };
            if !workloads.contains(&workload) && is_old() {
                workloads.insert(workload);
            }
        }
        Ok(workloads)
    }

    /// Returns each pod's `NAMESPACE/NAME` by its UID, as far as those can be read.
    fn pod_names(&mut self) -> BTreeMap<String, String> {
        let directories = self.list(POD_LOGS).ok().flatten().unwrap_or_default();
        directories
            .iter()
            .filter_map(|name| name.rsplit_once('_'))
            .map(|(pod, uid)| (uid.into(), pod.replace('_', "/")))
            .collect()
    }
}
