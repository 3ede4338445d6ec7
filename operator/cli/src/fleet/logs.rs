//! `nodevouch logs`: prints the last lines of a daemon's journal on one node.
//!
//! The request and its sealed answer pass through the node's NodeReport, so this needs neither the kubelet, the
//! container runtime nor the operator.

use std::{collections::BTreeMap, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use nodevouch_api::{LogExcerpt, LogLine, LogRequest, NodeReport, ObjectName, SealedLog, printable};
use nodevouch_cluster::{ReplyKey, within};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    cluster::{Cluster, TIMEOUT},
    exit::finish,
    parse::validated,
};

/// How long a reporter may take to answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
/// How long to leave someone else's request in place. After that it counts as left behind.
const OTHER_REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The Node
    #[arg(value_parser = validated::<ObjectName>)]
    node: ObjectName,
    /// A DaemonIdentity that selects the Node
    #[arg(value_parser = validated::<ObjectName>)]
    daemon: ObjectName,
    /// How many of the last lines to print
    #[arg(long, short = 'n', visible_alias = "tail", value_name = "COUNT", default_value_t = 100)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=LogRequest::MAX_LINES as i64))]
    lines: u16,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let Args { node, daemon, .. } = args;
    let review =
        within(TIMEOUT, Api::all(client.clone()).create(&PostParams::default(), &SelfSubjectReview::default())).await?;
    let user = review
        .status
        .and_then(|status| status.user_info?.username)
        .context("the API server does not say who you are")?;
    let key = ReplyKey::generate().context("cannot make a key")?;
    let request = LogRequest { daemon: daemon.to_string(), user, lines: args.lines.into(), key: key.public.clone() };
    let SealedLog { sealed, fault, .. } = ask(&Api::all(client), node, &request).await?;
    if let Some(fault) = fault {
        bail!("{node} has no log of {daemon}: {fault}");
    }
    let text = sealed.and_then(|sealed| key.open(&sealed)).context("the answer cannot be decrypted")?;
    let LogExcerpt { lines, cut_short } = serde_json::from_slice(&text).context("the answer cannot be read")?;
    if let Some(why) = cut_short {
        ensure!(!lines.is_empty(), "{node} has no log of {daemon}: {why}");
        eprintln!("Older lines are left out: {}", printable(&why, 512));
    }
    if lines.is_empty() {
        eprintln!("The journal of {node} has no lines of {daemon}.");
        return Ok(ExitCode::SUCCESS);
    }
    Ok(finish(&lines.iter().map(format_line).collect::<String>(), ExitCode::SUCCESS))
}

/// A message's further lines are indented, so that none can pass for an entry of its own.
fn format_line(LogLine { time, source, message }: &LogLine) -> String {
    let lines: Vec<_> = message.lines().map(|line| printable(&line.replace('\t', "    "), usize::MAX)).collect();
    format!("{time:.3} {}: {}\n", printable(source, 128), lines.join("\n    "))
}

/// Puts the request in the NodeReport once that has no other, waits for the answer, and takes the request out again.
async fn ask(reports: &Api<NodeReport>, node: &str, request: &LogRequest) -> Result<SealedLog> {
    let annotate = async |report: &NodeReport, annotations: Value| {
        let patch = Patch::Merge(
            json!({"metadata": {"resourceVersion": report.resource_version(), "annotations": annotations}}),
        );
        within(TIMEOUT, reports.patch_metadata(node, &PatchParams::default(), &patch)).await.map(drop)
    };
    let began = Instant::now();
    let mut answer = None;
    // The last request of someone else's that was seen, and since when.
    let (mut other, mut other_since) = (None, began);
    loop {
        let report = within(TIMEOUT, reports.get_opt(node))
            .await?
            .with_context(|| format!("there is no Node {node} with a NodeReport"))?;
        answer = answer.or_else(|| report.status.as_ref()?.logs.clone().filter(|logs| logs.key == request.key));
        let stored = LogRequest::from_annotations(report.annotations());
        let is_done = answer.is_some() || began.elapsed() > ANSWER_TIMEOUT;
        let is_stored = stored.as_ref() == Some(request);
        let written = match (is_stored, is_done) {
            (false, true) => break,
            (true, true) if began.elapsed() > 2 * ANSWER_TIMEOUT => break,
            (true, true) => {
                annotate(&report, json!(BTreeMap::from(LogRequest::ANNOTATIONS.map(|name| (name, Value::Null))))).await
            }
            (true, false) => Ok(()),
            (false, false) => {
                if stored != other {
                    (other, other_since) = (stored, Instant::now());
                }
                let is_free = other.is_none() || other_since.elapsed() > OTHER_REQUEST_TIMEOUT;
                if is_free { annotate(&report, json!(request.annotations())).await } else { Ok(()) }
            }
        };
        nodevouch_cluster::Error::ignore_race(written)?;
        sleep(Duration::from_millis(100)).await;
    }
    answer.with_context(|| format!("the reporter of {node} has not answered; run nodevouch doctor"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_cannot_drive_the_terminal_or_pass_for_another() {
        let message = "\x1b[2Jok\rgone\u{202e}\n1970-01-01T00:00:00.000Z systemd[1]: Started".into();
        let line = LogLine { time: jiff::Timestamp::UNIX_EPOCH, source: "d\n[7]".into(), message };
        let expected = [
            r"1970-01-01T00:00:00.000Z d\n[7]: \u{1b}[2Jok\rgone\u{202e}",
            "    1970-01-01T00:00:00.000Z systemd[1]: Started",
        ];
        assert_eq!(format_line(&line).lines().collect::<Vec<_>>(), expected);
    }
}
