//! The baseline that a user would otherwise write: unroll both functions, make memory an array, and
//! ask Z3 whether the results or the final memory can differ. It only has to be timed, so it leaves
//! out calls, stray accesses and undefined bits.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use pipeproof_ir::{
    Aliasing, Block, Cfg, Function, Op, Prim, Relation, Site, Terminator, Value, ValueKind,
};
use z3::ast::{Array, Ast, BV, Bool};
use z3::{FuncDecl, Params, SatResult, Solver, Sort};

pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(1);

/// The runs that have got to one copy of a block.
#[derive(Clone)]
struct State {
    reached: Bool,
    values: HashMap<Value, BV>,
    memory: Array,
}

impl State {
    fn merge(mut self, other: Self) -> Self {
        self.values.retain(|value, _| other.values.contains_key(value));
        for (value, ours) in
            self.values.iter_mut().filter(|(value, ours)| !ours.ast_eq(&other.values[value]))
        {
            *ours = self.reached.ite(ours, &other.values[value]);
        }
        Self {
            memory: self.reached.ite(&self.memory, &other.memory),
            reached: self.reached | other.reached,
            ..self
        }
    }

    fn value(&self, function: &Function, value: Value) -> BV {
        let bits = function.bits(value);
        match function.values[value].kind {
            ValueKind::Constant(constant) => {
                BV::from_str(bits, &constant.to_string()).expect("a number")
            }
            ValueKind::Address(object) => BV::new_const(&*function.objects[object].name, bits),
            _ => self
                .values
                .get(&value)
                .cloned()
                .unwrap_or_else(|| BV::new_const(&*function.spell(value), bits)),
        }
    }
}

/// An access: its place in the function, whether it runs, its address and its size.
type Access = (Site, Bool, BV, u64);

/// Whether Z3 answered within the time limit.
pub(crate) fn check(before: &Function, after: &Function, trips: usize) -> bool {
    let (solver, mut params, mut accesses) = (Solver::new(), Params::new(), Vec::new());
    params.set_u32("timeout", TIME_LIMIT.as_millis() as u32);
    solver.set_params(&params);
    let (expected, actual) =
        (unroll(before, trips, &mut accesses), unroll(after, trips, &mut Vec::new()));
    let aliasing = Aliasing::new(before, &Cfg::new(before));
    for (position, (a, runs_a, at_a, size_a)) in accesses.iter().enumerate() {
        for (_, runs_b, at_b, size_b) in
            accesses[..position].iter().filter(|b| aliasing.apart(*a, b.0, |_| true).is_some())
        {
            solver.assert(
                (runs_a & runs_b)
                    .implies((at_b - at_a).bvuge(*size_a) & (at_a - at_b).bvuge(*size_b)),
            );
        }
    }
    let mut differences = Vec::new();
    for ((ours, our_results), (theirs, their_results)) in
        actual.iter().flat_map(|a| expected.iter().map(move |b| (a, b)))
    {
        let results = our_results.iter().zip(their_results).map(|(a, b)| a.ne(b));
        let any: Vec<Bool> = results.chain([ours.memory.ne(&theirs.memory)]).collect();
        differences.push(&ours.reached & &theirs.reached & Bool::or(&any));
    }
    solver.assert(Bool::or(&differences));
    solver.check() != SatResult::Unknown
}

/// The states in which the function returns, with its results, having taken few enough back edges.
fn unroll(function: &Function, trips: usize, accesses: &mut Vec<Access>) -> Vec<(State, Vec<BV>)> {
    let cfg = Cfg::new(function);
    let memory =
        Array::new_const("memory", &Sort::bitvector(function.pointer_bits), &Sort::bitvector(8));
    let start = State { reached: Bool::from_bool(true), values: HashMap::new(), memory };
    let mut waiting = BTreeMap::<(usize, Option<u32>, Block), State>::from([(
        (0, Some(0), function.entry()),
        start,
    )]);
    let mut returns = Vec::new();
    while let Some(((laps, position, block), mut state)) = waiting.pop_first() {
        run(function, block, &mut state, accesses);
        let edges = match &function.blocks[block].terminator {
            Terminator::Jump(target) => vec![(*target, Bool::from_bool(true))],
            Terminator::Branch { condition, then, otherwise } => {
                let is_set = state.value(function, *condition).eq(1);
                vec![(*otherwise, !&is_set), (*then, is_set)]
            }
            other => {
                returns.push((
                    state.clone(),
                    other.args().iter().map(|&it| state.value(function, it)).collect(),
                ));
                continue;
            }
        };
        for (target, taken) in edges {
            let mut next = State { reached: &state.reached & taken, ..state.clone() };
            let input = |phi: &pipeproof_ir::Phi| {
                Some((phi.result, state.value(function, phi.input(block)?)))
            };
            next.values.extend(function.blocks[target].phis.iter().filter_map(input));
            let key = (
                laps + usize::from(cfg.position(target) <= position),
                cfg.position(target),
                target,
            );
            if key.0 < trips {
                let merged = waiting.remove(&key).into_iter().fold(next, State::merge);
                waiting.insert(key, merged);
            }
        }
    }
    returns
}

