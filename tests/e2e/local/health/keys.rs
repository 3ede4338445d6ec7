//! The keys of a TrustBinding: their formats, rotation and revocation.

use std::time::Instant;

use nodevouch_api::KeyCounts;
use nodevouch_evidence::SigningKey;
use nodevouch_lab::shell::eventually;
use rustix::process::Signal;

use super::*;

pub const ALL: [(&str, Test<Local>); 6] = tests![
    rotating_a_key_keeps_ready_true_and_retires_the_old_key_at_once,
    replacing_a_key_takes_ready_away_even_if_the_reporter_has_not_heard,
    a_public_key_binds_however_it_is_pasted,
    a_pasted_private_key_is_refused_without_being_repeated,
    a_weak_key_makes_its_binding_invalid,
    rival_bindings_conflict_unless_one_names_the_node,
];

/// Makes a key pair with `openssl` or `ssh-keygen` in the file `name`. Gives the private text and the public text.
fn make(lab: &Local, name: &str, tool: &str) -> Result<[String; 2]> {
    let script = match tool {
        "openssl" => "openssl genpkey -algorithm ed25519 -out $0; openssl pkey -in $0 -pubout -out $0.pub",
        _ => "ssh-keygen -q -t ed25519 -N '' -f $0",
    };
    Command::new("sh").current_dir(&lab.cluster.state.directory).args(["-ec", script, name]).read()?;
    let read = |suffix| fs::read_to_string(lab.cluster.state.path(format!("{name}{suffix}")));
    Ok([read("")?, read(".pub")?])
}

/// Starts `nodevouch health publish` for the daemon `rotor`, with the private key in `file`.
fn publish(lab: &Local, file: &str) -> Result<Process> {
    let words =
        format!("health publish --key {file} --daemon rotor --contract test/v1 --runtime rotor-{{node}} --every 1s");
    lab.cluster.state.spawn(file, Command::new(&lab.binary).words(&words).arg("--socket").arg(lab.health_socket()))
}

fn rotating_a_key_keeps_ready_true_and_retires_the_old_key_at_once(lab: &Local, statuses: &Statuses) -> Result<()> {
    let [old_private, old] = make(lab, "old.key", "openssl")?;
    let [_, new] = make(lab, "new.key", "ssh-keygen")?;
    let mut thief = Speaker::new("rotor", LOCAL_NODE)?;
    thief.key = old_private.parse()?;
    let key = bind(lab, statuses, thief.binding(json!({"publicKey": old})))?;

    let on = |current, next| {
        statuses.wait(&key, |seen| {
            seen.ready().starts_with("True") && status(seen).details.keys == Some(KeyCounts { current, next })
        })
    };
    let first = publish(lab, "old.key")?;
    let ready = on(1, 0)?.at;
    edit(lab, &key, json!({"nextPublicKey": new}))?;
    on(1, 0)?;
    publish(lab, "new.key")?;
    on(0, 1)?;
    eventually(|| holds!(!first.alive() && log(lab, "old.key")?.contains("IncarnationRetired")))?;
    edit(lab, &key, json!({"publicKey": new, "nextPublicKey": null}))?;
    on(1, 0)?;
    await_renewals(&lab.cluster, LOCAL_NODE, 1)?;
    assert_eq!(Line::open(&lab.health_socket())?.ask(&thief.active())?, "WrongKey");
    assert_stayed_true(statuses, &key, ready);
    Ok(())
}

fn replacing_a_key_takes_ready_away_even_if_the_reporter_has_not_heard(lab: &Local, statuses: &Statuses) -> Result<()> {
    let [_, old] = make(lab, "old.key", "openssl")?;
    let [_, new] = make(lab, "new.key", "ssh-keygen")?;
    let key = bind(lab, statuses, Speaker::new("rotor", LOCAL_NODE)?.binding(json!({"publicKey": new})))?;
    publish(lab, "new.key")?;
    statuses.until(&key, "True")?;

    let reporter = lab.cluster.state.process("reporter")?;
    let revoked = Instant::now();
    reporter.signal(Signal::STOP)?;
    edit(lab, &key, json!({"publicKey": old}))?;
    statuses.until(&key, "Unknown")?;
    reporter.signal(Signal::CONT)?;
    statuses.wait(&key, |seen| seen.ready() == "Unknown/HealthVoided" && message(seen).contains("as WrongKey"))?;
    let edited = statuses.since(&key, revoked)?.into_iter().filter(|seen| seen.object["spec"]["publicKey"] == old);
    assert!(!edited.map(|seen| seen.ready()).any(|ready| ready.starts_with("True")));
    assert_eq!(projected(lab, "rotor")?, "1 Absent");
    Ok(())
}

