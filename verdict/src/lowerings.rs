//! The other ways to lower a function: for runs, and at one length of scalable vectors.

use std::fmt;
use std::sync::{Arc, OnceLock};

use pipeproof_contract::{Contract, Input};
use pipeproof_interp::Lowering;
use pipeproof_ir::{self as ir, Op};
use pipeproof_mir as mir;
use pipeproof_validator::MAX_INSTRUCTIONS;

use crate::mlir::Findings;
use crate::{Error, Function};

/// A file of MIR.
#[derive(Debug)]
pub(crate) struct MirFile<'t> {
    pub(crate) module: mir::Module<'t>,
    text: &'t str,
    /// For the functions that may have to be lowered again, and may outlive the text.
    copy: OnceLock<Arc<File>>,
}

impl<'t> MirFile<'t> {
    pub(crate) fn parse(text: &'t str) -> Result<Self, Error> {
        let module = mir::Module::parse(text).map_err(|it| Error::new(it.line, it.cause))?;
        Ok(Self { module, text, copy: OnceLock::new() })
    }

    pub(crate) fn lower(&self, name: &str, options: &mir::Options) -> Result<Function, Error> {
        let lowered = self.module.lower_and_describe(name, options);
        lowered.map(|it| self.adopt(it, options)).map_err(|it| Error::new(it.line, it.cause))
    }

    /// Its function `name` and that of `after`, if the two can be lowered together.
    pub(crate) fn lower_pair(
        &self,
        after: &MirFile,
        name: &str,
        options: &mir::Options,
    ) -> Option<[Function; 2]> {
        let [ours, theirs] = self.module.lower_pair(&after.module, name, options)?;
        Some([self.adopt(ours, options), after.adopt(theirs, options)])
    }

    /// One of its functions, with the means to lower it again.
    fn adopt(&self, lowered: mir::Lowered, options: &mir::Options) -> Function {
        let copy = || Arc::new(File::new(self.text.into(), |_| OnceLock::new()));
        let others = || {
            let file = self.copy.get_or_init(copy).clone();
            Arc::new(Lowerings::new(Origin::Mir(file, options.clone()), lowered.vector_lengths))
        };
        Function(lowered.function, lowered.differs_in_runs.then(others))
    }
}

type LazyModule<'t> = OnceLock<Option<mir::Module<'t>>>;

self_cell::self_cell!(
    /// A copy of a file, which is read again only if some function has to be lowered again.
    struct File {
        owner: String,
        #[not_covariant]
        dependent: LazyModule,
    }
);

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("File").finish_non_exhaustive()
    }
}

#[derive(Clone, Debug)]
enum Origin {
    Mir(Arc<File>, mir::Options),
    Mlir(Arc<Findings>),
}

#[derive(Debug)]
pub(crate) struct Lowerings {
    origin: Origin,
    contract: Contract,
    /// For each length that its vectors may have, or else for none, the function as it is run.
    for_runs: Vec<(Option<u32>, OnceLock<Option<ir::Function>>)>,
}

impl Lowerings {
    pub(crate) fn of_mlir(findings: Findings) -> Self {
        Self::new(Origin::Mlir(findings.into()), Vec::new())
    }

    fn new(origin: Origin, lengths: Vec<u32>) -> Self {
        let none = lengths.is_empty().then_some(None);
        let for_runs = lengths.into_iter().map(Some).chain(none).map(|it| (it, OnceLock::new()));
        Self { origin, contract: Contract::default(), for_runs: for_runs.collect() }
    }

    fn lower(&self, name: &str, lowering: Lowering) -> Option<ir::Function> {
        let Lowering { for_runs: is_for_runs, vector_bits } = lowering;
        let mut function = match &self.origin {
            Origin::Mlir(findings) => findings.for_runs()?.clone(),
            Origin::Mir(file, options) => file.with_dependent(|text, module| {
                let options = mir::Options { is_for_runs, vector_bits, ..options.clone() };
                let module = module.get_or_init(|| mir::Module::parse(text).ok());
                module.as_ref()?.lower(name, &options).ok()
            })?,
        };
        if !self.contract.clauses.is_empty() {
            let mut twin = function.clone();
            self.contract.apply([&mut function, &mut twin], Input::named).ok()?;
        }
        Some(function)
    }
}

