//! Tests of a registry's preflight checks, and of a purge.

use nodevouch_api::Reason::*;
use nodevouch_model::{
    diagnostic::worst,
    facts::{Account, AccountFacts, Leftover, Scan},
    registry::{purge, sysusers},
    testing::{
        at,
        registry::{FRAGMENT, codes, registry, with},
    },
};
use serde_json::json;

use super::{
    preflight::{self, Phase},
    purge::Purge,
};

fn account(name: &str, id: u32) -> Account {
    Account { name: name.into(), id, gid: Some(id), shell: Some("/sbin/nologin".into()) }
}

/// The accounts of a host on which the test registry is installed.
fn installed() -> AccountFacts {
    let mut facts = AccountFacts { fragment: Some(("f".into(), FRAGMENT.into())), ..Default::default() };
    facts.users.entries = vec![
        account("acme-noded", 500),
        account("acme-maild", 501),
        account("acme-notifyd", 503),
        account("acme-cache", 600),
    ];
    facts.groups.entries = facts
        .users
        .entries
        .iter()
        .cloned()
        .chain([account("acme-tls", 510)])
        .map(|user| Account { gid: None, ..user })
        .collect();
    facts.groups.memberships.push(("acme-maild".into(), "acme-tls".into()));
    facts
}

#[test]
fn each_phase_reports_its_own_problems() {
    type Change = fn(&mut AccountFacts);
    let cases: [(Change, &str, &str); 15] = [
        (|_| {}, "", ""),
        (|host| host.users.entries[0].name = "other".into(), "NumberTaken", "NumberTaken"),
        (|host| host.groups.entries.push(account("other", 501)), "NumberTaken", "NumberTaken"),
        (|host| host.users.entries[0].id = 999, "NameTaken", "NameTaken"),
        (|host| host.users.entries[0].gid = Some(100), "NameTaken", "NameTaken"),
        (|host| host.groups.entries[4].id = 999, "NameTaken", "NameTaken"),
        (
            |host| {
                host.users.entries.remove(0);
            },
            "AccountIncomplete",
            "AccountIncomplete",
        ),
        (
            |host| {
                host.users.entries.remove(3);
                host.groups.entries.remove(3);
            },
            "",
            "AccountMissing",
        ),
        (|host| host.groups.memberships.clear(), "", "MembershipMissing"),
        (|host| host.users.entries.push(account("acme-tls", 999)), "", "UserNamedAfterGroup"),
        (|host| host.groups.entries.push(account("other", 502)), "", "TombstoneInUse"),
        (|host| host.users.entries.push(account("acme-first", 999)), "RetiredAccountExists", "RetiredAccountExists"),
        (|host| host.users.entries.extend([account("other", 601), account("user", 510)]), "", ""),
        (|host| host.fragment = None, "", "FragmentMissing"),
        (|host| host.fragment.as_mut().unwrap().1 += "g more 700", "", "FragmentDiffers"),
    ];
    for (index, (change, install, after)) in cases.into_iter().enumerate() {
        let mut host = installed();
        change(&mut host);
        let found = [Phase::Install, Phase::Installed, Phase::Startup]
            .map(|phase| codes(&preflight::check(&registry(json!({})), &host, phase)));
        assert_eq!(found, [install, after, after], "case {index}");
    }
    assert_eq!(codes(&preflight::check(&registry(json!({})), &AccountFacts::default(), Phase::Install)), "");
}

