//! Finds what is kept where a double would not survive a spill.
//!
//! A barrier on each such register would not do, since the pipeliner narrows a class of floats to one
//! of doubles. So the registers are traced to the instructions that give their values. Wherever one
//! that may be a double is put in a class of floats, the instruction's results are sealed.

use pipeproof_ir::{Kind, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::{Inst, RegisterName, Virtual};
use crate::lower::Lowering;
use crate::lower::origins::Origin;
use crate::pattern;

/// The opcodes that give a float if they are given floats, and otherwise a double.
const KEEP_PRECISION: &str = "COPY PHI FMR F{NEG,ABS,NABS,CPSGN,SEL}{S,D} \
    FRI{N,M,P,Z}{S,D} XS{NEG,ABS,NABS,CPSGN,MAX,MIN,MAXC,MINC}DP{,s} XSRDPI{,C,M,P,Z}";

/// Those that give a float whatever they are given.
const GIVE_SINGLES: &str = "LFS{,U}{,X} {D,X}FLOADf32 {P,}LXSSP{,X,pc} PLFS{,pc} FRSP XSRSP XSCVSPDP{,N} \
    F{ADD,SUB,MUL,DIV,SQRT,RE,RSQRTE,CFID,CFIDU}S F{N,}M{ADD,SUB}S XXLXOR{sp,dp,}z IMPLICIT_DEF \
    XS{ADD,SUB,MUL,DIV,SQRT,RE,RSQRTE,CVSXD,CVUXD}SP XS{N,}M{ADD,SUB}{A,M}SP XXSPLTIDP";

type Heirs<'e> = FxHashMap<Virtual, Vec<(Virtual, &'e Inst<'e>)>>;

impl<'e> Lowering<'e> {
    pub(super) fn check_singles(&self) {
        if !self.classes.distinct.iter().any(|it| it.is_spilt_as_single) {
            return;
        }
        let (mut pending, heirs) = self.sources_of_singles();
        let mut seen = FxHashSet::default();
        while let Some((register, inst, source)) = pending.pop() {
            if self.classes[register].is_spilt_as_single {
                let cause = format_args!("{source} may be spilled as a float");
                // A phi has no place for a barrier.
                self.doubt_unless(!self.is_phi(inst), inst.line, cause);
                self.sealed.borrow_mut().insert(inst.line);
            } else if seen.insert(register) {
                let heirs = heirs.get(&register).into_iter().flatten();
                pending.extend(heirs.map(|&(heir, inst)| (heir, inst, source.clone())));
            }
        }
    }

    /// Goes back from the classes of floats. Gives each register that may get a double from outside
    /// them, with its definition and the source in words, and for each register those that it goes to.
    fn sources_of_singles(&self) -> (Vec<(Virtual, &'e Inst<'e>, String)>, Heirs<'e>) {
        let (mut doubles, mut heirs) = (Vec::new(), Heirs::default());
        let singles = self.body.virtuals.keys().filter(|&it| self.classes[it].is_spilt_as_single);
        let mut pending = Vec::from_iter(singles);
        let mut seen = FxHashSet::from_iter(pending.iter().copied());
        while let Some(register) = pending.pop() {
            let Some(inst) = self.definitions[register] else { continue };
            let opcode = self.body.opcodes[inst.opcode];
            if !pattern::matches(KEEP_PRECISION, opcode) {
                if !pattern::matches(GIVE_SINGLES, opcode) && !self.is_small_constant(inst) {
                    doubles.push((register, inst, format!("what {opcode} gives")));
                }
                continue;
            }
            for input in inst.inputs() {
                match input.name {
                    RegisterName::Virtual(it) => {
                        heirs.entry(it).or_default().push((register, inst));
                        pending.extend(seen.insert(it).then_some(it));
                    }
                    RegisterName::Physical(it) => {
                        let name = self.body.physicals[it];
                        if !(self.reads_argument(inst) && self.is_single_argument(name)) {
                            doubles.push((register, inst, format!("what is in ${name}")));
                        }
                    }
                }
            }
        }
        (doubles, heirs)
    }

    /// Whether `inst` converts a whole number of five bits.
    fn is_small_constant(&self, inst: &Inst) -> bool {
        let is_splat = |it: &Origin| matches!(it, Origin::Opcode("VSPLTISW", _));
        self.body.opcodes[inst.opcode] == "XVCVSXWDP"
            && inst.inputs().all(|it| self.origins(it).iter().all(is_splat))
    }

    /// Whether the argument that arrives in the register `name` is a `float`.
    fn is_single_argument(&self, name: &str) -> bool {
        let types = self.signature.arguments.iter().map(|it| it.scalar(self.spec.pointer_bits));
        // Any other sort of argument may take up several registers.
        let floats = types.map_while(|ty| ty).filter(|ty| ty.kind() == Kind::Float);
        floats.zip(self.spec.convention.doubles).any(|(ty, &it)| it == name && ty == Type::F32)
    }

    /// Whether `reader` runs once, and before any physical register is written.
    fn reads_argument(&self, reader: &Inst) -> bool {
        let is_last = |it: &&Inst| {
            it.line == reader.line || it.registers().any(|it| it.is_def && it.is_physical())
        };
        self.body.blocks[0].insts.iter().find(is_last).is_some_and(|it| it.line == reader.line)
            && self.starts[0] == self.emitter.builder.borrow().function.entry()
    }
}
