import Pipeproof.Term.Basic
/-!
# Sums in normal form, modulo their width
-/
namespace Pipeproof

open Term (raw const)

variable {w : Nat} (env : Env)

/-- The low `w` bits, with no rewriting. -/
def Term.clip (w : Nat) (term : Term) : Term :=
  if term.width ≤ w then term else raw (.extract 0 w) term

@[simp] theorem Term.eval_clip (term : Term) : (term.clip w).eval env = term.eval env % 2 ^ w := by
  unfold clip
  split
  · exact (Nat.mod_eq_of_lt (term.eval_lt env ‹_›)).symm
  · simp [Op.eval]

@[simp] theorem Term.bits_binary (op : Binary) (a b c : Term) :
    BitVec.ofNat w ((Op.binary w op).eval env.functions (a.eval env) (b.eval env) (c.eval env)) =
      op.eval (a.bits env w) (b.bits env w) := by
  simp [Op.eval]

/-- Terms with their factors, by rising hash. -/
abbrev Parts (w : Nat) := List (Term × BitVec w)

namespace Parts

def eval : Parts w → BitVec w
  | [] => 0
  | (term, factor) :: rest => eval rest + factor * term.bits env w

def insert (term : Term) (factor : BitVec w) : Parts w → Parts w
  | [] => [(term, factor)]
  | (other, old) :: rest =>
    if other.hash < term.hash then (other, old) :: insert term factor rest
    else if other = term then if old + factor = 0 then rest else (other, old + factor) :: rest
    else (term, factor) :: (other, old) :: rest

theorem eval_insert (term : Term) (factor : BitVec w) (parts : Parts w) :
    eval env (insert term factor parts) = eval env parts + factor * term.bits env w := by
  fun_induction insert term factor parts <;> simp only [eval, *] <;> grind

def scaled (term : Term) (factor : BitVec w) : Term :=
  if factor = 1 then term else raw (.binary w .mul) term (const factor.toNat)

theorem bits_scaled (term : Term) (factor : BitVec w) :
    BitVec.ofNat w ((scaled term factor).eval env) = factor * term.bits env w := by
  unfold scaled
  split
  · simp [*]
  · rw [Term.eval_raw, Term.bits_binary]; simp [Binary.eval, Term.bits, BitVec.mul_comm]

/-- A negative factor is subtracted, since a multiplier by it would take an adder for each bit. -/
def toTerm : Parts w → Term
  | [] => const 0
  | (term, factor) :: rest =>
    if -factor < factor then raw (.binary w .sub) (toTerm rest) (scaled term (-factor))
    else if rest.isEmpty then scaled term factor
    else raw (.binary w .add) (toTerm rest) (scaled term factor)

theorem bits_toTerm (parts : Parts w) :
    BitVec.ofNat w ((toTerm parts).eval env) = eval env parts := by
  fun_induction toTerm parts
  case case1 => rfl
  case case3 empty => simp [List.isEmpty_iff.mp empty, eval, bits_scaled]
  all_goals
    rw [Term.eval_raw, Term.bits_binary]
    simp only [Binary.eval, Term.bits, bits_scaled, eval, *] <;> grind

end Parts

structure Linear (w : Nat) where
  constant : BitVec w := 0
  parts : Parts w := []

namespace Linear

def eval (sum : Linear w) : BitVec w := sum.parts.eval env + sum.constant

def toTerm (sum : Linear w) : Term :=
  if sum.parts.isEmpty then const sum.constant.toNat
  else if sum.constant = 0 then sum.parts.toTerm.clip w
  else raw (.binary w .add) sum.parts.toTerm (const sum.constant.toNat)

theorem eval_toTerm (sum : Linear w) : sum.toTerm.eval env = (sum.eval env).toNat := by
  unfold toTerm eval
  split
  · simp [List.isEmpty_iff.mp ‹_›, Parts.eval]
  split
  · simp [*, ← Parts.bits_toTerm]
  · simp [Op.eval, Binary.eval, Parts.bits_toTerm]

def addAtom (sum : Linear w) (factor : BitVec w) (term : Term) : Linear w :=
  if factor = 0 then sum else { sum with parts := sum.parts.insert term factor }

theorem eval_addAtom (sum : Linear w) (factor : BitVec w) (term : Term) :
    (sum.addAtom factor term).eval env = sum.eval env + factor * term.bits env w := by
  unfold addAtom
  split
  · simp [*]
  · simp only [eval, Parts.eval_insert]; grind

