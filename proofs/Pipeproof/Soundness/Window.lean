import Pipeproof.Checker.Window
import Pipeproof.Soundness.Cursor
/-!
# A window is a stretch of BEFORE's run
-/
namespace Pipeproof

variable {bits : Nat}

/-- The two runs that the theorem is about. -/
structure Runs (bits : Nat) where
  before : Program bits
  after : Program bits
  input : Input bits
  junk : Nat → Nat
  keepsAliasTable : before.KeepsAliasTable input
  avoidsUnreachable : before.AvoidsUnreachable input

namespace Runs
variable (runs : Runs bits)
abbrev original := run runs.before runs.input zeros
abbrev pipelined := run runs.after runs.input runs.junk
abbrev beforeAt := runs.before.state runs.input zeros
abbrev afterAt := runs.after.state runs.input runs.junk
end Runs

/-- The two runs, seen from one passing of a cut. -/
structure Frame (bits : Nat) extends Runs bits where
  /-- BEFORE's time at the anchor. -/
  anchor : Nat
  /-- AFTER's at the cut. -/
  start : Nat
  ghost : Nat → BitVec 64

namespace Frame

def value (frame : Frame bits) : Place → Nat
  | .before step register => ((frame.beforeAt (frame.anchor + step)).registers register).toNat
  | .after register => ((frame.afterAt frame.start).registers register).toNat
  | .ghost index => (frame.ghost index).toNat

def answer (frame : Frame bits) (step : Nat) : Nat :=
  frame.before.answer frame.input (frame.beforeAt (frame.anchor + step))

/-- Each symbol has the value that it has in the runs. -/
def env (frame : Frame bits) : Env where
  functions := frame.input.functions
  symbol
    | .place place => frame.value place
    | .answer step => frame.answer step
    | .junk step => frame.junk (frame.start + step)

end Frame

def Claims.Hold (claims : Claims) (env : Env) : Prop := ∀ claim ∈ claims, claim.2.Holds env

structure Moment.Sound (moment : Moment) (frame : Frame bits) (step : Nat) : Prop where
  cursor : moment.cursor.Denotes frame.env (frame.beforeAt (frame.anchor + step))
  action : frame.original.action (frame.anchor + step) = moment.event.denote frame.env
  alignment : (frame.original.inst (frame.anchor + step)).alignment = moment.event.alignment
  answer : moment.answer.eval frame.env = frame.answer step % 2 ^ moment.event.width

structure Window.Sound (window : Window) (frame : Frame bits) : Prop where
  past : ∀ {step : Nat} {moment : Moment}, window.past[step]? = some moment →
    moment.Sound frame step
  front : window.front.Denotes frame.env (frame.beforeAt (frame.anchor + window.past.size))

theorem Event.denote_eq_some {event : Event} {env : Env} {action : Action}
    (made : event.denote env = some action) :
    action.kind = event.kind ∧ ∀ i, action.operands.getD i 0 = (event.operand i).eval env := by
  obtain ⟨-, ⟨⟩⟩ := Option.ite_none_right_eq_some.mp made
  refine ⟨rfl, fun i => ?_⟩
  simp only [Event.operand, List.getD_eq_getElem?_getD, List.getElem?_map]
  cases event.operands[i]? <;> rfl

