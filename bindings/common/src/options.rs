//! The flags of `pipeproof check`, as the keys of an object.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use pipeproof::Format;
use pipeproof::check::Checker;
use serde::Deserialize;

use crate::{Failure, usage};

/// A flag that may be repeated.
#[derive(Default, Deserialize)]
#[serde(untagged, expecting = "expected a string or an array of strings")]
enum Repeated {
    #[default]
    Never,
    Once(String),
    Several(Vec<String>),
}

impl Repeated {
    fn values(&self) -> &[String] {
        match self {
            Self::Never => &[],
            Self::Once(value) => std::slice::from_ref(value),
            Self::Several(values) => values,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Options {
    /// The extension that text would have as a file.
    pub(crate) format: Option<String>,
    pub(crate) jobs: Option<NonZeroUsize>,
    pub(crate) report: Option<PathBuf>,
    timeout: Option<f64>,
    function: Repeated,
    assume_pure: Repeated,
    emit_smt: Option<PathBuf>,
    certificates: Option<PathBuf>,
    prove_unchanged: bool,
    no_shortcuts: bool,
    certify: bool,
    vector_bits: Option<u32>,
    noalias: Repeated,
    returns: Repeated,
    assume: Repeated,
    include_dirs: Repeated,
    defines: Repeated,
    target: Option<String>,
    llvm_mc: Option<PathBuf>,
}

impl Options {
    pub(crate) fn checker(&self) -> Result<Checker, Failure> {
        let blame =
            |key: &str, cause: &dyn std::fmt::Display| usage(format_args!("{key}: {cause}"));
        let mut checker = Checker::default();
        let options = &mut checker.options;
        if let Some(seconds) = self.timeout {
            options.timeout =
                Duration::try_from_secs_f64(seconds).map_err(|it| blame("timeout", &it))?;
        }
        (options.prove_unchanged, options.no_shortcuts) = (self.prove_unchanged, self.no_shortcuts);
        options.certify = self.certify;
        options.vector_bits = self.vector_bits;
        for names in self.noalias.values() {
            options.contract.noalias(names).map_err(|it| blame("noalias", &it))?;
        }
        let is_empty_list = matches!(&self.returns, Repeated::Several(names) if names.is_empty());
        for names in
            self.returns.values().iter().map(String::as_str).chain(is_empty_list.then_some("none"))
        {
            options.contract.returns(names).map_err(|it| blame("returns", &it))?;
        }
        for condition in self.assume.values() {
            options.contract.assume(condition).map_err(|it| blame("assume", &it))?;
        }
        let extension = self.report.as_ref().and_then(|it| it.extension()?.to_str());
        if extension.and_then(Format::of_extension).is_some() {
            return Err(blame("report", &"that is the name of an input, not of an HTML page"));
        }
        checker.functions = self.function.values().to_vec();
        checker.assume_pure = self.assume_pure.values().to_vec();
        checker.obligations = self.emit_smt.clone();
        checker.certificates = self.certificates.clone();
        checker.illustrate = self.report.is_some();
        checker.assembler.include_dirs =
            self.include_dirs.values().iter().map(PathBuf::from).collect();
        checker.assembler.defines = self.defines.values().to_vec();
        checker.assembler.target = self.target.clone();
        checker.assembler.llvm_mc = self.llvm_mc.clone();
        Ok(checker)
    }
}
