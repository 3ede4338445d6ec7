//! Users whose rights come from a webhook authorizer that reads their `uid` and `extra`, as on GKE and AKS.

use std::net::TcpListener;

use anyhow::Result;
use axum::{Router, routing::post};
use nodevouch_lab::{LOCAL_NODE, Local, Statuses, shell::eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Local>); 1] =
    tests![access_reviews_carry_a_users_uid_and_extra_and_viewers_cannot_read_them];

const ASSERTION_KEY: &str = "iam.example.com/user-assertion";
const ASSERTION: &str = "opaque-assertion";
const UID: &str = "opaque-uid";

/// Allows everything to a user who has both [`UID`] and [`ASSERTION`], and nothing to anyone else.
async fn authorize(review: String) -> ([(&'static str, &'static str); 1], String) {
    let mut review: Value = serde_json::from_str(&review).unwrap();
    let spec = &review["spec"];
    review["status"] = json!({"allowed": spec["uid"] == UID && spec["extra"][ASSERTION_KEY] == json!([ASSERTION])});
    ([("content-type", "application/json")], review.to_string())
}

/// Restarts the API server with [`authorize`] after RBAC.
fn use_webhook_authorizer(lab: &Local) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "webhook",
        "clusters": [{"name": "webhook", "cluster": {"server": format!("http://{}", listener.local_addr()?)}}],
        "contexts": [{"name": "webhook", "context": {"cluster": "webhook"}}],
    });
    std::fs::write(lab.cluster.state.path("authorizer.json"), config.to_string())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build()?;
    let router = Router::new().fallback(post(authorize));
    let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await };
    std::thread::spawn(move || runtime.block_on(serve));
    restart_api_server(
        lab,
        "--authorization-mode Webhook --authorization-webhook-config-file authorizer.json --authorization-webhook-version v1",
    )
}

fn restart_api_server(lab: &Local, flags: &str) -> Result<()> {
    lab.cluster.state.process("kube-apiserver")?.end(Signal::KILL)?;
    lab.cluster.start_api_server_with(flags)
}

/// The pod of an executor that may provision any registry. No pod runs in this tier.
fn executor_pod() -> Value {
    let labels = json!({"app.kubernetes.io/name": "nodevouch", "app.kubernetes.io/component": "executor"});
    let spec = json!({
        "nodeName": LOCAL_NODE,
        "serviceAccountName": "nodevouch-reporter",
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "executor", "image": "none", "args": ["--allow-registry=*"]}],
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "executor", "labels": labels}, "spec": spec})
}

fn access_reviews_carry_a_users_uid_and_extra_and_viewers_cannot_read_them(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    use_webhook_authorizer(lab)?;
    let people = People::of(cluster)?;
    let cloud_user = |name| {
        people.impersonating(name, json!({"as": name, "as-uid": UID, "as-user-extra": {ASSERTION_KEY: [ASSERTION]}}))
    };
    eventually(|| cluster.apply(list([example_registry()?, executor_pod()])))?;
    let provision =
        |name| object("TransitionProposal", name, json!({"registry": "acme", "action": "Provision", "paused": true}));

    cloud_user("alice")?.apply(provision("p"))?;
    let digest = phase(cluster, "p", "AwaitingApproval")?.digest;
    cloud_user("bob")?.apply(approval("a", "p", &digest))?;
    assert_eq!(phase(cluster, "p", "Running/Paused")?.approvers(), ["bob"]);
    let stored = cluster.run("get transitionproposals,transitionapprovals,events --all-namespaces --output json")?;
    let log = std::fs::read_to_string(cluster.state.path("operator.log"))?;
    assert!(!stored.contains("opaque") && !log.contains("opaque"), "{stored}");

    // Copying alice's author, with its sealed part, gains nothing.
    let mut copy = provision("copy");
    copy["spec"]["author"] = cluster.get("proposal p")?["spec"]["author"].take();
    people.outsider.apply(copy)?;
    assert!(phase(cluster, "copy", "Rejected/Forbidden")?.message.starts_with("NoCapability"));
    restart_api_server(lab, "")
}
