//! The output of `lint` and `preflight`: diagnostics, each with the file and the line that it is about.

use std::process::ExitCode;

use nodevouch_api::{DeclarationKey, printable};
use nodevouch_model::diagnostic::{Code, Diagnostic, Place, Severity};
use serde::Serialize;

use crate::{
    exit::{FAILURE, fail, finish},
    manifests::Manifests,
    output::Output,
};

/// All the problems that a command has found.
#[derive(Default)]
pub struct Findings(Vec<Finding>);

#[derive(PartialEq, Serialize)]
struct Finding {
    code: Code,
    severity: Severity,
    file: String,
    line: u64,
    /// The declaration, as `Kind/name`.
    object: String,
    message: String,
    fix: String,
}

impl Findings {
    /// Adds diagnostics about the declaration `key`.
    pub fn add(
        &mut self,
        manifests: &Manifests,
        key: &DeclarationKey,
        diagnostics: impl IntoIterator<Item = Diagnostic>,
    ) {
        self.add_for(&key.to_string(), manifests, key, diagnostics);
    }

    /// Adds diagnostics about `object`, given as `Kind/name`, which may merely refer to the declaration `key`.
    pub fn add_for(
        &mut self,
        object: &str,
        manifests: &Manifests,
        key: &DeclarationKey,
        diagnostics: impl IntoIterator<Item = Diagnostic>,
    ) {
        self.0.extend(diagnostics.into_iter().map(|Diagnostic { code, severity, place, message, fix }| {
            let (file, line) = match &place {
                Place::Field(field) => manifests.locate(key, field),
                Place::Line(file, line) => (&**file, *line as u64),
            };
            Finding { code, severity, file: printable(file, 4096), line, object: printable(object, 512), message, fix }
        }));
    }

    /// Whether every finding is only a warning.
    pub fn passes(&self) -> bool {
        self.0.iter().all(|finding| finding.severity == Severity::Warning)
    }

    pub fn text(&self) -> String {
        let line = |Finding { code, severity, file, line, message, fix, .. }: &Finding| {
            format!("{file}:{line}: {severity}[{code}]: {message}\n  fix: {fix}\n")
        };
        self.0.iter().map(line).collect()
    }

    /// Prints the findings, or `if_none` in place of an empty list in text. Returns the exit code.
    pub fn finish(mut self, output: Output, if_none: &str) -> ExitCode {
        self.0.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        let code = if self.passes() { ExitCode::SUCCESS } else { FAILURE.into() };
        match output {
            Output::Table if self.0.is_empty() => finish(if_none, code),
            Output::Table => finish(&self.text(), code),
            Output::Json => {
                match serde_json::to_string_pretty(&serde_json::json!({"passed": self.passes(), "findings": self.0})) {
                    Ok(text) => finish(&text, code),
                    Err(error) => fail(FAILURE, error),
                }
            }
        }
    }
}
