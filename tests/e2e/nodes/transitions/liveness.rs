//! Transitions of daemons that have probes, and of templates.

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses};
use serde_json::json;

use super::{super::on_both, *};

pub const ALL: [(&str, Test<Nodes>); 4] = tests![
    a_change_that_breaks_a_probe_is_undone_on_the_first_node,
    a_daemon_that_stops_answering_is_repaired_and_one_that_never_answered_is_not,
    a_template_is_restarted_one_instance_at_a_time,
    an_instance_that_fails_leaves_the_others_untouched,
];

fn a_change_that_breaks_a_probe_is_undone_on_the_first_node(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    for node in lab.all() {
        node.write_unit("lab-web.service", "[Service]\nExecStart=/bin/busybox httpd -f -h /var/tmp -p 8001\n")?;
        node.run("touch /var/tmp/healthz; systemctl start lab-web")?;
    }
    let probes = json!([{"httpGet": {"port": 8001, "path": "/healthz"}, "periodSeconds": 1}]);
    lab.cluster.apply(identity("lab-web", json!({"unit": "lab-web", "user": "root", "probes": probes})))?;
    on_both(statuses, &identity_key("lab-web"))?;
    // The server goes on running, and no longer finds its file.
    people.admin.apply(change("p", "lab-web", json!({"PrivateTmp": true})))?;
    assert!(!people.approver.nodevouch("approve p --yes")?.contains("NoHealthCheck"));
    let failed = phase(&lab.cluster, "p", "Failed")?;
    assert!(failed.message.contains("ProbeFailed") && failed.nodes.pending.len() == 1, "{failed:?}");
    assert_eq!([drop_in(lab, 1, "lab-web")?, drop_in(lab, 2, "lab-web")?], ["", ""]);
    on_both(statuses, &identity_key("lab-web"))
}

fn a_daemon_that_stops_answering_is_repaired_and_one_that_never_answered_is_not(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    lab.cluster.apply(policy(json!({"maxTier": "Runtime", "maxUnavailable": 2})))?;
    for (name, port) in [("lab-web", 8001), ("lab-mistyped", 8002)] {
        let serve = format!("ExecStartPre=touch /run/%N/healthz\nExecStart=/bin/busybox httpd -f -h /run/%N -p {port}");
        for node in lab.all() {
            node.write_unit(&format!("{name}.service"), &format!("[Service]\nRuntimeDirectory=%N\n{serve}\n"))?;
            node.run(&format!("systemctl start {name}"))?;
        }
        let probes = json!([{"httpGet": {"port": port, "path": "/healthz"}, "periodSeconds": 1}]);
        let spec = json!({"unit": name, "user": "root", "sensitivity": ["Routine"], "repair": true, "probes": probes});
        if name == "lab-mistyped" {
            lab.node(1).run("rm /run/lab-mistyped/healthz")?;
        }
        lab.cluster.apply(identity(name, spec))?;
    }
    on_both(statuses, &identity_key("lab-web"))?;
    blames(statuses, &identity_key("lab-mistyped"), "False/ProbeFailed", "n1")?;
    lab.node(2).run("rm /run/lab-web/healthz")?;
    phase(&lab.cluster, "repair-lab-web-n2-1", "Succeeded/Proven")?;
    assert_eq!(lab.cluster.run("get proposals --output jsonpath={.items[*].metadata.name}")?, "repair-lab-web-n2-1");
    Ok(())
}

/// Starts three instances on n1 and one on n2, and declares their template. They log each start and stop to one file,
/// and an instance does not start while `/run/broken-INSTANCE` exists.
fn start_template(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let note = |what| format!("sh -c 'echo {what}%i >> /run/osd.log'");
    let unit = format!(
        "[Service]\nExecStartPre=test ! -e /run/broken-%i\nExecStart=sleep inf\nExecStartPost={}\nExecStop={}\n",
        note("+"),
        note("-")
    );
    for (node, instances) in [(lab.node(1), "lab-osd@1 lab-osd@2 lab-osd@3"), (lab.node(2), "lab-osd@4")] {
        node.write_unit("lab-osd@.service", &unit)?;
        node.run(&format!("systemctl start {instances}; : > /run/osd.log"))?;
    }
    lab.cluster
        .apply(identity("osd", json!({"unit": "lab-osd@.service", "user": "root", "sensitivity": ["Routine"]})))?;
    on_both(statuses, &identity_key("osd"))
}

fn template_logs(lab: &Nodes) -> Result<Vec<String>> {
    lab.all().map(|node| node.run("xargs < /run/osd.log")).collect()
}

fn a_template_is_restarted_one_instance_at_a_time(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    start_template(lab, statuses)?;
    approved(&People::of(&lab.cluster)?, proposal("p", "osd", json!({})))?;
    assert_eq!(phase(&lab.cluster, "p", "Succeeded/Proven")?.nodes.succeeded.len(), 2);
    assert_eq!(template_logs(lab)?, ["-1 +1 -2 +2 -3 +3", "-4 +4"]);
    nothing_is_held(&lab.cluster)
}

fn an_instance_that_fails_leaves_the_others_untouched(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    start_template(lab, statuses)?;
    lab.node(1).run("touch /run/broken-2")?;
    approved(&People::of(&lab.cluster)?, proposal("p", "osd", json!({})))?;
    let failed = phase(&lab.cluster, "p", "Failed")?;
    assert!(failed.message.contains("lab-osd@2.service"), "{}", failed.message);
    assert_eq!(template_logs(lab)?, ["-1 +1 -2", ""]);
    Ok(())
}
