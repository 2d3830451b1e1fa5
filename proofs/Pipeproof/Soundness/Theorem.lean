import Pipeproof.Checker.Accept
import Pipeproof.Soundness.Path
/-!
# What `accept` accepts is right

From each cut, AFTER comes to another. AFTER has moved on by then, and so has the anchor unless the
rank has fallen. So there are cuts past any time of either run, and at each AFTER has done all that
is before the anchor, and nothing that BEFORE does not.
-/
namespace Pipeproof

variable {bits : Nat} {frame : Frame bits} {path : Path} {certificate : Certificate}
  {source : Invariant}

def Goal.Valid (goal : Goal) : Prop :=
  ∀ env, (∀ fact ∈ goal.facts, fact.Holds env) → (∀ fact ∈ goal.extras, fact.Holds env) →
    goal.claim.Holds env

def AllValid (goals : List Goal) : Prop := ∀ goal ∈ goals, goal.Valid

/-- If the goals are valid, the claims hold, and the path stays sound if it then was. -/
theorem Path.owe_sound {pc : Nat} {goals : List Goal} {claims : Claims} {env : Env}
    (valid : AllValid (path.owe pc goals claims).2) :
    AllValid goals ∧ ((∀ fact ∈ path.facts, fact.Holds env) →
      (∀ fact ∈ path.extras, fact.Holds env) → claims.Hold env) := by
  fun_induction Path.owe path pc goals claims
  case case1 => exact ⟨valid, fun _ _ => nofun⟩
  case case2 known ih =>
    obtain ⟨earlier, later⟩ := ih valid
    refine ⟨earlier, fun facts extras => List.forall_mem_cons.mpr ⟨?_, later facts extras⟩⟩
    rcases known with rfl | known | known
    · rfl
    · exact facts _ known
    · exact extras _ known
  case case3 ih =>
    obtain ⟨own, others⟩ := List.forall_mem_cons.mp (ih valid).1
    refine ⟨others, fun facts extras => ?_⟩
    have holds := own env facts extras
    have later := (ih valid).2 facts (List.forall_mem_cons.mpr ⟨holds, extras⟩)
    exact List.forall_mem_cons.mpr ⟨holds, later⟩

theorem Path.Sound.owe {pc : Nat} {goals : List Goal} {claims : Claims} (sound : path.Sound frame)
    (hold : claims.Hold frame.env) : (path.owe pc goals claims).1.Sound frame := by
  fun_induction Path.owe path pc goals claims
  case case1 => exact sound
  case case2 ih => exact ih sound (List.forall_mem_cons.mp hold).2
  case case3 ih =>
    exact ih (sound.note (hold _ List.mem_cons_self)) (List.forall_mem_cons.mp hold).2

/-- A move that makes claims adds no fact, so they do not rest on themselves. -/
theorem Path.take_adds_no_fact (before after : Program bits) (move : Move) :
    (path.take before after source move).2 = [] ∨
      (path.take before after source move).1.facts = path.facts ∧
      (path.take before after source move).1.extras = path.extras := by
  cases move <;> simp only [Path.take] <;> (try split) <;> simp [Path.advance]

theorem Path.takeAll_sound (holds : source.Holds frame) {goals : List Goal} (moves : List Move)
    (valid : AllValid (path.takeAll frame.before frame.after source goals moves).2) :
    AllValid goals ∧
      (path.Sound frame →
        (path.takeAll frame.before frame.after source goals moves).1.Sound frame) := by
  induction moves generalizing path goals with
  | nil => exact ⟨valid, id⟩
  | cons move rest ih =>
    obtain ⟨owed, later⟩ := ih valid
    obtain ⟨earlier, claimed⟩ := Path.owe_sound (env := frame.env) owed
    refine ⟨earlier, fun sound => ?_⟩
    have hold : (path.take frame.before frame.after source move).2.Hold frame.env := by
      rcases path.take_adds_no_fact frame.before frame.after move with none | ⟨facts, extras⟩
      · rw [none]; nofun
      · exact claimed (fun _ member => sound.facts _ (facts ▸ member))
          fun _ member => sound.extras _ (extras ▸ member)
    exact later ((sound.take holds move hold).owe hold)

