(** * The memory theorem

    Number some accesses in program order, and run them in another. If overlapping stores keep
    their order, each byte ends up with what its highest-numbered store wrote. So a byte's value
    depends only on _which_ stores to it have run, and not on when.

    [memory_theorem] says this of a reordering that is still under way, which is what the window
    theorem needs. [reordering_theorem] is the case in which it is complete. *)

From Coq Require Import ZArith List Lia Permutation.
From Pipeproof Require Import Bytes.
Import ListNotations.

Inductive access :=
| Idle
| Read (p : place)
| Write (p : place) (value : Z)
| Overwrite (m : memory). (* What a call did: it may have changed any byte. *)

Section Memory.
Context {target : Target}.

Definition written (a : access) (x : Z) : option Z :=
  match a with
  | Write p value => if covers p x then Some (byte_of p value x) else None
  | Overwrite m => Some (m x)
  | Idle | Read _ => None
  end.

Definition apply_access (m : memory) (a : access) : memory :=
  fun x => match written a x with Some byte => byte | None => m x end.

(** The accesses, by their number in program order, and the memory that they start from. *)
Variables (access_at : nat -> access) (initial : memory).

Definition writes_byte (i : nat) (x : Z) := written (access_at i) x <> None.

(** The memory after running those with these numbers, from left to right. *)
Definition replay (order : list nat) : memory :=
  fold_left apply_access (map access_at order) initial.

Definition in_program_order (count : nat) := replay (seq 0 count).

Lemma replay_last order i : replay (order ++ [i]) = apply_access (replay order) (access_at i).
Proof. unfold replay. now rewrite map_app, fold_left_app. Qed.

(** No store runs after a higher-numbered one that it overlaps. *)
Inductive stores_in_order : list nat -> Prop :=
| no_stores : stores_in_order []
| one_more order i :
    stores_in_order order ->
    (forall j x, In j order -> writes_byte i x -> writes_byte j x -> j <= i) ->
    stores_in_order (order ++ [i]).

Lemma program_order_is_in_order count : stores_in_order (seq 0 count).
Proof.
  induction count; [constructor|]. rewrite seq_S. constructor; [assumption|].
  intros j x listed%in_seq. lia.
Qed.

Lemma last_writer order x :
  stores_in_order order ->
  (replay order x = initial x /\ forall j, In j order -> ~ writes_byte j x) \/
  exists i, In i order /\ written (access_at i) x = Some (replay order x) /\
            forall j, In j order -> writes_byte j x -> j <= i.
Proof.
  induction 1 as [|order i _ IH latest]; [now left|].
  rewrite replay_last. unfold apply_access. setoid_rewrite in_app_iff. cbn [In].
  destruct (written (access_at i) x) eqn:byte.
  - right. exists i. repeat split; auto. intros j [listed|[<-|[]]] writes; [|lia].
    apply (latest j x); auto. unfold writes_byte. congruence.
  - destruct IH as [[untouched none]|(k & listed & value & highest)].
    + left. split; auto. intros j [?|[<-|[]]]; auto.
    + right. exists k. repeat split; auto. intros j [?|[<-|[]]]; auto. contradiction.
Qed.

(** At any byte, a reordering agrees with the first [count] accesses in program order, if it has
    run the same stores to that byte. *)
Theorem memory_theorem order count x :
  stores_in_order order ->
  (forall i, writes_byte i x -> (In i order <-> i < count)) ->
  replay order x = in_program_order count x.
Proof.
  intros ordered same_stores. unfold in_program_order.
  assert (same : forall i byte, written (access_at i) x = Some byte ->
                   writes_byte i x /\ (In i order <-> In i (seq 0 count))).
  { intros i byte value. assert (writes : writes_byte i x) by (unfold writes_byte; congruence).
    rewrite in_seq, (same_stores i writes). split; [assumption|lia]. }
  destruct (last_writer order x ordered) as [[ours none]|(i & listed & ours & highest)],
    (last_writer _ x (program_order_is_in_order count))
      as [[theirs none']|(j & listed' & theirs & highest')].
  - congruence.
  - destruct (same _ _ theirs), (none j); tauto.
  - destruct (same _ _ ours), (none' i); tauto.
  - destruct (same _ _ ours), (same _ _ theirs).
    assert (i = j) by (apply Nat.le_antisymm; [apply highest'|apply highest]; tauto). congruence.
Qed.

(** ** A complete reordering *)

Definition reads_byte (i : nat) (x : Z) := exists p, access_at i = Read p /\ covers p x = true.

(** The two overlap, and one of them is a store. *)
Definition conflict (i j : nat) := exists x,
  writes_byte i x /\ (writes_byte j x \/ reads_byte j x) \/ reads_byte i x /\ writes_byte j x.

Definition keeps_conflicts (order : list nat) :=
  forall front back i j, order = front ++ back -> In i front -> In j back -> conflict i j -> i < j.

Lemma front_is_in_order front :
  forall back, keeps_conflicts (front ++ back) -> stores_in_order front.
Proof.
  induction front as [|i front IH] using rev_ind; intros back keeps; [constructor|].
  rewrite <- app_assoc in keeps. constructor; [eauto|]. intros j x listed ours theirs.
  apply Nat.lt_le_incl, (keeps front ([i] ++ back)); cbn; auto. exists x. auto.
Qed.

(** A reordering that keeps every conflict in order gives the same final memory, and each load
    the same value. *)
Theorem reordering_theorem order count :
  Permutation order (seq 0 count) -> keeps_conflicts order ->
  same_memory (replay order) (in_program_order count) /\
  forall front i back p, order = front ++ i :: back -> access_at i = Read p ->
    read p (replay front) = read p (in_program_order i).
Proof.
  intros permutes keeps.
  assert (listed : forall i, In i order <-> i < count).
  { intro i. rewrite permutes, in_seq. lia. }
  split.
  - intro x. apply memory_theorem; auto. apply (front_is_in_order _ []). now rewrite app_nil_r.
  - intros front i back p -> load. apply read_same. intros x covered.
    assert (reads : reads_byte i x) by now exists p.
    apply memory_theorem; [eauto using front_is_in_order|]. intros j writes. split; intro early.
    + apply (keeps front (i :: back)); cbn; auto. exists x. auto.
    + assert (i < count) by apply listed, in_elt.
      assert (is_listed : In j (front ++ i :: back)) by (apply listed; lia).
      apply in_app_iff in is_listed as [?|[?|late]]; [assumption|lia|].
      enough (i < j) by lia.
      apply (keeps (front ++ [i]) back); auto using in_elt; [now rewrite <- app_assoc|].
      exists x. auto.
Qed.

End Memory.
