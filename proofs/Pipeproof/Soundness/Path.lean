import Pipeproof.Checker.Path
import Pipeproof.Soundness.Window
/-!
# Each move keeps a path true to the runs, and an arrival establishes an invariant
-/
namespace Pipeproof

variable {bits : Nat}

/-- AFTER's step at `time` is defined, and any action in it is one of BEFORE's. -/
def Runs.Allows (runs : Runs bits) (time : Nat) : Prop :=
  runs.pipelined.inst time ≠ .unreachable ∧
    ∀ action, runs.pipelined.action time = some action → runs.original.Does action
      (runs.pipelined.shared time).calls (runs.pipelined.inst time).alignment

/-- All that is before the anchor, and these steps from it. -/
def doneAt (anchor : Nat) (steps : List Nat) (time : Nat) : Prop :=
  time < anchor ∨ time - anchor ∈ steps

structure Invariant.Holds (invariant : Invariant) (frame : Frame bits) : Prop where
  pc : invariant.pc = (frame.afterAt frame.start).pc
  anchor : invariant.anchor = (frame.beforeAt frame.anchor).pc
  equations : ∀ equation ∈ invariant.equations,
    equation.2.eval frame.input.functions frame.value = frame.value equation.1
  conditions : ∀ condition ∈ invariant.conditions,
    isSet (condition.eval frame.input.functions frame.value) = true
  shared : frame.original.Tracks (doneAt frame.anchor invariant.done)
    (frame.pipelined.shared frame.start)
  history : ∀ time < frame.start, frame.Allows time

structure Path.Sound (path : Path) (frame : Frame bits) : Prop where
  window : path.window.Sound frame
  cursor : path.cursor.Denotes frame.env (frame.afterAt (frame.start + path.clock))
  shared : frame.original.Tracks (doneAt frame.anchor path.done)
    (frame.pipelined.shared (frame.start + path.clock))
  history : ∀ time < frame.start + path.clock, frame.Allows time
  facts : ∀ fact ∈ path.facts, fact.Holds frame.env
  extras : ∀ fact ∈ path.extras, fact.Holds frame.env

variable {path : Path} {frame : Frame bits} {invariant : Invariant}

theorem Invariant.Holds.start (holds : invariant.Holds frame) :
    (Path.start invariant).Sound frame where
  window := ⟨by simp [Path.start], holds.anchor, fun _ => by
    rw [Path.start, Store.read_empty]; exact BitVec.toNat_mod_cancel _⟩
  cursor := ⟨holds.pc, fun _ => by
    rw [Path.start, Store.read_empty]; exact BitVec.toNat_mod_cancel _⟩
  shared := holds.shared
  history := holds.history
  facts := nofun
  extras := nofun

theorem Event.matches_sound {ours theirs : Event} {env : Env}
    (hold : (ours.matches theirs).Hold env) :
    ours.denote env = theirs.denote env ∧ ours.alignment ≤ theirs.alignment ∧
      ours.width = theirs.width := by
  simp only [Event.matches, Claims.Hold, List.forall_mem_cons, require, Term.holds_ofBool,
    decide_eq_true_eq, Term.holds_equal] at hold
  obtain ⟨⟨kind, alignment, width, length⟩, guard, operands⟩ := hold
  refine ⟨?_, alignment, width⟩
  suffices ours.operands.map (·.eval env) = theirs.operands.map (·.eval env) by
    simp only [Event.denote, kind, guard, this]
  refine List.ext_getElem (by simpa) fun i inside _ => ?_
  have same := operands _ (List.getElem_mem (n := i) (by simp at inside ⊢; omega))
  rw [List.getElem_zipWith] at same
  simpa using same

namespace Path.Sound

variable (sound : path.Sound frame)
include sound

theorem read (place : Place) : (path.read place).eval frame.env = frame.value place := by
  cases place with
  | before => exact sound.window.read ..
  | ghost => exact BitVec.toNat_mod_cancel _
  | after register =>
    rw [Path.read]
    split
    · next fresh => rw [sound.cursor.store, fresh]; rfl
    · exact BitVec.toNat_mod_cancel _

theorem toTerm (e : Expr Place) :
    (e.toTerm path.read).eval frame.env = e.eval frame.input.functions frame.value :=
  Expr.eval_toTerm sound.read e

theorem assume {condition : Term} (holds : condition.Holds frame.env) :
    (path.assume condition).Sound frame :=
  { sound with
    facts := List.forall_mem_append.mpr ⟨Term.holds_conjuncts _ _ _ (by simpa), sound.facts⟩ }

theorem note {fact : Term} (holds : fact.Holds frame.env) :
    Path.Sound { path with extras := fact :: path.extras } frame :=
  { sound with extras := List.forall_mem_cons.mpr ⟨holds, sound.extras⟩ }

