//! No process or state directory may use much more in the second half of its life than in the first.

use super::record::{Record, Resource};

/// The most lines that a journal has before it is folded into a checkpoint.
const JOURNAL_LINES: u64 = 256;
/// The fewest samples from which growth is judged. A process's first samples only show it warming up.
const LEAST_SAMPLES: usize = 12;

/// The highest sample in the first half of each series that is long enough, and in the second.
pub fn peaks(record: &Record) -> impl Iterator<Item = (&(String, Resource), [u64; 2])> {
    record.usage.iter().filter(|(_, samples)| samples.len() >= LEAST_SAMPLES).map(|(name, samples)| {
        let halves: [_; 2] = samples.split_at(samples.len() / 2).into();
        (name, halves.map(|half| half.iter().copied().max().unwrap_or_default()))
    })
}

pub(super) fn violations(record: &Record) -> Vec<String> {
    peaks(record)
        .filter_map(|((name, resource), [early, late])| {
            let most = match resource {
                Resource::MemoryKilobytes => early + early / 10 + 512,
                Resource::Descriptors => early + early / 10 + 3,
                Resource::DiskKilobytes => early + early / 10 + 8,
                Resource::JournalLines => JOURNAL_LINES,
            };
            (late > most).then(|| format!("{name}: {resource:?} grew from {early} to {late}"))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steady_growth_is_a_leak_and_noise_is_not() {
        let judged = |sample: fn(u64) -> u64| {
            let usage = [(("it".into(), Resource::Descriptors), (0..40).map(sample).collect())].into();
            violations(&Record { usage, ..Default::default() }).concat()
        };
        assert_eq!(judged(|round| 20 + round % 3), "");
        assert!(judged(|round| 20 + round).contains("grew"));
    }
}
