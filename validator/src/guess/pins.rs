//! What is known of BEFORE's own state at a cut, and would otherwise be forgotten there: which
//! iteration an unrolled loop is in, a phi that has only one way in left, a cell of a private array.

use pipeproof_checker::term::Term;
use pipeproof_checker::{Meaning, Part, Pin, Visit};
use pipeproof_ir::{Block, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::guesser::Guesser;
use super::liveness;
use super::sample::Sample;

/// The parts of BEFORE's state, in classes that are equal in every sample.
#[derive(Default)]
pub(super) struct Classes {
    pub(super) pins: Vec<(Part, Pin)>,
    /// By its term in the first sample, each phi, load or cell that is the first of its class. Past
    /// the cut it is a bare symbol, so whatever AFTER has in its place has to be bound to it.
    pub(super) symbols: FxHashMap<Term, Vec<Meaning>>,
}

impl Classes {
    /// The anchor's own phis count only if `takes_phis`: at a loop's header, that needs checking.
    pub(super) fn new(guesser: &Guesser, samples: &[Sample], takes_phis: bool) -> Self {
        let (pair, anchor) = (guesser.pair, samples[0].anchor());
        let (mut this, mut leaders) =
            (Self::default(), FxHashMap::<SmallVec<[Term; 4]>, Part>::default());
        let is_root = |part| !matches!(part, Part::Value(value) if pair.before.pure_definition(value).is_some());
        let mut counted = Vec::new();
        let parts = parts(guesser, anchor);
        leaders.reserve(parts.len());
        for part in parts {
            let home = match part {
                Part::Value(value) => pair.before.definitions.block(value),
                Part::Count(header) => Some(header),
                Part::Cell(_) => None,
            };
            let follows_count = matches!(part, Part::Value(value) if home.is_some_and(|it| counted.contains(&it))
                && pair.any_state().current_induction(value).is_some());
            let is_left_out = follows_count || home == Some(anchor) && !takes_phis;
            if is_left_out && !pair.pins_defined.get() {
                continue;
            }
            let definite = |sample: &Sample| {
                sample.part(part).filter(|&term| !pair.terms().is_indefinite(term))
            };
            let Some(terms) = samples.iter().map(definite).collect::<Option<SmallVec<[_; 4]>>>()
            else {
                continue;
            };
            let unpinned = pair.any_state().part(part);
            // A later pin of the same part takes the place of this one.
            if pair.pins_defined.get() && is_root(part) && pair.terms().is_indefinite(unpinned) {
                this.pins.push((part, Pin::Defined));
            }
            if is_left_out {
                continue;
            }
            let is_news = terms.iter().any(|&term| term != unpinned);
            let constant = pair
                .terms()
                .as_constant(terms[0])
                .filter(|_| terms.iter().all(|&it| it == terms[0]));
            match (constant, leaders.get(&terms), part) {
                (Some(constant), _, _) if is_root(part) && is_news => {
                    this.pins.push((part, Pin::Constant(constant)));
                    counted.extend(home.filter(|_| matches!(part, Part::Count(_))));
                }
                (Some(_), _, _) | (_, _, Part::Count(_)) => {}
                (_, Some(&leader), _) => {
                    if (is_root(part) || is_root(leader))
                        && pair.any_state().part(leader) != unpinned
                    {
                        this.pins.push((part, Pin::Part(leader)));
                    }
                }
                (_, None, _) => {
                    let meaning = match part {
                        Part::Value(value) if is_root(part) && is_news => {
                            Some(Meaning::Before { value, visit: Visit(0) })
                        }
                        Part::Cell(cell) => Some(Meaning::Cell(cell)),
                        _ => None,
                    };
                    if let Some(meaning) = meaning {
                        this.symbols.entry(terms[0]).or_default().push(meaning);
                    }
                    leaders.insert(terms, part);
                }
            }
        }
        this
    }
}

/// What BEFORE's future depends on at `anchor`, each after whatever it may be pinned to.
fn parts(guesser: &Guesser, anchor: Block) -> Vec<Part> {
    let before = guesser.pair.before;
    let innermost = before.loops.innermost(anchor);
    let around = std::iter::successors(innermost, |inner| before.loops.headed_by(inner.parent?));
    let initial = before.function.blocks[anchor]
        .phis
        .iter()
        .flat_map(|phi| &phi.inputs)
        .map(|&(_, input)| input);
    let initial = initial.filter(|&input| before.is_defined_above(input, anchor));
    let live = guesser.before_liveness.at(anchor).iter().copied();
    let params = before.function.params.iter().map(|param| param.value);
    let mut values = liveness::with_operands(before, live.chain(initial).chain(params));
    let place = |&value: &Value| {
        (
            before.definitions.block(value).map(|it| before.cfg.position(it)),
            before.slots[value],
            value,
        )
    };
    values.sort_by_cached_key(place);
    let counts = around.map(|found| Part::Count(found.header));
    counts
        .chain(values.into_iter().map(Part::Value))
        .chain(guesser.cells.iter().copied().map(Part::Cell))
        .collect()
}
