//! Processes and units that systemd calls active though they do not work, beside the healthy ones that look like them.

use std::{process::Command, time::Duration};

use anyhow::Context;
use nodevouch_lab::shell::{eventually, within};

use super::*;

pub const ALL: [(&str, Test<Nodes>); 6] = tests![
    a_stopped_or_frozen_daemon_fails_and_one_that_pauses_or_is_traced_does_not,
    a_process_is_judged_by_its_threads_and_its_descriptors,
    a_daemon_in_state_d_fails_after_two_minutes_and_one_that_makes_progress_does_not,
    a_timer_that_cannot_fire_and_a_target_with_a_failed_member_fail_and_a_scheduled_job_never_flaps,
    without_remain_after_elapse_a_stopped_timer_fails_its_job_and_one_that_has_ended_does_not,
    a_file_on_a_hung_mount_delays_no_other_verdict,
];

const SLEEPS: &str = "ExecStart=sleep inf";
const FAULTY: &str = "/usr/local/bin/faulty";

/// Compiles `faulty.c`, and puts it on n1.
fn install_faulty(lab: &Nodes) -> Result<()> {
    let mut compiler = Command::new("cc");
    compiler.words("-static -pthread -x c - -o").arg(lab.node(1).path(FAULTY)?);
    compiler.feed(include_bytes!("faulty.c")).map(drop)
}

fn a_stopped_or_frozen_daemon_fails_and_one_that_pauses_or_is_traced_does_not(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    let traced = "ExecStart=sh -c 'while :; do sleep 0.1; done'";
    start(
        lab,
        &[("stopped", SLEEPS), ("frozen", SLEEPS), ("frozen-v1", SLEEPS), ("pauses", SLEEPS), ("traced", traced)],
    )?;
    let all = ["stopped", "frozen", "frozen-v1", "pauses", "traced"];
    declare(lab, &all)?;
    lab.cluster.apply(receipt("stopped", "/bin/sleep"))?;
    let began = all_ready(statuses, &all)?;

    node.run(
        r#"pid() { systemctl show --value --property MainPID $1; }
        systemd-run --unit tracer strace -o /dev/null -p $(pid traced)
        systemd-run --unit pauser sh -c "while :; do kill -STOP $(pid pauses); sleep 1; kill -CONT $(pid pauses); sleep 0.1; done"
        systemctl kill --signal STOP stopped
        for cgroups in /sys/fs/cgroup /sys/fs/cgroup/unified; do
            file=$cgroups/system.slice/frozen.service/cgroup.freeze
            test ! -e $file || echo 1 > $file
        done"#,
    )?;
    let has_v1 = node.run("test -d /sys/fs/cgroup/freezer").is_ok();
    if has_v1 {
        node.run(
            "cd /sys/fs/cgroup/freezer; mkdir ice
            systemctl show --value --property MainPID frozen-v1 > ice/cgroup.procs; echo FROZEN > ice/freezer.state",
        )?;
    }

    let stopped = fails(statuses, "stopped", "ProcessStopped")?;
    statuses.until(&receipt_key("stopped"), "False/ProcessStopped")?;
    let frozen = fails(statuses, "frozen", "ProcessFrozen")?;
    assert!(frozen.contains("systemctl thaw frozen.service"), "{frozen}");
    let frozen_v1 = has_v1.then(|| fails(statuses, "frozen-v1", "ProcessFrozen")).transpose()?;
    let checked = check_on_n1(lab)?;
    assert_eq!(
        [&checked["stopped"], &checked["frozen"], &checked["pauses"]],
        ["ProcessStopped", "ProcessFrozen", "Running"]
    );

    // Each message's cure works as it is written.
    node.run(stopped.split_once("run ").unwrap().1)?;
    for message in [frozen].iter().chain(&frozen_v1) {
        node.run(&format!("echo {}", message.rsplit_once("write ").unwrap().1.replace(" to ", " > ")))?;
    }
    all_ready(statuses, &all)?;
    assert_all_stayed_true(statuses, &["pauses", "traced"], began);
    Ok(())
}

fn a_process_is_judged_by_its_threads_and_its_descriptors(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    install_faulty(lab)?;
    let faulty = format!("LimitNOFILE=64\nExecStart={FAULTY} %N");
    let outlived = "ExitType=cgroup\nExecStart=sh -c 'sleep inf &'";
    let states = ["busy", "no-descriptors", "one-descriptor", "no-main-thread"];
    start(lab, &[&states.map(|state| (state, &*faulty))[..], &[("outlived", outlived)]].concat())?;
    declare(lab, &[&states[..], &["outlived"]].concat())?;
    lab.cluster.apply(receipt("no-main-thread", FAULTY))?;
    let healthy = ["busy", "one-descriptor", "no-main-thread", "outlived"];
    let began = all_ready(statuses, &healthy)?;
    statuses.until(&receipt_key("no-main-thread"), "True")?;

    assert!(fails(statuses, "no-descriptors", "DescriptorsExhausted")?.contains("all of its 64 file descriptors"));
    assert_all_stayed_true(statuses, &healthy, began);

    // The unit stays active on its child alone, and its settings no longer say that this is meant.
    lab.node(1).run("sed -i /ExitType/d /etc/systemd/system/outlived.service; systemctl daemon-reload")?;
    fails(statuses, "outlived", "ProcessExited")?;
    assert_eq!(lab.node(1).run("systemctl is-active outlived")?, "active");
    lab.node(1).run("systemctl kill --signal KILL no-main-thread")?;
    statuses.until(&identity_key("no-main-thread"), "False").map(drop)
}

