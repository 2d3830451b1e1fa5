(** * A walk tracks AFTER's real run

    Fix an input on which BEFORE is defined. [tracks n t w] says that after [n] steps AFTER is in
    the state that the walk [w] describes, with its anchor at step [t] of BEFORE. Three lemmas carry
    this on: over one instruction, over a cut, and out of the function. *)

From Coq Require Import ZArith List Lia Bool.
From Pipeproof Require Import Bytes Memory Programs Matching Obligations.
Import ListNotations.

Lemma same_action a b : same_site a b -> operands a = operands b -> a = b.
Proof.
  destruct a as [? ? []|? ? [] ?|], b as [? ? []|? ? [] ?|]; cbn; intuition congruence.
Qed.

Lemma nth_of_slice {A} (l slice : list A) k i default :
  firstn (length slice) (skipn k l) = slice -> i < length slice ->
  k + i < length l /\ nth (k + i) l default = nth i slice default.
Proof.
  intros is_slice inside.
  assert (k + length slice <= length l).
  { apply (f_equal (@length A)) in is_slice. rewrite firstn_length, skipn_length in is_slice. lia. }
  split; [lia|].
  rewrite <- (firstn_skipn k l), <- (firstn_skipn (length slice) (skipn k l)), is_slice.
  rewrite app_nth2, firstn_length_le, app_nth1; rewrite ?firstn_length_le; try f_equal; lia.
Qed.

Section Simulation.
Context {target : Target} {before after : program}.
Variables (found : certificate before after) (promised : input -> Prop) (given : input).
Hypothesis checked : obligations found promised.
Hypothesis is_defined : defined (before := before) promised given.

Notation walk := (walk before after).
Notation reached := (reached found given).
Notation goes_through := (goes_through (before := before) given).
Notation start t := (registers_at (before := before) given t).
Notation replies t := (replies_from (before := before) given t).
Notation visit_of t := (visit_of (start t) (replies t)).
Notation event_of t := (event_of (start t) (replies t)).
Notation is_required_at t := (is_required_at (start t) (replies t)).
Notation advance t := (advance found (start t) (replies t)).
Notation does := (does found).
Notation event := (action_at given before).

(** No reached path is dropped, so each rule holds of each reached walk. *)
Lemma by_rule {rule}
    (holds : obligations found promised -> on_every_path found promised rule) {t w} :
  reached t w -> rule (start t) (replies t) w.
Proof. intro is_reached. apply (holds checked); eauto using H_Infeasible. Qed.

Notation by_ hypothesis := (by_rule (hypothesis _ _ _ found promised)).

