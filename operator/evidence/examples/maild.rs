//! A small daemon with signed health and both receipts: `maild KEY STATE_DIRECTORY [SOCKET]`. It delivers the files
//! that appear in `spool` there, by removing them. `examples/maild` has its declarations and its unit.

use std::{
    env, fs, io,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use nodevouch_evidence::{Health, Publisher, SOCKET, SigningKey, Subject, receipt::Receipt};

const STUCK_AFTER: Duration = Duration::from_secs(5);

fn deliver(spool: &Path) -> io::Result<()> {
    fs::read_dir(spool)?.try_for_each(|message| fs::remove_file(message?.path()))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (key, state, socket) = match &arguments[..] {
        [key, state] => (key, Path::new(state), SOCKET),
        [key, state, socket] => (key, Path::new(state), &**socket),
        _ => return Err("usage: maild KEY STATE_DIRECTORY [SOCKET]".into()),
    };
    let spool = state.join("spool");
    let receipt = state.join("active.json");
    let stopping = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(signal_hook::consts::SIGTERM, stopping.clone())?;
    fs::create_dir_all(&spool)?;

    // The check reads what the real work last did, and when. A flag alone would stay green after the work had hung.
    let last_round = Arc::new(Mutex::new((Health::warming("no round yet"), Instant::now())));
    let last_round_for_check = last_round.clone();
    let subject = Subject::new("maild", "acme.maild.health.v1", "maild-{node}")?;
    let publishing = Publisher::new(SigningKey::load(key)?, subject)
        .socket(socket)
        .every(Duration::from_secs(1))
        .on_change(|result| match result {
            Ok(()) => eprintln!("health is being admitted"),
            Err(error) => eprintln!("{error}"),
        })
        .spawn(move || match last_round_for_check.lock().as_deref() {
            Ok((health, at)) if at.elapsed() < STUCK_AFTER => health.clone(),
            _ => Health::failed("delivery is stuck"),
        })?;

    // Write the startup receipt only now that everything is set up. If that fails, the start has failed.
    let started = Receipt::of_self("maild", "1.0.0")?;
    started.write(&receipt)?;

    while !stopping.load(Ordering::Relaxed) {
        let health = match deliver(&spool) {
            Ok(()) => Health::active(),
            Err(error) => Health::degraded(format!("cannot deliver from {}: {error}", spool.display())),
        };
        let mut last = last_round.lock().map_err(|_| "the check has panicked")?;
        let (last_health, _) = &*last;
        let changed = health != *last_health;
        *last = (health, Instant::now());
        drop(last);
        if changed {
            publishing.refresh();
        }
        std::thread::sleep(Duration::from_millis(200));
    }

    // Write the shutdown receipt only after the last of the work is done.
    deliver(&spool)?;
    Ok(started.stopped("SIGTERM")?.write(&receipt)?)
}
