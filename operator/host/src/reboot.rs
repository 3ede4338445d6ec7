//! Finds the reasons for which a host requires a reboot.

use std::{io::Read, path::Path};

use nodevouch_api::{Outcome, RebootEvidence, RebootFinding, RebootReason};
use nodevouch_model::kernels;

use crate::{
    content::image::Image,
    fault::fault,
    files::{Files, Opened, begin},
    open_host::OpenHost,
    process::ProcessHandle,
    watch_set::WatchSet,
};

/// The files with which Debian, Ubuntu and Flatcar, and SUSE, ask for a reboot.
const SENTINELS: [&str; 2] = ["/run/reboot-required", "/run/reboot-needed"];
/// The services that no proposal may restart.
const CORE_SERVICES: [&str; 2] = ["systemd-journald.service", "dbus.service"];

/// The result of one check. `None` if it has found no reason for a reboot.
type Checked = Result<Option<RebootFinding>, Outcome>;

impl OpenHost {
    /// Makes every check. One that fails gives a finding that says so.
    pub(crate) async fn reboot_evidence(&self, watches: &mut WatchSet) -> RebootEvidence {
        let mut files = self.files(watches);
        let mut results =
            vec![check_kernel(&mut files), check_sentinels(&mut files), check_process("PID 1", 1, &mut files)];
        for service in CORE_SERVICES {
            results.push(self.check_service(service, &mut files).await);
        }
        let finding =
            |result: Checked| result.unwrap_or_else(|fault| Some(RebootReason::CheckFailed.because(fault.message())));
        let mut findings: Vec<_> = results.into_iter().filter_map(finding).collect();
        findings.dedup();
        RebootEvidence { findings }
    }

    async fn check_service(&self, name: &str, files: &mut Files<'_>) -> Checked {
        let Some(init) = self.init.find(files)? else { return Ok(None) };
        let main_pid = init.unit(name, files).await?.service.and_then(|service| service.main_pid);
        main_pid.map_or(Ok(None), |pid| check_process(name, pid, files))
    }
}

fn check_process(name: &str, pid: u32, files: &mut Files) -> Checked {
    let Some(handle) = ProcessHandle::open(pid)? else { return Ok(None) };
    let Some(image) = Image::read(&handle)? else { return Ok(None) };
    let message = match &image.replaced(files)[..] {
        [] => return Ok(None),
        [only] => format!("{name} runs an old {}", only.display()),
        [first, others @ ..] => format!("{name} runs an old {} and {} more", first.display(), others.len()),
    };
    Ok(Some(RebootReason::StaleCoreUnit.because(message)))
}

fn check_sentinels(files: &mut Files) -> Checked {
    for path in SENTINELS {
        if files.exists(path)? {
            return Ok(Some(RebootReason::SentinelFile.because(format!("{path} exists"))));
        }
    }
    Ok(None)
}

fn check_kernel(files: &mut Files) -> Checked {
    let uname = rustix::system::uname();
    let running = uname.release().to_string_lossy();
    let installed = installed_kernels(files)?;
    let message = if let Some(newer) = kernels::newer_release(&running, installed.iter().map(String::as_str)) {
        format!("kernel {newer} is installed, and {running} is running")
    } else if is_rebuilt(&running, &uname.version().to_string_lossy(), files)? {
        format!("another build of the running kernel {running} is installed")
    } else {
        return Ok(None);
    };
    Ok(Some(RebootReason::NewerKernel.because(message)))
}

/// Returns the release of each kernel that has an image in `/boot`, or its own modules. A directory of modules is also
/// made by a package of headers, and left behind by a kernel that has been removed, but then it has no
/// `modules.builtin`.
fn installed_kernels(files: &mut Files) -> Result<Vec<String>, Outcome> {
    let in_boot = files.list("/boot")?.unwrap_or_default();
    let mut releases: Vec<_> =
        in_boot.iter().filter_map(|name| name.strip_prefix("vmlinuz-")).map(String::from).collect();
    // A node that is a container, as kind's are, has its host's modules and cannot boot them.
    if files.exists("/run/systemd/container")? {
        return Ok(releases);
    }
    for release in files.list("/lib/modules")?.unwrap_or_default() {
        if files.exists(format!("/lib/modules/{release}/modules.builtin"))? {
            releases.push(release);
        }
    }
    Ok(releases)
}

/// Whether the image of the running release has been replaced by another build.
fn is_rebuilt(release: &str, version: &str, files: &mut Files) -> Result<bool, Outcome> {
    let path = format!("/boot/vmlinuz-{release}");
    let _call = begin(Path::new(&path))?;
    let Opened::File(image) = files.open(Path::new(&path))? else { return Ok(false) };
    let mut start = Vec::new();
    image.take(64 << 10).read_to_end(&mut start).map_err(|error| fault(&path, error))?;
    Ok(kernels::build_in_image(&start).is_some_and(|build| kernels::is_other_build(build, release, version)))
}
