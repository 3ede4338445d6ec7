//! Property tests, over seeded input, of the parsers of unit files, sysusers lines, settings, drop-ins, durations,
//! datagram fragments and the journal.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use nodevouch_api::{DurationString, IdentityCheckSpec, Settings, printable};
use nodevouch_evidence::rudp::{Fragment, Kind, Packet, SCHEMA_CHANNEL};
use nodevouch_model::{
    Moment, change,
    change::catalog,
    conformance,
    journal::{Journal, JournalEvent},
    registry::sysusers,
    unit_file::{UnitText, expand, words},
};
use nodevouch_verify::health::Sessions;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

/// Pieces of text that mean something to a parser, separated by `|`.
const VALUES: &str = "0|1|9|99999999999999999999|K|T|%|:|-|~|/|..|@|ms|s|m|h|.| |infinity|yes|no|strict|native|none|net|\
    @mount|CAP_KILL|AF_UNIX|0027|%n|\"|'|\\|=|[|]|#|;|é|\t|\0|\r|\n|\nExecStart=/bin/sh";

/// Joins up to `most` of [`VALUES`]. Such text gets much further into a parser than noise does.
fn pieces(most: usize) -> impl Strategy<Value = String> {
    vec(select(Vec::from_iter(VALUES.split('|'))), 0..=most).prop_map(|pieces| pieces.concat())
}

fn setting() -> impl Strategy<Value = (&'static str, String)> {
    (select(Vec::from_iter(catalog::names())), pieces(3))
}

fn assignments(unit: &UnitText) -> Vec<(&str, &str)> {
    unit.section("Unit")
        .chain(unit.section("Service"))
        .map(|assignment| (&*assignment.key, &*assignment.value))
        .collect()
}

