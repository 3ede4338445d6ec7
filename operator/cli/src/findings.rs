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
pub struct Findings {
    all: Vec<Finding>,
    /// A warning fails the command too.
    pub is_strict: bool,
}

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
        let locate = |mut diagnostic: Diagnostic| {
            if let Place::Field(field) = &diagnostic.place {
                let (file, line) = manifests.locate(key, field);
                diagnostic.place = Place::Line(file.into(), line as usize);
            }
            diagnostic
        };
        self.add_for(&key.to_string(), diagnostics.into_iter().map(locate));
    }

    /// Adds diagnostics about `object`, given as `Kind/name`. Each must have its file and its line.
    pub fn add_for(&mut self, object: &str, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        self.all.extend(diagnostics.into_iter().map(|Diagnostic { code, severity, place, message, fix }| {
            let (file, line) = if let Place::Line(file, line) = &place { (&**file, *line as u64) } else { ("", 0) };
            Finding { code, severity, file: printable(file, 4096), line, object: printable(object, 512), message, fix }
        }));
    }

    /// Whether there is no finding that fails the command.
    pub fn passes(&self) -> bool {
        self.all.iter().all(|finding| finding.severity == Severity::Warning && !self.is_strict)
    }

    pub fn text(&self) -> String {
        let line = |Finding { code, severity, file, line, message, fix, .. }: &Finding| {
            format!("{file}:{line}: {severity}[{code}]: {message}\n  fix: {fix}\n")
        };
        self.all.iter().map(line).collect()
    }

    /// Prints the findings, or `if_none` in place of an empty list in text. Returns the exit code.
    pub fn finish(mut self, output: Output, if_none: &str) -> ExitCode {
        self.all.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        let code = if self.passes() { ExitCode::SUCCESS } else { FAILURE.into() };
        match output {
            Output::Table if self.all.is_empty() => finish(if_none, code),
            Output::Table => finish(&self.text(), code),
            Output::Json => {
                match serde_json::to_string_pretty(&serde_json::json!({"passed": self.passes(), "findings": self.all}))
                {
                    Ok(text) => finish(&text, code),
                    Err(error) => fail(FAILURE, error),
                }
            }
        }
    }
}
