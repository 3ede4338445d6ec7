//! What a process's cgroups say of the unit or the pod that it runs in.

/// The text of `/proc/PID/cgroup`.
#[derive(Clone, Copy)]
pub struct Cgroups<'a>(pub &'a str);

impl<'a> Cgroups<'a> {
    /// The names on the path in the hierarchy that systemd manages, from the top down. Under cgroup v1, a controller's
    /// own hierarchy may stop short of the unit.
    fn names(self) -> impl Iterator<Item = &'a str> {
        let path = |controllers| self.0.lines().find_map(|line| line.split_once(':')?.1.strip_prefix(controllers));
        path("name=systemd:").or_else(|| path(":")).unwrap_or_default().split('/')
    }

    /// The services and scopes that the process is in, from the outermost.
    pub fn units(self) -> impl Iterator<Item = &'a str> {
        self.names().filter(|name| name.ends_with(".service") || name.ends_with(".scope"))
    }

    /// The system service that the process is in. `None` in a scope, and for a user's own services.
    pub fn service(self) -> Option<&'a str> {
        let is_under_user_manager = self.units().any(|unit| unit.starts_with("user@"));
        self.units().last().filter(|unit| unit.ends_with(".service") && !is_under_user_manager)
    }

    /// The UID of the pod that the process is in, with either of the kubelet's cgroup drivers.
    pub fn pod(self) -> Option<String> {
        self.0.lines().flat_map(|line| line.split('/')).find_map(|name| {
            let (_, uid) = name.split(".slice").next()?.rsplit_once("pod")?;
            let is_uid = uid.len() >= 32 && uid.chars().all(|c| c.is_ascii_hexdigit() || c == '-' || c == '_');
            is_uid.then(|| uid.replace('_', "-"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_or_a_pod_is_found_under_each_layout() {
        let uid = "0b6f3c1e-7d52-4c0a-9e1b-2a8d4f6c7e90";
        let slice = format!("kubepods-burstable-pod{}.slice", uid.replace('-', "_"));
        for (table, service, pod) in [
            ("0::/system.slice/d.service/worker".into(), Some("d.service"), None),
            ("4:cpu:/system.slice\n1:name=systemd:/../../system.slice/d.service\n0::/".into(), Some("d.service"), None),
            ("0::/user.slice/user-1000.slice/user@1000.service/app.slice/d.service".into(), None, None),
            ("0::/system.slice/podman.service".into(), Some("podman.service"), None),
            (format!("0::/kubepods.slice/kubepods-burstable.slice/{slice}/cri-containerd-ab.scope"), None, Some(uid)),
            (format!("0::/../../pod{uid}/ab"), None, Some(uid)),
        ] {
            assert_eq!((Cgroups(&table).service(), Cgroups(&table).pod().as_deref()), (service, pod), "{table}");
        }
    }
}
