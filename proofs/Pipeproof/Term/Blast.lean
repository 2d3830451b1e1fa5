import Std.Data.DHashMap
import Std.Tactic.BVDecide.Bitblast.BVExpr.Basic
import Pipeproof.Term.Simplify
/-!
# From terms to the expressions of Lean's verified bit-blaster

Some subterms are *atoms*, and become variables. Any choice of them is sound.
-/
namespace Pipeproof

open Std.Tactic.BVDecide

/-- An expression of any width. -/
abbrev Circuit := (w : Nat) × BVExpr w

namespace Circuit

variable {w : Nat} (values : BVExpr.Assignment)

def eval (circuit : Circuit) : Nat := (circuit.2.eval values).toNat

def fit (circuit : Circuit) (w : Nat) : BVExpr w :=
  if same : circuit.1 = w then same ▸ circuit.2 else .extract 0 w circuit.2

@[simp] theorem eval_fit (circuit : Circuit) :
    (circuit.fit w).eval values = .ofNat w (circuit.eval values) := by
  obtain ⟨u, e⟩ := circuit
  unfold fit
  split
  · next same => cases same; simp [eval]
  · ext i; simp [eval]

def minus (a b : BVExpr w) : BVExpr w := .un .not (.bin (.un .not a) .add b)

@[simp] theorem eval_minus (a b : BVExpr w) :
    (minus a b).eval values = a.eval values - b.eval values := by
  have flip (x : BitVec w) : ~~~x = -x - 1#w := by rw [BitVec.neg_eq_not_add, BitVec.add_sub_cancel]
  simp only [minus, BVExpr.eval_un, BVExpr.eval_bin, BVUnOp.eval, BVBinOp.eval, flip]
  grind

/-- The borrow of a subtraction. -/
def below (a b : BVExpr w) : BVExpr 1 :=
  .extract w 1 (minus (.extract 0 (w + 1) a) (.extract 0 (w + 1) b))

@[simp] theorem eval_below (a b : BVExpr w) :
    (below a b).eval values = .ofBool ((a.eval values).ult (b.eval values)) := by
  simp only [below, BVExpr.eval_extract, eval_minus]
  generalize a.eval values = x, b.eval values = y
  apply BitVec.eq_of_toNat_eq
  have := x.isLt
  have := y.isLt
  simp only [BitVec.extractLsb'_toNat, BitVec.toNat_sub, Nat.shiftRight_eq_div_pow,
    BitVec.toNat_ofBool, BitVec.ult, Nat.pow_succ, Nat.pow_zero, Nat.div_one]
  generalize 2 ^ w = m at *
  rw [Nat.mod_eq_of_lt (a := x.toNat) (by omega), Nat.mod_eq_of_lt (a := y.toNat) (by omega)]
  by_cases less : x.toNat < y.toNat
  · rw [Nat.mod_eq_of_lt (b := m * 2) (by omega),
      Nat.div_eq_of_lt_le (k := 1) (by omega) (by omega)]
    simp [less]
  · rw [Nat.mod_eq_sub_mod (b := m * 2) (by omega), Nat.mod_eq_of_lt (b := m * 2) (by omega),
      Nat.div_eq_of_lt (by omega)]
    simp [less]

def sign (a : BVExpr w) : BVExpr 1 := .extract (w - 1) 1 a

@[simp] theorem eval_sign (a : BVExpr w) : (sign a).eval values = .ofBool (a.eval values).msb := by
  ext i inside
  simp [sign, show i = 0 by omega, BitVec.msb_eq_getLsbD_last]

/-- `w` copies of one bit. -/
def spread (w : Nat) (bit : BVExpr 1) : BVExpr w := .replicate w bit (by simp)

theorem getLsbD_spread (bit : BVExpr 1) (i : Nat) :
    ((spread w bit).eval values).getLsbD i = (i < w && (bit.eval values).getLsbD 0) := by
  have cast {u} (same : u = w) (x : BitVec u) : (same ▸ x).getLsbD i = x.getLsbD i := by
    cases same; rfl
  rw [spread, BVExpr.eval, cast, BitVec.getLsbD_replicate]
  simp [Nat.mod_one]

