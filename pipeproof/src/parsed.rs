//! The functions of a file, with errors that quote it.

use pipeproof_verdict::raw;

use crate::diagnostic::Draft;
use crate::{Diagnostic, Error, Function, Module, Source};

/// A [`Module`] with its [`Source`], from which to take functions that can be run.
#[derive(Debug)]
pub struct Parsed<'s> {
    source: &'s Source,
    pub(crate) module: Module<'s>,
}

impl<'s> Parsed<'s> {
    /// Reads `source`, with each of these patterns for [`Module::assume_pure`].
    pub fn new(source: &'s Source, assume_pure: &[String]) -> Result<Self, Diagnostic> {
        Self::try_new(source, assume_pure).map_err(|error| Diagnostic::located(source, &error))
    }

    pub(crate) fn try_new(source: &'s Source, assume_pure: &[String]) -> Result<Self, Error> {
        let mut module = Module::parse(&source.text, source.format())?;
        assume_pure.iter().for_each(|pattern| module.assume_pure(pattern));
        Ok(Self { source, module })
    }

    /// Reads BEFORE and AFTER, which must be in one language and for one target.
    pub fn pair(
        before: &'s Source,
        after: &'s Source,
        assume_pure: &[String],
    ) -> Result<[Self; 2], Diagnostic> {
        let (before, after) = (Self::new(before, assume_pure)?, Self::new(after, assume_pure)?);
        match after.mismatch(&before) {
            Some(cause) => Err(Draft::error(cause).at(after.source, None, "").into()),
            None => Ok([before, after]),
        }
    }

    /// Why this and `before` cannot be versions of one program.
    pub(crate) fn mismatch(&self, before: &Parsed) -> Option<String> {
        let other = before.source.path.display();
        let (theirs, ours) = (before.source.format(), self.source.format());
        if theirs != ours {
            return Some(format!("it is {ours}, but {other} is {theirs}"));
        }
        let (theirs, ours) = (before.module.target()?, self.module.target()?);
        (theirs != ours).then(|| format!("its target is {ours}, but that of {other} is {theirs}"))
    }

    /// The names of the functions, in the file's order.
    pub fn function_names(&self) -> &[String] {
        self.module.function_names()
    }

    /// The function with this name, which must be there and be well-formed.
    pub fn function(&self, name: &str) -> Result<Function, Diagnostic> {
        let source = self.source;
        let Some(function) = self.module.function(name) else {
            let missing = Draft::error(format_args!("there is no function {name}"));
            return Err(missing.at(source, None, "").into());
        };
        let function = function.map_err(|error| Diagnostic::located(source, &error))?;
        pipeproof_ir::verify(raw::ir(&function)).map_err(|fault| {
            let span = source.operand_span(Some(fault.line), fault.operand.as_deref(), None);
            Draft::error(format_args!("{name} is ill-formed: {fault}")).at(source, span, "")
        })?;
        Ok(function)
    }
}