theorem holds_disjoint {env : Env} {a b : Term} {m n : Nat}
    (holds : (disjoint bits a m b n).Holds env)
    (cell : BitVec bits) :
    ¬((cell - a.bits env bits).toNat < m ∧ (cell - b.bits env bits).toNat < n) := by
  have gap (x y : BitVec bits) :
      (x - y).toNat + y.toNat = x.toNat ∨ (x - y).toNat + y.toNat = x.toNat + 2 ^ bits := by
    have := y.isLt
    by_cases ordered : y ≤ x
    · rw [BitVec.toNat_sub_of_le ordered]; rw [BitVec.le_def] at ordered; omega
    · rw [BitVec.toNat_sub_of_lt (BitVec.not_le.mp ordered)]; rw [BitVec.le_def] at ordered; omega
  simp only [disjoint] at holds
  split at holds
  · next fits =>
    simp only [Term.holds_and, Term.holds_not] at holds
    simp only [Term.Holds, Term.eval_apply, Op.eval, Term.isSet_toNat, Relation.eval, Binary.eval,
      BitVec.ofNat_toNat, BitVec.setWidth_eq, Term.eval_const, BitVec.ult, decide_eq_true_eq]
          at holds
    rw [BitVec.toNat_ofNat, BitVec.toNat_ofNat, Nat.mod_eq_of_lt fits.1, Nat.mod_eq_of_lt fits.2]
        at holds
    unfold Term.bits
    generalize BitVec.ofNat bits (a.eval env) = x, BitVec.ofNat bits (b.eval env) = y at holds ⊢
    have := gap cell x; have := gap cell y; have := gap x y; have := gap y x
    have := (x - y).isLt; have := (y - x).isLt; have := (cell - x).isLt; have := (cell - y).isLt
    omega
  · simp at holds

namespace Window.Sound

variable {window : Window} {frame : Frame bits} (sound : window.Sound frame)
include sound

theorem cursorAt {step : Nat} {cursor : Cursor} (found : window.cursorAt step = some cursor) :
    cursor.Denotes frame.env (frame.beforeAt (frame.anchor + step)) := by
  unfold Window.cursorAt at found
  split at found
  · cases found; subst step; exact sound.front
  · obtain ⟨moment, listed, rfl⟩ := Option.map_eq_some_iff.mp found
    exact (sound.past listed).cursor

theorem read (step : Nat) (register : Register) :
    (window.read step register).eval frame.env = frame.value (.before step register) := by
  unfold Window.read
  split
  · exact (sound.cursorAt ‹_›).store register
  · exact BitVec.toNat_mod_cancel _

theorem isInert {step : Nat} (inert : window.isInert step = true) (location : Location bits) :
    ¬frame.original.Writes (frame.anchor + step) location := by
  obtain ⟨moment, found, inert⟩ := (Option.any_eq_true ..).mp inert
  rintro ⟨⟨kind, _⟩, made, writes⟩
  rw [← (Event.denote_eq_some ((sound.past found).action ▸ made)).1] at inert
  cases kind <;> cases location <;> simp_all [Kind.isInert, Action.Writes]

theorem push {taken : Bool} {answer : Term}
    (goes : (window.front.goes taken (frame.before.inst window.front.pc)).Holds frame.env)
    (answerIs : answer.eval frame.env = frame.answer window.past.size %
      2 ^ (window.front.event (frame.before.inst window.front.pc)).width) :
    (window.push frame.before taken answer).Sound frame where
  past {step moment} found := by
    simp only [Window.push, Array.getElem?_push] at found
    split at found
    · cases found; subst step
      exact ⟨sound.front, (sound.front.event rfl).symm,
        by rw [Cursor.alignment_event, sound.front.pc]; rfl, answerIs⟩
    · exact sound.past found
  front := by
    simp only [Window.push, Array.size_push]
    exact sound.front.advance rfl goes (fun _ _ => rfl) answerIs

theorem extend {taken : Bool}
    (goes : (window.front.goes taken (frame.before.inst window.front.pc)).Holds frame.env) :
    (window.extend frame.before taken).Sound frame :=
  sound.push goes (by cases frame.before.inst window.front.pc <;> rfl)

