//! The commands that work from one registry: `sysusers`, `tmpfiles`, `allocate` and `preflight`.

use std::process::ExitCode;

use nodevouch_api::{DeclarationKey, IdentityRegistrySpec, RegistryCheckSpec};
use nodevouch_model::{
    registry,
    registry::{Stream, layout::Layout, sysusers},
};
use nodevouch_verify::registry::preflight;
use serde_json::json;

use crate::{
    exit::{BAD_INPUT, FAILURE, fail, finish},
    findings::Findings,
    manifests::{self, Manifests},
    output::Output,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    input: manifests::Args,
    /// Which IdentityRegistry, if the input has several
    #[arg(long, value_name = "NAME")]
    registry: Option<String>,
}

/// The registry that a command works from, and the input that it was read from.
struct ChosenRegistry {
    manifests: Manifests,
    key: DeclarationKey,
    spec: IdentityRegistrySpec,
}

impl Args {
    /// Reads and chooses the registry, and runs `command` on it. A registry that breaks a rule is bad input, so that
    /// nothing is ever generated from one.
    fn with_registry(&self, command: impl FnOnce(&ChosenRegistry) -> ExitCode) -> ExitCode {
        let manifests = match self.input.read() {
            Ok(manifests) => manifests,
            Err(errors) => return manifests::refuse(&errors),
        };
        let named =
            manifests.registries().filter(|(key, _)| self.registry.as_ref().is_none_or(|name| *name == key.name));
        let (key, spec) = match named.collect::<Vec<_>>()[..] {
            [(key, spec)] => (key.clone(), spec.clone()),
            [] => {
                return fail(
                    BAD_INPUT,
                    format_args!("the input has no IdentityRegistry {}", self.registry.as_deref().unwrap_or("at all")),
                );
            }
            _ => return fail(BAD_INPUT, "the input has several IdentityRegistries; choose one with --registry"),
        };
        let mut findings = Findings::default();
        findings.add(&manifests, &key, registry::check(&spec));
        if !findings.passes() {
            eprint!("{}", findings.text());
            return BAD_INPUT.into();
        }
        command(&ChosenRegistry { manifests, key, spec })
    }
}

impl ChosenRegistry {
    fn check_spec(&self) -> RegistryCheckSpec {
        registry::check_spec(&self.key.name, "", &self.spec)
    }
}

pub fn sysusers(args: &Args) -> ExitCode {
    args.with_registry(|chosen| {
        finish(&sysusers::render(&chosen.check_spec(), chosen.spec.quarantine_days()), ExitCode::SUCCESS)
    })
}

#[derive(clap::Args)]
pub struct TmpfilesArgs {
    /// For systemd before 252: lines that also reset the owner and mode of an existing directory, at every boot
    #[arg(long)]
    adjusting: bool,
    #[command(flatten)]
    registry: Args,
}

pub fn tmpfiles(args: &TmpfilesArgs) -> ExitCode {
    args.registry
        .with_registry(|chosen| finish(&Layout::tmpfiles(&chosen.check_spec(), !args.adjusting), ExitCode::SUCCESS))
}

#[derive(clap::Args)]
pub struct AllocateArgs {
    /// What the row is for
    #[arg(value_parser = choice::<Stream>(&["daemon", "group", "citizen"]))]
    stream: Stream,
    /// The row's name. The prefix may be left out
    name: String,
    /// The row's description [default: the name without the prefix]
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// How to print the row
    #[arg(long, short, default_value = "text")]
    output: Output,
    #[command(flatten)]
    registry: Args,
}

/// Returns a parser that accepts only `names`, which `--help` then lists.
fn choice<T>(names: &'static [&'static str]) -> impl clap::builder::TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    clap::builder::TypedValueParser::try_map(clap::builder::PossibleValuesParser::new(names), |name| name.parse::<T>())
}

pub fn allocate(args: &AllocateArgs) -> ExitCode {
    args.registry.with_registry(|ChosenRegistry { spec, .. }| {
        let stream = args.stream;
        let short_name = registry::short(&spec.prefix, &args.name);
        let name = format!("{}-{short_name}", spec.prefix);
        let description = args.description.as_deref().unwrap_or(short_name);
        let (id, index) = match registry::allocate(spec, stream, &name, description) {
            Ok(row) => row,
            Err(diagnostics) => {
                for diagnostic in &diagnostics {
                    fail(FAILURE, format_args!("{}: {}; {}", diagnostic.code, diagnostic.message, diagnostic.fix));
                }
                return FAILURE.into();
            }
        };
        let text = match args.output {
            Output::Json => format!("{:#}", json!({"name": name, "id": id, "description": description})),
            Output::Table => format!("- {{name: {name}, id: {id}, description: {}}}", json!(description)),
        };
        eprintln!("Make this row {} of spec.{stream}s.", index + 1);
        finish(&text, ExitCode::SUCCESS)
    })
}

#[cfg(target_os = "linux")]
#[derive(clap::Args)]
pub struct PreflightArgs {
    /// install: each live row's name and id are unused, or its account is right. installed and startup: each live
    /// row's account is right, and so is the sysusers.d fragment
    #[arg(long, value_parser = choice::<preflight::Phase>(&["install", "installed", "startup"]))]
    phase: preflight::Phase,
    /// The root directory of the system to check, such as an image or a restore
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: std::path::PathBuf,
    /// Only warn when a source of accounts, such as sss, cannot be queried
    #[arg(long)]
    allow_unresolved: bool,
    /// How to print the findings
    #[arg(long, short, default_value = "text")]
    output: Output,
    #[command(flatten)]
    registry: Args,
}

#[cfg(target_os = "linux")]
pub fn preflight(args: &PreflightArgs) -> ExitCode {
    if !args.root.is_dir() {
        return fail(BAD_INPUT, format_args!("--root {:?} is no directory", args.root));
    }
    args.registry.with_registry(|chosen @ ChosenRegistry { manifests, key, .. }| {
        let spec = chosen.check_spec();
        let diagnostics =
            match nodevouch_host::Tree::at(&args.root).and_then(|mut tree| tree.files().registry_accounts(&spec)) {
                Ok(facts) => preflight::check(&spec, &facts, args.phase),
                Err(fault) => vec![nodevouch_model::diagnostic::Diagnostic::of(&fault, "spec")],
            };
        let unresolved = nodevouch_api::Reason::AccountUnresolved.into();
        let diagnostics = diagnostics.into_iter().map(|diagnostic| {
            if args.allow_unresolved && diagnostic.code == unresolved { diagnostic.warning() } else { diagnostic }
        });
        let mut findings = Findings::default();
        findings.add(manifests, key, diagnostics);
        findings.finish(args.output, &format!("{key} passes {}", args.phase))
    })
}
