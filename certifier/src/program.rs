//! A function as a program of the verified checker's machine.
//!
//! Each value has a register, and so has each use of `undef`. A block is its instructions, and then
//! one branch for each successor, of which the last is always taken.

use cranelift_entity::SecondaryMap;
use pipeproof_ir::{
    self as ir, Analysis, Block, Definition, Function, Line, Name, ObjectData, Prim, Site,
    Terminator, Value, ValueKind, mask,
};
use rustc_hash::FxHashMap;

use crate::operations::{Operand, join, primitive, uninterpreted};
use crate::pieces::Pieces;
use crate::syntax::{Equation, Expr, Inst, Kind, List, Op, Pc, Register};

/// Something of which a proof knows only that it is the same in both functions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Unknown {
    /// BEFORE's parameter at this position.
    Parameter(usize),
    /// AFTER's, where BEFORE has none like it.
    ExtraParameter(usize),
    /// The address of an object.
    Address(ObjectData),
    /// A primitive, at these widths of its operands and its result.
    Primitive(Prim, Vec<u32>),
    /// An opaque operation, likewise.
    Opaque(Name, Vec<u32>),
    /// A call, at these widths of its operands, and these of its results.
    Call(Name, [Vec<u32>; 2]),
    /// An instruction of unknown meaning, likewise.
    Effect(Name, [Vec<u32>; 2]),
}

/// The number of each unknown.
#[derive(Default)]
pub(crate) struct Names(FxHashMap<Unknown, usize>);

impl Names {
    fn of(&mut self, unknown: Unknown) -> usize {
        let next = self.0.len();
        *self.0.entry(unknown).or_insert(next)
    }
}

/// Where a block is.
#[derive(Clone, Default)]
pub(crate) struct Span {
    pub(crate) start: Pc,
    /// Its first branch, its `ret` or its `unreachable`.
    pub(crate) terminator: Pc,
    /// Where each of its branches goes.
    pub(crate) successors: Vec<Block>,
}

pub(crate) struct Program<'f> {
    pub(crate) side: &'f Analysis<'f>,
    /// The last is the loop that a run idles in once it has returned.
    pub(crate) code: Vec<Inst>,
    pub(crate) lines: Vec<Line>,
    pub(crate) spans: SecondaryMap<Block, Span>,
    /// Where each load, store and call is.
    pub(crate) actions: FxHashMap<Site, Pc>,
    /// What each parameter and address is.
    inputs: FxHashMap<Value, Expr>,
    pieces: Pieces,
    registers: u32,
}

impl<'f> Program<'f> {
    /// `side` is `before` itself, or its AFTER.
    pub(crate) fn new(
        side: &'f Analysis<'f>,
        before: &Function,
        pieces: Pieces,
        names: &mut Names,
    ) -> Self {
        let (code, lines, spans, actions) = <_>::default();
        let (inputs, registers) = (inputs(side, before, names), side.function.values.len() as u32);
        let mut this = Self { side, code, lines, spans, actions, inputs, pieces, registers };
        for &block in side.cfg.order() {
            this.spans[block].start = this.code.len();
            for (site, inst) in side.function.insts(block) {
                this.add_instruction(site, inst, names);
                this.lines.resize(this.code.len(), inst.line);
            }
            this.add_terminator(block);
            this.lines.resize(this.code.len(), side.function.blocks[block].terminator_line);
        }
        this.add_branch(Expr::Const(1), Vec::new());
        this.link();
        this
    }

    pub(crate) fn idle(&self) -> Pc {
        self.code.len() - 1
    }

    pub(crate) fn register(&self, value: Value) -> Register {
        Register { number: value.as_u32(), width: self.side.function.bits(value) }
    }

    /// What `value` is, unless it is `undef`.
    pub(crate) fn value(&self, value: Value) -> Option<Expr> {
        match (self.side.function.values[value].kind, self.inputs.get(&value)) {
            (ValueKind::Undefined, _) => None,
            (ValueKind::Constant(bits), _) => Some(Expr::Const(bits)),
            (_, Some(input)) => Some(input.clone()),
            (_, None) => Some(Expr::Var(self.register(value))),
        }
    }

    fn temporary(&mut self, width: u32) -> Register {
        self.registers += 1;
        Register { number: self.registers - 1, width }
    }

    fn operand(&mut self, value: Value) -> Operand {
        let width = self.side.function.bits(value);
        let undefined = |this: &mut Self| {
            let register = this.temporary(width);
            this.code.push(Inst::Undefined(register));
            Expr::Var(register)
        };
        (self.value(value).unwrap_or_else(|| undefined(self)), width)
    }