#[test]
fn an_unlisted_member_or_a_login_shell_fails_an_installed_host_and_keeps_no_daemon_from_starting() {
    fn join(host: &mut AccountFacts, user: &str, group: &str) {
        host.groups.memberships.push((user.into(), group.into()));
    }
    type Change = fn(&mut AccountFacts);
    let cases: [(Change, &str); 8] = [
        (|host| join(host, "alice", "acme-tls"), "UnlistedMember"),
        (|host| join(host, "acme-cache", "acme-maild"), "UnlistedMember"),
        (|host| host.users.entries.push(Account { gid: Some(510), ..account("alice", 1000) }), "UnlistedMember"),
        (|host| host.users.entries[1].shell = Some("/bin/bash".into()), "LoginShell"),
        (|host| host.users.entries[1].shell = Some(String::new()), "LoginShell"),
        (|host| host.users.entries[1].shell = Some("/bin/false".into()), ""),
        (|host| ["root", "acme-maild"].into_iter().for_each(|user| join(host, user, "acme-maild")), ""),
        (|host| host.fragment.as_mut().unwrap().1 = FRAGMENT.replace("/usr/sbin/nologin", "/sbin/nologin"), ""),
    ];
    for (index, (change, code)) in cases.into_iter().enumerate() {
        let mut host = installed();
        change(&mut host);
        let found = [Phase::Install, Phase::Installed, Phase::Startup]
            .map(|phase| codes(&preflight::check(&registry(json!({})), &host, phase)));
        assert_eq!(found, ["", code, &format!("({code})").replace("()", "")], "case {index}");
    }
}

#[test]
fn with_a_source_that_cannot_be_asked_what_is_found_counts_and_what_is_absent_does_not() {
    let verdict = |changes, mut host: AccountFacts| {
        host.users.unqueried_sources.push("sss".into());
        let registry = registry(changes);
        host.fragment = Some(("f".into(), sysusers::render(&registry, 0)));
        worst(&preflight::check(&registry, &host, Phase::Installed)).map(|outcome| outcome.reason)
    };
    let only_live = json!({"daemons/2": null, "groups": [], "citizens": []});
    assert_eq!(verdict(only_live.clone(), installed()), None);
    assert_eq!(verdict(only_live, AccountFacts::default()), Some(AccountUnresolved));
    assert_eq!(verdict(json!({}), installed()), Some(AccountUnresolved));
    let mut taken = installed();
    taken.users.entries[3].name = "other".into();
    assert_eq!(verdict(json!({}), taken), Some(NumberTaken));
}

#[test]
fn a_purge_passes_only_on_a_recent_scan_that_began_after_the_account_was_gone() {
    let spec = purge::check_specs("acme", "uid", &with(json!({"purge": ["acme-rest"]}))).remove(0);
    let mut purge = Purge::default();
    let clean = installed();
    let judge = |purge: &mut Purge, host: &AccountFacts, now| purge.judge(&spec, Ok(host), at(now)).reason;
    let scan = |began, found| Scan { began: at(began), ended: at(began + 1.0), found };
    let changed = |change: fn(&mut AccountFacts)| {
        let mut host = installed();
        change(&mut host);
        host
    };
    assert_eq!(
        (judge(&mut purge, &changed(|host| host.users.unqueried_sources.push("sss".into())), 1.0), purge.due()),
        (AccountUnresolved, None)
    );
    assert_eq!(
        judge(&mut purge, &changed(|host| host.fragment.as_mut().unwrap().1 += "u acme-rest 601"), 2.0),
        PurgeLeftover
    );
    assert_eq!((judge(&mut purge, &clean, 10.0), purge.due()), (PurgeScanning, Some(at(10.0))));
    for (began, found, expected) in [
        (9.0, Ok(None), PurgeScanning),
        (10.0, Ok(Some(Leftover::Process(7))), PurgeLeftover),
        (10.0, Err(AccessDenied.into()), AccessDenied),
        (10.0, Ok(None), Purged),
    ] {
        purge.record_scan(scan(began, found));
        assert_eq!(judge(&mut purge, &clean, 12.0), expected);
    }
    assert_eq!((purge.due(), judge(&mut purge, &clean, 101.0)), (Some(at(41.0)), PurgeScanning));
    purge.record_scan(scan(101.0, Ok(None)));
    assert_eq!(
        judge(&mut purge, &changed(|host| host.groups.entries.push(account("other", 601))), 103.0),
        PurgeLeftover
    );
    assert_eq!(judge(&mut purge, &clean, 104.0), PurgeScanning);
}
