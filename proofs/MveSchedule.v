(** * Modulo variable expansion: dependences and registers

    [Mve.v] says which stages run. Here each round lists its operations in the kernel's order, and
    the original loop lists them in program order. The whole list is sorted by time and then by
    position, so both theorems come down to comparing two times:

    - a dependence holds, because its target is in a later round, or later in the same one;
    - a value is still in its register when it is read, because the iteration that next writes the
      register is U rounds on. *)

From Coq Require Import Arith List Lia Sorted Bool.
From Pipeproof Require Import Sorting Mve.
Import ListNotations.

(** Operations are numbered from 0, in program order. *)
Record schedule := {
  operations : nat;
  stages : nat;
  ii : nat;
  stage : nat -> nat;
  cycle : nat -> nat;
  kernel_order : list nat;
}.

Record dependence := { from : nat; to : nat; latency : nat; distance : nat }.

(** An operation and an iteration. *)
Notation instance := (nat * nat)%type (only parsing).

Section Schedule.
Variables (s : schedule) (unroll : nat).

Record well_formed : Prop := {
  has_a_stage : 1 <= stages s;
  listed_once : NoDup (kernel_order s);
  all_listed op : In op (kernel_order s) <-> op < operations s;
  placed op : op < operations s -> stage s op < stages s /\ cycle s op < ii s;
}.

Definition position op := index op (kernel_order s).
Definition issue op := stage s op * ii s + cycle s op.

(** What [Schedule::check] asks of a dependence of the loop. *)
Record meets (d : dependence) : Prop := {
  between_operations : from d < operations s /\ to d < operations s;
  in_program_order : distance d = 0 -> from d < to d;
  in_time : issue (from d) + latency d <= issue (to d) + distance d * ii s;
  in_kernel_order :
    stage s (from d) = stage s (to d) + distance d -> position (from d) < position (to d);
}.

