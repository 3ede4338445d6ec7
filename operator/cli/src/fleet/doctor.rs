//! `nodevouch doctor`: checks the install. It changes nothing, because its one write is a dry run.
//!
//! Each check returns the line to print if it passes, or an error that says what is wrong and what to do.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use k8s_openapi::api::{
    admissionregistration::v1::{
        ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding, ValidatingWebhookConfiguration,
    },
    apps::v1::DaemonSet,
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
    coordination::v1::Lease,
};
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams, PostParams},
    core::{ApiResource, DeserializeGuard},
};
use nodevouch_api::{
    API_VERSION, GROUP, NodeReport, NodeReportStatus, Reason, TransitionPolicy, TransitionPolicySpec,
    TransitionProposal, Verdict, printable,
};
use nodevouch_cluster::within;
use nodevouch_control::decision::Policy;
use nodevouch_controller::LEADER_LEASE;
use nodevouch_model::plan::can_run_reporter;
use serde_json::json;

use super::{
    format::{name_nodes, paint},
    view,
};
use crate::{
    cluster::{Cluster, TIMEOUT, collect},
    exit::{exit_code, finish},
};

/// How long past its duration a Lease still counts as renewed, to allow for clocks that differ.
const SKEW_SECONDS: i64 = 15;
const ADMISSION_POLICIES: [&str; 4] =
    ["nodevouch-canary", "nodevouch-own-node", "nodevouch-stamp", "nodevouch-writers"];
/// The permissions that are checked, as (service account, verb, API group, resource).
const PERMISSIONS: [(&str, &str, &str, &str); 10] = [
    ("operator", "watch", "", "nodes"),
    ("operator", "patch", "", "nodes"),
    ("operator", "patch", "", "nodes/status"),
    ("operator", "patch", GROUP, "daemonidentities/status"),
    ("operator", "create", GROUP, "nodereports"),
    ("operator", "create", "coordination.k8s.io", "leases"),
    ("operator", "create", "authorization.k8s.io", "subjectaccessreviews"),
    ("reporter", "watch", GROUP, "nodereports"),
    ("reporter", "patch", GROUP, "nodereports/status"),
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
    let checks = [
        ("Kubernetes", kubernetes),
        ("Kinds", doctor.kinds().await),
        ("Operator", doctor.operator().await),
        ("Pods", daemon_sets.map_err(Into::into).and_then(|sets| pods(&sets))),
        ("Permissions", doctor.permissions().await),
        ("Policies", doctor.policies().await),
        ("Webhook", doctor.webhook().await),
        ("Nodes", doctor.nodes().await),
    ];
    Ok(report(checks))
}

/// Prints one line for each check, and returns the exit code. A check that the user is forbidden to make is Unknown.
fn report(checks: impl IntoIterator<Item = (&'static str, Result<String>)>) -> ExitCode {
    let forbidden = |error: &anyhow::Error| {
        error.downcast_ref::<nodevouch_cluster::Error>().is_some_and(|error| error.code() == Some(403))
    };
    let mut text = String::new();
    let mut worst = Verdict::Verified;
    for (name, result) in checks {
        let (verdict, mark, message) = match result {
            Ok(message) => (Verdict::Verified, "✔", message),
            Err(error) if forbidden(&error) => (Verdict::Unknown, "?", format!("you may not check this: {error:#}")),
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

    /// Checks that an operator replica holds the leader Lease.
    async fn operator(&self) -> Result<String> {
        let lease =
            within(TIMEOUT, Api::<Lease>::namespaced(self.client.clone(), &self.namespace).get_opt(LEADER_LEASE))
                .await?;
        let holder = lease.filter(is_renewed).and_then(|lease| lease.spec?.holder_identity);
        let holder = holder.with_context(|| format!("none leads; see the pods in {}", self.namespace))?;
        Ok(format!("{} leads, in {}", holder.split('_').next().unwrap_or_default(), self.namespace))
    }

    /// Checks the operator's and the reporters' RBAC.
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
        Ok("the operator and the reporters have theirs".into())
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
                "the admission policy {name} is not in force, so evidence or authors can be forged; upgrade the chart"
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

    /// Checks that the reporter of every Linux Node has reported, renews its Lease and has no fault of its own.
    async fn nodes(&self) -> Result<String> {
        let nodes = view::nodes(&self.client).await?;
        let leases = Api::namespaced(self.client.clone(), &self.namespace);
        let renewed = collect(&leases, |lease: Lease| (lease.name_any(), is_renewed(&lease))).await?;
        let renewed: BTreeMap<_, _> = renewed.into_iter().collect();
        let read_report = |report: DeserializeGuard<NodeReport>| {
            let name = report.name_any();
            let status = report.0.ok().and_then(|report| report.status);
            (name, status.map(ReporterState::from))
        };
        let reporters: BTreeMap<_, _> =
            collect(&Api::all(self.client.clone()), read_report).await?.into_iter().collect();

        let mut versions = BTreeMap::<_, usize>::new();
        let mut faults = BTreeMap::<_, Vec<_>>::new();
        for node in nodes.iter().filter(|(_, node)| can_run_reporter(&node.facts.labels)).map(|(name, _)| name) {
            let fault = match reporters.get(node).and_then(Option::as_ref) {
                None => "no reporter has reported; check reporter.nodeSelector and tolerations",
                Some(_) if renewed.get(node) != Some(&true) => "the reporter is silent; see its pod",
                Some(ReporterState { fault: Some(fault), .. }) => fault.as_str(),
                Some(ReporterState { fault: None, version }) => {
                    *versions.entry(version).or_default() += 1;
                    continue;
                }
            };
            faults.entry(fault).or_default().push(node);
        }
        let faults: Vec<_> = faults
            .iter()
            .take(10)
            .map(|(fault, nodes)| format!("{}: {fault}", name_nodes(nodes, nodes.len())))
            .collect();
        ensure!(faults.is_empty(), "{}", faults.join("\n"));
        ensure!(!versions.is_empty(), "there is no Linux node");
        let versions: Vec<_> = versions.iter().map(|(version, nodes)| format!("{nodes} at {version}")).collect();
        Ok(format!("every reporter reads its host: {}", versions.join(", ")))
    }
}

/// What a NodeReport says of its reporter.
struct ReporterState {
    version: String,
    /// Why the reporter cannot do its work or, failing that, its first notice.
    fault: Option<String>,
}

impl From<NodeReportStatus> for ReporterState {
    fn from(status: NodeReportStatus) -> Self {
        let fault = match status.checks.iter().find(|check| is_reporter_fault(check.reason)) {
            Some(check) => Some(format!("{}: {}", check.reason, check.message)),
            None if status.boot_id.is_none() => Some("the reporter cannot read the host; see its log".to_owned()),
            None => status.notices.into_iter().next(),
        };
        Self { version: status.reporter_version, fault }
    }
}

/// Whether `reason` is about the reporter's own access or sockets, and not about a daemon.
fn is_reporter_fault(reason: Reason) -> bool {
    reason.is_no_access()
        || [Reason::HostUnreadable, Reason::SocketUnavailable, Reason::SocketReplaced].contains(&reason)
}
