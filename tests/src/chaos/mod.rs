//! Faults on real nodes. In each round one is struck, a daemon goes down while it lasts, and all must then recover.
//! Proposals are carried out throughout. An oracle judges the record afterwards.

mod clock;
mod fault;
pub mod oracle;
mod work;

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use fastrand::Rng;

pub use self::fault::{Component, Fault};
use self::{
    clock::now,
    fault::{Blinds, JOURNAL, Kit, STATE},
    oracle::{Claim, DETECTION, FAILOVER, Outage, RETURN, Record, Resource, Span},
    work::Breach,
};
use crate::{
    Nodes, Statuses,
    fixtures::{self, KINDS, declarations, key, list},
    shell::{PATIENCE, step, within},
};

/// The daemon whose verdicts are watched. It publishes its own health.
const DAEMON: u32 = 1;
const MAX_SILENCE: f64 = 3.0;
/// The least time between two kills of the daemon, in seconds. More frequent kills would add up to crash loops.
const KILL_REST: f64 = 130.0;
/// The longest that a daemon must stay up to end a crash loop.
const LOOP_PROOF: Duration = Duration::from_secs(120);

pub struct Plan {
    pub seed: u64,
    /// The faults. Each is struck once, in an order that follows from the seed, and then again for as long as there is
    /// time.
    pub faults: Vec<Fault>,
    pub duration: Duration,
    /// Seconds that are added to the bound of detection, on a machine that has other work.
    pub slack: f64,
}

/// What a round does to the daemon.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Harm {
    Stop,
    Freeze,
    Kill,
}

struct Run<'a> {
    lab: &'a Nodes,
    statuses: &'a Statuses,
    kit: Kit,
    random: Rng,
    record: Record,
    /// When the daemon was last killed.
    killed: f64,
}

fn wait_until(end: f64, meanwhile: impl Fn() -> Result<()>) -> Result<()> {
    while now() < end {
        meanwhile()?;
        sleep(Duration::from_millis(500));
    }
    Ok(())
}

fn keys() -> Vec<String> {
    KINDS.map(|kind| key(kind, DAEMON)).into()
}

/// Runs a plan on a lab of two nodes, and gives the record for the oracle. Fails if the product does not recover.
pub fn run(lab: &Nodes, statuses: &Statuses, plan: &Plan) -> Result<Record> {
    let public_key = fixtures::install_daemons(&lab.all().collect::<Vec<_>>(), DAEMON)?;
    let mut declared = declarations(DAEMON, &public_key, ("kubernetes.io/os", "linux"));
    declared[0]["spec"]["gate"] = "Audit".into();
    declared[2]["spec"]["maxSilence"] = format!("{MAX_SILENCE}s").into();
    lab.cluster.apply(list(declared))?;
    let breaches = if plan.faults.contains(&Fault::Sabotage) { &Breach::ALL[..] } else { &[] };
    let daemons: Vec<_> = work::DAEMONS.into_iter().chain(breaches.iter().map(|breach| breach.daemon())).collect();
    work::prepare(lab, &daemons)?;
    let kit = Kit::new(lab, &plan.faults)?;
    let random = Rng::with_seed(plan.seed);
    let calm = &AtomicBool::new(false);
    let mut run = Run { lab, statuses, kit, random, record: Record::default(), killed: 0.0 };
    run.recover()?;
    run.record.grants = thread::scope(|scope| {
        let workers = work::DAEMONS.map(|daemon| scope.spawn(move || work::keep_restarting(lab, daemon, calm)));
        let rounds = run.rounds(plan);
        calm.store(true, Ordering::Relaxed);
        let grants = workers.map(|worker| worker.join().map_err(|_| anyhow!("a worker has panicked"))?);
        rounds.and(grants.into_iter().collect::<Result<Vec<_>>>())
    })?
    .into_iter()
    .flatten()
    .collect();
    for breach in breaches {
        run.record.grants.push(breach.commit(lab)?);
    }
    let record = Record { restarts: work::restarts(lab, &daemons)?, claims: claims(statuses), ..run.record };
    for node in lab.all() {
        node.run(&format!("systemctl stop bench@{DAEMON} {}", daemons.join(" ")))?;
    }
    Ok(record)
}