def choose (bit : BVExpr 1) (a b : BVExpr w) : BVExpr w :=
  .bin (.bin (spread w bit) .and a) .or (.bin (.un .not (spread w bit)) .and b)

theorem eval_choose (bit : BVExpr 1) (a b : BVExpr w) :
    (choose bit a b).eval values =
      if (bit.eval values).getLsbD 0 then a.eval values else b.eval values := by
  apply BitVec.eq_of_getLsbD_eq
  intro i inside
  simp only [choose, BVExpr.eval_bin, BVExpr.eval_un, BVBinOp.eval, BVUnOp.eval, BitVec.getLsbD_or,
    BitVec.getLsbD_and, BitVec.getLsbD_not, getLsbD_spread]
  cases (bit.eval values).getLsbD 0 <;> simp [inside]

def binary (a b : BVExpr w) : Binary → Option (BVExpr w)
  | .add => some (.bin a .add b)
  | .sub => some (minus a b)
  | .mul => some (.bin a .mul b)
  | .udiv => some (choose (below (.const 0) b) (.bin a .udiv b) (.const (.allOnes w)))
  | .urem => some (.bin a .umod b)
  | .and => some (.bin a .and b)
  | .or => some (.bin a .or b)
  | .xor => some (.bin a .xor b)
  | .shl => some (.shiftLeft a b)
  | .lshr => some (.shiftRight a b)
  | .ashr => some (.arithShiftRight a b)
  | .sdiv | .srem => none