theorem promises {i j : Nat} (promised : window.promises frame.before i j = true) {a b : Action}
    (first : frame.original.action (frame.anchor + i) = some a)
    (second : frame.original.action (frame.anchor + j) = some b) (cell : BitVec bits) :
    ¬(a.Covers cell ∧ b.Covers cell) := by
  simp only [Window.promises, Bool.and_eq_true, Option.any_eq_true, List.any_eq_true,
    Option.all_eq_true, List.all_eq_true, decide_eq_true_eq, beq_iff_eq, bne_iff_ne] at promised
  obtain ⟨ordered, x, atI, y, atJ, promise, listed, later, inScope⟩ := promised
  rw [(sound.cursorAt atI).pc] at listed
  refine frame.keepsAliasTable _ _ (by omega) promise listed
    (later.trans (sound.cursorAt atJ).pc) ?_
    a first b second cell
  intro time _ _ scope
  obtain ⟨step, rfl⟩ := Nat.exists_eq_add_of_le (show frame.anchor ≤ time by omega)
  obtain ⟨z, atStep, differs⟩ := inScope _ scope step (List.mem_range'_1.mpr (by omega))
  exact differs (sound.cursorAt atStep).pc

theorem independent {step other : Nat}
    (holds : (window.independent frame.before step other).Holds frame.env) :
    frame.original.Independent (frame.anchor + step) (frame.anchor + other) := by
  rintro a location first touches ⟨b, second, writes⟩
  unfold Window.independent at holds
  split at holds
  case h_2 => simp at holds
  next ours theirs atStep atOther =>
  obtain ⟨ourKind, ourOperands⟩ := Event.denote_eq_some ((sound.past atStep).action ▸ first)
  obtain ⟨theirKind, theirOperands⟩ := Event.denote_eq_some ((sound.past atOther).action ▸ second)
  have apart {m n : Nat} {v w : Bool} (isAccess : a.kind = .load m v ∨ a.kind = .store m v)
      (isStore : b.kind = .store n w)
      (holds : Term.Holds (if v && w then .ofBool false
        else if window.promises frame.before step other || window.promises frame.before other step
        then .ofBool true
        else disjoint bits (ours.event.operand 0) m (theirs.event.operand 0) n) frame.env) :
          False := by
    split at holds
    · simp at holds
    cases location with
    | calls => simp [Action.Writes, isStore] at writes
    | effects =>
      simp only [Action.Writes, isStore] at writes
      rcases isAccess with kind | kind <;> simp only [Action.Touches, kind] at touches <;> grind
    | byte cell =>
      have covered : a.Covers cell ∧ b.Covers cell := by
        simp only [Action.Writes, isStore] at writes
        rcases isAccess with kind | kind <;> simp only [Action.Touches, kind] at touches <;>
          exact ⟨touches, writes⟩
      split at holds
      · rcases Bool.or_eq_true_iff.mp ‹_› with promised | promised
        · exact sound.promises promised first second cell covered
        · exact sound.promises promised second first cell covered.symm
      · apply holds_disjoint holds cell
        rcases isAccess with kind | kind <;>
          simpa only [Action.Covers, kind, isStore, Action.address, ourOperands, theirOperands]
            using covered
  rw [← ourKind, ← theirKind] at holds
  split at holds
  case h_4 x y => exact apart (.inl x) y holds
  case h_5 x y => exact apart (.inr x) y holds
  case h_6 => simp at holds
  all_goals
    clear apart holds ourOperands theirOperands first second ourKind theirKind
    cases location <;> simp [Action.Writes, Action.Touches, *] at touches writes

omit sound in
/-- What `Moment.left` gives is in memory once the access has run. -/
theorem _root_.Pipeproof.Moment.Sound.left {moment : Moment} {step bytes : Nat} {value : Term}
    (sound : moment.Sound frame step) (found : moment.left bytes = some value)
    (fits : bytes < 2 ^ bits) (runs : moment.event.guard.Holds frame.env) :
    value.eval frame.env = (frame.original.shared (frame.anchor + step + 1)).memory.read
      ((moment.event.operand 0).bits frame.env bits) bytes := by
  obtain ⟨action, made⟩ : ∃ action, moment.event.denote frame.env = some action := ⟨_, if_pos runs⟩
  obtain ⟨kind, operands⟩ := Event.denote_eq_some made
  rw [← sound.action] at made
  rw [run_obeys, made, Term.bits, ← operands, ← Action.address, Option.elim]
  unfold Moment.left at found
  rw [← kind] at found
  split at found
  · next isLoad =>
    cases found
    rw [sound.answer, Frame.answer, Program.answer, show frame.before.action _ _ = _ from made]
    simp only [Option.elim, Input.answer, Input.perform, isLoad.1]
    refine Nat.mod_eq_of_lt (Nat.lt_of_lt_of_le (Memory.read_lt ..) ?_)
    exact Nat.pow_mul 2 8 bytes ▸ Nat.pow_le_pow_right (by decide) isLoad.2
  · obtain ⟨isStore, ⟨⟩⟩ := Option.ite_none_right_eq_some.mp found
    simp only [Input.perform, isStore, Term.eval_clip, Nat.pow_mul, operands,
      Memory.read_write _ _ _ fits _ (Nat.le_refl _)]

theorem reloaded {source step : Nat} {answer : Term} {claims : Claims}
    (found : window.reloaded frame.before source step = some (answer, claims))
    (hold : claims.Hold frame.env) :
    ∃ ours, window.past[step]? = some ours ∧
      answer.eval frame.env = frame.answer step % 2 ^ ours.event.width := by
  simp only [Window.reloaded, Option.bind_eq_bind, Option.bind_eq_some_iff] at found
  obtain ⟨ours, atStep, theirs, atSource, found⟩ := found
  refine ⟨ours, atStep, ?_⟩
  split at found
  case h_2 => cases found
  next bytes isLoad =>
  obtain ⟨value, left, result⟩ := Option.bind_eq_some_iff.mp found
  obtain ⟨⟨ordered, fits⟩, ⟨⟩⟩ := Option.ite_none_right_eq_some.mp result
  clear found result
  simp only [Claims.Hold, List.forall_mem_cons, List.forall_mem_map, Term.holds_equal] at hold
  obtain ⟨sameAddress, guarded, apart⟩ := hold
  have made := (sound.past atStep).action
  have answerOf step : frame.answer step = (frame.original.action (frame.anchor + step)).elim 0
    (frame.input.answer · (frame.original.shared (frame.anchor + step))) := rfl
  by_cases runs : isSet (ours.event.guard.eval frame.env) = true
  · have sourceRuns : theirs.event.guard.Holds frame.env := by
      split at guarded
      · next same => rw [same]; exact runs
      · simpa [show ours.event.guard.Holds frame.env from runs] using guarded
    obtain ⟨action, denotes⟩ : ∃ it, ours.event.denote frame.env = some it := ⟨_, if_pos runs⟩
    obtain ⟨kind, operands⟩ := Event.denote_eq_some denotes
    rw [denotes] at made
    suffices value.eval frame.env = frame.answer step by split <;> simp [Op.eval, runs, this]
    rw [(sound.past atSource).left left fits sourceRuns, answerOf, made, Term.bits, ← sameAddress,
      ← operands, ← Action.address]
    simp only [Option.elim, Input.answer, kind, isLoad]
    refine Memory.read_congr fun cell inside => BitVec.eq_of_toNat_eq (Eq.symm ?_)
    have obeys := run_obeys frame.before frame.input zeros
    refine congrArg Prod.fst (obeys.stable (location := .byte cell) (by omega) ?_)
    intro time _ _
    obtain ⟨other, rfl⟩ := Nat.exists_eq_add_of_le (show frame.anchor ≤ time by omega)
    refine sound.independent (apart other (List.mem_range'_1.mpr (by omega))) action _ made ?_
    simpa only [Action.Touches, Action.Covers, kind, isLoad] using inside
  · rw [answerOf, made, Event.denote, if_neg runs]
    split
    · next masked =>
      obtain rfl : theirs.answer = value := by grind [Moment.left]
      rw [Term.eval_clip, (sound.past atSource).answer, answerOf, (sound.past atSource).action,
        Event.denote, masked.2, if_neg runs]
      simp
    · simp [Op.eval, runs]

end Window.Sound

end Pipeproof
