import Pipeproof.Semantics.Agree
/-!
# Doing BEFORE's actions out of order

The shared state is a set of locations: each byte, the trace of effects, and the count of calls. An
action's answer, and what it writes, depend only on the locations that it touches. So while the
writers of each location run in BEFORE's order, the location goes through BEFORE's values.
-/
namespace Pipeproof

variable {bits : Nat}

inductive Location (bits : Nat)
  | byte (cell : BitVec bits)
  | effects
  | calls

/-- What is in a location, in one type for all three kinds. -/
def Shared.view (shared : Shared bits) : Location bits → Nat × List (Effect bits)
  | .byte cell => ((shared.memory cell).toNat, [])
  | .effects => (0, shared.effects)
  | .calls => (shared.calls, [])

def Action.Touches (action : Action) (location : Location bits) : Prop :=
  match action.kind, location with
  | .load .., .byte cell | .store .., .byte cell => action.Covers cell
  | .load _ volatile, .effects | .store _ volatile, .effects => volatile
  | _, _ => True

def Action.Writes (action : Action) (location : Location bits) : Prop :=
  match action.kind, location with
  | .load _ volatile, .effects | .store _ volatile, .effects => volatile
  | .store .., .byte cell => action.Covers cell
  | .load .., _ | .store .., _ => False
  | _, _ => True

theorem Action.Writes.touches {action : Action} {location : Location bits}
    (writes : action.Writes location) : action.Touches location := by
  obtain ⟨kind, _⟩ := action
  cases kind <;> cases location <;> first | exact writes | exact writes.elim

theorem Action.touches_calls (action : Action) : action.Touches (.calls : Location bits) := by
  obtain ⟨kind, _⟩ := action
  cases kind <;> trivial

theorem Memory.read_congr {a b : Memory bits} {address : BitVec bits} {bytes : Nat}
    (same : ∀ cell, (cell - address).toNat < bytes → a cell = b cell) :
    a.read address bytes = b.read address bytes := by
  induction bytes with
  | zero => rfl
  | succ n ih =>
    rw [read, read, ih fun cell inside => same cell (by omega), same]
    rw [BitVec.add_comm, BitVec.add_sub_cancel, BitVec.toNat_ofNat]
    exact Nat.lt_succ_of_le (Nat.mod_le ..)

theorem Memory.read_lt (memory : Memory bits) (address : BitVec bits) (bytes : Nat) :
    memory.read address bytes < 256 ^ bytes := by
  induction bytes with
  | zero => simp [read]
  | succ n ih =>
    have := Nat.mul_le_mul_left (256 ^ n) (Nat.le_of_lt_succ (memory (address + .ofNat _ n)).isLt)
    rw [read, Nat.pow_succ]
    omega

theorem Memory.read_write (memory : Memory bits) (address : BitVec bits) (value : Nat) {bytes : Nat}
    (fits : bytes < 2 ^ bits) :
    ∀ n ≤ bytes, (memory.write address bytes value).read address n = value % 256 ^ n := by
  intro n inside
  induction n with
  | zero => simp [read, Nat.mod_one]
  | succ n ih =>
    have offset : (address + .ofNat bits n - address).toNat = n := by
      rw [BitVec.add_comm, BitVec.add_sub_cancel, BitVec.toNat_ofNat, Nat.mod_eq_of_lt (by omega)]
    rw [read, ih (by omega), Nat.mod_pow_succ, write]
    simp only [offset, if_pos (show n < bytes by omega), BitVec.toNat_ofNat]

namespace Input

variable (input : Input bits) {action : Action} {a b : Shared bits}

theorem view_perform {location : Location bits} (spared : ¬action.Writes location) :
    (input.perform action a).view location = a.view location := by
  obtain ⟨kind, _⟩ := action
  cases kind <;> cases location <;>
    simp_all [Action.Writes, Action.Covers, perform, Shared.view, Memory.write, -BitVec.toNat_sub,
      -Nat.not_lt]

private theorem same_shared (same : ∀ location, a.view location = b.view location) : a = b := by
  obtain ⟨_, _, _⟩ := a
  obtain ⟨_, _, _⟩ := b
  congr
  · exact funext fun cell => BitVec.eq_of_toNat_eq (congrArg Prod.fst (same (.byte cell)))
  · exact congrArg Prod.snd (same .effects)
  · exact congrArg Prod.fst (same .calls)

variable (same : ∀ location, action.Touches location → a.view location = b.view location)
include same

theorem answer_congr : input.answer action a = input.answer action b := by
  obtain ⟨kind, operands⟩ := action
  cases kind
  case store => rfl
  case call | ret => rw [same_shared fun location => same location trivial]
  case load bytes volatile =>
    have read := Memory.read_congr (a := a.memory) (b := b.memory) fun cell inside =>
      BitVec.eq_of_toNat_eq (congrArg Prod.fst (same (.byte cell) inside))
    cases volatile
    · exact read
    · simp only [answer, read,
        show a.effects = b.effects from congrArg Prod.snd (same .effects rfl)]