impl Run<'_> {
    fn rounds(&mut self, plan: &Plan) -> Result<()> {
        let began = Instant::now();
        let mut faults = plan.faults.clone();
        for pass in 0.. {
            self.random.shuffle(&mut faults);
            for fault in &faults {
                if pass > 0 && began.elapsed() > plan.duration {
                    return Ok(());
                }
                if self.kit.allows(*fault) {
                    self.round(*fault, plan.slack)?;
                }
            }
        }
        Ok(())
    }

    fn round(&mut self, fault: Fault, slack: f64) -> Result<()> {
        let lab = self.lab;
        let random = &mut self.random;
        let number = random.u8(1..=2);
        let victim = lab.node(random.u8(1..=2));
        let pause = random.u64(..2000);
        let harm = [Harm::Stop, Harm::Freeze, Harm::Kill][random.usize(..3)];
        let harm = if harm == Harm::Kill && now() < self.killed + KILL_REST { Harm::Stop } else { harm };
        let (command, keys, unseen) = match harm {
            Harm::Stop => ("stop", keys(), 0.0),
            Harm::Kill => ("kill --signal KILL", keys(), 0.0),
            // Only the binding notices a frozen daemon, once it has been silent for long enough.
            Harm::Freeze => ("kill --signal STOP", vec![key(KINDS[2], DAEMON)], MAX_SILENCE),
        };
        let hold = unseen + DETECTION + slack + 2.0 + random.f64() * 3.0;
        let cause = format!("{fault:?}, with {harm:?} of the daemon on {}", victim.name());
        step(&cause, || {
            let began = now();
            let struck = fault.strike(lab, number, &self.kit)?;
            let silent = now();
            sleep(Duration::from_millis(pause));
            victim.run(&format!("systemctl {command} bench@{DAEMON}"))?;
            let down = now();
            let judged_after = |blind: f64| down.max(blind) + hold;
            let failover = (struck.blinds == Blinds::UntilFailover).then_some(silent + FAILOVER);
            wait_until(judged_after(failover.unwrap_or(down)), struck.sustain)?;
            let outage = |node: String, keys, from| {
                let span = Span { from, to: now() };
                let condition_stood = has_condition(lab, &node)?;
                anyhow::Ok(Outage { cause: cause.clone(), node, keys, span, condition_stood })
            };
            let silenced = struck.silences.filter(|_| struck.blinds != Blinds::UntilMended);
            self.record.outages.extend(silenced.map(|node| outage(node, self::keys(), silent)).transpose()?);
            (struck.mend)()?;
            let back = (struck.blinds == Blinds::UntilMended).then(|| now() + RETURN);
            // An operator that comes back must not vouch from what it knew before.
            wait_until(back.map_or(down, judged_after), || Ok(()))?;
            self.record.outages.push(outage(victim.name(), keys, down + unseen)?);
            let (times, leaderless) = self.record.struck.entry(fault).or_default();
            *times += 1;
            if struck.blinds != Blinds::Never {
                *leaderless += 1;
            }
            self.record.blind.extend(failover.or(back).map(|to| Span { from: began, to }));
            if harm == Harm::Kill {
                self.killed = down;
            }
            victim.run(&format!("systemctl restart bench@{DAEMON}"))?;
            self.recover()
        })?;
        self.sample()
    }

    /// Waits until all is verified by what the restarted daemon has said, and every pod is ready.
    fn recover(&self) -> Result<()> {
        within(LOOP_PROOF + PATIENCE, || {
            for node in self.lab.all() {
                let pid = node.run(&format!("systemctl show -P MainPID bench@{DAEMON}"))?;
                let name = node.name();
                let report = self.lab.cluster.get(&format!("nodereport {name}"))?["status"].to_string();
                ensure!(
                    report.contains(&format!("\"processId\":{pid},")),
                    "{name} has not reported process {pid}: {report}"
                );
                ensure!(has_condition(self.lab, &name)?, "the Node {name} is not verified");
            }
            for key in keys() {
                let seen = self.statuses.latest(&key).context("it is not declared")?;
                let status = &seen.object["status"];
                ensure!(status["nodes"]["verified"] == 2 && seen.is_valid(), "{key} has {status:#}");
            }
            let pods = "pods --selector app.kubernetes.io/name=nodevouch";
            self.lab.cluster.run(&format!("wait {pods} --for condition=Ready --timeout 5s")).map(drop)
        })
    }

    /// Records what each process and each node's state directory uses now.
    fn sample(&mut self) -> Result<()> {
        let mut add =
            |name: &str, resource, value| self.record.usage.entry((name.into(), resource)).or_default().push(value);
        for node in self.lab.all() {
            let disk = node.run(&format!("du --summarize --exclude 'journal.*' {STATE} 2> /dev/null | cut -f 1"))?;
            add(&node.name(), Resource::DiskKilobytes, disk.parse()?);
            add(
                &node.name(),
                Resource::JournalLines,
                node.run(&format!("cat {JOURNAL} 2> /dev/null | wc -l"))?.parse()?,
            );
            for component in Component::ALL {
                for pid in component.on(&node)?.into_iter().map(|process| process.pid) {
                    let name = format!("{component:?} {pid} on {}", node.name());
                    // Only anonymous memory counts, since the pages of code come and go with the machine's page cache.
                    let anonymous = procfs::process::Process::new(pid)?.status()?.rssanon;
                    add(&name, Resource::Kilobytes, anonymous.unwrap_or_default());
                    add(&name, Resource::Descriptors, fs::read_dir(format!("/proc/{pid}/fd"))?.count() as u64);
                }
            }
        }
        Ok(())
    }
}

fn has_condition(lab: &Nodes, node: &str) -> Result<bool> {
    let conditions = lab.cluster.get(&format!("node {node}"))?["status"]["conditions"].take();
    Ok(conditions.as_array().into_iter().flatten().any(|it| it["type"] == "DaemonsVerified" && it["status"] == "True"))
}

fn claims(statuses: &Statuses) -> Vec<Claim> {
    let all = statuses.all();
    let end = Instant::now();
    let wall = now();
    let time = |at: Instant| wall - (end - at).as_secs_f64();
    let claim = |(index, seen): (usize, &crate::Seen)| {
        let next = all[index + 1..].iter().find(|next| next.key == seen.key);
        let span = Span { from: time(seen.at), to: next.map_or(wall, |next| time(next.at)) };
        Claim { key: seen.key.clone(), status: seen.object["status"].clone(), span }
    };
    all.iter().enumerate().map(claim).collect()
}