fn run(function: &Function, block: Block, state: &mut State, accesses: &mut Vec<Access>) {
    for (site, inst) in function.insts(block) {
        let args: Vec<BV> = inst.args.iter().map(|&arg| state.value(function, arg)).collect();
        let Some((access, value)) = inst.access().zip(inst.accessed_value()) else {
            state.values.extend(
                inst.results.iter().map(|&it| (it, apply(&inst.op, &args, function.bits(it)))),
            );
            continue;
        };
        let (address, size) = (&args[0] + access.offset, function.ty(value).bytes());
        accesses.push((site, state.reached.clone(), address.clone(), size.into()));
        let places = (0..size).map(|byte| (byte, &address + u64::from(byte)));
        if matches!(inst.op, Op::Store(_)) {
            places.for_each(|(byte, at)| {
                state.memory = state.memory.store(&at, &args[1].extract(8 * byte + 7, 8 * byte))
            });
        } else {
            let bytes = places.filter_map(|(_, at)| state.memory.select(&at).as_bv());
            state
                .values
                .extend(bytes.reduce(|low, high| high.concat(low)).map(|loaded| (value, loaded)));
        }
    }
}

fn apply(op: &Op, args: &[BV], bits: u32) -> BV {
    let bit = |condition: Bool| condition.ite(&BV::from_u64(1, 1), &BV::from_u64(0, 1));
    match (op, args) {
        (Op::Prim(Prim::Copy), [a]) => a.clone(),
        (Op::Prim(Prim::ZExt), [a]) => a.zero_ext(bits - a.get_size()),
        (Op::Prim(Prim::SExt), [a]) => a.sign_ext(bits - a.get_size()),
        (Op::Prim(Prim::Extract(low)), [a]) => a.extract(low + bits - 1, *low),
        (Op::Prim(Prim::Concat), [a, b]) => a.concat(b),
        (Op::Prim(Prim::Add), [a, b]) => a + b,
        (Op::Prim(Prim::Sub), [a, b]) => a - b,
        (Op::Prim(Prim::Mul), [a, b]) => a * b,
        (Op::Prim(Prim::And), [a, b]) => a & b,
        (Op::Prim(Prim::Or), [a, b]) => a | b,
        (Op::Prim(Prim::Xor), [a, b]) => a ^ b,
        (Op::Prim(Prim::Shl), [a, b]) => a << b,
        (Op::Prim(Prim::LShr), [a, b]) => a.bvlshr(b),
        (Op::Prim(Prim::AShr), [a, b]) => a.bvashr(b),
        (Op::Prim(Prim::Compare(Relation::Eq)), [a, b]) => bit(a.eq(b)),
        (Op::Prim(Prim::Compare(Relation::Ne)), [a, b]) => bit(a.ne(b)),
        (Op::Prim(Prim::Compare(Relation::Uge)), [a, b]) => bit(a.bvuge(b)),
        (Op::Prim(Prim::Compare(Relation::Ult)), [a, b]) => bit(a.bvult(b)),
        (Op::Prim(Prim::Compare(Relation::Slt)), [a, b]) => bit(a.bvslt(b)),
        (Op::Prim(Prim::Select), [condition, a, b]) => condition.eq(1).ite(a, b),
        _ => {
            let sorts: Vec<Sort> = args.iter().map(Ast::get_sort).collect();
            let function = FuncDecl::new(
                format!("{op:?}"),
                &sorts.iter().collect::<Vec<_>>(),
                &Sort::bitvector(bits),
            );
            function
                .apply(&args.iter().map(|arg| arg as &dyn Ast).collect::<Vec<_>>())
                .as_bv()
                .expect("a vector")
        }
    }
}
