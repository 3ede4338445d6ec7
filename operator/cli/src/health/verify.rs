//! `nodevouch health verify`: verifies a reporter's projection under a pinned key, as an outside consumer would.

use std::{io::Read, path::Path, process::ExitCode, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::{StatusCode, Uri, body::Bytes};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use jiff::Timestamp;
use nodevouch_api::{Reason, Verdict, printable};
use nodevouch_evidence::{MAX_FRAME, PublicKey, State, projection::Projection};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{
    exit::{BAD_INPUT, FAILURE, fail, finish},
    output::Output,
};

const FETCH_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// The reporter, as http://HOST:PORT; or a projection, as its whole URL, a file, or - for standard input
    #[arg(value_name = "URL|FILE|-")]
    source: String,
    /// The pinned key, or a file that holds it: status.projectionKey of that node's NodeReport
    #[arg(long, value_name = "KEY|FILE", allow_hyphen_values = true)]
    key: String,
    /// The daemon id that the projection must be about
    #[arg(long, value_name = "ID")]
    daemon: String,
    /// The health contract that the projection must be about
    #[arg(long)]
    contract: String,
    /// How to print the verdict
    #[arg(long, short, default_value = "table")]
    output: Output,
}

/// Why the verdict is Unknown: the projection could not be fetched, or does not count.
struct NoProjection {
    reason: &'static str,
    message: String,
}

pub fn run(args: &Args) -> ExitCode {
    let (key, bytes) = match pinned_key(&args.key).and_then(|key| Ok((key, read_source(args)?))) {
        Ok(input) => input,
        Err(error) => return fail(BAD_INPUT, error),
    };
    let projection = bytes.and_then(|bytes| {
        let now = Timestamp::now().as_millisecond().unsigned_abs();
        Projection::verify(&bytes, &key, &args.daemon, &args.contract, now).map_err(|why| NoProjection {
            reason: why.into(),
            message: format!("the projection does not count: {why}"),
        })
    });
    let report = report(projection);
    let text = match args.output {
        Output::Json => format!("{report:#}"),
        Output::Table => {
            let [verdict, reason, message] =
                ["verdict", "reason", "message"].map(|field| report[field].as_str().unwrap_or_default());
            printable(&format!("{verdict}/{reason}: {message}"), 1024)
        }
    };
    finish(&text, if report["verdict"] == json!(Verdict::Verified) { ExitCode::SUCCESS } else { FAILURE.into() })
}

/// Returns the verdict as the object that `--output json` prints.
fn report(projection: Result<Projection, NoProjection>) -> Value {
    let time = |millis: u64| Timestamp::from_millisecond(millis as i64).unwrap_or(Timestamp::MAX).to_string();
    match projection {
        Err(NoProjection { reason, message }) => {
            json!({"verdict": Verdict::Unknown, "reason": reason, "message": message})
        }
        Ok(found) => {
            let state = found.state();
            let expires = time(found.expires);
            let reason = match state {
                State::Active => Reason::HealthActive,
                State::Warming => Reason::HealthWarming,
                State::Degraded => Reason::HealthDegraded,
                State::Failed => Reason::HealthFailed,
            };
            json!({
                "verdict": reason.verdict(), "reason": reason, "message": format!("{} is {state}, until {expires}", found.daemon),
                "state": state.to_string(), "observed": time(found.observed), "expires": expires,
                "binding": found.binding_id, "release": found.release, "deployment": found.deployment,
            })
        }
    }
}

/// Reads `--key` as a file if there is one of that name, and otherwise as the key itself.
pub(super) fn pinned_key(key: &str) -> Result<PublicKey> {
    if Path::new(key).exists() {
        return Ok(PublicKey::load(key)?);
    }
    key.parse().map_err(|error| anyhow!("--key names no file, and {error}"))
}

/// Returns the projection's bytes. The outer error is bad input, and the inner one is a verdict of Unknown.
fn read_source(args: &Args) -> Result<Result<Vec<u8>, NoProjection>> {
    let source = &args.source;
    if !source.contains("://") {
        return Ok(Ok(read_file(source).with_context(|| format!("cannot read {source}"))?));
    }
    let uri = projection_url(args)?;
    let fetched =
        crate::runtime::current_thread()?.block_on(async { tokio::time::timeout(FETCH_TIMEOUT, fetch(uri)).await? });
    Ok(match fetched {
        Ok(Some(bytes)) => Ok(bytes),
        Ok(None) => Err(NoProjection {
            reason: "Absent",
            message: "the node has no current statement: the daemon is silent, or its key or release is not bound"
                .into(),
        }),
        Err(error) => {
            Err(NoProjection { reason: "Unreachable", message: format!("cannot get it from {source}: {error:#}") })
        }
    })
}

/// Reads a file, or standard input for `-`. It stops one byte past the size limit, so that a longer input is refused.
fn read_file(path: &str) -> std::io::Result<Vec<u8>> {
    let limit = MAX_FRAME as u64 + 1;
    let mut bytes = Vec::new();
    match path {
        "-" => std::io::stdin().take(limit).read_to_end(&mut bytes)?,
        path => nodevouch_evidence::open_input(path)?.take(limit).read_to_end(&mut bytes)?,
    };
    Ok(bytes)
}

/// Returns the source as a URL. If it has no path, adds the one at which a reporter serves this daemon's projection.
fn projection_url(args: &Args) -> Result<Uri> {
    let parse = |url: &str| url.parse::<Uri>().with_context(|| format!("{url} is not a URL"));
    let uri = parse(&args.source)?;
    ensure!(uri.scheme_str() == Some("http"), "only http:// is spoken; fetch any other URL with curl, and give -");
    if uri.path() != "/" {
        return Ok(uri);
    }
    let [daemon, contract] = [&args.daemon, &args.contract].map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC));
    parse(&format!("{}/v1/health/{daemon}/{contract}", args.source.trim_end_matches('/')))
}

/// Returns the body at `uri`, or `None` on a 404.
async fn fetch(uri: Uri) -> Result<Option<Vec<u8>>> {
    let response = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>().get(uri).await?;
    match response.status() {
        StatusCode::OK => {
            let body =
                Limited::new(response.into_body(), MAX_FRAME).collect().await.map_err(anyhow::Error::from_boxed)?;
            Ok(Some(body.to_bytes().into()))
        }
        StatusCode::NOT_FOUND => Ok(None),
        status => bail!("it answered {status}"),
    }
}
