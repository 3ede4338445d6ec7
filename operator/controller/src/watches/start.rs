//! Starts one watch for each [`Resource`].

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
    runtime::watcher::Config,
};
use nodevouch_api::{
    DeclarationKey, NodeHistory, NodeReport, NodeTransition, ProposalNodeSet, TransitionApproval, TransitionPolicy,
    TransitionPolicySpec, TransitionProposal,
};
use nodevouch_cluster::{Change, Watch};
use nodevouch_control::{Event, Resource, rollout::RolloutObject};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;

use super::{node::node_facts, objects, transitions};
use crate::{
    gate_taint::GateTaint,
    inbox::Message,
    names::{APP_NAME, CANARY_COMPONENT, CANARY_PREFIX, CHECKPOINT, COMPONENT, LEADER_LEASE, MANAGED_BY, SLOTS},
    pods,
};

const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
/// How long one watch request lasts. That bounds how long a connection that died silently can go unnoticed.
const WATCH_SECONDS: u32 = 45;

/// All of the operator's watches. Dropping this ends them.
pub(crate) struct Watches(Vec<(Resource, Watch)>);

impl Watches {
    pub(crate) fn start(client: &Client, inbox: &mpsc::Sender<Message>, taint: &GateTaint) -> Self {
        Self(Resource::all().map(|resource| (resource, Starter { resource, client, inbox, taint }.start())).collect())
    }

    /// Has the chosen watches list again.
    pub(crate) fn restart(&self, chosen: impl Fn(Resource) -> bool) {
        self.0.iter().filter(|(resource, _)| chosen(*resource)).for_each(|(_, watch)| watch.restart());
    }
}

/// Starts the watch on one resource.
struct Starter<'a> {
    resource: Resource,
    client: &'a Client,
    inbox: &'a mpsc::Sender<Message>,
    taint: &'a GateTaint,
}

