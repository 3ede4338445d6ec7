//! What the operator watches, each object cut down to the facts that the rules read.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    api::{coordination::v1::Lease, core::v1::Pod},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject},
    runtime::watcher::Config,
};
use nodevouch_api::{Key, Kind, NodeReport, RawReport, SEQUENCE_ANNOTATION};
use nodevouch_cluster::{Change, Watch};
use nodevouch_rules::{
    Moment,
    fleet::{Beat, Hold, NodeFacts, Owned, ReportFacts},
    plan::{Declaration, spec_digest},
};
use serde::{Deserialize, de::DeserializeOwned};
use strum::VariantArray;
use tokio::sync::{mpsc, oneshot};

use crate::{
    MANAGED_BY,
    election::{LEADER_LEASE, holder},
    node::node_facts,
    statuses::Stored,
    transitions,
};

const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
/// Bounds how long a connection that died without a word can go unnoticed.
const WATCH_SECONDS: u32 = 45;
const REPORTER_PODS: &str = "app.kubernetes.io/name=nodevouch,app.kubernetes.io/component=reporter";

/// An absent value means that the object is gone.
pub(crate) enum Update {
    /// Whether the watch with this index has a whole view.
    Whole(usize, bool),
    Declaration(Key, Option<Box<(Declaration, Stored)>>),
    Node(String, Option<(NodeFacts, Duration)>),
    Report(String, Option<ReportFacts>),
    Lease {
        node: String,
        lease: Option<(Owned, Hold)>,
        listed: bool,
    },
    ReporterPod(String, Option<ReporterPod>),
    Transitions(Box<transitions::Update>),
    /// Someone asks for the metrics.
    Scrape(oneshot::Sender<String>),
    Leader {
        version: Option<String>,
        vacant: bool,
    },
    Probed {
        version: String,
        began: Moment,
        /// This replica wrote that version, and did not only read it.
        renewed: bool,
    },
}

pub(crate) struct ReporterPod {
    pub(crate) node: String,
    pub(crate) ready: bool,
}

pub(crate) struct Watches {
    inbox: mpsc::Sender<Update>,
    all: Vec<(Watch, bool)>,
}

impl Watches {
    pub(crate) fn start(client: &Client, inbox: mpsc::Sender<Update>) -> Self {
        let mut watches = Self { inbox, all: Vec::new() };
        for &kind in Kind::VARIANTS {
            // Untyped, so that an object which cannot be read fails alone and can still be told why.
            watches.add(Api::all_with(client.clone(), &kind.resource()), Config::default(), move |name, object, _| {
                Update::Declaration(Key { kind, name }, object.map(|object| Box::new(declaration(kind, object))))
            });
        }
        watches.add(Api::all(client.clone()), Config::default(), |name, object, _| {
            Update::Node(name, object.map(node_facts))
        });
        let reports = Api::all_with(client.clone(), &ApiResource::erase::<NodeReport>(&()));
        watches.add(reports, Config::default(), |name, object, _| {
            let facts = object.map(|object| report(&name, object));
            Update::Report(name, facts)
        });
        watches.add(
            Api::default_namespaced(client.clone()),
            Config::default().labels(REPORTER_PODS),
            |name, object, _| Update::ReporterPod(name, object.and_then(reporter_pod)),
        );
        transitions::watch(&mut watches, client);
        let ours = format!("{}={}", MANAGED_BY.0, MANAGED_BY.1);
        watches.add(
            Api::default_namespaced(client.clone()),
            Config::default().labels(&ours),
            |name, object: Option<Lease>, listed| {
                if name == LEADER_LEASE {
                    let vacant = object.as_ref().and_then(holder).is_none();
                    Update::Leader { version: object.and_then(|lease| lease.metadata.resource_version), vacant }
                } else {
                    Update::Lease {
                        node: name,
                        lease: object.map(|lease| (owned(&lease.metadata), hold(&lease))),
                        listed,
                    }
                }
            },
        );
        watches
    }

