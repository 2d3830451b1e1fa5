/-!
# Modulo variable expansion: the control flow

A schedule has `stages` stages (S), and the kernel has `unroll` copies (U). `left` counts the
iterations that are not yet started, of `trips` in all (N).

```text
check:     left > S + U - 2 ? prolog : preheader
prolog:    starts S - 1 iterations
kernel:    U copies;  left > U - 1 ? kernel : epilog
epilog:    finishes S - 1 iterations;  left > 0 ? preheader : exit
original:  the untouched loop, which runs at least once
```

`blocks` runs this. Only its branches look at `left`: a block does its work whether or not those
iterations exist, as real code does. The proof finds a closed form, in which round `t` runs stage
`s` of iteration `t - s` for each iteration that went into the pipeline.

A test in `transform` holds the expander against `blocks`.
-/
namespace Pipeproof.Mve

open List

inductive Role | check | prolog | kernel | epilog | preheader | original | exit
  deriving DecidableEq

inductive Pass
  /-- The kernel's order, with only these stages. -/
  | round (time lowest highest : Nat)
  /-- The original loop's body. -/
  | alone (iteration : Nat)

abbrev Blocks := List (Role × List Pass)

def Blocks.passes (blocks : Blocks) : List Pass := blocks.flatMap (·.2)

section
variable (stages unroll : Nat)