private theorem zero_ult (x : BitVec w) : (0#w).ult x = !(x == 0#w) := by
  rw [Bool.eq_iff_iff]
  simp [BitVec.ult, BitVec.toNat_eq, Nat.pos_iff_ne_zero]

theorem eval_binary {a b e : BVExpr w} {op : Binary} (made : binary a b op = some e) :
    e.eval values = op.eval (a.eval values) (b.eval values) := by
  cases op <;> cases made <;> try simp [Binary.eval]
  case udiv => simp [eval_choose, zero_ult, BitVec.smtUDiv_eq]
  case shl => exact fun far => BitVec.shiftLeft_eq_zero far

def compare (a b : BVExpr w) : Relation → BVExpr 1
  | .eq => .un .not (below (.const 0) (.bin a .xor b))
  | .ult => below a b
  | .slt => .bin (.bin (sign a) .xor (sign b)) .xor (below a b)

theorem eval_compare (a b : BVExpr w) (relation : Relation) :
    (compare a b relation).eval values =
      .ofBool (relation.eval (a.eval values) (b.eval values)) := by
  cases relation <;> simp [compare, Relation.eval, zero_ult, BitVec.slt_eq_ult]
  congr 1
  rw [Bool.eq_iff_iff]
  simp

def signExtend {narrow : Nat} (w : Nat) (a : BVExpr narrow) : BVExpr w :=
  .extract 0 w (.append (spread w (sign a)) a rfl)

theorem eval_signExtend {narrow : Nat} (a : BVExpr narrow) :
    (signExtend w a).eval values = (a.eval values).signExtend w := by
  apply BitVec.eq_of_getLsbD_eq
  intro i inside
  simp only [signExtend, BVExpr.eval_extract, BVExpr.eval_append, BitVec.getLsbD_extractLsb',
    BitVec.getLsbD_append, getLsbD_spread, BitVec.getLsbD_signExtend, eval_sign]
  simp [inside, show i - narrow < w by omega]

/-- An operation with no circuit has to be an atom. -/
def apply (a b c : Circuit) : Op → Option Circuit
  | .binary w op => (binary (a.fit w) (b.fit w) op).map (⟨w, ·⟩)
  | .compare w relation => some ⟨1, compare (a.fit w) (b.fit w) relation⟩
  | .select w => some ⟨w, choose (a.fit 1) (b.fit w) (c.fit w)⟩
  | .signExtend narrow w => some ⟨w, signExtend w (a.fit narrow)⟩
  | .extract low w => some ⟨w, .extract low w a.2⟩
  | .concat high low => some ⟨high + low, .append (a.fit high) (b.fit low) rfl⟩
  | .unary .. | .uninterpreted .. => none

theorem eval_apply {a b c result : Circuit} {op : Op} (functions : Functions)
    (made : apply a b c op = some result) :
    result.eval values = op.eval functions (a.eval values) (b.eval values) (c.eval values) := by
  cases op
  case binary =>
    obtain ⟨e, inner, rfl⟩ := Option.map_eq_some_iff.mp made
    rw [eval, eval_binary values inner, eval_fit, eval_fit, Op.eval]
  all_goals cases made
  all_goals rw [eval, Op.eval]
  case compare => simp only [eval_compare, eval_fit, BitVec.toNat_ofBool]
  case select =>
    simp only [eval_choose, eval_fit, BitVec.getLsbD_ofNat, Term.isSet_eq_testBit]
    cases (a.eval values).testBit 0 <;> simp
  case signExtend => simp only [eval_signExtend, eval_fit]
  case extract => simp [eval]
  case concat => simp only [BVExpr.eval_append, eval_fit]

end Circuit

/-- Variable `i` has the value of atom `i`. -/
def Assigns (atoms : List Term) (env : Env) (values : BVExpr.Assignment) : Prop :=
  ∀ i (inside : i < atoms.length), values.get i = ⟨atoms[i].bits env atoms[i].width⟩

theorem exists_assigns (atoms : List Term) (env : Env) : ∃ values, Assigns atoms env values := by
  have table (f : Nat → BVExpr.PackedBitVec) (n : Nat) :
      ∃ values : BVExpr.Assignment, ∀ i < n, values.get i = f i := by
    induction n with
    | zero => exact ⟨.leaf (f 0), by omega⟩
    | succ n ih =>
      obtain ⟨earlier, ih⟩ := ih
      refine ⟨.branch n earlier (.leaf (f n)), fun i inside => ?_⟩
      simp only [BVExpr.Assignment.get, Lean.RArray.get_eq_getImpl, Lean.RArray.getImpl] at *
      split
      · exact ih i ‹_›
      · congr; omega
  let atom i := atoms.getD i (.const 0)
  obtain ⟨values, holds⟩ := table (fun i => ⟨(atom i).bits env (atom i).width⟩) atoms.length
  exact ⟨values, fun i inside => by rw [holds i inside, show atom i = atoms[i] by simp [atom, *]]⟩

/-- A circuit for `term`. It carries its proof, so the memo needs no invariant. -/
def Blasted (atoms : List Term) (term : Term) :=
  { circuit : Circuit // ∀ env values, Assigns atoms env values →
    circuit.eval values = term.eval env }

abbrev Memo (atoms : List Term) := Std.DHashMap Term (Blasted atoms)

def Memo.ofAtoms (atoms : List Term) : Memo atoms :=
  (List.finRange atoms.length).foldl (init := {}) fun memo (i : Fin atoms.length) =>
    memo.insert atoms[i.1] ⟨⟨atoms[i.1].width, .var i⟩, fun env values assigns => by
      rw [Circuit.eval, BVExpr.eval_var, assigns i i.2]
      simpa using Nat.mod_eq_of_lt (Term.eval_lt env _ (Nat.le_refl _))⟩

def blast (atoms : List Term) : (term : Term) → StateT (Memo atoms) Option (Blasted atoms term)
  | .const value => pure ⟨⟨(Term.const value).width, .const (.ofNat _ value)⟩, fun env _ _ => by
      simpa [Circuit.eval] using Nat.mod_eq_of_lt ((Term.const value).eval_lt env (Nat.le_refl _))⟩
  | .symbol w name => do (← get).get? (.symbol w name)
  | term@same:(.app _ op a b c) => do
    if let some known := (← get).get? term then return same ▸ known
    let (a, b, c) := (← blast atoms a, ← blast atoms b, ← blast atoms c)
    match made : Circuit.apply a.1 b.1 c.1 op with
    | none => failure
    | some circuit =>
      let result : Blasted atoms term := ⟨circuit, fun env values assigns => by
        rw [Circuit.eval_apply values env.functions made, a.2 _ _ assigns, b.2 _ _ assigns,
          c.2 _ _ assigns, same, Term.eval]⟩
      modify (·.insert term result)
      return same ▸ result

end Pipeproof
