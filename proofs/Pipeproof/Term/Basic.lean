import Pipeproof.Semantics.Machine
/-!
# Symbolic values

In the logic a term is a tree. In memory it shares its subterms, and as a tree it may have 10^10
nodes, so nothing that runs may walk one without a memo. `Term.eval` is only for proofs.
-/
namespace Pipeproof

/-- A part of the state at a cut, which an invariant can speak of. -/
inductive Place
  /-- BEFORE's register, so many steps after the anchor. -/
  | before (step : Nat) (register : Register)
  | after (register : Register)
  /-- A number of 64 bits that neither function holds, such as a count of iterations. -/
  | ghost (index : Nat)
  deriving DecidableEq

inductive Symbol
  | place (place : Place)
  /-- What BEFORE's action gives, so many steps after the anchor. -/
  | answer (step : Nat)
  /-- What AFTER takes for undefined, so many steps after the cut. -/
  | junk (step : Nat)
  deriving DecidableEq

inductive Term
  | symbol (width : Nat) (symbol : Symbol)
  | const (value : Nat)
  /-- Only speed depends on `hash`. -/
  | app (hash : UInt64) (op : Op) (a b c : Term)

structure Env where
  functions : Functions
  symbol : Symbol → Nat

def Op.width : Op → Nat
  | .compare .. => 1
  | .concat high low => high + low
  | .unary w _ | .binary w _ | .select w | .signExtend _ w | .extract _ w | .uninterpreted w _ => w

theorem Op.eval_lt (functions : Functions) (op : Op) (a b c : Nat) :
    op.eval functions a b c < 2 ^ op.width := by
  cases op <;> simp only [Op.eval, Op.width]
  case compare => exact Bool.toNat_lt _
  all_goals first | exact BitVec.isLt _ | exact Nat.mod_lt _ (Nat.two_pow_pos _)

namespace Term

def eval (env : Env) : Term → Nat
  | symbol w name => env.symbol name % 2 ^ w
  | const value => value
  | app _ op a b c => op.eval env.functions (a.eval env) (b.eval env) (c.eval env)

/-- The low `w` bits of its value. -/
abbrev bits (term : Term) (env : Env) (w : Nat) : BitVec w := .ofNat w (term.eval env)

def Holds (term : Term) (env : Env) : Prop := isSet (term.eval env) = true

def width : Term → Nat
  | symbol w _ => w
  | const value => if value = 0 then 0 else value.log2 + 1
  | app _ op .. => op.width

theorem eval_lt (env : Env) (term : Term) {w : Nat} (fits : term.width ≤ w) :
    term.eval env < 2 ^ w := by
  refine Nat.lt_of_lt_of_le ?_ (Nat.pow_le_pow_right (by decide) fits)
  cases term with
  | symbol => exact Nat.mod_lt _ (Nat.two_pow_pos _)
  | const value =>
    simp only [eval, width]
    split
    · omega
    · exact Nat.lt_log2_self
  | app => exact Op.eval_lt ..

/-! ## Hashing. The kernel cannot run the library's, and has to run the example. -/

private def mix (state value : UInt64) : UInt64 :=
  let mixed := (state ^^^ value) * 0x9e3779b97f4a7c15 + 1
  mixed ^^^ (mixed >>> 29)

private def hashOf (tag : UInt64) (a b : Nat) : UInt64 :=
  mix (mix (mix 0 tag) a.toUInt64) b.toUInt64

private def hashOp : Op → UInt64
  | .unary w op => hashOf 1 w op.ctorIdx
  | .binary w op => hashOf 2 w op.ctorIdx
  | .compare w relation => hashOf 3 w relation.ctorIdx
  | .select w => hashOf 4 w 0
  | .signExtend narrow w => hashOf 5 narrow w
  | .extract low w => hashOf 6 low w
  | .concat high low => hashOf 7 high low
  | .uninterpreted w name => hashOf 8 w name

protected def hash : Term → UInt64
  | symbol _ (.place (.before step register)) => hashOf 9 step register.number
  | symbol w (.place (.after register)) => hashOf 10 w register.number
  | symbol w (.place (.ghost index)) => hashOf 11 w index
  | symbol w (.answer step) => hashOf 12 w step
  | symbol w (.junk step) => hashOf 13 w step
  | const value => hashOf 14 value (value >>> 64)
  | app hash .. => hash

instance : Hashable Term := ⟨Term.hash⟩

/-- An application, as it stands. -/
def raw (op : Op) (a : Term) (b c : Term := const 0) : Term :=
  app (mix (mix (mix (hashOp op) a.hash) b.hash) c.hash) op a b c

@[simp] theorem eval_raw (env : Env) (op : Op) (a b c : Term) :
    (raw op a b c).eval env = op.eval env.functions (a.eval env) (b.eval env) (c.eval env) := rfl

@[simp] theorem eval_const (env : Env) (value : Nat) : (const value).eval env = value := rfl

/-! ## Equality -/

namespace AsTrees
deriving instance DecidableEq for Term
end AsTrees

/-- Not `Decidable`, since the compiler moves an instance out of its branch and always runs it. -/
private def Comparison (a b : Term) := { same : Bool // same = true ↔ a = b }

@[inline] private def byAddress (a b : Term) (otherwise : Unit → Comparison a b) : Comparison a b :=
  ⟨withPtrEq a b (fun _ => (otherwise ()).1) (otherwise ()).2.mpr, (otherwise ()).2⟩

@[noinline] private def asTrees (a b : Term) : Comparison a b := ⟨a = b, decide_eq_true_iff⟩

/-- `shareCommon'` is the identity. It gives equal terms one address, in time linear in memory. -/
private def bySharing (a b : Term) : Comparison a b :=
  let pair := ShareCommon.shareCommon' (a, b)
  byAddress pair.1 pair.2 fun _ => asTrees pair.1 pair.2

/-- Most equal terms have operands in common a few levels down. -/
private def compareWithin (depth : Nat) (a b : Term) : Comparison a b :=
  byAddress a b fun _ =>
    match depth, a, b with
    | depth + 1, app h op x y z, app h' op' x' y' z' =>
      ⟨h == h' && op == op' && (compareWithin depth x x').1 && (compareWithin depth y y').1 &&
        (compareWithin depth z z').1, by simp [(compareWithin depth _ _).2, and_assoc]⟩
    | 0, app .., app .. => bySharing _ _
    | _, _, _ => asTrees _ _
termination_by structural depth

instance (priority := high) : DecidableEq Term := fun a b =>
  decidable_of_iff _ (compareWithin 3 a b).2

end Term

end Pipeproof
