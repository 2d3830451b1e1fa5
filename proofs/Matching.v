(** * Doing BEFORE's events out of order

    Number BEFORE's events by the step at which they happen. AFTER has done some set of them, and
    its world is _in step_ with that set:

    - its memory is the initial one, with those stores replayed in an order that keeps the
      overlapping ones in order;
    - its trace is one that BEFORE passes through.

    [perform_matched] shows that an action which passes the checker's tests gets BEFORE's reply,
    and keeps this so. The memory theorem does the work. This is [check/matching.rs]. *)

From Coq Require Import ZArith List Lia Bool.
From Pipeproof Require Import Bytes Memory Programs.
Import ListNotations.

(** What [Rule::Order] asks of two events that changed places. *)
Definition may_cross (ours theirs : action) :=
  is_call ours = false /\ is_call theirs = false /\ is_effect ours && is_effect theirs = false.

(** Whether [Rule::Apart] applies to them. When a store overtakes a store, the overtaken one is
    tested on its own turn. *)
Definition must_be_apart (ours theirs : action) (overtaken : bool) :=
  is_write theirs && negb (is_write ours && overtaken).

Section Matching.
Context {target : Target}.
Variables (given : input) (before : program).

Notation event := (action_at given before).
Notation world_before := (world_at given before).

Definition is (kind : action -> bool) (q : nat) := exists a, event q = Some a /\ kind a = true.

Definition access_at q := access_of given (event q) (world_before q).

Notation replayed := (replay access_at (initial_memory given)).

Lemma memory_before q :
  contents (world_before q) = in_program_order access_at (initial_memory given) q.
Proof.
  unfold in_program_order in *. induction q as [|q IH]; [reflexivity|].
  now rewrite world_step, seq_S, replay_last, <- IH.
Qed.

Lemma writer_touches q x :
  writes_byte access_at q x -> exists a, event q = Some a /\ is_write a = true /\ touches a x.
Proof.
  unfold writes_byte, access_at. destruct (event q) as [[? ? []|p ? [] ?|]|]; cbn; try easy.
  - destruct (covers p x) eqn:covered; [|easy]. now eexists.
  - now eexists.
Qed.

Lemma write_is_required q : is is_write q -> is is_required q.
Proof. intros (a & ? & kind). exists a. unfold is_required. now rewrite kind. Qed.

Lemma effect_is_required q : is is_effect q -> is is_required q.
Proof. intros (a & ? & kind). exists a. unfold is_required. now rewrite kind, orb_true_r. Qed.

(** What only one kind of event changes is the same at two steps with no such event between. *)
Lemma unchanged_between {X} (view : world -> X) kind n m :
  (forall a w, (forall b, a = Some b -> kind b = false) -> view (perform given a w) = view w) ->
  (forall q, is kind q -> (q < n <-> q < m)) ->
  view (world_before n) = view (world_before m).
Proof.
  intro others_keep.
  enough (forward : forall n m, n <= m -> (forall q, is kind q -> (q < n <-> q < m)) ->
                      view (world_before n) = view (world_before m)).
  { intro same. destruct (Nat.le_ge_cases n m); [|symmetry]; apply forward; auto.
    intros. symmetry. auto. }
  clear n m. induction 1 as [|m later IH]; intro same; [reflexivity|].
  rewrite world_step, others_keep.
  - apply IH. intros q found. specialize (same q found). lia.
  - intros b made. apply not_true_is_false. intro.
    assert (found : is kind m) by now exists b. specialize (same m found). lia.
Qed.

Lemma only_effects_are_traced a w :
  (forall b, a = Some b -> is_effect b = false) -> trace (perform given a w) = trace w.
Proof. intro plain. destruct a as [[? [] []|? [] []|]|]; auto; discriminate (plain _ eq_refl). Qed.

Lemma only_calls_are_counted a w :
  (forall b, a = Some b -> is_call b = false) -> calls_made (perform given a w) = calls_made w.
Proof. intro plain. destruct a as [[? [] []|? [] []|]|]; auto; discriminate (plain _ eq_refl). Qed.

(** ** Being in step *)

Definition memory_in_step (done : nat -> bool) (m : memory) := exists order,
  stores_in_order access_at order /\
  (forall q, is is_write q -> (In q order <-> done q = true)) /\
  same_memory m (replayed order).

Definition trace_in_step (done : nat -> bool) (t : list observation) := exists n,
  t = trace (world_before n) /\ forall q, is is_effect q -> (done q = true <-> q < n).

Definition in_step done w := memory_in_step done (contents w) /\ trace_in_step done (trace w).

Lemma in_step_at_entry : in_step (fun _ => false) (World (initial_memory given) []).
Proof. split; [exists []|exists 0]; repeat split; try easy. constructor. Qed.