/-- Adds a multiple of `term`, and looks through whatever keeps its low `w` bits. -/
def add (sum : Linear w) (factor : BitVec w) (term : Term) : Linear w :=
  match term with
  | .const value => { sum with constant := sum.constant + factor * .ofNat w value }
  | .app _ (.binary u .add) a b _ =>
    if w ≤ u then (sum.add factor a).add factor b else sum.addAtom factor term
  | .app _ (.binary u .sub) a b _ =>
    if w ≤ u then (sum.add factor a).add (-factor) b else sum.addAtom factor term
  | .app _ (.binary u .mul) a (.const value) _ =>
    if w ≤ u then sum.add (factor * .ofNat w value) a else sum.addAtom factor term
  | .app _ (.extract 0 u) a _ _ => if w ≤ u then sum.add factor a else sum.addAtom factor term
  | .app _ (.concat _ low) _ b _ => if w ≤ low then sum.add factor b else sum.addAtom factor term
  | .app _ (.signExtend narrow u) a _ _ =>
    if w ≤ narrow ∧ w ≤ u then sum.add factor a else sum.addAtom factor term
  | _ => sum.addAtom factor term

private theorem low_sub {u : Nat} (h : w ≤ u) (x y : BitVec u) :
    (x - y).setWidth w = x.setWidth w - y.setWidth w := by
  rw [BitVec.eq_sub_iff_add_eq, ← BitVec.setWidth_add _ _ h, BitVec.sub_add_cancel]

private theorem low_mod {u : Nat} (h : w ≤ u) (n : Nat) :
    BitVec.ofNat w (n % 2 ^ u) = .ofNat w n := by
  rw [← BitVec.toNat_ofNat, BitVec.ofNat_toNat, BitVec.setWidth_ofNat_of_le h]

private theorem low_append {high low : Nat} (h : w ≤ low) (x : BitVec high) (y : BitVec low) :
    (x ++ y).setWidth w = y.setWidth w := by
  rw [BitVec.setWidth_append, dif_pos h]

private theorem low_signExtend {narrow u : Nat} (h : w ≤ narrow ∧ w ≤ u) (x : BitVec narrow) :
    (x.signExtend u).setWidth w = x.setWidth w := by
  apply BitVec.eq_of_getLsbD_eq
  intro i inside
  simp only [BitVec.getLsbD_setWidth, BitVec.getLsbD_signExtend]
  simp [show i < u by omega, show i < narrow by omega]

theorem eval_add (sum : Linear w) (factor : BitVec w) (term : Term) :
    (sum.add factor term).eval env = sum.eval env + factor * term.bits env w := by
  fun_induction add sum factor term
  any_goals with_reducible exact eval_addAtom ..
  case case1 => simp only [eval, Term.bits, Term.eval]; grind
  all_goals
    simp only [*, Term.bits, Term.eval, Op.eval, Binary.eval, BitVec.ofNat_toNat, and_self,
      BitVec.setWidth_add, BitVec.setWidth_mul, low_sub, low_mod, low_append, low_signExtend,
      BitVec.setWidth_ofNat_of_le, Nat.shiftRight_zero] <;> grind

def of (w : Nat) (term : Term) : Linear w := add {} 1 term

@[simp] theorem eval_of (term : Term) : (of w term).eval env = term.bits env w := by
  rw [of, eval_add]; simp [eval, Parts.eval]

/-- Multiplies out the constants, so that `step * (count + 1)` is `step * count + step`. -/
def mul (x y : Linear w) : Linear w :=
  let (a, b) := (x.parts.toTerm, y.parts.toTerm)
  let cross := (add { constant := x.constant * y.constant } y.constant a).add x.constant b
  if x.parts.isEmpty || y.parts.isEmpty then cross
  else if a.hash ≤ b.hash then cross.addAtom 1 (raw (.binary w .mul) a b)
  else cross.addAtom 1 (raw (.binary w .mul) b a)

theorem eval_mul (x y : Linear w) : (x.mul y).eval env = x.eval env * y.eval env := by
  simp only [mul]
  split
  · next empty =>
    have : x.parts.eval env = 0 ∨ y.parts.eval env = 0 := by
      simp only [Bool.or_eq_true, List.isEmpty_iff] at empty
      rcases empty with h | h <;> simp [h, Parts.eval]
    simp only [eval_add, Term.bits, Parts.bits_toTerm]
    simp only [eval, Parts.eval]
    grind
  split <;>
  · simp only [eval_addAtom, eval_add, Term.bits, Term.eval_raw, Term.bits_binary,
      Parts.bits_toTerm, Binary.eval]
    simp only [eval, Parts.eval]
    grind

/-- The condition that it is zero, with the constant on the right. -/
def isZero (sum : Linear w) : Term :=
  if sum.parts.isEmpty then const (sum.constant == 0).toNat
  else raw (.compare w .eq) sum.parts.toTerm (const (-sum.constant).toNat)

theorem eval_isZero (sum : Linear w) : sum.isZero.eval env = (sum.eval env == 0).toNat := by
  unfold isZero eval
  split
  · simp [List.isEmpty_iff.mp ‹_›, Parts.eval]
  · simp only [Term.eval_raw, Op.eval, Relation.eval, Parts.bits_toTerm, Term.eval_const,
      BitVec.ofNat_toNat, BitVec.setWidth_eq]
    congr 1
    grind

end Linear

end Pipeproof