fn hardened_identity() -> IdentityCheckSpec {
    let spec = serde_json::json!({"name": "d", "objectUid": "u", "unit": "d", "conformance": "Hardened"});
    serde_json::from_value(spec).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_drop_in_is_read_back_only_as_it_was_written(number in 1..99u32, lines in vec(setting(), 0..8), edit in pieces(2)) {
        let allowed = lines.into_iter().filter(|(name, value)| catalog::flaw(name, value).is_none());
        let settings = Settings(allowed.map(|(name, value)| (name.into(), value)).collect());
        let text = change::render(number, &settings);
        prop_assert_eq!(change::parse(&text).map(|read| (read.number, read.settings)), Some((number, settings)));
        for edited in [format!("{text}ExecStart={edit}\n"), format!("{text}#{edit}"), format!("x{edit}{text}")] {
            prop_assert_eq!(change::parse(&edited), None);
        }
    }

    #[test]
    fn a_unit_is_judged_the_same_however_it_was_saved(lines in vec(setting(), 0..8)) {
        let text: String = lines.iter().map(|(name, value)| format!("{name}={}\n", value.replace('\r', ""))).collect();
        let clean = format!("[Service]\n{text}");
        let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let spec = hardened_identity();
        let [clean, saved] = [clean, saved].map(|text| UnitText::parse([("d.service", &*text)]));
        prop_assert_eq!(assignments(&clean), assignments(&saved));
        let [clean, saved] = [clean, saved].map(|unit| conformance::judge(&spec, "d.service", &unit, &[]).evidence);
        prop_assert_eq!(clean, saved);
    }

    #[test]
    fn quoted_words_come_back_as_they_were(given in vec(pieces(4), 0..4)) {
        let quoted = given.iter().map(|word| format!("\"{}\" ", word.replace('\\', r"\\").replace('"', "\\\"")));
        prop_assert_eq!(words(&quoted.collect::<String>()), given);
    }

    #[test]
    fn escaped_text_is_not_expanded(text in pieces(6), unit in pieces(3)) {
        prop_assert_eq!(expand(&text.replace('%', "%%"), &unit), text);
    }

    #[test]
    fn a_comment_excuses_a_directive_only_if_it_names_it_and_gives_a_reason(name in pieces(1), reason in pieces(3)) {
        let text = format!("[Service]\n# deviation: {name}UMask= - {reason}\n");
        let unit = UnitText::parse([("d.service", &*text)]);
        let judged = conformance::judge(&hardened_identity(), "d.service", &unit, &[]);
        let excused = !judged.evidence.deviations.is_empty();
        prop_assert!(!excused || (name.trim().is_empty() && !reason.trim().is_empty()));
        prop_assert!(excused || !name.is_empty() || !reason.starts_with("yes"));
    }

    #[test]
    fn no_other_prefix_or_quote_hides_a_command_that_leaves_the_sandbox(
        before in "[@:!-]{0,2}", plus in "[+]?", after in "[@:!-]{0,2}", quote in "[\"']?", first in "(/bin/a b ; )?",
    ) {
        let text = format!("[Service]\nExecStart={first}{quote}{before}{plus}{after}/bin/d+{quote} +e\n");
        let unit = UnitText::parse([("d.service", &*text)]);
        let judged = conformance::judge(&hardened_identity(), "d.service", &unit, &[]);
        prop_assert_eq!(format!("{:?}", judged.diagnostics).contains("root's privileges"), plus == "+");
    }

    #[test]
    fn any_text_is_made_one_short_plain_line(text in prop_oneof![pieces(8), ".*"], most in 3..40usize) {
        let line = printable(&format!("{text}\u{202e}"), most);
        prop_assert!(line.len() <= most && !line.contains(|c: char| c.is_control() || c == '\u{202e}'), "{line:?}");
    }

    #[test]
    fn datagrams_in_any_order_give_their_envelope_once_whatever_others_send(
        order in vec(0..4u16, 0..12), noise in vec((1..8u8, any::<u32>(), 0..70u16, 0..70u16, 0..9000usize), 12),
    ) {
        let mut sessions = Sessions::default();
        let mut found = Vec::new();
        let mut send = |port, kind, sequence, (index, count), payload: &[u8]| {
            let fragment = Fragment { id: 1, index, count };
            let channel = SCHEMA_CHANNEL;
            let packet = Packet { kind, flags: 0, connection: nodevouch_evidence::rudp::Connection::Health, sequence, ack: 0, ack_mask: 0, fragment, channel, payload };
            sessions.receive(([127, 0, 0, 1], port).into(), &packet).envelope
        };
        for (index, (kind, sequence, other, count, length)) in order.iter().zip(noise) {
            send(2, Kind::from_repr(kind).unwrap(), sequence, (other, count), &vec![9; length]);
            found.extend(send(1, Kind::Data, u32::from(*index) + 1, (*index, 4), &[*index as u8]));
        }
        let complete = (0..4).all(|index| order.contains(&index));
        prop_assert_eq!(found, Vec::from_iter(complete.then(|| Ok(vec![0, 1, 2, 3]))));
    }

    #[test]
    fn a_fragment_passes_with_another_line_only_if_that_is_blank_or_a_comment(line in pieces(4)) {
        let registry = serde_json::json!({"name": "r", "objectUid": "u", "prefix": "acme", "daemons": [], "groups": [], "citizens": [], "purge": []});
        let registry = serde_json::from_value(registry).unwrap();
        let diagnostics = sysusers::compare(&registry, "f", &(sysusers::render(&registry, 0) + &line));
        prop_assert_eq!(diagnostics.is_empty(), line.lines().all(|line| line.trim().chars().next().is_none_or(|c| c == '#')));
    }

    #[test]
    fn a_setting_is_refused_or_writes_only_itself((name, value) in setting()) {
        if catalog::flaw(name, &value).is_none() {
            let text = change::render(1, &Settings([(name.into(), value.clone())].into()));
            let unit = UnitText::parse([("", &*text)]);
            prop_assert!(assignments(&unit).iter().all(|(key, _)| *key == name));
            prop_assert_eq!(assignments(&unit).pop(), Some((name, &*value)));
        }
    }

    #[test]
    fn a_duration_is_refused_or_adds_up(text in pieces(4)) {
        if let Ok(span) = text.parse::<DurationString>() {
            prop_assert_eq!(format!("1h{text}").parse::<DurationString>().unwrap().millis(), span.millis() + 3_600_000);
        }
    }

    #[test]
    fn a_damaged_journal_is_refused_or_says_what_it_said(at in any::<Index>(), removed in 0..3usize, inserted in pieces(1)) {
        let mut journal = Journal::default();
        let mut bytes = Vec::new();
        for time in 1..=3 {
            bytes = journal.append(JournalEvent::Acted(Moment::from(time))).unwrap();
        }
        let at = at.index(bytes.len());
        bytes.splice(at..bytes.len().min(at + removed), inserted.bytes());
        if let Ok(mut read) = Journal::parse(&bytes) {
            let next = JournalEvent::Restored(Moment::default());
            prop_assert_eq!(read.append(next.clone()).unwrap(), journal.append(next).unwrap());
        }
    }
}