    fn add_instruction(&mut self, site: Site, inst: &ir::Inst, names: &mut Names) {
        let function = self.side.function;
        let operands: Vec<_> = inst.args.iter().map(|&arg| self.operand(arg)).collect();
        let widths = [&inst.args, &inst.results]
            .map(|values| Vec::from_iter(values.iter().map(|&value| function.bits(value))));
        let width = widths[1].iter().sum();
        let value = match &inst.op {
            &ir::Op::Prim(prim) => primitive(prim, width, &operands).unwrap_or_else(|| {
                uninterpreted(names.of(Unknown::Primitive(prim, widths.concat())), width, operands)
            }),
            ir::Op::Opaque(name) => {
                let name = names.of(Unknown::Opaque(name.clone(), widths.concat()));
                uninterpreted(name, width, operands)
            }
            ir::Op::Load(access) | ir::Op::Store(access) => {
                return self.add_access(site, access, operands);
            }
            ir::Op::Call(name) => {
                let name = names.of(Unknown::Call(name.clone(), widths));
                return self.add_call(site, name, operands, width);
            }
            ir::Op::Effect(name) => {
                let name = names.of(Unknown::Effect(name.clone(), widths));
                return self.add_call(site, name, operands, width);
            }
        };
        self.code.push(Inst::Assign(Equation(self.register(inst.results[0]), value)));
    }

    /// `Soundness/Pieces.lean` shows that the pieces of an access do what it does.
    fn add_access(&mut self, site: Site, access: &ir::Access, mut operands: Vec<Operand>) {
        let (inst, pointer_bits) = (self.side.function.inst(site), self.side.function.pointer_bits);
        let guard = inst.guard().and_then(|_| operands.pop()).map_or(Expr::Const(1), |it| it.0);
        let whole = self.register(inst.accessed_value().expect("the function is well-formed"));
        let tiles = |&count: &u32| !access.volatile && whole.width.is_multiple_of(8 * count);
        let width = whole.width / self.pieces.get(&site).copied().filter(tiles).unwrap_or(1);
        let (bytes, volatile, mut loaded) = (width / 8, access.volatile, Vec::new());
        self.actions.insert(site, self.code.len());
        for low in (0..whole.width).step_by(width as usize) {
            let offset =
                (access.offset as u128).wrapping_add((low / 8).into()) & mask(pointer_bits);
            let address =
                Op::Plain("add", pointer_bits).of([operands[0].0.clone(), Expr::Const(offset)]);
            let (result, kind, operands) = match operands.get(1) {
                None if width == whole.width => {
                    (whole, Kind::Load { bytes, volatile }, vec![address])
                }
                None => {
                    loaded.push(self.temporary(width));
                    (loaded[loaded.len() - 1], Kind::Load { bytes, volatile }, vec![address])
                }
                Some((stored, _)) => {
                    let stored = Op::Extract { low, width }.of([stored.clone()]);
                    (self.temporary(0), Kind::Store { bytes, volatile }, vec![address, stored])
                }
            };
            let alignment = if low == 0 { access.alignment } else { 0 };
            self.code.push(Inst::Act { result, kind, alignment, guard: guard.clone(), operands });
        }
        let loaded = loaded.into_iter().map(|piece| (Expr::Var(piece), width));
        let joined = loaded.reduce(|below, above| join(above, below));
        self.code.extend(joined.map(|(value, _)| Inst::Assign(Equation(whole, value))));
    }

    /// A call's one answer is its results side by side.
    fn add_call(&mut self, site: Site, name: usize, operands: Vec<Operand>, width: u32) {
        self.actions.insert(site, self.code.len());
        let operands = operands.into_iter().map(|(operand, _)| operand).collect();
        let (answer, mut low) = (self.add_action(Kind::Call { name }, operands, width), 0);
        for &result in &self.side.function.inst(site).results {
            let result @ Register { width, .. } = self.register(result);
            let value = Op::Extract { low, width }.of([Expr::Var(answer)]);
            self.code.push(Inst::Assign(Equation(result, value)));
            low += width;
        }
    }

    fn add_action(&mut self, kind: Kind, operands: Vec<Expr>, width: u32) -> Register {
        let result = self.temporary(width);
        self.code.push(Inst::Act { result, kind, alignment: 0, guard: Expr::Const(1), operands });
        result
    }

