import Pipeproof.Semantics.Machine
/-!
# When two runs agree, and what is assumed of BEFORE's
-/
namespace Pipeproof

variable {bits : Nat}

/-- A run, as what is so at each time. -/
structure Run (bits : Nat) where
  pc : Nat → Nat
  inst : Nat → Inst
  action : Nat → Option Action
  shared : Nat → Shared bits

def run (program : Program bits) (input : Input bits) (junk : Nat → Nat) : Run bits :=
  let state := program.state input junk
  { pc := fun time => (state time).pc
    inst := fun time => program.inst (state time).pc
    action := fun time => program.action input (state time)
    shared := fun time => (state time).shared }

/-- BEFORE is free to choose its undefined values, and chooses these. -/
def zeros : Nat → Nat := fun _ => 0

def Run.Returns (run : Run bits) (results : List Nat) (memory : Memory bits) : Prop :=
  ∃ time, ⟨⟨.ret, results⟩, some memory⟩ ∈ (run.shared time).effects

/-- Sooner or later, the first effects of `run` are these. -/
def Run.Shows (run : Run bits) (effects : List (Effect bits)) : Prop :=
  ∃ time, effects <+: (run.shared time).effects

def Inst.alignment : Inst → Nat
  | .act _ _ alignment .. => alignment
  | _ => 0

/-- `run` does `action` after so many calls, and asks for at least this alignment. -/
def Run.Does (run : Run bits) (action : Action) (calls alignment : Nat) : Prop :=
  ∃ time, run.action time = some action ∧ (run.shared time).calls = calls ∧
    alignment ≤ (run.inst time).alignment

def Run.AvoidsUnreachable (run : Run bits) : Prop := ∀ time, run.inst time ≠ .unreachable

structure Agree (before after : Run bits) : Prop where
  /-- One returns exactly when the other does, with the same results and memory. -/
  returns : ∀ results memory, before.Returns results memory ↔ after.Returns results memory
  /-- Calls and volatile accesses come in the same order with the same operands, and each call
  sees the same memory. This holds of runs that never end, too. -/
  effects : ∀ effects, before.Shows effects ↔ after.Shows effects
  /-- Each access of AFTER is one that BEFORE makes between the same two calls. -/
  footprint : ∀ action calls alignment,
    after.Does action calls alignment → before.Does action calls alignment
  defined : after.AvoidsUnreachable

/-- Whether `action` is a load or a store of `cell`. -/
def Action.Covers (action : Action) (cell : BitVec bits) : Prop :=
  match action.kind with
  | .load bytes _ | .store bytes _ => (cell - action.address).toNat < bytes
  | _ => False

def Program.KeepsAliasTable (program : Program bits) (input : Input bits) : Prop :=
  let run := run program input zeros
  ∀ i j, i < j → ∀ promise ∈ program.promises.getD (run.pc i) [], promise.later = run.pc j →
    (∀ k, i < k → k ≤ j → promise.scope ≠ some (run.pc k)) →
    ∀ a ∈ run.action i, ∀ b ∈ run.action j, ∀ cell : BitVec bits, ¬(a.Covers cell ∧ b.Covers cell)

def Program.AvoidsUnreachable (program : Program bits) (input : Input bits) : Prop :=
  (run program input zeros).AvoidsUnreachable

end Pipeproof