impl Starter<'_> {
    /// Most of our own kinds are read untyped, so that an object which cannot be read fails alone. One unreadable
    /// ProposalNodeSet or NodeHistory fails its whole watch.
    fn start(self) -> Watch {
        let client = self.client.clone();
        let all = Config::default();
        let named = |name: &str| Config::default().fields(&format!("metadata.name={name}"));
        let component =
            |name: &str| Config::default().labels(&format!("{}={},{COMPONENT}={name}", APP_NAME.0, APP_NAME.1));
        match self.resource {
            Resource::Declarations(kind) => {
                self.watch(Api::all_with(client, &kind.resource()), all, move |name, object, _| {
                    Event::Declaration(
                        DeclarationKey { kind, name },
                        object.map(|object| objects::declaration(kind, object).into()),
                    )
                })
            }
            Resource::Nodes => {
                let taint = self.taint.clone();
                self.watch(Api::all(client), all, move |name, node, _| {
                    Event::Node(name, node.map(|node| node_facts(node, &taint)))
                })
            }
            Resource::Reports => {
                self.watch(Api::all_with(client, &ApiResource::erase::<NodeReport>(&())), all, |name, report, _| {
                    let facts = report.map(|report| objects::report(&name, report).into());
                    Event::Report(name, facts)
                })
            }
            Resource::Leases => {
                let ours = all.labels(&format!("{}={}", MANAGED_BY.0, MANAGED_BY.1));
                self.watch(Api::default_namespaced(client), ours, lease_event)
            }
            Resource::ReporterPods => {
                self.watch(Api::default_namespaced(client), component("reporter"), |name, pod, _| {
                    Event::ReporterPod(name, pod.and_then(objects::reporter_pod))
                })
            }
            Resource::ExecutorPods => {
                self.watch(Api::default_namespaced(client), component("executor"), |name, pod, _| {
                    Event::Rollout(RolloutObject::Executor(name, pod.and_then(pods::executor)))
                })
            }
            Resource::OperatorPods => {
                self.watch(Api::default_namespaced(client), component("operator"), |name, pod, _| {
                    let ready = pod.and_then(objects::reporter_pod).filter(|pod| pod.ready);
                    Event::Rollout(RolloutObject::ReadyOperator(name, ready.map(|pod| pod.node)))
                })
            }
            Resource::Canaries => {
                self.watch(Api::default_namespaced(client), component(CANARY_COMPONENT), |name, pod, _| {
                    let transition = name.trim_start_matches(CANARY_PREFIX).to_owned();
                    let canary = pod.filter(|_| transition != name).map(|pod| pods::canary(&pod).into());
                    Event::Rollout(RolloutObject::Canary(transition, canary))
                })
            }
            Resource::Proposals => self.watch(untyped::<TransitionProposal>(client), all, |name, object, _| {
                Event::Rollout(RolloutObject::Proposal(name, object.and_then(transitions::proposal)))
            }),
            Resource::NodeSets => self.watch(Api::<ProposalNodeSet>::all(client), all, |name, set, _| {
                Event::Rollout(RolloutObject::NodeSet(name, set.map(|set| set.spec.into())))
            }),
            Resource::Approvals => self.watch(untyped::<TransitionApproval>(client), all, |name, object, _| {
                Event::Rollout(RolloutObject::Approval(name, object.and_then(transitions::approval).map(Box::new)))
            }),
            Resource::Policy => {
                self.watch(untyped::<TransitionPolicy>(client), named(TransitionPolicySpec::NAME), |_, object, _| {
                    Event::Rollout(RolloutObject::Policy(transitions::policy(object).into()))
                })
            }
            Resource::NodeTransitions => self.watch(untyped::<NodeTransition>(client), all, |name, object, _| {
                Event::Rollout(RolloutObject::Transition(name, object.map(transitions::transition)))
            }),
            Resource::NodeHistories => self.watch(Api::<NodeHistory>::all(client), all, |name, history, _| {
                Event::History(name, history.map(Into::into))
            }),
            Resource::AuditCheckpoint => {
                self.watch(Api::default_namespaced(client), named(CHECKPOINT), |_, object, _| {
                    Event::AuditCheckpoint(object.map(transitions::checkpoint))
                })
            }
            Resource::Slots => self.watch(Api::default_namespaced(client), named(SLOTS), |_, object, _| {
                Event::Rollout(RolloutObject::Slots(object.map(transitions::slots)))
            }),
        }
    }

    /// `to_event` gets an object's name, the object unless it is gone, and whether it came in a list.
    fn watch<K>(
        self,
        api: Api<K>,
        config: Config,
        to_event: impl Fn(String, Option<K>, bool) -> Event + Send + Sync + 'static,
    ) -> Watch
    where
        K: kube::Resource + Clone + DeserializeOwned + std::fmt::Debug + Send + 'static,
    {
        let resource = self.resource;
        let config = config.timeout(WATCH_SECONDS).page_size(250);
        Watch::start(api, config, LONGEST_BACKOFF, self.inbox.clone(), move |change| {
            Message::from(match change {
                Change::Lost => Event::Watch { resource, synced: false },
                Change::Synced => Event::Watch { resource, synced: true },
                Change::Applied { name, object, listed } => to_event(name, Some(object), listed),
                Change::Deleted { name } => to_event(name, None, false),
            })
        })
    }
}

/// The API of a cluster-wide kind, with its objects left as JSON.
pub(crate) fn untyped<K: kube::Resource<DynamicType = ()>>(client: Client) -> Api<DynamicObject> {
    Api::all_with(client, &ApiResource::erase::<K>(&()))
}

/// One watch delivers both the leader's Lease and the nodes'. `watch_health` relies on that.
fn lease_event(name: String, lease: Option<Lease>, listed: bool) -> Event {
    if name == LEADER_LEASE {
        let vacant = lease.as_ref().and_then(objects::holder).is_none();
        return Event::LeaderLease { version: lease.and_then(|lease| lease.metadata.resource_version), vacant };
    }
    let lease = lease.map(|lease| (objects::owned(&lease.metadata), objects::lease_state(&lease)));
    Event::Lease { node: name, lease, listed }
}
