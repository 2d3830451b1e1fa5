import Pipeproof.Term.Linear
/-!
# Making terms

Each rewrite spares the SAT solver a goal, and looks only at the top of its operands.
-/
namespace Pipeproof.Term

-- An operation in static memory may be padded otherwise than its twin on the heap. `shareCommon'`
-- then keeps the two apart, and terms are compared as trees.
set_option compiler.extract_closed false

variable (env : Env)

/-- `w` bits of `term`, from `low` up. -/
def slice (low w : Nat) (term : Term) : Term :=
  if low = 0 then (Linear.of w term).toTerm
  else match term with
    | app _ (.concat high split) a b _ =>
      if low + w ≤ split then slice low w b
      else if split ≤ low ∧ low + w ≤ split + high then slice (low - split) w a
      else raw (.extract low w) term
    | app _ (.extract base u) a _ _ =>
      if low + w ≤ u then slice (base + low) w a else raw (.extract low w) term
    | _ => raw (.extract low w) term

theorem eval_slice (low w : Nat) (term : Term) :
    (slice low w term).eval env = (term.eval env >>> low) % 2 ^ w := by
  fun_induction slice low w term
  case case1 => simp [Linear.eval_toTerm]
  any_goals rfl
  all_goals
    rename_i ih
    rw [ih]
    apply Nat.eq_of_testBit_eq
    intro i
    simp only [eval, Op.eval, Nat.testBit_mod_two_pow, Nat.testBit_shiftRight,
      BitVec.testBit_toNat, BitVec.getLsbD_append, BitVec.getLsbD_ofNat]
    grind

/-- Of `a - b = 0` and `b - a = 0`, the one whose first factor is positive. -/
def equalAt (w : Nat) (a b : Term) : Term :=
  let gap := (Linear.of w a).add (-1) b
  if gap.parts.head?.any fun part => -part.2 < part.2 then ((Linear.of w b).add (-1) a).isZero
  else gap.isZero

theorem eval_equalAt (w : Nat) (a b : Term) :
    (equalAt w a b).eval env = (a.bits env w == b.bits env w).toNat := by
  simp only [equalAt]
  split <;> simp only [Linear.eval_isZero, Linear.eval_add, Linear.eval_of] <;> congr 1 <;> grind

def rewrite (op : Op) (a b c : Term) : Term :=
  match op, a, b with
  | .binary w .add, _, _ => ((Linear.of w a).add 1 b).toTerm
  | .binary w .sub, _, _ => ((Linear.of w a).add (-1) b).toTerm
  | .binary w .mul, _, _ => ((Linear.of w a).mul (.of w b)).toTerm
  | .binary w .shl, _, const n => (Linear.add {} (Binary.shl.eval 1 (.ofNat w n)) a).toTerm
  | .binary 1 .xor, app _ (.binary 1 .xor) inner (const 1) _, const 1 => inner.clip 1
  | .compare w .eq, _, _ => equalAt w a b
  | .select w, const n, _ => (if isSet n then b else c).clip w
  | .extract low w, _, _ => slice low w a
  | .concat _ low, const 0, _ => b.clip low
  | _, _, _ => raw op a b c

theorem eval_rewrite (op : Op) (a b c : Term) :
    (rewrite op a b c).eval env = op.eval env.functions (a.eval env) (b.eval env) (c.eval env) := by
  fun_cases rewrite op a b c
  case case1 | case2 | case3 =>
    simp only [Linear.eval_toTerm, Linear.eval_add, Linear.eval_mul, Linear.eval_of, Op.eval,
      Binary.eval, bits] <;> congr 1 <;> grind
  case case4 =>
    simp only [Linear.eval_toTerm, Linear.eval_add, Op.eval, Binary.eval, eval_const, bits]
    congr 1
    simp only [Linear.eval, Parts.eval, BitVec.shiftLeft_eq_mul_twoPow]
    grind
  case case5 =>
    simp only [eval_clip, eval, Op.eval, Binary.eval, BitVec.ofNat_toNat, BitVec.setWidth_eq,
      BitVec.xor_assoc, BitVec.xor_self, BitVec.xor_zero, BitVec.toNat_ofNat]
  case case6 => exact eval_equalAt ..
  case case7 => simp only [eval_clip, Op.eval, eval_const]; split <;> simp [*]
  case case8 => exact eval_slice ..
  case case9 => simp [Op.eval]
  case case10 => rfl

/-- `op` on these operands. -/
def apply (op : Op) (a : Term) (b c : Term := const 0) : Term :=
  match op, a, b, c with
  | .uninterpreted .., _, _, _ => raw op a b c
  | _, const x, const y, const z => const (op.eval (fun _ _ _ _ => 0) x y z)
  | _, _, _, _ => rewrite op a b c