theorem define {value : Term} {place : Place} (same : value.eval frame.env = frame.value place) :
    (path.define value place).Sound frame := by
  fun_cases Path.define path value place
  case case1 =>
    exact { sound with
      window := ⟨sound.window.past, sound.window.front.pc, sound.window.front.store.define same⟩ }
  case case3 fresh =>
    exact { sound with
      cursor := ⟨sound.cursor.pc, sound.cursor.store.define (by rw [same, fresh]; rfl)⟩ }
  all_goals exact sound

/-- What `run` and `perform` have in common. -/
theorem advance {taken : Bool} {answer : Term} {done : List Nat}
    (goes : (path.cursor.goes taken (frame.after.inst path.cursor.pc)).Holds frame.env)
    (answerIs : answer.eval frame.env =
      frame.after.answer frame.input (frame.afterAt (frame.start + path.clock)) %
        2 ^ (path.cursor.event (frame.after.inst path.cursor.pc)).width)
    (shared : frame.original.Tracks (doneAt frame.anchor done)
      (frame.pipelined.shared (frame.start + path.clock + 1)))
    (allowed : ∀ action, frame.pipelined.action (frame.start + path.clock) = some action →
      frame.original.Does action (frame.pipelined.shared (frame.start + path.clock)).calls
        (frame.after.inst path.cursor.pc).alignment) :
    Path.Sound { path.advance frame.after taken answer with done } frame :=
  { sound with
    cursor := sound.cursor.advance rfl goes
      (fun _ inst => by rw [inst]; exact Nat.mod_mod ..) answerIs
    shared
    history := fun time early => by
      rcases Nat.lt_succ_iff_lt_or_eq.mp early with early | rfl
      · exact sound.history time early
      · rw [sound.cursor.pc] at goes allowed
        refine ⟨fun inst => ?_, allowed⟩
        rw [show frame.after.inst (frame.afterAt (frame.start + path.clock)).pc = _ from inst]
            at goes
        simp [Cursor.goes] at goes }

theorem action : frame.pipelined.action (frame.start + path.clock) =
    (path.cursor.event (frame.after.inst path.cursor.pc)).denote frame.env :=
  (sound.cursor.event rfl).symm

theorem run {taken : Bool}
    (goes : (path.cursor.goes taken (frame.after.inst path.cursor.pc)).Holds frame.env)
    (silent : ¬(path.cursor.event (frame.after.inst path.cursor.pc)).guard.Holds frame.env) :
    (path.advance frame.after taken (.const 0)).Sound frame := by
  have idle := sound.action.trans (if_neg silent)
  refine sound.advance (done := path.done) goes ?_ ?_ (by simp [idle])
  · simp [Program.answer, show frame.after.action _ _ = _ from idle]
  · rw [run_obeys, idle]; exact sound.shared

theorem crossed {step : Nat}
    (apart : ∀ other ∈ path.crossed step,
      (path.window.independent frame.before step other).Holds frame.env) (time : Nat) :
    (doneAt frame.anchor path.done time ↔ time < frame.anchor + step) ∨
      frame.original.Independent (frame.anchor + step) time := by
  by_cases early : time < frame.anchor
  · exact .inl (by grind [doneAt])
  obtain ⟨other, rfl⟩ := Nat.exists_eq_add_of_le (Nat.le_of_not_lt early)
  by_cases listed : other ∈ path.crossed step
  · exact .inr (sound.window.independent (apart other listed))
  by_cases inert : path.window.isInert other = true
  · exact .inr fun _ location _ _ => sound.window.isInert inert location
  · simp only [doneAt, Nat.add_sub_cancel_left]
    exact .inl (by grind [Path.crossed])

theorem perform {step : Nat} {moment : Moment} (found : path.window.past[step]? = some moment)
    (goes : (path.cursor.goes true (frame.after.inst path.cursor.pc)).Holds frame.env)
    (same :
      ((path.cursor.event (frame.after.inst path.cursor.pc)).matches moment.event).Hold frame.env)
    (apart : ∀ other ∈ path.crossed step,
      (path.window.independent frame.before step other).Holds frame.env) :
    Path.Sound { path.advance frame.after true moment.answer with
      done := if path.window.isInert step then path.done else step :: path.done } frame := by
  obtain ⟨same, alignment, width⟩ := Event.matches_sound same
  have theirs := sound.window.past found
  rw [← sound.action, ← theirs.action] at same
  rw [Cursor.alignment_event, ← theirs.alignment] at alignment
  have marked {shared} (tracks : frame.original.Tracks
      (fun time => time = frame.anchor + step ∨ doneAt frame.anchor path.done time) shared) :
      frame.original.Tracks (doneAt frame.anchor
        (if path.window.isInert step then path.done else step :: path.done)) shared := by
    refine tracks.congr fun time location writes => ?_
    split
    · have := sound.window.isInert ‹_› location; grind
    · grind [doneAt]
  have answers := theirs.answer
  rw [Frame.answer, Program.answer, ← width] at answers
  cases made : frame.original.action (frame.anchor + step) with
  | none =>
    rw [made] at same
    rw [show frame.before.action _ _ = _ from made] at answers
    refine sound.advance goes ?_ (marked ?_) (by simp [same])
    · rw [Program.answer, show frame.after.action _ _ = _ from same]; exact answers
    · rw [run_obeys, same]
      exact sound.shared.congr fun time _ ⟨_, _, _⟩ => by grind
  | some action =>
    rw [made] at same
    rw [show frame.before.action _ _ = _ from made] at answers
    obtain ⟨answer, calls, tracks⟩ :=
      sound.shared.perform (run_obeys _ _ _) made (sound.crossed apart)
    refine sound.advance goes ?_ (marked ?_) ?_
    · rw [Program.answer, show frame.after.action _ _ = _ from same, answers]
      exact congrArg (· % _) answer.symm
    · rw [run_obeys, same]; exact tracks
    · rw [same]; rintro _ ⟨⟩; exact ⟨_, made, calls.symm, alignment⟩