fn a_daemon_in_state_d_fails_after_two_minutes_and_one_that_makes_progress_does_not(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    install_faulty(lab)?;
    let sticks = format!("ExecStart=sh -c 'until test -e /run/stick; do sleep 0.1; done; exec {FAULTY} stuck'");
    let writes = "ExecStart=dd if=/dev/zero of=/var/tmp/written bs=1 oflag=dsync";
    let busy = format!("ExecStart={FAULTY} busy");
    start(lab, &[("sticks", &sticks), ("busy", &busy), ("writes", writes)])?;
    declare(lab, &["sticks", "busy", "writes"])?;
    let began = all_ready(statuses, &["sticks", "busy", "writes"])?;
    lab.node(1).run("touch /run/stick")?;
    let failed = within(Duration::from_secs(200), || statuses.until(&identity_key("sticks"), "False/ProcessStuck"))?;
    assert!(failed.at - began >= Duration::from_secs(120));
    assert_all_stayed_true(statuses, &["busy", "writes"], began);
    Ok(())
}

fn a_timer_that_cannot_fire_and_a_target_with_a_failed_member_fail_and_a_scheduled_job_never_flaps(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    let job = "[Service]\nType=oneshot\nExecStart=sh -c 'sleep 1.5; echo >> /run/%N.runs'\n";
    let recurs = "[Timer]\nOnActiveSec=1\nOnUnitInactiveSec=1\nAccuracySec=1ms\n";
    for (name, text) in [
        ("job.service", job),
        ("job.timer", recurs),
        ("once.service", job),
        ("once.timer", "[Timer]\nOnActiveSec=1\nAccuracySec=1ms\n"),
        ("remains.service", &format!("{job}RemainAfterExit=yes\n")),
        ("remains.timer", recurs),
        ("breaks.service", "[Service]\nType=oneshot\nExecStart=false\n"),
        ("breaks.timer", "[Timer]\nOnActiveSec=1\nOnUnitInactiveSec=1h\nAccuracySec=1ms\n"),
        ("yearly.service", job),
        ("yearly.timer", "[Timer]\nOnActiveSec=1y\n"),
        ("member.service", "[Service]\nExecStart=sleep inf\n"),
        ("group.target", "[Unit]\nWants=member.service once.service absent.service\n"),
    ] {
        write(&node.path(&format!("/etc/systemd/system/{name}"))?, 0o644, text)?;
    }
    node.run("systemctl daemon-reload; systemctl start breaks.timer job.timer once.timer remains.timer yearly.timer group.target")?;
    let healthy = ["job", "job.timer", "yearly", "yearly.timer"];
    declare(lab, &[&healthy[..], &["breaks.timer", "once.timer", "remains.timer", "group.target"]].concat())?;
    let began = all_ready(statuses, &healthy)?;

    statuses.until(&identity_key("group.target"), "True")?;
    node.run("systemctl kill --signal KILL member")?;
    assert!(fails(statuses, "group.target", "MemberFailed")?.starts_with("member.service"));
    assert!(fails(statuses, "breaks.timer", "JobFailed")?.starts_with("breaks.service"));
    assert!(fails(statuses, "once.timer", "TimerElapsed")?.contains("times have passed"));
    assert!(fails(statuses, "remains.timer", "TimerElapsed")?.contains("RemainAfterExit"));
    node.run("systemctl start member; : > /run/job.runs")?;
    statuses.until(&identity_key("group.target"), "True")?;

    eventually(|| node.run("test $(wc -l < /run/job.runs) -ge 3"))?;
    assert_all_stayed_true(statuses, &healthy, began);
    reported(lab, "n1", "DaemonIdentity", &[("yearly", "Scheduled")])?;

    // A unit that refers to the timer keeps it loaded, as `timers.target` does for one that is enabled.
    node.write_unit("multi-user.target.d/job.conf", "[Unit]\nAfter=job.timer\n")?;
    node.run("systemctl stop job.timer")?;
    assert!(fails(statuses, "job", "UnitInactive")?.contains("job.timer is not active"));
    Ok(())
}