@[simp] theorem eval_apply (op : Op) (a b c : Term) :
    (apply op a b c).eval env = op.eval env.functions (a.eval env) (b.eval env) (c.eval env) := by
  fun_cases apply op a b c
  · rfl
  · next interpreted => cases op <;> first | rfl | exact (interpreted _ _ rfl).elim
  · exact eval_rewrite ..

def _root_.Pipeproof.Expr.toTerm {Variable : Type} (read : Variable → Term) : Expr Variable → Term
  | .var name => read name
  | .const value => const value
  | .app op a b c => apply op (a.toTerm read) (b.toTerm read) (c.toTerm read)

theorem _root_.Pipeproof.Expr.eval_toTerm {Variable : Type} {env : Env} {read : Variable → Term}
    {value : Variable → Nat} (same : ∀ name, (read name).eval env = value name)
    (e : Expr Variable) : (e.toTerm read).eval env = e.eval env.functions value := by
  induction e <;> simp [Expr.toTerm, Expr.eval, *]

/-! ## Conditions -/

def ofBool (value : Bool) : Term := const value.toNat

def not (a : Term) : Term := apply (.binary 1 .xor) a (const 1)

def and (a b : Term) : Term := apply (.binary 1 .and) a b

/-- That the lowest bit of `condition` is `value`. -/
def is (condition : Term) (value : Bool) : Term := if value then condition else condition.not

def equal (a b : Term) : Term := if a = b then const 1 else equalAt (max a.width b.width) a b

def all (conditions : List Term) : Term := conditions.foldr and (const 1)

theorem isSet_eq_testBit (n : Nat) : isSet n = n.testBit 0 := by
  simp only [isSet, Nat.testBit_zero]; rfl

@[simp] theorem isSet_toNat (value : Bool) : isSet value.toNat = value := by cases value <;> rfl

@[simp] theorem holds_ofBool (value : Bool) : (ofBool value).Holds env ↔ value = true := by
  simp [Holds, ofBool]

@[simp] theorem holds_not (a : Term) : a.not.Holds env ↔ ¬a.Holds env := by
  simp only [Holds, not, eval_apply, Op.eval, Binary.eval, isSet_eq_testBit, BitVec.testBit_toNat,
    BitVec.getLsbD_xor, BitVec.getLsbD_ofNat, eval_const]
  cases (a.eval env).testBit 0 <;> decide

private theorem isSet_and (functions : Functions) (a b c : Nat) :
    isSet ((Op.binary 1 .and).eval functions a b c) = (isSet a && isSet b) := by
  simp only [Op.eval, Binary.eval, isSet_eq_testBit, BitVec.testBit_toNat, BitVec.getLsbD_and,
    BitVec.getLsbD_ofNat, Nat.lt_add_one, decide_true, Bool.true_and]

@[simp] theorem holds_and (a b : Term) : (a.and b).Holds env ↔ a.Holds env ∧ b.Holds env := by
  simp [Holds, and, isSet_and]

@[simp] theorem holds_is (condition : Term) (value : Bool) :
    (condition.is value).Holds env ↔ isSet (condition.eval env) = value := by
  cases value
  · rw [is, if_neg (by decide), holds_not]; simp [Holds]
  · rfl

@[simp] theorem holds_equal (a b : Term) : (a.equal b).Holds env ↔ a.eval env = b.eval env := by
  unfold equal
  split
  · simp [*, Holds, isSet]
  · simp [Holds, eval_equalAt, BitVec.toNat_eq,
      Nat.mod_eq_of_lt (a.eval_lt env (Nat.le_max_left _ b.width)),
      Nat.mod_eq_of_lt (b.eval_lt env (Nat.le_max_right a.width _))]

@[simp] theorem holds_all (conditions : List Term) :
    (all conditions).Holds env ↔ ∀ condition ∈ conditions, condition.Holds env := by
  induction conditions with
  | nil => simp [all, Holds, isSet]
  | cons _ _ ih => simpa [all] using fun _ => ih

/-- The operands of the `and`s at the top of a condition. It gives up past `limit` of them, since
they may be shared. -/
def conjuncts : (limit : Nat) → (pending : List Term) → List Term
  | limit + 1, app _ (.binary 1 .and) a b _ :: rest => conjuncts limit (a :: b :: rest)
  | limit + 1, other :: rest => other :: conjuncts limit rest
  | _, pending => pending

theorem holds_conjuncts (limit : Nat) (pending : List Term) (given : ∀ t ∈ pending, t.Holds env) :
    ∀ t ∈ conjuncts limit pending, t.Holds env := by
  fun_induction conjuncts limit pending
  · next ih => apply ih; simpa [Holds, eval, isSet_and, and_assoc] using given
  · grind
  · exact given

end Pipeproof.Term
