/* The router. `j` is the job in hand, `h` the host, and `t` the target. */

inline send(frame_type, one, other) {
    if
    :: HAS(linked, target[t].gate) -> to_gate[target[t].gate] ! frame_type, target[t].number, one, other
    :: else
    fi
}

inline number_on_link() {
    target[t].gate = link[h];
#ifdef WITHOUT_numbers_used_once
    /* The lowest that no other job now has. */
    k = AT(1 - t / HOSTS, h);
    target[t].number = (target[k].gate == link[h] && target[k].number == 1 -> 2 : 1)
#else
    last_number[h]++;
    target[t].number = last_number[h]
#endif
}

inline tell(did_run) {
    if
    :: did_run -> claim(13, HAS(ended, t))
    :: else -> claim(13, !HAS(ran, t)); told_not_run = told_not_run | BIT(t)
    fi;
    target[t].phase = TOLD;
    target[t].gate = 0; target[t].number = 0; target[t].challenge = 0
}

inline journal_start() {
#ifndef WITHOUT_journal_before_answer
    target[t].journaled = true;
#endif
    target[t].phase = STARTED
}

inline take_prompt_away() {
    if
    :: on_screen == j ->
        on_screen = NOBODY;
#ifndef WITHOUT_space_after_withdrawal
        needs_space = true
#endif
    :: else
    fi
}

/* A denial, a timeout, a cancel or a hang-up, before anything has started. */
inline withdraw() {
    job[j].undecided = false;
    for (h : 0 .. HOSTS - 1) {
        t = AT(j, h);
        if
        :: target[t].phase == ASKED || target[t].phase == OFFERED -> send(RELEASE, 0, 0); tell(false)
        :: else
        fi
    }
    take_prompt_away()
}

/* A `mistaken` router asks for a grant that it has no reason to expect. */
inline dispatch(mistaken) {
    all_granted = !job[j].privileged;
    for (h : 0 .. HOSTS - 1) {
        all_granted = all_granted && (!HAS(job[j].hosts, h) || HAS(believed_grants[h], job[j].client))
    }
    all_granted = all_granted || mistaken;
    job[j].undecided = !all_granted;
    for (h : 0 .. HOSTS - 1) {
        t = AT(j, h);
        if
        :: HAS(job[j].hosts, h) && link[h] == NOBODY -> tell(false)
        :: HAS(job[j].hosts, h) && link[h] != NOBODY ->
            number_on_link();
            if
            :: all_granted ->
                covered = covered | (HAS(true_grants[h], job[j].client) -> BIT(t) : 0);
                journal_start();
                send(REQUEST_GRANTED, j, 0)
            :: else -> target[t].phase = ASKED; send(REQUEST, j, 0)
            fi
        :: else
        fi
    }
    skip
}

inline accept(request_id, sender, host_set, with_privilege, mistaken) {
    j = job_count;
    job_count++;
    job[j].id = request_id; job[j].client = sender; job[j].hosts = host_set; job[j].privileged = with_privilege;
    dispatch(mistaken)
}

/* A `mistaken` router also passes the key a to a host that is not eligible. */
inline answer(key_is_a, mistaken) {
    job[j].undecided = false;
    for (h : 0 .. HOSTS - 1) {
        t = AT(j, h);
        if
        :: target[t].phase == OFFERED ->
            found = key_is_a && (ELIGIBLE(h) || mistaken);
#ifdef WITHOUT_grant_only_from_key_a
            found = ELIGIBLE(h);
#endif
            believed_grants[h] = believed_grants[h] | (found -> BIT(job[j].client) : 0);
            true_grants[h] = true_grants[h] | (key_is_a && ELIGIBLE(h) -> BIT(job[j].client) : 0);
            journal_start();
            last_answer = (h == 0 && MAY_UPSET -> target[t].challenge : last_answer);
            send(ANSWER, target[t].challenge, found);
            target[t].challenge = 0
        :: else
        fi
    }
    skip
}

