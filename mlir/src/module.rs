//! A file's functions, and what stands around them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use pipeproof_contract::Comments;
use pipeproof_ir::{Builder, Caveat, CaveatKind, Digest, Function, Line, Source, Terminator};

use crate::Races;
use crate::lower::{Gpu, Purpose, Refusal, lower};
use crate::syntax::{Listing, Operation, parse};
use crate::types::Type;

/// Text that is not MLIR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Error {
    /// Where.
    pub line: Line,
    /// What is wrong.
    pub cause: String,
}

impl Error {
    pub(crate) fn new(line: Line, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }
}

/// A function in both its lowerings.
#[derive(Debug)]
pub struct Lowered {
    /// What a proof is about.
    pub for_proofs: Function,
    /// What a witness is run on, unless the function could not be lowered.
    pub for_runs: Option<Function>,
    /// If it is Triton's, `for_runs` follows only the first lane of each tile, and this gives all.
    pub all_lanes: Option<AllLanes>,
    /// What may race in its use of shared memory.
    pub races: Races,
    /// The name of the operation on each line.
    pub operations: HashMap<Line, String>,
}

/// A function that can be lowered with all the lanes of its tiles, which takes long.
#[derive(Debug)]
pub struct AllLanes {
    name: String,
    function: Arc<Operation>,
    gpu: Gpu,
    source: Arc<Source>,
}

impl AllLanes {
    /// The function, unless it is too large.
    pub fn lower(&self) -> Option<Function> {
        let (function, _) = lower(&self.name, &self.function, Purpose::Run, self.gpu).ok()?;
        Some(Function { source: self.source.clone(), ..function })
    }
}

/// The functions of one file.
#[derive(Debug)]
pub struct Module {
    functions: Vec<(String, Arc<Operation>)>,
    /// The names of those that have no bodies.
    declarations: Vec<String>,
    /// The modules' attributes, their globals and whatever else is no function.
    surroundings: String,
    target: Option<String>,
    gpu: Gpu,
    comments: Result<Comments, pipeproof_contract::Error>,
}

fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

