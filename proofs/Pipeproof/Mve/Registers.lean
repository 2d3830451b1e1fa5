import Pipeproof.Mve.Schedule
/-!
# Modulo variable expansion: no copies

Each operation has U registers of its own, and nothing but that operation writes them. Version `i +
1` of its value is its result in iteration `i`. Version 0 is the initial value of the phi that it
feeds: there is room for only one, which is why each phi must have an instruction of its own.
Version `v` lives in register `v % U`. It is still there when it is read, because the iteration that
next writes that register is U rounds on.
-/
namespace Pipeproof.Mve

open List

/-- The prolog, kernel and epilog. The original loop keeps its own registers. -/
def Schedule.pipelined (s : Schedule) (unroll trips : Nat) : List Instance :=
  s.instances ((blocks s.stages unroll trips).passes.filter (· matches .round ..))

/-- The version of `op` that is in this one of its registers, after these instances. -/
def held (unroll : Nat) (ran : List Instance) (op register : Nat) : Option Nat :=
  ran.foldl
    (fun old (other, i) => if other = op ∧ (i + 1) % unroll = register then some (i + 1) else old)
    (if register = 0 then some 0 else none)

/-- A use of `definition` by `user`, directly or through its phi. -/
structure Use where
  (definition user : Nat)
  throughPhi : Bool

def Use.dependence (use : Use) : Dependence := ⟨use.definition, use.user, 0, use.throughPhi.toNat⟩

/-- U is the largest of these, over all uses. -/
def Schedule.unrollFor (s : Schedule) (use : Use) : Nat :=
  1 + s.stage use.user + use.throughPhi.toNat - s.stage use.definition -
    if s.position use.definition < s.position use.user then 0 else 1

variable {s : Schedule} {unroll trips : Nat}

theorem exists_pipelined (wellFormed : s.WellFormed) (someCopy : 1 ≤ unroll)
    (someTrip : 1 ≤ trips) :
    ∃ count, s.pipelined unroll trips = s.instances (closedForm s.stages count count) := by
  obtain ⟨count, -, closed⟩ := s.exists_count wellFormed someCopy someTrip
  refine ⟨count, ?_⟩
  rw [Schedule.pipelined, closed, closedForm, closedForm, filter_append, Nat.sub_self]
  congr 2
  · exact filter_eq_self.mpr (by simp only [forall_mem_map]; exact fun _ _ => rfl)
  · exact filter_eq_nil_iff.mpr (by simp only [forall_mem_map]; exact fun _ _ => nofun)

theorem same_register {v v' : Nat} (ordered : v ≤ v') (near : v' < v + unroll)
    (same : v' % unroll = v % unroll) : v' = v := by
  have := Nat.sub_mod_eq_zero_of_mod_eq same
  rw [Nat.mod_eq_of_lt (by omega)] at this
  omega

/-- A version stays in its register until the one that is U later is computed. -/
theorem still_held (wellFormed : s.WellFormed) {count op v : Nat} {front back : List Instance}
    (split : s.instances (closedForm s.stages count count) = front ++ back)
    (computed : v = 0 ∨ (op, v - 1) ∈ front) (recent : ∀ i, (op, i) ∈ front → i + 1 < v + unroll) :
    held unroll front op (v % unroll) = some v := by
  obtain ⟨ran, rfl⟩ : ∃ ran : List Instance, front = ran.reverse := ⟨front.reverse, by simp⟩
  induction ran generalizing back with
  | nil => simp_all [held]
  | cons last ran ih =>
    obtain ⟨other, i⟩ := last
    simp only [reverse_cons, append_assoc, mem_append, mem_singleton, Prod.mk.injEq] at *
    rw [held, foldl_append, ← held]
    simp only [foldl_cons, foldl_nil]
    split
    · next writes =>
      obtain ⟨rfl, same⟩ := writes
      refine congrArg some (same_register ?_ (recent i (by simp)) same)
      rcases computed with _ | early | _ <;> try omega
      have := (s.mem_front wellFormed (Nat.le_refl _) split).mp early
      grind [Schedule.Earlier, Schedule.key]
    · next spares =>
      refine ih split ?_ fun i early => recent i (.inl early)
      rcases v with _ | v
      · exact .inl rfl
      · refine .inr ((computed.resolve_left nofun).resolve_right ?_)
        exact fun ⟨isOp, isLast⟩ => spares ⟨isOp.symm, by simp [← isLast]⟩

/-- Each use finds the version that it wants, with no copy. -/
theorem mve_needs_no_copies (wellFormed : s.WellFormed) (someCopy : 1 ≤ unroll)
    (someTrip : 1 ≤ trips)
    {use : Use} (met : s.Meets use.dependence) (enough : s.unrollFor use ≤ unroll) {j : Nat}
    {front back : List Instance}
    (split : s.pipelined unroll trips = front ++ (use.user, j) :: back) :
    let version := j + 1 - use.throughPhi.toNat
    held unroll front use.definition (version % unroll) = some version := by
  obtain ⟨count, closed⟩ := exists_pipelined wellFormed someCopy someTrip
  rw [closed] at split
  have inside := ((s.mem_instances wellFormed (Nat.le_refl _)).mp
    (split ▸ mem_append_right _ mem_cons_self)).2
  have timely := met.no_round_earlier wellFormed
  obtain ⟨⟨source, -⟩, -, -, listed⟩ := met
  have := use.throughPhi.toNat_le
  simp only [Use.dependence, Schedule.unrollFor] at timely source listed enough
  refine still_held wellFormed split ?_ fun i => ?_ <;>
    rw [s.mem_front wellFormed (Nat.le_refl _) split] <;>
    simp only [Schedule.Earlier, Schedule.key, if_pos inside]
  · rw [if_pos (by omega)]; dsimp only; omega
  · rintro ⟨⟨-, early⟩, earlier⟩
    rw [if_pos early] at earlier
    dsimp only at earlier
    split at enough <;> omega

/-- So does the code after the epilog, which wants an operation's last result. A phi that was live
out would want the one before, which may be gone. -/
theorem mve_keeps_last_results (wellFormed : s.WellFormed) (someCopy : 1 ≤ unroll)
    (someTrip : 1 ≤ trips) {op i : Nat} (ran : (op, i) ∈ s.pipelined unroll trips)
    (last : (op, i + 1) ∉ s.pipelined unroll trips) :
    held unroll (s.pipelined unroll trips) op ((i + 1) % unroll) = some (i + 1) := by
  obtain ⟨count, closed⟩ := exists_pipelined wellFormed someCopy someTrip
  rw [closed] at ran last ⊢
  refine still_held wellFormed (append_nil _).symm (.inr ran) fun j => ?_
  rw [s.mem_instances wellFormed (Nat.le_refl _)] at last ⊢
  omega

/-- The registers that an instance reads and writes depend only on its iteration modulo U. That is
the same on each trip, so one text serves the kernel, and its back edge moves nothing. -/
theorem mve_kernel_repeats {started : Nat} (full : s.stages - 1 ≤ started) :
    let text started :=
      (s.instances (kernel s.stages unroll started)).map fun (op, i) => (op, i % unroll)
    text (started + unroll) = text started := by
  simp only [kernel, Schedule.instances, range'_eq_map_range, map_map, flatMap_map, map_flatMap,
    Function.comp_def, Schedule.instancesOf]
  refine congrArg (flatMap · _) (funext fun copy => map_congr_left fun op listed => ?_)
  simp only [mem_filter, decide_eq_true_eq] at listed
  rw [show started + unroll + copy - s.stage op = started + copy - s.stage op + unroll by omega,
    Nat.add_mod_right]

end Pipeproof.Mve
