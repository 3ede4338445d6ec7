//! The digests that NodeReports depend on. If one changes, an upgrade turns every node Unknown until it reports again.

use std::{num::NonZeroU32, time::Duration};

use nodevouch_api::{DeclarationKey, DeclarationStatus, Kind, NodeReport};
use nodevouch_control::{
    index::Index,
    objects::{Heartbeat, LeaseState, OwnedObject, ReportFacts, SpecFacts},
};
use nodevouch_controller::node_facts;
use nodevouch_model::{Moment, plan::Declaration};
use serde::Deserialize;
use serde_json::Value;
use strum::VariantArray;

use crate::{object, objects};

const NODES: [&str; 2] = ["n1", "n2"];

fn declarations() -> Vec<(DeclarationKey, Value)> {
    let of_kind = |kind: &Kind| {
        let keyed = |stored: Value| (DeclarationKey::new(*kind, stored["metadata"]["name"].as_str().unwrap()), stored);
        objects(&kind.resource().plural).into_iter().map(keyed).collect::<Vec<_>>()
    };
    Kind::VARIANTS.iter().flat_map(of_kind).collect()
}

/// An operator that has read the stored declarations, Nodes and NodeReports, and has just seen each Lease renewed.
fn operator() -> Index {
    let mut index = Index::new(NonZeroU32::new(50).unwrap());
    let now = Moment(Duration::from_secs(1));
    index.set_accepts_stops(object::<Value>("transitionpolicies", "default")["spec"]["unattributedStops"] == "Accept");
    for (key, stored) in declarations() {
        let declaration = Declaration::read(key.kind, stored["metadata"]["uid"].as_str().unwrap(), &stored["spec"]);
        index.set_declaration(key, Some(declaration));
    }
    for node in NODES {
        let (facts, _) = node_facts(object("nodes", node), &Default::default());
        let NodeReport { metadata, spec, status } = object("nodereports", node);
        let status = status.unwrap();
        let owned = OwnedObject { uid: metadata.uid.unwrap(), node_uid: Some(facts.uid.clone()) };
        let renewal = Heartbeat { instance: status.instance.clone(), sequence: status.sequence, stamp: 1 };
        let report = ReportFacts { object: owned.clone(), spec: Some(SpecFacts::of(&spec)), status: Some(status) };
        index.set_node(node, Some((facts, Duration::MAX)), now);
        index.set_report(node, Some(report));
        // A renewal counts only on a Lease that the operator has seen before.
        index.set_lease(node, Some((owned.clone(), LeaseState::Vacant)), Some(now));
        index.set_lease(node, Some((owned, LeaseState::Held(renewal))), Some(now));
    }
    index.advance(now);
    index
}

#[test]
fn the_stored_specs_have_the_digests_that_the_release_gave() {
    let digests =
        NODES.map(|node| nodevouch_model::plan::spec_digest(&object::<NodeReport>("nodereports", node).spec).to_hex());
    assert_eq!(
        digests,
        [
            "e0caf994878fc5df2088c86230f5fdfd7fbe0c32bc6561835fdc37dc96a150a2",
            "adb7c4d0169e4cee2f78a25c29d99fdb42127b4002c57cd0146427e0bb8b3c48"
        ]
    );
}

#[test]
fn the_stored_declarations_compile_to_the_stored_specs_so_no_report_is_rewritten() {
    let operator = operator();
    assert_eq!(NODES.map(|node| operator.object_op(node)), [None, None]);
}

/// A check counts only under the digest of its declaration, and of its release if it names one. The details include the
/// registry's purge token, which is a digest too.
#[test]
fn the_stored_checks_still_count_and_add_up_to_the_stored_statuses() {
    let operator = operator();
    let declarations = declarations();
    assert_eq!(declarations.len(), 19);
    for (key, stored) in declarations {
        let stored = DeclarationStatus::deserialize(&stored["status"]).unwrap();
        let found = operator.summary(&key).unwrap();
        assert_eq!(found.ready.reason, stored.ready().unwrap().reason, "{key}");
        assert_eq!((Some(&found.nodes), &found.reasons), (stored.nodes.as_ref(), &stored.reasons), "{key}");
        assert_eq!(found.details, stored.details, "{key}");
    }
}