/-- The runs are at a cut of `certificate`, with this rank, at these times. -/
def Runs.AtCut (runs : Runs bits) (certificate : Certificate) (anchor start rank : Nat) : Prop :=
  ∃ cut ∈ certificate, ∃ ghost, cut.1.rank = rank ∧ cut.1.Holds ⟨runs, anchor, start, ghost⟩

theorem Paths.goals_sound (holds : source.Holds frame) (paths : Paths) (sound : path.Sound frame)
    (valid : AllValid (paths.goals frame.before frame.after certificate source path)) :
    ∃ anchor start rank, frame.AtCut certificate anchor start rank ∧ frame.start < start ∧
      (frame.anchor < anchor ∨ frame.anchor = anchor ∧ rank < source.rank) := by
  have owed {path : Path} {claims} (sound : path.Sound frame)
      (valid : AllValid (Paths.goals.owed path claims)) : claims.Hold frame.env :=
    (Path.owe_sound fun goal member => valid goal (List.mem_reverse.mpr member)).2
      sound.facts sound.extras
  induction paths generalizing path with
  | moves moves rest ih =>
    obtain ⟨first, later⟩ := List.forall_mem_append.mp valid
    have := Path.takeAll_sound holds moves fun goal member =>
        first goal (List.mem_reverse.mpr member)
    exact ih (this.2 sound) later
  | split ifSet ifClear set clear =>
    obtain ⟨first, second⟩ := List.forall_mem_append.mp valid
    by_cases isSet : (path.question frame.after).Holds frame.env
    · exact set (sound.assume isSet) first
    · exact clear (sound.assume ((Term.holds_not ..).mpr isSet)) second
  | arrive cut shift ghosts =>
    rw [Paths.goals] at valid
    split at valid
    · next found =>
      obtain ⟨next, moved, progress⟩ := sound.arrive (owed sound valid)
      exact ⟨frame.anchor + shift, frame.start + path.clock, _,
        ⟨_, List.mem_of_getElem? found, _, rfl, next⟩, by omega, by dsimp only; omega⟩
    · simpa [Claims.Hold, require] using owed sound valid
  | infeasible => simpa [Claims.Hold, require] using owed sound valid
  | undefined =>
    have stuck := owed sound valid _ List.mem_cons_self
    rw [require, Term.holds_ofBool, sound.window.front.pc, Inst.isUnreachable.eq_def] at stuck
    split at stuck
    · exact (frame.avoidsUnreachable _ ‹_›).elim
    · cases stuck

namespace Runs

variable {runs : Runs bits}

/-- There are cuts past any time of either run. -/
theorem cuts_go_on (entry : certificate.head?.any (·.1.isEntry) = true)
    (valid : AllValid (goals runs.before runs.after certificate)) (time : Nat) :
    ∃ anchor start rank, runs.AtCut certificate anchor start rank ∧ time ≤ anchor ∧
      time ≤ start := by
  have advance rank : ∀ anchor start, runs.AtCut certificate anchor start rank →
      ∃ anchor' start' rank', runs.AtCut certificate anchor' start' rank' ∧
        anchor < anchor' ∧ start < start' := by
    induction rank using Nat.strongRecOn with | _ rank ih =>
    rintro anchor start ⟨cut, member, ghost, rfl, holds⟩
    obtain ⟨anchor', start', rank', next, moved, progress⟩ := cut.2.goals_sound holds holds.start
      fun goal listed => valid goal (List.mem_flatMap.mpr ⟨cut, member, listed⟩)
    rcases progress with progress | ⟨rfl, lower⟩
    · exact ⟨_, _, _, next, progress, moved⟩
    · obtain ⟨_, _, _, last, progress, further⟩ := ih rank' lower _ _ next
      exact ⟨_, _, _, last, progress, Nat.lt_trans moved further⟩
  induction time with
  | zero =>
    obtain ⟨cut, first, entry⟩ := (Option.any_eq_true ..).mp entry
    simp only [Invariant.isEntry, decide_eq_true_eq, Array.isEmpty_iff] at entry
    obtain ⟨pc, anchor, done, equations, conditions⟩ := entry
    exact ⟨0, 0, _, ⟨cut, List.mem_of_head? first, fun _ => 0, rfl, pc, anchor, by simp [equations],
      by simp [conditions], fun _ => ⟨0, rfl, by simp [doneAt, done]⟩, nofun⟩, by omega, by omega⟩
  | succ time ih =>
    obtain ⟨_, _, _, cut, _, _⟩ := ih
    obtain ⟨_, _, _, next, _, _⟩ := advance _ _ _ cut
    exact ⟨_, _, _, next, by omega, by omega⟩