impl Function {
    /// The lengths in bits that its scalable vectors may have, the least first. There are none if it
    /// has no such vectors, or if it changes their length.
    pub fn vector_lengths(&self) -> Vec<u32> {
        self.1.iter().flat_map(|it| &it.for_runs).filter_map(|&(bits, _)| bits).collect()
    }

    /// Puts the contract that is on it on its other lowerings too.
    pub(crate) fn always_under(self, contract: &Contract) -> Self {
        let others = self.1.as_ref().map(|it| Lowerings {
            contract: contract.clone(),
            ..Lowerings::new(it.origin.clone(), self.vector_lengths())
        });
        Self(self.0, others.map(Arc::new))
    }

    /// What its reader found, if it is MLIR.
    pub(crate) fn findings(&self) -> Option<&Findings> {
        match &self.1.as_ref()?.origin {
            Origin::Mlir(findings) => Some(findings),
            Origin::Mir(..) => None,
        }
    }

    fn check_length(&self, bits: u32) -> Result<(), Error> {
        let (name, lengths) = (self.name(), self.vector_lengths());
        let allowed = match lengths[..] {
            _ if lengths.is_empty() || lengths.contains(&bits) => return Ok(()),
            [least, .., greatest] => format!("a power of two from {least} to {greatest}"),
            _ => lengths[0].to_string(),
        };
        let cause = format!("the vectors of {name} cannot have {bits} bits, but only {allowed}");
        Err(Error::new(self.0.line, cause))
    }

    /// The function for a proof at one length, unless it has no scalable vectors.
    pub(crate) fn at_length(&self, bits: u32) -> Result<Option<ir::Function>, Error> {
        self.check_length(bits)?;
        let lowerings = self.1.as_ref().filter(|_| !self.vector_lengths().is_empty());
        let lowering = Lowering { for_runs: false, vector_bits: Some(bits) };
        Ok(lowerings.and_then(|it| it.lower(self.name(), lowering)))
    }

    /// About how many instructions it takes to spell out the lanes at a length.
    pub(crate) fn size_at(&self, bits: u32) -> usize {
        let insts = self.0.blocks.values().flat_map(|block| &block.insts);
        insts.filter(|inst| matches!(inst.op, Op::Opaque(_))).count() * bits as usize / 4
    }

    /// The function as it is lowered in this way, where that makes a difference.
    pub(crate) fn lowered(&self, lowering: Lowering) -> Result<&ir::Function, Error> {
        let Some(lowerings) = self.1.as_ref().filter(|_| lowering.for_runs) else {
            return Ok(&self.0);
        };
        lowering.vector_bits.map(|bits| self.check_length(bits)).transpose()?;
        let mut all = lowerings.for_runs.iter();
        let (vector_bits, cached) =
            all.find(|it| it.0 == lowering.vector_bits).unwrap_or(&lowerings.for_runs[0]);
        let refusal = |why| Error::new(self.0.line, format_args!("{} {why}", self.name()));
        if vector_bits.is_some_and(|bits| self.size_at(bits) > MAX_INSTRUCTIONS) {
            return Err(refusal("is too large to run with vectors of that length"));
        }
        let lower = || {
            let lowered =
                lowerings.lower(self.name(), Lowering { vector_bits: *vector_bits, ..lowering });
            lowered.filter(|it| ir::verify(it).is_ok())
        };
        cached.get_or_init(lower).as_ref().ok_or_else(|| refusal("cannot be run lane by lane"))
    }
}

/// How to lower `functions` so that they can be run together: at `vector_bits`, or the least length.
pub(crate) fn for_runs(functions: &[&Function], vector_bits: Option<u32>) -> Lowering {
    let least = functions.iter().find_map(|it| it.vector_lengths().first().copied());
    let for_runs = functions.iter().any(|it| it.1.is_some());
    Lowering { for_runs, vector_bits: least.map(|least| vector_bits.unwrap_or(least)) }
}
