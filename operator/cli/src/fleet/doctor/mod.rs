//! `nodevouch doctor`: checks the install. It changes nothing, because its one write is a dry run.
//!
//! Each check returns the line to print if it passes, or an error that says what is wrong and what to do.

mod firewalls;
mod nodes;

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use k8s_openapi::api::{
    admissionregistration::v1::{
        ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding, ValidatingWebhookConfiguration,
    },
    apps::v1::{DaemonSet, Deployment},
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
    coordination::v1::Lease,
};
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams, PostParams},
    core::ApiResource,
};
use nodevouch_api::{
    API_VERSION, GROUP, TransitionPolicy, TransitionPolicySpec, TransitionProposal, Verdict, printable,
};
use nodevouch_cluster::within;
use nodevouch_control::decision::Policy;
use nodevouch_controller::{LEADER_LEASE, STALLED_ANNOTATION};
use serde_json::json;

use super::format::paint;
use crate::{
    cluster::{Cluster, TIMEOUT, is_forbidden},
    exit::{exit_code, finish},
};

/// How long past its duration a Lease still counts as renewed, to allow for clocks that differ.
const SKEW_SECONDS: i64 = 15;
const ADMISSION_POLICIES: [&str; 6] = [
    "nodevouch-canary",
    "nodevouch-logs",
    "nodevouch-own-node",
    "nodevouch-stamp",
    "nodevouch-watchdog",
    "nodevouch-writers",
];
/// The permissions that are checked, as (service account, verb, API group, resource).
const PERMISSIONS: [(&str, &str, &str, &str); 17] = [
    ("operator", "watch", "", "nodes"),
    ("operator", "patch", "", "nodes"),
    ("operator", "patch", "", "nodes/status"),
    ("operator", "patch", GROUP, "daemonidentities/status"),
    ("operator", "create", GROUP, "nodereports"),
    ("operator", "create", "coordination.k8s.io", "leases"),
    ("operator", "create", "authorization.k8s.io", "subjectaccessreviews"),
    ("operator", "watch", GROUP, "transitionpolicies"),
    ("operator", "watch", GROUP, "transitionapprovals"),
    ("operator", "watch", GROUP, "nodehistories"),
    ("operator", "watch", GROUP, "proposalnodesets"),
    ("watchdog", "patch", GROUP, "daemonidentities/status"),
    ("watchdog", "patch", "", "nodes/status"),
    ("reporter", "watch", GROUP, "nodereports"),
    ("reporter", "patch", GROUP, "nodereports/status"),
    ("reporter", "create", GROUP, "nodehistories"),
    ("reporter", "patch", "coordination.k8s.io", "leases"),
];

#[derive(clap::Args)]
pub struct Args {
    /// The chart's namespace [default: that of the reporters' DaemonSet]
    #[arg(long, short)]
    namespace: Option<String>,
    #[command(flatten)]
    cluster: Cluster,
}

