import Pipeproof.Checker.Cursor
import Pipeproof.Soundness.Reordering
/-!
# A cursor's terms denote what the machine computes
-/
namespace Pipeproof

variable {bits : Nat} {env : Env} {input : Input bits} {program : Program bits} {state : State bits}

theorem run_obeys (program : Program bits) (input : Input bits) (junk : Nat → Nat) :
    (run program input junk).Obeys input := by
  intro time
  simp only [run, Program.state]
  generalize program.state input junk time = state
  cases inst : program.inst state.pc <;> simp only [Program.step, inst]
  case act => cases program.action input state <;> rfl
  all_goals simp [Program.action, inst]

/-- What the next instruction gets from the world. -/
def Program.answer (program : Program bits) (input : Input bits) (state : State bits) : Nat :=
  (program.action input state).elim 0 (input.answer · state.shared)

def Store.Denotes (store : Store) (env : Env) (registers : Registers) : Prop :=
  ∀ register, (store.read register).eval env = (registers register).toNat

namespace Store.Denotes

variable {store : Store} {registers : Registers} (denotes : store.Denotes env registers)
include denotes

theorem set {target : Register} {term : Term} {value : Nat}
    (same : term.eval env % 2 ^ target.width = value % 2 ^ target.width) :
    (store.set target term).Denotes env (registers.set target value) := by
  intro register
  rw [Store.read_set, Registers.set]
  split
  · simp [*]
  · exact denotes register

/-- A register may be given another term for the value that it has. -/
theorem define {target : Register} {term : Term} (same : term.eval env = (registers target).toNat) :
    (store.set target term).Denotes env registers := by
  intro register
  rw [Store.read_set]
  split
  · next same => subst same; simp [*]
  · exact denotes register

end Store.Denotes

def Event.denote (event : Event) (env : Env) : Option Action :=
  if isSet (event.guard.eval env) then some ⟨event.kind, event.operands.map (·.eval env)⟩ else none

structure Cursor.Denotes (cursor : Cursor) (env : Env) (state : State bits) : Prop where
  pc : cursor.pc = state.pc
  store : cursor.store.Denotes env state.registers

theorem Cursor.alignment_event (cursor : Cursor) (inst : Inst) :
    (cursor.event inst).alignment = inst.alignment := by
  cases inst <;> rfl

namespace Cursor.Denotes

variable {cursor : Cursor} (denotes : cursor.Denotes env state)
  (functions : env.functions = input.functions)
include denotes functions

theorem term (e : Expr Register) :
    (cursor.term e).eval env = state.registers.eval input.functions e := by
  rw [Cursor.term, Expr.eval_toTerm denotes.store, functions, Registers.eval]

theorem event :
    (cursor.event (program.inst cursor.pc)).denote env = program.action input state := by
  rw [Program.action, denotes.pc]
  cases program.inst state.pc
  case act => simp [Cursor.event, Event.denote, denotes.term functions, Function.comp_def]
  all_goals rfl

theorem advance {taken : Bool} {junkTerm answer : Term} {junk : Nat}
    (goes : (cursor.goes taken (program.inst cursor.pc)).Holds env)
    (junkIs : ∀ result, program.inst cursor.pc = .undefined result →
      junkTerm.eval env % 2 ^ result.width = junk % 2 ^ result.width)
    (answerIs : answer.eval env =
      program.answer input state % 2 ^ (cursor.event (program.inst cursor.pc)).width) :
    (cursor.advance taken junkTerm answer (program.inst cursor.pc)).Denotes env
      (program.step input junk state) := by
  have term := denotes.term functions
  rw [denotes.pc] at goes junkIs answerIs ⊢
  cases inst : program.inst state.pc <;> rw [inst] at goes junkIs answerIs <;>
    simp only [Cursor.advance, Program.step, inst, denotes.pc]
  case assign => exact ⟨rfl, denotes.store.set (by rw [term])⟩
  case undefined => exact ⟨rfl, denotes.store.set (junkIs _ rfl)⟩
  case unreachable => exact denotes
  case act =>
    rw [Program.answer] at answerIs
    cases made : program.action input state <;> rw [made] at answerIs <;>
      exact ⟨rfl, denotes.store.set (by rw [answerIs]; exact Nat.mod_mod ..)⟩
  case branch condition ifSet ifClear =>
    rw [Cursor.goes, Term.holds_is, term] at goes
    rw [goes]
    exact ⟨rfl, List.foldl_rel (r := fun store registers => Store.Denotes store env registers)
      denotes.store fun _ _ _ _ related => related.set (by rw [term])⟩

end Cursor.Denotes

end Pipeproof