/-- At a cut, AFTER has shown the effects that BEFORE has at some time from the anchor on. -/
theorem AtCut.effects {anchor start rank : Nat} (cut : runs.AtCut certificate anchor start rank) :
    ∃ time, anchor ≤ time ∧
      (runs.pipelined.shared start).effects = (runs.original.shared time).effects := by
  obtain ⟨_, -, _, -, holds⟩ := cut
  obtain ⟨time, -, order⟩ := holds.shared .effects
  refine ⟨max anchor time, by omega, congrArg Prod.snd
    (holds.shared.view (location := .effects) (run_obeys _ _ _) fun other writes => ?_)⟩
  have := order other writes
  grind [doneAt]

theorem agree (entry : certificate.head?.any (·.1.isEntry) = true)
    (valid : AllValid (goals runs.before runs.after certificate)) :
    Agree runs.original runs.pipelined := by
  have allows time : runs.Allows time :=
    have ⟨_, _, _, ⟨_, _, _, _, holds⟩, _, late⟩ := cuts_go_on entry valid (time + 1)
    holds.history time late
  have meet time : ∃ theirs ours, time ≤ theirs ∧ time ≤ ours ∧
      (runs.pipelined.shared ours).effects = (runs.original.shared theirs).effects :=
    have ⟨_, _, _, cut, _, late⟩ := cuts_go_on entry valid time
    have ⟨theirs, _, same⟩ := cut.effects
    ⟨theirs, _, by omega, late, same⟩
  have effects effects : runs.original.Shows effects ↔ runs.pipelined.Shows effects := by
    constructor <;> rintro ⟨time, shown⟩ <;> obtain ⟨theirs, ours, late, late', same⟩ := meet time
    · exact ⟨ours, same ▸ shown.trans ((run_obeys _ _ _).effects_grow late)⟩
    · exact ⟨theirs, same ▸ shown.trans ((run_obeys _ _ _).effects_grow late')⟩
  refine ⟨fun results memory => ?_, effects, ?_, fun time => (allows time).1⟩
  · constructor <;> rintro ⟨time, returned⟩
    · exact ((effects _).mp ⟨time, List.prefix_refl _⟩).imp fun _ shown => shown.subset returned
    · exact ((effects _).mpr ⟨time, List.prefix_refl _⟩).imp fun _ shown => shown.subset returned
  · rintro action _ alignment ⟨time, made, rfl, aligned⟩
    obtain ⟨theirs, made, calls, stricter⟩ := (allows time).2 action made
    exact ⟨theirs, made, calls, Nat.le_trans aligned stricter⟩

end Runs

theorem accept_sound {before after : Program bits} {certificate : Certificate}
    {lemmas : List Lemma} :
    accept before after certificate lemmas = true →
    ∀ input junk, before.KeepsAliasTable input → before.AvoidsUnreachable input →
      Agree (run before input zeros) (run after input junk) := by
  intro accepted input junk keeps avoids
  simp only [accept, Bool.and_eq_true, List.all_eq_true, List.any_eq_true, Lemma.settles,
    decide_eq_true_eq] at accepted
  obtain ⟨⟨entry, settled⟩, checked⟩ := accepted
  refine Runs.agree (runs := ⟨before, after, input, junk, keeps, avoids⟩) entry ?_
  intro goal member env facts extras
  obtain ⟨lemma, listed, claimed, given⟩ := settled goal member
  exact Lemma.check_sound (checked lemma listed) env
    (fun fact member => (given fact member).elim (facts fact) (extras fact)) _ claimed

end Pipeproof