    pub(crate) fn add<K>(
        &mut self,
        api: Api<K>,
        which: Config,
        slim: impl Fn(String, Option<K>, bool) -> Update + Send + Sync + 'static,
    ) where
        K: Resource + Clone + DeserializeOwned + std::fmt::Debug + Send + 'static,
    {
        let index = self.all.len();
        let config = which.timeout(WATCH_SECONDS).page_size(250);
        let watch = Watch::start(api, config, LONGEST_BACKOFF, self.inbox.clone(), move |change| match change {
            Change::Lost => Update::Whole(index, false),
            Change::Synced => Update::Whole(index, true),
            Change::Applied { name, object, listed } => slim(name, Some(object), listed),
            Change::Deleted { name } => slim(name, None, false),
        });
        self.all.push((watch, false));
    }

    pub(crate) fn set_whole(&mut self, index: usize, whole: bool) {
        self.all[index].1 = whole;
    }

    pub(crate) fn whole(&self) -> bool {
        self.all.iter().all(|(_, whole)| *whole)
    }

    pub(crate) fn restart_declarations(&self) {
        self.all[..Kind::VARIANTS.len()].iter().for_each(|(watch, _)| watch.restart());
    }

    pub(crate) fn restart(&self) {
        self.all.iter().for_each(|(watch, _)| watch.restart());
    }
}

fn declaration(kind: Kind, object: DynamicObject) -> (Declaration, Stored) {
    let (uid, generation) = (object.uid().unwrap_or_default(), object.metadata.generation.unwrap_or_default());
    let status = Deserialize::deserialize(&object.data["status"]).ok();
    let (version, spec) = (object.resource_version().unwrap_or_default(), object.data["spec"].clone());
    (Declaration::read(kind, &uid, &spec), Stored { uid, version, generation, spec, status })
}

pub(crate) fn owned(metadata: &ObjectMeta) -> Owned {
    let node = metadata.owner_references.iter().flatten().find(|owner| owner.kind == "Node");
    Owned { uid: metadata.uid.clone().unwrap_or_default(), node_uid: node.map(|owner| owner.uid.clone()) }
}

fn report(node: &str, report: RawReport) -> ReportFacts {
    let object = owned(report.meta());
    match report.try_into() {
        Ok(NodeReport { spec, mut status, .. }) => {
            if let Some(status) = &mut status {
                status.discovery = None;
                status.checks.shrink_to_fit();
            }
            for check in status.iter_mut().flat_map(|status| &mut status.checks) {
                // No status or transition needs any other.
                check.evidence.take_if(|evidence| evidence.grade.is_none() && check.kind != Kind::DaemonIdentity);
                check.evidence.iter_mut().for_each(|evidence| Arc::make_mut(evidence).executable = None);
            }
            ReportFacts {
                object,
                spec: Some(spec_digest(&spec)),
                renew_interval_seconds: Some(spec.renew_interval_seconds),
                status,
            }
        }
        Err(error) => {
            tracing::warn!(node, %error, "cannot read a NodeReport");
            ReportFacts { object, spec: None, renew_interval_seconds: None, status: None }
        }
    }
}

fn hold(lease: &Lease) -> Hold {
    let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
    let sequence = lease.annotations().get(SEQUENCE_ANNOTATION).and_then(|sequence| sequence.parse().ok());
    match (holder(lease), renewed, sequence) {
        (Some(instance), Some(renewed), Some(sequence)) => {
            Hold::Held(Beat { instance: instance.to_owned(), sequence, stamp: renewed.0.as_microsecond() })
        }
        (None, Some(_), _) => Hold::Released,
        _ => Hold::Vacant,
    }
}

fn reporter_pod(pod: Pod) -> Option<ReporterPod> {
    let conditions = pod.status.and_then(|status| status.conditions).unwrap_or_default();
    let ready = conditions.iter().any(|condition| condition.type_ == "Ready" && condition.status == "True");
    Some(ReporterPod { node: pod.spec?.node_name?, ready: ready && pod.metadata.deletion_timestamp.is_none() })
}
