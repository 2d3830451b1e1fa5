import Pipeproof.Mve.Control
/-!
# Modulo variable expansion: dependences

`Control.lean` says which stages run. Here each round lists its operations in the kernel's order,
and the original loop lists them in program order. The whole list is sorted by time and then by
position. So a dependence holds because its target is in a later round, or later in the same one.
-/
namespace Pipeproof.Mve

open List

/-- Operations are numbered from 0, in program order. -/
structure Schedule where
  operations : Nat
  stages : Nat
  ii : Nat
  stage : Nat → Nat
  cycle : Nat → Nat
  kernelOrder : List Nat

structure Dependence where
  (source target latency distance : Nat)

/-- An operation and an iteration. -/
abbrev Instance := Nat × Nat

/-- Wherever `b` is in `list`, `a` is before it. -/
def RunsBefore (list : List Instance) (a b : Instance) : Prop :=
  ∀ front back, list = front ++ b :: back → a ∈ front

namespace Schedule

variable (s : Schedule)

structure WellFormed : Prop where
  someStage : 1 ≤ s.stages
  listedOnce : s.kernelOrder.Nodup
  allListed : ∀ op, op ∈ s.kernelOrder ↔ op < s.operations
  placed : ∀ op < s.operations, s.stage op < s.stages ∧ s.cycle op < s.ii

def position (op : Nat) : Nat := s.kernelOrder.idxOf op

def issue (op : Nat) : Nat := s.stage op * s.ii + s.cycle op

/-- What `Schedule::check` asks of a dependence of the loop. -/
structure Meets (d : Dependence) : Prop where
  betweenOperations : d.source < s.operations ∧ d.target < s.operations
  inProgramOrder : d.distance = 0 → d.source < d.target
  inTime : s.issue d.source + d.latency ≤ s.issue d.target + d.distance * s.ii
  inKernelOrder :
    s.stage d.source = s.stage d.target + d.distance → s.position d.source < s.position d.target

/-- For the last of those, a kernel that is listed by cycle need only mind each cycle's order. -/
theorem listed_by_cycle (d : Dependence)
    (across : s.cycle d.source < s.cycle d.target → s.position d.source < s.position d.target)
    (within : s.issue d.source = s.issue d.target + d.distance * s.ii →
      s.position d.source < s.position d.target)
    (inTime : s.issue d.source + d.latency ≤ s.issue d.target + d.distance * s.ii)
    (sameRound : s.stage d.source = s.stage d.target + d.distance) :
    s.position d.source < s.position d.target := by
  simp only [issue, sameRound, Nat.add_mul] at within inTime
  omega