inline revoke(clients) {
    for (h : 0 .. HOSTS - 1) {
        true_grants[h] = true_grants[h] & ~(clients);
        if
        :: (believed_grants[h] & (clients)) != 0 ->
#ifndef WITHOUT_revoke_reaches_the_gate
            to_gate[link[h]] ! REVOKE, 0, clients, 0;
#endif
            believed_grants[h] = believed_grants[h] & ~(clients)
        :: else
        fi
    }
    skip
}

inline handle_reply(host) {
    to_router[link[host]] ? kind, serial, first;
    t = NOBODY;
    for (j : 0 .. JOBS - 1) {
        if
        :: target[AT(j, host)].gate == link[host] && target[AT(j, host)].number == serial -> t = AT(j, host)
        :: else
        fi
    }
    if
    :: t != NOBODY && kind == OFFER && target[t].phase == ASKED ->
        target[t].phase = OFFERED; target[t].challenge = first
    :: t != NOBODY && kind == RESULT ->
#ifndef WITHOUT_journal_before_release
        target[t].end_journaled = true;
#endif
        send(RELEASE, 0, 0);
        tell(first)
    :: else
    fi
}

/* What was sent to the gate may still arrive. */
inline drop_link() {
    do
    :: link[h] != NOBODY && len(to_router[link[h]]) > 0 -> to_router[link[h]] ? _, _, _
    :: else -> break
    od;
    link[h] = NOBODY; last_number[h] = 0; believed_grants[h] = 0; true_grants[h] = 0
}

inline lose_link(host) {
    h = host;
    drop_link();
    for (j : 0 .. JOBS - 1) {
        t = AT(j, h);
        if
        :: target[t].phase == ASKED || target[t].phase == OFFERED -> tell(false)
        :: target[t].phase == STARTED || target[t].phase == ATTACHING ->
#ifdef WITHOUT_lost_as_an_outcome
            tell(false)
#else
            target[t].phase = LOST; target[t].number = 0
#endif
        :: else
        fi
    }
    skip
}

/* Only the journal is left, and `wait` answers from that. */
inline restart() {
    on_screen = NOBODY; in_mind = NOBODY; needs_space = false;
    for (h : 0 .. HOSTS - 1) {
        drop_link()
    }
    for (t : 0 .. TARGETS - 1) {
        job[t / HOSTS].undecided = false;
        job[t / HOSTS].before_restart = t / HOSTS < job_count;
        if
        :: target[t].journaled && !target[t].end_journaled ->
            target[t].phase = LOST; target[t].gate = t % HOSTS; target[t].number = 0
        :: !target[t].journaled && target[t].phase != UNUSED -> tell(false)
        :: else
        fi
    }
    skip
}

inline connect(gate) {
    link[HOST_OF(gate)] = gate;
    born = born | BIT(gate);
    linked = linked | BIT(gate);
#ifdef WITHOUT_grant_ends_with_its_link
    grants[gate] = grants[HOST_OF(gate)]
#endif
}

inline recover(lost_target) {
    t = lost_target; h = t % HOSTS;
    second = target[t].gate;
    number_on_link();
    target[t].phase = ATTACHING;
    send(ATTACH, t / HOSTS, second)
}

#define MAY_RECOVER(t) (target[t].phase == LOST && link[(t) % HOSTS] != NOBODY)

proctype Link(byte me) {
end:
    do
    :: d_step { link[me] != NOBODY && len(to_router[link[me] % GATES]) > 0 -> handle_reply(me) }
    :: d_step { link[me] == NOBODY && !HAS(born, me + HOSTS) -> connect(me + HOSTS) }
    :: d_step { MAY_RECOVER(AT(0, me)) -> recover(AT(0, me)) }
    :: d_step { MAY_RECOVER(AT(1, me)) -> recover(AT(1, me)) }
    :: d_step { MAY_UPSET && link[me] != NOBODY -> upset(); lose_link(me) }
#ifdef WITHOUT_journal_before_answer
    :: d_step { target[me].phase == STARTED && !target[me].journaled -> target[me].journaled = true }
#endif
    od
}