theorem perform_congr {location : Location bits} (writes : action.Writes location) :
    (input.perform action a).view location = (input.perform action b).view location := by
  obtain ⟨kind, operands⟩ := action
  have own := same location writes.touches
  cases kind
  case call | ret => rw [same_shared fun location => same location trivial]
  all_goals cases location <;>
    simp_all [Action.Writes, Action.Covers, perform, Shared.view, Memory.write, -BitVec.toNat_sub]

end Input

/-- The actions and shared states of `run` are those that `input` makes of each other. -/
def Run.Obeys (run : Run bits) (input : Input bits) : Prop :=
  ∀ time, run.shared (time + 1) =
    (run.action time).elim (run.shared time) (input.perform · (run.shared time))

namespace Run

variable {input : Input bits} {run : Run bits} {location : Location bits} {done : Nat → Prop}
  {shared : Shared bits}

def Writes (run : Run bits) (time : Nat) (location : Location bits) : Prop :=
  ∃ action, run.action time = some action ∧ action.Writes location

/-- The action at `other` changes nothing that the one at `time` touches. -/
def Independent (run : Run bits) (time other : Nat) : Prop :=
  ∀ action location, run.action time = some action → action.Touches location →
    ¬run.Writes other location

theorem Obeys.stable (obeys : run.Obeys input) {start stop : Nat} (ordered : start ≤ stop)
    (spared : ∀ time, start ≤ time → time < stop → ¬run.Writes time location) :
    (run.shared stop).view location = (run.shared start).view location := by
  induction ordered with
  | refl => rfl
  | @step time ordered ih =>
    rw [← ih fun time _ _ => spared time ‹_› (by omega), obeys]
    cases made : run.action time with
    | none => rfl
    | some action =>
      exact input.view_perform fun writes => spared time ordered (by omega) ⟨_, made, writes⟩

theorem Obeys.effects_grow (obeys : run.Obeys input) {start stop : Nat} (ordered : start ≤ stop) :
    (run.shared start).effects <+: (run.shared stop).effects := by
  induction ordered with
  | refl => exact List.prefix_refl _
  | @step time _ ih =>
    refine ih.trans ?_
    rw [obeys]
    rcases run.action time with _ | ⟨kind, _⟩
    · exact List.prefix_refl _
    · cases kind <;> simp only [Option.elim, Input.perform] <;> (try split) <;> simp

/-- Each location of `shared` is as `run` has it at some time, before which are just those of its
writers that are `done`. -/
def Tracks (run : Run bits) (done : Nat → Prop) (shared : Shared bits) : Prop :=
  ∀ location, ∃ time, shared.view location = (run.shared time).view location ∧
    ∀ other, run.Writes other location → (done other ↔ other < time)

theorem Tracks.congr {done' : Nat → Prop} (tracks : run.Tracks done shared)
    (same : ∀ time location, run.Writes time location → (done' time ↔ done time)) :
    run.Tracks done' shared := fun location =>
  have ⟨time, view, order⟩ := tracks location
  ⟨time, view, fun other writes => (same other location writes).trans (order other writes)⟩

theorem Tracks.view (obeys : run.Obeys input) (tracks : run.Tracks done shared) {time : Nat}
    (order : ∀ other, run.Writes other location → (done other ↔ other < time)) :
    shared.view location = (run.shared time).view location := by
  obtain ⟨known, view, order'⟩ := tracks location
  have between other writes := (order other writes).symm.trans (order' other writes)
  rw [view]
  rcases Nat.le_total known time with ordered | ordered
  · exact (obeys.stable ordered fun other _ _ writes => by have := between other writes; omega).symm
  · exact obeys.stable ordered fun other _ _ writes => by have := between other writes; omega

/-- An action that is independent of all that it changes places with does what it does in `run`. -/
theorem Tracks.perform (obeys : run.Obeys input) (tracks : run.Tracks done shared) {time : Nat}
    {action : Action} (made : run.action time = some action)
    (crossed : ∀ other, (done other ↔ other < time) ∨ run.Independent time other) :
    input.answer action shared = input.answer action (run.shared time) ∧
      shared.calls = (run.shared time).calls ∧
      run.Tracks (fun other => other = time ∨ done other) (input.perform action shared) := by
  have order location (touches : action.Touches location) other
      (writes : run.Writes other location) :=
    (crossed other).resolve_right fun independent => independent _ _ made touches writes
  have same location touches := tracks.view obeys (order location touches)
  refine ⟨input.answer_congr same, congrArg Prod.fst (same .calls action.touches_calls), ?_⟩
  intro location
  by_cases writes : action.Writes location
  · refine ⟨time + 1, by rw [obeys, made]; exact input.perform_congr same writes, ?_⟩
    intro other theirs
    have := order location writes.touches other theirs
    grind
  · obtain ⟨known, view, order⟩ := tracks location
    refine ⟨known, (input.view_perform writes).trans view, fun other theirs => ?_⟩
    have : other ≠ time := by rintro rfl; obtain ⟨_, _, _⟩ := theirs; grind
    simpa [this] using order other theirs

end Run

end Pipeproof
