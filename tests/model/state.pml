/* Sizes, frames, and what each party knows. README.md explains the model. */

#ifndef UPSETS
#define UPSETS 1 /* how many things may go wrong in one run */
#endif
#ifndef ONLY
#define ONLY 0 /* the one claim to check; 0 checks all */
#endif
#define claim(number, holds) assert((ONLY != 0 && ONLY != number) || (holds))

#define CLIENTS 2
#define JOBS 2 /* a job's index is also its token */
#define HOSTS 2
#define GATES 4   /* each host's first gate, and the one that a new link starts */
#define TARGETS 4 /* one job on one host */
#define NOBODY 7

#define BIT(n) (1 << (n))
#define HAS(set, n) (((set) & BIT(n)) != 0)
#define HOST_OF(gate) ((gate) % HOSTS)
#define AT(job, host) ((job) * HOSTS + (host))
#define ELIGIBLE(host) ((host) == 0)
#define CHALLENGE(job) ((job) + 1) /* stands for a random one: no two offers of a gate share it */

mtype = { REQUEST, REQUEST_GRANTED, ANSWER, RELEASE, REVOKE, ATTACH, OFFER, RESULT };

/* A frame is a type, the job's number on this link, and its values. A full channel is an error. */
chan to_gate[GATES] = [4 + UPSETS] of { mtype, byte, byte, byte };
chan to_router[GATES] = [2 + UPSETS] of { mtype, byte, byte };

typedef Job {
    byte id;
    byte client;
    byte hosts;
    bool privileged;
    bool before_restart;
    bool undecided /* no key, grant or withdrawal has settled it yet */
};
Job job[JOBS];
byte job_count;

/* The router, for each target */
#define UNUSED 0
#define ASKED 1
#define OFFERED 2
#define STARTED 3
#define LOST 4
#define ATTACHING 5
#define TOLD 6
typedef Target {
    byte phase;
    byte gate;
    byte number;
    byte challenge;
    bool journaled; /* these two are on disk */
    bool end_journaled
};
Target target[TARGETS];

byte link[HOSTS]; /* the gate at the other end, or NOBODY */
byte last_number[HOSTS];
byte believed_grants[HOSTS]; /* a set of clients */
byte hung_up;                /* the same */

/* The console and the person at it */
byte on_screen = NOBODY;
bool needs_space;
byte in_mind = NOBODY; /* the prompt that the operator last read */

/* The hosts */
#define ABSENT 0
#define WAITING 1
#define RUNNING 2
#define ENDED 3
typedef Task {
    byte state;
    byte gate; /* whose link it reports to, or NOBODY */
    byte number
};
Task task[TARGETS];
byte born;   /* a set of gates */
byte linked; /* those that still take their link for alive */
byte grants[GATES];

/* What really happened. Only the claims read these. */
byte approved;            /* jobs that the operator meant a key for */
byte approved_with_a;     /* the same, where the key was a */
byte true_grants[HOSTS];  /* clients */
byte covered;             /* targets that were requested while their client held a grant */
byte ran;                 /* targets, counted by request id */
byte ended;               /* targets */
byte told_not_run;        /* targets */

byte upsets;
byte last_answer; /* its challenge, for a replay */

#define MAY_UPSET (upsets < UPSETS)
inline upset() {
    upsets++;
    last_answer = (MAY_UPSET -> last_answer : 0) /* forgetting it merges states */
}

/* Scratch, within one step. These become C globals, where short names would collide with the verifier's. */
#define h scratch_host
#define j scratch_job
#define t scratch_target
#define k scratch_other
hidden byte h, j, t, k, found, kind, serial, first, second, all_granted;