    fn add_terminator(&mut self, block: Block) {
        let terminator = &self.side.function.blocks[block].terminator;
        let operands: Vec<_> = terminator.args().iter().map(|&arg| self.operand(arg)).collect();
        let edges = edges(terminator, &operands);
        let moves: Vec<_> = edges.iter().map(|&(target, _)| self.moves(block, target)).collect();
        self.spans[block].terminator = self.code.len();
        for ((target, condition), moves) in edges.into_iter().zip(moves) {
            self.spans[block].successors.push(target);
            self.add_branch(condition, moves);
        }
        match terminator {
            Terminator::Return(_) => {
                // Each result goes with its width, which the caller sees too.
                let sized = |(result, width): Operand| [result, Expr::Const(width.into())];
                self.add_action(Kind::Return, operands.into_iter().flat_map(sized).collect(), 0);
                self.add_branch(Expr::Const(1), Vec::new());
            }
            Terminator::Unreachable => self.code.push(Inst::Unreachable),
            _ => {}
        }
    }

    fn moves(&mut self, from: Block, to: Block) -> Vec<Equation> {
        let phis = &self.side.function.blocks[to].phis;
        let take = |phi: &ir::Phi| {
            let input = phi.input(from).expect("the function is well-formed");
            Equation(self.register(phi.result), self.operand(input).0)
        };
        phis.iter().map(take).collect()
    }

    fn add_branch(&mut self, condition: Expr, moves: Vec<Equation>) {
        let otherwise = self.code.len() + 1;
        self.code.push(Inst::Branch { condition, target: 0, moves, otherwise });
    }

    /// Gives each branch its target. One that is for no successor goes to the idle loop.
    fn link(&mut self) {
        let (spans, idle) = (&self.spans, self.idle());
        let edges = spans.values().flat_map(|span| (span.terminator..).zip(&span.successors));
        let targets: FxHashMap<_, _> = edges.map(|(pc, &to)| (pc, spans[to].start)).collect();
        for (pc, inst) in self.code.iter_mut().enumerate() {
            if let Inst::Branch { target, .. } = inst {
                *target = targets.get(&pc).copied().unwrap_or(idle);
            }
        }
    }
}

fn inputs(side: &Analysis, before: &Function, names: &mut Names) -> FxHashMap<Value, Expr> {
    let function = side.function;
    let input = |(value, data): (Value, &ir::ValueData)| {
        let width = data.ty.bits();
        let unknown = match (data.kind, side.definitions.of(value)) {
            (ValueKind::Address(object), _) => Unknown::Address(function.objects[object].clone()),
            (_, Some(Definition::Param(position))) => before
                .corresponding_param(function, position)
                .filter(|&theirs| before.bits(before.params[theirs].value) == width)
                .map_or(Unknown::ExtraParameter(position), Unknown::Parameter),
            _ => return None,
        };
        Some((value, uninterpreted(names.of(unknown), width, Vec::new())))
    };
    function.values.iter().filter_map(input).collect()
}

/// Each successor once, with the condition on which it is taken if no earlier one is.
fn edges(terminator: &Terminator, operands: &[Operand]) -> Vec<(Block, Expr)> {
    let (mut edges, last) = match *terminator {
        Terminator::Jump(target) => (Vec::new(), target),
        Terminator::Branch { then, otherwise, .. } => {
            (vec![(then, operands[0].0.clone())], otherwise)
        }
        Terminator::Switch { ref cases, default, .. } => {
            let (subject, width) = &operands[0];
            let mut edges = Vec::<(Block, Expr)>::new();
            for &(case, target) in cases {
                let hit = Op::Plain("eq", *width).of([subject.clone(), Expr::Const(case)]);
                match edges.iter_mut().find(|(block, _)| *block == target) {
                    Some((_, any)) => *any = Op::Plain("or", 1).of([any.clone(), hit]),
                    None => edges.push((target, hit)),
                }
            }
            (edges, default)
        }
        Terminator::Return(_) | Terminator::Unreachable => return Vec::new(),
    };
    edges.retain(|&(target, _)| target != last);
    edges.push((last, Expr::Const(1)));
    edges
}

/// One function as the verified checker reads it.
pub struct Exported {
    /// The width of an address, and then a program with no alias table.
    pub text: String,
    /// What each name in the text stands for.
    pub names: Vec<(usize, Unknown)>,
}

/// The well-formed `function` by itself, so that the two semantics can be held together.
pub fn export_function(function: &Function) -> Exported {
    let (side, mut names) = (Analysis::new(function), Names::default());
    let program = Program::new(&side, function, Pieces::default(), &mut names);
    Exported {
        text: format!("{} {} 0 ", function.pointer_bits, List(&program.code)),
        names: names.0.into_iter().map(|(unknown, name)| (name, unknown)).collect(),
    }
}