fn a_public_key_binds_however_it_is_pasted(lab: &Local, statuses: &Statuses) -> Result<()> {
    let mut objects = vec![identity("d", json!({"unit": "d", "uid": 0}))];
    let mut expected = Vec::new();
    for tool in ["openssl", "ssh-keygen"] {
        let [private, public] = make(lab, tool, tool)?;
        let key = private.parse::<SigningKey>()?.public();
        let bare = public.split_whitespace().find(|word| word.len() >= 60).unwrap().to_owned();
        let folded = [public.replace('\n', "\r\n"), public.replace('\n', " "), format!("\u{feff} {public}\n")];
        for text in folded.into_iter().chain([bare, key.to_string(), hex::encode_upper(key.as_bytes()), public]) {
            let name = format!("form-{:02}", expected.len());
            let spec = json!({"daemon": "d", "healthContract": name, "sourceRuntime": "r", "publicKey": text});
            objects.push(object("TrustBinding", &name, spec));
            expected.push(key.to_string());
        }
    }
    lab.cluster.apply(list(objects))?;
    statuses.until(&binding_key("form-13"), "Unknown/AwaitingHealth")?;
    let bound = || lab.cluster.run("get nodereports --output jsonpath={..publicKeys[0]}");
    eventually(|| holds!(bound()? == expected.join(" ")))
}

/// What `nodevouch check` says when it refuses this binding of the daemon `pasted`.
fn check_refusal(lab: &Local, binding: &Value) -> String {
    let input = list([identity("pasted", json!({"unit": "d", "uid": 0})), binding.clone()]).to_string();
    refusal(Command::new(&lab.binary).words("check -f -").feed(input.as_bytes()))
}

fn a_pasted_private_key_is_refused_without_being_repeated(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (speaker, ..) = healthy(lab, statuses, "pasted", json!({}))?;
    for tool in ["openssl", "ssh-keygen"] {
        let [private, public] = make(lab, &format!("{tool}.secret"), tool)?;
        let body: Vec<_> = private.lines().filter(|line| !line.starts_with('-')).collect();
        for (field, text) in
            [("publicKey", &private), ("nextPublicKey", &body.concat()), ("publicKey", &(public + &private))]
        {
            let binding = speaker.binding(json!({field: text}));
            let send =
                |verb| refusal(lab.cluster.kubectl(verb).words("--filename -").feed(binding.to_string().as_bytes()));
            for said in [
                send("create"),
                send("apply"),
                send("apply --server-side --force-conflicts"),
                check_refusal(lab, &binding),
            ] {
                assert!(said.contains(&format!("spec.{field}")) && said.contains("is a private key"), "{said}");
                assert!(!body.iter().any(|line| line.len() > 20 && said.contains(&line[line.len() - 20..])), "{said}");
            }
        }
    }
    Ok(())
}

fn a_weak_key_makes_its_binding_invalid(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (speaker, _, key) = healthy(lab, statuses, "pasted", json!({}))?;
    let weak = speaker.binding(json!({"publicKey": format!("01{}", "00".repeat(31))}));
    assert!(check_refusal(lab, &weak).contains("spec.publicKey: is a weak key"));
    lab.cluster.apply(weak)?;
    assert!(message(&statuses.until(&key, "False/InvalidSpec")?).contains("spec.publicKey: is a weak key"));
    eventually(|| holds!(projected(lab, "pasted")? == "1 Absent"))
}

fn rival_bindings_conflict_unless_one_names_the_node(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (mut first, mut line, key) = healthy(lab, statuses, "twin", json!({"allowEmpty": true}))?;
    let mut second = Speaker::new("twin", LOCAL_NODE)?;
    let mut rival = second.binding(json!({}));
    rival["metadata"]["name"] = json!("rival");
    lab.cluster.apply(rival)?;
    [&key, &binding_key("rival")].iter().try_for_each(|key| statuses.until(key, "False/BindingConflict").map(drop))?;
    assert_eq!([line.ask(&first.active())?, line.ask(&second.active())?], ["BindingConflict"; 2]);
    edit(lab, &binding_key("rival"), json!({"nodeName": LOCAL_NODE}))?;
    statuses.until(&key, "True/EmptyAllowed")?;
    statuses.until(&binding_key("rival"), "Unknown/AwaitingHealth")?;
    assert_eq!([line.ask(&first.active())?, line.ask(&second.active())?], ["WrongKey", "admitted"]);
    statuses.until(&binding_key("rival"), "True").map(drop)
}