fn without_remain_after_elapse_a_stopped_timer_fails_its_job_and_one_that_has_ended_does_not(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    let in_an_hour = format!("OnCalendar={}", node.run("date --utc --date '1 hour' '+%F %T UTC'")?);
    let jobs = [
        ("hourly", "OnUnitInactiveSec=1h"),
        ("new-year", "OnCalendar=yearly"),
        ("in-2100", "OnCalendar=2100-*-01"),
        ("in-an-hour", &in_an_hour),
        ("stopped-before-reload", &in_an_hour),
        ("in-2000", "OnCalendar=2000-*-01"),
        ("single", ""),
        ("ended-not-rerun", ""),
        ("last-run-skipped", "OnActiveSec=3"),
    ];
    for (job, recurs) in jobs {
        node.write_unit(&format!("{job}.service"), "[Service]\nType=oneshot\nExecStart=/bin/true\n")?;
        let timer = format!("[Timer]\nRemainAfterElapse=no\nOnActiveSec=1\nAccuracySec=1ms\n{recurs}\n");
        node.write_unit(&format!("{job}.timer"), &timer)?;
    }
    let only_once = "[Unit]\nConditionPathExists=!/run/done\n[Service]\nExecStart=touch /run/done\n";
    node.write_unit("last-run-skipped.service.d/once.conf", only_once)?;
    // A unit that refers to the timers keeps them loaded.
    let timers = jobs.map(|(job, _)| format!("{job}.timer")).join(" ");
    node.write_unit("multi-user.target.d/jobs.conf", &format!("[Unit]\nAfter={timers}\n"))?;
    node.run(&format!("systemctl daemon-reload; systemctl start {timers}"))?;
    let ended = ["in-2000", "single", "ended-not-rerun", "last-run-skipped"];
    eventually(|| node.run(&format!("! systemctl is-active {}.timer", ended.join(".timer "))))?;
    declare(lab, &jobs.map(|(job, _)| job))?;
    reported(lab, "n1", "DaemonIdentity", &jobs.map(|(job, _)| (job, "Completed")))?;

    let expected = jobs.map(|(job, _)| (job, if ended.contains(&job) { "Completed" } else { "UnitInactive" }));
    // The daemon-reload makes systemd forget when these timers were due next. Their jobs ended over a second ago.
    node.run("systemctl stop hourly.timer new-year.timer in-2100.timer stopped-before-reload.timer")?;
    node.run("systemctl daemon-reload")?;
    // After a run by hand, the job's times no longer show how its timer has ended.
    node.run("systemctl stop in-an-hour.timer; systemctl start hourly new-year in-2100 in-an-hour in-2000 single")?;
    reported(lab, "n1", "DaemonIdentity", &expected)?;
    assert!(fails(statuses, "hourly", "UnitInactive")?.contains("hourly.timer is not active"));
    Ok(())
}

fn a_file_on_a_hung_mount_delays_no_other_verdict(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    node.run("mkdir /run/hung; cp /bin/sleep /run/hung/program")?;
    start(lab, &[("bystander", SLEEPS), ("healthy", SLEEPS), ("mounted", "ExecStart=/run/hung/program inf")])?;
    node.run("systemctl show --value --property MainPID healthy > /run/hung/pid")?;
    declare(lab, &["bystander", "healthy", "mounted"])?;
    let by_pid_file = json!({"unit": null, "init": "None", "pidFile": "/run/hung/pid"});
    lab.cluster.apply(list([on_n1("by-pid-file", by_pid_file), receipt("mounted", "/run/hung/program")]))?;
    statuses.until(&receipt_key("mounted"), "True")?;
    let began = all_ready(statuses, &["bystander", "healthy", "by-pid-file"])?;

    // A FUSE file system whose server never reads a request. Opening the device must not load a module.
    node.run("grep -w fuse /proc/filesystems").context("this test needs a kernel that has FUSE loaded")?;
    node.run("mknod /dev/fuse c 10 229")?;
    let mount = "mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other none /run/hung";
    start(lab, &[("hangs", &format!("ExecStart=sh -c 'exec 3<> /dev/fuse; {mount}; exec sleep inf'"))])?;
    for key in [identity_key("by-pid-file"), receipt_key("mounted")] {
        let unknown = statuses.until(&key, "Unknown/HostUnreadable")?;
        assert!(status(&unknown).problems[0].message.contains("hung"), "{key}");
    }
    node.run("systemctl stop bystander")?;
    fails(statuses, "bystander", "UnitInactive")?;
    assert_all_stayed_true(statuses, &["healthy"], began);

    // However often the files are due, each hung path costs one thread.
    let threads = || Ok::<_, anyhow::Error>(procfs::process::Process::new(node.reporter()?.pid)?.stat()?.num_threads);
    (0..20).try_for_each(|_| node.run("systemctl daemon-reload").map(drop))?;
    assert!(threads()? < 16, "{}", threads()?);

    node.run("systemctl stop hangs; umount --lazy /run/hung; rm /dev/fuse")?;
    statuses.until(&receipt_key("mounted"), "True")?;
    all_ready(statuses, &["by-pid-file"]).map(drop)
}