impl Module {
    /// Reads a file's text.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (functions, declarations, surroundings, target, gpu) = <_>::default();
        let mut this = Self {
            functions,
            declarations,
            surroundings,
            target,
            gpu,
            comments: Ok(<_>::default()),
        };
        this.gather(parse(text)?);
        let mut seen = HashSet::new();
        if let Some((name, op)) = this.functions.iter().find(|it| !seen.insert(&it.0)) {
            return Err(Error::new(op.line, format!("@{name} is defined twice")));
        }
        let lines: Vec<_> = this.functions.iter().map(|it| it.1.line..=it.1.last_line).collect();
        this.comments = Comments::read(text, &["//"], &lines);
        Ok(this)
    }

    fn gather(&mut self, operations: Vec<Operation>) {
        for mut op in operations {
            let name = op.attribute("sym_name").map(|it| it.trim_matches('"').to_string());
            match (op.name.as_str(), name) {
                ("builtin.module" | "gpu.module", _) => {
                    let target = op.attribute("ttg.target").map(|it| it.trim_matches('"').into());
                    self.target = self.target.take().or(target);
                    self.gpu.is_amd = self.target().is_some_and(|it| it.starts_with("hip:"));
                    self.gpu.has_clusters |= op.number("ttg.num-ctas").is_some_and(|it| it != 1);
                    op.attributes
                        .retain(|key, _| !key.starts_with("transform.") && key != "sym_name");
                    self.surroundings.extend(op.attributes.iter().map(|it| format!("{it:?}")));
                    let blocks = op.regions.into_iter().flatten();
                    self.gather(blocks.flat_map(|it| it.operations).collect());
                }
                (kind, Some(name)) if kind.ends_with(".func") => {
                    if op.nested().next().is_some() {
                        self.functions.push((name, op.into()));
                    } else {
                        self.declarations.push(name);
                    }
                }
                // A script for the compiler, which is no part of the program.
                (kind, _) if kind.starts_with("transform.") => {}
                _ => {
                    let mut listing = Listing::default();
                    listing.operation(&op, &HashMap::new());
                    self.surroundings += &listing.text;
                }
            }
        }
    }

    /// The names of the functions that have bodies, in the file's order.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().map(|it| &*it.0)
    }

    /// The GPU that it is for, if it is Triton's.
    pub fn target(&self) -> Option<&str> {
        self.target.as_deref()
    }

    /// The contracts in its comments.
    pub fn comments(&self) -> Result<&Comments, &pipeproof_contract::Error> {
        self.comments.as_ref()
    }

    /// Lowers the function at `position`.
    pub fn lower(&self, position: usize) -> Result<Lowered, Error> {
        let (name, op) = &self.functions[position];
        let both = lower(name, op, Purpose::Proof, self.gpu)
            .and_then(|proof| Ok((proof, lower(name, op, Purpose::Sketch, self.gpu)?.0)));
        let ((mut for_proofs, races), mut for_runs) = match both {
            Ok((proof, run)) => (proof, Some(run)),
            Err(Refusal::Malformed(error)) => return Err(error),
            Err(Refusal::Unmodelled(error)) => ((unread(name, op, error), Races::default()), None),
        };
        let mut source = self.source(op);
        source.caveats.extend_from_slice(&for_proofs.source.caveats);
        let key = hash(&source.listing).to_string();
        if let Some(Error { line, cause }) = races.suspect.clone() {
            source.caveats.push(Caveat::new(CaveatKind::Setting, cause, line).known_as(key));
        } else if let Some(line) = races.barrier {
            // A proof shows that AFTER never traps, and takes it for granted of BEFORE.
            let cause = "there is a barrier, which is modelled in AFTER alone";
            source.caveats.push(Caveat::new(CaveatKind::Required, cause, line).known_as(key));
        }
        for_proofs.source = source.into();
        for_runs.iter_mut().for_each(|it| it.source = for_proofs.source.clone());
        let all_lanes = (for_runs.is_some() && op.name == "tt.func").then(|| AllLanes {
            name: name.clone(),
            function: op.clone(),
            gpu: self.gpu,
            source: for_proofs.source.clone(),
        });
        let mut operations = HashMap::new();
        let mut pending = vec![&**op];
        while let Some(op) = pending.pop() {
            operations.insert(op.line, op.name.clone());
            pending.extend(op.nested());
        }
        Ok(Lowered { for_proofs, for_runs, all_lanes, races, operations })
    }

    fn source(&self, op: &Operation) -> Source {
        let mut listing = Listing::default();
        op.regions.iter().for_each(|it| listing.region(it));
        let types = arguments(op).iter().map(|it| format!("{};", it.1));
        let exit = op.nested().find(|it| it.name.ends_with(".return"));
        let types = types.chain(exit.map(|it| format!("->{};", it.written_types)));
        let is_implied = |key: &str| key.starts_with("sym_") || key == "function_type";
        let attributes = op.attributes.iter().filter(|it| !is_implied(it.0));
        let header: String = types.chain(attributes.map(|it| format!("{it:?}"))).collect();
        let digest = |part: &str, text| Digest { part: part.into(), style: 0, text: hash(text) };
        let mut digests = vec![
            digest("the function's signature", &header),
            digest("the module around the function", &self.surroundings),
        ];
        digests.extend(self.bodies(&listing.text));
        Source { listing: listing.text, caveats: Vec::new(), digests }
    }

    /// Whether each function that `listing` names has a body. One that is only declared is left to
    /// the linker, so nothing is compared with a body that the other file gives it.
    fn bodies(&self, listing: &str) -> Vec<Digest> {
        fn stem(text: &str) -> Option<&str> {
            text.split(|it: char| !it.is_alphanumeric() && it != '_').next()
        }
        let named: HashSet<_> = listing.split('@').skip(1).map(stem).collect();
        let declared = self.declarations.iter().map(|it| (&**it, 0));
        let all = declared.chain(self.function_names().map(|it| (it, 1)));
        // One module may declare what another in the file defines.
        let all: BTreeMap<_, _> = all.filter(|it| named.contains(&stem(it.0))).collect();
        let digest = |(name, text)| Digest { part: format!("the body of @{name}"), style: 0, text };
        all.into_iter().map(digest).collect()
    }
}

fn arguments(function: &Operation) -> &[(String, String)] {
    function.regions.iter().flatten().next().map_or(&[], |entry| &entry.arguments)
}

/// What stands for a function that was not lowered. It has the parameters that a contract may name.
fn unread(name: &str, op: &Operation, Error { line, cause }: Error) -> Function {
    let mut out = Builder::new(name, 64);
    out.function.line = op.line;
    out.block("entry");
    for (name, ty) in arguments(op) {
        out.param(&**name, Type::parse(ty).scalar().unwrap_or(out.pointer()), false);
    }
    out.terminate(Terminator::Return(Vec::new()));
    let caveats = vec![Caveat::new(CaveatKind::Unread, cause, line)];
    out.function.source = Source { caveats, ..Source::default() }.into();
    out.finish()
}