(** Only the required events count. *)
Lemma in_step_same done done' w :
  (forall q, is is_required q -> done q = done' q) -> in_step done w -> in_step done' w.
Proof.
  intros same [(order & ? & listed & ?) (n & ? & traced)].
  split; [exists order|exists n]; repeat (split; [assumption|]); [split; [|assumption]|];
    intros q kind; rewrite <- same; auto using write_is_required, effect_is_required.
Qed.

Lemma byte_in_step done m n x :
  memory_in_step done m ->
  (forall q a, event q = Some a -> is_write a = true -> touches a x -> (done q = true <-> q < n)) ->
  m x = contents (world_before n) x.
Proof.
  intros (order & ordered & listed & same) stores. rewrite same, memory_before.
  apply memory_theorem; [assumption|]. intros q (a & ? & ? & ?)%writer_touches.
  rewrite listed by now exists a. eauto.
Qed.

Lemma trace_caught_up done t n :
  trace_in_step done t -> (forall q, is is_effect q -> (done q = true <-> q < n)) ->
  t = trace (world_before n).
Proof.
  intros (m & -> & traced) same.
  apply (unchanged_between trace is_effect); [apply only_effects_are_traced|].
  intros q effect. now rewrite <- traced, same.
Qed.

(** When AFTER has done all that comes before step [n] and nothing else, the worlds are one. *)
Lemma caught_up done w n :
  in_step done w -> (forall q, is is_required q -> (done q = true <-> q < n)) ->
  same_memory (contents w) (contents (world_before n)) /\ trace w = trace (world_before n).
Proof.
  intros [stores effects] same. split.
  - intro x. apply (byte_in_step done); auto. intros q a ? ? _.
    apply same, write_is_required. now exists a.
  - apply (trace_caught_up done); auto using effect_is_required.
Qed.

Lemma effects_not_behind done w n :
  in_step done w -> (forall q, q < n -> done q = true) ->
  extends (trace w) (trace (world_before n)).
Proof.
  intros [_ effects] finished. pose proof effects as (m & same & traced).
  destruct (Nat.le_ge_cases n m); [rewrite same; now apply trace_grows|].
  exists []. apply (trace_caught_up done); auto. intros q effect.
  split; auto. rewrite traced by assumption. lia.
Qed.

(** ** One action of AFTER, matched with BEFORE's event [p] *)

Section OneAction.
Variables (done : nat -> bool) (w : world) (p : nat) (a : action).

(** Event [q] is earlier and still pending, or later and already done. *)
Definition crossed q := if q <? p then done q = false else done q = true.

Hypothesis stepping : in_step done w.
Hypothesis matched : event p = Some a.
Hypothesis not_done : done p = false.
Hypothesis tested : forall q b, event q = Some b -> is_required b = true -> crossed q ->
  may_cross a b /\ (must_be_apart a b (q <? p) = true -> apart a b).

Lemma crossed_or_in_place q : crossed q \/ (done q = true <-> q < p).
Proof.
  unfold crossed. destruct (Nat.ltb_spec q p), (done q); auto; right; split; solve [easy|lia].
Qed.

Lemma in_place_unless_tested kind q :
  (forall q, is kind q -> is is_required q) ->
  (forall b, event q = Some b -> kind b = true -> may_cross a b ->
             (must_be_apart a b (q <? p) = true -> apart a b) -> False) ->
  is kind q -> (done q = true <-> q < p).
Proof.
  intros required refused found. destruct (crossed_or_in_place q) as [cross|]; [|assumption].
  destruct (required q found) as (b & made & needed), found as (b' & made' & ?).
  replace b' with b in * by congruence. destruct (tested q b made needed cross).
  now destruct (refused b).
Qed.

(** A load or a call finds the bytes that it does in BEFORE. *)
Lemma sees_same_bytes x :
  is_write a = false \/ is_call a = true -> touches a x ->
  contents w x = contents (world_before p) x.
Proof.
  intros reads touched. apply (byte_in_step done); [apply stepping|]. intros q b made writes ?.
  apply (in_place_unless_tested is_write); [apply write_is_required| |now exists b].
  intros b' made' _ (no_call & _) separate. replace b' with b in * by congruence.
  destruct reads as [load|]; [|congruence].
  apply separate with x; auto. unfold must_be_apart. now rewrite writes, load.
Qed.

Lemma effect_sees_same_trace : is_effect a = true -> trace w = trace (world_before p).
Proof.
  intro effect. apply (trace_caught_up done); [apply stepping|]. intro q.
  apply in_place_unless_tested; [apply effect_is_required|].
  intros b _ theirs (_ & _ & both). now rewrite effect, theirs in both.
Qed.

Lemma between_same_calls : calls_made w = calls_made (world_before p).
Proof.
  destruct stepping as [_ (n & same & traced)]. unfold calls_made at 1. rewrite same.
  assert (effect : forall q, is is_call q -> is is_effect q).
  { intros q (b & ? & ?). exists b. now destruct b. }
  apply (unchanged_between calls_made is_call); [apply only_calls_are_counted|]. intros q call.
  rewrite <- traced by auto. revert call.
  apply in_place_unless_tested; [auto using effect_is_required|].
  intros b _ ? (_ & ? & _). congruence.
Qed.

Lemma effect_is_observed_alike :
  is_effect a = true -> observed (Some a) w = observed (Some a) (world_before p).
Proof.
  intro effect. pose proof sees_same_bytes as same. unfold observed.
  rewrite (effect_sees_same_trace effect). destruct a; auto.
  do 2 f_equal. apply snapshot_same. intro x. apply same; cbn; auto.
Qed.

Lemma same_reply : reply given (Some a) w = reply_at given before p.
Proof.
  unfold reply_at, reply. rewrite matched.
  pose proof effect_is_observed_alike as alike. pose proof sees_same_bytes as same.
  destruct a as [place [] []| |]; rewrite ?alike by reflexivity; auto;
    rewrite (read_same place _ (contents (world_before p))); auto; intros; apply same; cbn; auto.
Qed.

Lemma same_access : access_of given (Some a) w = access_at p.
Proof.
  unfold access_at, access_of. rewrite matched. pose proof effect_is_observed_alike as alike.
  destruct a; auto. now rewrite alike.
Qed.

Definition marked q := (q =? p) || done q.

Lemma memory_stays_in_step : memory_in_step marked (contents (perform given (Some a) w)).
Proof.
  destruct stepping as [(order & ordered & listed & same) _]. exists (order ++ [p]).
  split; [|split].
  - constructor; [assumption|].
    intros q x earlier (a' & made & writes & ?)%writer_touches (b & ? & theirs & ?)%writer_touches.
    replace a' with a in * by congruence. apply listed in earlier; [|now exists b].
    destruct (Nat.ltb_spec q p) as [|late%Nat.ltb_ge]; [lia|].
    destruct (tested q b) as [_ separate]; unfold is_required, crossed, must_be_apart in *;
      rewrite ?theirs, ?late, ?writes in *; auto.
    now destruct (separate eq_refl x).
  - intros q write. unfold marked. rewrite in_app_iff, orb_true_iff, Nat.eqb_eq, listed by auto.
    cbn. intuition.
  - intro x. rewrite replay_last. cbn [perform contents]. unfold apply_access.
    now rewrite same_access, same.
Qed.

Lemma trace_stays_in_step : trace_in_step marked (trace (perform given (Some a) w)).
Proof.
  unfold marked. destruct (is_effect a) eqn:effect.
  - exists (S p). split.
    + rewrite world_step, matched. now apply effect_is_observed_alike.
    + intros q theirs. rewrite orb_true_iff, Nat.eqb_eq.
      rewrite (in_place_unless_tested is_effect q effect_is_required); [lia| |assumption].
      intros b _ kind (_ & _ & both). now rewrite effect, kind in both.
  - destruct stepping as [_ (n & same & traced)]. exists n. split.
    + rewrite only_effects_are_traced; congruence.
    + intros q theirs. destruct (Nat.eqb_spec q p) as [->|]; [|now apply traced].
      destruct theirs as (? & ? & ?). congruence.
Qed.

Theorem perform_matched :
  reply given (Some a) w = reply_at given before p /\
  calls_made w = calls_made (world_before p) /\
  in_step marked (perform given (Some a) w).
Proof.
  repeat split;
    auto using same_reply, between_same_calls, memory_stays_in_step, trace_stays_in_step.
Qed.

End OneAction.

(** ** Two loads of one address are one value

    This is [repeated] in [check/window.rs], which gives a load the term of the latest access to
    its place if every write between them is apart from it. *)

Lemma bytes_survive load n m x :
  n <= m -> touches load x ->
  (forall q b, n <= q < m -> event q = Some b -> is_write b = true -> apart load b) ->
  contents (world_before m) x = contents (world_before n) x.
Proof.
  intros later touched separate. rewrite !memory_before.
  apply memory_theorem; [apply program_order_is_in_order|].
  intros q (b & ? & ? & ?)%writer_touches. rewrite in_seq.
  enough (~ n <= q < m) by lia. intro between. eapply separate; eauto.
Qed.

Theorem repeated_load p n m :
  n < m -> event m = Some (Load p false true) ->
  (forall q b, n < q < m -> event q = Some b -> is_write b = true -> apart (Load p false true) b) ->
  (event n = Some (Load p false true) -> reply_at given before m = reply_at given before n) /\
  (forall value, event n = Some (Store p false true value) -> (0 <= bytes p <= space)%Z ->
                 reply_at given before m = (value mod 256 ^ bytes p)%Z).
Proof.
  intros later load separate. unfold reply_at. rewrite load. cbn [reply].
  rewrite (read_same p _ (contents (world_before (S n))))
    by (intros; apply (bytes_survive (Load p false true)); cbn; auto).
  rewrite world_step. split; [now intros ->|]. intros value -> size.
  apply read_stored; [assumption|]. intros x covered. cbn. unfold apply_access. cbn.
  now rewrite covered.
Qed.

End Matching.
