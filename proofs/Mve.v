(** * Modulo variable expansion: the control flow

    A schedule has [stages] stages (S), and the kernel has [unroll] copies (U). [left] counts the
    iterations that are not yet started, of [trips] in all (N).
<<
      check:     left > S + U - 2 ? prolog : preheader
      prolog:    starts S - 1 iterations
      kernel:    U copies;  left > U - 1 ? kernel : epilog
      epilog:    finishes S - 1 iterations;  left > 0 ? preheader : exit
      original:  the untouched loop, which runs at least once
>>
    [blocks] runs this. Only its branches look at [left]: a block does its work whether or not
    those iterations exist, as real code does. The proof finds a closed form, in which round [t]
    runs stage [s] of iteration [t - s] for each iteration that went into the pipeline.

    A test in [transform] holds [Shape::mve] against [blocks]. *)

From Coq Require Import Arith List Lia Sorted Bool.
From Pipeproof Require Import Sorting.
Import ListNotations.

Inductive role := Check | Prolog | Kernel | Epilog | Preheader | Original | Exit.

(** An iteration and a stage. *)
Notation work := (nat * nat)%type (only parsing).

Inductive pass :=
| Round (time : nat) (lowest highest : nat) (* The kernel's order, with only these stages. *)
| Alone (iteration : nat). (* The original loop's body. *)

Section Expansion.
Variables stages unroll : nat.

Definition prolog := map (fun time => Round time 0 time) (seq 0 (stages - 1)).

(** Each round of the kernel starts one iteration, so its time is the number started before it. *)
Definition kernel started := map (fun time => Round time 0 (stages - 1)) (seq started unroll).

Definition epilog started :=
  map (fun time => Round time (time + 1 - started) (stages - 1)) (seq started (stages - 1)).

Definition original first left : list (role * list pass) :=
  (Preheader, []) :: map (fun i => (Original, [Alone i])) (seq first (max 1 left)) ++ [(Exit, [])].

Definition from_epilog started left :=
  (Epilog, epilog started) :: if 0 <? left then original started left else [(Exit, [])].

(** [fuel] only makes the recursion structural. It never runs out: see [from_kernel_passes]. *)
Fixpoint from_kernel fuel started left :=
  match fuel with
  | 0 => []
  | S fuel =>
      (Kernel, kernel started) ::
      if unroll - 1 <? left - unroll then from_kernel fuel (started + unroll) (left - unroll)
      else from_epilog (started + unroll) (left - unroll)
  end.

Definition blocks_with (guard : nat -> bool) trips :=
  (Check, []) ::
  if guard trips then (Prolog, prolog) :: from_kernel trips (stages - 1) (trips - (stages - 1))
  else original 0 trips.

Definition enough_for_kernel left := stages + unroll - 2 <? left.

Definition blocks := blocks_with enough_for_kernel.

(** What a pass runs, oldest iteration first. *)
Definition work_of (p : pass) : list work :=
  match p with
  | Round time lowest highest =>
      map (fun i => (i, time - i)) (seq (time - highest) (highest + 1 - lowest))
  | Alone i => map (pair i) (seq 0 stages)
  end.

Definition passes_in (run : list (role * list pass)) := flat_map snd run.
Definition work_in run := flat_map work_of (passes_in run).

(** Each stage of each iteration runs exactly once, and nothing else does. *)
Definition runs_each_once run trips :=
  NoDup (work_in run) /\ forall i s, In (i, s) (work_in run) <-> i < trips /\ s < stages.

Hypothesis some_stage : 1 <= stages.
Hypothesis some_copy : 1 <= unroll.

(** ** The closed form *)

(** The round at [time] of a pipeline that [count] iterations go through. *)
Definition round count time := Round time (time + 1 - count) (min time (stages - 1)).

Definition rounds count := if count =? 0 then 0 else count + stages - 1.

Definition closed_form count trips :=
  map (round count) (seq 0 (rounds count)) ++ map Alone (seq count (trips - count)).

Lemma original_passes first left :
  1 <= left -> passes_in (original first left) = map Alone (seq first left).
Proof.
  intro. unfold original, passes_in. rewrite Nat.max_r by assumption. cbn [flat_map snd app].
  induction (seq first left); cbn; congruence.
Qed.

Lemma from_epilog_passes count left :
  stages <= count ->
  passes_in (from_epilog count left) =
    map (round count) (seq count (stages - 1)) ++ map Alone (seq count left).
Proof.
  intro. unfold from_epilog. cbn [passes_in flat_map snd]. f_equal.
  - apply map_ext_in. intros time inside%in_seq. unfold round. f_equal. lia.
  - destruct left; [reflexivity|]. apply original_passes. lia.
Qed.

Lemma from_kernel_passes fuel : forall started left,
  stages - 1 <= started -> unroll <= left <= fuel ->
  exists kernel_trips, let count := started + S kernel_trips * unroll in
    count <= started + left < count + unroll /\
    passes_in (from_kernel fuel started left) =
      map (round count) (seq started (S kernel_trips * unroll + (stages - 1))) ++
      map Alone (seq count (started + left - count)).
Proof.
  induction fuel as [|fuel IH]; intros started left full enough; [lia|].
  assert (is_round : forall count, started + unroll <= count ->
                       kernel started = map (round count) (seq started unroll)).
  { intros. apply map_ext_in. intros time inside%in_seq. unfold round. f_equal; lia. }
  cbn [from_kernel passes_in flat_map snd]. destruct (Nat.ltb_spec (unroll - 1) (left - unroll)).
  - destruct (IH (started + unroll) (left - unroll)) as (more & bounds & rest); [lia..|].
    exists (S more). cbn zeta. split; [lia|]. unfold passes_in in rest.
    rewrite rest, (is_round (started + unroll + S more * unroll)) by lia.
    rewrite app_assoc, <- map_app, <- seq_app.
    f_equal; f_equal; f_equal; lia.
  - exists 0. cbn zeta. split; [lia|]. pose proof from_epilog_passes as rest.
    unfold passes_in in rest.
    rewrite rest, (is_round (started + unroll)), app_assoc, <- map_app, <- seq_app by lia.
    f_equal; f_equal; f_equal; lia.
Qed.

(** The pipeline takes nothing, or the prolog's iterations and whole trips of the kernel. *)
Definition fills_kernels count := count = 0 \/ exists k, count = stages - 1 + S k * unroll.

Lemma blocks_have_closed_form guard trips :
  1 <= trips -> (guard trips = true -> stages + unroll - 2 < trips) ->
  exists count, count <= trips /\ fills_kernels count /\
                passes_in (blocks_with guard trips) = closed_form count trips.
Proof.
  intros some_trip safe. unfold blocks_with, closed_form, fills_kernels. destruct (guard trips).
  - specialize (safe eq_refl).
    destruct (from_kernel_passes trips (stages - 1) (trips - (stages - 1))) as (k & bounds & rest);
      [lia..|].
    exists (stages - 1 + S k * unroll). split; [lia|]. split; [eauto|].
    cbn [passes_in flat_map snd app]. unfold passes_in in rest. rewrite rest, app_assoc.
    f_equal; [|do 2 f_equal; lia]. unfold rounds.
    destruct (Nat.eqb_spec (stages - 1 + S k * unroll) 0); [lia|].
    replace (stages - 1 + S k * unroll + stages - 1)
      with (stages - 1 + (S k * unroll + (stages - 1))) by lia.
    rewrite (seq_app (stages - 1)), map_app. f_equal.
    apply map_ext_in. intros time inside%in_seq. unfold round. f_equal; lia.
  - exists 0. rewrite Nat.sub_0_r. repeat split; [lia|auto|]. now apply original_passes.
Qed.

(** ** Every stage of every iteration, once *)

(** Passes run in this order. The original loop comes after the last round. *)
Definition time_of p := match p with Round time _ _ => time | Alone i => i + stages end.

Definition pass_for count i s := if i <? count then round count (i + s) else Alone i.

Lemma in_closed_form count trips p :
  In p (closed_form count trips) <->
  (exists time, p = round count time /\ time < rounds count) \/
  exists i, p = Alone i /\ count <= i < trips.
Proof.
  unfold closed_form. rewrite in_app_iff, !in_map_iff. setoid_rewrite in_seq.
  split; (intros [(x & ? & ?)|(x & ? & ?)]; [left|right]; exists x; (split; [auto|lia])).
Qed.

Lemma closed_form_is_sorted count trips :
  StronglySorted (fun p q => time_of p < time_of q) (closed_form count trips).
Proof.
  apply sorted_app; try (apply (sorted_map lt); [apply sorted_seq|cbn; lia]).
  intros p q (time & <- & early%in_seq)%in_map_iff (i & <- & late%in_seq)%in_map_iff.
  unfold rounds in early. destruct (count =? 0); cbn; lia.
Qed.

Lemma work_of_pass count trips p i s :
  count <= trips ->
  In p (closed_form count trips) /\ In (i, s) (work_of p) <->
  i < trips /\ s < stages /\ p = pass_for count i s.
Proof.
  intro fits. rewrite in_closed_form. unfold pass_for, rounds. split.
  - intros [[(time & -> & inside)|(j & -> & inside)] (x & [= <- <-] & runs%in_seq)%in_map_iff].
    + destruct (Nat.ltb_spec x count); [|lia]. repeat split; try lia. f_equal. lia.
    + destruct (Nat.ltb_spec j count); [lia|]. repeat split; lia.
  - intros (? & ? & ->). destruct (Nat.ltb_spec i count); cbn [work_of round]; rewrite in_map_iff.
    + split; [left; exists (i + s); destruct (Nat.eqb_spec count 0); split; auto; lia|].
      exists i. rewrite in_seq. split; [f_equal|]; lia.
    + split; [right; eauto|]. exists s. rewrite in_seq. split; [reflexivity|lia].
Qed.

Lemma safe_guard_runs_each_once guard trips :
  1 <= trips -> (guard trips = true -> stages + unroll - 2 < trips) ->
  runs_each_once (blocks_with guard trips) trips.
Proof.
  intros some_trip safe.
  destruct (blocks_have_closed_form guard trips) as (count & fits & _ & closed); auto.
  unfold runs_each_once, work_in. rewrite closed.
  pose proof (fun p i s => work_of_pass count trips p i s fits) as where_is. split.
  - apply (sorted_has_no_repeats
      (fun '(i, s) => (time_of (pass_for count i s), if i <? count then i else s))).
    apply (sorted_flat_map _ _ _ _ (closed_form_is_sorted count trips)).
    + intros p listed.
      pose proof (fun i s runs => proj1 (where_is p i s) (conj listed runs)) as own.
      destruct p as [time ? ?|i]; (apply (sorted_map lt); [apply sorted_seq|]);
        intros x y ours theirs ?.
      * apply (in_map (fun i => (i, time - i))), own in ours as (_ & _ & ours).
        apply (in_map (fun i => (i, time - i))), own in theirs as (_ & _ & theirs).
        right. cbn [fst snd]. split; [congruence|]. unfold pass_for in *.
        now destruct (x <? count), (y <? count).
      * apply (in_map (pair i)), own in ours as (_ & _ & ours). unfold pass_for in *.
        destruct (i <? count); [easy|now right].
    + intros p q [i s] [j r] ? ? ? ? ?. left. cbn.
      destruct (proj1 (where_is p i s)) as (_ & _ & <-); [auto|].
      destruct (proj1 (where_is q j r)) as (_ & _ & <-); auto.
  - intros i s. rewrite in_flat_map. setoid_rewrite where_is. split; [firstorder|].
    intros []. eauto.
Qed.

Theorem mve_runs_each_once trips : 1 <= trips -> runs_each_once (blocks trips) trips.
Proof. intro. apply safe_guard_runs_each_once; [assumption|apply Nat.ltb_lt]. Qed.

(** ** No weaker guard is safe *)

Lemma kernel_starts_iteration guard trips :
  1 <= trips -> guard trips = true ->
  In (stages + unroll - 2, 0) (work_in (blocks_with guard trips)).
Proof.
  intros some_trip entered. unfold work_in, blocks_with. rewrite entered. destruct trips; [lia|].
  apply in_flat_map. exists (Round (stages + unroll - 2) 0 (stages - 1)). split.
  - cbn [from_kernel passes_in flat_map snd app]. rewrite !in_app_iff. right. left.
    apply (in_map (fun time => Round time 0 (stages - 1))), in_seq. lia.
  - apply in_map_iff. exists (stages + unroll - 2). rewrite in_seq. split; [f_equal|]; lia.
Qed.

(** A guard is right for a trip count exactly when it implies [left > S + U - 2]. *)
Theorem mve_guard_is_weakest guard trips :
  1 <= trips ->
  (runs_each_once (blocks_with guard trips) trips <->
   (guard trips = true -> enough_for_kernel trips = true)).
Proof.
  intro some_trip. unfold enough_for_kernel. rewrite Nat.ltb_lt. split.
  - intros [_ only] entered. now apply (only _ 0), kernel_starts_iteration.
  - now apply safe_guard_runs_each_once.
Qed.

End Expansion.
