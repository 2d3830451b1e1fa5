//! Models of conditions, and the values of terms under them. No proof rests on these.

use pipeproof_checker::term::{Graph, Head, Id, Node, Store};
use pipeproof_ir::mask;
use rustc_hash::FxHashMap;

/// Values of symbols that satisfy a query.
pub(crate) type Model = FxHashMap<Id, u128>;

pub(crate) enum Answer {
    Impossible,
    Possible(Model),
    Unknown,
}

/// What the solver `found` for the symbols of `conditions`.
pub(crate) fn read(
    found: &pipeproof_solver::Model,
    graph: &Graph,
    conditions: &[Id],
) -> Option<Model> {
    let symbols = Vec::from_iter(graph.symbols(conditions.iter().copied()).iter().map(|it| it.0));
    Some(symbols.iter().copied().zip(found.values(graph, &symbols)?).collect())
}

/// The values of `roots` and of all under them, where `unknown` gives that of each symbol and
/// `undef`. An opaque operation is taken to be a sum of its operands.
pub(crate) fn evaluate(
    graph: &Graph,
    roots: impl IntoIterator<Item = Id>,
    unknown: impl Fn(Id) -> u128,
) -> FxHashMap<Id, u128> {
    let mut values = FxHashMap::<Id, u128>::default();
    for id in graph.reachable(roots) {
        let value = match graph.node(id) {
            Node::Constant(value) => *value,
            Node::Symbol(_) | Node::Undefined | Node::MaybeUndefined(_) => unknown(id),
            Node::Sum(constant, parts) => parts.iter().fold(*constant, |sum, (part, factor)| {
                sum.wrapping_add(values[part].wrapping_mul(*factor))
            }),
            Node::Apply(Head::Prim(prim), args) => {
                let operands = [0, 1, 2].map(|at| args.get(at).map_or(0, |arg| values[arg]));
                prim.evaluate(operands, graph.bits(args[0]), graph.bits(id))
            }
            Node::Apply(Head::Opaque(number), args) => {
                args.iter().fold(*number as u128, |sum, arg| sum.wrapping_add(values[arg]))
            }
        };
        values.insert(id, value & mask(graph.bits(id)));
    }
    values
}