def instancesOf : Pass → List Instance
  | .round time lowest highest =>
    (s.kernelOrder.filter fun op => lowest ≤ s.stage op ∧ s.stage op ≤ highest).map
      fun op => (op, time - s.stage op)
  | .alone i => (range' 0 s.operations).map fun op => (op, i)

def instances (passes : List Pass) : List Instance := passes.flatMap s.instancesOf

def expanded (unroll trips : Nat) : List Instance :=
  s.instances (blocks s.stages unroll trips).passes

/-! ## The expanded order -/

/-- Where an operation comes in a pass. -/
def place : Pass → Nat → Nat
  | .round .. => s.position
  | .alone _ => id

/-- The time of an instance's pass, and its place in that, if `count` iterations are pipelined. -/
def key (count : Nat) : Instance → Nat × Nat
  | (op, i) => if i < count then (i + s.stage op, s.position op) else (i + s.stages, op)

def Earlier (count : Nat) (a b : Instance) : Prop :=
  (s.key count a).1 < (s.key count b).1 ∨
    (s.key count a).1 = (s.key count b).1 ∧ (s.key count a).2 < (s.key count b).2

variable {s} {count trips op i unroll : Nat} (wellFormed : s.WellFormed)
include wellFormed

theorem mem_roundOf {time : Nat} :
    (op, i) ∈ s.instancesOf (roundOf s.stages count time) ↔
      op < s.operations ∧ i < count ∧ time = i + s.stage op := by
  have := wellFormed.placed op
  simp only [roundOf, instancesOf, mem_map, mem_filter, wellFormed.allListed, Prod.mk.injEq,
    decide_eq_true_eq]
  exact ⟨by rintro ⟨_, _, rfl, _⟩; omega, fun _ => ⟨op, by omega⟩⟩

theorem where_instance_is {pass : Pass} (fits : count ≤ trips) :
    pass ∈ closedForm s.stages count trips ∧ (op, i) ∈ s.instancesOf pass ↔
      op < s.operations ∧ i < trips ∧ pass = passFor s.stages count i (s.stage op) := by
  have placed := wellFormed.placed op
  have work := @work_of_pass _ wellFormed.someStage _ _ i (s.stage op) pass fits
  suffices pass ∈ closedForm s.stages count trips → ((op, i) ∈ s.instancesOf pass ↔
    op < s.operations ∧ (i, s.stage op) ∈ pass.work s.stages) by grind
  rw [mem_closedForm]
  rintro (⟨_, _, rfl⟩ | ⟨_, _, rfl⟩)
  · rw [mem_roundOf wellFormed, mem_work_roundOf wellFormed.someStage]; omega
  · simp only [mem_work_alone, instancesOf, mem_map, mem_range'_1, Prod.mk.injEq]
    exact ⟨by rintro ⟨_, _, rfl, _⟩; omega, fun _ => ⟨op, by omega⟩⟩

theorem mem_instances (fits : count ≤ trips) :
    (op, i) ∈ s.instances (closedForm s.stages count trips) ↔ op < s.operations ∧ i < trips := by
  simp [instances, mem_flatMap, where_instance_is wellFormed fits]

theorem kernelOrder_sorted : s.kernelOrder.Pairwise (s.position · < s.position ·) := by
  refine pairwise_iff_getElem.mpr fun i j _ _ ordered => ?_
  rwa [position, position, wellFormed.listedOnce.idxOf_getElem, wellFormed.listedOnce.idxOf_getElem]

theorem instances_sorted (fits : count ≤ trips) :
    (s.instances (closedForm s.stages count trips)).Pairwise (s.Earlier count) := by
  have keyed {pass} (listed : pass ∈ closedForm s.stages count trips) {x}
      (runs : x ∈ s.instancesOf pass) :
      s.key count x = (pass.time s.stages, s.place pass x.1) := by
    obtain ⟨op, i⟩ := x
    rw [((where_instance_is wellFormed fits).mp ⟨listed, runs⟩).2.2]
    by_cases inside : i < count <;> simp [key, passFor, inside, roundOf, Pass.time, place]
  refine pairwise_flatMap.mpr ⟨fun pass listed => ?_, (closedForm_sorted ..).imp_of_mem ?_⟩
  · have inOrder : (s.instancesOf pass).Pairwise fun a b =>
        s.place pass a.1 < s.place pass b.1 := by
      cases pass
      · exact pairwise_map.mpr ((kernelOrder_sorted wellFormed).filter _)
      · exact pairwise_map.mpr (pairwise_lt_range' ..)
    refine inOrder.imp_of_mem fun first second ordered => .inr ?_
    rw [keyed listed first, keyed listed second]
    cases pass <;> exact ⟨rfl, ordered⟩
  · intro p q first second earlier x inFirst y inSecond
    exact .inl (by rwa [keyed first inFirst, keyed second inSecond])

theorem mem_front {front back : List Instance} {b : Instance} (fits : count ≤ trips)
    (split : s.instances (closedForm s.stages count trips) = front ++ b :: back) :
    (op, i) ∈ front ↔ (op < s.operations ∧ i < trips) ∧ s.Earlier count (op, i) b := by
  have sorted := instances_sorted wellFormed fits
  rw [← mem_instances wellFormed fits]
  rw [split] at sorted ⊢
  obtain ⟨-, rest, across⟩ := pairwise_append.mp sorted
  refine ⟨fun early => ⟨mem_append_left _ early, across _ early _ mem_cons_self⟩, ?_⟩
  rintro ⟨listed, earlier⟩
  rcases mem_append.mp listed with early | late
  · exact early
  rcases mem_cons.mp late with rfl | late
  · unfold Earlier at earlier; omega
  · have later := rel_of_pairwise_cons rest late
    unfold Earlier at earlier later; omega

/-! ## Dependences -/

theorem Meets.no_round_earlier {d : Dependence} (met : s.Meets d) :
    s.stage d.source ≤ s.stage d.target + d.distance := by
  have := (wellFormed.placed _ met.betweenOperations.2).2
  have inTime := met.inTime
  refine Nat.le_of_lt_succ (Nat.lt_of_mul_lt_mul_right (a := s.ii) ?_)
  simp only [issue, Nat.succ_mul, Nat.add_mul] at inTime ⊢
  omega

theorem exists_count (someCopy : 1 ≤ unroll) (someTrip : 1 ≤ trips) :
    ∃ count ≤ trips, (blocks s.stages unroll trips).passes = closedForm s.stages count trips :=
  exists_closedForm wellFormed.someStage someCopy someTrip of_decide_eq_true

end Schedule

theorem mve_keeps_dependences {s : Schedule} (wellFormed : s.WellFormed) {unroll trips : Nat}
    (someCopy : 1 ≤ unroll) (someTrip : 1 ≤ trips) :
    (s.expanded unroll trips).Nodup ∧
      (∀ op i, (op, i) ∈ s.expanded unroll trips ↔ op < s.operations ∧ i < trips) ∧
      ∀ d i, s.Meets d →
        RunsBefore (s.expanded unroll trips) (d.source, i) (d.target, i + d.distance) := by
  obtain ⟨count, fits, closed⟩ := s.exists_count wellFormed someCopy someTrip
  rw [Schedule.expanded, closed]
  refine ⟨(s.instances_sorted wellFormed fits).imp ?_,
    fun _ _ => s.mem_instances wellFormed fits, ?_⟩
  · rintro a _ earlier rfl
    unfold Schedule.Earlier at earlier; omega
  · intro d i met front back split
    have := (s.mem_instances wellFormed fits).mp (split ▸ mem_append_right _ mem_cons_self)
    have := met.no_round_earlier wellFormed
    have := wellFormed.placed _ met.betweenOperations.1
    obtain ⟨_, _, -, _⟩ := met
    rw [s.mem_front wellFormed fits split]
    grind [Schedule.Earlier, Schedule.key]

end Pipeproof.Mve
