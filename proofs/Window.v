(** * The window theorem

    If the checker's obligations hold, the two programs agree on every input on which BEFORE is
    defined: for any number of cuts, and every trip count.

    By [Simulation.v], some walk tracks each step of AFTER. That gives everything that AFTER does
    to BEFORE. The converse needs progress. Each path is finite, and each arrival at a cut moves
    BEFORE's anchor on or goes forward among finitely many cuts. So unless both programs return,
    the anchor passes every step of BEFORE, and all that BEFORE does before the anchor is done. *)

From Coq Require Import ZArith List Lia.
From Pipeproof Require Import Bytes Programs Matching Obligations Simulation.
Import ListNotations.

Section OneInput.
Context {target : Target} {before after : program}.
Variables (found : certificate before after) (promised : input -> Prop) (given : input).
Hypothesis checked : obligations found promised.
Hypothesis is_defined : defined (before := before) promised given.

Notation tracks := (tracks found given).
Notation return_together := (return_together (before := before) (after := after) given).
Notation by_ hypothesis := (by_rule found promised given checked is_defined (hypothesis _ _ _ _ _)).

Let over_instruction := tracks_instruction found promised given checked is_defined.
Let over_cut := tracks_arrival found promised given checked is_defined.
Let on_leaving := tracks_leaving found promised given checked is_defined.

(** ** Each step of AFTER is tracked *)

Lemma past_the_cut n t w : tracks n t w -> exists t w, tracks n t w /\ arrival found w = None.
Proof. intro tracking. destruct (arrival found w) eqn:arrived; eauto 6. Qed.

Lemma always_tracked n : exists t w, tracks n t w /\ arrival found w = None.
Proof.
  induction n as [|n (t & w & tracking & going)].
  - destruct (tracks_at_entry found given). eauto using past_the_cut.
  - destruct (successor after (state_of w)) eqn:taken; [eauto using past_the_cut|].
    exists t, w. split; [|assumption]. destruct tracking as [? state ? ?].
    rewrite <- state in taken.
    split; auto; unfold control_at, world_at; now rewrite (stays_ended given after n) by auto.
Qed.

Lemma when_after_ends n :
  successor after (control_at given after n) = None -> exists m, return_together n m.
Proof.
  destruct (always_tracked n) as (t & w & tracking & going).
  rewrite (same_state _ _ _ _ _ tracking). eexists. now apply (on_leaving n t w).
Qed.

(** ** The anchor passes each step of BEFORE *)

Definition both_return := exists n m, return_together n m.

Definition moves_on t :=
  successor before (control_at given before t) <> None /\ exists n t' w, t < t' /\ tracks n t' w.

Lemma path_ends n t w : tracks n t w ->
  both_return \/
  exists n' w' inv, tracks n' t w' /\ source w' = source w /\ arrival found w' = Some inv.
Proof.
  remember (S (limit found) - length (behind w)) as room eqn:measure. revert n w measure.
  induction room as [|room IH]; intros n w measure tracking.
  - pose proof (by_ (@H_Finite) (is_reached _ _ _ _ _ tracking)) as short. red in short. lia.
  - destruct (arrival found w) eqn:arrived; [eauto 8|].
    destruct (successor after (state_of w)) as [next|] eqn:taken.
    + refine (IH _ _ _ (over_instruction n t w next tracking arrived taken)).
      cbn [advance behind path_of length]. lia.
    + left. do 2 eexists. now apply (on_leaving n t w).
Qed.

Definition last_position := list_max (map (fun cut => position found (fst cut)) (cuts found)).

Lemma cuts_are_finite w inv :
  arrival found w = Some inv -> position found (here w) <= last_position.
Proof.
  unfold arrival, cut_at. destruct (behind w); [easy|].
  destruct (find _ (cuts found)) as [cut|] eqn:listed; [intros _|easy].
  apply find_some in listed as [listed <-%Nat.eqb_eq].
  pose proof (proj1 (list_max_le _ last_position) (le_n _)) as bounded.
  rewrite Forall_map, Forall_forall in bounded. auto.
Qed.