def prolog : List Pass := (range' 0 (stages - 1)).map fun time => .round time 0 time

/-- Each round of the kernel starts one iteration, so its time is the number started before it. -/
def kernel (started : Nat) : List Pass :=
  (range' started unroll).map fun time => .round time 0 (stages - 1)

def epilog (started : Nat) : List Pass :=
  (range' started (stages - 1)).map fun time => .round time (time + 1 - started) (stages - 1)

def original (first left : Nat) : Blocks :=
  (.preheader, []) :: (range' first (max 1 left)).map (fun i => (.original, [.alone i])) ++
    [(.exit, [])]

def fromEpilog (started left : Nat) : Blocks :=
  (.epilog, epilog stages started) :: if 0 < left then original started left else [(.exit, [])]

/-- `fuel` only makes the recursion structural. It never runs out: see `passes_fromKernel`. -/
def fromKernel : (fuel started left : Nat) → Blocks
  | 0, _, _ => []
  | fuel + 1, started, left =>
    (.kernel, kernel stages unroll started) ::
      if unroll - 1 < left - unroll then fromKernel fuel (started + unroll) (left - unroll)
      else fromEpilog stages (started + unroll) (left - unroll)

def blocksWith (guard : Nat → Bool) (trips : Nat) : Blocks :=
  (.check, []) ::
    if guard trips then
      (.prolog, prolog stages) :: fromKernel stages unroll trips (stages - 1) (trips - (stages - 1))
    else original 0 trips

def blocks : Nat → Blocks := blocksWith stages unroll fun left => stages + unroll - 2 < left

/-- What a pass runs, as iterations and stages, oldest iteration first. -/
def Pass.work : Pass → List (Nat × Nat)
  | .round time lowest highest =>
    (range' (time - highest) (highest + 1 - lowest)).map fun i => (i, time - i)
  | .alone i => (range' 0 stages).map fun stage => (i, stage)

def Blocks.work (blocks : Blocks) : List (Nat × Nat) := blocks.passes.flatMap (·.work stages)

/-- Each stage of each iteration runs exactly once, and nothing else does. -/
def RunsEachOnce (blocks : Blocks) (trips : Nat) : Prop :=
  (blocks.work stages).Nodup ∧ ∀ i s, (i, s) ∈ blocks.work stages ↔ i < trips ∧ s < stages

/-! ## The closed form -/

/-- The round at `time` of a pipeline that `count` iterations go through. -/
def roundOf (count time : Nat) : Pass := .round time (time + 1 - count) (min time (stages - 1))

def rounds (count : Nat) : Nat := if count = 0 then 0 else count + stages - 1

def closedForm (count trips : Nat) : List Pass :=
  (range' 0 (rounds stages count)).map (roundOf stages count) ++
    (range' count (trips - count)).map .alone

/-- Passes run in this order. The original loop comes after the last round. -/
def Pass.time : Pass → Nat
  | .round time .. => time
  | .alone i => i + stages

def passFor (count i s : Nat) : Pass := if i < count then roundOf stages count (i + s) else .alone i

end

variable {stages unroll : Nat}

@[simp] theorem passes_cons (block : Role × List Pass) (rest : Blocks) :
    Blocks.passes (block :: rest) = block.2 ++ rest.passes := rfl

theorem map_eq_roundOf {count first length : Nat} {lowest highest : Nat → Nat}
    (same : ∀ time, first ≤ time → time < first + length →
      lowest time = time + 1 - count ∧ highest time = min time (stages - 1)) :
    (range' first length).map (fun time => Pass.round time (lowest time) (highest time)) =
      (range' first length).map (roundOf stages count) :=
  map_congr_left fun time inside => by
    obtain ⟨low, high⟩ := mem_range'_1.mp inside
    simp only [roundOf, same time low high]

theorem passes_original {first left : Nat} (some : 0 < left) :
    (original first left).passes = (range' first left).map .alone := by
  simp [original, Blocks.passes, Nat.max_eq_right some, flatMap_map, ← map_eq_flatMap]

theorem passes_fromEpilog {count : Nat} (left : Nat) (full : stages ≤ count) :
    (fromEpilog stages count left).passes =
      (range' count (stages - 1)).map (roundOf stages count) ++ (range' count left).map .alone := by
  rw [fromEpilog, passes_cons]
  congr 1
  · exact map_eq_roundOf fun _ _ _ => by omega
  · cases left
    · rfl
    · exact passes_original (Nat.succ_pos _)

theorem passes_fromKernel (someCopy : 1 ≤ unroll) {fuel started left : Nat}
    (full : stages - 1 ≤ started) (enough : unroll ≤ left) (fueled : left ≤ fuel) :
    ∃ more, unroll ≤ more ∧ more ≤ left ∧ (fromKernel stages unroll fuel started left).passes =
      (range' started (more + (stages - 1))).map (roundOf stages (started + more)) ++
        (range' (started + more) (left - more)).map .alone := by
  induction fuel generalizing started left with
  | zero => omega
  | succ fuel ih =>
    have isRounds count (_ : started + unroll ≤ count) :
        kernel stages unroll started = (range' started unroll).map (roundOf stages count) :=
      map_eq_roundOf fun _ _ _ => by omega
    rw [fromKernel, passes_cons]
    split
    · obtain ⟨more, _, _, rest⟩ :=
        @ih (started + unroll) (left - unroll) (by omega) (by omega) (by omega)
      refine ⟨unroll + more, by omega, by omega, ?_⟩
      rw [rest, isRounds (started + unroll + more) (by omega), ← append_assoc, ← map_append,
        range'_append_1]
      simp only [Nat.add_assoc, Nat.sub_sub]
    · refine ⟨unroll, by omega, enough, ?_⟩
      rw [passes_fromEpilog _ (by omega), isRounds _ (Nat.le_refl _), ← append_assoc, ← map_append,
        range'_append_1]

theorem exists_closedForm (someStage : 1 ≤ stages) (someCopy : 1 ≤ unroll) {guard : Nat → Bool}
    {trips : Nat} (someTrip : 1 ≤ trips) (safe : guard trips = true → stages + unroll - 2 < trips) :
    ∃ count ≤ trips, (blocksWith stages unroll guard trips).passes =
      closedForm stages count trips := by
  rw [blocksWith, passes_cons]
  split
  · have := safe ‹_›
    obtain ⟨more, _, _, rest⟩ := @passes_fromKernel stages _ someCopy trips (stages - 1)
      (trips - (stages - 1)) (by omega) (by omega) (by omega)
    refine ⟨stages - 1 + more, by omega, ?_⟩
    have isRounds : prolog stages =
        (range' 0 (stages - 1)).map (roundOf stages (stages - 1 + more)) :=
      map_eq_roundOf fun _ _ _ => by omega
    have total : rounds stages (stages - 1 + more) = stages - 1 + (more + (stages - 1)) := by
      rw [rounds]; split <;> omega
    rw [passes_cons, rest, closedForm, total, ← range'_append_1 (s := 0), isRounds]
    simp only [nil_append, map_append, append_assoc, Nat.zero_add, Nat.sub_sub]
  · exact ⟨0, by omega, passes_original someTrip⟩

/-! ## Every stage of every iteration, once -/

theorem mem_closedForm {count trips : Nat} {pass : Pass} :
    pass ∈ closedForm stages count trips ↔
      (∃ time < rounds stages count, roundOf stages count time = pass) ∨
        ∃ i, (count ≤ i ∧ i < trips) ∧ .alone i = pass := by
  simp only [closedForm, mem_append, mem_map, mem_range'_1]
  grind

theorem closedForm_sorted (count trips : Nat) :
    (closedForm stages count trips).Pairwise (·.time stages < ·.time stages) := by
  simp only [closedForm, pairwise_append, pairwise_map, forall_mem_map, roundOf, Pass.time,
    Nat.add_lt_add_iff_right]
  exact ⟨pairwise_lt_range' .., pairwise_lt_range' .., by grind [rounds]⟩

theorem mem_work_roundOf (someStage : 1 ≤ stages) {count time i s : Nat} :
    (i, s) ∈ (roundOf stages count time).work stages ↔ i < count ∧ s < stages ∧ time = i + s := by
  simp only [roundOf, Pass.work, mem_map, mem_range'_1, Prod.mk.injEq]
  exact ⟨by rintro ⟨_, _, _, _⟩; omega, fun _ => ⟨i, by omega⟩⟩

theorem mem_work_alone {j i s : Nat} :
    (i, s) ∈ (Pass.alone j).work stages ↔ j = i ∧ s < stages := by
  simp only [Pass.work, mem_map, mem_range'_1, Prod.mk.injEq]
  exact ⟨by rintro ⟨_, _, _, _⟩; omega, fun _ => ⟨s, by omega⟩⟩

theorem work_of_pass (someStage : 1 ≤ stages) {count trips i s : Nat} {pass : Pass}
    (fits : count ≤ trips) :
    pass ∈ closedForm stages count trips ∧ (i, s) ∈ pass.work stages ↔
      i < trips ∧ s < stages ∧ pass = passFor stages count i s := by
  rw [mem_closedForm, passFor]
  constructor
  · rintro ⟨⟨_, _, rfl⟩ | ⟨_, _, rfl⟩, runs⟩
    · rw [mem_work_roundOf someStage] at runs; grind
    · rw [mem_work_alone] at runs; grind
  · rintro ⟨_, _, rfl⟩
    split
    · exact ⟨.inl ⟨_, by grind [rounds], rfl⟩, (mem_work_roundOf someStage).mpr (by omega)⟩
    · exact ⟨.inr ⟨_, by omega, rfl⟩, mem_work_alone.mpr (by omega)⟩

theorem safe_guard_runs_each_once (someStage : 1 ≤ stages) (someCopy : 1 ≤ unroll)
    {guard : Nat → Bool} {trips : Nat} (someTrip : 1 ≤ trips)
    (safe : guard trips = true → stages + unroll - 2 < trips) :
    RunsEachOnce stages (blocksWith stages unroll guard trips) trips := by
  obtain ⟨count, fits, closed⟩ := exists_closedForm someStage someCopy someTrip safe
  rw [RunsEachOnce, Blocks.work, closed]
  refine ⟨pairwise_flatMap.mpr ⟨fun pass _ => ?_, ?_⟩, fun i s => ?_⟩
  · cases pass <;> exact pairwise_map.mpr ((pairwise_lt_range' ..).imp fun _ => by grind)
  · refine (closedForm_sorted count trips).imp_of_mem ?_
    rintro p q first second earlier ⟨i, s⟩ inFirst _ inSecond rfl
    rw [((work_of_pass someStage fits).mp ⟨first, inFirst⟩).2.2,
      ((work_of_pass someStage fits).mp ⟨second, inSecond⟩).2.2] at earlier
    omega
  · simp [mem_flatMap, work_of_pass someStage fits]

theorem mve_runs_each_once (someStage : 1 ≤ stages) (someCopy : 1 ≤ unroll) {trips : Nat}
    (someTrip : 1 ≤ trips) : RunsEachOnce stages (blocks stages unroll trips) trips :=
  safe_guard_runs_each_once someStage someCopy someTrip of_decide_eq_true

/-- A guard is right for a trip count exactly when it implies `left > S + U - 2`. -/
theorem mve_guard_is_weakest (someStage : 1 ≤ stages) (someCopy : 1 ≤ unroll) {guard : Nat → Bool}
    {trips : Nat} (someTrip : 1 ≤ trips) :
    RunsEachOnce stages (blocksWith stages unroll guard trips) trips ↔
      (guard trips = true → stages + unroll - 2 < trips) := by
  refine ⟨fun ⟨_, only⟩ entered => ((only _ 0).mp ?_).1,
    safe_guard_runs_each_once someStage someCopy someTrip⟩
  obtain ⟨trips, rfl⟩ := Nat.exists_eq_add_one.mpr someTrip
  -- The first trip of the kernel starts that iteration.
  refine mem_flatMap.mpr ⟨.round (stages + unroll - 2) 0 (stages - 1), ?_, ?_⟩
  · simp only [blocksWith, entered, if_true, fromKernel, passes_cons, mem_append]
    exact .inr (.inr (.inl (mem_map.mpr ⟨_, mem_range'_1.mpr (by omega), rfl⟩)))
  · exact mem_map.mpr ⟨stages + unroll - 2, mem_range'_1.mpr (by omega), by simp⟩

end Pipeproof.Mve
