//! Tells a timer or a path unit that someone has stopped from a timer that has ended by itself.

use jiff::{Timestamp, tz::TimeZone};

use super::properties::Properties;

impl Properties {
    /// Whether this timer or path unit has been active in this boot, and is not now, and has not ended by itself. `job` is
    /// the unit that it starts.
    pub(super) fn has_been_stopped(&self, job: &Self) -> bool {
        let has_ended_by_itself =
            self.remain_after_elapse == Some(false) && self.may_have_ended_with(job) && !self.had_more_runs();
        !self.is_active() && self.active_exit_timestamp_monotonic != 0 && !has_ended_by_itself
    }

    /// Whether this timer went inactive just as its job ended. systemd does that to a timer with no runs left. Also true
    /// if the job has been started again since, because systemd keeps only the times of the last run.
    fn may_have_ended_with(&self, job: &Self) -> bool {
        /// How long after the job's end systemd may record the timer's, in microseconds.
        const LAG: u64 = 1_000_000;
        let timer_ended = self.active_exit_timestamp_monotonic;
        // systemd tests the conditions at every start, and records no other time for a run that it skips.
        let job_began = job.condition_timestamp_monotonic;
        let job_ended = job.inactive_enter_timestamp_monotonic.max(job_began);
        job_began > timer_ended || (job_ended..job_ended + LAG).contains(&timer_ended)
    }

    /// Whether this inactive timer would have fired again.
    fn had_more_runs(&self) -> bool {
        let ended = self.active_exit_timestamp;
        let ended_in = Timestamp::from_microsecond(ended as i64).unwrap_or_default().to_zoned(TimeZone::UTC).year();
        let is_later_year = |number: &str| number.len() == 4 && number.parse().is_ok_and(|year: i16| year > ended_in);
        let reaches_a_later_year = |expression: &str| {
            expression.split(' ').any(|word| word.starts_with("*-"))
                || expression.split(|c: char| !c.is_ascii_digit()).any(is_later_year)
        };
        // A daemon-reload makes systemd forget when an inactive timer was due next, so the expression is read too.
        let mut calendar = self.timers_calendar.iter().flatten();
        calendar.any(|(_, expression, next)| *next > ended || reaches_a_later_year(expression))
            || self.timers_monotonic.iter().flatten().any(|(setting, ..)| setting.starts_with("OnUnit"))
    }
}