Lemma anchor_moves n t w : tracks n t w -> both_return \/ moves_on t.
Proof.
  remember (last_position - position found (source w)) as room eqn:measure. revert n w measure.
  induction room as [room IH] using lt_wf_ind. intros n w -> tracking.
  destruct (path_ends n t w tracking) as [|(n' & w' & inv & at_cut & same_source & arrived)];
    [auto|].
  pose proof (is_reached _ _ _ _ _ at_cut) as reaching.
  destruct (proj1 (by_ (@H_Progress) reaching) inv arrived) as (inside & _ & progress).
  pose proof (over_cut _ _ _ _ at_cut arrived) as onward.
  destruct (shift found (path_of w')) as [|k].
  - rewrite Nat.add_0_r in onward. refine (IH _ _ _ _ eq_refl onward).
    apply cuts_are_finite in arrived. rewrite same_source in progress. cbn. lia.
  - right. split; [|do 3 eexists; split; [|exact onward]; lia].
    rewrite <- (Nat.add_0_r t).
    rewrite (window_is_certain found promised given checked is_defined t w' reaching); [easy|].
    unfold last_visit in inside. lia.
Qed.

Lemma anchor_passes m : both_return \/ exists n t w, m <= t /\ tracks n t w.
Proof.
  induction m as [|m [|(n & t & w & ? & tracking)]]; [|auto|].
  - destruct (tracks_at_entry found given). eauto 6.
  - destruct (anchor_moves n t w tracking) as [|(_ & n' & t' & w' & ? & ?)]; [auto|].
    right. exists n', t', w'. split; [lia|assumption].
Qed.

Lemma when_before_returns m results : returns given before m results -> both_return.
Proof.
  intros ended%returned_has_ended.
  destruct (anchor_passes m) as [|(n & t & w & later & tracking)]; [assumption|].
  destruct (anchor_moves n t w tracking) as [|[[] _]]; [assumption|].
  unfold control_at. now rewrite (stays_ended given before m t).
Qed.

(** ** The parts of [agree] *)

Lemma after_avoids_unreachable : avoids_unreachable given after.
Proof.
  intros n stuck. red in stuck. destruct (when_after_ends n) as (m & results & returned & _).
  - unfold successor. now rewrite stuck.
  - unfold returns, results_of in returned. now rewrite stuck in returned.
Qed.

Lemma terminate_together : terminates given after <-> terminates given before.
Proof.
  split; intros (n & results & returned).
  - destruct (when_after_ends n) as (m & results' & _ & ? & _); [|now exists m, results'].
    eauto using returned_has_ended.
  - destruct (when_before_returns n results returned) as (m & ? & results' & ? & _).
    now exists m, results'.
Qed.

Lemma return_alike n m ours theirs :
  returns given after n ours -> returns given before m theirs ->
  ours = theirs /\
  same_memory (contents (world_at given after n)) (contents (world_at given before m)) /\
  trace (world_at given after n) = trace (world_at given before m).
Proof.
  intros after_returns before_returns.
  destruct (when_after_ends n) as (m' & results & ? & also & ?); [eauto using returned_has_ended|].
  pose proof (returns_once _ _ _ _ _ _ also before_returns) as same.
  unfold returns, control_at, world_at in *. rewrite same in *. split; [congruence|assumption].
Qed.

Lemma effects_are_befores n :
  exists m, trace (world_at given after n) = trace (world_at given before m).
Proof. destruct (always_tracked n) as (t & w & [_ _ _ (_ & m & same & _)] & _). now exists m. Qed.

Lemma effects_are_all_done m :
  exists n, extends (trace (world_at given after n)) (trace (world_at given before m)).
Proof.
  destruct (anchor_passes m)
    as [(n & last & results & _ & returned & _ & same)|(n & t & w & ? & [])];
    exists n.
  - rewrite same. destruct (Nat.le_ge_cases m last); [now apply trace_grows|].
    exists []. unfold world_at.
    now rewrite (stays_ended given before last m) by eauto using returned_has_ended.
  - eapply effects_not_behind; [eassumption|]. intros. apply done_before_anchor. lia.
Qed.

Lemma accesses_are_befores n a :
  action_at given after n = Some a -> is_enabled a = true ->
  exists m, action_at given before m = Some a /\
            calls_made (world_at given after n) = calls_made (world_at given before m).
Proof.
  destruct (always_tracked n) as (t & w & tracking & going). unfold action_at at 1.
  rewrite (same_state _ _ _ _ _ tracking). intros doing enabled.
  destruct (match_of found (path_of w)) as [p|] eqn:matched.
  - exists (t + p). now destruct (matched_action found promised given checked is_defined n t w a p).
  - destruct (unmatched_action found promised given checked is_defined t w a
      (world_at given after n));
      try easy; [apply tracking|congruence].
Qed.

End OneInput.

Theorem window_theorem {target : Target} before after (found : certificate before after) promised :
  obligations found promised ->
  forall given, promised given -> avoids_unreachable given before -> agree before after given.
Proof.
  intros checked given facts_hold no_unreachable.
  assert (is_defined : defined (before := before) promised given) by now split.
  split.
  - eapply after_avoids_unreachable; eassumption.
  - eapply terminate_together; eassumption.
  - eapply return_alike; eassumption.
  - eapply effects_are_befores; eassumption.
  - eapply effects_are_all_done; eassumption.
  - eapply accesses_are_befores; eassumption.
Qed.