(** ** The window is BEFORE's real future *)

Lemma visit_is_real t first later i :
  fst (control_at given before t) = first ->
  (forall j, j < i -> successor before (control_at given before (t + j)) = Some (nth j later 0)) ->
  visit (start t) (replies t) first later i = control_at given before (t + i).
Proof.
  intros <-. induction i as [|i IH]; intro taken; cbn [visit].
  - rewrite Nat.add_0_r. symmetry. apply surjective_pairing.
  - rewrite IH, Nat.add_succ_r by auto. symmetry. apply control_step. auto.
Qed.

Lemma known_is_real t w : reached t w ->
  fst (control_at given before t) = anchor (premise w) /\ goes_through t (known (premise w)) /\
  exists more, ahead w = known (premise w) ++ more.
Proof.
  intros (first & started & led). induction led as [|w next _ (? & ? & more & IH)].
  - destruct started; cbn; repeat split; eauto. intros i ?. cbn in *. lia.
  - cbn. rewrite IH, <- app_assoc. eauto.
Qed.

Lemma window_is_certain t w : reached t w -> goes_through t (ahead w).
Proof.
  intros is_reached i.
  destruct (known_is_real t w is_reached) as (anchored & certain & more & split).
  induction i as [i IH] using lt_wf_ind. intro inside.
  destruct (Nat.lt_ge_cases i (length (known (premise w)))).
  - rewrite split, app_nth1 by assumption. auto.
  - rewrite <- (visit_is_real t _ (ahead w) i anchored) by (intros; apply IH; lia).
    now apply (by_ (@H_Follows) is_reached).
Qed.

Lemma window_is_real t w i :
  reached t w -> i <= last_visit w -> visit_of t w i = control_at given before (t + i).
Proof.
  intros is_reached inside. apply visit_is_real; [now apply known_is_real|].
  intros. apply window_is_certain; unfold last_visit in *; [assumption|lia].
Qed.

Lemma event_is_real t w i : reached t w -> i <= last_visit w -> event_of t w i = event (t + i).
Proof.
  intros. unfold Obligations.event_of. now rewrite leb_correct, window_is_real by assumption.
Qed.

Lemma event_is_inside t (w : walk) i a : event_of t w i = Some a -> i <= last_visit w.
Proof. unfold Obligations.event_of. now destruct (Nat.leb_spec i (last_visit w)). Qed.

Lemma required_is_seen t w i :
  reached t w -> i <= last_visit w -> is given before is_required (t + i) ->
  is_required_at t w i = true.
Proof.
  intros ? ? (a & made & ?). unfold Obligations.is_required_at. now rewrite event_is_real, made.
Qed.

(** ** The relation *)

(** Every event before the anchor is done, and so are those that the walk lists. *)
Definition done_by t (listed : list nat) q := (q <? t) || existsb (Nat.eqb (q - t)) listed.

Lemma done_before_anchor t listed q : q < t -> done_by t listed q = true.
Proof. intros early%Nat.ltb_lt. unfold done_by. now rewrite early. Qed.

Lemma done_in_window t listed i : done_by t listed (t + i) = true <-> In i listed.
Proof.
  unfold done_by. rewrite orb_true_iff, Nat.ltb_lt, existsb_exists. split.
  - intros [|(j & ? & same%Nat.eqb_eq)]; [lia|]. now replace i with j by lia.
  - right. exists i. rewrite Nat.eqb_eq. split; [assumption|lia].
Qed.

Lemma before_or_in_window t q : q < t \/ exists i, q = t + i.
Proof. destruct (Nat.lt_ge_cases q t); [now left|right]. exists (q - t). lia. Qed.

Record tracks (n t : nat) (w : walk) : Prop := {
  is_reached : reached t w;
  same_state : control_at given after n = state_of w;
  done_is_inside : forall i, In i (done w) -> i <= last_visit w;
  world_in_step : in_step given before (done_by t (done w)) (world_at given after n);
}.

Lemma tracks_at_entry : exists w, tracks 0 0 w.
Proof.
  eexists. split; [eexists; split; [apply from_entry|apply at_once]|easy..|apply in_step_at_entry].
Qed.

(** ** One instruction *)

Lemma partner_is_the_same t w a p :
  reached t w -> does w a -> matches found w p -> event_of t w p = Some a /\ ~ In p (done w).
Proof.
  intros is_reached doing matched.
  assert (has_partner (start t) (replies t) w a p) as (b & partner & site & not_done).
  { destruct (is_call a) eqn:kind;
      [now apply (by_ (@H_Order) is_reached)|now apply (by_ (@H_Access) is_reached)]. }
  pose proof (by_ (@H_Operand) is_reached a doing) as same. rewrite matched in same.
  now rewrite (same_action a b site (same b partner)).
Qed.

Lemma matched_action n t w a p :
  tracks n t w -> does w a -> matches found w p ->
  let now := world_at given after n in
  event (t + p) = Some a /\
  reply given (Some a) now = reply_at given before (t + p) /\
  calls_made now = calls_made (world_at given before (t + p)) /\
  in_step given before (marked (done_by t (done w)) (t + p)) (perform given (Some a) now).
Proof.
  intros [is_reached _ inside stepping] doing matched.
  destruct (partner_is_the_same t w a p) as [partner not_done]; auto.
  pose proof (event_is_inside _ _ _ _ partner) as p_inside.
  assert (real : event (t + p) = Some a) by now rewrite <- (event_is_real t w).
  split; [assumption|]. apply perform_matched; auto.
  { now rewrite <- not_true_iff_false, done_in_window. }
  intros q b made required. unfold crossed.
  destruct (before_or_in_window t q) as [early|[i ->]].
  { rewrite done_before_anchor by assumption. destruct (Nat.ltb_spec q (t + p)); [easy|lia]. }
  replace (t + i <? t + p) with (i <? p) by (apply eq_true_iff_eq; rewrite !Nat.ltb_lt; lia).
  intro cross.
  assert (i <= last_visit w /\ changed_places (start t) (replies t) w p i) as [i_inside changed].
  { destruct (Nat.ltb_spec i p); rewrite <- ?not_true_iff_false, done_in_window in cross.
    - split; [lia|left]. repeat split; auto. apply required_is_seen; [auto|lia|now exists b].
    - split; [auto|now right]. }
  rewrite <- (event_is_real t w) in made by assumption. split.
  - now apply (proj2 (by_ (@H_Order) is_reached a p doing matched) i).
  - now apply (by_ (@H_Apart) is_reached a p i).
Qed.

Lemma unmatched_action t w a now :
  reached t w -> does w a -> match_of found (path_of w) = None ->
  is_enabled a = false /\ reply given (Some a) now = 0%Z /\ perform given (Some a) now = now.
Proof.
  intros is_reached doing unmatched.
  pose proof (by_ (@H_Operand) is_reached a doing) as off. rewrite unmatched in off.
  now destruct now, a as [? [] []|? [] []|].
Qed.

Lemma listing_marks t w p q :
  reached t w -> p <= last_visit w -> is given before is_required q ->
  marked (done_by t (done w)) (t + p) q =
  done_by t (if is_required_at t w p then p :: done w else done w) q.
Proof.
  intros is_reached inside required. unfold marked.
  destruct (before_or_in_window t q) as [|[i ->]]; [now rewrite !done_before_anchor, orb_true_r|].
  apply eq_true_iff_eq. rewrite orb_true_iff, Nat.eqb_eq, !done_in_window, Nat.add_cancel_l.
  destruct (is_required_at t w p) eqn:seen; [cbn; intuition|].
  intuition. subst. now rewrite required_is_seen in seen.
Qed.

Lemma tracks_instruction n t w next :
  tracks n t w -> arrival found w = None -> successor after (state_of w) = Some next ->
  tracks (S n) t (advance t w next).
Proof.
  intros tracking going taken. pose proof tracking as [is_reached state inside stepping].
  assert (onward : reached t (advance t w next)).
  { pose proof is_reached as (first & ? & ?). exists first. eauto using one_block, H_Infeasible. }
  assert (longer : last_visit w <= last_visit (advance t w next)).
  { unfold last_visit. cbn. rewrite app_length. lia. }
  rewrite <- state in taken. apply control_step in taken.
  pose proof (world_step given after n) as world. unfold reply_at, action_at in *.
  rewrite state in *. revert onward longer. unfold Obligations.advance.
  destruct (action_of after (state_of w)) as [a|] eqn:doing;
    [destruct (match_of found (path_of w)) as [p|] eqn:matched|]; intros onward longer.
  - destruct (matched_action n t w a p) as (_ & same & _ & onwards); try easy.
    destruct (partner_is_the_same t w a p) as [p_inside%event_is_inside _]; try easy.
    split; cbn [done]; [assumption|now rewrite taken, same| |].
    + intros i listed. rewrite <- longer.
      destruct (is_required_at t w p); [destruct listed as [<-|]|]; auto.
    + rewrite world. revert onwards. apply in_step_same. auto using listing_marks.
  - destruct (unmatched_action t w a (world_at given after n)) as (_ & zero & idle); try easy.
    split; [assumption|now rewrite taken, zero| |now rewrite world, idle].
    intros i listed. rewrite <- longer. auto.
  - split; [assumption|assumption| |now rewrite world].
    intros i listed. rewrite <- longer. auto.
Qed.

(** ** A cut: the anchor moves on by [k] *)

Lemma tracks_arrival n t w inv :
  tracks n t w -> arrival found w = Some inv ->
  tracks n (t + shift found (path_of w)) (walk_from found (here w) inv (values w)).
Proof.
  intros [is_reached state inside stepping] arrived.
  destruct (proj1 (by_ (@H_Progress) is_reached) inv arrived) as (k_inside & anchored & _).
  destruct (proj1 (by_ (@H_Finished) is_reached) inv arrived) as [finished still_done].
  destruct (by_ (@H_Known) is_reached inv arrived) as [staying done_is_known].
  pose proof (by_ (@H_Binding) is_reached inv arrived) as bound.
  set (k := shift found (path_of w)) in *. rewrite window_is_real in anchored, bound by assumption.
  split; [|assumption| |].
  - eexists. split; [apply from_cut|apply at_once]; [|assumption| |].
    + unfold arrival in arrived. now destruct (behind w).
    + intros i is_known. destruct (nth_of_slice _ _ k i 0 staying is_known) as [? <-].
      rewrite <- Nat.add_assoc. now apply window_is_certain.
    + erewrite map_ext; [exact bound|]. intro. unfold replies_from. now rewrite Nat.add_assoc.
  - unfold last_visit. cbn. rewrite app_length. intros i listed.
    apply (proj1 (Forall_forall _ _) done_is_known) in listed. lia.
  - revert stepping. apply in_step_same. cbn. intros q required.
    destruct (before_or_in_window (t + k) q) as [early|[i ->]].
    + rewrite (done_before_anchor (t + k)) by assumption.
      destruct (before_or_in_window t q) as [|[i ->]]; [now apply done_before_anchor|].
      apply done_in_window, finished, required_is_seen; auto; lia.
    + apply eq_true_iff_eq. now rewrite done_in_window, <- Nat.add_assoc, done_in_window.
Qed.

(** ** The way out *)

Definition return_together n m := exists results,
  returns given after n results /\ returns given before m results /\
  same_memory (contents (world_at given after n)) (contents (world_at given before m)) /\
  trace (world_at given after n) = trace (world_at given before m).

Lemma tracks_leaving n t w : tracks n t w -> leaves found w -> return_together n (t + last_visit w).
Proof.
  intros [is_reached state inside stepping] leaving.
  pose proof (proj2 (by_ (@H_Progress) is_reached) leaving) as ends.
  pose proof (proj2 (by_ (@H_Finished) is_reached) leaving) as finished.
  pose proof (by_ (@H_Result) is_reached leaving) as same.
  rewrite window_is_real, <- state in ends, same by auto.
  destruct ends as [undefined|[before_returns after_returns]];
    [now destruct (proj2 is_defined _ undefined)|].
  unfold return_together, returns.
  destruct (results_of after _) as [ours|], (results_of before _) as [theirs|] eqn:returned;
    try easy.
  exists ours. rewrite (same ours theirs) by reflexivity. do 2 (split; [reflexivity|]).
  apply (caught_up given before _ _ _ stepping). intros q required.
  destruct (before_or_in_window t q) as [|[i ->]]; [rewrite done_before_anchor; intuition lia|].
  rewrite done_in_window.
  split; [intros listed%inside|intro; apply finished, required_is_seen; auto; lia].
  enough (i <> last_visit w) by lia. intros ->. destruct required as (a & made & _).
  unfold action_at, action_of in made. unfold results_of in returned. now destruct (code before _).
Qed.

End Simulation.