struct Doctor {
    client: Client,
    namespace: String,
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let version = within(TIMEOUT, client.apiserver_version()).await?;
    let is_supported = version.minor.trim_end_matches('+').parse::<u32>().is_ok_and(|minor| minor >= 30);
    let kubernetes =
        if is_supported { Ok(version.git_version) } else { Err(anyhow!("{} is older than 1.30", version.git_version)) };
    let with_our_label = ListParams::default().labels("app.kubernetes.io/name=nodevouch");
    let daemon_sets = match &args.namespace {
        Some(namespace) => Api::<DaemonSet>::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let daemon_sets = within(TIMEOUT, daemon_sets.list(&with_our_label)).await.map(|list| list.items);
    let found = daemon_sets.as_ref().ok().and_then(|sets| sets.first()?.namespace());
    let namespace = args.namespace.clone().or(found).unwrap_or_else(|| "nodevouch-system".into());
    let doctor = Doctor { client, namespace };
    let firewalls = match &daemon_sets {
        Ok(sets) => Some(("Firewalls", firewalls::check(&doctor.client, sets).await)),
        Err(_) => None,
    };
    let checks = [
        ("Kubernetes", kubernetes),
        ("Kinds", doctor.kinds().await),
        ("Operator", doctor.operator().await),
        ("Watchdog", doctor.watchdog().await),
        ("Pods", daemon_sets.map_err(Into::into).and_then(|sets| pods(&sets))),
        ("Permissions", doctor.permissions().await),
        ("Policies", doctor.policies().await),
        ("Webhook", doctor.webhook().await),
        ("Nodes", doctor.nodes().await),
        ("Taints", doctor.taints().await),
        ("Coverage", doctor.coverage().await),
    ];
    Ok(report(checks.into_iter().chain(firewalls)))
}

/// Prints one line for each check, and returns the exit code. A check that the user is forbidden to make is Unknown.
fn report(checks: impl IntoIterator<Item = (&'static str, Result<String>)>) -> ExitCode {
    let mut text = String::new();
    let mut worst = Verdict::Verified;
    for (name, result) in checks {
        let (verdict, mark, message) = match result {
            Ok(message) => (Verdict::Verified, "✔", message),
            Err(error) if error.is::<firewalls::Warning>() => (Verdict::Verified, "!", error.to_string()),
            Err(error) if is_forbidden(&error) => (Verdict::Unknown, "?", format!("you may not check this: {error:#}")),
            Err(error) => (Verdict::Failed, "✘", format!("{error:#}")),
        };
        let lines: Vec<_> = message.lines().map(|line| printable(line, 1024)).collect();
        text += &format!("{} {name:13}{}\n", paint(verdict, mark), lines.join(&format!("\n{:15}", "")));
        worst = worst.min(verdict);
    }
    finish(&text, exit_code(worst))
}

/// Checks that every pod of each DaemonSet is ready.
fn pods(daemon_sets: &[DaemonSet]) -> Result<String> {
    ensure!(!daemon_sets.is_empty(), "there is no DaemonSet of reporters; install the chart");
    let count = |set: &DaemonSet| {
        let (ready, wanted) =
            set.status.as_ref().map_or((0, 0), |status| (status.number_ready, status.desired_number_scheduled));
        let message = format!("{} has {ready} of {wanted} ready", set.name_any());
        ensure!(
            ready == wanted && wanted > 0,
            "{message}; see kubectl describe daemonset, which shows what Pod Security or a quota refuses"
        );
        Ok(message)
    };
    Ok(daemon_sets.iter().map(count).collect::<Result<Vec<_>>>()?.join("; "))
}

fn is_renewed(lease: &Lease) -> bool {
    lease.spec.as_ref().filter(|spec| spec.holder_identity.is_some()).is_some_and(|spec| {
        let allowed = i64::from(spec.lease_duration_seconds.unwrap_or_default()) + SKEW_SECONDS;
        spec.renew_time.as_ref().is_some_and(|time| Timestamp::now().duration_since(time.0).as_secs() <= allowed)
    })
}

impl Doctor {
    /// Checks that the API server serves every CRD.
    async fn kinds(&self) -> Result<String> {
        let served = within(TIMEOUT, self.client.list_api_group_resources(API_VERSION))
            .await
            .context("none is served; install the chart")?;
        let all = nodevouch_api::crds();
        let mut kinds = all.iter().filter_map(|crd| crd["spec"]["names"]["kind"].as_str());
        let missing = kinds.find(|kind| served.resources.iter().all(|resource| resource.kind != *kind));
        match missing {
            Some(kind) => bail!("{kind} is not served; upgrade the chart, or apply crds/"),
            None => Ok(format!("all {} are served", all.len())),
        }
    }

    /// Returns the leader's Lease, if an operator replica holds it.
    async fn leader(&self) -> Result<Option<Lease>> {
        let leases = Api::<Lease>::namespaced(self.client.clone(), &self.namespace);
        Ok(within(TIMEOUT, leases.get_opt(LEADER_LEASE)).await?.filter(is_renewed))
    }

    /// Checks that the watchdog runs.
    async fn watchdog(&self) -> Result<String> {
        let deployments = Api::<Deployment>::namespaced(self.client.clone(), &self.namespace);
        let deployment = within(TIMEOUT, deployments.get_opt("nodevouch-watchdog")).await?;
        ensure!(
            deployment.and_then(|deployment| deployment.status?.ready_replicas).is_some_and(|ready| ready > 0),
            "none runs, so statuses would stay True if the operator stopped; see the Deployment nodevouch-watchdog"
        );
        Ok("it runs".into())
    }

    /// Checks that an operator replica leads, and is not stalled.
    async fn operator(&self) -> Result<String> {
        let lease = self.leader().await?.with_context(|| format!("none leads; see the pods in {}", self.namespace))?;
        let is_stalled = lease.annotations().contains_key(STALLED_ANNOTATION);
        ensure!(
            !is_stalled,
            "the leader cannot watch the cluster, or may not write to Nodes; if that lasts, see its log"
        );
        let holder = lease.spec.and_then(|spec| spec.holder_identity).unwrap_or_default();
        Ok(format!("{} leads, in {}", holder.split('_').next().unwrap_or_default(), self.namespace))
    }

    /// Checks the RBAC of the operator, the watchdog and the reporters.
    async fn permissions(&self) -> Result<String> {
        for (account, verb, group, path) in PERMISSIONS {
            let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
            let namespace = if resource == "leases" { &*self.namespace } else { "" };
            let resource_attributes = Some(ResourceAttributes {
                verb: Some(verb.into()),
                group: Some(group.into()),
                resource: Some(resource.into()),
                subresource: Some(subresource.into()),
                namespace: Some(namespace.into()),
                ..Default::default()
            });
            let user = Some(format!("system:serviceaccount:{}:nodevouch-{account}", self.namespace));
            let review = SubjectAccessReview {
                spec: SubjectAccessReviewSpec { user, resource_attributes, ..Default::default() },
                ..Default::default()
            };
            let answer = within(TIMEOUT, Api::all(self.client.clone()).create(&PostParams::default(), &review)).await?;
            ensure!(
                answer.status.is_some_and(|status| status.allowed),
                "the {account} may not {verb} {path}; upgrade the chart to restore its roles"
            );
        }
        Ok("the operator, the watchdog and the reporters have theirs".into())
    }

    /// Checks that the admission policies are in force, and that the TransitionPolicy is valid.
    async fn policies(&self) -> Result<String> {
        for name in ADMISSION_POLICIES {
            let policy =
                within(TIMEOUT, Api::<ValidatingAdmissionPolicy>::all(self.client.clone()).get_opt(name)).await?;
            let binding =
                within(TIMEOUT, Api::<ValidatingAdmissionPolicyBinding>::all(self.client.clone()).get_opt(name))
                    .await?;
            let denies = binding
                .and_then(|binding| binding.spec?.validation_actions)
                .is_some_and(|actions| actions.iter().any(|action| action == "Deny"));
            ensure!(
                policy.is_some() && denies,
                "the admission policy {name} is not in force, so what it guards is open to others; upgrade the chart"
            );
        }
        let policies =
            Api::<DynamicObject>::all_with(self.client.clone(), &ApiResource::erase::<TransitionPolicy>(&()));
        let stored = within(TIMEOUT, policies.get_opt(TransitionPolicySpec::NAME)).await?;
        let policy =
            stored.map(|object| TransitionPolicySpec::parse(&object.data["spec"]).and_then(Policy::new)).transpose();
        let policy = policy.context("the TransitionPolicy cannot be read")?.unwrap_or_default();
        Ok(format!(
            "the admission policies are in force; maxTier is {}{}",
            policy.max_tier(),
            if policy.spec.paused { ", and transitions are paused" } else { "" }
        ))
    }

    /// Checks that the webhook has a certificate, and that it stamps the author on a dry run of a proposal.
    async fn webhook(&self) -> Result<String> {
        let validating =
            within(TIMEOUT, Api::<ValidatingWebhookConfiguration>::all(self.client.clone()).get_opt("nodevouch"))
                .await?;
        let has_certificate = validating
            .and_then(|configuration| configuration.webhooks)
            .is_some_and(|webhooks| webhooks.iter().all(|webhook| webhook.client_config.ca_bundle.is_some()));
        ensure!(has_certificate, "the registries' webhook is missing, or has no certificate; see the operator's log");
        let probe = json!({"metadata": {"generateName": "doctor-"}, "spec": {"daemon": "doctor", "action": "Start", "dryRun": true}});
        let probe = serde_json::from_value::<TransitionProposal>(probe)?;
        let params = PostParams { dry_run: true, ..Default::default() };
        let author = match within(TIMEOUT, Api::all(self.client.clone()).create(&params, &probe)).await {
            Err(error) if error.to_string().contains("spec.author") => None,
            answer => {
                answer
                    .context("the API server cannot have a proposal stamped; check that it reaches webhook.port")?
                    .spec
                    .author
            }
        };
        Ok(format!(
            "it answers, and knows you as {}",
            author.context("it does not stamp proposals; upgrade the chart")?.label()
        ))
    }
}
