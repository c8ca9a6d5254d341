/* The clients, the operator, and what can go wrong between them and the gates. */

#include "state.pml"
#include "gate.pml"
#include "router.pml"

/* The clients are alike, so the first request comes from the first. */
#define MAY_SEND (job_count < JOBS && !HAS(hung_up, me) && (job_count > 0 || me == 0))

#ifdef WITHOUT_repeated_id_refused
#define REPLAY_PASSES (!job[0].before_restart)
#else
#ifdef WITHOUT_older_than_router_refused
#define REPLAY_PASSES job[0].before_restart
#else
#define REPLAY_PASSES false
#endif
#endif

inline hang_up(gone) {
    hung_up = hung_up | BIT(gone);
    for (j : 0 .. JOBS - 1) {
        if
        :: job[j].undecided && job[j].client == gone -> withdraw()
        :: else
        fi
    }
    revoke(BIT(gone))
}

proctype Client(byte me) {
end:
    do
    :: d_step { MAY_SEND -> accept(j, me, BIT(0), false, false) }
    :: d_step { MAY_SEND -> accept(j, me, BIT(0) | BIT(1), false, false) }
    :: d_step { MAY_SEND -> accept(j, me, BIT(0), true, false) }
    :: d_step { MAY_SEND && MAY_UPSET -> upset(); accept(j, me, BIT(0) | BIT(1), false, true) }
    :: d_step { MAY_SEND && MAY_UPSET -> upset(); accept(j, me, BIT(0), true, true) }
    :: d_step { MAY_SEND && job_count > 0 && REPLAY_PASSES -> accept(0, me, job[0].hosts, job[0].privileged, false) }
    :: d_step { MAY_UPSET && job[me].undecided -> upset(); j = me; withdraw() } /* a cancel */
    :: d_step { MAY_UPSET && !HAS(hung_up, me) && job_count > me -> upset(); hang_up(me) }
    od
}

#define HAS_ALL_OFFERS(j) (job[j].undecided && target[AT(j, 0)].phase != ASKED && target[AT(j, 1)].phase != ASKED)
#define MAY_APPROVE (in_mind != NOBODY && on_screen != NOBODY && !needs_space)

/* The key is meant for the prompt in mind, and lands on the one on screen. */
inline press(key_is_a, mistaken) {
    approved = approved | BIT(in_mind);
    approved_with_a = approved_with_a | (key_is_a -> BIT(in_mind) : 0);
    j = on_screen; on_screen = NOBODY; in_mind = NOBODY;
    answer(key_is_a, mistaken)
}

proctype Console() {
end:
    do
    :: d_step { on_screen == NOBODY && HAS_ALL_OFFERS(0) -> on_screen = 0 }
    :: d_step { on_screen == NOBODY && HAS_ALL_OFFERS(1) -> on_screen = 1 }
    :: d_step { on_screen != NOBODY -> j = on_screen; withdraw() } /* 60 s pass, or the key n */
    od
}

proctype Operator() {
end:
    do
    /* Reads the prompt, and presses Space if it asks for that. */
    :: d_step { on_screen != NOBODY && in_mind != on_screen -> in_mind = on_screen; needs_space = false }
    :: d_step { MAY_APPROVE -> press(false, false) }
    :: d_step { MAY_APPROVE && !job[on_screen % JOBS].privileged -> press(true, false) }
    :: d_step { MAY_APPROVE && !job[on_screen % JOBS].privileged && MAY_UPSET -> upset(); press(true, true) }
    :: d_step { MAY_UPSET && believed_grants[0] != 0 -> upset(); revoke(BIT(0) | BIT(1)) }
    od
}

#define MAY_REPLAY_ANSWER (MAY_UPSET && last_answer != 0 && link[0] != NOBODY)

proctype Mishap() {
end:
    do
    :: d_step { MAY_UPSET && job_count > 0 && born == (BIT(0) | BIT(1)) -> upset(); restart() }
    :: d_step { MAY_REPLAY_ANSWER -> to_gate[link[0]] ! ANSWER, 1, last_answer, false; upset() }
    :: d_step { MAY_REPLAY_ANSWER -> to_gate[link[0]] ! ANSWER, 2, last_answer, false; upset() }
    od
}

#define SETTLED(t) (target[t].phase == UNUSED || target[t].phase == TOLD || \
                    (target[t].phase == LOST && link[(t) % HOSTS] == NOBODY))

init {
    atomic {
        connect(0); connect(1);
        run Client(0); run Client(1); run Console(); run Operator(); run Mishap();
        run Link(0); run Link(1);
        run Gate(0); run Gate(1); run Gate(2); run Gate(3);
        run Command(0); run Command(1); run Command(2); run Command(3)
    }
    /* Once nothing more can happen, every host has its reply, unless it is out of reach for good. */
    timeout -> claim(13, SETTLED(0) && SETTLED(1) && SETTLED(2) && SETTLED(3))
}
