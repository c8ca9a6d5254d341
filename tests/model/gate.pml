/* fleetgated. `g` is the gate, and `t` the task in hand. */

inline reply(from, frame_type, frame_number, value) {
    if
    :: from != NOBODY && link[HOST_OF(from)] == from -> to_router[from] ! frame_type, frame_number, value
    :: else
    fi
}

inline forget() {
    task[t].state = ABSENT; task[t].gate = 0; task[t].number = 0
}

inline start_command(g) {
    j = t / HOSTS;
    claim(13, !HAS(told_not_run, t));
    claim(13, !HAS(ran, t));
    claim(3, !HAS(ran, AT(job[j].id, HOST_OF(g))));
    ran = ran | BIT(AT(job[j].id, HOST_OF(g)));
    task[t].state = RUNNING
}

inline take_order(g) {
    t = AT(first, HOST_OF(g));
    task[t].gate = g; task[t].number = serial
}

inline run_if_granted(g) {
    found = HAS(grants[g], job[first].client) && !job[first].privileged;
#ifdef WITHOUT_grant_names_its_client
    found = grants[g] != 0 && !job[first].privileged;
#endif
#ifdef WITHOUT_grant_excludes_privilege
    found = HAS(grants[g], job[first].client);
#endif
#ifdef WITHOUT_gate_checks_its_grant
    found = true;
#endif
    if
    :: found ->
        claim(2, HAS(covered, t) || HAS(approved, first));
        claim(8, HAS(covered, t) && !job[first].privileged);
        start_command(g)
    :: else -> forget(); reply(g, RESULT, serial, false)
    fi
}

inline find_task(g) {
    t = NOBODY;
    for (k : 0 .. TARGETS - 1) {
        if
        :: task[k].state != ABSENT && task[k].gate == g && task[k].number == serial -> t = k
        :: else
        fi
    }
    skip
}

inline take_answer(g) {
    found = t != NOBODY && task[t].state == WAITING && first == CHALLENGE(t / HOSTS);
#ifdef WITHOUT_challenge
    found = t != NOBODY && task[t].state == WAITING;
#endif
#ifdef WITHOUT_offer_dies_with_its_answer
    found = t != NOBODY && first == CHALLENGE(t / HOSTS);
#endif
    if
    :: found ->
        start_command(g);
        claim(2, HAS(approved, j));
        claim(3, HAS(approved, j));
#ifndef WITHOUT_gate_checks_its_policy
        second = second && ELIGIBLE(HOST_OF(g));
#endif
        if
        :: second && !job[j].privileged ->
            claim(4, ELIGIBLE(HOST_OF(g)) && HAS(approved_with_a, j));
            grants[g] = grants[g] | BIT(job[j].client)
        :: else
        fi
    :: else
    fi
}

/* Offers and grants die with the link. What has started is kept for a later one. */
inline give_up_link(g) {
    linked = linked & ~BIT(g);
    grants[g] = 0;
    do
    :: to_gate[g] ? _, _, _, _
    :: empty(to_gate[g]) -> break
    od;
    for (t : 0 .. TARGETS - 1) {
        if
        :: task[t].state == WAITING && task[t].gate == g -> forget()
        :: task[t].state > WAITING && task[t].gate == g -> task[t].gate = NOBODY; task[t].number = 0
        :: else
        fi
    }
    skip
}

/* `first` is the token and `second` the old gate. */
inline attach(g) {
#ifndef WITHOUT_attach_ends_the_old_link
    give_up_link(second);
#endif
    t = AT(first, HOST_OF(g));
    if
    :: task[t].state == RUNNING -> take_order(g)
    :: task[t].state == ENDED -> take_order(g); reply(g, RESULT, serial, true)
    :: else -> reply(g, RESULT, serial, false)
    fi
}

inline handle_frame(g) {
    to_gate[g] ? kind, serial, first, second;
    if
    :: kind == REQUEST -> take_order(g); task[t].state = WAITING; reply(g, OFFER, serial, CHALLENGE(first))
    :: kind == REQUEST_GRANTED -> take_order(g); run_if_granted(g)
    :: kind == ANSWER -> find_task(g); take_answer(g)
    :: kind == REVOKE -> grants[g] = grants[g] & ~first
    :: kind == ATTACH -> attach(g)
    :: kind == RELEASE ->
        find_task(g);
        if
        :: t != NOBODY && task[t].state != RUNNING -> forget()
        :: else
        fi
    fi;
    /* A gate that has caught up holds no grant that has ended. */
    claim(8, link[HOST_OF(g)] != g || len(to_gate[g]) > 0 || (grants[g] & ~true_grants[HOST_OF(g)]) == 0)
}

/* A gate may read on for a while from a link that the router has given up. */
proctype Gate(byte me) {
end:
    do
    :: d_step { nempty(to_gate[me]) -> handle_frame(me) }
    :: d_step { HAS(linked, me) && link[HOST_OF(me)] != me -> give_up_link(me) }
    od
}

proctype Command(byte me) {
end:
    do
    :: d_step {
        task[me].state == RUNNING ->
        t = me;
        task[t].state = ENDED;
        ended = ended | BIT(t);
        reply(task[t].gate, RESULT, task[t].number, true);
#ifdef WITHOUT_result_kept_until_release
        forget()
#endif
    }
    od
}