(** For the last of those, a kernel that is listed by cycle need only mind each cycle's order. *)
Lemma listed_by_cycle d :
  (cycle s (from d) < cycle s (to d) -> position (from d) < position (to d)) ->
  (issue (from d) = issue (to d) + distance d * ii s -> position (from d) < position (to d)) ->
  issue (from d) + latency d <= issue (to d) + distance d * ii s ->
  stage s (from d) = stage s (to d) + distance d -> position (from d) < position (to d).
Proof. unfold issue. intros across within timely same_round. rewrite same_round in *. lia. Qed.

Definition instances_of (p : pass) : list instance :=
  match p with
  | Round time lowest highest =>
      map (fun op => (op, time - stage s op))
        (filter (fun op => (lowest <=? stage s op) && (stage s op <=? highest)) (kernel_order s))
  | Alone i => map (fun op => (op, i)) (seq 0 (operations s))
  end.

Definition instances := flat_map instances_of.

Definition expanded trips := instances (passes_in (blocks (stages s) unroll trips)).

Hypothesis is_well_formed : well_formed.
Hypothesis some_copy : 1 <= unroll.

Notation closed_form := (closed_form (stages s)).
Notation pass_for := (pass_for (stages s)).

(** ** The expanded order *)

Definition key count (x : instance) :=
  let (op, i) := x in if i <? count then (i + stage s op, position op) else (i + stages s, op).

Lemma instance_of_pass count trips p op i :
  count <= trips -> In p (closed_form count trips) ->
  (In (op, i) (instances_of p) <-> op < operations s /\ In (i, stage s op) (work_of (stages s) p)).
Proof.
  pose proof (placed is_well_formed op). pose proof (has_a_stage is_well_formed).
  intros fits [(time & -> & _)|(j & -> & _)]%(in_closed_form _ unroll); auto;
    cbn [instances_of work_of round]; rewrite !in_map_iff; setoid_rewrite in_seq.
  - setoid_rewrite filter_In. setoid_rewrite andb_true_iff. setoid_rewrite Nat.leb_le.
    setoid_rewrite (all_listed is_well_formed). split.
    + intros (? & [= -> <-] & ?). split; [easy|]. exists (time - stage s op).
      split; [f_equal|]; lia.
    + intros (? & ? & [= -> ?] & ?). exists op. split; [f_equal|]; lia.
  - split.
    + intros (? & [= -> <-] & ?). split; [easy|]. exists (stage s op). split; [easy|lia].
    + intros (? & ? & [= -> ?] & ?). exists op. split; [easy|lia].
Qed.

Lemma where_instance_is count trips p op i :
  count <= trips ->
  In p (closed_form count trips) /\ In (op, i) (instances_of p) <->
  op < operations s /\ i < trips /\ p = pass_for count i (stage s op).
Proof.
  intro fits. pose proof (instance_of_pass count trips p op i fits).
  pose proof (work_of_pass _ _ (has_a_stage is_well_formed) some_copy count trips p i
    (stage s op) fits).
  pose proof (placed is_well_formed op). tauto.
Qed.

Lemma in_instances count trips op i :
  count <= trips ->
  (In (op, i) (instances (closed_form count trips)) <-> op < operations s /\ i < trips).
Proof.
  intro fits. unfold instances. rewrite in_flat_map.
  setoid_rewrite (fun p => where_instance_is count trips p op i fits).
  split; [now intros []|intros []; eauto].
Qed.

Lemma key_in_pass count trips p op i :
  count <= trips -> In p (closed_form count trips) -> In (op, i) (instances_of p) ->
  key count (op, i) = (time_of (stages s) p, match p with Alone _ => op | _ => position op end).
Proof.
  intros fits ? ?.
  destruct (proj1 (where_instance_is count trips p op i fits)) as (_ & _ & ->); [auto|].
  unfold key, Mve.pass_for. now destruct (i <? count).
Qed.

Lemma instances_are_sorted count trips :
  count <= trips -> sorted_by (key count) (instances (closed_form count trips)).
Proof.
  intro fits. pose proof (fun p op i => key_in_pass count trips p op i fits) as keyed.
  apply (sorted_flat_map _ _ _ _
           (closed_form_is_sorted _ _ (has_a_stage is_well_formed) some_copy count trips)).
  - intros p listed. specialize (fun op i => keyed p op i listed). destruct p as [time ? ?|i].
    + eapply sorted_map; [apply sorted_filter, sorted_by_index, is_well_formed|]. intros a b ? ? ?.
      rewrite !keyed by now apply (in_map (fun op => (op, time - stage s op))). now right.
    + eapply sorted_map; [apply sorted_seq|]. intros a b ? ? ?.
      rewrite !keyed by now apply (in_map (fun op => (op, i))). now right.
  - intros p q [] [] ? ? ? ? ?. rewrite (keyed p), (keyed q) by assumption. now left.
Qed.

Lemma expanded_has_closed_form trips : 1 <= trips ->
  exists count,
    count <= trips /\ passes_in (blocks (stages s) unroll trips) = closed_form count trips.
Proof.
  intro some_trip.
  destruct (blocks_have_closed_form _ _ (has_a_stage is_well_formed) some_copy
              (enough_for_kernel (stages s) unroll) trips some_trip) as (count & ? & _ & ?);
    [apply Nat.ltb_lt|eauto].
Qed.

Lemma in_front count trips front b back op i :
  count <= trips -> instances (closed_form count trips) = front ++ b :: back ->
  (In (op, i) front <->
   (op < operations s /\ i < trips) /\ earlier (key count (op, i)) (key count b)).
Proof.
  intros fits split. rewrite <- (in_instances count trips op i fits), split.
  apply in_front_iff. rewrite <- split. now apply instances_are_sorted.
Qed.

(** ** Dependences *)

Lemma no_round_earlier d : meets d -> stage s (from d) <= stage s (to d) + distance d.
Proof.
  intros [[_ target] _ timely _]. destruct (placed is_well_formed _ target).
  unfold issue in timely. nia.
Qed.

Theorem mve_keeps_dependences trips :
  1 <= trips ->
  NoDup (expanded trips) /\
  (forall op i, In (op, i) (expanded trips) <-> op < operations s /\ i < trips) /\
  forall d i, meets d -> runs_before (expanded trips) (from d, i) (to d, i + distance d).
Proof.
  intros (count & fits & closed)%expanded_has_closed_form. unfold expanded. rewrite closed.
  split; [eapply sorted_has_no_repeats, instances_are_sorted, fits|].
  split; [intros; now apply in_instances|]. intros d i met front back split.
  destruct (proj1 (in_instances count trips (to d) (i + distance d) fits));
    [rewrite split; apply in_elt|].
  apply (in_front _ _ _ _ _ _ _ fits split).
  pose proof (no_round_earlier d met). destruct met as [[source _] ? _ ?].
  destruct (placed is_well_formed _ source). unfold earlier, key.
  destruct (Nat.ltb_spec i count), (Nat.ltb_spec (i + distance d) count); cbn [fst snd]; lia.
Qed.

(** ** No copies

    Each operation has U registers of its own, and nothing but that operation writes them. Version
    [i + 1] of its value is its result in iteration [i]. Version 0 is the initial value of the phi
    that it feeds: there is room for only one, which is why each phi must have an instruction of its
    own. Version [v] lives in register [v mod U]. *)

Definition is_round p := match p with Round _ _ _ => true | Alone _ => false end.

(** The prolog, kernel and epilog. The original loop keeps its own registers. *)
Definition pipelined trips :=
  instances (filter is_round (passes_in (blocks (stages s) unroll trips))).

(** The version of [op] that is in this one of its registers, after these instances. *)
Definition held (ran : list instance) op register : option nat :=
  fold_left
    (fun old '(op', i) => if (op' =? op) && (S i mod unroll =? register) then Some (S i) else old)
    ran (if 0 =? register then Some 0 else None).

(** A use of [definition] by [user], directly or through its phi. *)
Record use := { definition : nat; user : nat; through_phi : bool }.

Definition phis u := Nat.b2n (through_phi u).

Definition as_dependence u :=
  {| from := definition u; to := user u; latency := 0; distance := phis u |}.

(** U is the largest of these, over all uses. *)
Definition unroll_for u :=
  1 + stage s (user u) + phis u - stage s (definition u)
  - (if position (definition u) <? position (user u) then 0 else 1).

Lemma pipelined_has_closed_form trips :
  1 <= trips -> exists count, pipelined trips = instances (closed_form count count).
Proof.
  intros (count & _ & closed)%expanded_has_closed_form. exists count. unfold pipelined.
  rewrite closed.
  unfold Mve.closed_form. rewrite filter_app, Nat.sub_diag. do 2 f_equal.
  - induction (seq 0 _); cbn; congruence.
  - now induction (seq count (trips - count)).
Qed.

Lemma same_register_is_same_version v v' :
  v <= v' < v + unroll -> v' mod unroll = v mod unroll -> v' = v.
Proof.
  intros near same. pose proof (Nat.div_mod_eq v' unroll). pose proof (Nat.div_mod_eq v unroll).
  assert (v' / unroll = v / unroll) by nia. nia.
Qed.

(** A version stays in its register until the one that is U later is computed. *)
Lemma still_held count op v front : forall back,
  instances (closed_form count count) = front ++ back ->
  (v = 0 \/ In (op, v - 1) front) -> (forall i, In (op, i) front -> S i < v + unroll) ->
  held front op (v mod unroll) = Some v.
Proof.
  unfold held.
  induction front as [|[op' i] front IH] using rev_ind; intros back split computed recent.
  { destruct computed as [->|[]]. now rewrite Nat.mod_0_l by lia. }
  rewrite <- app_assoc in split. rewrite fold_left_app. cbn [fold_left].
  rewrite in_app_iff in computed. setoid_rewrite in_app_iff in recent. cbn [In] in *.
  destruct (_ && _) eqn:writes.
  - apply andb_true_iff in writes as [->%Nat.eqb_eq same_register%Nat.eqb_eq]. f_equal.
    assert (S i < v + unroll) by auto.
    enough (v <= S i) by (apply same_register_is_same_version; lia).
    destruct computed as [|[early|[[=]|[]]]]; try lia.
    apply (in_front _ _ _ _ _ _ _ (le_n _) split) in early as [[_ ?] early].
    unfold earlier, key in early.
    destruct (Nat.ltb_spec (v - 1) count), (Nat.ltb_spec i count); cbn [fst snd] in early; lia.
  - apply (IH _ split); [|auto]. destruct computed as [|[|[[= -> ->]|[]]]]; auto.
    destruct v as [|v]; [auto|]. replace (S v - 1) with v in writes by lia.
    now rewrite !Nat.eqb_refl in writes.
Qed.

(** Each use finds the version that it wants, with no copy. *)
Theorem mve_needs_no_copies trips u j front back :
  1 <= trips -> meets (as_dependence u) -> unroll_for u <= unroll ->
  pipelined trips = front ++ (user u, j) :: back ->
  let v := S j - phis u in held front (definition u) (v mod unroll) = Some v.
Proof.
  intros [count ->]%pipelined_has_closed_form met enough split v.
  destruct (proj1 (in_instances count count (user u) j (le_n _))) as [_ inside];
    [rewrite split; apply in_elt|].
  pose proof (fun i => in_front _ _ _ _ _ (definition u) i (le_n _) split) as ran.
  unfold earlier, key in ran. rewrite (proj2 (Nat.ltb_lt j count) inside) in ran.
  pose proof (no_round_earlier _ met) as timely. destruct met as [[source _] _ _ listed].
  cbn [as_dependence from to distance] in *. unfold unroll_for in enough.
  assert (phis u <= 1) by (unfold phis; destruct (through_phi u); cbn; lia).
  apply (still_held _ _ _ _ _ split).
  - rewrite ran. destruct (Nat.ltb_spec (v - 1) count); cbn [fst snd]; lia.
  - intro i. rewrite ran.
    destruct (Nat.ltb_spec i count), (Nat.ltb_spec (position (definition u)) (position (user u)));
      cbn [fst snd]; lia.
Qed.

(** So does the code after the epilog, which wants an operation's last result. A phi that was live
    out would want the one before, which may be gone. *)
Theorem mve_keeps_last_results trips op i :
  1 <= trips -> In (op, i) (pipelined trips) -> ~ In (op, S i) (pipelined trips) ->
  held (pipelined trips) op (S i mod unroll) = Some (S i).
Proof.
  intros [count ->]%pipelined_has_closed_form ran last.
  apply (still_held count _ _ _ []);
    [now rewrite app_nil_r|right; now replace (S i - 1) with i by lia|].
  intro j. rewrite in_instances in * by apply le_n. lia.
Qed.

(** The registers that an instance reads and writes depend only on its iteration modulo U. That is
    the same on each trip, so one text serves the kernel, and its back edge moves nothing. *)
Theorem mve_kernel_repeats started :
  stages s - 1 <= started ->
  let text started :=
    map (fun '(op, i) => (op, i mod unroll)) (instances (kernel (stages s) unroll started)) in
  text (started + unroll) = text started.
Proof.
  cbn zeta. unfold kernel. generalize unroll at 3 5 as copies. intro copies. revert started.
  induction copies as [|copies IH]; intros started full; [reflexivity|].
  cbn [seq map instances flat_map instances_of]. rewrite !map_app, !map_map.
  f_equal; [|apply (IH (S started)); lia].
  apply map_ext_in. intros op [_ [_ runs%Nat.leb_le]%andb_true_iff]%filter_In. f_equal.
  replace (started + unroll - stage s op) with (started - stage s op + 1 * unroll) by lia.
  apply Nat.mod_add. lia.
Qed.

End Schedule.