theorem take (holds : invariant.Holds frame) (move : Move)
    (hold : (path.take frame.before frame.after invariant move).2.Hold frame.env) :
    (path.take frame.before frame.after invariant move).1.Sound frame := by
  revert hold
  cases move <;> simp only [Path.take] <;> (try split) <;> intro hold
  any_goals with_reducible exact sound
  · next found =>
    exact sound.define ((sound.toTerm _).trans (holds.equations _ (Array.mem_of_getElem? found)))
  · next found =>
    refine sound.note ?_
    rw [Term.holds_equal, sound.read, sound.toTerm, holds.equations _ (Array.mem_of_getElem? found)]
  · next found =>
    refine sound.assume ?_
    rw [Term.Holds, sound.toTerm, holds.conditions _ (Array.mem_of_getElem? found)]
  · exact { sound with window := sound.window.extend (hold _ List.mem_cons_self) }
  · next found =>
    obtain ⟨goes, hold⟩ := List.forall_mem_cons.mp hold
    obtain ⟨ours, last, answer⟩ := (sound.window.extend goes).reloaded found hold
    simp only [Window.extend, Window.push, Array.getElem?_push_size] at last
    cases last
    exact { sound with window := sound.window.push goes answer }
  · simp only [Claims.Hold, List.forall_mem_cons, Term.holds_not] at hold
    exact sound.run hold.1 hold.2.1
  · next found =>
    simp only [Claims.Hold, List.forall_mem_cons, List.forall_mem_append, List.forall_mem_map]
        at hold
    exact sound.perform found hold.1.1 hold.1.2 hold.2

/-- The frame at the next cut. -/
def _root_.Pipeproof.Frame.next (frame : Frame bits) (path : Path) (shift : Nat)
    (ghosts : List (Expr Place)) : Frame bits :=
  { frame with
    anchor := frame.anchor + shift
    start := frame.start + path.clock
    ghost := fun index => ((ghosts.getD index (.const 0)).toTerm path.read).bits frame.env 64 }

theorem arrive {source target : Invariant} {shift : Nat} {ghosts : List (Expr Place)}
    (hold : (path.arrive source target shift ghosts).Hold frame.env) :
    target.Holds (frame.next path shift ghosts) ∧ 0 < path.clock ∧
      (0 < shift ∨ target.rank < source.rank) := by
  have read place : (path.readNext shift ghosts place).eval frame.env =
      (frame.next path shift ghosts).value place := by
    cases place with
    | before => rw [Path.readNext, sound.window.read, Frame.value, ← Nat.add_assoc]; rfl
    | after => exact sound.cursor.store _
    | ghost => exact Term.eval_clip ..
  simp only [Path.arrive, Claims.Hold, List.forall_mem_cons, List.forall_mem_append,
    List.forall_mem_map, require, Term.holds_ofBool, decide_eq_true_eq, Term.holds_equal,
    Option.any_eq_true, Array.mem_toList_iff, read, Expr.eval_toTerm read] at hold
  obtain ⟨⟨⟨pc, moved, ⟨cursor, found, anchor⟩, progress⟩, ⟨finished, kept, listed⟩, conditions⟩,
    equations⟩ := hold
  refine ⟨⟨pc ▸ sound.cursor.pc, anchor ▸ (sound.window.cursorAt found).pc,
    fun equation member => (equations equation member).symm, fun condition member => ?_, ?_,
    sound.history⟩, moved, progress⟩
  · have := conditions condition member
    rwa [Term.Holds, Expr.eval_toTerm read] at this
  · refine sound.shared.congr fun time location writes => ?_
    by_cases early : time < frame.anchor
    · grind [doneAt, Frame.next]
    obtain ⟨step, rfl⟩ := Nat.exists_eq_add_of_le (Nat.le_of_not_lt early)
    have active := mt (sound.window.isInert (step := step) · location) (not_not_intro writes)
    simp only [doneAt, Frame.next, Nat.add_sub_cancel_left, Nat.add_sub_add_left]
    have := finished step; have := kept step; have := listed (step - shift)
    grind

end Path.Sound

end Pipeproof
