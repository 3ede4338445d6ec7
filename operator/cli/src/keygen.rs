//! `nodevouch keygen`: makes a key pair for signed health, and can print a TrustBinding for it.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow, ensure};
use nodevouch_api::{API_VERSION, Identifier, Kind, ObjectName, TrustBindingSpec};
use nodevouch_evidence::{NODE, PublicKey, SigningKey};
use serde_json::json;

use crate::{
    exit::{BAD_INPUT, FAILURE, fail, finish},
    parse::validated,
};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the private key
    file: PathBuf,
    /// If FILE exists, use that key and succeed, as a unit's ExecStartPre= needs
    #[arg(long)]
    if_missing: bool,
    /// Print a TrustBinding for the DaemonIdentity of this name
    #[arg(long, value_name = "NAME", requires = "contract", value_parser = validated::<ObjectName>)]
    daemon: Option<ObjectName>,
    /// The TrustBinding's health contract
    #[arg(long, requires = "daemon", value_parser = validated::<Identifier>)]
    contract: Option<Identifier>,
    /// The TrustBinding's source runtime [default: NAME-{node}]
    #[arg(long, requires = "daemon", value_parser = validated::<Identifier>)]
    runtime: Option<Identifier>,
    /// Make the TrustBinding name FILE.pub and not this key, for a fleet in which each node makes its own key
    #[arg(long, requires = "daemon")]
    key_from: bool,
}

/// The key that the command is about.
struct Key {
    private: SigningKey,
    /// The key has just been generated, so FILE has yet to be written.
    is_new: bool,
}

pub fn run(args: &Args) -> ExitCode {
    let public_file = args.file.with_added_extension("pub");
    let key = match load_or_generate(args, &public_file) {
        Ok(key) => key,
        Err(error) => return fail(BAD_INPUT, error),
    };
    let text = match describe(args, &public_file, key.private.public()) {
        Ok(text) => text,
        Err(error) => return fail(BAD_INPUT, error),
    };
    match write_missing_files(&key, &args.file, &public_file) {
        Ok(()) => finish(&text, ExitCode::SUCCESS),
        Err(error) => fail(FAILURE, error),
    }
}

fn write_missing_files(key: &Key, private_file: &Path, public_file: &Path) -> Result<()> {
    let write = |path: &Path, mode: u32, content: &str| {
        create(path, mode, content).map_err(|error| anyhow!("cannot write {path:?}: {error}"))?;
        eprintln!("wrote {path:?}");
        anyhow::Ok(())
    };
    let lacks_public_file = !exists(public_file);
    // Write the private key first. If the command is interrupted, --if-missing can derive the public key from it.
    if key.is_new {
        write(private_file, 0o600, &key.private.to_pem())?;
    }
    if lacks_public_file {
        write(public_file, 0o644, &key.private.public().to_pem())?;
    }
    Ok(())
}

/// Whether anything is at `path`, even a dangling symlink.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Loads the existing key under `--if-missing`. Otherwise generates one, provided that neither file exists.
fn load_or_generate(args: &Args, public_file: &Path) -> Result<Key> {
    if args.if_missing && exists(&args.file) {
        let key = SigningKey::load(&args.file)?;
        let paired = !exists(public_file) || PublicKey::load(public_file)? == key.public();
        ensure!(paired, "{public_file:?} is not the public half of {:?}; remove the one that is wrong", args.file);
        return Ok(Key { private: key, is_new: false });
    }
    for path in [&args.file, public_file] {
        ensure!(!exists(path), "{path:?} exists, and a key is never overwritten; choose another name, or remove it");
    }
    Ok(Key { private: SigningKey::generate()?, is_new: true })
}

/// Returns what the command prints: the public key or, with `--daemon`, a TrustBinding.
fn describe(args: &Args, public_file: &Path, key: PublicKey) -> Result<String> {
    let Some(daemon) = &args.daemon else { return Ok(key.to_pem()) };
    let runtime = args.runtime.as_deref().map_or_else(|| format!("{daemon}-{NODE}"), str::to_owned);
    let mut spec = json!({"daemon": daemon, "healthContract": args.contract, "sourceRuntime": runtime});
    if args.key_from {
        spec["keyFrom"]["hostPath"] = std::path::absolute(public_file)?.to_str().context("FILE is not UTF-8")?.into();
    } else {
        spec["publicKey"] = key.to_pem().into();
    }
    let head = json!({"apiVersion": API_VERSION, "kind": Kind::TrustBinding, "metadata": {"name": daemon}});
    let spec = std::collections::BTreeMap::from([("spec", serde_json::from_value::<TrustBindingSpec>(spec)?)]);
    Ok(serde_yaml::to_string(&head)? + &serde_yaml::to_string(&spec)?)
}

/// Creates a file atomically. It fails if `path` exists.
fn create(path: &Path, mode: u32, content: &str) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let mut staged = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    #[cfg(unix)]
    staged.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
    staged.write_all(content.as_bytes())?;
    staged.as_file().sync_all()?;
    staged.persist_noclobber(path).map_err(|error| error.error)?;
    Ok(())
}
