//! `nodevouch doctor`. It changes nothing: its one write is a dry run.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{Context, Result, bail, ensure};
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
    API_VERSION, GROUP, NodeReport, Reason, TransitionPolicy, TransitionPolicySpec, TransitionProposal, Verdict,
    printable,
};
use nodevouch_cluster::within;
use nodevouch_control::decision::Policy;
use nodevouch_controller::LEADER_LEASE;
use nodevouch_model::plan::is_linux;
use serde_json::json;

use super::{exit_code, paint, some, view};
use crate::{
    cluster::{Cluster, TIMEOUT, collect},
    finish,
};

/// Beyond a Lease's own duration, for clocks that differ.
const SKEW_SECONDS: i64 = 15;
const POLICIES: [&str; 3] = ["nodevouch-own-node", "nodevouch-stamp", "nodevouch-writers"];
/// An account, and a verb that it needs on a resource of a group.
const NEEDS: [(&str, &str, &str, &str); 10] = [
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
    let recent = version.minor.trim_end_matches('+').parse::<u32>().is_ok_and(|minor| minor >= 30);
    let kubernetes = recent
        .then(|| version.git_version.clone())
        .with_context(|| format!("{} is older than 1.30", version.git_version));
    let ours = ListParams::default().labels("app.kubernetes.io/name=nodevouch");
    let sets = match &args.namespace {
        Some(namespace) => Api::<DaemonSet>::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let sets = within(TIMEOUT, sets.list(&ours)).await.map(|list| list.items);
    let found = sets.as_ref().ok().and_then(|sets| sets.first()?.namespace());
    let doctor =
        Doctor { client, namespace: args.namespace.clone().or(found).unwrap_or_else(|| "nodevouch-system".into()) };
    let checks = [
        ("Kubernetes", kubernetes),
        ("Kinds", doctor.kinds().await),
        ("Operator", doctor.operator().await),
        ("Pods", sets.map_err(Into::into).and_then(|sets| pods(&sets))),
        ("Permissions", doctor.permissions().await),
        ("Policies", doctor.policies().await),
        ("Webhook", doctor.webhook().await),
        ("Nodes", doctor.nodes().await),
    ];
    let (mut text, mut worst) = (String::new(), Verdict::Verified);
    for (name, result) in checks {
        let forbidden = |error: &anyhow::Error| {
            error.downcast_ref::<nodevouch_cluster::Error>().is_some_and(|it| it.code() == Some(403))
        };
        let (verdict, mark, said) = match result {
            Ok(said) => (Verdict::Verified, "✔", said),
            Err(error) if forbidden(&error) => (Verdict::Unknown, "?", format!("you may not check this: {error:#}")),
            Err(error) => (Verdict::Failed, "✘", format!("{error:#}")),
        };
        let lines: Vec<_> = said.lines().map(|line| printable(line, 1024)).collect();
        text += &format!("{} {name:13}{}\n", paint(verdict, mark), lines.join(&format!("\n{:15}", "")));
        worst = worst.min(verdict);
    }
    Ok(finish(&text, exit_code(worst)))
}

fn pods(sets: &[DaemonSet]) -> Result<String> {
    ensure!(!sets.is_empty(), "there is no DaemonSet of reporters; install the chart");
    let count = |set: &DaemonSet| {
        let (ready, wanted) =
            set.status.as_ref().map_or((0, 0), |status| (status.number_ready, status.desired_number_scheduled));
        let said = format!("{} has {ready} of {wanted} ready", set.name_any());
        ensure!(
            ready == wanted && wanted > 0,
            "{said}; see kubectl describe daemonset, which shows what Pod Security or a quota refuses"
        );
        Ok(said)
    };
    Ok(sets.iter().map(count).collect::<Result<Vec<_>>>()?.join("; "))
}

fn is_renewed(lease: &Lease) -> bool {
    lease.spec.as_ref().filter(|spec| spec.holder_identity.is_some()).is_some_and(|spec| {
        let allowed = i64::from(spec.lease_duration_seconds.unwrap_or_default()) + SKEW_SECONDS;
        spec.renew_time.as_ref().is_some_and(|time| Timestamp::now().duration_since(time.0).as_secs() <= allowed)
    })
}

impl Doctor {
    async fn kinds(&self) -> Result<String> {
        let served = within(TIMEOUT, self.client.list_api_group_resources(API_VERSION))
            .await
            .context("none is served; install the chart")?;
        let all = nodevouch_api::crds();
        let mut kinds = all.iter().filter_map(|crd| crd["spec"]["names"]["kind"].as_str());
        let missing = kinds.find(|kind| served.resources.iter().all(|resource| resource.kind != *kind));
        missing.map_or(Ok(format!("all {} are served", all.len())), |kind| {
            bail!("{kind} is not served; upgrade the chart, or apply crds/")
        })
    }

    async fn operator(&self) -> Result<String> {
        let lease =
            within(TIMEOUT, Api::<Lease>::namespaced(self.client.clone(), &self.namespace).get_opt(LEADER_LEASE))
                .await?;
        let holder = lease.filter(is_renewed).and_then(|lease| lease.spec?.holder_identity);
        let holder = holder.with_context(|| format!("none leads; see the pods in {}", self.namespace))?;
        Ok(format!("{} leads, in {}", holder.split('_').next().unwrap_or_default(), self.namespace))
    }

    async fn permissions(&self) -> Result<String> {
        for (account, verb, group, path) in NEEDS {
            let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
            let namespace = if resource == "leases" { &*self.namespace } else { "" };
            let [verb_, group, resource, subresource, namespace] =
                [verb, group, resource, subresource, namespace].map(|it| Some(it.into()));
            let resource_attributes =
                Some(ResourceAttributes { verb: verb_, group, resource, subresource, namespace, ..Default::default() });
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

    async fn policies(&self) -> Result<String> {
        for name in POLICIES {
            let policy =
                within(TIMEOUT, Api::<ValidatingAdmissionPolicy>::all(self.client.clone()).get_opt(name)).await?;
            let binding =
                within(TIMEOUT, Api::<ValidatingAdmissionPolicyBinding>::all(self.client.clone()).get_opt(name))
                    .await?;
            let denies = binding
                .and_then(|binding| binding.spec?.validation_actions)
                .is_some_and(|all| all.iter().any(|it| it == "Deny"));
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

    async fn webhook(&self) -> Result<String> {
        let validating =
            within(TIMEOUT, Api::<ValidatingWebhookConfiguration>::all(self.client.clone()).get_opt("nodevouch"))
                .await?;
        let trusted = validating
            .and_then(|it| it.webhooks)
            .is_some_and(|all| all.iter().all(|one| one.client_config.ca_bundle.is_some()));
        ensure!(trusted, "the registries' webhook is missing, or has no certificate; see the operator's log");
        let probe = json!({"metadata": {"generateName": "doctor-"}, "spec": {"daemon": "doctor", "action": "Start", "dryRun": true}});
        let (probe, params) =
            (serde_json::from_value::<TransitionProposal>(probe)?, PostParams { dry_run: true, ..Default::default() });
        let stamped = match within(TIMEOUT, Api::all(self.client.clone()).create(&params, &probe)).await {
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
            stamped.context("it does not stamp proposals; upgrade the chart")?.label()
        ))
    }

    async fn nodes(&self) -> Result<String> {
        let nodes = view::nodes(&self.client).await?;
        let (leases, reports) = (Api::namespaced(self.client.clone(), &self.namespace), Api::all(self.client.clone()));
        let leases = collect(&leases, |lease: Lease| (lease.name_any(), is_renewed(&lease)));
        let leases: BTreeMap<_, _> = leases.await?.into_iter().collect();
        let reports = collect(&reports, |report: DeserializeGuard<NodeReport>| {
            let (name, status) = (report.name_any(), report.0.ok().and_then(|report| report.status));
            let of = |status: nodevouch_api::NodeReportStatus| {
                let own = status
                    .checks
                    .iter()
                    .find(|check| (Reason::NoHostPid..=Reason::SocketReplaced).contains(&check.reason));
                let blind =
                    status.boot_id.is_none().then(|| "the reporter cannot read the host; see its log".to_owned());
                let fault = own.map(|check| format!("{}: {}", check.reason, check.message)).or(blind);
                (status.reporter_version, fault.or(status.notices.into_iter().next()))
            };
            (name, status.map(of))
        });
        let reports: BTreeMap<_, _> = reports.await?.into_iter().collect();
        let (mut versions, mut faults) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, Vec<_>>::new());
        for node in nodes.iter().filter(|(_, (facts, _))| is_linux(&facts.labels)).map(|(name, _)| name) {
            match reports.get(node).and_then(Option::as_ref) {
                None => faults
                    .entry("no reporter has reported; check reporter.nodeSelector and tolerations")
                    .or_default()
                    .push(node),
                Some(_) if leases.get(node) != Some(&true) => {
                    faults.entry("the reporter is silent; see its pod").or_default().push(node)
                }
                Some((_, Some(fault))) => faults.entry(fault).or_default().push(node),
                Some((version, None)) => *versions.entry(version).or_default() += 1,
            }
        }
        let faults: Vec<_> =
            faults.iter().take(10).map(|(fault, nodes)| format!("{}: {fault}", some(nodes, nodes.len()))).collect();
        ensure!(faults.is_empty(), "{}", faults.join("\n"));
        ensure!(!versions.is_empty(), "there is no Linux node");
        let versions: Vec<_> = versions.iter().map(|(version, nodes)| format!("{nodes} at {version}")).collect();
        Ok(format!("every reporter reads its host: {}", versions.join(", ")))
    }
}
